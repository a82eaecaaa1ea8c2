"""What the daemon says to people. Each text is short and says what to do next."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from the_loop.core.model import refs
from the_loop.core.model.item import Gate, Item, PendingCheck, Prompt
from the_loop.core.model.services import SERVICES
from the_loop.core.model.settings import GateRule
from the_loop.core.model.values import Origin, Pull, Saved, Usage
from the_loop.core.text.quoting import as_code, fenced, one_line
from the_loop.core.text.sizes import size
from the_loop.core.text.visible import printable, visible
from the_loop.process.graph import Node

HELP = """Say `the-loop` and then one of these. Anything else that you write goes to the agent.

- `do`: work on this issue, then ask for review. `start`: the same, through specs and reviews.
- `review`, `contribute <goal>`: on a pull request.
- `execute [without <phases>]`: confirm the phases.
- `approve`, `approve note: <text>`, `changes <what>`: answer a request for review.
- `withdraw`: take an approval back, until the merge.
- `allow`, `deny [why]`: answer a request for permission.
- `pause`, `resume`, `stop`, `cleanup`, `status`
- `link-pr <pull request>`, `add-collaborator <who>`, `add-channel <channel> [--listen all]`, and `remove-…`"""

# Refusals.
NOT_AUTHORISED = "Only people in `routing.authorizedUsers` can do that. The operator can add your id, {member}."
COLLABORATOR_COMMAND = "As a collaborator you can talk to the agent, but not command or approve."
NO_ITEM = "the-loop is not working on this. Start it with `the-loop do` or `the-loop start` in a configured repository."
NO_ITEM_IN_CHAT = "No work item lives here. Answer in an item's thread, or mention me with `do <task>` to open one."
ENDED = "This item has ended. `the-loop do` or `the-loop start` takes it up again from its saved work."
TOO_LONG = "That is over {limit:,} characters, so it was not read. Send it in parts."
TOO_MANY_UNREAD = "The agent has {limit:,} unread messages, so this one was not added. See `the-loop status`."
NOT_A_COMMAND = "That is not a command. Did you mean `the-loop {suggestion}`?"
UNKNOWN_COMMAND = "That went to the agent as a message. If it was a command, say `the-loop {suggestion}` by itself."
APPROVAL_HINT = "That went to the agent as feedback. To approve, reply with just `approve`."
PERMISSION_HINT = "The agent gets that once its request is answered. Say `the-loop allow` or `the-loop deny [why]`."
NO_GATE = "Nothing awaits approval, so nothing was approved ({standing})."
STALE_APPROVAL = "That answers an earlier version, so nothing was approved. Read the latest request and approve again."
EDIT_RUNS_NOTHING = "A command runs once, and can be mended for only ten minutes. Post this as a new comment."
DISMISSED = "That review has been dismissed, so nothing was approved."
STALE_CHANGES = "That button belongs to an earlier request, so nothing was sent. Answer the latest one.\n\n{note}"
STALE_ANSWER = "That answers a question that is no longer open, so nothing was sent. Read the latest, and answer again."
STALE_WITHDRAWAL = "That belongs to an earlier request, so nothing was withdrawn. Look at the latest one."
NOTHING_TO_WITHDRAW = "There is no approval of yours to withdraw ({standing})."
PULLS_CLOSED = "The pull request was closed, so there is nothing to merge. Reopen it, or say `changes …` or `stop`."
NOT_SELECTING = "No checklist is open here: the phases have been chosen already."
EXECUTE_PENDING = "An earlier `execute` is still being read. If that one is refused, say this again."
CHECKLIST_UNREADABLE = "The checklist could not be read, so nothing was frozen. Here is a new one; say `execute` again."
TICKS_IGNORED = (
    "Some changes to the ticks do not count, because {service} does not show that an authorised person made them. "
    "Phases that are typed, as in `the-loop execute without 14`, always do."
)
TICKS_UNATTRIBUTED = (
    "Nothing has started: {service} does not say who changed the ticks, so they do not count. "
    "To choose what is ticked, say:\n\n`the-loop execute {clause}`\n\n"
    "For the list as it was, say `the-loop execute` again."
)
BODY_WITHHELD = "(The description is left out: it may have been edited after this work was asked for.)"
SAY_THE_DESCRIPTION = (
    "The agent was not given the description: it may have been edited after this work was asked for, and {service} "
    "does not say by whom. If it is right, paste it into a comment."
)
LINK_BY_HAND = (
    "{url} says that it closes this ticket, but {service} does not say who wrote that. "
    "To link it, say `the-loop link-pr {url}`."
)
EDITOR_UNKNOWN = "That edit does not count, because {service} does not say who made it. Say it in a new comment."
WHICH_REPOSITORY = "Name the repository to work in: {choices}."
NO_REPOSITORY = "No repository in the config lists this project under `tickets`."
REQUEST_IS_ELSEWHERE = "This waits for approval. Read the request on {page}, then answer there or here."
STALE_RESUME = "That button belongs to an earlier pause, so nothing was resumed. Answer the latest message."
CANNOT_START = "the-loop could not start. {problem}"
TICKET_CLOSED = "The ticket is closed. Reopen it first."
NEEDS_AN_ISSUE = "This is a pull request: say `the-loop review` or `the-loop contribute <goal>`."
NEEDS_A_PULL = "This is not a pull request: say `the-loop do` or `the-loop start`."
CANNOT_CONTRIBUTE = "It pushes neither to a fork nor to the default branch. `the-loop review` works here."
NOT_PAUSED = "There is nothing to resume: {standing}."
STILL_OPEN = "The item is still open. Say `stop` first; its work is saved."
HOW_TO_LINK = "Name an open pull request in a configured repository: `link-pr #12` or `link-pr owner/repo#12`."
HOW_TO_FORCE = "Forcing needs the operator, a reason and one of these nodes: {nodes}."
NO_SLACK = "Slack is not set up. Add a `slack:` section to the config; `the-loop slack manifest` starts you off."
HOW_TO_ADD_CHANNEL = "Name one channel: `add-channel #name`, or `add-channel #name --listen all`."
ROOM_TAKEN = "That channel is the room of {item}. Remove it there first, or choose another."
MENTION_ME = "This room listens to mentions only, so nothing was done. Mention me in place of `the-loop`."
NO_ROOM = "This item has no room."
HOW_TO_NAME_SOMEONE = "Name one person, by Slack mention or login. An item has at most {most} collaborators."

# What a command did.
PAUSED = "Paused. Messages wait until `resume`."
RESUMED = "Resumed."
WITHDRAWN = "The approval is withdrawn."
STOPPED = "Stopped. Any unsaved work is kept in a git ref."
CLEANING_UP = "Cleaning up. Any unsaved work is kept in a git ref first."
NOTHING_TO_CLEAN = "Nothing is left to clean up."
ALREADY_APPROVED = "This is approved already: {standing}."
MORE_APPROVALS = "{by} approved. {missing} more must."
MERGE_UNDER_WAY = "The merge has been requested already and may still go through."
LINKED = "Linked {pull}."
FORCED = "Moved from `{previous}` to `{node}` by force, approving nothing: {reason}"
ROOM_ADDED = "This item's Slack room is now {channel}, listening to {listen}."
ROOM_REMOVED = "This item has left its Slack room."
COLLABORATOR_ADDED = "`{who}` can now talk to this item's agent."
COLLABORATOR_REMOVED = "`{who}` can no longer talk to this item's agent."
PERMISSION_ANSWERED = "{verb} the use of {tool}."
OVERRULED = "{by} decided to go on without the critic's agreement."

# Requests, and what replaces them.
CHOOSE_PHASES = "**Choose the phases.** Tick them and press Execute, or mention me with `execute without <numbers>`."
CHECKLIST_REPLACED = "This checklist was replaced by a new one."
HOW_TO_ANSWER = "Reply `approve`, or `the-loop changes <what>`. Anything else goes to the agent."
ASK = "What should change?"
APPROVED_BY = "✅ Approved by {names}."
CHANGES_BY = "↩️ {name} asked for changes."
MERGED_BY = "✅ Merged by {name}."
GATE_REPLACED = "This request no longer stands, because the work has changed. A new one follows."
GATE_OVERTAKEN = "This request no longer stands."
WENT_ON = "The item has gone on."
ITEM_ENDED = "The item has ended."
NO_LONGER_ASKED = "The agent no longer needs an answer."
QUESTION = "**The agent asks**\n\n{text}"
BRIEFING = "### Briefing for reviewers\n\n{text}"
DRAFT_BODY = "the-loop opened this to show the ticket's work."
GATES_PASSED, GATES_PENDING = "Every gate has passed", "Waiting for the-loop's gates"
THEIR_CHECKS = "Checks failed on {pull}. It is not the agent's branch, so its author must fix them."
CLOSES_EARLY = (
    "The message of commit {commit} would close the ticket before the later pull requests are merged. "
    "If you merge {pull} yourself while it has that commit, squash it and take the closing keyword out."
)
THEIR_CONFLICTS = "{pull} has conflicts. It is not the agent's branch, so its author must resolve them."
HOW_TO_GO_ON = "Reopened. `the-loop resume` goes on from the saved work, and `the-loop stop` leaves it."
TRANSFERRED = "The issue moved to {to}, so this item has ended. Start it again there."
POSTED_INSTEAD = "This was meant for {place}, where it was refused. {reason}\n\n---\n\n{text}"
NOT_SAVED = "The checkout stays, because its work could not be saved. {reason}\n\nThen say `the-loop cleanup`."
PAUSED_BECAUSE = "⏸️ Paused, because {cause}. Say `the-loop resume` to go on."

# Causes, each of which can follow "because".
PAUSED_BY = "{by} paused it"
REOPENED = "the ticket was reopened"
ITEM_CEILING = "this item has used {tokens:,} tokens (budgets.tokensPerItem)"
DAY_CEILING = "all items have used {tokens:,} tokens today (budgets.tokensPerDay)"
TURNS_CEILING = "the agent has taken {turns} turns with no word from a person (budgets.turnsWithoutPerson)"
BOT_CEILING = "the agent and a bot have answered each other {turns} times with no word from a person"
TESTS_KEEP_FAILING = "{command} still fails after {count} tries by the agent"
BLOCKED_TOO_OFTEN = "the agent's work still falls short after {count} tries: {unmet}"
CHECKS_KEEP_FAILING = "checks on {pull} still fail after the agent was told {count} times"
FINDINGS_STAND = "the critic's blocking findings still stand after {rounds} rounds"
CRITIC_FAILED = "the critic could not run"
SETUP_FAILED = "setupCommand failed"
NO_CHECKOUT = "the checkout could not be made"
CANNOT_LAUNCH = "the agent could not be started"
CANNOT_STOP = "the agent could not be stopped"
CANNOT_JUDGE = "the work could not be inspected or pushed"
CANNOT_POST = "a comment could not be posted on the ticket"
CANNOT_ASK = "the request for review could not be posted"
CANNOT_CLOSE = "the ticket could not be closed"
AT_A_DIALOG = "the agent is waiting at a dialog"
NEVER_STARTED = "the agent has not got going, and may be stuck at a start-up dialog"
CRASHED = "the agent exited"
CRASH_LOOP = "the agent keeps exiting"
API_ERROR = "the model's provider returns errors"
RATE_LIMITED = "the model's provider is limiting the agent"
STALLED = "the agent keeps stalling, for {minutes} minutes at a time"
SILENT = "the agent has long shown nothing new, and may have stopped working"
DEAF = "the agent does not confirm its messages"
KEEPS_STOPPING = "the agent stopped without a claim or a question after {count} reminders"
RULE_FAILED = "the-loop met a fault of its own ({reason}; see `the-loop daemon logs`), and has kept the event"

# In a fleet.
NOT_MOVED = "This item stays on {worker}, because its work could not be carried away: {reason}"
NOT_COLLECTED = "What this item left on {worker} could not be collected, so it stays there: {reason}"


def command(verb: str, item: Item) -> str:
    words = {"say": ' "…"', "changes": ' "…"'}.get(verb, "")
    verb, _, more = verb.partition(" ")
    return f"the-loop {verb} {refs.short(item.ref)}{words} {more}".strip()


def with_gist(cause: str, output: str) -> str:
    """A program's last words usually say why it failed."""
    last = next((line for line in reversed(output.splitlines()) if any(map(str.isalnum, line))), "")
    return f"{cause}: {as_code(last)}" if last else cause


