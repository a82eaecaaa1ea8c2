"""Who edited a text, and what it said before. Only GraphQL tells."""

from datetime import datetime

from msgspec import Struct, field

from the_loop.core.model.values import Actor
from the_loop.integrations.github import wire
from the_loop.integrations.github.repos import Repository
from the_loop.integrations.shared import entries
from the_loop.integrations.shared.context import Context

_WHO = "{ login __typename ... on User { databaseId } }"
_EDITOR = f"body lastEditedAt editor {_WHO}"
_EDITS = f"userContentEdits(first: 100) {{ nodes {{ editedAt deletedAt diff editor {_WHO} }} }}"
_RENAMES = f"""timelineItems(last: 50, itemTypes: [RENAMED_TITLE_EVENT]) {{
  nodes {{ ... on RenamedTitleEvent {{ createdAt previousTitle currentTitle actor {_WHO} }} }} }}"""

LAST_EDIT = f"... on Comment {{ {_EDITOR} }}"
ALL_EDITS = f"... on Comment {{ {_EDITOR} {_EDITS} }}"
EDITS_AND_TITLES = f"{ALL_EDITS} ... on Issue {{ {_RENAMES} }} ... on PullRequest {{ {_RENAMES} }}"
QUEUE = "... on PullRequest { closed isInMergeQueue }"
HAS_QUEUE = "... on PullRequest { isMergeQueueEnabled }"


class Node(Struct, rename="camel"):
    pass


class Who(Node):
    login: str = ""
    kind: str = field(name="__typename", default="")
    database_id: int | None = None


def _actor(context: Context, who: Who | None) -> Actor:
    """GraphQL leaves out the `[bot]` that REST puts after an App's login."""
    if who and who.kind == "Bot":
        return context.actor(f"{who.login.removesuffix('[bot]')}[bot]", bot=True)
    return context.actor(who.login, who.database_id) if who else context.nobody


class Edit(Node):
    edited_at: datetime | None = None
    deleted_at: datetime | None = None
    diff: str | None = None  # Despite its name, the whole text after the edit.
    editor: Who | None = None


class Rename(Node):
    created_at: datetime | None = None
    previous_title: str = ""
    current_title: str = ""
    actor: Who | None = None


class Edits(Node):
    nodes: list[Edit | None] | None = None


class Renames(Node):
    nodes: list[Rename | None] | None = None


class History(Node):
    body: str | None = None
    last_edited_at: datetime | None = None
    editor: Who | None = None
    user_content_edits: Edits | None = None
    timeline_items: Renames | None = None
    closed: bool = False
    is_in_merge_queue: bool | None = None
    is_merge_queue_enabled: bool = False


class _Data(Node):
    node: History | None = None


class _Answer(Node):
    data: _Data | None = None


async def read(repo: Repository, node_id: str, selection: str) -> History | None:
    """None where GitHub will not say."""
    query = f"query($id: ID!) {{ node(id: $id) {{ {selection} }} }}"
    reply = await repo.api.graphql(repo.project.path, query, {"id": node_id})
    data = reply.read(_Answer).data if reply.ok else None
    return data.node if data else None


async def edits(repo: Repository, entry: entries.Entry, whole: bool) -> entries.History | None:
    selection = LAST_EDIT if not whole else EDITS_AND_TITLES if isinstance(entry, entries.Topic) else ALL_EDITS
    if not (past := await read(repo, entry.handle, selection)):
        return None
    context = repo.context
    last = entries.Edit(wire.seconds(past.last_edited_at), _actor(context, past.editor), past.body)
    listed = [
        entries.Edit(wire.seconds(one.edited_at), _actor(context, one.editor), None if one.deleted_at else one.diff)
        for one in filter(None, (past.user_content_edits or Edits()).nodes or ())
    ]
    renames = [
        entries.Rename(wire.seconds(one.created_at), _actor(context, one.actor), one.previous_title, one.current_title)
        for one in filter(None, (past.timeline_items or Renames()).nodes or ())
    ]
    listed.reverse()  # GitHub gives the newest first, and that order tells one second's edits apart.
    oldest_first = sorted(listed, key=lambda edit: edit.at)
    return entries.History(last if past.last_edited_at or past.editor else None, oldest_first, renames)
