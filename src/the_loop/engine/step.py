"""The deciding part of one transaction: waiting events, passed deadlines, and places for agents."""

import logging
import sqlite3
from collections.abc import Callable, Mapping
from functools import partial

from the_loop.core.decide import decide
from the_loop.core.decision import Decision, Facts, day_of
from the_loop.core.model import codec
from the_loop.core.model.events import (
    Answer,
    BlockerSeen,
    Closed,
    CommentReceived,
    DeadlinePassed,
    Event,
    Ignored,
    PullSeen,
    PullTouched,
    Reopened,
    ReviewRead,
    RuleFailed,
    SlotNeeded,
    SlotOffered,
    Ticked,
)
from the_loop.core.model.index import place
from the_loop.core.model.item import Item
from the_loop.core.model.settings import Settings
from the_loop.core.text.outcomes import OUTCOMES
from the_loop.store.reader import ALL_PAUSED
from the_loop.store.writer import Store, Waiting

log = logging.getLogger("the_loop")

# Facts about a pull request concern every item that has it. All else is for one item.
SHARED = (Closed, Reopened, PullSeen, PullTouched, BlockerSeen)
# These find their item through its pull requests and its room, too. The rest name it, even when it has ended.
LINKED = (*SHARED, CommentReceived, Ticked, Ignored)


class Step:
    def __init__(self, store: Store, settings: Settings, custom_graphs: Mapping[str, str], now: float) -> None:
        self.store, self.settings, self.custom_graphs, self.now = store, settings, custom_graphs, now
        self.decisions: list[tuple[str, Decision]] = []
        self.slots_changed = False
        self._last_rows: dict[str, Waiting] = {}

    def decide_waiting(self, limit: int) -> None:
        rows = self.store.waiting(limit)
        self._last_rows = {row.subject: row for row in rows}
        for row in rows:
            self._decide_row(row)

    def pass_deadlines(self, limit: int) -> None:
        for ref in self.store.due(self.now, limit):
            item = self.store.item(ref)
            assert item is not None
            self._apply_or_park(item, DeadlinePassed(min(item.deadlines, key=item.deadlines.__getitem__)))

    def share_slots(self, allot: Callable[[], list[tuple[str, Event]]] | None = None) -> None:
        for ref, event in (allot or self._allot)():
            self._apply_or_park(self.store.item(ref), event)

    def _allot(self) -> list[tuple[str, Event]]:
        """Give free places to the head of the queue, and ask idle agents to leave for the rest of it."""
        counts = self.store.count_slots()
        wanted = counts.pop("wanted", 0)
        free = max(0, self.settings.routing.max_sessions - sum(counts.values()))
        short = max(0, wanted - free - counts.get("leaving", 0))
        offers = [(ref, SlotOffered()) for ref in self.store.in_slot("wanted", free)]
        return [*offers, *((ref, SlotNeeded()) for ref in self.store.in_slot("spare", short))]

    def _decide_row(self, row: Waiting) -> None:
        try:
            event = codec.decode_event(row.event)
        except ValueError as error:
            log.exception("An event for %s cannot be read", row.subject)
            return self._park(self.store.item(row.subject), row.subject, type(error).__name__, row, "")
        owners = self.store.owners(row.subject) if isinstance(event, LINKED) else [row.subject]
        items = [self.store.item(ref) for ref in (owners if isinstance(event, SHARED) else owners[:1])] or [None]
        first = items[0]
        if isinstance(event, CommentReceived) and first and first.ended and first.ref.lower() != row.subject.lower():
            items = [None]  # An ended item's pull request is free to become an item of its own.
        decisions = [self._apply_or_park(item, event, row) for item in items]
        if decisions[0] and all(decisions):
            self.store.settle(row, decisions[0], _url_of(event))

    def _apply_or_park(self, item: Item | None, event: Event, row: Waiting | None = None) -> Decision | None:
        """A fault in a rule must stop nothing but its own item, and must not lose the event."""
        subject = row.subject if row else item.ref if item else ""
        try:
            decision = decide(item, event, self._facts(item, subject, row))
            with self.store.undoable():
                self._store(item, subject, decision)
        except sqlite3.OperationalError:
            raise
        except Exception as error:
            log.exception("The rules failed on %s for %s", type(event).__name__, subject)
            self._park(item, subject, f"{type(event).__name__}: {type(error).__name__}", row, _url_of(event))
            return None
        return decision

    def _park(self, item: Item | None, subject: str, reason: str, row: Waiting | None, url: str) -> None:
        decision = decide(item, RuleFailed(reason), self._facts(item, subject))
        if row:
            self.store.set_aside(row, item.ref if item else subject, url)
        if row and row.key:
            decision.answers[row.key] = Answer(False, OUTCOMES["failed"])
        self._store(item, subject, decision)

    def _store(self, before: Item | None, subject: str, decision: Decision) -> None:
        item = decision.item
        owner = item.ref if item else subject
        if item:
            self.store.save(item, before)
            self.slots_changed |= place(item)[0] != (place(before)[0] if before else None)
            self.slots_changed |= before is not None and before.workspace.worker != item.workspace.worker
            if before and before.paused and not item.paused:
                self.store.try_again(owner)
        self.store.record(owner, decision, self.now)
        self.decisions.append((owner, decision))

    def _facts(self, item: Item | None, subject: str, row: Waiting | None = None) -> Facts:
        graph = self.store.cached_graph(item.run.graph) if item and item.run.graph else None
        store, tokens = self.store, self.store.tokens_on(day_of(self.now))
        more = row is not None and row is not self._last_rows[subject]
        return Facts(
            self.now,
            self.settings,
            subject,
            graph,
            tokens,
            self.custom_graphs,
            store.owners,
            store.item,
            partial(store.note, ALL_PAUSED),
            store.queue,
            store.queue_record,
            more,
            store.notes,
        )


def _url_of(event: Event) -> str:
    origin = getattr(event.said if isinstance(event, ReviewRead) else event, "origin", None)
    return origin.url if origin else ""
