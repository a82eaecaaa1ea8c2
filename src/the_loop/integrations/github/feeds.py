"""One repository-wide listing, read newest first so that its first page's ETag stands for all of it."""

from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.model.ports import Inbox
from the_loop.integrations.github import wire
from the_loop.integrations.github.notes import as_note, recall
from the_loop.integrations.github.repos import PAGE, Repository

E = TypeVar("E", bound=wire.Entry)

OVERLAP = 120  # GitHub's replicas lag, so an entry can appear after newer ones.
STALE_ENTRIES = 30
DAY = 86_400


class Cursor(Struct, frozen=True):
    since: float  # Held still for as long as possible, because a new query has a new ETag and so costs quota.
    newest: float
    etag: str = ""


class Feed(Generic[E]):
    def __init__(
        self, repo: Repository, inbox: Inbox, path: str, shape: type[list[E]], query: str = "", complete: bool = False
    ) -> None:
        """A feed that the server withholds is empty, unless the reading must be `complete`."""
        self._complete = complete
        self._repo = repo
        self._inbox = inbox
        self._path = path
        self._shape = shape
        self._query = query
        self._note = f"github/cursor/{repo.name.lower()}{path}"

    async def read(self, is_news: Callable[[E], bool] = lambda _: True) -> tuple[list[E], dict[str, str]]:
        """What changed lately, and the notes to commit along with its events."""
        start = self._repo.identity.start
        held = recall(self._inbox, self._note, Cursor) or Cursor(start - 1, start)
        entries, cursor = await self._changes(held, is_news)
        # The inbox forgets old keys, so the window must not rest on a quiet repository's last comment for ever.
        if cursor.newest < (now := self._repo.api.pace.now()) - 2 * DAY:
            cursor = replace(cursor, newest=now - DAY)
        return entries, {self._note: as_note(cursor)} if cursor != held else {}

    async def _changes(self, held: Cursor, is_news: Callable[[E], bool]) -> tuple[list[E], Cursor]:
        query = f"{self._query}sort=updated&direction=desc&since={wire.stamp(held.since)}&per_page={PAGE}"
        conditional = {"if-none-match": held.etag} if held.etag else None
        lacking = self._repo.if_lacking(self._path) if self._complete else (404,)
        # 410 says that the repository has issues switched off.
        reply = await self._repo.call("GET", f"{self._path}?{query}", allow=(*lacking, 410), headers=conditional)
        if reply.status == 404:
            await self._repo.identify()
        if self._path == "/issues/comments":
            deaf = f"GitHub does not list the comments of {self._repo.name}, so only webhooks can bring them in."
            self._repo.api.report(f"github {self._repo.name} comments", deaf if reply.status == 404 else None)
        if reply.ok or reply.status == 304:
            await self._repo.note_offered(self._path)
        if not reply.ok:
            return [], held
        page, horizon = reply.read(self._shape), held.newest - OVERLAP
        newest_first = len(page) > 1 and (page[0].updated, page[0].id) > (page[-1].updated, page[-1].id)
        etag = reply.headers.get("etag", "") if newest_first or not reply.next_query else ""
        news, times = list[E](), Counter[float]()
        while True:
            # Sifted page by page, since the overlap of a busy repository is long and nearly all known.
            news += [entry for entry in page if entry.updated >= horizon and is_news(entry)]
            times.update(entry.updated for entry in page)
            if not reply.next_query or (newest_first and page and page[-1].updated < horizon):
                break
            reply = await self._repo.call("GET", f"{self._path}?{reply.next_query}")
            page = reply.read(self._shape)
        # An entry that changes while we page shows twice, and its first copy is the newer.
        news = list({entry.id or id(entry): entry for entry in reversed(news)}.values())
        newest = max([held.newest, *times])
        stale = sum(count for updated, count in times.items() if updated < newest - OVERLAP)
        if stale > STALE_ENTRIES and newest - OVERLAP > held.since:
            return news, Cursor(newest - OVERLAP, newest)
        return news, Cursor(held.since, newest, etag)
