"""GitHub's tickets and code, behind the two interfaces."""

from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from email.utils import formatdate
from urllib.parse import quote

from the_loop.core.model import refs
from the_loop.core.model.effects import Mark, Merge, SetGateStatus
from the_loop.core.model.events import MergeAnswered
from the_loop.core.model.ports import Diagnosis, Refused
from the_loop.core.model.values import FailedCheck, Origin, Pull, Repo, Stage
from the_loop.integrations.github import (
    attachments,
    conversation,
    diagnose,
    feeds,
    history,
    merging,
    pulls,
    resolved,
    reviewing,
    translate,
    webhooks,
    wire,
)
from the_loop.integrations.github.api import Api
from the_loop.integrations.github.checks import Checks
from the_loop.integrations.github.repos import UNAVAILABLE, Repositories
from the_loop.integrations.shared import entries, markup
from the_loop.integrations.shared.closing import TicketLink
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.downloads import Source
from the_loop.integrations.shared.entries import (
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
    Page,
    Thread,
    Topic,
)
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Forge, Headers, Tickets


class Adapter(Tickets, Forge):
    feeds = feeds.FEEDS
    signature_headers = (webhooks.SIGNATURE,)
    delivery_header = b"x-github-delivery"

    def __init__(self, context: Context) -> None:
        self._context, self._api = context, Api(context)
        self._repos, self._checks = Repositories(self._api), Checks()

    async def identify(self, project: Project) -> tuple[int | str, str]:
        found = await self._repos[project].identify()
        return found.id, found.full_name

    async def account_id(self, login: str) -> str:
        scope = self._context.projects.configured()[0].path
        reply = await self._api.request("GET", f"{self._api.base}/users/{quote(login, safe='')}", scope)
        return str(reply.read(wire.User).id or "") if reply.ok else ""

    def changes(self, project: Project, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
        return feeds.changes(self._repos[project], feed, cursor)

    async def topic(self, ref: str) -> Topic:
        repo = self._repos.of(ref)
        found = (await repo.call("GET", f"/issues/{refs.key_of(ref)}")).read(wire.Issue)
        found.number = refs.number_of(ref)
        return translate.topic(repo, found)

    async def check_present(self, ref: str) -> None:
        unchanged = {"if-modified-since": formatdate(self._api.pace.now(), usegmt=True)}
        await self._repos.of(ref).call("GET", f"/issues/{refs.key_of(ref)}", allow=(404,), headers=unchanged)

    async def reopening(self, topic: Topic) -> tuple[float, str]:
        path = f"/issues/{refs.key_of(topic.ref)}/events"
        events = await self._repos.of(topic.ref).entries(path, list[wire.IssueEvent], UNAVAILABLE)
        last = next((event for event in reversed(events) if event.event == "reopened"), wire.IssueEvent())
        return wire.seconds(last.created_at) or topic.updated, translate.actor(self._context, last.actor).id

    async def history(self, entry: Entry, whole: bool) -> History | None:
        return await history.edits(self._repos.of(entry.ref), entry, whole)

    async def comments(self, ref: str, kind: Kind) -> Sequence[Comment]:
        return await conversation.listed(self._repos.of(ref), ref, kind)

    async def comment(self, ref: str, kind: Kind, id: str) -> Comment | None:
        return await conversation.one(self._repos.of(ref), ref, kind, id)

    async def post(self, ref: str, text: str, marker: str, thread: str, priority: Priority) -> Comment:
        return await conversation.post(self._repos.of(ref), ref, markup.marked(text, marker), thread, priority)

    async def edit(self, ref: str, kind: Kind, id: str, text: str, marker: str, priority: Priority) -> bool:
        return await conversation.edit(self._repos.of(ref), kind, id, markup.marked(text, marker), priority)

    def sources(self, ref: str, url: str) -> AsyncIterator[Source]:
        return attachments.sources(self._repos.of(ref), url)

    async def afford(self, priority: Priority) -> None:
        await self._api.afford(priority)

    async def react(self, origin: Origin, mark: Mark) -> None:
        await conversation.react(self._repos.of(origin.place), origin, mark)

    async def set_phase(self, ref: str, label: str, stage: Stage) -> None:
        await conversation.set_label(self._repos.of(ref), ref, label)

    def is_signed(self, secret: bytes, headers: Headers, body: bytes) -> bool:
        return webhooks.is_signed(secret, headers, body)

    def webhook(self, headers: Headers, body: bytes) -> Iterable[News]:
        return webhooks.news(self._repos, headers, body)

    async def login(self) -> str:
        return await diagnose.login(self._api)

    async def diagnose(self, project: Project) -> Sequence[Diagnosis]:
        return await diagnose.repository(self._api, project.name)

    def secrets(self) -> Collection[str]:
        return self._api.secrets()

    async def aclose(self) -> None:
        await self._api.aclose()

    async def create(self, project: Project, title: str, text: str, marker: str) -> Topic:
        repo, fields = self._repos[project], {"title": title, "body": markup.marked(text, marker)}
        return translate.topic(repo, (await repo.call("POST", "/issues", fields)).read(wire.Issue))

    async def created_since(self, project: Project, since: float) -> Sequence[Topic]:
        repo, path = self._repos[project], f"/issues?state=all&sort=created&direction=asc&since={wire.stamp(since)}"
        return [translate.topic(repo, entry) for entry in await repo.entries(path, list[wire.Issue])]

    async def close(self, topic: Topic) -> Topic:
        repo = self._repos.of(topic.ref)
        change = {"state": "closed"} if topic.is_pull else {"state": "closed", "state_reason": "completed"}
        found = (await repo.call("PATCH", f"/issues/{refs.key_of(topic.ref)}", change)).read(wire.Issue)
        found.number = refs.number_of(topic.ref)
        return translate.topic(repo, found)

    async def markings(self, topic: Topic) -> Sequence[Marking]:
        path = f"/issues/{refs.key_of(topic.ref)}/events"
        found = []
        for one in await self._repos.of(topic.ref).entries(path, list[wire.IssueEvent], UNAVAILABLE):
            values = {"labeled": one.label and one.label.name, "assigned": one.assignee and f"@{one.assignee.login}"}
            if value := values.get(one.event):
                by = translate.actor(self._context, one.assigner or one.actor)
                found.append(Marking(str(one.id), value, by, wire.seconds(one.created_at)))
        return found

    async def blockers(self, topic: Topic) -> Sequence[str]:
        if topic.blocker_count == 0:
            return ()
        path = f"/issues/{refs.key_of(topic.ref)}/dependencies/blocked_by"
        listed = await self._repos.of(topic.ref).entries(path, list[wire.Issue], UNAVAILABLE)
        homes = ("/".join(one.repository_url.split("/")[-2:]) or refs.project_of(topic.ref) for one in listed)
        names = (project.name if (project := self._context.projects.find(home)) else home for home in homes)
        return [refs.issue(name, one.number) for name, one in zip(names, listed, strict=True)]

    async def repo(self, project: Project) -> Repo:
        found = await self._repos[project].identify()
        if not found.clone_url:
            raise Refused(f"{self._api.base} gives no `clone_url` for {project.name}. Check github.apiUrl.")
        return Repo(project.name, found.clone_url, found.default_branch, found.html_url)

    async def git_token(self, project: Project) -> str:
        return (await self._api.grant(project.path)).token

    async def pull(self, ref: str) -> Topic:
        return await pulls.read(self._repos.of(ref), ref)

    async def checks(self, topic: Topic, fresh: bool) -> Pull:
        return await self._checks.judge(self._repos.of(topic.ref), topic, fresh)

    async def commits(self, ref: str) -> Sequence[Commit]:
        return [Commit(one.sha, one.commit.message) for one in await pulls.commits(self._repos.of(ref), ref)]

    async def resolved_threads(self, topic: Topic) -> Collection[str]:
        return await resolved.threads(self._repos.of(topic.ref), topic)

    async def open_pulls(self, project: Project, branch: str) -> Sequence[Topic]:
        return await pulls.open_on(self._repos[project], branch)

    async def create_pull(self, project: Project, branch: str, base: str, title: str, text: str, draft: bool) -> Topic:
        fields = {"title": title, "body": text, "head": branch, "base": base}
        return await pulls.create(self._repos[project], fields, draft)

    async def edit_pull(self, topic: Topic, title: str, text: str) -> None:
        await self._repos.of(topic.ref).call(
            "PATCH", f"/pulls/{refs.key_of(topic.ref)}", {"title": title, "body": text}
        )

    async def mark_ready(self, topic: Topic) -> Topic:
        return await pulls.mark_ready(self._repos.of(topic.ref), topic)

    async def request_reviews(self, topic: Topic, reviewers: Sequence[str]) -> None:
        path = f"/pulls/{refs.key_of(topic.ref)}/requested_reviewers"
        await self._repos.of(topic.ref).call("POST", path, entries.reviewers_and_teams(reviewers))

    async def diffs(self, ref: str) -> Sequence[FileDiff]:
        return await reviewing.diffs(self._repos.of(ref), ref)

    async def post_review(self, topic: Topic, text: str, marker: str, notes: Sequence[LineNote]) -> bool:
        return await reviewing.post_review(self._repos.of(topic.ref), topic, markup.marked(text, marker), notes)

    async def thread(self, ref: str, id: str) -> Thread | None:
        return await resolved.thread(self._repos.of(ref), ref, id)

    async def resolve(self, ref: str, thread: Thread) -> str:
        return await resolved.resolve(self._repos.of(ref), thread)

    async def rerun(self, topic: Topic, checks: Sequence[FailedCheck]) -> Mapping[FailedCheck, str]:
        return await reviewing.rerun(self._repos.of(topic.ref), topic.as_pull.head, checks)

    async def set_status(self, status: SetGateStatus) -> None:
        await pulls.set_status(self._repos.of(status.ref), status)

    async def can_write(self, project: Project, login: str) -> bool:
        return await pulls.can_write(self._repos[project], login)

    async def merge(self, request: Merge, link: TicketLink) -> MergeAnswered:
        return await merging.Merging(self, self._repos.of(request.ref), request, link).merge()

    async def is_queued(self, topic: Topic) -> bool | None:
        return await merging.is_queued(self._repos.of(topic.ref), topic)

    async def leave_queue(self, topic: Topic) -> None:
        await merging.leave_queue(self._repos.of(topic.ref), topic)