def heading(item: Item) -> str:
    title = re.sub(r"([\\`*_\[\]<>~])", r"\\\1", one_line(item.title))
    return f"**{_link(refs.short(item.ref), item.ticket.url if item.ticket else '')}** {title}"


def started(item: Item) -> str:
    return f"Started {refs.short(item.ref)} on {item.run.loop}: {one_line(item.title)}"


def already_running(item: Item) -> str:
    return f"{refs.short(item.ref)} is under way here already ({item.status.reason}). Say `stop` to start over."


def message_queued(number: int, item: Item) -> str:
    waits = f" It waits, because {item.paused}." if item.paused else ""
    return f"Message {number} is on its way to the agent.{waits}"


def how_to_start_in_chat(verb: str, repositories: Sequence[str]) -> str:
    if not repositories:
        return "No hosted repository is configured, so there is nowhere to open a ticket."
    if verb in ("review", "contribute"):
        return f"Name the pull request: `{verb} {refs.short(refs.pull(repositories[0], 12))}`."
    example = refs.short(refs.issue(repositories[0], 12))
    where = f" {repositories[0]}" if len(repositories) > 1 else ""
    return f"Say `{verb}{where} <task>` or `{verb} {example}`. I work in {', '.join(repositories)}."


def request_is_elsewhere(ref: str, url: str) -> str:
    return REQUEST_IS_ELSEWHERE.format(page=_link(refs.short(ref), url))


