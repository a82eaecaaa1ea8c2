"""What a person's words ask for."""

from the_loop.core.commands import assent, grammar
from the_loop.core.commands.grammar import Instruction, NearMiss
from the_loop.core.model.events import CommentReceived
from the_loop.core.text.visible import printable, visible, without_invisible

LONGEST_TEXT = 65_536  # In characters; some services allow no longer comment.
EDIT_WINDOW = 600  # A typo in a command can be mended for this long; after that an edit runs nothing.


def text_of(said: CommentReceived) -> str:
    return _as_shown(said, said.text)


def _as_shown(said: CommentReceived, text: str) -> str:
    return (visible(text) if said.origin.on_service else without_invisible(printable(text))).strip()


def edited_late(said: CommentReceived, now: float) -> bool:
    """When the edit was made counts, not when we hear of it. No edit changes a review's state."""
    return bool(said.editor) and not said.verdict and (said.edited_at or now) - said.written.at > EDIT_WINDOW


def meaning_of(said: CommentReceived, text: str) -> Instruction | NearMiss | None:
    """None is feedback. `lgtm` on one line approves only that line."""
    if said.verdict == "approved":
        return _approving_review(said, text)
    if said.verdict == "changes_requested":
        return _review_asking_for_changes(text)
    if said.literal:
        return None
    if said.origin.kind == "button":  # The button is the command, whatever its note says.
        verb, _, note = text.partition(" ")
        return Instruction(verb, anyway=True) if text == "approve anyway" else Instruction(verb, note)
    if said.origin.surface == "operator" and (given := grammar.given(text)):
        return given
    meaning = grammar.read(text, said.addressed)
    if said.files and isinstance(meaning, Instruction) and meaning.verb == "approve" and not meaning.argument:
        return NearMiss("command", "approve")  # The file may say what is still wrong.
    has_keyword = meaning.explicit if isinstance(meaning, Instruction) else meaning and meaning.kind == "command"
    return meaning if has_keyword or said.origin.kind != "inline" else None


def is_for_us(meaning: Instruction | NearMiss | None) -> bool:
    return meaning.explicit if isinstance(meaning, Instruction) else bool(meaning and meaning.kind == "command")


def _approving_review(said: CommentReceived, text: str) -> Instruction | NearMiss:
    if all(assent.is_courtesy(_as_shown(said, inline)) for inline in said.inline_texts or ()):
        if assent.is_courtesy(text):
            return Instruction("approve")
        typed = grammar.read(text, addressed=False)
        if isinstance(typed, Instruction) and typed.verb == "approve":
            return Instruction("approve", typed.argument, anyway=typed.anyway)
    return NearMiss("command", "approve")


def _review_asking_for_changes(text: str) -> Instruction | NearMiss:
    """Sending the work back would set the agent going, which a `pause` or a `stop` in the review does not want."""
    verb = grammar.verb_of(grammar.read(text, addressed=False))
    return NearMiss("command", verb) if verb in ("pause", "stop") else Instruction("changes", text)
