"""Who an actor is to us."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from the_loop.core.model import refs
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.services import DEFAULT
from the_loop.core.model.settings import Person, Settings
from the_loop.core.model.values import Actor

# Copilot submits a review under its app's name, and writes that review's inline comments as `Copilot`.
_OTHER_NAMES = {
    "copilot-pull-request-reviewer": ("copilot",),
    "copilot": ("copilot-pull-request-reviewer", "copilot-swe-agent"),
}


class Speaker(Struct, frozen=True):
    """An authorised person has the same `name` on every surface."""

    name: str
    role: Literal["authorised", "collaborator", "bot", "stranger"]


def roster_entry(actor: Actor) -> str:
    return f"{actor.surface}:{actor.id.lower()}"


def identify(settings: Settings, actor: Actor, roster: Collection[str] = ()) -> Speaker:
    if actor.surface == "operator":
        return Speaker(actor.id, "authorised")
    wanted = actor.id.lower()
    bots = {_bot_name(name) for name in settings.routing.allowed_bots}
    bots |= {other for name in bots for other in _OTHER_NAMES.get(name, ())}
    listed = _bot_name(f"{actor.surface}:{wanted}") in bots
    if actor.bot:
        return Speaker(actor.id, "bot" if listed else "stranger")
    for person in settings.people():
        if wanted and wanted == person.accounts().get(actor.surface, "").lower():
            return Speaker(name_of(person, settings.people()), "authorised")
    if listed and actor.surface != DEFAULT.name:  # Only there is a bot's account told from a person's.
        return Speaker(actor.id, "bot")
    return Speaker(actor.id, "collaborator" if roster_entry(actor) in roster else "stranger")


def _bot_name(name: str) -> str:
    return refs.short(name.lower()).removesuffix("[bot]")


def name_of(person: Person, everyone: Collection[Person]) -> str:
    """Their first login. Two people who have one login, each on another service, are told apart by the service."""
    surface, login = next(iter(person.accounts().items()))
    others = (other.accounts() for other in everyone if other.accounts().get(surface, "").lower() != login.lower())
    shared = any(login.lower() == theirs.lower() for accounts in others for theirs in accounts.values())
    return refs.project(surface, login) if shared else login


def is_authorised(settings: Settings, login: str, on: str) -> bool:
    """`on` is any ref of the service that the login belongs to."""
    return identify(settings, Actor(refs.service_of(on), login)).role == "authorised"


def speaker_of(settings: Settings, said: CommentReceived, roster: Collection[str] = ()) -> Speaker:
    """Any writer can edit anyone's comment, so edited words are the editor's, and need the author's standing too."""
    author = identify(settings, said.actor, roster)
    if said.editor is None or said.editor.id.lower() == said.actor.id.lower():
        return author
    editor = identify(settings, said.editor, roster)
    if not author.role == editor.role == "authorised":
        return Speaker(editor.name, "stranger")
    return author if said.verdict else editor  # A review's state is its author's, whoever mends its words.
