"""The little of GraphQL that the-loop uses, executed for real so that only the selected fields come back."""

from functools import cache

from tests.fakes.github import shapes
from tests.fakes.github.shapes import stamp

SDL = """
interface Node { id: ID! }
interface Actor { login: String! }
type User implements Actor { login: String! databaseId: Int }
type Bot implements Actor { login: String! }
type UserContentEdit { editedAt: String! deletedAt: String diff: String editor: Actor }
type Edits { nodes: [UserContentEdit] }
type RenamedTitleEvent { createdAt: String! previousTitle: String! currentTitle: String! actor: Actor }
union TimelineItem = RenamedTitleEvent
type Timeline { nodes: [TimelineItem] }
enum ItemType { RENAMED_TITLE_EVENT }
interface Comment { WRITTEN }
type IssueComment implements Node & Comment { WRITTEN }
type PullRequestReview implements Node & Comment { WRITTEN }
type PullRequestReviewComment implements Node & Comment { WRITTEN }
type Issue implements Node & Comment { WRITTEN timelineItems(last: Int, itemTypes: [ItemType!]): Timeline }
type PullRequest implements Node & Comment {
  WRITTEN timelineItems(last: Int, itemTypes: [ItemType!]): Timeline closed: Boolean! isInMergeQueue: Boolean!
  isMergeQueueEnabled: Boolean! reviewThreads(first: Int, after: String): Threads
}
type Numbered { databaseId: Int }
type ThreadComments { nodes: [Numbered] }
type Thread { id: ID! isResolved: Boolean! comments(first: Int): ThreadComments }
type PageInfo { hasNextPage: Boolean! endCursor: String }
type Threads { nodes: [Thread] pageInfo: PageInfo! }
type Repository { pullRequest(number: Int!): PullRequest }
input Resolve { threadId: ID! }
type Resolved { thread: Thread }
input Dequeue { id: ID! }
scalar GitObjectID
input Enqueue { pullRequestId: ID! expectedHeadOid: GitObjectID }
input Ready { pullRequestId: ID! }
type Payload { clientMutationId: String }
type Query { node(id: ID!): Node repository(owner: String!, name: String!): Repository }
type Mutation {
  resolveReviewThread(input: Resolve!): Resolved
  enqueuePullRequest(input: Enqueue!): Payload
  markPullRequestReadyForReview(input: Ready!): Payload dequeuePullRequest(input: Dequeue!): Payload
}
""".replace("WRITTEN", "id: ID! body: String! lastEditedAt: String editor: Actor userContentEdits(first: Int): Edits")

TYPES = {
    "Comment": "IssueComment",
    "InlineComment": "PullRequestReviewComment",
    "Review": "PullRequestReview",
    "Issue": "Issue",
    "Pull": "PullRequest",
}


@cache
def schema():
    from graphql import build_schema

    return build_schema(SDL)


def actor(login):
    user = shapes.user(login)
    return {"__typename": user["type"], "login": login.removesuffix("[bot]"), "databaseId": user["id"]}


def node(thing):
    """A text that was never edited has no history. Otherwise it is newest first and includes the original."""
    versions = thing.versions[::-1] if len(thing.versions) > 1 else []
    edits = [
        {"editedAt": stamp(at), "editor": actor(by), "diff": body, "deletedAt": stamp(at) if body is None else None}
        for at, by, body in versions
    ]
    renames = [
        {"createdAt": stamp(at), "actor": actor(by), "previousTitle": before, "currentTitle": after}
        for at, by, before, after in getattr(thing, "renames", ())
    ]
    return {
        "__typename": TYPES[type(thing).__name__],
        "id": thing.node_id,
        "body": thing.body or "",
        "closed": bool(getattr(thing, "closed", False)),
        "isInMergeQueue": bool(getattr(thing, "queued", False)),
        "isMergeQueueEnabled": thing.repo.merge_queue,
        **({"lastEditedAt": edits[0]["editedAt"], "editor": edits[0]["editor"]} if edits else {}),
        "reviewThreads": lambda _, first, after="0": threads(thing, min(first, thing.github.page_limit), int(after)),
        "userContentEdits": {"nodes": edits},
        "timelineItems": {"nodes": [{"__typename": "RenamedTitleEvent", **rename} for rename in renames]},
    }


def thread(first):
    return {"id": f"T{first.node_id}", "isResolved": first.resolved, "comments": {"nodes": [{"databaseId": first.id}]}}


def threads(pull, size, start):
    every = [thread(one) for one in pull.inline_comments if not one.parent]
    more = {"hasNextPage": start + size < len(every), "endCursor": str(start + size)}
    return {"nodes": every[start : start + size], "pageInfo": more}


def resolve(first):
    first.resolved = True
    return {"thread": thread(first)}


def enqueue(pull, head, by):
    if not pull.repo.merge_queue:
        raise ValueError("The base branch has no merge queue")
    if head not in (None, pull.head):
        raise ValueError("Expected head oid does not match the pull request's head")
    if obstacle := pull.obstacle():
        raise ValueError(obstacle[1])
    pull.queued = by
    pull.announce("enqueued", by)
    return {}


def execute(call):
    from graphql import graphql_sync

    nodes = call.github.nodes
    root = {
        "node": lambda _, id: node(nodes[id]),
        "repository": lambda _, owner, name: {
            "pullRequest": lambda _, number: node(call.github.find_repo(f"{owner}/{name}").issues[number])
        },
        "resolveReviewThread": lambda _, input: resolve(nodes[input["threadId"][1:]]),
        "enqueuePullRequest": lambda _, input: enqueue(
            nodes[input["pullRequestId"]], input.get("expectedHeadOid"), call.login
        ),
        "dequeuePullRequest": lambda _, input: nodes[input["id"]].leave_queue(merged=False) or {},
        "markPullRequestReadyForReview": lambda _, input: nodes[input["pullRequestId"]].mark_ready(call.login) or {},
    }
    return graphql_sync(schema(), call.body["query"], root, variable_values=call.body.get("variables")).formatted
