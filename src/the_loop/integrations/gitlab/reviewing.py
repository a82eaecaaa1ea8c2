"""Posting findings on a merge request's lines, and resolving its threads."""

import re
from collections.abc import Sequence

from msgspec import Struct

from the_loop.integrations.gitlab import translate, wire
from the_loop.integrations.gitlab.api import Api, encoded
from the_loop.integrations.gitlab.markdown import without_actions
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.entries import FileDiff, LineNote, Thread, Topic


class _Diff(Struct):
    new_path: str = ""
    old_path: str = ""
    diff: str = ""


class _Compared(Struct):
    diff_refs: dict[str, str | None] | None = None


async def diffs(api: Api, ref: str) -> list[FileDiff]:
    project, path = api.where(ref)
    return [
        FileDiff(one.new_path, one.diff, one.old_path)
        for one in await api.entries(project, f"{path}/diffs", list[_Diff])
    ]


async def post_findings(api: Api, topic: Topic, notes: Sequence[LineNote]) -> bool:
    """One by one: publishing drafts together would also publish those of a person who shares the account."""
    project, path = api.where(topic.ref)
    commits = (await api.read(project, path, _Compared)).diff_refs or {}
    if commits.get("head_sha") != topic.as_pull.head:
        return False
    posted = {markup.marker_of(note.body or "") for note in await api.notes(topic.ref)}
    for note in (note for note in notes if note.marker not in posted):
        text = re.sub(r"(?m)^( {0,3}```+suggestion) *$", rf"\1:-{note.line - note.first_line}+0", note.text)
        position = {**commits, "position_type": "text", "new_path": note.file.path, "new_line": note.line}
        position |= {"old_path": note.file.old_path or note.file.path}
        position |= {"old_line": note.old_line} if note.old_line else {}  # An unchanged line needs both numbers.
        body = {"body": without_actions(markup.marked(text, note.marker)), "position": position}
        if not (await api.call(project, "POST", f"{path}/discussions", body, (400, 422))).ok:
            return False
    return True


async def thread(api: Api, ref: str, page: str, id: str) -> Thread | None:
    project, path = api.where(ref)
    for one in await api.entries(project, f"{path}/discussions", list[wire.Discussion]):
        if any(str(note.id) == id for note in one.notes):
            notes = [note for note in one.notes if not note.system]
            comments = [translate.comment(api.context, ref, page, note) for note in notes]
            return Thread(one.id, all(note.resolved for note in notes), comments)
    return None


async def resolve(api: Api, ref: str, thread: Thread) -> str:
    project, path = api.where(ref)
    address = f"{path}/discussions/{encoded(thread.handle)}"
    reply = await api.call(project, "PUT", address, {"resolved": True}, (400, 403, 404, 405))
    return "" if reply.ok else reply.message
