"""What the dashboard asks of the store. Every answer is a page, or is read from an index."""

from the_loop.store.reader import Card, Reader, StoredMessage

_BACKLOG = "urgency = 1 AND waits_for = 'place'"


class Boards(Reader):
    def waiting_cards(self, limit: int, offset: int = 0) -> list[Card]:
        return self._cards("urgency = 0 ORDER BY since LIMIT ? OFFSET ?", limit, offset)

    def count_waiting(self) -> int:
        return self._count("urgency = 0")

    def cards_at(self, node: str, limit: int, offset: int = 0) -> list[Card]:
        return self._cards("urgency < 2 AND node = ? ORDER BY since LIMIT ? OFFSET ?", node, limit, offset)

    def backlog_cards(self, limit: int, offset: int = 0) -> list[Card]:
        """In the order that they get a slot. Those that other tickets block come last."""
        # A card counts those ahead of it, so the page is chosen before any is made.
        order = "ORDER BY place IS NULL, place_rank, since"
        page = f"SELECT ref FROM board WHERE {_BACKLOG} {order} LIMIT ? OFFSET ?"
        return self._cards(f"ref IN ({page}) {order}", limit, offset)

    def count_backlog(self) -> int:
        return self._count(_BACKLOG)

    def cards_awaiting_checks(self, limit: int) -> list[Card]:
        return self._cards("urgency = 1 AND waits_for = 'checks' ORDER BY since LIMIT ?", limit)

    def queue_names(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT DISTINCT queue FROM queue_entries ORDER BY 1")]

    def newest_local(self, limit: int) -> list[str]:
        query = "SELECT ref FROM board WHERE ref LIKE 'local:%' ORDER BY number DESC LIMIT ?"
        return [ref for (ref,) in self.db.execute(query, (limit,))]

    def count_by_node(self) -> dict[str, int]:
        query = "SELECT node, count(*) FROM board WHERE urgency < 2 GROUP BY node"
        return dict(self.db.execute(query))

    def count_ended_since(self, moment: float) -> int:
        return self._count("ended_at >= ?", moment)

    def count_running(self) -> int:
        return self._count("place IN ('held', 'spare')")

    def newest_graphs(self, limit: int) -> list[str]:
        query = "SELECT digest FROM graphs ORDER BY rowid DESC LIMIT ?"
        return [digest for (digest,) in self.db.execute(query, (limit,))]

    def messages_before(self, item: str, number: int, limit: int) -> list[StoredMessage]:
        """Newest first."""
        query = "SELECT number, at, sender, url, text FROM messages WHERE item = ? AND number < ?"
        return [
            StoredMessage(*row) for row in self.db.execute(f"{query} ORDER BY 1 DESC LIMIT ?", (item, number, limit))
        ]

    def _count(self, where: str, *values: object) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM board WHERE {where}", values).fetchone()[0])
