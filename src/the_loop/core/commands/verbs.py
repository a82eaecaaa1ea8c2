"""One line, read from its verb on: which words after each verb leave it a command."""

import re
import unicodedata
from difflib import get_close_matches
from typing import Literal

from msgspec import Struct

from the_loop.core.commands import assent
from the_loop.core.commands.assent import EMOJI, pattern
from the_loop.core.commands.keyword_uses import Form, unwrapped
from the_loop.process.clause import unsigned

STARTERS = ("do", "start", "review", "contribute")
_CONTROLS = ("pause", "resume", "stop", "withdraw", "cleanup", "status", "help")
_LINKERS = ("link-pr", "add-channel", "remove-channel", "add-collaborator", "remove-collaborator")
VERBS = (*STARTERS, "execute", "approve", "changes", *_CONTROLS, "allow", "deny", *_LINKERS)


class Instruction(Struct, frozen=True):
    verb: str
    argument: str = ""
    explicit: bool = True  # If not, it is feedback wherever it does not fit the item's state.
    anyway: bool = False  # An approval that waives what holds the merge.


class NearMiss(Struct, frozen=True):
    """Feedback that deserves a hint."""

    kind: Literal["approval", "command"]  # Words that only sound approving, or an attempt at a command.
    suggestion: str = ""  # The verb that was probably meant.


class _Said(Struct, frozen=True):
    verb: str
    rest: str  # Of the verb's line.
    later: str
    separator: str  # The punctuation between the verb and the rest.
    keyword: bool

    @property
    def argument(self) -> str:
        return f"{self.rest}\n{self.later}".strip()

    @property
    def alone(self) -> bool:
        return bool(_PLEASANTRY.fullmatch(self.rest))

    def unclear(self, suggestion: str = "") -> NearMiss | None:
        return NearMiss("command", suggestion or self.verb) if self.keyword else None


Reading = Instruction | NearMiss | None

_PLEASANTRY = pattern(rf"(?:{EMOJI}|[\s.,;:!🙏—–-]|(?:please|pls|now|thanks|thank you|thx|ty|cheers|it|this)\b)*+")
_VERB = pattern(r"(?:please,? )?(?P<verb>clean[ -]up|don['’]t|[a-z]++(?:[-‐‑–][a-z]++)*+)(?![\w'’/])")
_ALIASES = {"clean up": "cleanup", "clean-up": "cleanup", "approved": "approve", "lgtm": "approve"}
_MEANT_BY = {
    word: verb
    for verb, words in {
        "stop": "cancel abort kill quit close end terminate abandon",
        "pause": "wait hold halt freeze suspend no not never dont don't don’t undo unapprove disapprove revoke",
        "resume": "continue unpause retry restart proceed",
        "approve": "merge ship accept",
        "changes": "reject change request-changes",
        "do": "fix implement",
    }.items()
    for word in words.split()
}
_NEVER_PROSE = ("do", "approve", "execute", "pause", "resume", "allow", "deny", "cancel", *_LINKERS)  # "The loop do".
_SEPARATOR = pattern(r"\s*+(?:[.,;:!]++|[—–]|-++)(?:\s++|$)|[:,—–]")
_REF = pattern(r"(?:\S*[#:-])?\d+|https?://\S+")

# The words after a verb that make the line a sentence about the command.
_PROSE = (
    r"(?:(?:is|are|was|were|has|does|did|should|would|could|wo|ca)(?:n['’]?t)?|can|cannot|will|seems?|keeps|fails|"
    r"failed|works|worked|hangs|crashes|crashed|means|says|shows|gives|returns|prints|ignores|never|always|command)\b"
)
_ABOUT = pattern(rf"{_PROSE}|not\b")
_ABOUT_VERB = {
    "do": pattern(rf"{_PROSE}|you\b|(?:we|i|they)\b.*\?$"),
    "deny": pattern(_PROSE),
    "changes": pattern(r"(?:are|were|look|looks|looked|seem|have been|is|does|did)(?:n['’]?t)?\b"),
    **dict.fromkeys(("start", "review"), pattern(rf"(?!(?:i|we) )(?:\S+ ){{0,2}}{_PROSE}|not\b")),
}
_DO_NOT = pattern(r"[\W_]*+(?:please,? )?(?:not|(?:do)?n['’]?t|no|nothing|never)(?![^\W_]|-)")
_NOT_NOW = pattern(r"\W*+(?:but |only |just ){0,2}(?:if|once|when|after|unless|until|as soon as|not|later|tomorrow)\b")
_SPEAKER = pattern(r"(?:i|we)\b")  # No verb takes these as its object, so the command has ended.
_OTHER_OBJECT = pattern(r"(?:the|an?|all|any|each|every|its|that) (?!merg|work|item|ticket|agent)")
_POLITELY = pattern(r"(?:can|could|would|will) you (?:please )?([a-z-]++)")
_CLAUSE = pattern(r"[\W_]*+(?:with(?:out)?(?![^\W_])|\w+ ?=)")
_REQUEST = re.compile(r"#?([0-9]{1,8})[.,:!]?(?:\s+|$)")
_HOST = pattern(r"`?((?:https?://)?(?:[\w-]++\.)++[a-z][\w-]*+(?::\d++)?)/?`?[.,:!]?(?:\s+|$)")
_SCOPE = pattern(r"[\s:,]*+(?:--)?(?:(always|for (?:the|this) repo(?:sitory)?)|once|for this (?:item|ticket))\b")
_ANYWAY = pattern(r"\s++(?:--)?anyway\b")
_NOTE = pattern(r":?\s*+note ?:")  # In "approve. Note: wait for Bob" it is a word of the next sentence.
_OBJECT = pattern(r"(?:[\s,]*+(?:it|this|now|please|pls)\b)*+")