def asked_in_chat(task: str, by: str, origin: Origin) -> str:
    """A task that a page would show only in part, such as one about a `List<String>`, is set as code."""
    task = task.strip()
    return f"{task if visible(task) == task else fenced(task)}\n\nAsked for by {by} {_where(origin)}."


def person(name: str) -> str:
    return "the operator" if name == "operator" else name


def decided_elsewhere(text: str, by: str, origin: Origin) -> str:
    return f"{text}\n\n— {by}, {_where(origin)}"


def frozen(description: str, by: str, origin: Origin) -> str:
    return decided_elsewhere(description, by, origin) if not origin.on_service else description


def review_request(
    item: Item, node: Node, gate: Gate, check: PendingCheck, rule: GateRule, warnings: Sequence[str]
) -> str:
    web, commit = item.workspace.checkouts[0].repo.web, gate.branches[0].head if gate.branches else ""
    again = " again" * any(answer.node == node.id for answer in item.review.answers)
    kind = refs.kind_of(item.workspace.checkouts[0].repo.name)
    parts = [f"### {node.title or node.id}", f"This is ready for your review{again}."]
    for path, digest in check.digests.items():
        file = f"{item.site.spec_dir}/{quote(path)}"
        url = web and commit and kind.file_page.format(web=web, commit=commit, path=file)
        parts.append(f"**{_link(path, url)}** at `{commit[:7]}`\n\n{digest}")
    if node.approves_commits:
        lines = [_pull_at_commit(linked.pull) for linked in item.open_pulls]
        verdicts = (f"- `{run.command.line}` {'failed' if run.exit_code else 'passed'}" for run in item.run.test_runs)
        lines = lines or list(dict.fromkeys(verdicts))  # Those of a change are among the facts.
        parts += [printable(item.run.summary).strip(), "\n".join(lines), *warnings]
        if not item.pulls:
            parts.append("Nothing was changed. Approving this completes the ticket.")
    if rule != GateRule():
        parts.append(f"Needs {_approvers(rule)}.")
    return "\n\n".join(part for part in parts if part)


