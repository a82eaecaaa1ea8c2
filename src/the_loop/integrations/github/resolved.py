"""Which review threads are resolved. Only GraphQL tells."""

from typing import Any

from the_loop.core.model import refs
from the_loop.integrations.github.repos import Repository
from the_loop.integrations.shared.entries import Topic

_QUERY = """query($owner: String!, $name: String!, $after: String) { repository(owner: $owner, name: $name) {
  pullRequest(number: NUMBER) { reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { databaseId } } } pageInfo { hasNextPage endCursor }
} } } }"""


async def threads(repo: Repository, topic: Topic) -> set[str]:
    """By their first comments' ids."""
    owner, _, name = repo.project.path.partition("/")
    query, paging, found = _QUERY.replace("NUMBER", refs.key_of(topic.ref)), dict[str, str](), set[str]()
    while True:
        reply = await repo.api.graphql(repo.project.path, query, {"owner": owner, "name": name, **paging})
        try:
            listed = (
                reply.read(dict[str, Any])["data"]["repository"]["pullRequest"]["reviewThreads"] if reply.ok else {}
            )
            found |= {str(one["comments"]["nodes"][0]["databaseId"]) for one in listed["nodes"] if one["isResolved"]}
            if not listed["pageInfo"]["hasNextPage"]:
                return found
            paging = {"after": listed["pageInfo"]["endCursor"]}
        except (LookupError, TypeError):  # The server will not say, so the rest count as open.
            return found
