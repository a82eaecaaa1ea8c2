"""Reading issues, their comments and their logs."""

from collections.abc import AsyncIterator
from urllib.parse import urlencode

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.integrations.jira import attachments, translate, wire
from the_loop.integrations.jira.api import Api
from the_loop.integrations.shared.entries import Comment, Topic
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Gone

PAGE = 100
_WANTED = {"fields": ",".join(wire.Fields.__struct_fields__), "properties": translate.PROPERTY}


class Issues:
    def __init__(self, api: Api) -> None:
        self._api, self._context = api, api.context
        self._ranks: dict[str, int] = {}  # By the id of each priority that has a name of the site's own.

    def key(self, ref: str) -> str:
        return f"{self._context.projects.of(ref).path}-{refs.number_of(ref)}"

    def path(self, ref: str) -> str:
        return f"/issue/{self.key(ref)}"

    async def find(self, ref: str) -> wire.Issue | None:
        reply = await self._api.call("GET", f"{self.path(ref)}?{urlencode(_WANTED)}", allow=(404,))
        return reply.read(wire.Issue) if reply.ok else None

    async def read(self, ref: str) -> wire.Issue:
        """A moved issue answers under its new key, and a lost project looks like a deleted issue."""
        issue = await self.find(ref)
        if not issue or issue.key != self.key(ref):
            await self._api.identify(self._context.projects.of(ref))
            issue = await self.find(ref)
        if not issue or issue.key != self.key(ref):
            raise Gone(ref, translate.ref_of(self._context, issue.key) if issue else "")
        return issue

    async def topic(self, ref: str) -> Topic:
        topic = replace(await self.as_topic(await self.read(ref)), ref=ref)
        if not topic.open and (move := (await self.changelog(ref)).last_move()):
            return replace(topic, closed_at=topic.closed_at or move[0], closed_by=move[1])
        return topic

    async def as_topic(self, issue: wire.Issue) -> Topic:
        topic = translate.topic(self._context, await self._api.site(), issue, await self._rank(issue.fields.priority))
        return replace(topic, files=attachments.listed(self._context, issue.fields.attachment or ()))

    async def search(self, project: Project, clauses: str) -> AsyncIterator[list[Topic]]:
        paging: dict[str, str] = {}
        while True:
            asked = urlencode({"jql": f'project = "{project.path}" {clauses}', "maxResults": PAGE, **_WANTED, **paging})
            found = await self._api.read(f"/search/jql?{asked}", wire.Found)
            if any(not issue.key.startswith(f"{project.path}-") for issue in found.issues):
                await self._api.identify(project)  # Its key has changed.
            yield [await self.as_topic(issue) for issue in found.issues]
            if not found.next_page_token:
                return
            paging = {"nextPageToken": found.next_page_token}

    async def comments(self, ref: str) -> list[Comment]:
        found: list[wire.Comment] = []
        while True:
            asked = f"startAt={len(found)}&maxResults={PAGE}&orderBy=created&expand=properties"
            page = await self._api.read(f"{self.path(ref)}/comment?{asked}", wire.Comments)
            found += page.comments
            if not page.comments or len(found) >= page.total:
                break
        comments = [await self.as_comment(ref, said) for said in found]
        if any(True for said in found for _ in attachments.media_in(said.body)):
            files = await self.files(ref)
            for comment, said in zip(comments, found, strict=True):
                comment.files = attachments.of_comment(self._context, said, files)
        return comments

    async def files(self, ref: str) -> list[wire.File]:
        return (issue.fields.attachment if (issue := await self.find(ref)) else None) or []

    async def as_comment(self, ref: str, said: wire.Comment) -> Comment:
        return translate.comment(self._context, ref, f"{await self._api.site()}/browse/{self.key(ref)}", said)

    async def changelog(self, ref: str) -> translate.Changelog:
        found: list[wire.Changes] = []
        while True:
            path = f"{self.path(ref)}/changelog?startAt={len(found)}&maxResults={PAGE}"
            page = await self._api.read(path, wire.Changelog)
            found += page.values
            if not page.values or len(found) >= page.total:
                return translate.Changelog(self._context, found)

    async def _rank(self, priority: wire.Named | None) -> int:
        """A site lists its own priorities from the highest down."""
        if not priority or priority.name.lower() in translate.PRIORITIES:
            return translate.PRIORITIES[priority.name.lower()] if priority else 0
        if priority.id not in self._ranks:
            reply = await self._api.call("GET", "/priority", allow=(403, 404, 410))
            listed = reply.read(list[wire.Named]) if reply.ok else []
            steps = max(len(listed) - 1, 1)
            self._ranks |= {priority.id: 0} | {one.id: 1 + round(4 * at / steps) for at, one in enumerate(listed)}
        return self._ranks[priority.id]
