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

from the_loop.core.visible import without_invisible
from the_loop.process.clause import unsigned
from the_loop.process.outline import TooIntricateError, parse_blocks

_STARTERS = ("do", "start", "review", "contribute")
_CONTROLS = ("pause", "resume", "stop", "cleanup", "status", "help", "allow", "deny")
_LINKERS = ("link-pr", "add-channel", "remove-channel", "add-collaborator", "remove-collaborator")
_NEVER_PROSE = ("do", "approve", "execute")  # No English sentence starts "The loop do".
VERBS = (*_STARTERS, "execute", "approve", "changes", *_CONTROLS, *_LINKERS)


class Instruction(Struct, frozen=True):
    verb: str
    argument: str = ""
    explicit: bool = True  # If not, it is feedback wherever it does not fit the item's state.


class NearMiss(Struct, frozen=True):
    """Feedback that deserves a hint."""

    kind: Literal["approval", "command"]
    suggestion: str = ""  # The verb that was probably meant.


class _Said(Struct, frozen=True):
    verb: str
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

_UNCLEAR = NearMiss("approval", "approve")


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_EMOJI = (
    r"[👍✅✔☑🚀🎉👌💯🙌][\ufe0f\U0001f3fb-\U0001f3ff]?"
    r"|:(?:\+1|thumbsup|shipit|white_check_mark|heavy_check_mark|rocket|tada|ok_hand|100|raised_hands|skin-tone-\d):"
)
_BARE_APPROVAL = _pattern(rf"(?a:approved?|lgtm)(?:[\s.!]|{_EMOJI})*+")
_PLEASANTRY = _pattern(rf"(?:{_EMOJI}|[\s.,;:!🙏—–-]|(?:please|pls|now|thanks|thank you|thx|ty|cheers|it|this)\b)*+")
_KEYWORD = _pattern(r"[@/]?the(?P<joint>[-‐‑–—_ ]?)loop(?:\[bot\])?(?:[:,]|\s|$)")
_VERB = _pattern(r"(?:please,? )?(?P<verb>clean[ -]up|[a-z]++(?:[-‐‑–][a-z]++)*+)(?![\w'’/])")
_ALIASES = {"clean up": "cleanup", "clean-up": "cleanup", "approved": "approve", "lgtm": "approve"}
_SEPARATOR = _pattern(r"\s*+(?:[.,;:!]++|[—–]|-++)(?:\s++|$)|[:,—–]")
_REF = _pattern(r"(?:\S*[#:-])?\d+|https?://\S+")

# The words after a verb that make the line a sentence about the command.
_PROSE = (
    r"(?:(?:is|are|was|were|has|does|did|should|would|could|wo|ca)(?:n['’]?t)?|can|cannot|will|seems?|keeps|fails|"
    r"failed|works|worked|hangs|crashes|crashed|means|says|shows|gives|returns|prints|ignores|never|always|command)\b"
)
_ABOUT = _pattern(rf"{_PROSE}|(?:not|you|we|i|they)\b")
_ABOUT_VERB = {
    **dict.fromkeys(("approve", "deny"), _pattern(_PROSE)),
    "changes": _pattern(r"(?:are|were|look|looked|seem|have been|is|does|did)(?:n['’]?t)?\b"),
    **dict.fromkeys(("start", "review"), _pattern(rf"(?:\S+ ){{0,2}}{_PROSE}|not\b")),
}
_CONDITIONS = (
    r"if|once|when|whenever|after|unless|until|till|provided|providing|assuming|pending|subject to|as (?:soon|long) as"
)
_CONDITIONAL = _pattern(rf"\W*+(?:(?:but |only |just ){{0,2}}(?:{_CONDITIONS})|not|later|tomorrow)\b")
_NO = (
    r"no(?! (?:(?:further|more|other|major|real) )?"
    r"(?:notes|concerns?|issues?|objections?|comments|problems?|complaints|questions|nits|changes (?:needed|required)))"
)
_RETRACTION = _pattern(
    r"\A\s*+[?？👎]"
    rf"|\A\W*+(?:but|however|except|{_NO}|nope|wait|hold|actually|do not|don['’]?t|never|just kidding|jk)\b"
    rf"|(?:\b(?:not|dont|only|before)|n['’]t) (?:\w+ ){{0,2}}merg|\bmerge (?:it |this )?(?:only|{_CONDITIONS})\b"
)
_HEDGE = _pattern(
    rf"[?？👎❌🚫⛔🛑]|:-1:|:x:|:thumbsdown:|n['’]t\b|\b(?:{_CONDITIONS}|but|however|except|only|not|{_NO}|"
    r"nope|never|dont|cannot|wait|hold|later|tomorrow|first|before|yet|maybe|almost|nearly|partly|partially|"
    r"conditional\w*|conditions?|modulo|kidding|jk|reject\w*|denied|would|or)\b"
)
_PRAISE = _pattern(
    rf"{_EMOJI}|\b(?:thanks?|thx|ty|cheers|nice|nicely|good|great|fine|ok|okay|lgtm|perfect|excellent|awesome|love|"
    r"well done|ship|merge|go ahead|right|correct|tested|verified|checked|reviewed|all set|no \w+)\b"
)
_APPROVING = _pattern(
    rf"{_EMOJI}|^\+1\b|\b(?:app?roved?|lgtm|sgtm|looks? (?:good|great|fine)|ship it|merge it|good to (?:go|merge))\b"
)
_DENYING = _pattern(r"(?:\b(?:not|never|no)|n['’]t) (?:\w+ ){0,2}(?:approve|lgtm|look|ship|merge|good)")
_CLAUSE = _pattern(r"[\W_]*+(?:with(?:out)?(?![^\W_])|\w+ ?=)")
_HTML_QUOTE = _pattern(r"<(/?)(?:blockquote|pre|code|details|del|s|strike|q)>")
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
    if isinstance(first, Instruction) and first.verb == "approve" and (opening or any(readings)):
        return _UNCLEAR  # An approval must be the only command.
    if addressed and isinstance(opening, Instruction):
        return opening
    return first or opening or _almost_approval(lines)


