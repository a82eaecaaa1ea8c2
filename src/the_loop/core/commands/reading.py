"""What a person's words ask for."""

from the_loop.core.commands import grammar
from the_loop.core.commands.grammar import Instruction, NearMiss
from the_loop.core.model.events import CommentReceived
from the_loop.core.text.visible import printable, visible, without_invisible

LONGEST_TEXT = 65_536  # GitHub's own limit for a comment, in characters.
EDIT_WINDOW = 600  # A typo in a command can be mended for this long; after that an edit runs nothing.


def text_of(said: CommentReceived) -> str:
    return (visible(said.text) if said.origin.surface == "github" else without_invisible(printable(said.text))).strip()


def edited_late(said: CommentReceived, now: float) -> bool:
    """When the edit was made counts, not when we hear of it. No edit changes a review's state."""
    return bool(said.editor) and not said.verdict and (said.edited_at or now) - said.written.at > EDIT_WINDOW


def meaning_of(said: CommentReceived, text: str) -> Instruction | NearMiss | None:
    """None is feedback. A review's state outranks its words, and `lgtm` on one line approves only that line."""
    if said.verdict in ("approved", "changes_requested"):
        return Instruction("approve" if said.verdict == "approved" else "changes", text, True)
    if said.literal:
        return None
    if said.origin.kind == "button":  # The button is the command, whatever its note says.
        verb, _, note = text.partition(" ")
        return Instruction(verb, note)
    if said.origin.surface == "operator" and (given := grammar.given(text)):
        return given
    meaning = grammar.read(text, said.addressed)
    if said.origin.kind == "inline" and not (isinstance(meaning, Instruction) and meaning.explicit):
        return None
    return meaning
