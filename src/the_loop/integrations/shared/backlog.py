"""What a ticket itself says: a label, an assignment or a command that starts it, its priority, and what it blocks."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from the_loop.core.commands import grammar
from the_loop.core.commands.grammar import Instruction
from the_loop.core.model import index, refs
from the_loop.core.model.effects import ReadBlocker
from the_loop.core.model.events import BlockerSeen, CommentReceived, Event, Input, TicketRanked, Unmarked
from the_loop.core.model.values import NORMAL_PRIORITY, Actor, Moment, Origin
from the_loop.core.text.visible import visible
from the_loop.integrations.shared import edits, inputs
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Marking, Topic
from the_loop.integrations.shared.notes import as_note, recall

LABELS = {"the-loop": "do", "the-loop:start": "start"}
OPENING_SECONDS = 5  # Labels and assignees that come with a new ticket date it this much later.
_PRIORITIES = {"urgent": 1, "critical": 1, "highest": 1, "blocker": 1, "high": 2, "medium": 3, "low": 4, "lowest": 5}
_PRIORITY_LABEL = re.compile(
    rf"\W*(?:prio(?:rity)?\W*p?|p)([0-4])\b.*|\W*(?:prio(?:rity)?\W*|p\W+)?({'|'.join(_PRIORITIES)})(?:\W*priority)?\W*"
)
_DECLINED = re.compile(r"(?:.*(?:::|/))?\s*(?:won'?t ?(?:fix|do)|not planned|invalid|duplicate)", re.IGNORECASE)


class _Seen(Struct):
    marks: list[str] = []
    updated: float = 0


def priority(topic: Topic) -> int:
    """Where the service has none of its own, labels such as `P1` or `priority: high` give it."""
    labelled = filter(None, (_PRIORITY_LABEL.fullmatch(label.strip().lower()) for label in topic.labels))
    ranks = (_PRIORITIES[found[2]] if found[2] else int(found[1]) + 1 for found in labelled)
    return topic.priority or min(ranks, default=NORMAL_PRIORITY)


def reason_by_labels(labels: Iterable[str]) -> str:
    """For a service that keeps no reason for a close."""
    return "not_planned" if any(map(_DECLINED.fullmatch, labels)) else ""


async def read_blocker(to: Connection, effect: ReadBlocker) -> Sequence[Event]:
    return [await _as_blocker(to, effect.ref, await to.service.topic(effect.ref))]


async def _as_blocker(to: Connection, ref: str, topic: Topic) -> BlockerSeen:
    if topic.open:
        return BlockerSeen(ref, "open")
    if topic.is_pull:
        return BlockerSeen(ref, "done" if (await to.forge.pull(ref)).as_pull.state == "merged" else "cancelled")
    return BlockerSeen(ref, "cancelled" if topic.state_reason in ("not_planned", "duplicate") else "done")


class Backlog:
    """One look at one ticket. Its inputs and its notes are committed together."""

    def __init__(self, to: Connection, topic: Topic) -> None:
        self._to, self._topic, self._item = to, topic, to.inbox.item(topic.ref)
        self._note = f"{to.name}/marks/{topic.ref}"
        self._seen = recall(to.inbox, self._note, _Seen) or _Seen()
        self._running = self._item is not None and not self._item.ended
        self.notes: dict[str, str] = {}

    def is_of_interest(self) -> bool:
        """Whether a webhook's ticket is worth a look. It calls nothing."""
        topic, labels = self._topic, self._labels()
        if self._to.inbox.item(index.blocking(topic.ref)):
            return True
        if topic.is_pull:
            return False
        if self._item and self._running:
            return self._item.run.backlog is not None or labels != [mark for mark in self._seen.marks if mark in LABELS]
        return bool(labels or topic.assignees or self._seen.marks or self._command())

    async def news(self) -> list[Input]:
        topic, found = self._topic, list[Input]()
        if self._to.inbox.item(subject := index.blocking(topic.ref)):
            key = inputs.named(topic.ref, "blocker", topic.ref, topic.updated, topic.open, topic.state_reason)
            if not self._to.inbox.seen(key):  # The listing may be older than what was read since.
                found.append(
                    Input(key, subject, await _as_blocker(self._to, topic.ref, await self._to.service.topic(topic.ref)))
                )
        if topic.is_pull or not topic.open:
            return found
        return [*found, *await self._opening(), *await self._marks(), *await self._ranking()]

    def _labels(self) -> list[str]:
        return sorted({label.lower() for label in self._topic.labels} & LABELS.keys())

    def _command(self) -> str:
        topic = self._topic
        if (
            "loop" not in topic.text.lower()
            or inputs.is_ours(topic, edited=True)
            or len(topic.text) > self._to.can.longest_text
        ):
            return ""
        typed = grammar.read(visible(topic.text), addressed=False)
        return typed.verb if isinstance(typed, Instruction) and typed.explicit and typed.verb in LABELS.values() else ""

    async def _opening(self) -> list[Input]:
        """A command in the text of a new ticket is its author's, unless someone has edited that."""
        to, topic = self._to, self._topic
        key = inputs.named(topic.ref, "opening", topic.ref)
        if self._item or topic.created < self._start() or to.inbox.seen(key) or not (verb := self._command()):
            return []
        editor = await edits.editor(to, topic, leeway=0 if to.can.edit_history else OPENING_SECONDS)
        return [Input(key, topic.ref, self._said(topic.author, verb, "opening", topic.created, editor))]

    async def _marks(self) -> list[Input]:
        """Who put a label on is in the ticket's history, which is read only when that may have changed."""
        to, topic, seen = self._to, self._topic, self._seen
        marks = [*self._labels(), *await self._own_assignment()]
        if marks == seen.marks and (self._running or not marks or topic.updated <= seen.updated):
            return []
        if topic.updated < seen.updated:
            return []
        settled = to.pace.now() > topic.updated + OPENING_SECONDS  # Until then, more can be dated to that second.
        self.notes[self._note] = as_note(_Seen(marks, topic.updated if settled else topic.updated - 1))
        if not marks:
            return [Input(inputs.named(topic.ref, "unmarked", topic.ref, topic.updated), topic.ref, Unmarked())]
        latest = {mark.value.lower(): mark for mark in await to.tickets.markings(topic)}
        if not latest.keys() >= set(marks):  # The history can lag behind the ticket.
            self.notes[self._note] = as_note(_Seen([mark for mark in marks if mark in latest], 0))
        fresh = sorted(
            (latest[mark] for mark in marks if mark in latest), key=lambda mark: mark.value.lower() != "the-loop:start"
        )
        return [
            Input(
                inputs.named(topic.ref, "mark", topic.ref, mark.id, mark.value.lower()),
                topic.ref,
                self._said(mark.by, LABELS.get(mark.value.lower(), "do"), mark.id, mark.at, self._editor(mark)),
            )
            for mark in fresh
            if mark.at >= self._start()
        ]

    def _editor(self, mark: Marking) -> Actor | None:
        return self._to.context.nobody if mark.guessed else None

    async def _own_assignment(self) -> list[str]:
        """Where the-loop posts as a person, a ticket that is assigned to them is theirs."""
        assignees = {actor.id.lower() for actor in self._topic.assignees} - self._to.context.authorised_logins()
        return [f"@{own}"] if assignees and (own := (await self._to.own_login()).lower()) in assignees else []

    async def _ranking(self) -> list[Input]:
        item, topic = self._item, self._topic
        key = inputs.named(topic.ref, "ranked", topic.ref, topic.updated, priority(topic), topic.blocker_count)
        if not (item and item.ticket and item.run.backlog and self._running) or self._to.inbox.seen(key):
            return []
        return [Input(key, topic.ref, TicketRanked(priority(topic), tuple(await self._to.tickets.blockers(topic))))]

    def _start(self) -> float:
        return int(self._to.projects.of(self._topic.ref).identity.start)

    def _said(self, by: Actor, verb: str, id: str, at: float, editor: Actor | None = None) -> CommentReceived:
        origin = Origin(refs.service_of(self._topic.ref), self._topic.ref, id, "ticket", url=self._topic.url)
        return CommentReceived(by, origin, f"the-loop {verb}", Moment(at), editor=editor)
