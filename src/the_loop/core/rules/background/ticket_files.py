"""A file that is attached to the ticket itself during a run, with no words."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.events import CommentReceived, FileAttached
from the_loop.core.model.values import Actor, Moment, Origin
from the_loop.core.rules import conversation
from the_loop.core.rules.background import files
from the_loop.core.rules.merge import holds
from the_loop.core.text import about_background, links


def on_attached(draft: DecisionBuilder, attached: FileAttached) -> None:
    """It is a message from whoever attached it. Where that is not known, it holds a merge as the author's would."""
    ref, ticket, file = draft.item.ref, draft.item.ticket, attached.file
    if ticket is None or files.is_asked_for(draft, file):
        return draft.because("nothing-new")
    service = refs.kind_of(ref)
    origin = Origin(service.name, ref, f"file-{links.last_part(file.url)}", url=ticket.url)
    sender = file.by or Actor(service.name, ticket.author)
    said = CommentReceived(sender, origin, "", Moment(attached.at), files=(file,))
    if file.by:
        return conversation.on_said(draft, said)
    holds.note_words(draft, said)
    text = about_background.SENDER_UNKNOWN.format(name=links.file_name(file), service=service.title)
    draft.refuse(origin, "edited-by-outsider", text, by="")
