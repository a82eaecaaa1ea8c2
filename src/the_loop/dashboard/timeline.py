"""An item's log and its messages, as one story, newest first."""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.core.text.envelope import SYSTEM
from the_loop.core.text.outcomes import OUTCOMES
from the_loop.core.text.quoting import one_line
from the_loop.store.boards import Boards
from the_loop.store.reader import LogRow, StoredMessage

ROWS = 60

# Each event's tone and sentence. One that is not listed is shown by its name and fields.
_TOLD = {
    "item.started": ("step", "{by} started it on `{loop}`"),
    "phase.entered": ("step", "Entered `{node}`"),
    "graph.forced": ("warn", "{by} forced it from `{previous}` to `{node}`: {reason}"),
    "selection.frozen": ("good", "{by} chose the phases"),
    "workspace.prepared": ("", "The checkout is ready"),
    "workspace.removed": ("", "The checkout was removed"),
    "workspace.kept": ("", "The checkout was kept"),
    "session.spawned": ("", "The agent started ({harness})"),
    "session.parked": ("", "The agent was parked until there is more to do"),
    "session.died": ("bad", "The agent exited"),
    "session.blocked": ("bad", "Blocked, because {cause}"),
    "session.stalled": ("warn", "The agent showed no sign of work for {quiet_seconds} seconds"),
    "session.reminded": ("", "The agent was reminded to finish or ask"),
    "session.closing": ("", "The ticket closed; the agent may finish its summary"),
    "message.held": ("warn", "Messages are held: {reason}"),
    "message.unconfirmed": ("warn", "The agent did not confirm messages {first} to {through}"),
    "claim.passed": ("good", "The work at `{node}` passed"),
    "claim.blocked": ("warn", "The work at `{node}` fell short"),
    "critic.started": ("", "The critic began round {round} ({harness})"),
    "critic.reported": ("", "The critic reported on round {round}"),
    "critic.overruled": ("warn", "{by} went on without the critic"),
    "gate.opened": ("warn", "Approval was requested at `{node}`"),
    "gate.approved": ("good", "{by} approved `{node}`"),
    "gate.changes_requested": ("warn", "{by} asked for changes"),
    "gate.voided": ("warn", "The work changed, so `{node}` must be approved afresh"),
    "gate.withdrawn": ("warn", "An approval of `{node}` was withdrawn"),
    "host.refused": ("warn", "The sandbox refused a connection to {host}"),
    "host.allowed": ("step", "{by} allowed {host}"),
    "host.denied": ("step", "{by} denied {host}"),
    "permission.asked": ("warn", "The agent asked to use {tool}"),
    "pr.pushed": ("", "Pushed `{commit:.7}` to `{branch}`"),
    "pr.linked": ("step", "Linked pull request {pull_request}"),
    "pr.updated": ("", "Brought {pull_request} up to date with its base"),
    "pr.conflicts": ("bad", "{pull_request} has conflicts"),
    "pr.checks_failed": ("bad", "Checks failed on {pull_request}"),
    "pr.merged": ("good", "Merged {pull_request} at `{commit:.7}`"),
    "merge.requested": ("", "Trying to merge {pull_request}, as {approved_by} approved"),
    "merge.held": ("warn", "The merge of {pull_request} is held"),
    "merge.waived": ("warn", "{by} approved in spite of what held the merge"),
    "merge.wait": ("warn", "{pull_request} cannot be merged just now"),
    "merge.refused": ("bad", "{pull_request} was not merged"),
    "queue.failed": ("bad", "The tests fail once {pull_request} is merged with its base"),
    "queue.tested": ("", "The merge queue tested `{base}`"),
    "backlog.unblocked": ("step", "Nothing blocks it any more"),
    "backlog.stuck": ("bad", "It does not start, because {cause}"),
    "backlog.waived": ("warn", "{by} started it without waiting for its blockers"),
    "discussion.read": ("", "Earlier comments: {given} given to the agent, {left_out} left out"),
    "attachment.saved": ("", "The attachment `{name}` was downloaded"),
    "attachment.failed": ("warn", "The attachment `{name}` was not downloaded: {reason}"),
    "ticket.edited": ("", "{by} edited the ticket"),
    "item.set_aside": ("bad", "{reason}"),
    "item.brought_back": ("good", "Its record can be read again"),
    "effect.failed": ("bad", "{effect} failed: {reason}"),
    "effect.stalled": ("warn", "Still retrying: {reason}"),
    "base.renamed": ("", "The base branch `{old}` became `{new}`"),
    "worker.assigned": ("", "The worker {worker} took it"),
    "worker.unreachable": ("bad", "The worker {worker} became unreachable"),
    "worker.returned": ("good", "The worker {worker} is back"),
    "item.moved": ("step", "{by} moved it away from {worker}"),
    "item.paused": ("warn", "Paused"),
    "item.resumed": ("step", "{by} resumed it"),
    "item.escalated": ("bad", "Escalated, because {cause}"),
    "item.parked": ("bad", "the-loop met a fault of its own: {reason}"),
    "item.completed": ("good", "The agent finished"),
    "item.reopened": ("step", "{by} reopened the ticket"),
    "item.ended": ("step", "It ended"),
}
# Said instead where the event names who did it, or why an item ended.
_BY_A_PERSON = {"item.paused": "{by} paused it", "gate.withdrawn": "{by} withdrew the approval"}
_ENDINGS = {
    "stopped": "{by} stopped it",
    "issue-closed": "It ended, because the ticket was closed",
    "pr-merged": "It ended, because the pull request was merged",
    "pr-closed": "It ended, because the pull request was closed",
    "issue-deleted": "It ended, because the ticket was deleted",
    "issue-transferred": "It ended, because the ticket moved elsewhere",
    "unlabelled": "It ended, because its label was taken off",
    "start-failed": "It could not start",
}
# What another entry tells already.
_ECHOES = {
    *("message.queued", "message.read", "message.sent", "command.received", "question.asked", "selection.ticked"),
    *("session.stopping", "session.harness_terminated", "session.kept_open", "session.autoclosed", "session.cleaned"),
    *("merge.merged", "merge.base_moved"),
}
_COMPARED = {
    "fails-without": ("good", "the tests fail without the change"),
    "passes-without": ("warn", "the tests pass without the change too"),
    "no-tests": ("warn", "no tests were changed"),
    "unknown": ("", "it is unknown whether the tests fail without the change"),
}
_DETAILS = ("cause", "detail", "screen", "unmet", "checks", "findings", "waived")


