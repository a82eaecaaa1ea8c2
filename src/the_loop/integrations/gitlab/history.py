"""Who did what. For most of it, only the notes that the system writes say."""

import html
import re
from collections.abc import Sequence

from msgspec import Struct

from the_loop.integrations.gitlab import translate, wire
from the_loop.integrations.gitlab.api import Api
from the_loop.integrations.gitlab.markdown import as_written
from the_loop.integrations.shared.entries import Comment, Edit, History, Marking, Rename, Topic

EDITOR_QUERY = "query($id: NoteID!) { note(id: $id) { body lastEditedAt lastEditedBy { id username } } }"
OPENING_SECONDS = 1

_REWRITTEN = re.compile(r"changed the description|marked the (?:task|checklist item) ")
_RENAMED = re.compile(r"(?:<\w+>)*changed title from (?:\*\*(.*?)\*\* to \*\*|<code[^>]*>(.*?)</code>)?")
_MARKS = re.compile(r"\{-|-\}|</?span[^>]*>")


class _Editor(Struct):
    id: str = ""  # Such as gid://gitlab/User/7.
    username: str = ""


class _Note(Struct, rename="camel"):
    body: str = ""
    last_edited_at: wire.Time = None
    last_edited_by: _Editor | None = None


class _Data(Struct):
    note: _Note | None = None


class _Answer(Struct):
    data: _Data | None = None
    errors: list[object] = []


async def of_comment(api: Api, comment: Comment) -> History | None:
    """Only GraphQL names the editor. A note that was just resolved or reacted to has none."""
    query = {"query": EDITOR_QUERY, "variables": {"id": f"gid://gitlab/Note/{comment.id}"}}
    reply = await api.request("POST", f"{api.context.url}/api/graphql", body=query)
    answer = reply.read(_Answer) if reply.ok else _Answer()
    if answer.errors or not (note := answer.data and answer.data.note):
        return None
    if not (by := note.last_edited_by):
        return History() if as_written(note.body) == comment.text else None
    account = by.id.rpartition("/")[2]
    editor = translate.actor(api.context, wire.User(int(account) if account.isdecimal() else -1, by.username))
    return History(Edit(wire.seconds(note.last_edited_at), editor, as_written(note.body)))


async def of_topic(api: Api, topic: Topic) -> History:
    """The text is read after the notes, so that one editor is not credited with the words that they replaced."""
    notes = [note for note in await api.notes(topic.ref) if note.system]
    now, past = await api.read(*api.where(topic.ref), wire.Topic), History()
    after = translate.undrafted(now.title) if topic.is_pull else now.title
    for note in reversed(notes):
        at, by = wire.seconds(note.created_at), translate.author(api.context, note)
        if _REWRITTEN.match(note.body or "") and not past.last:
            past.last = Edit(at, by, as_written(now.description or ""))
        elif renamed := _RENAMED.match(note.body or ""):
            before = html.unescape(_MARKS.sub("", renamed[1] or renamed[2] or ""))
            past.renames, after = [Rename(at, by, before, after), *past.renames], before
    return past


async def markings(api: Api, topic: Topic) -> Sequence[Marking]:
    context, (project, path) = api.context, api.where(topic.ref)
    found = [
        Marking(f"label-{one.id}", one.label.name, translate.actor(context, one.user), wire.seconds(one.created_at))
        for one in await api.entries(project, f"{path}/resource_label_events", list[wire.Change])
        if one.action == "add" and one.label
    ]
    assigned = [
        Marking(f"assignee-{note.id}", name, translate.author(context, note), wire.seconds(note.created_at))
        for note in (await api.notes(topic.ref) if topic.assignees else ())
        if note.system and note.body and note.body.startswith("assigned to @")
        for name in re.findall(r"@[\w.-]+", note.body.partition(" unassigned @")[0])
    ]
    if not assigned and topic.updated - topic.created < OPENING_SECONDS:  # Those that it was opened with have no note.
        assigned = [Marking("opened", f"@{one.id}", topic.author, topic.created) for one in topic.assignees]
    return sorted([*found, *assigned], key=lambda marking: marking.at)


async def reopening(api: Api, topic: Topic) -> tuple[float, str]:
    project, path = api.where(topic.ref)
    changes = await api.entries(project, f"{path}/resource_state_events", list[wire.Change])
    last = max((one for one in changes if one.state == "reopened"), key=lambda one: one.id, default=wire.Change())
    return wire.seconds(last.created_at) or topic.updated, translate.actor(api.context, last.user).id
