"""What changed in a project.

New notes come from its events. An edit makes no event, and moves its parent's `updated_at` only if that has stood still
for a minute. So the notes of whatever changed are read at once, and again when that minute is over.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from the_loop.integrations.gitlab import translate, wire
from the_loop.integrations.gitlab.api import Api
from the_loop.integrations.shared.entries import OVERLAP, Comment, Cursor, Page
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Missing, Withheld

ISSUES, EVENTS = "/issues", "/events"
FEEDS = (ISSUES, "/merge_requests", EVENTS)
THROTTLE_SECONDS = 63
REREADS_PER_POLL = 10
DAY = 86_400


class _Changed(Struct):
    at: float
    read_at: float = 0
    notes: Sequence[Comment] = ()  # Offered again and again, since a poll that read them may fail to store them.

    def is_due(self, now: float) -> bool:
        return not self.read_at or self.read_at <= self.at + THROTTLE_SECONDS < now


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(max(seconds, 0), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Feeds:
    def __init__(self, api: Api) -> None:
        self._api, self._context = api, api.context
        self._changed: dict[str, dict[str, _Changed]] = defaultdict(dict)  # By project and ref.
        self._sites: dict[str, str] = {}

    def hear_of_edit(self, project: Project, ref: str) -> None:
        known = self._changed[project.name].get(ref)
        self._changed[project.name][ref] = _Changed(known.at if known else self._api.pace.now())

    async def page_of(self, ref: str) -> str:
        """A note does not say where it is. The site is the server's own, which need not be the configured one."""
        project, path = self._api.where(ref)
        if project.name not in self._sites:
            found = await self._api.identify(project)
            self._sites[project.name] = found.web_url.removesuffix(found.path_with_namespace)
        return f"{self._sites[project.name]}{project.path}/-{path}"

    async def topics(self, project: Project, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
        path = f"{feed}?scope=all&state=all&order_by=updated_at&sort=desc&updated_after={stamp(cursor.since)}"
        changed = self._changed[project.name]
        try:
            async for page in self._api.pages(project, path, cursor.etag):
                listed: Sequence[wire.Issue | wire.MergeRequest]
                listed = page.read(list[wire.Issue]) if feed == ISSUES else page.read(list[wire.MergeRequest])
                topics = [translate.topic(self._context, project, entry) for entry in listed]
                for entry, topic in zip(listed, topics, strict=True):
                    is_new = topic.ref not in changed or changed[topic.ref].at < topic.updated
                    if is_new and entry.user_notes_count != 0 and topic.updated >= cursor.horizon:
                        changed[topic.ref] = _Changed(topic.updated)
                yield Page(topics, page.headers.get("etag", ""))
        except Withheld:
            if feed != ISSUES or (await self._api.identify(project)).issues_enabled:
                raise

    async def notes(self, project: Project, cursor: Cursor) -> AsyncIterator[Page]:
        """`after` takes only a date, and `target_type=note` would leave out the notes in threads."""
        path = f"{EVENTS}?action=commented&sort=desc&after={stamp(cursor.since - 2 * DAY)[:10]}"
        etag = None
        async for page in self._api.pages(project, path, cursor.etag):
            events, etag = page.read(list[wire.Event]), page.headers.get("etag", "") if etag is None else etag
            yield Page(await self._said(project, [event.note for event in events if event.note], cursor), etag)
            if events and wire.seconds(events[-1].created_at) < cursor.horizon:
                break
        if edited := await self._reread(project, cursor):
            yield Page(edited, cursor.etag)

    async def _reread(self, project: Project, cursor: Cursor) -> list[Comment]:
        changed, now = self._changed[project.name], self._api.pace.now()
        for ref, one in [(ref, one) for ref, one in changed.items() if one.is_due(now)][:REREADS_PER_POLL]:
            found: list[Comment] = []
            try:
                path = f"{self._api.where(ref)[1]}/notes?order_by=updated_at&sort=desc"
                async for page in self._api.pages(project, path):
                    listed = page.read(list[wire.Note])
                    found += await self._said(project, listed, cursor)
                    if listed and wire.seconds(listed[-1].updated_at) < cursor.horizon:
                        break
            except Missing:
                found = []
            one.read_at, one.notes = now, found
        for ref, one in list(changed.items()):
            if not one.is_due(now) and one.at + THROTTLE_SECONDS < cursor.horizon - OVERLAP:
                del changed[ref]
        return [note for one in changed.values() for note in one.notes if note.updated >= cursor.horizon]

    async def _said(self, project: Project, notes: Sequence[wire.Note], cursor: Cursor) -> list[Comment]:
        """Without the system's own notes, and those on commits, snippets and designs."""
        found = []
        for note in notes:
            if note.system or not note.noteable_iid or wire.seconds(note.updated_at) + 1 < cursor.horizon:
                continue
            if note.noteable_type in ("Issue", "WorkItem", "MergeRequest"):
                ref = (project.pull if note.noteable_type == "MergeRequest" else project.issue)(note.noteable_iid)
                found.append(translate.comment(self._context, ref, await self.page_of(ref), note))
        return found
