"""The one grammar that people type, in a comment, in Slack or on the command line.

A command that is missed costs a hint and a second try; one that is imagined can merge or stop work. So where a line
could be either a command or a sentence about one, it is never the command.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Literal

from msgspec import Struct

from the_loop.core.commands import assent
from the_loop.core.commands.assent import EMOJI, pattern
from the_loop.core.text.visible import without_invisible
from the_loop.process.clause import unsigned
from the_loop.process.outline import TooIntricateError, parse_blocks

_STARTERS = ("do", "start", "review", "contribute")
_CONTROLS = ("pause", "resume", "stop", "cleanup", "status", "help")
_ANSWERS = ("allow", "deny")
_LINKERS = ("link-pr", "add-channel", "remove-channel", "add-collaborator", "remove-collaborator")
_NEVER_PROSE = ("do", "approve", "execute")  # No English sentence starts "The loop do".
VERBS = (*_STARTERS, "execute", "approve", "changes", *_CONTROLS, *_ANSWERS, *_LINKERS)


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
    before: str  # The last line above that is not blank.
    rest: str  # Of the verb's line.
    later: str
    separated: bool  # Punctuation stands between the verb and the rest.
    keyword: bool

    @property
    def argument(self) -> str:
        return f"{self.rest}\n{self.later}".strip()

    @property
    def alone(self) -> bool:
        return bool(_PLEASANTRY.fullmatch(self.rest))


Reading = Instruction | NearMiss | None
Form = Literal["keyword", "spaced", "bare"]  # "spaced" is a phone's "The loop", which also starts ordinary sentences.

_UNCLEAR = NearMiss("command", "approve")

_BARE_APPROVAL = pattern(rf"(?a:approved?|lgtm)(?:[\s.!]|{EMOJI})*+")
_PLEASANTRY = pattern(rf"(?:{EMOJI}|[\s.,;:!🙏—–-]|(?:please|pls|now|thanks|thank you|thx|ty|cheers|it|this)\b)*+")
_KEYWORD = pattern(r"[@/]?the(?P<joint>[-‐‑–—_ ]?)loop(?:\[bot\])?(?:[:,]|\s|$)")
_VERB = pattern(r"(?:please,? )?(?P<verb>clean[ -]up|[a-z]++(?:[-‐‑–][a-z]++)*+)(?![\w'’/])")
_ALIASES = {"clean up": "cleanup", "clean-up": "cleanup", "approved": "approve", "lgtm": "approve"}
_SEPARATOR = pattern(r"\s*+(?:[.,;:!]++|[—–]|-++)(?:\s++|$)|[:,—–]")
_REF = pattern(r"(?:\S*[#:-])?\d+|https?://\S+")

# The words after a verb that make the line a sentence about the command.
_PROSE = (
    r"(?:(?:is|are|was|were|has|does|did|should|would|could|wo|ca)(?:n['’]?t)?|can|cannot|will|seems?|keeps|fails|"
    r"failed|works|worked|hangs|crashes|crashed|means|says|shows|gives|returns|prints|ignores|never|always|command)\b"
)
_ABOUT = pattern(rf"{_PROSE}|(?:not|you|we|i|they)\b")
_ABOUT_VERB = {
    **dict.fromkeys(("approve", "deny"), pattern(_PROSE)),
    "changes": pattern(r"(?:are|were|look|looked|seem|have been|is|does|did)(?:n['’]?t)?\b"),
    **dict.fromkeys(("start", "review"), pattern(rf"(?:\S+ ){{0,2}}{_PROSE}|not\b")),
}
# Run on from `approve`, these name some other thing to approve, or complain of the command.
_NO_NOTE = pattern(r"^\d|#\d|://|\b(?:button|broken|bug|buggy|fail\w*|wrong|needs?|should|must)\b")
_APPROVING = pattern(
    rf"{EMOJI}|^\+1\b|\b(?:app?roved?|lgtm|sgtm|looks? (?:good|great|fine)|ship it|merge it|good to (?:go|merge))\b"
)
_DENYING = pattern(r"(?:\b(?:not|never|no)|n['’]t) (?:\w+ ){0,2}(?:approve|lgtm|look|ship|merge|good)")
_CLAUSE = pattern(r"[\W_]*+(?:with(?:out)?(?![^\W_])|\w+ ?=)")
_HTML_QUOTE = pattern(r"<(/?)(?:blockquote|pre|code|details|del|s|strike|q)>")
_REQUEST = re.compile(r"#?([0-9]{1,8})[.,:!]?(?:\s+|$)")
_GIVEN = re.compile(rf"the-loop ({'|'.join(VERBS)}): (.*)", re.DOTALL)
_NEAR_MISS_LENGTH = 200
_MAX_KEYWORD_LINES = 50


def read(text: str, addressed: bool) -> Reading:
    """Read visible text. `addressed` text, such as a mention, needs no keyword. None is feedback."""
    text = unsigned(without_invisible(text)).replace("\r\n", "\n").rstrip()
    whole = _unwrapped(text.strip())
    if _BARE_APPROVAL.fullmatch(whole):
        return Instruction("approve", explicit=addressed and whole.lower().rstrip(".! ") == "approve")
    if addressed and not whole:
        return Instruction("help")
    lines = text.split("\n")
    opening = _keywordless(lines, addressed)
    readings = _keyworded(lines)
    first = next(readings, None)
    approving = first == _UNCLEAR or (isinstance(first, Instruction) and first.verb == "approve")
    if approving and (opening or any(readings)):
        return _UNCLEAR  # An approval must be the only command.
    if addressed and isinstance(opening, Instruction):
        return opening
    return first or opening or _almost_approval(lines)


def given(text: str) -> Reading:
    """Read `the-loop VERB: NOTE` from a surface where the verb was chosen apart from its note."""
    if not (found := _GIVEN.fullmatch(text)):
        return None
    verb, note = found[1], found[2].strip()
    number, note = _numbered(note) if verb in _ANSWERS else ("", note)
    if verb in ("approve", "allow") and assent.takes_back(note):
        return NearMiss("command", verb)
    return Instruction(verb, f"{number} {note}".strip())


def _keyworded(lines: list[str]) -> Iterator[Instruction | NearMiss]:
    for index, keyword in islice(_keyword_lines(lines), _MAX_KEYWORD_LINES):
        form: Form = "spaced" if keyword["joint"] == " " else "keyword"
        if reading := _command(keyword.string[keyword.end() :], lines, index, form):
            yield reading


def _keyword_lines(lines: list[str]) -> Iterator[tuple[int, re.Match[str]]]:
    spoken: set[int] | None = None
    for index, line in enumerate(lines):
        if "loop" in line[:40].lower() and (keyword := _KEYWORD.match(_unwrapped(line.strip()))):
            if index or line[0].isspace() or line.startswith("```"):
                spoken = _spoken_lines(lines) if spoken is None else spoken
                if index not in spoken:
                    continue
            yield index, keyword


def _spoken_lines(lines: list[str]) -> set[int]:
    """The lines that are the writer's own words: not quoted, not code, not struck out."""
    try:
        tokens = parse_blocks("\n".join(lines).replace("\r", " "))
    except TooIntricateError:
        return set()
    spoken: set[int] = set()
    quotes = elements = 0
    for token in tokens:
        if token.type.startswith("blockquote"):
            quotes += token.nesting
        elif token.type in ("inline", "html_block") and token.map:
            open_marks = {"`": 0, "~~": 0}
            for index in range(*token.map):
                if token.type == "inline" and not (quotes or elements or any(open_marks.values())):
                    spoken.add(index)
                for closing in _HTML_QUOTE.findall(lines[index]):
                    elements = max(0, elements + (-1 if closing else 1))
                open_marks = {mark: (count + lines[index].count(mark)) % 2 for mark, count in open_marks.items()}
    return spoken


