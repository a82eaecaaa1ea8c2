"""An item's log and its messages, as one story, newest first."""

import heapq
import re
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.core.text.envelope import SYSTEM
from the_loop.core.text.outcomes import OUTCOMES
from the_loop.core.text.quoting import one_line
from the_loop.dashboard import sentences
from the_loop.store.boards import Boards
from the_loop.store.reader import LogRow, StoredMessage

ROWS = 60

# What another entry tells already.
ECHOES = {
    *("message.queued", "message.read", "message.sent", "command.received", "question.asked", "selection.ticked"),
    *("session.stopping", "session.harness_terminated", "session.kept_open", "session.autoclosed", "session.cleaned"),
    *("merge.merged", "merge.base_moved"),
}
_DETAILS = ("cause", "detail", "screen", "unmet", "checks", "findings", "waived", "missing", "lines")
# Their details are a command or a program's output, not Markdown.
_VERBATIM = ("session.died", "session.blocked", "permission.asked", "queue.failed", "tests.compared")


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
            entries += [] if one.event in ECHOES else [_event(one)]
    return Timeline(entries, {"event": event, "message": message} if next(merged, None) else None)


def _message(letter: StoredMessage, item: Item) -> Entry:
    ours, line = letter.sender == SYSTEM, sentences.sentence(f"{sentences.person(letter.sender)} wrote to the agent")
    tone, fate = "" if ours else "person", item.fate_of(letter.number)
    return Entry(f"m{letter.number}", letter.at, tone, line, letter.url, comment=letter.text, folded=ours, fate=fate)


def _event(row: LogRow) -> Entry:
    name, url = f"e{row.id}", str(row.fields.get("url", ""))
    if row.event == "comment.posted":
        return _comment(row)
    if not (told := sentences.told(row.event, row.fields)):
        facts = "\n".join(f"{key}: {_flat(value)}" for key, value in row.fields.items() if value)
        return Entry(name, row.at, "", _sentence_case(row.event), url, text=facts, folded=True)
    if row.event == "channel.dropped":
        reason = str(row.fields.get("reason", ""))
        return Entry(name, row.at, *told, url, fate=OUTCOMES.get(reason, reason.replace("-", " ")))
    details = (_flat(row.fields[key]) for key in _DETAILS if row.fields.get(key))
    more = "\n\n".join(detail for detail in details if detail.lower() not in told[1].lower())
    if row.event in _VERBATIM:
        return Entry(name, row.at, *told, url, text=more, folded=True)
    return Entry(name, row.at, *told, url, comment=more, folded=True)


def _comment(row: LogRow) -> Entry:
    by, text, on = (str(row.fields.get(key, "")) for key in ("by", "text", "on"))
    line = sentences.sentence(f"{sentences.person(by)} wrote") + (
        f" on {refs.short(on)}" if on and "@" not in on else ""
    )
    if by == "agent":
        return Entry(f"e{row.id}", row.at, "agent", line, comment=text)
    return Entry(f"e{row.id}", row.at, "", f"{line}: {_gist(text)}", comment=text, folded=True)


def _gist(markdown: str) -> str:
    words = re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", markdown[:1000].partition("\n")[0])
    return one_line(words.lstrip("# ").replace("**", ""), 70)


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return " · ".join(name if part is True else _flat(part) for name, part in value.items() if part)
    return "\n".join(map(_flat, value)) if isinstance(value, list) else str(value)


def _sentence_case(event: str) -> str:
    return event.replace(".", " ").replace("_", " ").capitalize()
