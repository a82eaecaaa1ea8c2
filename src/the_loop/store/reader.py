"""Questions that anyone may ask of the store, with or without a daemon. Quick to import."""

import re
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from the_loop import reserve
from the_loop.errors import LoopError
from the_loop.store.database import open_for_reading

if TYPE_CHECKING:
    from the_loop.core.model.item import Item
    from the_loop.process.graph import Graph

PROBLEM, SET_ASIDE = "problem:", "set-aside:"

T = TypeVar("T")


class Unreadable(LoopError):
    """An item's record is there, and cannot be decoded."""


ALL_PAUSED = "all-paused"


class Card(msgspec.Struct, frozen=True, rename="camel"):
    """An item as one row of a board."""

    ref: str
    number: int
    title: str
    url: str
    loop: str
    node: str
    waits_for: str
    reason: str
    next_command: str
    since: float
    agent: str
    harness: str
    worker: str
    tokens: int
    cost_usd: float
    outcome: str
    ended_at: float | None


class LogRow(msgspec.Struct, frozen=True):
    id: int
    at: float
    event: str
    work_item: str
    fields: dict[str, Any]


class Fate(msgspec.Struct, frozen=True):
    """What became of one input. `reason` is None until it has been decided."""

    at: float
    work_item: str | None
    reason: str | None
    message: int | None


class StoredMessage(msgspec.Struct, frozen=True):
    """A message for an agent. `Item.fate_of(number)` says how far it got."""

    number: int
    at: float
    sender: str
    url: str
    text: str


# The rules do not hear of each retry, so an item that seems to be at work gets the cause from the outbox.
_RETRY = "SELECT '; retrying: ' || error FROM outbox WHERE item = ref AND error IS NOT NULL"
# Nor do they hear when the line for a slot moves.
_AHEAD = "SELECT count(*) FROM board AS other WHERE other.place = 'wanted' AND other.place_rank < board.place_rank"
_REASON = f"""CASE WHEN waits_for IN ('daemon', 'agent') THEN reason || coalesce(({_RETRY}), '')
              WHEN waits_for = 'place' AND place = 'wanted' THEN printf('%d. in line; %s', 1 + ({_AHEAD}), reason)
              ELSE reason END"""
_IN_LINE = "waits_for = 'place', CASE waits_for WHEN 'place' THEN iif(place IS NULL, 1e12, place_rank) END"
CARD = ", ".join(_REASON if name == "reason" else name for name in Card.__struct_fields__)
COMMENT_IN_QUERY = re.compile(r"[?&](?:focused)?commentId=([\w-]+)", re.IGNORECASE)


def source_of(url: str) -> str:
    """What identifies a comment or chat message in any of the URLs that lead to it."""
    address, _, fragment = url.strip().partition("#")
    if named := COMMENT_IN_QUERY.search(address):
        return f"comment={named[1]}"
    return fragment.removeprefix("discussion_") or "/".join(address.partition("?")[0].split("/")[-2:])


def _record(name: str, body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, TypeError) as error:
        raise Unreadable(
            f"The stored record of {name} cannot be read ({error}), so the item is set aside. Other items go on. "
            "Bring it back with `the-loop backup --restore`, or give it up with `the-loop discard`, which keeps "
            "its checkout."
        ) from None


def _fields(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, TypeError):
        return {"unreadable": True}