def _keywordless(lines: list[str], addressed: bool) -> Reading:
    index = next((index for index, line in enumerate(lines) if line.strip()), 0)
    reading = _command(lines[index], lines, index, "bare")
    if addressed or not isinstance(reading, Instruction):
        return reading if addressed else None
    if reading.verb == "changes":
        return reading
    return Instruction("execute", reading.argument, explicit=False) if reading.verb == "execute" else None


def _command(line: str, lines: list[str], index: int, form: Form) -> Reading:
    """Read a line from its verb on."""
    line = _unwrapped(line.strip())
    found = _VERB.match(line)
    if not found:
        return NearMiss("command", "help") if form == "keyword" and not line and len(lines) == 1 else None
    word, tail = re.sub("[‐‑–]", "-", found["verb"].lower()), line[found.end() :]
    separator = _SEPARATOR.match(tail)
    said = _Said(
        verb=_ALIASES.get(word, word),
        before=next((line.strip() for line in reversed(lines[:index]) if line.strip()), ""),
        rest=tail[separator.end() if separator else 0 :].strip(),
        later="\n".join(lines[index + 1 :]),
        separated=bool(separator),
        keyword=form != "bare",
    )
    if said.verb not in VERBS:
        return _misspelt(word, said.alone, form)
    if not said.separated and _ABOUT_VERB.get(said.verb, _ABOUT).match(said.rest):
        return None
    if form == "spaced" and not (said.verb in _NEVER_PROSE or tail[:1] == ":" or (said.alone and word != "changes")):
        return None
    if said.verb == "approve":
        return _approval(said) if said.keyword or word == "approve" else None
    if said.verb in _ANSWERS:
        return _answer(said)
    if said.verb == "execute":
        return _execute(said)
    if said.verb in _CONTROLS:
        return _control(said)
    if said.verb in _STARTERS:
        return _start(said)
    if said.verb == "changes" and not said.keyword and _APPROVING.match(said.rest):
        return None
    return Instruction(said.verb, said.argument, explicit=said.keyword or said.verb in _LINKERS)


