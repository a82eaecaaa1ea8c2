"""The repository-wide listings, read newest first so that a first page's ETag stands for all of one."""

import time
from collections.abc import AsyncIterator, Sequence

from the_loop.integrations.github import translate, wire
from the_loop.integrations.github.repos import LACKING, PAGE, Repository
from the_loop.integrations.shared.entries import Comment, Cursor, Kind, Page, Topic
from the_loop.integrations.shared.response import Response
from the_loop.integrations.shared.service import Missing

FEEDS = ("/issues", "/pulls/comments", "/issues/comments")
TRUSTED_NAME_SECONDS = 60


async def changes(repo: Repository, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
    every_state = "state=all&" if feed == "/issues" else ""
    query = f"{every_state}sort=updated&direction=desc&since={wire.stamp(cursor.since)}&per_page={PAGE}"
    conditional = {"if-none-match": cursor.etag} if cursor.etag else None
    # 410 says that the repository has issues switched off.
    reply = await repo.call("GET", f"{feed}?{query}", allow=(*LACKING, 410), headers=conditional)
    # No redirect tells of a rename once another repository has taken the name.
    if reply.status == 404 or (reply.ok and time.monotonic() - repo.project.verified_at > TRUSTED_NAME_SECONDS):
        former = repo.project.path
        await repo.identify()
        if repo.project.path != former:
            reply = await repo.call("GET", f"{feed}?{query}", allow=(*LACKING, 410))
    if feed == "/issues/comments":
        deaf = f"GitHub does not list the comments of {repo.name}, so only webhooks can bring them in."
        repo.context.report(f"github {repo.name} comments", deaf if reply.status in LACKING else None)
    if reply.status in LACKING:
        raise Missing(f"GitHub finds no {feed[1:]} in {repo.name}.")
    if not reply.ok:
        return
    page = _read(feed, reply)
    newest_first = len(page) > 1 and (page[0].updated, page[0].id) > (page[-1].updated, page[-1].id)
    etag = reply.headers.get("etag", "") if newest_first or not reply.next_query else ""
    while True:
        yield Page([found for entry in page if (found := _entry(repo, feed, entry))], etag)
        if not reply.next_query or (newest_first and page and page[-1].updated < cursor.horizon):
            return
        reply = await repo.call("GET", f"{feed}?{reply.next_query}")
        page = _read(feed, reply)


def _read(feed: str, reply: Response) -> Sequence[wire.Issue | wire.Comment]:
    return reply.read(list[wire.Issue]) if feed == "/issues" else reply.read(list[wire.Comment])


def _entry(repo: Repository, feed: str, entry: wire.Issue | wire.Comment) -> Comment | Topic | None:
    if isinstance(entry, wire.Issue):
        return translate.topic(repo, entry)
    kind: Kind = "inline" if feed == "/pulls/comments" else "comment"
    return translate.comment(repo.context, repo.ref(entry.number), kind, entry) if entry.number else None
