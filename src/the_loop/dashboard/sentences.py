"""The log's events, and the daemon's own names for things, in the dashboard's words."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from the_loop.core.model import refs
from the_loop.core.text import for_people
from the_loop.core.text.outcomes import OUTCOMES

# Each event's tone and sentence. Of several, the first is said for which the event has every field;
# `{name:.0}` asks for one without showing it.
_TOLD = {
    "item.started": ("step", "{by} started it, with the process `{loop}`"),
    "item.paused": ("warn", "{by} paused it", "It was paused"),
    "item.resumed": ("step", "{by} resumed it"),
    "item.escalated": ("bad", "It needs a person: {cause}"),
    "item.parked": ("bad", "the-loop met a fault of its own: {reason}"),
    "item.completed": ("good", "The agent finished"),
    "item.reopened": ("step", "{by} reopened the ticket", "The ticket was reopened"),
    "item.cleanup": ("", "{by} asked to clean up"),
    "item.set_aside": ("bad", "{reason}"),
    "item.discarded": ("warn", "Its unreadable record was discarded"),
    "item.brought_back": ("good", "Its record can be read again"),
    "item.moved": ("step", "{by} moved it away from the worker {worker}"),
    "phase.entered": ("step", "Entered the phase {node}"),
    "graph.forced": ("warn", "{by} forced it from {previous} to {node}: {reason}"),
    "selection.frozen": ("good", "{by} chose the phases"),
    "backlog.unblocked": ("step", "Nothing blocks it any more"),
    "backlog.stuck": ("bad", "It does not start: {cause}"),
    "backlog.waived": ("warn", "{by} started it without waiting for its blockers"),
    "ticket.edited": ("", "{by} edited the ticket"),
    "discussion.read": (
        "",
        "The agent was given the earlier discussion, less {left_out}{given:.0}",
        "The agent was given the earlier discussion{given:.0}",
        "The earlier discussion was left out: {left_out}",
    ),
    "attachment.saved": ("", "The attachment `{name}` was saved for the agent"),
    "attachment.failed": ("warn", "The attachment `{name}` was not saved: {reason}"),
    "workspace.prepared": ("", "The checkout is ready"),
    "workspace.incomplete": ("warn", "The checkout lacks some files"),
    "workspace.lost": ("bad", "The checkout has disappeared, and is made again"),
    "workspace.removed": ("", "The checkout was removed"),
    "workspace.kept": ("", "The checkout was kept"),
    "workspace.discarded": ("warn", "Its saved work was discarded"),
    "base.renamed": ("", "The base branch `{old}` became `{new}`"),
    "session.spawned": ("", "The agent went on with its conversation{resumed:.0}", "The agent started"),
    "session.parked": ("", "The agent was parked until there is more to do"),
    "session.died": ("bad", "The agent exited"),
    "session.blocked": ("bad", "The agent is blocked: {cause}"),
    "session.stalled": ("warn", "The agent showed no sign of work for {quiet_seconds}"),
    "session.reminded": ("", "The agent was reminded to finish or ask"),
    "session.api_error": ("warn", "The model’s provider gave an error"),
    "session.rate_limited": ("warn", "The agent met its provider’s rate limit"),
    "session.usage_limited": ("warn", "The agent’s login reached its usage limit"),
    "session.closing": ("", "The ticket was closed; the agent may finish its summary"),
    "session.closing_cancelled": ("step", "The ticket was reopened, so the work goes on"),
    "message.held": ("warn", "Messages are held: {reason}"),
    "message.unconfirmed": ("warn", "The agent did not confirm what it was last sent"),
    "permission.asked": ("warn", "The agent asked to use `{tool}`"),
    "permission.answered": ("step", "{by} allowed the request{allowed:.0}", "{by} denied the request"),
    "host.refused": ("warn", "The sandbox refused a connection to {host}"),
    "host.allowed": ("step", "{by} allowed {host} in this repository{always:.0}", "{by} allowed {host}"),
    "host.denied": ("step", "{by} denied {host}"),
    "claim.passed": ("good", "The agent finished the phase {node}"),
    "claim.blocked": ("warn", "The agent has more to do in the phase {node}"),
    "tests.compared": ("", "At `{commit:.7}`, {verdict} ({cause})", "At `{commit:.7}`, {verdict}"),
    "critic.started": ("", "The critic began round {round}"),
    "critic.reported": ("", "The critic reported on round {round}{findings:.0}", "The critic found nothing"),
    "critic.spared": ("", "The critic was not needed again"),
    "critic.overruled": ("warn", "{by} went on without the critic"),
    "gate.opened": ("warn", "Approval was requested"),
    "gate.approved": ("good", "{by} approved it by merging{by_merging:.0}", "{by} approved it", "It was approved"),
    "gate.changes_requested": ("warn", "{by} asked for changes"),
    "gate.voided": ("warn", "The work changed, so it must be approved again"),
    "gate.withdrawn": ("warn", "{by} withdrew the approval", "An approval was withdrawn"),
    "thread.resolved": ("", "The agent resolved a review thread"),
    "pr.pushed": ("", "Pushed `{commit:.7}` to `{branch}`"),
    "pr.linked": ("step", "Linked {pull_request}"),
    "pr.not_adopted": ("warn", "Did not link {pull_request}. {fate}"),
    "pr.edited": ("", "The agent changed the title or description of {pull_request}"),
    "pr.updated": ("", "Brought {pull_request} up to date with its base"),
    "pr.conflicts": ("bad", "There are conflicts in {pull_request}"),
    "pr.checks_failed": ("bad", "Checks failed on {pull_request}"),
    "pr.checks_rerun": ("", "The agent ran failed checks again on {pull_request}"),
    "pr.reopened": ("step", "Someone reopened {pull_request}"),
    "pr.delegate_done": ("", "The agent of {pull_request} finished"),
    "pr.merged": ("good", "Merged {pull_request} at `{commit:.7}`"),
    "merge.requested": ("", "Trying to merge {pull_request}, as {approved_by} approved"),
    "merge.held": ("warn", "The merge of {pull_request} is held"),
    "merge.waived": ("warn", "{by} approved in spite of what held the merge"),
    "merge.wait": ("warn", "For now, {pull_request} cannot be merged"),
    "merge.refused": ("bad", "The merge of {pull_request} was refused"),
    "merge.enqueued": ("", "The service put {pull_request} in its own merge queue"),
    "merge.dequeued": ("warn", "The service took {pull_request} out of its own merge queue"),
    "merge.head_moved": ("warn", "Did not merge {pull_request}, which has a newer commit"),
    "merge.behind": ("", "Did not yet merge {pull_request}, which is behind its base"),
    "merge.conflicts": ("bad", "Did not merge {pull_request}, which has conflicts"),
    "merge.unread": ("warn", "Did not yet merge {pull_request}: not all that was said could be read"),
    "queue.failed": ("bad", "The tests fail once {pull_request} is merged with its base"),
    "queue.tested": ("", "The tests passed in the merge queue{passed:.0}", "The tests failed in the merge queue"),
    "effect.failed": ("bad", "A step failed ({effect}): {reason}"),
    "effect.stalled": ("warn", "Still retrying: {reason}"),
    "worker.assigned": ("", "The worker {worker} took it"),
    "worker.unreachable": ("bad", "The worker {worker} became unreachable"),
    "worker.returned": ("good", "The worker {worker} is back"),
    "worker.evicted": ("", "The worker {worker} let it go"),
    "room.added": ("", "{by} gave it the Slack room {channel}"),
    "room.removed": ("", "{by} took it out of its Slack room"),
    "roster.added": ("", "{by} made `{who}` a collaborator"),
    "roster.removed": ("", "{by} removed the collaborator `{who}`"),
    "channel.dropped": ("warn", "Words from {by} were not acted on", "A message was not acted on"),
}
_COMPARISONS = {
    "fails-without": "the tests fail without the change",
    "passes-without": "the tests pass without the change too",
    "no-tests": "no tests were changed",
    "unknown": "it is unknown whether the tests fail without the change",
}
_ENDINGS = {
    "issue-closed": "the ticket was closed",
    "pr-merged": "the pull request was merged",
    "pr-closed": "the pull request was closed",
    "issue-deleted": "the ticket was deleted",
    "issue-transferred": "the ticket moved elsewhere",
    "unlabelled": "its label was taken off",
    "start-failed": "it could not start",
    "parent-ended": "the ticket that it is part of ended",
}
_OUTCOMES = {"closed-externally": "Closed", "unknown": "Not started"}
AGENT_STATES = {"off": "not running", "queued": "in line", "placed": "starting", "busy": "working", "idle": "waiting"}
# How our own clauses begin. Any other word may be a ref, a login or a branch, whose case must stay.
_OUR_WORD = re.compile(
    r"(?:the|an?|its?|all|not?|nothing|this|in|someone|approved|blocked|checks"
    r"|(?:wait|test|read|bring|merg)ing)(?:[ ;,:]|$)"
)


def told(event: str, given: Mapping[str, Any]) -> tuple[str, str] | None:
    """The tone and the sentence, unless the event is unknown."""
    fields = defaultdict(str, {name: _worded(name, value) for name, value in given.items() if value})
    if event == "item.ended":
        cause = ending(fields["outcome"], fields["reason"])
        stopped = fields["reason"] == "stopped" and f"{fields['by'] or 'someone'} stopped it"
        return "step", sentence(stopped or (f"it ended: {cause}" if cause else "it is complete"))
    if event not in _TOLD:
        return None
    tone, *ways = _TOLD[event]
    if event == "tests.compared" and not fields["cause"]:
        tone = {"fails-without": "good", "unknown": ""}.get(given.get("verdict", ""), "warn")
    fields["fate"] = OUTCOMES.get(fields["reason"], "")
    way = next((way for way in ways if all(fields[name] for name in re.findall(r"\{(\w+)", way))), ways[-1])
    return tone, sentence(way.format_map(fields))


def _worded(name: str, value: object) -> str:
    text = str(value)
    match name:
        case "by" | "approved_by":
            return person(text)
        case "node" | "previous":
            return f"“{phase(text)}”"
        case "pull_request":
            return f"the branch `{refs.pull_name(text)}`" if "@" in text else refs.short(text)
        case "effect":
            return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
        case "verdict":
            return _COMPARISONS.get(text, text)
        case "left_out":
            return f"{text} comment{'s' * (value != 1)}"
        case "quiet_seconds" if isinstance(value, int):
            return f"{value // 60} minutes"
    return text


def person(name: str) -> str:
    return {"agent": "the agent", "gc": "`the-loop gc`"}.get(name, for_people.person(name))


def phase(node: str) -> str:
    return node.replace("-", " ").capitalize() or "Starting"


def outcome(name: str) -> str:
    return _OUTCOMES.get(name, phase(name))


def ending(outcome: str, reason: str) -> str:
    """Why an item ended, where its outcome does not say that."""
    return "" if outcome == "completed" else _ENDINGS.get(reason, "")


def sentence(clause: str) -> str:
    return clause[0].upper() + clause[1:] if _OUR_WORD.match(clause) else clause