def _approval(said: _Said) -> Reading:
    """A note may follow, but no condition, question or retraction. Without the keyword it must not just run on."""
    set_apart = said.separated or said.alone or assent.is_kind(said.rest)
    is_note = set_apart or (said.keyword and not _NO_NOTE.search(said.rest))
    if is_note and assent.stands(said.before, said.rest, said.later):
        return Instruction("approve", said.argument)
    return _UNCLEAR


def _answer(said: _Said) -> Reading:
    """`allow` or `deny`, perhaps with a request's number. An `allow` is held to the rule for an approval."""
    number, rest = _numbered(said.rest)
    alone = _PLEASANTRY.fullmatch(rest if said.keyword else f"{rest} {said.later}")
    if not (alone or said.keyword):
        return None
    if said.verb == "deny":
        meant = not rest.startswith("?")
    else:
        meant = bool(alone or said.separated) and assent.stands(said.before, rest, said.later)
    note = f"{'' if alone else rest}\n{said.later}".strip()
    return Instruction(said.verb, f"{number} {note}".strip()) if meant else NearMiss("command", said.verb)


def _numbered(text: str) -> tuple[str, str]:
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
    if said.rest.startswith("?") or (not said.separated and assent.is_conditional(said.rest)):
        return NearMiss("command", said.verb) if said.keyword else None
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
    if not said.keyword:
        return None
    takes_note = reads or verb in ("pause", "resume") or (said.separated and not rest.endswith("?"))
    unconditional = (verb == "pause" and rest.lower().startswith("until")) or not assent.is_conditional(rest)
    if takes_note and unconditional and not rest.startswith("?"):
        return Instruction(verb, said.argument)
    return NearMiss("command", verb)


def _misspelt(word: str, alone: bool, form: Form) -> Reading:
    """After the keyword, "stopped" or "starts" with more words is a sentence, not a slip."""
    if form == "spaced" or (not alone and (form == "bare" or word.endswith(("s", "ed", "ing")))):
        return None
    if close := get_close_matches(word[:30], VERBS, n=1, cutoff=0.75 if form == "keyword" else 0.85):
        return NearMiss("command", close[0])
    return NearMiss("command", "help") if alone and form == "keyword" else None


def _almost_approval(lines: list[str]) -> Reading:
    first = next((line.strip() for line in lines if line.strip() and not line.lstrip().startswith(">")), "")
    opening = first[:_NEAR_MISS_LENGTH]
    return NearMiss("approval", "approve") if _APPROVING.search(opening) and not _DENYING.search(opening) else None


def _unwrapped(line: str) -> str:
    """Without the backticks or emphasis around its opening words, as when they are copied from a prompt."""
    marks = line[: len(line) - len(line.lstrip("*_`"))]
    inside, closed, after = line[len(marks) :].partition(marks[::-1]) if 0 < len(marks) <= 6 else ("", "", "")
    return inside + after if closed and inside[:1].strip() else line