@dataclass(frozen=True)
class Entry:
    id: str
    at: float
    tone: str
    line: str
    url: str = ""
    comment: str = ""  # Markdown.
    text: str = ""  # Shown as it is.
    folded: bool = False
    fate: str = ""


@dataclass(frozen=True)
class Timeline:
    entries: list[Entry]
    older: dict[str, int] | None  # The query of the next page.


def timeline(boards: Boards, item: Item, event: int, message: int) -> Timeline:
    """One page of what came before that event and that message."""
    rows = reversed(boards.events(ROWS + 1, item.ref, before=event))
    messages = boards.messages_before(item.ref, message, ROWS + 1)
    merged = iter(heapq.merge(messages, rows, key=attrgetter("at"), reverse=True))
    entries = []
    for one in islice(merged, ROWS):
        if isinstance(one, StoredMessage):
            message = one.number
            entries.append(_message(one, item))
        elif isinstance(one, LogRow):
            event = one.id
            entries += [] if one.event in _ECHOES else [_event(one)]
    return Timeline(entries, {"event": event, "message": message} if next(merged, None) else None)


def _message(letter: StoredMessage, item: Item) -> Entry:
    ours, line = letter.sender == SYSTEM, f"{letter.sender} to the agent"
    tone, fate = "" if ours else "person", item.fate_of(letter.number)
    return Entry(f"m{letter.number}", letter.at, tone, line, letter.url, text=letter.text, folded=ours, fate=fate)


def _event(row: LogRow) -> Entry:
    fields = defaultdict(str, {name: refs.short(str(value)) for name, value in row.fields.items()})
    name, url = f"e{row.id}", fields["url"]
    if row.event == "comment.posted":
        agent = fields["by"] == "agent"
        line = ("The agent wrote" if agent else f"{fields['by']} posted") + (
            f" on {fields['on']}" if fields["on"] else ""
        )
        text = str(row.fields.get("text", ""))
        line += "" if agent else f": {_gist(text)}"
        return Entry(name, row.at, "agent" * agent, line, comment=text, folded=not agent)
    if row.event == "channel.dropped":
        line = f"Not acted on: words from {fields['by'] or 'someone'} ({fields['channel']})"
        return Entry(name, row.at, "warn", line, url, fate=OUTCOMES.get(fields["reason"], fields["reason"]))
    if row.event == "permission.answered":
        verb = "allowed" if row.fields.get("allowed") else "denied"
        return Entry(name, row.at, "step", f"{fields['by']} {verb} the request")
    if row.event == "tests.compared":
        tone, sentence = _COMPARED[fields["verdict"]]
        line = f"At `{fields['commit']:.7}`, {sentence}" + f" ({fields['cause']})" * bool(fields["cause"])
        return Entry(name, row.at, "" if fields["cause"] else tone, line, text=row.fields["lines"], folded=True)
    if row.event not in _TOLD:
        facts = "\n".join(f"{key}: {_flat(value)}" for key, value in row.fields.items() if value)
        return Entry(name, row.at, "", _sentence_case(row.event), url, text=facts, folded=True)
    tone, sentence = _TOLD[row.event]
    if row.event == "item.ended":
        is_done = fields["outcome"] == "completed" and fields["reason"] != "stopped"
        sentence = "It is complete" if is_done else _ENDINGS.get(fields["reason"], sentence)
    elif fields["by"]:
        sentence = _BY_A_PERSON.get(row.event, sentence)
    details = [_flat(row.fields[key]) for key in _DETAILS if row.fields.get(key) and f"{{{key}}}" not in sentence]
    return Entry(name, row.at, tone, sentence.format_map(fields), url, text="\n".join(details), folded=True)


def _gist(markdown: str) -> str:
    return one_line(markdown.partition("\n")[0].lstrip("# ").replace("**", "").replace("`", ""), 70)


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return " · ".join(_flat(part) for part in value.values() if part)
    return "\n".join(map(_flat, value)) if isinstance(value, list) else str(value)


def _sentence_case(event: str) -> str:
    return event.replace(".", " ").replace("_", " ").capitalize()
