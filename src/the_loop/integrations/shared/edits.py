"""Who edited a text, and what it said before: by the service's history, or by the webhooks that came at the time."""

from the_loop.core.model import refs
from the_loop.core.model.values import Actor, Revision
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, Entry, History
from the_loop.integrations.shared.markup import unmarked
from the_loop.integrations.shared.notes import Notes, as_note, recall

MOST_EDITS = 100


def editor_of(past: History, entry: Entry) -> Actor | None:
    """None if the text was never edited. Nobody, if it has been edited again since we read it."""
    if not (last := past.last):
        return None
    current = last.text is None or unmarked(last.text) == unmarked(entry.text)
    return last.editor if current else Actor(last.editor.surface, "")


async def editor(to: Connection, entry: Entry, edited: bool = False, leeway: float = 0) -> Actor | None:
    """Who last changed a polled text: None if nobody did, and an empty id if that is not known.

    Where there is no history, a change within `leeway` seconds counts as part of its writing.
    """
    if entry.editor or (entry.updated == entry.created and not edited):
        return entry.editor
    if past := await to.service.history(entry, whole=False):
        return editor_of(past, entry)
    return None if leeway and entry.updated <= entry.created + leeway else to.context.nobody


def since_posting(past: History, posted: str) -> list[Revision]:
    """The edits after the last version that is as we posted it."""
    revisions: list[Revision] = []
    gap = True  # A version is missing, so what changed in the next one cannot be laid at its editor's door.
    for edit in past.edits:
        text = None if edit.text is None else unmarked(edit.text)
        if text == posted:
            revisions.clear()
        elif text is not None:
            revisions.append(Revision("" if gap else edit.editor.id, text))
        gap = text is None
    return revisions


def announced(notes: Notes, comment: Comment) -> list[Revision]:
    """The edits of a checklist that webhooks told of."""
    return recall(notes, _note(comment), list[Revision]) or []


def announce(notes: Notes, comment: Comment, before: str | None) -> dict[str, str]:
    """The note with one more edit. What the text had become meanwhile is nobody's doing."""
    edits = announced(notes, comment)
    edits += [Revision("", unmarked(before))] if before is not None else []
    edits.append(Revision(comment.editor.id if comment.editor else "", unmarked(comment.text)))
    return {_note(comment): as_note(edits)} if len(edits) <= 2 * MOST_EDITS else {}


def _note(comment: Comment) -> str:
    return f"{refs.service_of(comment.ref)}/comment/{comment.ref}/edits/{comment.id}"
