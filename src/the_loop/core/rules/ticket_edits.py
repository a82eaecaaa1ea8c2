"""Edits to the title or description of an item's ticket."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import refs
from the_loop.core.model.events import (
    TicketEdited,
)
from the_loop.core.model.values import Origin
from the_loop.core.rules.background import files
from the_loop.core.rules.lifecycle import backlog
from the_loop.core.rules.merge import holds
from the_loop.core.text import for_agents, for_people


def on_edited(draft: DecisionBuilder, edit: TicketEdited) -> None:
    """The ticket is an instruction only as an authorised person left it."""
    ticket, editor = draft.item.ticket, people.identify(draft.settings, edit.editor)
    if ticket is None or (edit.title, edit.body) == (ticket.title, ticket.body):
        return draft.because("nothing-new")
    origin = Origin(edit.editor.surface, draft.item.ref, url=ticket.url)
    if edit.editor.id:
        holds.note_now(draft, edit.editor, ticket.url)
    if editor.role != "authorised":
        is_unknown, service = not (edit.editor.id or draft.can.edit_history), refs.kind_of(draft.item.ref).title
        if is_unknown and ticket.body == for_people.BODY_WITHHELD:
            draft.say(origin, for_people.SAY_THE_DESCRIPTION.format(service=service))
        elif is_unknown and people.is_authorised(draft.settings, ticket.author, draft.item.ref):
            draft.say(origin, for_people.EDITOR_UNKNOWN.format(service=service))
        return draft.drop(origin, "edited-by-outsider", by=editor.name)
    draft.item.ticket = replace(ticket, title=edit.title, body=edit.body)
    draft.log("ticket.edited", by=editor.name)
    backlog.find_blockers(draft)
    if draft.session.launch:
        draft.tell(for_agents.TICKET_EDITED.format(ticket=for_agents.ticket(draft.item)), editor.name, ticket.url)
    files.fetch(draft, files.of_text(draft.item.ref, edit.body))
