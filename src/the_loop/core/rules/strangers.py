"""Words from someone who may not speak here are dropped."""

from the_loop.core.builder import Responder
from the_loop.core.commands import people, reading
from the_loop.core.model import refs
from the_loop.core.model.events import (
    CommentReceived,
)
from the_loop.core.text import for_people


def drop(responder: Responder, said: CommentReceived) -> None:
    edited = said.editor is not None and said.editor.id.lower() != said.actor.id.lower()
    reason = "edited-by-outsider" if edited else "unlisted-bot" if said.actor.bot else "not-authorised"
    by = said.editor.id if said.editor else said.actor.id
    if said.addressed and not said.actor.bot and said.origin.surface == "slack":
        responder.refuse(said.origin, reason, for_people.NOT_AUTHORISED.format(member=by), by=by)
    elif _lacks_its_editor(responder, said):
        service = refs.kind_of(said.origin.place).title
        responder.refuse(said.origin, reason, for_people.EDITOR_UNKNOWN.format(service=service), by=by)
    elif responder.decision.item:
        responder.drop(said.origin, reason, by=by)
    else:
        responder.because(reason)


def _lacks_its_editor(responder: Responder, said: CommentReceived) -> bool:
    """Where a service never says who edited, an authorised person's own edit is dropped too, so they are told."""
    if not said.editor or said.editor.id or refs.can(said.origin.place).edit_history:
        return False
    if people.identify(responder.settings, said.actor).role != "authorised" or len(said.text) > reading.LONGEST_TEXT:
        return False
    item = responder.decision.item
    return bool(item and not item.ended) or reading.is_for_us(reading.meaning_of(said, reading.text_of(said)))
