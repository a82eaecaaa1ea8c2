"""Jira Cloud as a service that holds tickets."""

import hmac
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import count

import msgspec

from the_loop.core.model import refs
from the_loop.core.model.ports import Diagnosis, Refused
from the_loop.core.model.values import Pull, Stage
from the_loop.integrations.jira import attachments, diagnose, to_adf, translate, wire, workflow
from the_loop.integrations.jira.api import Api
from the_loop.integrations.jira.feed import Feed
from the_loop.integrations.jira.issues import Issues
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.downloads import Source
from the_loop.integrations.shared.entries import (
    Comment,
    Cursor,
    Deleted,
    Entry,
    History,
    Kind,
    Marking,
    News,
    Nudge,
    Page,
    Removed,
    Topic,
)
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Headers, Missing, Tickets, Unreadable

LONGEST_TITLE = 255
_UPLOAD = re.compile(r"(?:secure/attachment|rest/api/\d/attachment/content)/(\d+)(?:/.*)?")
INTERNAL = {"key": "sd.public.comment", "value": {"internal": True}}  # Or a service desk mails it to the customer.


class Adapter(Tickets):
    feeds = ("/issues",)
    feed_has_edits = False  # The search lags, and may not notice an edit.
    signature_headers = (b"x-hub-signature",)
    delivery_header = b"x-atlassian-webhook-identifier"
    stored_status = 200
    longest_post = 16_000  # Escapes can double it, and the limit counts those.

    def __init__(self, context: Context) -> None:
        self._context, self._api = context, Api(context)
        self._issues = Issues(self._api)
        self._feed = Feed(self._api, self._issues)

    async def identify(self, project: Project) -> tuple[int | str, str]:
        found = await self._api.identify(project)
        return found.id, found.key

    async def account_id(self, login: str) -> str:
        return ""  # People are named by their ids already.

    def changes(self, project: Project, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
        return self._feed.changes(project, cursor)

    async def topic(self, ref: str) -> Topic:
        return await self._issues.topic(ref)

    async def reopening(self, topic: Topic) -> tuple[float, str]:
        return (await self._issues.changelog(topic.ref)).last_move() or (topic.updated, "")

    async def history(self, entry: Entry, whole: bool) -> History | None:
        return (await self._issues.changelog(entry.ref)).history() if isinstance(entry, Topic) else None

    async def markings(self, topic: Topic) -> Sequence[Marking]:
        return (await self._issues.changelog(topic.ref)).markings(topic)

    async def blockers(self, topic: Topic) -> Sequence[str]:
        return translate.blockers(self._context, await self._issues.read(topic.ref)) if topic.blocker_count else ()

    async def comments(self, ref: str, kind: Kind) -> Sequence[Comment]:
        try:
            return await self._issues.comments(ref) if kind == "comment" else ()
        except Missing:
            await self._issues.read(ref)
            raise

    async def post(self, ref: str, text: str, marker: str, thread: str, priority: Priority) -> Comment:
        path, body = f"{self._issues.path(ref)}/comment", self._comment(text, marker)
        try:
            reply = await self._api.call("POST", path, body, priority=priority)
        except Missing:
            await self._issues.read(ref)
            raise
        return await self._issues.as_comment(ref, reply.read(wire.Comment))

    async def edit(self, ref: str, kind: Kind, id: str, text: str, marker: str, priority: Priority) -> bool:
        path, body = f"{self._issues.path(ref)}/comment/{id}", self._comment(text, marker)
        return (await self._api.call("PUT", path, body, (404,), priority)).ok

    async def sources(self, ref: str, url: str) -> AsyncIterator[Source]:
        """Ids can be guessed, so only the issue's own files are given."""
        upload = _UPLOAD.fullmatch(self._context.path_on_site(url))
        if upload and any(str(one.id) == upload[1] for one in await self._issues.files(ref)):
            signed_in = {**await self._api.sign_in(""), "accept": "*/*"}
            yield Source(attachments.address(self._context, upload[1]), signed_in)

    async def set_phase(self, ref: str, label: str, stage: Stage) -> None:
        """Only `close` ends a ticket, and nothing here reopens one."""
        states, context = translate.settings(self._context).states, self._context
        if not (wanted := {"working": states.in_progress, "review": states.in_review}.get(stage)):
            return
        status, problem = (await self._issues.read(ref)).fields.status, None
        if status.status_category.key != "done":
            try:
                category = "indeterminate" if stage == "working" else ""
                await workflow.move(self._api, self._issues.path(ref), status, wanted, category)
            except Refused as error:
                problem = str(error)
            context.report(f"{context.projects.of(ref).label} {stage} state", problem)

    async def close(self, topic: Topic) -> Topic:
        status = (await self._issues.read(topic.ref)).fields.status
        wanted = translate.settings(self._context).states.done
        await workflow.move(self._api, self._issues.path(topic.ref), status, wanted, "done")
        if (moved := await self.topic(topic.ref)).open:
            raise Refused(f"Jira does not count {wanted} as done. Name a status that it does in jira.states.done.")
        return moved

    async def link_pull(self, ref: str, pull: Pull) -> None:
        title = f"{refs.short(pull.ref)} {pull.title}".strip()[:LONGEST_TITLE]
        link = {"globalId": pull.url, "relationship": "pull request", "object": {"url": pull.url, "title": title}}
        # Where linking is off or not allowed, the status comment still has the link.
        await self._api.call("POST", f"{self._issues.path(ref)}/remotelink", link, allow=(400, 403, 404))

    async def create(self, project: Project, title: str, text: str, marker: str) -> Topic:
        fields = {
            "project": {"key": project.path},
            "issuetype": {"name": translate.settings(self._context).issue_type},
            "summary": " ".join(title.split())[:LONGEST_TITLE],
            "description": self._document(text),
        }
        made = (await self._api.call("POST", "/issue", {"fields": fields, **_marked(marker)})).read(wire.Reference)
        return await self.topic(translate.ref_of(self._context, made.key))

    async def created_since(self, project: Project, since: float) -> Sequence[Topic]:
        """The search may lack the newest, which have the next numbers."""
        found: list[Topic] = []
        async for topics in self._issues.search(project, "ORDER BY created DESC"):
            found += topics
            if not topics or topics[-1].created < since:
                break
        for number in count(max((refs.number_of(topic.ref) for topic in found), default=0) + 1):
            if not (issue := await self._issues.find(project.issue(number))):
                break
            found.append(await self._issues.as_topic(issue))
        return found

    def is_signed(self, secret: bytes, headers: Headers, body: bytes) -> bool:
        expected = b"sha256=" + hmac.new(secret, body, "sha256").hexdigest().encode()
        return hmac.compare_digest(expected, headers.get(b"x-hub-signature", b""))

    def webhook(self, headers: Headers, body: bytes) -> Iterable[News]:
        """A delivery has wiki markup and no markers, so it only says where to look."""
        try:
            sent = msgspec.json.decode(body, type=wire.Delivery)
        except ValueError as error:
            raise Unreadable(f"This is not a webhook of Jira's ({error}). Leave `Exclude body` off.") from error
        path, _, number = (sent.issue.key if sent.issue else "").rpartition("-")
        if not (number.isdecimal() and (project := self._context.projects.find(path))):
            return []
        ref = project.issue(number)
        if sent.webhook_event == "jira:issue_deleted":
            return [Removed(ref)]
        if sent.webhook_event == "comment_deleted" and sent.comment:
            return [Deleted(Comment(ref=ref, id=sent.comment.id, author=self._context.nobody))]
        self._feed.hint(project, ref)
        return [Nudge(ref)]

    async def login(self) -> str:
        return await self._api.myself()

    async def diagnose(self, project: Project) -> Sequence[Diagnosis]:
        return await diagnose.diagnose(self._api, project)

    async def aclose(self) -> None:
        await self._api.aclose()

    def _comment(self, text: str, marker: str) -> dict[str, object]:
        return {"body": self._document(text), **_marked(marker, INTERNAL)}

    def _document(self, text: str) -> to_adf.Node:
        rich = to_adf.document(text, [person.jira for person in self._context.settings().people() if person.jira])
        return rich if to_adf.size(rich) <= self._context.kind.can.longest_text else to_adf.verbatim(text)


def _marked(marker: str, *more: object) -> dict[str, object]:
    return {"properties": [{"key": translate.PROPERTY, "value": {"marker": marker}}, *more]}