def without_keyword(lines: list[str], addressed: bool) -> Reading:
    """The first line as a command. Unless it was said to us, only a few can be, and only where they fit."""
    index = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if addressed and not unsigned("\n".join(lines)).strip():
        return Instruction("help")
    if lines[index].startswith(("```", "    ", "\t")):
        return None
    reading = command(lines[index], lines, index, "bare")
    if addressed or not isinstance(reading, Instruction):
        return reading if addressed else None
    qualified = reading.verb == "approve" and (reading.anyway or "note" in lines[index].lower())
    if reading.verb in ("changes", "execute") or (qualified and "please" not in lines[index][:12].lower()):
        return Instruction(reading.verb, reading.argument, explicit=False, anyway=reading.anyway)
    return None


def command(line: str, lines: list[str], index: int, form: Form) -> Reading:
    """`line` is what follows the keyword in `lines[index]`. After the keyword proper, the reading is never None."""
    line = unwrapped(line.strip())
    found = _VERB.match(line)
    if form == "keyword" and (asked := _POLITELY.match(line)):
        return _misspelt(asked[1].lower(), False, form)
    if not found:
        meant = re.search("[a-z]+", unicodedata.normalize("NFKC", line[:40]).lower())
        return _misspelt(meant[0] if meant else "", False, form)
    word, typed = re.sub("[‐‑–]", "-", found["verb"].lower()), line[found.end() :]
    tail = unsigned(line)[found.end() :]
    separator = _SEPARATOR.match(tail)
    said = _Said(
        verb=_ALIASES.get(word, word),
        rest=tail[separator.end() if separator else 0 :].strip(),
        later=unsigned("\n".join(lines[index + 1 :])),
        separator=separator[0].strip() if separator else "",
        keyword=form != "bare",
    )
    if form == "spaced" and not _is_addressed(said):
        return None
    if said.verb not in VERBS:
        return _misspelt(word, said.alone, "keyword" if form == "spaced" else form)
    if said.verb in ("approve", "allow"):
        if not said.keyword and word != said.verb:
            return None
        return _consent(said, "\n".join(lines[:index]), typed, "\n".join(lines[index + 1 :]))
    return _other(said)


def _is_addressed(said: _Said) -> bool:
    """Whether "The loop" opens a command and not a sentence about some loop."""
    if said.verb in _NEVER_PROSE:
        return True
    if said.verb in (*_CONTROLS, *STARTERS):
        return said.alone or bool(said.separator) or bool(_SPEAKER.match(said.rest))
    return said.verb == "changes" and said.separator == ":"


