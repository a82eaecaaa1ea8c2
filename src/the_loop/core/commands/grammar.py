"""The one grammar that people type, in a comment, in Slack or on the command line.

A command that is missed costs a hint and a second try; one that is imagined can merge or stop work. So where a line
could be either a command or a sentence about one, it gets the hint.
"""

import re

from the_loop.core.commands import assent, keyword_uses, verbs
from the_loop.core.commands.assent import EMOJI, pattern
from the_loop.core.commands.keyword_uses import Use
from the_loop.core.commands.signatures import is_quoted
from the_loop.core.commands.verbs import VERBS, Instruction, NearMiss, Reading
from the_loop.core.text.visible import without_invisible

__all__ = ["VERBS", "Instruction", "NearMiss", "given", "read", "verb_of"]

_APPROVING = pattern(
    rf"{EMOJI}|^\+1\b|\b(?:app?roved?|lgtm|sgtm|looks? (?:good|great|fine)|ship it|merge it|good to (?:go|merge))\b"
)
_DENYING = pattern(r"(?:\b(?:not|never|no)|n['’]t) (?:\w+ ){0,2}(?:approve|lgtm|look|ship|merge|good)")
_ENDS_A_CLAUSE = pattern(r"(?:[^\w\s~`*]|\b(?:please|pls|wait|ok|so|and|then))[\s`*_]*+$|@[\w-]++(?: \w++)?\s++$")
_GIVEN = re.compile(rf"the-loop ({'|'.join(VERBS)}): (.*)", re.DOTALL)
_GIVEN_APPROVAL = re.compile(r"the-loop approve( anyway)? note: (.*)", re.DOTALL)
_NEAR_MISS_LENGTH = 200
_BRAKES = ("pause", "stop")
_TAKE_PROSE = (*verbs.STARTERS, "changes", "approve", "allow", "deny", "pause", "resume")


def read(text: str, addressed: bool) -> Reading:
    """Read visible text. `addressed` text, such as a mention, needs no keyword. None is feedback."""
    lines = without_invisible(text).replace("\r\n", "\n").rstrip().split("\n")
    readings = [(use, reading) for use in keyword_uses.uses(lines) if (reading := _by_itself(use))]
    opening = verbs.without_keyword(lines, addressed)
    if isinstance(opening, Instruction) and (addressed or opening.verb == "approve"):
        return _unless_another(opening, readings)
    if first := next((use for use, reading in readings if isinstance(reading, Instruction)), None):
        reading = verbs.command(first.words, lines, first.line, first.form)
        if not isinstance(reading, Instruction):
            return NearMiss("command", _most_urgent([verb_of(other) for _, other in [(first, reading), *readings]]))
        if isinstance(opening, NearMiss) and reading.verb not in _BRAKES:
            return opening
        return _unless_another(reading, [other for other in readings if other[0] is not first])
    if readings:
        return NearMiss("command", _most_urgent([verb_of(reading) for _, reading in readings]))
    return _bare_approval(lines) or opening or _almost_approval(lines)


def given(text: str) -> Instruction | None:
    """Read `the-loop VERB: NOTE` from a surface where the verb was chosen apart from its note."""
    if found := _GIVEN_APPROVAL.fullmatch(text):
        return Instruction("approve", found[2].strip(), anyway=bool(found[1]))
    if not (found := _GIVEN.fullmatch(text)) or found[1] in ("approve", "allow"):
        return None
    verb, note = found[1], found[2].strip()
    number, note = verbs.numbered(note) if verb == "deny" else ("", note)
    return Instruction(verb, f"{number} {note}".strip())


def _by_itself(use: Use) -> Reading:
    """The use's own line, without those around it. Only a spoken keyword runs anything."""
    if use.position == "spoken":
        return verbs.command(use.words, [use.words], 0, use.form)
    words = use.words.rstrip("\"'”’»`*_)] ")
    reading = verbs.command(words, [words], 0, use.form)
    if not reading or (use.lead and reading == NearMiss("command", "help")):
        return None
    set_apart = _ENDS_A_CLAUSE.search(use.lead) or (use.form == "keyword" and len(words.split()) == 1)
    is_meant = use.position != "inside" or (set_apart and "~" not in use.lead)
    return NearMiss("command", verb_of(reading)) if is_meant else None


def _unless_another(first: Instruction, others: list[tuple[Use, Instruction | NearMiss]]) -> Reading:
    """A comment runs one command. With two, neither runs, so that the reply can name the one that matters most."""
    rivals = [verb_of(reading) for use, reading in others if _is_rival(first, use, reading)]
    return NearMiss("command", _most_urgent([first.verb, *rivals])) if rivals else first


def _is_rival(first: Instruction, use: Use, other: Instruction | NearMiss) -> bool:
    """A goal, a reason or a note may speak of the-loop and its commands."""
    verb = verb_of(other)
    if verb == first.verb and verb in (*_BRAKES, "approve"):
        return False
    if use.position == "inside":
        return verb in _BRAKES and first.verb not in (*_BRAKES, "approve", "allow")
    if first.verb not in _TAKE_PROSE or isinstance(other, Instruction):
        return True
    return verb != "help" if use.position == "spoken" else use.position == "decorated" and verb in _BRAKES


def verb_of(reading: Reading) -> str:
    """The verb that was said or probably meant."""
    return reading.verb if isinstance(reading, Instruction) else reading.suggestion if reading else "help"


def _most_urgent(meant: list[str]) -> str:
    return min(meant, key=lambda verb: (verb not in _BRAKES, verb == "help"))


def _bare_approval(lines: list[str]) -> Reading:
    """`approved` or `LGTM` among courtesies."""
    approving = {index for index, line in enumerate(lines) if assent.APPROVAL_WORD.search(line)}
    if not approving or not assent.is_courtesy("\n".join(lines)):
        return None
    is_plain = len(lines) == 1 and not (lines[0][0].isspace() or is_quoted(lines[0]))
    return Instruction("approve", explicit=False) if is_plain or approving & keyword_uses.spoken_lines(lines) else None


def _almost_approval(lines: list[str]) -> Reading:
    own = [line.strip()[:_NEAR_MISS_LENGTH] for line in lines if line.strip() and not line.lstrip().startswith(">")]
    attempted = any(assent.APPROVAL_WORD.match(line.lstrip("*_`")) for line in own)
    sounds_approving = own and _APPROVING.search(own[0]) and not _DENYING.search(own[0])
    return NearMiss("approval", "approve") if attempted or sounds_approving else None
