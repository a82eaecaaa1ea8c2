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
    EffectFailed,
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
from the_loop.engine import set_aside
from the_loop.store.reader import ALL_PAUSED, Unreadable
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
        self._settle_doubts()
        rows = self.store.waiting(limit)
        self._last_rows = {row.subject: row for row in rows}
        for row in rows:
            self._decide_row(row)

    def pass_deadlines(self, limit: int) -> None:
        for ref in self.store.due(self.now, limit):
            if (item := self.store.item(ref)) and item.deadlines:
                self._apply_or_park(item, DeadlinePassed(min(item.deadlines, key=item.deadlines.__getitem__)))
            elif item:  # Its row of the board is wrong.
                self.store.save(item, None)
        self._settle_doubts()

    def _settle_doubts(self) -> None:
        """Set aside the items that cannot be read, and bring back those that can be again."""
        while self.store.doubted:
            if (card := self.store.card(self.store.doubted.pop())) is None:
                continue
            ref, aside = card.ref, self.store.is_set_aside(card.ref)
            try:
                item = self.store.whole_item(ref)
            except Unreadable as error:
                if not aside:
                    self._store(None, ref, set_aside.set_aside(self.store, ref, str(error), self.now))
                    self.slots_changed = True
                continue
            if item and aside:
                set_aside.bring_back(self.store, item, self.now)
                if not item.ended:  # It has missed things, so a person says when it goes on.
                    self._park(item, ref, "its record could not be read", None, "")

    def share_slots(self, allot: Callable[[], list[tuple[str, Event]]] | None = None) -> None:
        for ref, event in (allot or self._allot)():
            if item := self.store.item(ref):
                self._apply_or_park(item, event)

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
            if isinstance(event, EffectFailed):
                codec.decode_effect(event.effect)
        except (ValueError, TypeError):
            return self._give_up_on(row)
        owners = self.store.owners(row.subject) if isinstance(event, LINKED) else [row.subject]
        found = {ref: self.store.item(ref) for ref in (owners if isinstance(event, SHARED) else owners[:1])}
        if unreadable := [ref for ref, item in found.items() if item is None and self.store.card(ref)]:
            for item in filter(None, found.values()):
                self._apply_or_park(item, event, row)
            return self._keep_for(unreadable[0], row, _url_of(event))
        items = [*found.values()] or [None]
        first = items[0]
        if isinstance(event, CommentReceived) and first and first.ended and first.ref.lower() != row.subject.lower():
            items = [None]  # An ended item's pull request is free to become an item of its own.
        decisions = [self._apply_or_park(item, event, row) for item in items]
        if decisions[0] and all(decisions):
            self.store.settle(row, decisions[0], _url_of(event))

    def _keep_for(self, ref: str, row: Waiting, url: str) -> None:
        self.store.set_aside(row, ref, url)
        answer = Answer(False, f"The item is {set_aside.REASON}. This is kept for it. See `the-loop status`.", ref)
        self._store(None, ref, Decision(None, answers={row.key: answer} if row.key else {}))

    def _give_up_on(self, row: Waiting) -> None:
        """Nobody knows what it was, and it may have been a "no", so its item waits for a person."""
        log.exception("An input or an effect of %s cannot be read", row.subject)
        item = next(map(self.store.item, self.store.owners(row.subject)), None)
        if item and not item.ended:
            self._park(item, item.ref, "something that was stored for this item cannot be read", row, "")
        self.store.give_up_on(row)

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