def _consent(said: _Said, above: str, tail: str, below: str) -> Reading:
    """`approve [anyway]` or `allow [NUMBER|HOST] [always]`: among courtesies, or before `note:`."""
    anyway = _ANYWAY.match(tail) if said.verb == "approve" else None
    number, rest = numbered(said.rest) if said.verb == "allow" else ("", said.rest)
    if said.verb == "allow" and said.keyword and (host := _HOST.match(rest) if not number else None):
        number = host[1]
    tail = (
        tail[anyway.end() :]
        if anyway
        else tail.partition(number)[2].removeprefix("/").removeprefix("`")
        if number
        else tail
    )
    if scope := _SCOPE.match(tail) if said.verb == "allow" else None:
        number, tail = f"{number} always".strip() if scope[1] else number, tail[scope.end() :]
    if noted := _NOTE.match(tail):
        note, beside = unsigned(f"{tail[noted.end() :]}\n{below}").strip(), ""
    else:
        note, beside = "", f"{_OBJECT.sub('', tail, count=1)}\n{below}"
    if not assent.is_courtesy(f"{above}\napprove {beside}"):
        is_sentence = said.verb == "allow" and not (said.keyword or said.separator or number or not rest)
        return None if is_sentence else NearMiss("command", said.verb)
    if said.verb == "allow" and (note.startswith("always") or (not number and re.match(r"\d|\S*\.\S", note))):
        note = f"note: {note}"  # Or it would be taken for what is allowed, or for how long.
    return Instruction(said.verb, f"{number} {note}".strip(), anyway=bool(anyway))


def _other(said: _Said) -> Reading:
    if said.verb == "pause" and (said.keyword or said.separator or not _OTHER_OBJECT.match(said.rest)):
        return Instruction("pause", said.later.strip() if said.alone else said.argument)
    if said.verb == "do" and said.separator != ":" and _DO_NOT.match(said.argument):
        return said.unclear("pause")
    if not said.separator and _ABOUT_VERB.get(said.verb, _ABOUT).match(said.rest):
        return said.unclear("help" if said.verb == "do" else "")
    if said.verb == "deny":
        return _deny(said)
    if said.verb == "execute":
        return _execute(said)
    if said.verb in _CONTROLS:
        return _control(said)
    if said.verb in STARTERS:
        return _start(said)
    return Instruction(said.verb, said.argument, explicit=said.keyword or said.verb in _LINKERS)


def _deny(said: _Said) -> Reading:
    number, rest = numbered(said.rest)
    alone = _PLEASANTRY.fullmatch(rest if said.keyword else f"{rest} {said.later}")
    if not (alone or said.keyword) or rest.startswith("?"):
        return said.unclear()
    note = f"{'' if alone else rest}\n{said.later}".strip()
    return Instruction("deny", f"{number} {note}".strip())


def numbered(text: str) -> tuple[str, str]:
    """The number of the request that is answered, however it was typed, and what follows it."""
    found = _REQUEST.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def _execute(said: _Said) -> Reading:
    if said.rest.startswith("?"):
        return NearMiss("command", "execute")
    if said.keyword or _CLAUSE.match(said.argument) or _PLEASANTRY.fullmatch(said.argument):
        return Instruction("execute", f"{said.rest}\n{said.later}".rstrip())  # The clause reader tells lines apart.
    return None


def _start(said: _Said) -> Reading:
    if said.rest.startswith("?") or (not said.separator and _NOT_NOW.match(said.rest)):
        return said.unclear()
    if _PLEASANTRY.fullmatch(said.argument):
        return Instruction(said.verb)
    return Instruction(said.verb, said.argument, explicit=said.keyword)


def _control(said: _Said) -> Reading:
    """A verb that only reads, or that is easily undone, may run on into a note. One that ends work may not."""
    verb, rest = said.verb, said.rest if said.keyword else said.argument
    reads = verb in ("status", "help")
    if _PLEASANTRY.fullmatch(rest.rstrip("?") if reads else rest):
        return Instruction(verb, said.later.strip() if said.keyword else "")
    if reads and _REF.fullmatch(rest[:300]):
        return Instruction(verb, said.argument)
    if not (said.keyword or (verb in ("resume", "stop") and _SPEAKER.match(rest) and not said.separator)):
        return None
    takes_note = reads or verb == "resume" or (said.separator and not rest.endswith("?"))
    if takes_note and not _NOT_NOW.match(rest) and not rest.startswith("?"):
        return Instruction(verb, said.argument)
    return NearMiss("command", verb)


def _misspelt(word: str, alone: bool, form: Form) -> Reading:
    """After the keyword, "stopped" or "starts" with more words is a sentence, not a slip."""
    if alone and word in ("cancel", "abort"):
        return NearMiss("command", "stop")
    if form != "keyword":
        close = get_close_matches(word[:30], VERBS, n=1, cutoff=0.85) if alone else []
        return NearMiss("command", close[0]) if close else None
    if word in _MEANT_BY or word in VERBS:
        return NearMiss("command", _MEANT_BY.get(word, word))
    is_sentence = not alone and word.endswith(("s", "ed", "ing"))
    close = [] if is_sentence else get_close_matches(word[:30], VERBS, n=1, cutoff=0.75)
    return NearMiss("command", close[0] if close else "help")
