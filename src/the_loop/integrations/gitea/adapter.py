"""Gitea and Forgejo as a service for tickets and as a forge."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import Mark, Merge, SetGateStatus
from the_loop.core.model.events import MergeAnswered
from the_loop.core.model.ports import Diagnosis, Refused
from the_loop.core.model.values import FailedCheck, Origin, Pull, Repo, Stage
from the_loop.errors import LoopError
from the_loop.integrations.gitea import diagnose, merging, translate, webhook, wire
from the_loop.integrations.gitea.api import NEEDS_NEWER, PAGE, SCOPES, Api, stamp
from the_loop.integrations.gitea.checks import Checks
from the_loop.integrations.gitea.editors import Editors
from the_loop.integrations.gitea.labels import Labels
from the_loop.integrations.gitea.pulls import Pulls
from the_loop.integrations.gitea.reviews import Reviews
from the_loop.integrations.shared import entries, markup
from the_loop.integrations.shared.checks import GATES
from the_loop.integrations.shared.closing import TicketLink
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.downloads import Source
from the_loop.integrations.shared.entries import (
    Changed,
    Comment,
    Commit,
    Cursor,
    Entry,
    FileDiff,
    History,
    Kind,
    LineNote,
    Marking,
    News,
    Nudge,
    Page,
    Thread,
    Topic,
)
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Forge, Gone, Headers, Missing, Tickets

REACTIONS = {"seen": "eyes", "done": "+1", "refused": "confused"}
OPENING_SECONDS = 30
_UPLOAD = re.compile(r"[\w./-]*?attachments/([0-9a-f-]{36})")


class Adapter(Tickets, Forge):
    feeds = ("/issues", "/issues/comments")
    signature_headers = webhook.SIGNATURES
    delivery_header = b"x-gitea-delivery"

    def __init__(self, context: Context) -> None:
        self._context, self._api = context, Api(context)
        self._checks, self._pulls, self._labels = Checks(self._api), Pulls(self._api), Labels(self._api)
        self._editors = Editors(context)
        self._being_merged: set[str] = set()  # Tickets.

    async def aclose(self) -> None:
        await self._api.aclose()

    # The server and its repositories.

    async def login(self) -> str:
        if not (reply := await self._api.get("/user")).ok:
            fix = f"Check gitea.url, and that the token has {SCOPES}."
            raise LoopError(f"{self._context.url} does not say whose the token is ({reply.message}). {fix}")
        return reply.read(wire.User).login

    async def account_id(self, login: str) -> str:
        reply = await self._api.get(f"/users/{quote(login, safe='')}")
        return str(reply.read(wire.User).id or "") if reply.ok else ""

    async def identify(self, project: Project) -> tuple[int, str]:
        repo = await self._api.identify(project)
        return repo.id, repo.full_name

    async def repo(self, project: Project) -> Repo:
        """Its `clone_url` is on the server's public address, which need not be the one that has our trust."""
        repo = await self._api.identify(project)
        return Repo(project.name, f"{self._context.url}/{repo.full_name}.git", repo.default_branch, repo.html_url)

    async def git_token(self, project: Project) -> str:
        return self._api.secret(self._context.kind.secret_names[0])

    async def can_write(self, project: Project, login: str) -> bool:
        """Only an admin may ask for a person's rights. Assignees are all who were given access, if only to read."""
        reply = await self._api.call(project, "GET", "/assignees", allow=(403, 404))
        return not reply.ok or any(user.login.lower() == login.lower() for user in reply.read(list[wire.User]))

    async def diagnose(self, project: Project) -> Sequence[Diagnosis]:
        return await diagnose.diagnose(self._api, project)

    # News.

    async def changes(self, project: Project, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
        if feed == "/issues":
            await self._api.identify(project)  # No redirect tells of a rename once another repository has the name.
            yield Page(await self.created_since(project, cursor.since))
            return
        listed = await self._api.entries(project, f"{feed}?since={stamp(cursor.since)}", list[wire.Comment])
        numbered = ((urlsplit(entry.html_url).path.rpartition("/")[2], entry) for entry in listed)
        comments = [translate.comment(self._context, project.issue(n), entry) for n, entry in numbered if n.isdecimal()]
        await self._editors.name(comments)
        yield Page(comments)

    def is_signed(self, secret: bytes, headers: Headers, body: bytes) -> bool:
        return webhook.is_signed(secret, headers, body)

    def webhook(self, headers: Headers, body: bytes) -> Iterable[News]:
        """Gitea tells of a ticket's close before the merge that caused it. A poll puts the two in order."""
        return [
            Nudge(news.topic.ref) if isinstance(news, Changed) and self._is_closed_by_us(news) else news
            for news in webhook.read(self._context, self._editors, self._checks, headers, body)
        ]

    def _is_closed_by_us(self, news: Changed) -> bool:
        return news.action == "closed" and news.topic.ref in self._being_merged

    # Tickets.

    async def topic(self, ref: str) -> Topic:
        project, path = self._where(ref)
        topic = translate.topic(self._context, project, await self._api.read(project, path, wire.Issue))
        if not topic.open:
            topic.closed_by = (await self._last(topic, ("close", "merge_pull"), topic.closed_at))[1]
        return topic

    async def check_present(self, ref: str) -> None:
        """A 404 is also the answer where issues were turned off, or hidden from our team."""
        project, path = self._where(ref)
        if not (await self._api.call(project, "GET", path, allow=(404,))).ok:
            for kind in ("issues", "pulls"):
                await self._api.call(project, "GET", f"/issues?type={kind}&limit=1")
            raise Gone(ref)

    async def reopening(self, topic: Topic) -> tuple[float, str]:
        return await self._last(topic, ("reopen",), 0)

    async def history(self, entry: Entry, whole: bool) -> History | None:
        """Gitea keeps none for us. But a pull request whose last change is its own first push was never edited."""
        if isinstance(entry, Topic) and entry.is_pull and entry.updated - entry.created < OPENING_SECONDS:
            project, path = self._where(entry.ref)
            first = await self._api.read(project, f"{path}/timeline?page=1&limit=10", list[wire.TimelineEntry])
            push = next((one for one in first if one.type == "pull_push"), wire.TimelineEntry())
            if wire.seconds(push.created_at) == entry.updated:
                return History()
        return None

    async def create(self, project: Project, title: str, text: str, marker: str) -> Topic:
        reply = await self._api.call(project, "POST", "/issues", {"title": title, "body": markup.marked(text, marker)})
        return translate.topic(self._context, project, reply.read(wire.Issue))

    async def created_since(self, project: Project, since: float) -> Sequence[Topic]:
        listed = await self._api.entries(project, f"/issues?state=all&since={stamp(since)}", list[wire.Issue])
        return [translate.topic(self._context, project, entry) for entry in reversed(listed)]

    async def close(self, topic: Topic) -> Topic:
        project, path = self._where(topic.ref)
        if (await self._api.call(project, "PATCH", path, {"state": "closed"}, allow=(412,))).status == 412:
            raise Refused(f"Gitea keeps {topic.url} open while it depends on open issues. Close or remove those first.")
        return await self.topic(topic.ref)

    async def markings(self, topic: Topic) -> Sequence[Marking]:
        return [one for entry in await self._timeline(topic, 0) if (one := translate.marking(self._context, entry))]

    async def blockers(self, topic: Topic) -> Sequence[str]:
        project, path = self._where(topic.ref)
        reply = await self._api.call(project, "GET", f"{path}/dependencies?limit={PAGE}", allow=(404,))  # If off.
        found = []
        for blocker in reply.read(list[wire.Issue]) if reply.ok else ():
            if blocker.repository and blocker.number:  # One that we may not see is listed without them.
                home = self._context.projects.find(blocker.repository.full_name, blocker.repository.id)
                name = home.name if home else refs.project(self._context.name, blocker.repository.full_name)
                found.append(refs.issue(name, blocker.number))
        return found

    async def set_phase(self, ref: str, label: str, stage: Stage) -> None:
        await self._labels.set(ref, label)

    # Comments.

    async def comments(self, ref: str, kind: Kind) -> Sequence[Comment]:
        if kind == "comment":
            project, path = self._where(ref)
            listed = await self._api.entries(project, f"{path}/comments", list[wire.Comment])
            found = [translate.comment(self._context, ref, entry) for entry in listed]
        else:
            reviews = Reviews(self._api, ref)
            found = await (reviews.submitted() if kind == "review" else reviews.inline())
        await self._editors.name(found)
        return found

    async def post(self, ref: str, text: str, marker: str, thread: str, priority: Priority) -> Comment:
        (project, path), body = self._where(ref), await self._body(ref, text, marker)
        if thread and (reply := await Reviews(self._api, ref).reply(thread, body, priority)):
            return reply
        try:
            posted = await self._api.call(project, "POST", f"{path}/comments", {"body": body}, priority=priority)
        except Missing:
            await self.check_present(ref)
            raise
        return translate.comment(self._context, ref, posted.read(wire.Comment))

    async def edit(self, ref: str, kind: Kind, id: str, text: str, marker: str, priority: Priority) -> bool:
        project, body = self._context.projects.of(ref), {"body": await self._body(ref, text, marker)}
        return (await self._api.call(project, "PATCH", f"/issues/comments/{id}", body, (404,), priority)).ok

    async def sources(self, ref: str, url: str) -> AsyncIterator[Source]:
        if upload := _UPLOAD.fullmatch(self._context.path_on_site(url) or url):
            self._api.check_pace()
            yield Source(f"{self._context.url}/attachments/{upload[1]}", await self._api.sign_in(""))

    async def react(self, origin: Origin, mark: Mark) -> None:
        if origin.id.isdecimal():
            project, path = self._context.projects.of(origin.place), f"/issues/comments/{origin.id}/reactions"
            await self._api.call(
                project, "POST", path, {"content": REACTIONS[mark]}, (403, 404, 423), Priority.REACTION
            )

    # Pull requests.

    async def pull(self, ref: str) -> Topic:
        return (await self._pulls.read(ref))[1]

    async def checks(self, topic: Topic, fresh: bool) -> Pull:
        return await self._checks.judge(self._context.projects.of(topic.ref), topic.as_pull)

    async def commits(self, ref: str) -> Sequence[Commit]:
        return [Commit(one.sha, one.commit.message) for one in await self._pulls.commits(ref)]

    async def open_pulls(self, project: Project, branch: str) -> Sequence[Topic]:
        """`?head=` is ignored, and `/pulls/BASE/HEAD` gives the oldest, though it is closed."""
        listed = await self._api.entries(project, "/pulls?state=open", list[wire.Pull])
        return [translate.topic(self._context, project, entry) for entry in listed if entry.head.label == branch]

    async def create_pull(self, project: Project, branch: str, base: str, title: str, text: str, draft: bool) -> Topic:
        wanted = {"head": branch, "base": base, "title": translate.titled(title, draft), "body": text}
        if not (reply := await self._api.call(project, "POST", "/pulls", wanted, allow=(404, 409, 422))).ok:
            raise Refused(f"Gitea would not open a pull request from {branch} into {base}: {reply.message}")
        return translate.topic(self._context, project, reply.read(wire.Pull))

    async def edit_pull(self, topic: Topic, title: str, text: str) -> None:
        title = translate.titled(title, draft=bool(topic.pull and topic.pull.draft))
        await self._change_pull(topic, {"title": title, "body": text})

    async def mark_ready(self, topic: Topic) -> Topic:
        await self._change_pull(topic, {"title": (await self.topic(topic.ref)).title})
        return await self.pull(topic.ref)

    async def request_reviews(self, topic: Topic, reviewers: Sequence[str]) -> None:
        project, path = self._context.projects.of(topic.ref), f"/pulls/{refs.key_of(topic.ref)}/requested_reviewers"
        await self._api.call(project, "POST", path, entries.reviewers_and_teams(reviewers))

    async def diffs(self, ref: str) -> Sequence[FileDiff]:
        return await Reviews(self._api, ref).diffs()

    async def post_review(self, topic: Topic, text: str, marker: str, notes: Sequence[LineNote]) -> bool:
        marked = [replace(note, text=await self._body(topic.ref, note.text, note.marker)) for note in notes]
        body = await self._body(topic.ref, text, marker)
        return await Reviews(self._api, topic.ref).submit(topic.as_pull.head, body, marked)

    async def thread(self, ref: str, id: str) -> Thread | None:
        return await Reviews(self._api, ref).thread(id)

    async def resolve(self, ref: str, thread: Thread) -> str:
        path = f"/pulls/comments/{thread.handle}/resolve"
        reply = await self._api.call(self._context.projects.of(ref), "POST", path, allow=(400, 403, 404, 405))
        return "" if reply.ok else NEEDS_NEWER if reply.status in (404, 405) else reply.message

    async def rerun(self, topic: Topic, checks: Sequence[FailedCheck]) -> Mapping[FailedCheck, str]:
        return await self._checks.rerun(self._context.projects.of(topic.ref), topic.as_pull.head, checks)

    async def set_status(self, status: SetGateStatus) -> None:
        """Where the status is required and cannot be set, the merge is refused and says so."""
        state = "success" if status.passed else "pending"
        body = {"state": state, "context": GATES, "description": status.description}
        project = self._context.projects.of(status.ref)
        await self._api.call(project, "POST", f"/statuses/{status.commit}", body, allow=(403, 404, 423))

    async def merge(self, request: Merge, link: TicketLink) -> MergeAnswered:
        self._being_merged.add(request.ticket)
        try:
            return await merging.merge(self, self._api, self._pulls, request, link)
        finally:
            self._being_merged.discard(request.ticket)

    def _where(self, ref: str) -> tuple[Project, str]:
        return self._context.projects.of(ref), f"/issues/{refs.key_of(ref)}"

    async def _change_pull(self, topic: Topic, change: dict[str, str]) -> None:
        await self._api.call(self._context.projects.of(topic.ref), "PATCH", f"/pulls/{refs.key_of(topic.ref)}", change)

    async def _body(self, ref: str, text: str, marker: str) -> str:
        """At a merge, Gitea obeys a closing keyword in any comment of the pull request."""
        if (closed := self.keywords.targets(text)) and (await self.topic(ref)).is_pull:
            text = self.keywords.defused(text, closed.__contains__)
        return markup.marked(text, marker)

    async def _last(self, topic: Topic, types: tuple[str, ...], since: float) -> tuple[float, str]:
        """Only the timeline says who closed or reopened a ticket."""
        listed = await self._timeline(topic, since - 1)
        last = next((entry for entry in reversed(listed) if entry.type in types), wire.TimelineEntry())
        return wire.seconds(last.created_at) or topic.updated, translate.actor(self._context, last.user).id

    async def _timeline(self, topic: Topic, since: float) -> list[wire.TimelineEntry]:
        project, path = self._where(topic.ref)
        address = f"{path}/timeline?since={stamp(since)}"
        return await self._api.entries(project, address, list[wire.TimelineEntry], counted=False)
