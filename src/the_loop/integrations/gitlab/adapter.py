"""GitLab as a service for tickets and as a forge."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence

import msgspec

from the_loop.core.model import refs
from the_loop.core.model.effects import Mark, Merge, SetGateStatus
from the_loop.core.model.events import MergeAnswered
from the_loop.core.model.ports import Diagnosis, Refused, Retry
from the_loop.core.model.values import FailedCheck, Origin, Pull, Repo, Stage
from the_loop.errors import LoopError
from the_loop.integrations.gitlab import diagnose, history, merging, reviewing, translate, webhook, wire
from the_loop.integrations.gitlab.api import DEVELOPER, TOKEN, Api, encoded, is_pull
from the_loop.integrations.gitlab.checks import Checks
from the_loop.integrations.gitlab.feeds import EVENTS, FEEDS, Feeds, stamp
from the_loop.integrations.gitlab.markdown import ListingKeywords, without_actions
from the_loop.integrations.gitlab.reviews import Reviews, review_of
from the_loop.integrations.shared import entries, markup
from the_loop.integrations.shared.closing import LONGEST_TITLE, TicketLink
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.downloads import Source, is_plain_path
from the_loop.integrations.shared.entries import (
    Comment,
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
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.service import Forge, Gone, Headers, Missing, Tickets

REACTIONS = {"seen": "eyes", "done": "thumbsup", "refused": "confused"}
MEMORY_BYTES = 64 << 10
_UPLOAD = re.compile(r"[\w./-]*?uploads/([0-9a-f]{10,32}/[^/?#]+)")


class Adapter(Tickets, Forge):
    feeds = FEEDS
    feed_has_edits = False
    signature_headers = webhook.SIGNATURES
    delivery_header = b"idempotency-key"
    stored_status = 200
    keywords = ListingKeywords()

    def __init__(self, context: Context) -> None:
        self._context, self._api = context, Api(context)
        self._feeds, self._reviews, self._checks = Feeds(self._api), Reviews(self._api), Checks(self._api)
        self._missed_since = Recent(MEMORY_BYTES)

    async def aclose(self) -> None:
        await self._api.aclose()

    # The server and its projects.

    async def login(self) -> str:
        if not (reply := await self._api.get("/user")).ok:
            fix = "Check gitlab.url, and that the token has the scope api."
            raise LoopError(f"{self._context.url} does not say whose the token is ({reply.message}). {fix}")
        return reply.read(wire.User).username

    async def account_id(self, login: str) -> str:
        return str(await self._api.user_id(login) or "")

    async def identify(self, project: Project) -> tuple[int, str]:
        found = await self._api.identify(project)
        return found.id, found.path_with_namespace

    async def repo(self, project: Project) -> Repo:
        """Its `http_url_to_repo` is on the server's public address, which need not be the one that has our trust."""
        found = await self._api.identify(project)
        url = f"{self._context.url}/{found.path_with_namespace}.git"
        return Repo(project.name, url, found.default_branch or "main", found.web_url)

    async def git_token(self, project: Project) -> str:
        return self._api.secret(TOKEN)

    async def can_write(self, project: Project, login: str) -> bool:
        if not (user := await self._api.user_id(login)):
            return True
        reply = await self._api.call(project, "GET", f"/members/all/{user}", allow=(403, 404))
        return reply.read(wire.User).access_level >= DEVELOPER if reply.ok else reply.status == 403

    async def diagnose(self, project: Project) -> Sequence[Diagnosis]:
        return await diagnose.diagnose(self._api, project)

    # News.

    def changes(self, project: Project, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
        return self._feeds.notes(project, cursor) if feed == EVENTS else self._feeds.topics(project, feed, cursor)

    def is_signed(self, secret: bytes, headers: Headers, body: bytes) -> bool:
        return webhook.is_signed(secret, headers, body, self._context.pace.now())

    def webhook(self, headers: Headers, body: bytes) -> Iterable[News]:
        return list(webhook.read(self._context, self._feeds, body))

    # Tickets.

    async def topic(self, ref: str) -> Topic:
        if is_pull(ref):
            return await self.pull(ref)
        project, path = self._api.where(ref)
        return translate.topic(self._context, project, await self._api.read(project, path, wire.Issue))

    async def check_present(self, ref: str) -> None:
        """A 404 is also the answer where issues were turned off. A moved issue stays, as a closed one."""
        project, path = self._api.where(ref)
        if not (await self._api.call(project, "GET", path, allow=(404,))).ok:
            await self._api.call(project, "GET", f"{path.rpartition('/')[0]}?per_page=1")
            raise Gone(ref)

    async def reopening(self, topic: Topic) -> tuple[float, str]:
        return await history.reopening(self._api, topic)

    async def history(self, entry: Entry, whole: bool) -> History | None:
        if isinstance(entry, Topic):
            return await history.of_topic(self._api, entry)
        return await history.of_comment(self._api, entry) if isinstance(entry, Comment) else None

    async def create(self, project: Project, title: str, text: str, marker: str) -> Topic:
        wanted = {"title": title, "description": without_actions(markup.marked(text, marker))}
        reply = await self._api.call(project, "POST", "/issues", wanted)
        return translate.topic(self._context, project, reply.read(wire.Issue))

    async def created_since(self, project: Project, since: float) -> Sequence[Topic]:
        path = f"/issues?scope=all&state=all&created_after={stamp(since)}"
        listed = await self._api.entries(project, path, list[wire.Issue])
        return [translate.topic(self._context, project, entry) for entry in listed]

    async def close(self, topic: Topic) -> Topic:
        await self._change(topic.ref, {"state_event": "close"})
        return await self.topic(topic.ref)

    async def markings(self, topic: Topic) -> Sequence[Marking]:
        return await history.markings(self._api, topic)

    async def blockers(self, topic: Topic) -> Sequence[str]:
        project, path = self._api.where(topic.ref)
        reply, found = await self._api.call(project, "GET", f"{path}/links", allow=(403, 404)), []
        for linked in reply.read(list[wire.Issue]) if reply.ok else ():
            if linked.link_type == "is_blocked_by" and linked.references:
                elsewhere = linked.references.full.partition("#")[0]
                home = self._context.projects.find(elsewhere, linked.project_id)
                found.append(refs.issue(home.name if home else refs.project(self._context.name, elsewhere), linked.iid))
        return found

    async def set_phase(self, ref: str, label: str, stage: Stage) -> None:
        stale, wanted = markup.relabel((await self._api.read(*self._api.where(ref), wire.Topic)).labels, label)
        if stale or wanted:
            await self._change(ref, {"add_labels": ",".join(wanted), "remove_labels": ",".join(stale)}, Priority.STATUS)

    # Comments.

    async def comments(self, ref: str, kind: Kind) -> Sequence[Comment]:
        notes, page = await self._api.notes(ref), await self._feeds.page_of(ref)
        reviews = await self._reviews.among(ref, page, notes) if kind != "comment" else []
        said = [translate.comment(self._context, ref, page, note) for note in notes if not note.system]
        for comment in said:
            comment.review = review_of(comment, reviews)
        return reviews if kind == "review" else [comment for comment in said if comment.kind == kind]

    async def comment(self, ref: str, kind: Kind, id: str) -> Comment | None:
        """No webhook tells of a deletion. A note that one brought may be missing from a replica, so that is unread."""
        found = next((one for one in await self.comments(ref, kind) if one.id == id), None)
        if not found and self._context.settings().webhook(self._context.name).enabled:
            now = self._context.pace.now()
            self._missed_since.put(id, since := self._missed_since.get(id) or str(now).encode())
            if now - float(since) < entries.OVERLAP:
                raise Retry(f"A comment on {refs.short(ref)} is missing, and may have been deleted.")
        return found

    async def sources(self, ref: str, url: str) -> AsyncIterator[Source]:
        """The link itself gives a sign-in page, and the API gives only this project's uploads."""
        if (upload := _UPLOAD.fullmatch(self._context.path_on_site(url) or url)) and is_plain_path(upload[1]):
            self._api.check_pace()
            project = self._context.projects.of(ref)
            api = f"{self._context.url}/api/v4/projects/{project.identity.id or encoded(project.path)}"
            yield Source(f"{api}/uploads/{upload[1]}", await self._api.sign_in(""))

    async def post(self, ref: str, text: str, marker: str, thread: str, priority: Priority) -> Comment:
        (project, path), page = self._api.where(ref), await self._feeds.page_of(ref)
        body = {"body": without_actions(markup.marked(text, marker))}
        try:
            for one in await self._api.entries(project, f"{path}/discussions", list[wire.Discussion]) if thread else ():
                if any(str(note.id) == thread for note in one.notes):
                    path = f"{path}/discussions/{encoded(one.id)}"
            reply = await self._api.call(project, "POST", f"{path}/notes", body, priority=priority)
        except Missing:
            await self.check_present(ref)
            raise
        return translate.comment(self._context, ref, page, reply.read(wire.Note))

    async def edit(self, ref: str, kind: Kind, id: str, text: str, marker: str, priority: Priority) -> bool:
        (project, path), body = self._api.where(ref), {"body": without_actions(markup.marked(text, marker))}
        return (await self._api.call(project, "PUT", f"{path}/notes/{id}", body, (404,), priority)).ok

    async def afford(self, priority: Priority) -> None:
        await self._api.afford(priority)

    async def react(self, origin: Origin, mark: Mark) -> None:
        """One that is there already is answered with 404."""
        if origin.id.isdecimal():
            (project, path), body = self._api.where(origin.place), {"name": REACTIONS[mark]}
            path = f"{path}/notes/{origin.id}/award_emoji"
            await self._api.call(project, "POST", path, body, (403, 404), Priority.REACTION)

    # Merge requests.

    async def pull(self, ref: str) -> Topic:
        entry = await self._api.merge_request(ref)
        topic = translate.topic(self._context, self._context.projects.of(ref), entry)
        topic.handle = msgspec.json.encode(entry.head_pipeline).decode()
        return topic

    async def checks(self, topic: Topic, fresh: bool) -> Pull:
        return await self._checks.judge(topic.as_pull, _pipeline(topic), fresh)

    async def rerun(self, topic: Topic, checks: Sequence[FailedCheck]) -> Mapping[FailedCheck, str]:
        return await self._checks.rerun(topic.as_pull, _pipeline(topic), checks)

    async def commits(self, ref: str) -> Sequence[entries.Commit]:
        return [entries.Commit(one.id, one.message) for one in await merging.commits(self._api, ref)]

    async def open_pulls(self, project: Project, branch: str) -> Sequence[Topic]:
        path = f"/merge_requests?scope=all&state=opened&source_branch={encoded(branch)}"
        listed = await self._api.entries(project, path, list[wire.MergeRequest])
        return [translate.topic(self._context, project, entry) for entry in listed]

    async def create_pull(self, project: Project, branch: str, base: str, title: str, text: str, draft: bool) -> Topic:
        wanted = {"source_branch": branch, "target_branch": base, **_wording(title, text, draft)}
        if not (reply := await self._api.call(project, "POST", "/merge_requests", wanted, (400, 409, 422))).ok:
            raise Refused(f"GitLab would not open a merge request from {branch} into {base}: {reply.message}")
        return translate.topic(self._context, project, reply.read(wire.MergeRequest))

    async def edit_pull(self, topic: Topic, title: str, text: str) -> None:
        await self._change(topic.ref, _wording(title, text, topic.as_pull.draft))

    async def mark_ready(self, topic: Topic) -> Topic:
        await self._change(topic.ref, {"title": (await self.pull(topic.ref)).title})
        return await self.pull(topic.ref)

    async def request_reviews(self, topic: Topic, reviewers: Sequence[str]) -> None:
        """The list replaces the one that is there. A group cannot review, so its direct members are asked."""
        ids = [user.id for user in (await self._api.merge_request(topic.ref)).reviewers or ()]
        for name in reviewers:
            if "/" not in name:
                ids.append(await self._api.user_id(name))
            elif (reply := await self._api.get(f"/groups/{encoded(name)}/members")).ok:
                ids += [user.id for user in reply.read(list[wire.User]) if user.username != topic.author.id]
        if known := [id for id in dict.fromkeys(ids) if id]:
            await self._change(topic.ref, {"reviewer_ids": known})

    async def diffs(self, ref: str) -> Sequence[FileDiff]:
        return await reviewing.diffs(self._api, ref)

    async def post_review(self, topic: Topic, text: str, marker: str, notes: Sequence[LineNote]) -> bool:
        if taken := await reviewing.post_findings(self._api, topic, notes):
            await self.post(topic.ref, text, marker, "", Priority.NEEDED)
        return taken

    async def thread(self, ref: str, id: str) -> Thread | None:
        return await reviewing.thread(self._api, ref, await self._feeds.page_of(ref), id)

    async def resolve(self, ref: str, thread: Thread) -> str:
        return await reviewing.resolve(self._api, ref, thread)

    async def set_status(self, status: SetGateStatus) -> None:
        """None is set. It would join the commit's pipeline and hold it up, or make one that passes for the real one."""

    async def merge(self, request: Merge, link: TicketLink) -> MergeAnswered:
        return await merging.merge(self, self._api, request, link)

    async def is_queued(self, topic: Topic) -> bool | None:
        queued = await merging.is_on_train(self._api, topic.ref) if topic.open else None
        return None if queued is False and not (await self.pull(topic.ref)).open else queued

    async def leave_queue(self, topic: Topic) -> None:
        if topic.open:
            project, path = self._api.where(topic.ref)
            await self._api.call(project, "POST", f"{path}/cancel_merge_when_pipeline_succeeds", allow=(405, 406))

    async def _change(self, ref: str, change: object, priority: Priority = Priority.NEEDED) -> None:
        project, path = self._api.where(ref)
        await self._api.call(project, "PUT", path, change, priority=priority)


def _pipeline(topic: Topic) -> wire.Pipeline | None:
    shown: wire.Pipeline | None = msgspec.json.decode(topic.handle, type=wire.Pipeline | None)
    return shown


def _wording(title: str, text: str, draft: bool) -> dict[str, str]:
    return {"title": translate.titled(title, draft)[:LONGEST_TITLE], "description": without_actions(text)}
