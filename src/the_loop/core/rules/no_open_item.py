"""Input for a ticket that has no item, or whose item has ended."""

from the_loop.core.builder import DecisionBuilder, Responder
from the_loop.core.commands import people, reading
from the_loop.core.commands.grammar import Instruction, NearMiss
from the_loop.core.model.events import (
    CommentReceived,
    EffectFailed,
    Event,
    Ignored,
    TicketOpened,
    TicketWanted,
    Verb,
)
from the_loop.core.rules import conversation, strangers
from the_loop.core.rules.lifecycle import start
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import for_people


def without_item(responder: Responder, event: Event) -> None:
    """Only a start makes an item. Anything else is answered, if it was meant for us, and let go."""
    if isinstance(event, CommentReceived):
        _said_without_item(responder, event)
    elif isinstance(event, Ignored):
        responder.because(event.reason)
    elif isinstance(event, TicketWanted):
        start.open_ticket(responder, responder.facts.subject, event.title, event.body, event.said)
    elif isinstance(event, TicketOpened):
        start.on_ticket_opened(responder, event)
    elif isinstance(event, EffectFailed):
        start.on_opening_failed(responder, event)
    else:
        _turn_away(responder, event, "no-item", for_people.NO_ITEM)


def after_the_end(draft: DecisionBuilder, event: Event) -> None:
    _turn_away(draft, event, "item-ended", for_people.ENDED)


def _turn_away(responder: Responder, event: Event, reason: str, text: str) -> None:
    if isinstance(event, Verb):
        responder.answer(event, text, ok=False)
    elif origin := getattr(getattr(event, "said", event), "origin", None):  # A result carries who asked for it.
        responder.refuse(origin, reason, text)
    responder.because(reason)


def _said_without_item(responder: Responder, said: CommentReceived) -> None:
    origin, speaker = said.origin, people.speaker_of(responder.settings, said)
    if speaker.role != "authorised":
        return strangers.drop(responder, said)
    meaning = reading.meaning_of(said, reading.text_of(said)) if len(said.text) <= reading.LONGEST_TEXT else None
    verb = meaning.verb if isinstance(meaning, Instruction) else ""
    if said.verdict or (said.editor and not reading.is_for_us(meaning)):
        responder.because("no-item")
    elif said.editor:
        responder.refuse(origin, "edited-command", for_people.EDIT_RUNS_NOTHING)
    elif verb == "help":
        responder.notice(origin)
        conversation.give_help(responder, origin)
    elif isinstance(meaning, Instruction) and verb in start.VERBS and origin.surface == "slack":
        start.from_chat(responder, UserCommand(said, speaker.name, verb, meaning.argument))
    elif isinstance(meaning, NearMiss) and meaning.kind == "command":
        responder.refuse(
            origin, "unknown-command", for_people.NOT_A_COMMAND.format(suggestion=meaning.suggestion or "help")
        )
    elif said.addressed or said.literal or (isinstance(meaning, Instruction) and meaning.explicit):
        responder.refuse(
            origin, "no-item", for_people.NO_ITEM_IN_CHAT if origin.surface == "slack" else for_people.NO_ITEM
        )
    else:
        responder.because("no-item")
