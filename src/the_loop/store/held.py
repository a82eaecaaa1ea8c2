"""Inputs that keep their event after they have a fate, because the config was in doubt when they came."""

from the_loop.store.lenient import decoded
from the_loop.store.reader import source_of
from the_loop.store.writer import Store, Waiting

FATE = "config-in-doubt"
_FIRST = "config/first-held"  # No row before this one is held, so no query reads the whole inbox.


class Held:
    def __init__(self, store: Store) -> None:
        self._store = store

    def set_aside(self, row: Waiting, item: str | None, url: str) -> None:
        self._note(row)
        query = "UPDATE inbox SET fate = ?, item = ?, source = ? WHERE id = ?"
        self._store.db.execute(query, (FATE, item, source_of(url) if url else None, row.id))

    def keep_decided(self, row: Waiting) -> None:
        """Unless it has reached the agent."""
        self._note(row)
        self._store.db.execute("UPDATE inbox SET event = ? WHERE id = ? AND message IS NULL", (row.event, row.id))

    def aside_for(self, item: str) -> list[Waiting]:
        return self._rows("fate = ? AND item = ?", FATE, item)

    def decided(self) -> list[Waiting]:
        return self._rows("event IS NOT NULL AND fate NOT IN (?, 'failed', 'unreadable')", FATE)

    def decide_again(self, rows: list[Waiting]) -> None:
        """These, and all that were set aside."""
        again = [(row.id,) for row in (*rows, *self._rows("fate = ?", FATE))]
        self._store.db.executemany("UPDATE inbox SET fate = NULL WHERE id = ?", again)

    def forget(self) -> None:
        self._store.db.executemany("UPDATE inbox SET event = NULL WHERE id = ?", [(row.id,) for row in self.decided()])
        self._store.write_notes({_FIRST: None})

    def _note(self, row: Waiting) -> None:
        self._store.write_notes({_FIRST: str(min(row.id, row.id if (first := self._first()) is None else first))})

    def _first(self) -> int | None:
        note = self._store.note(_FIRST)
        return None if note is None else decoded(_FIRST, note, int) or 0

    def _rows(self, where: str, *values: object) -> list[Waiting]:
        if (first := self._first()) is None:
            return []
        query = f"SELECT id, key, subject, event FROM inbox WHERE id >= ? AND {where}"
        return [Waiting(*row) for row in self._store.db.execute(query, (first, *values))]
