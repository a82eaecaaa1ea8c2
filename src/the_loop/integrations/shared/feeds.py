"""Reading one project-wide listing from where the last read ended."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import OVERLAP, Comment, Cursor, Topic
from the_loop.integrations.shared.notes import as_note, recall
from the_loop.integrations.shared.projects import Project

STALE_ENTRIES = 30
DAY = 86_400


async def read(
    to: Connection, project: Project, feed: str, is_news: Callable[[Comment], bool]
) -> tuple[list[Comment | Topic], dict[str, str]]:
    """What changed lately, and the notes to commit along with its events."""
    note, start = f"{to.name}/cursor/{refs.path_of(project.name).lower()}{feed}", project.identity.start
    held = recall(to.inbox, note, Cursor) or Cursor(start - 1, start)
    news: dict[object, Comment | Topic] = {}
    times, etag = Counter[float](), None
    async for page in to.service.changes(project, feed, held):
        etag = page.etag if etag is None else etag
        times.update(entry.updated for entry in page.entries)
        # Sifted page by page, since the overlap of a busy project is long and nearly all known.
        for entry in page.entries:
            if entry.updated >= held.horizon and (isinstance(entry, Topic) or is_news(entry)):
                name = entry.ref if isinstance(entry, Topic) else (entry.kind, entry.id or id(entry))
                if name not in news or news[name].updated < entry.updated:  # It changed while we paged.
                    news[name] = entry
    cursor = held if etag is None else _advanced(held, times, etag)
    # The inbox forgets old keys, so the window must not rest on a quiet project's last comment for ever.
    if cursor.newest < (now := to.pace.now()) - 2 * DAY:
        cursor = replace(cursor, newest=now - DAY)
    return sorted(news.values(), key=lambda entry: entry.updated), {note: as_note(cursor)} if cursor != held else {}


def _advanced(held: Cursor, times: Counter[float], etag: str) -> Cursor:
    newest = max([held.newest, *times])
    stale = sum(count for updated, count in times.items() if updated < newest - OVERLAP)
    if stale > (STALE_ENTRIES if etag else 0) and newest - OVERLAP > held.since:
        return Cursor(newest - OVERLAP, newest)
    return Cursor(held.since, newest, etag)
