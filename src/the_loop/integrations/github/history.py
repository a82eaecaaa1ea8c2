"""Who edited a text, and what it said before. Only GraphQL tells, or a webhook at the time."""

from datetime import datetime

from msgspec import Struct, field

from the_loop.core.model.ports import Inbox
from the_loop.core.model.values import Actor, Revision
from the_loop.integrations.github import wire
from the_loop.integrations.github.markup import unmarked
from the_loop.integrations.github.notes import as_note, recall
from the_loop.integrations.github.repos import Repository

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

MOST_EDITS = 100


class Node(Struct, rename="camel"):
    pass


class Who(Node):
    login: str = ""
    kind: str = field(name="__typename", default="")
    database_id: int | None = None


def actor(who: Who | None) -> Actor:
    """GraphQL leaves out the `[bot]` that REST puts after an App's login."""
    if who and who.kind == "Bot":
        return Actor("github", f"{who.login.removesuffix('[bot]')}[bot]", bot=True)
    return Actor("github", who.login) if who else wire.NOBODY


class Edit(Node):
    edited_at: datetime | None = None
    deleted_at: datetime | None = None
    diff: str | None = None  # Despite its name, the whole text after the edit.
    editor: Who | None = None

    @property
    def text(self) -> str | None:
        return None if self.deleted_at else self.diff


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

    @property
    def edits(self) -> list[Edit]:
        """Oldest first, beginning with the text as it was posted."""
        newest_first = (self.user_content_edits or Edits()).nodes or []
        return sorted(filter(None, reversed(newest_first)), key=lambda edit: wire.seconds(edit.edited_at))

    @property
    def renames(self) -> list[Rename]:
        return list(filter(None, (self.timeline_items or Renames()).nodes or ()))

    def editor_of(self, body: str | None) -> Actor | None:
        """None if the text was never edited. Nobody, if it has been edited again since we read it."""
        if not (self.last_edited_at or self.editor):
            return None
        return actor(self.editor) if self.body is None or unmarked(self.body) == unmarked(body or "") else wire.NOBODY


class _Data(Node):
    node: History | None = None


class _Answer(Node):
    data: _Data | None = None


async def read(repo: Repository, entry: wire.Entry, selection: str) -> History | None:
    """None where GitHub will not say."""
    query = f"query($id: ID!) {{ node(id: $id) {{ {selection} }} }}"
    reply = await repo.api.graphql(repo.identity.name, query, {"id": entry.node_id})
    data = reply.read(_Answer).data if reply.ok else None
    if not (past := data.node if data else None):
        return None
    for who in filter(None, [past.editor, *(one.editor for one in past.edits), *(one.actor for one in past.renames)]):
        who.login = repo.accounts.name(who.login, who.database_id)
    return past


async def editor(repo: Repository, entry: wire.Entry, edited: bool = False) -> Actor | None:
    """Who last changed a polled text: None if nobody did, and an empty id if that is not known."""
    if not edited and entry.updated_at in (None, entry.created_at):
        return None
    history = await read(repo, entry, LAST_EDIT)
    return history.editor_of(entry.body) if history else wire.NOBODY


def announced(inbox: Inbox, ref: str, comment: int) -> list[Revision]:
    """The edits of a checklist that webhooks told of."""
    return recall(inbox, _note(ref, comment), list[Revision]) or []


def announce(inbox: Inbox, ref: str, comment: wire.Comment, before: str | None, editor: str) -> dict[str, str]:
    """The note with one more edit. What the text had become meanwhile is nobody's doing."""
    edits = announced(inbox, ref, comment.id)
    edits += [Revision("", unmarked(before))] if before is not None else []
    edits.append(Revision(editor, unmarked(comment.body or "")))
    return {_note(ref, comment.id): as_note(edits)} if len(edits) <= 2 * MOST_EDITS else {}


def _note(ref: str, comment: int) -> str:
    return f"github/comment/{ref}/edits/{comment}"
