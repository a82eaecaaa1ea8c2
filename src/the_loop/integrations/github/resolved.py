"""Which review threads are resolved, and resolving one. Only GraphQL knows of threads."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from the_loop.core.model import refs
from the_loop.core.text.about_reviews import CANNOT_RESOLVE
from the_loop.integrations.github import conversation
from the_loop.integrations.github.repos import Repository
from the_loop.integrations.shared.entries import Thread, Topic
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.service import Missing

_QUERY = """query($owner: String!, $name: String!, $after: String) { repository(owner: $owner, name: $name) {
  pullRequest(number: NUMBER) { reviewThreads(first: 100, after: $after) {
    nodes { id isResolved comments(first: 1) { nodes { databaseId } } } pageInfo { hasNextPage endCursor }
} } } }"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }"


async def threads(repo: Repository, topic: Topic) -> set[str]:
    """By their first comments' ids. Where the server will not say, the rest count as open."""
    found = set()
    with suppress(Missing):
        async for first, one in _listed(repo, topic.ref):
            found |= {first} if one.resolved else set()
    return found


async def thread(repo: Repository, ref: str, id: str) -> Thread | None:
    comments = {one.id: one for one in await conversation.listed(repo, ref, "inline") if one.thread == id}
    async for first, one in _listed(repo, ref):
        if first in comments:
            return Thread(one.handle, one.resolved, sorted(comments.values(), key=lambda comment: comment.order))
    return None


async def resolve(repo: Repository, thread: Thread) -> str:
    reply = await repo.api.graphql(repo.project.path, _RESOLVE, {"id": thread.handle}, Priority.NEEDED)
    with suppress(LookupError, TypeError):
        if reply.ok and reply.read(dict[str, Any])["data"]["resolveReviewThread"]["thread"]["isResolved"]:
            return ""
    return reply.message or "it gave no reason"


async def _listed(repo: Repository, ref: str) -> AsyncIterator[tuple[str, Thread]]:
    """Each without its comments, after the first one's id."""
    owner, _, name = repo.project.path.partition("/")
    query, paging = _QUERY.replace("NUMBER", refs.key_of(ref)), dict[str, str]()
    while True:
        reply = await repo.api.graphql(repo.project.path, query, {"owner": owner, "name": name, **paging})
        try:
            listed = (reply.read(dict[str, Any]) if reply.ok else {})["data"]["repository"]["pullRequest"][
                "reviewThreads"
            ]
            for one in listed["nodes"]:
                yield str(one["comments"]["nodes"][0]["databaseId"]), Thread(one.get("id", ""), one["isResolved"], ())
            if not listed["pageInfo"]["hasNextPage"]:
                return
            paging = {"after": listed["pageInfo"]["endCursor"]}
        except (LookupError, TypeError):
            raise Missing(CANNOT_RESOLVE.format(service="GitHub", why="it does not list threads")) from None
