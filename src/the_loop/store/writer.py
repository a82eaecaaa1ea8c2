"""The daemon's side of the store. Every change happens inside `transaction`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from the_loop.core.decision import Decision, day_of
from the_loop.core.model import codec, refs
from the_loop.core.model.effects import Effect
from the_loop.core.model.events import Answer
from the_loop.core.model.index import Place, links, place
from the_loop.core.model.item import Item
from the_loop.core.model.merge import QueueEntry, QueueRecord
from the_loop.store import search
from the_loop.store.database import open_for_writing
from the_loop.store.lenient import decoded
from the_loop.store.reader import SET_ASIDE, Reader, Unreadable, source_of


class Waiting(NamedTuple):
    id: int
    key: str | None
    subject: str
    event: bytes


class Queued(NamedTuple):
    id: int
    key: str
    effect: bytes


class Store(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(open_for_writing(path))
        self.cached_graph = lru_cache(maxsize=64)(self.graph)
        # The engine's next step finds out whether each of these can be read.
        self.doubted = {*self._column("SELECT ref FROM board WHERE urgency < 2")}
        self.doubted |= {key.removeprefix(SET_ASIDE) for key in self.notes(SET_ASIDE)}

    def whole_item(self, ref: str) -> Item | None:
        item = super().whole_item(ref)
        if item and item.run.graph:
            self.cached_graph(item.run.graph)
        return item

    def item(self, ref: str) -> Item | None:
        """None for one that cannot be read or is set aside, so that it stops no loop over items."""
        with suppress(Unreadable):
            if (item := self.whole_item(ref)) is None or not self.is_set_aside(item.ref):
                return item
        self.doubted.add(ref)
        return None

    def is_set_aside(self, ref: str) -> bool:
        return self.note(SET_ASIDE + ref) is not None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    @contextmanager
    def undoable(self) -> Iterator[None]:
        """A part of the transaction that leaves nothing behind if it fails."""
        self.db.execute("SAVEPOINT part")
        try:
            yield
        except BaseException:
            if self.db.in_transaction:  # A full disk ends the whole of it.
                self.db.execute("ROLLBACK TO part")
            raise
        self.db.execute("RELEASE part")

    # The inbox.

    def receive(self, key: str | None, subject: str, event: bytes, now: float) -> None:
        query = "INSERT OR IGNORE INTO inbox (key, at, subject, event) VALUES (?, ?, ?, ?)"
        self.db.execute(query, (key, now, subject, event))

    def seen(self, key: str) -> bool:
        return self.db.execute("SELECT 1 FROM inbox WHERE key = ?", (key,)).fetchone() is not None

    def waiting(self, limit: int) -> list[Waiting]:
        query = "SELECT id, key, subject, event FROM inbox WHERE fate IS NULL ORDER BY id LIMIT ?"
        return [Waiting(*row) for row in self.db.execute(query, (limit,))]

    def last_received(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(id), 0) FROM inbox").fetchone()[0])

    def settle(self, row: Waiting, decision: Decision, url: str) -> None:
        message = decision.messages[-1].number if decision.messages else None
        if row.key is None:
            self.db.execute("DELETE FROM inbox WHERE id = ?", (row.id,))
            if url:  # It is the second look at a review, whose own row has waited for this.
                query = "UPDATE inbox SET fate = ?, message = ? WHERE source = ? AND fate = 'review-held'"
                self.db.execute(query, (decision.reason, message, source_of(url)))
            return
        item = decision.item.ref if decision.item else None
        self.db.execute(
            "UPDATE inbox SET event = NULL, fate = ?, item = ?, source = ?, message = ? WHERE id = ?",
            (decision.reason, item, source_of(url) if url else None, message, row.id),
        )

    def give_up_on(self, row: Waiting) -> None:
        """Its bytes are kept, and it is never tried again."""
        self.db.execute("UPDATE inbox SET fate = 'unreadable' WHERE id = ?", (row.id,))

    def set_aside(self, row: Waiting, item: str, url: str) -> None:
        query = "UPDATE inbox SET fate = 'failed', item = ?, source = ? WHERE id = ?"
        self.db.execute(query, (item, source_of(url) if url else None, row.id))

    def try_again(self, item: str) -> None:
        self.db.execute("UPDATE inbox SET fate = NULL WHERE fate = 'failed' AND item = ?", (item,))

    def answer(self, key: str) -> Answer | None:
        row = self.db.execute("SELECT answer FROM inbox WHERE key = ?", (key,)).fetchone()
        return decoded(f"the answer to {key}", row and row[0], Answer)

    # Items, and what their decisions leave behind.

    def save(self, item: Item, before: Item | None) -> None:
        query = "INSERT INTO items VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"
        self.db.execute(query, (item.ref, codec.encode(item)))
        row = _board_row(item)
        if before is None or row != _board_row(before):
            self.db.execute(f"REPLACE INTO board VALUES ({', '.join('?' * len(row))})", row)
        if before is None or _findable(item) != _findable(before):
            search.index(self.db, item.ref)
        if item.merge.entry != (before.merge.entry if before else None):
            self._save_queue_entry(item.ref, item.merge.entry)
        subjects = links(item)
        if subjects != (links(before) if before else {}):
            self.db.execute("DELETE FROM links WHERE item = ?", (item.ref,))
            rows = [(subject, item.ref, watched) for subject, watched in subjects.items()]
            self.db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", rows)

    def _save_queue_entry(self, ref: str, entry: QueueEntry | None) -> None:
        self.db.execute("DELETE FROM queue_entries WHERE item = ?", (ref,))
        if entry:
            row = ref, entry.queue, entry.since, codec.encode(entry)
            self.db.execute("INSERT INTO queue_entries VALUES (?, ?, ?, ?)", row)

    def queue(self, name: str) -> list[QueueEntry]:
        query = "SELECT item, body FROM queue_entries WHERE queue = ? ORDER BY since, item"
        rows = self.db.execute(query, (name,))
        entries = (decoded(f"the queue entry of {ref}", body, QueueEntry) or self._own_entry(ref) for ref, body in rows)
        return [entry for entry in entries if entry]

    def _own_entry(self, ref: str) -> QueueEntry | None:
        item = self.item(ref)
        return item.merge.entry if item else None

    def queue_record(self, name: str) -> QueueRecord:
        row = self.db.execute("SELECT body FROM queues WHERE name = ?", (name,)).fetchone()
        return (
            (decoded(f"the queue of {name}", row[0], QueueRecord) or QueueRecord(unproven=True))
            if row
            else QueueRecord()
        )

    def record(self, owner: str, decision: Decision, now: float) -> None:
        """Store all of a decision but its item."""
        execute = self.db.execute
        for name, fields in decision.records:
            self.log(name, owner, fields, now)
        for message in decision.messages:
            row = (owner, message.number, now, message.sender, message.url, message.text)
            execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", row)
        for key, answer in decision.answers.items():
            execute("UPDATE inbox SET answer = ? WHERE key = ? AND answer IS NULL", (codec.encode(answer), key))
        for lane in decision.abandoned:
            execute("DELETE FROM outbox WHERE item = ? AND lane = ?", (owner, lane))
        for slot in decision.withdrawn:
            execute("DELETE FROM outbox WHERE item = ? AND slot = ?", (owner, slot))
        for effect in decision.effects:
            self._queue(owner, effect)
        for subject, event in decision.sent:
            self.receive(None, subject, codec.encode(event), now)
        for name, record in decision.queue_records.items():
            execute("REPLACE INTO queues VALUES (?, ?)", (name, codec.encode(record)))
        self.write_notes(decision.notes)
        if decision.graph and decision.item:
            execute(
                "INSERT INTO graphs VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
                (decision.item.run.graph, codec.encode(decision.graph)),
            )
        for spent in decision.spent:
            execute(
                """INSERT INTO usage VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
                   SET tokens = tokens + ?2, cached = cached + ?3, cost_usd = cost_usd + ?4""",
                (day_of(now), spent.tokens, spent.cached, spent.cost_usd),
            )
        for visit in decision.visits:
            execute(
                """INSERT INTO node_times VALUES (?1, ?5, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET visits = visits + ?5,
                   seconds = seconds + ?2, for_people = for_people + ?3, queued = queued + ?4""",
                visit,
            )

    def log(self, event: str, item: str, fields: Mapping[str, object], now: float) -> None:
        self.db.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?)", (now, event, item, codec.encode(fields)))

    def write_notes(self, notes: Mapping[str, str | None]) -> None:
        for key, value in notes.items():
            if value is None:
                self.db.execute("DELETE FROM notes WHERE key = ?", (key,))
            else:
                self.db.execute("REPLACE INTO notes VALUES (?, ?)", (key, value))

    def tokens_on(self, day: int) -> int:
        row = self.db.execute("SELECT tokens FROM usage WHERE day = ?", (day,)).fetchone()
        return int(row[0]) if row else 0

    def next_deadline(self) -> float | None:
        row = self.db.execute("SELECT due_at FROM board WHERE due_at IS NOT NULL ORDER BY 1 LIMIT 1").fetchone()
        return row[0] if row else None

    def due(self, now: float, limit: int) -> list[str]:
        return self._column("SELECT ref FROM board WHERE due_at <= ? ORDER BY due_at LIMIT ?", now, limit)

    def in_slot(self, kind: Place, limit: int = -1) -> list[str]:
        return self._column("SELECT ref FROM board WHERE place = ? ORDER BY place_rank LIMIT ?", kind, limit)

    def count_slots(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT place, count(*) FROM board WHERE place IS NOT NULL GROUP BY place"))

    def watched_pulls(self) -> list[str]:
        return self._column("SELECT DISTINCT subject FROM links WHERE watched")

    def last_local_number(self) -> int:
        query = "SELECT ref FROM items WHERE ref LIKE 'local:%' UNION SELECT subject FROM inbox WHERE fate IS NULL"
        query += " UNION SELECT item FROM log WHERE event = 'item.discarded'"
        return max((refs.number_of(ref) for ref in self._column(query) if not refs.can(ref).hosted), default=0)

    # The outbox.

    def busy_lanes(self) -> list[tuple[str, str]]:
        return self.db.execute("SELECT DISTINCT item, lane FROM outbox").fetchall()

    def last_queued(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(id), 0) FROM outbox").fetchone()[0])

    def head_of(self, item: str, lane: str) -> Queued | None:
        query = "SELECT id, key, effect FROM outbox WHERE item = ? AND lane = ? ORDER BY id LIMIT 1"
        row = self.db.execute(query, (item, lane)).fetchone()
        return Queued(*row) if row else None

    def finish(self, queued: Queued) -> None:
        self.db.execute("DELETE FROM outbox WHERE id = ?", (queued.id,))

    def note_error(self, queued: Queued, error: str) -> None:
        self.db.execute("UPDATE outbox SET error = ? WHERE id = ?", (error, queued.id))

    def _queue(self, owner: str, effect: Effect) -> None:
        if effect.slot:
            query = "DELETE FROM outbox WHERE item = ? AND lane = ? AND slot = ?"
            self.db.execute(query, (owner, effect.lane, effect.slot))
        self.db.execute(
            "INSERT INTO outbox (key, item, lane, slot, effect) VALUES (?, ?, ?, ?, ?)",
            (os.urandom(12).hex(), owner, effect.lane, effect.slot, codec.encode(effect)),
        )

    # Housekeeping.

    def open_refs(self) -> list[str]:
        return self._column("SELECT ref FROM board WHERE ended_at IS NULL")

    def with_leftovers(self, ended_before: float) -> list[str]:
        return self._column("SELECT ref FROM board WHERE ended_at < ? AND leftovers", ended_before)

    def prune(self, before: float, dry_run: bool) -> int:
        """Drop old log rows and delivered messages, but none of an open item. Keys stay, so nothing runs twice."""
        over = "at < ? AND item NOT IN (SELECT ref FROM board WHERE ended_at IS NULL)"
        if dry_run:
            return int(self.db.execute(f"SELECT count(*) FROM log WHERE {over}", (before,)).fetchone()[0])
        body = "CAST(body AS TEXT)"
        read = f"SELECT json_extract({body}, '$.agent.read') FROM items WHERE ref = item AND json_valid({body})"
        self.db.execute(f"DELETE FROM messages WHERE {over} AND number <= ({read})", (before,))
        return self.db.execute(f"DELETE FROM log WHERE {over}", (before,)).rowcount

    def _column(self, query: str, *values: object) -> list[str]:
        rows: Iterable[tuple[str]] = self.db.execute(query, values)
        return [value for (value,) in rows]


def _findable(item: Item) -> tuple[object, ...]:
    """What its words for a search follow from."""
    pulls = ((one.pull.ref, one.pull.url, one.pull.title) for one in item.pulls)
    return item.title, item.ticket and item.ticket.url, item.ended and item.status.reason, *pulls


def _board_row(item: Item) -> tuple[object, ...]:
    standing, spent, session = item.status, item.run.spending.total, item.agent
    return (
        item.ref,
        refs.number_of(item.ref),
        item.title,
        item.ticket.url if item.ticket else "",
        item.run.loop,
        item.node,
        standing.waits_for,
        standing.reason,
        standing.next_command,
        standing.since,
        "parked" if session.state == "off" and session.launch and not item.ended else session.state,
        item.run.selections.harness,
        item.workspace.worker,
        spent.tokens,
        spent.cost_usd,
        item.ended.outcome if item.ended else "",
        item.ended_at,
        0 if standing.waits_for == "person" else 2 if item.ended else 1,
        item.workspace.state != "none" or not item.workspace.swept,
        *place(item),
        min(item.deadlines.values(), default=None),
    )