def request_on_ticket(gate: Gate) -> str:
    return f"{gate.shown_text}\n\n{HOW_TO_ANSWER}"


def approved_by(gate: Gate) -> str:
    return APPROVED_BY.format(names=", ".join(dict.fromkeys(vote.by for vote in gate.votes)))


def approved(gate: Gate, commits: dict[str, str], note: str) -> str:
    what = [f"{refs.pull_name(ref)} at {commit[:7]}" for ref, commit in commits.items()] or list(gate.documents)
    return f"Approved {', '.join(what) or gate.node}.{_quoted(note)}"


def changes_requested(note: str) -> str:
    return f"Changes requested.{_quoted(note)}"


def not_an_approver(gate: str, rule: GateRule) -> str:
    return f"Nothing was approved: `{gate}` needs {_approvers(rule)}, each on the ticket or in Slack."


def whose_approval(rule: GateRule | None) -> str:
    """Where the terminal's `approve` does not count, `status` must not seem to ask for it."""
    is_special = rule and (rule.approvers or rule.required > 1)
    return f" ({_approvers(rule)}, on the ticket or in Slack)" if rule and is_special else ""


def merge_yourself(item: Item) -> str:
    names = ", then ".join(
        linked.pull.branch if not refs.can(item.ref).hosted else _pull(linked.pull) for linked in item.open_pulls
    )
    return f"Approved. `mergeOnApproval` is off, so merge {names} yourself."


def escalated(cause: str, detail: str, over_findings: bool) -> str:
    options = "`the-loop approve` to go on without the critic, " * over_findings
    options += "`the-loop resume [advice]` to try again, or `the-loop stop`"
    return "\n\n".join(
        filter(None, [f"⚠️ **This needs a person**, because {cause}.", detail[-6000:], f"Say {options}."])
    )


def blocked(item: Item, cause: str, detail: str) -> str:
    look = f"Look with `{command('attach', item)}` on the daemon's machine, or say `the-loop resume` to restart it."
    return "\n\n".join(filter(None, [f"⚠️ **This needs a person**, because {cause}.", fenced(detail), look]))


def silent(item: Item) -> str:
    how = f"Reply to wake it, or look with `{command('attach', item)}`."
    return f"⚠️ **This may need a person**, because {SILENT}. {how}"