def given(text: str) -> Reading:
    """Read `the-loop VERB: NOTE` from a surface where the verb was chosen apart from its note."""
    if not (found := _GIVEN.fullmatch(text)):
        return None
    verb, note = found[1], found[2].strip()
    withheld = verb in ("approve", "allow") and (_CONDITIONAL.match(note) or _RETRACTION.search(note))
    return NearMiss("command", verb) if withheld else Instruction(verb, note)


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
        before = next((line.strip() for line in reversed(lines[:index]) if line.strip()), "")
        return _approval(said, before) if said.keyword or word == "approve" else None
    if said.verb == "execute":
        return _execute(said)
    if said.verb in _CONTROLS:
        return _control(said)
    if said.verb in _STARTERS:
        return _start(said)
    if said.verb == "changes" and not said.keyword and _APPROVING.match(said.rest):
        return None
    return Instruction(said.verb, said.argument, explicit=said.keyword or said.verb in _LINKERS)


def _approval(said: _Said, before: str) -> Reading:
    """A note may follow, but no condition, question or retraction. One that just runs on must be plainly kind."""
    led_in = not before.startswith(">") and not before.endswith((".", "!")) and _HEDGE.search(before)
    own_words = "\n".join(line for line in said.later.split("\n") if not line.lstrip().startswith(">"))
    taken_back = _CONDITIONAL.match(own_words) or _RETRACTION.search(own_words)
    if led_in or taken_back or _HEDGE.search(said.rest):
        return _UNCLEAR
    return (
        Instruction("approve", said.argument) if said.separated or said.alone or _PRAISE.search(said.rest) else _UNCLEAR
    )


def _execute(said: _Said) -> Reading:
    if said.rest.startswith("?"):
        return NearMiss("command", "execute")
    if said.keyword or _CLAUSE.match(said.argument) or _PLEASANTRY.fullmatch(said.argument):
        return Instruction("execute", f"{said.rest}\n{said.later}".rstrip())  # The clause reader tells lines apart.
    return None


def _start(said: _Said) -> Reading:
    if said.rest.startswith("?") or (not said.separated and _CONDITIONAL.match(said.rest)):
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
    if (verb in ("allow", "deny") and rest.lstrip("#").isdecimal()) or (reads and _REF.fullmatch(rest[:300])):
        return Instruction(verb, said.argument)
    if not said.keyword:
        return None
    takes_note = reads or verb in ("pause", "resume", "deny") or (said.separated and not rest.endswith("?"))
    regardless = verb == "deny" or (verb == "pause" and rest.lower().startswith("until"))
    unconditional = regardless or not _CONDITIONAL.match(rest)
    if takes_note and unconditional and not rest.startswith("?") and not (verb == "allow" and _HEDGE.search(rest)):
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
    return _UNCLEAR if _APPROVING.search(opening) and not _DENYING.search(opening) else None


def _unwrapped(line: str) -> str:
    """Without the backticks or emphasis around its opening words, as when they are copied from a prompt."""
    marks = line[: len(line) - len(line.lstrip("*_`"))]
    inside, closed, after = line[len(marks) :].partition(marks[::-1]) if 0 < len(marks) <= 6 else ("", "", "")
    return inside + after if closed and inside[:1].strip() else line
