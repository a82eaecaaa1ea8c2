"""Jira has no feed of comments, so those of each issue that a search finds are read."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

from the_loop.integrations.jira.api import Api
from the_loop.integrations.jira.issues import Issues
from the_loop.integrations.shared.entries import Comment, Cursor, Page, Topic
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Gone, Missing

INDEX_LAG = 180  # Allowed to the search, beyond the overlap of every feed.
SETTLES_AFTER = 3
EMPTY_SEARCHES_PER_LOGIN_CHECK = 12


class Feed:
    def __init__(self, api: Api, issues: Issues) -> None:
        self._api, self._issues = api, issues
        # By project and ref: what a webhook hinted at, and the recent comments as of an issue's time of update.
        self._hints: dict[str, dict[str, object]] = defaultdict(dict)
        self._read: dict[str, dict[str, tuple[float, list[Comment]]]] = defaultdict(dict)
        self._empty_searches = 0

    def hint(self, project: Project, ref: str) -> None:
        """It is read directly at the next poll, since the search may not show it yet."""
        self._hints[project.name][ref] = object()

    async def changes(self, project: Project, cursor: Cursor) -> AsyncIterator[Page]:
        if self._empty_searches >= EMPTY_SEARCHES_PER_LOGIN_CHECK:  # A stranger's searches are empty too.
            await self._api.myself()
            self._empty_searches = 0
        hints, read, etag = self._hints[project.name], self._read[project.name], self._etag(cursor)
        hinted, found = dict(hints), set[str]()
        # A quoted time would be read in the account's time zone. An issue that changes keeps its place in this order.
        clauses = f"AND updated >= {round(cursor.floor * 1000)} ORDER BY created ASC"
        async for topics in self._issues.search(project, clauses):
            found |= {topic.ref for topic in topics}
            topics = [topic for topic in topics if topic.ref not in hinted]
            yield Page([*topics, *[one for topic in topics for one in await self._comments(topic, cursor)]], etag)
        self._empty_searches += not found
        for ref in read.keys() - found | hinted.keys():
            read.pop(ref, None)
        for ref in hinted:
            with suppress(Gone):
                topic = await self._issues.topic(ref)
                yield Page([topic, *await self._comments(topic, cursor)], etag)
        for ref, _ in hinted.items() & hints.items():
            del hints[ref]

    def _etag(self, cursor: Cursor) -> str:
        return cursor.settled(self._api.pace.now() - INDEX_LAG)

    async def _comments(self, topic: Topic, cursor: Cursor) -> list[Comment]:
        read, now = self._read[self._api.context.projects.of(topic.ref).name], self._api.pace.now()
        if topic.ref in read and read[topic.ref][0] == topic.updated:
            return read[topic.ref][1]
        try:
            comments = [one for one in await self._issues.comments(topic.ref) if one.updated >= cursor.horizon]
        except Missing:  # The search still shows an issue that was deleted.
            return []
        if now > topic.updated + SETTLES_AFTER:
            read[topic.ref] = topic.updated, comments
        return comments