def permission(prompt: Prompt, number: int = 0) -> str:
    how = f"\n\nSay `the-loop allow {number}` or `the-loop deny {number} [why]`." if number else ""
    return f"**The agent asks for permission**\n\n{fenced(f'{prompt.tool}: {prompt.detail}')}{how}"


def which_prompt(numbers: Sequence[int]) -> str:
    waiting = " or ".join(f"`allow {number}`" for number in numbers)
    return f"Say which request you mean: {waiting}." if numbers else "The agent is not asking for permission."


def work_saved(item: Item, saved: Sequence[Saved]) -> str:
    where = ", ".join(f"`{one.git_ref}` ({one.commit[:7]}, {size(one.size)})" for one in saved)
    ways = f"`{command('restore', item)}` brings it back, and `{command('discard', item)}` deletes it."
    return f"Work that was never pushed is saved in {where}. {ways}"


def work_set_aside(item: Item, name: str) -> str:
    restore = f"{command('restore', item)} --from {name}"
    return f"This run starts at the pull request's head. `{restore}` brings back the last run's unpushed work."


def moving(worker: str, handing_over: bool, checkpoint_age: int | None) -> str:
    if handing_over:
        return f"Moving, once {worker} has stopped the agent and saved its work."
    source = "no checkpoint" if checkpoint_age is None else f"its checkpoint of {checkpoint_age} seconds ago"
    return f"Moving from {worker} with {source}. Newer work there is saved when {worker} answers again."


def late_work(item: Item, worker: str) -> str:
    restore = f"{command('restore', item)} --from {worker}"
    return f"{worker} is back, with work that is newer than the checkpoint this item went on from: `{restore}`."


def status_key(item: Item) -> str:
    """All that the status message shows and that is worth an edit."""
    pulls = " ".join(f"{linked.pull.ref} {linked.pull.state}" for linked in item.pulls)
    spent = item.run.spending.total.tokens if item.ended else ""
    return f"{item.node} {_public_standing(item)} {pulls} {spent}"


def status(item: Item, path: Sequence[Node], detailed: bool = False) -> str:
    ids = [node.id for node in path if node.kind not in ("selection", "terminal")]
    step = f" (step {ids.index(item.node) + 1} of {len(ids)})" if item.node in ids and not item.ended else ""
    standing = item.status.reason if detailed else _public_standing(item)
    where = "" if standing == "ended: completed" else f" · `{item.node or 'starting'}`{step}"
    lines = [f"**the-loop**{where} · {standing}"]
    lines += [f"- {_pull(linked.pull)}: {linked.pull.state}" for linked in item.pulls if linked.linked_by != "self"]
    if item.run.spending.total.tokens:
        phases = ", ".join(f"{node} {usage.tokens:,}" for node, usage in item.run.spending.by_node.items())
        lines.append(f"- {_usage(item.run.spending.total)}" + (f" ({phases})" if item.ended or detailed else ""))
    return "\n".join(lines)


def _public_standing(item: Item) -> str:
    standing = item.status
    return "in progress" if standing.waits_for in ("agent", "daemon") else standing.reason


def _usage(usage: Usage) -> str:
    return f"{usage.tokens:,} tokens" + (f", ${usage.cost_usd:.2f}" if usage.cost_usd >= 0.005 else "")


def _approvers(rule: GateRule) -> str:
    among = f" from {', '.join(rule.approvers)}" if rule.approvers else ""
    return f"{rule.required} approval{'s' * (rule.required > 1)}{among}"


def _pull(pull: Pull) -> str:
    """A link needs no service before its name."""
    return _link(refs.path_of(pull.ref), pull.url) if pull.url else refs.pull_name(pull.ref)


def _pull_at_commit(pull: Pull) -> str:
    parts = {"web": pull.url.rsplit("/", 2)[0], "pull": pull.url, "base": quote(pull.base), "commit": pull.head}
    changes = refs.kind_of(pull.ref).changes_page.format(**parts) if pull.url else ""
    return f"- {_pull(pull)} at {_link(f'`{pull.head[:7]}`', changes)}"


def _link(label: str, url: str) -> str:
    return f"[{label}]({url})" if url else label


def _where(origin: Origin) -> str:
    if origin.on_service:
        return _link(f"on {SERVICES[origin.surface].title}", origin.url)
    return _link("in Slack", origin.url) if origin.surface == "slack" else "on the daemon's machine"


def _quoted(note: str) -> str:
    return "\n\n" + "\n".join(f"> {line}" for line in note.strip().splitlines()) if note.strip() else ""
