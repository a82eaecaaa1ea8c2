"""Who an actor is to us."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from the_loop.core.model.events import CommentReceived
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor


class Speaker(Struct, frozen=True):
    """`name` is the GitHub login wherever one is known, so that one person is one person on every surface."""

    name: str
    role: Literal["authorised", "collaborator", "bot", "stranger"]


def roster_entry(actor: Actor) -> str:
    return f"{actor.surface}:{actor.id.lower()}"


def identify(settings: Settings, actor: Actor, roster: Collection[str] = ()) -> Speaker:
    if actor.surface == "operator":
        return Speaker(actor.id, "authorised")
    wanted = actor.id.lower()
    if actor.bot:
        bots = (name.lower().removesuffix("[bot]") for name in settings.routing.allowed_bots)
        return Speaker(actor.id, "bot" if wanted.removesuffix("[bot]") in bots else "stranger")
    for person in settings.people():
        if wanted and wanted == (person.github if actor.surface == "github" else person.slack).lower():
            return Speaker(person.github or person.slack, "authorised")
    return Speaker(actor.id, "collaborator" if roster_entry(actor) in roster else "stranger")


def is_authorised(settings: Settings, login: str) -> bool:
    return identify(settings, Actor("github", login)).role == "authorised"


def speaker_of(settings: Settings, said: CommentReceived, roster: Collection[str] = ()) -> Speaker:
    """Any writer can edit anyone's comment, so edited words are the editor's, and need the author's standing too."""
    author = identify(settings, said.actor, roster)
    if said.editor is None or said.editor.id.lower() == said.actor.id.lower():
        return author
    editor = identify(settings, said.editor, roster)
    if not author.role == editor.role == "authorised":
        return Speaker(editor.name, "stranger")
    return author if said.verdict else editor  # A review's state is its author's, whoever mends its words.