class Reader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.db = connection

    @staticmethod
    def open(path: Path) -> "Reader":
        return Reader(open_for_reading(path))

    def open_cards(self, limit: int, offset: int = 0) -> list[Card]:
        """What needs a person comes first, longest wait first, and the backlog last, in its order."""
        return self._cards(f"urgency < 2 ORDER BY urgency, {_IN_LINE}, since LIMIT ? OFFSET ?", limit, offset)

    def cards_for_people(self) -> list[Card]:
        return self._cards("urgency = 0 AND waits_for = 'person' ORDER BY since")

    def ended_cards(self, limit: int, offset: int = 0) -> list[Card]:
        return self._cards("ended_at IS NOT NULL ORDER BY ended_at DESC LIMIT ? OFFSET ?", limit, offset)

    def card(self, ref: str) -> Card | None:
        return next(iter(self._cards("ref = ?", ref)), None)

    def count_open(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM board WHERE urgency < 2").fetchone()[0])

    def count_ended(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM board WHERE ended_at IS NOT NULL").fetchone()[0])

    def refs_numbered(self, number: int, only_open: bool = False) -> list[str]:
        query = "SELECT ref FROM board WHERE number = ? AND (ended_at IS NULL OR NOT ?)"
        return [ref for (ref,) in self.db.execute(query, (number, only_open))]

    def item(self, ref: str) -> "Item | None":
        return self.whole_item(ref)

    def whole_item(self, ref: str) -> "Item | None":
        """Raises `Unreadable`."""
        from the_loop.core.model.item import Item

        row = self.db.execute("SELECT body FROM items WHERE ref = ?", (ref,)).fetchone()
        return _record(ref, row[0], Item) if row else None

    def graph(self, digest: str) -> "Graph":
        from the_loop.process.graph import Graph

        row = self.db.execute("SELECT body FROM graphs WHERE digest = ?", (digest,)).fetchone()
        return _record(f"the graph {digest[:12]}", row[0] if row else b"", Graph)

    def owners(self, subject: str) -> list[str]:
        """The items that a subject leads to: open ones first, and its own before those that link it."""
        query = """SELECT ref FROM board WHERE ref IN (SELECT ?1 UNION SELECT item FROM links WHERE subject = ?1)
                   ORDER BY ended_at IS NOT NULL, ref != ?1"""
        return [ref for (ref,) in self.db.execute(query, (subject,))]

    def events(
        self, limit: int, item: str = "", event: str = "", after: int | None = None, before: int | None = None
    ) -> list[LogRow]:
        """Oldest first: the newest `limit` rows, or with `after`, the next ones."""
        # With an item, the unary plus keeps SQLite on the item's index, which is by far the narrower.
        filters = {"item = ?": item or None, f"{'+' if item else ''}event = ?": event or None}
        bounds = {"id > ?": after, "id < ?": before}
        given = {test: value for test, value in (filters | bounds).items() if value is not None}
        order = "DESC" if after is None else "ASC"
        query = f"SELECT * FROM log WHERE {' AND '.join(given) or 'true'} ORDER BY id {order} LIMIT ?"
        rows = sorted(self.db.execute(query, (*given.values(), limit)))
        return [LogRow(id_, at, name, ref, _fields(fields)) for id_, at, name, ref, fields in rows]

    def last_event_id(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(id), 0) FROM log").fetchone()[0])

    def fates(self, url: str) -> list[Fate]:
        """One for each revision of the comment."""
        query = "SELECT at, item, fate, message FROM inbox WHERE source = ? ORDER BY id"
        return [Fate(*row) for row in self.db.execute(query, (source_of(url),))]

    def messages(self, item: str, first: int, limit: int) -> list[StoredMessage]:
        query = "SELECT number, at, sender, url, text FROM messages WHERE item = ? AND number >= ? ORDER BY 1 LIMIT ?"
        return [StoredMessage(*row) for row in self.db.execute(query, (item, first, limit))]

    def retries(self, item: str) -> list[str]:
        """Why effects of the item are being retried."""
        query = "SELECT error FROM outbox WHERE item = ? AND error IS NOT NULL"
        return [error for (error,) in self.db.execute(query, (item,))]

    def usage_by_day(self, limit: int, offset: int) -> list[tuple[int, int, int, float]]:
        """Newest first: the day since the epoch, tokens, cached tokens and cost."""
        return self.db.execute("SELECT * FROM usage ORDER BY day DESC LIMIT ? OFFSET ?", (limit, offset)).fetchall()

    def time_by_node(self) -> list[tuple[str, int, float, float, float]]:
        """Visits, their seconds, and how many of those were waits for people and in a queue."""
        return self.db.execute("SELECT * FROM node_times ORDER BY seconds DESC").fetchall()

    def note(self, key: str) -> str | None:
        row = self.db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def notes(self, prefix: str) -> dict[str, str]:
        query = "SELECT key, value FROM notes WHERE key >= ?1 AND key < ?1 || char(1114111)"
        return dict(self.db.execute(query, (prefix,)))

    def problems(self) -> dict[str, str]:
        """Standing trouble, by the component that reported it."""
        kinds = (PROBLEM, SET_ASIDE)
        found = {key.removeprefix(kind): text for kind in kinds for key, text in self.notes(kind).items()}
        file = self.db.execute("PRAGMA database_list").fetchone()[2]
        return found | ({"disk": full} if file and (full := reserve.problem(Path(file).parent)) else {})

    def _cards(self, where: str, *values: object) -> list[Card]:
        return [Card(*row) for row in self.db.execute(f"SELECT {CARD} FROM board WHERE {where}", values)]
