"""The one grammar that people type, in a comment, in Slack or on the command line.

A command that is missed costs a hint and a second try; one that is imagined can merge or stop work. So where a line
could be either a command or a sentence about one, it is never the command.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Literal

from msgspec import Struct

from the_loop.core.visible import without_invisible
from the_loop.process.clause import unsigned
from the_loop.process.outline import parser

_STARTERS = ("do", "start", "review", "contribute")
_CONTROLS = ("pause", "resume", "stop", "cleanup", "status", "help", "allow", "deny")
_LINKERS = ("link-pr", "add-channel", "remove-channel", "add-collaborator", "remove-collaborator")
VERBS = (*_STARTERS, "execute", "approve", "changes", *_CONTROLS, *_LINKERS)


class Instruction(Struct, frozen=True):
    verb: str
    argument: str = ""
    explicit: bool = True  # If not, it is feedback wherever it does not fit the item's state.


class NearMiss(Struct, frozen=True):
    """Feedback that deserves a hint."""

    kind: Literal["approval", "command"]
    suggestion: str = ""  # The verb that was probably meant.


Reading = Instruction | NearMiss | None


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
_ABOUT = _pattern(rf"(?:{_PROSE}|(?:not|you|we|i|they|look|looked)\b)")
_SOON_ABOUT = _pattern(rf"(?:\S+ ){{0,2}}{_PROSE}")
_CONDITIONS = (
    r"if|once|when|whenever|after|unless|until|till|provided|providing|assuming|pending|subject to|as (?:soon|long) as"
)
_CONDITIONAL = _pattern(rf"\W*+(?:(?:but |only |just ){{0,2}}(?:{_CONDITIONS})|not|later|tomorrow)\b")
_RETRACTION = _pattern(
    r"\W*+(?:but|however|except|no|nope|wait|hold|actually|do not|don['’]?t|never|just kidding|jk)\b"
)
_HEDGE = _pattern(
    rf"[?？👎❌🚫⛔🛑]|:-1:|:x:|:thumbsdown:|n['’]t\b|\b(?:{_CONDITIONS}|but|however|except|only|not|"
    r"no(?! (?:notes|concerns|issues|objections|comments))|"
    r"nope|never|dont|cannot|wait|hold|later|tomorrow|first|before|yet|maybe|almost|nearly|partly|partially|"
    r"conditional\w*|conditions?|modulo|kidding|jk|reject\w*|denied|would|or)\b"
)
_PRAISE = _pattern(
    rf"{_EMOJI}|\b(?:thanks?|thx|ty|cheers|nice|nicely|good|great|fine|ok|okay|lgtm|perfect|excellent|awesome|love|"
    r"well done|ship|merge|go ahead|right|correct)\b"
)
_APPROVING = _pattern(
    rf"{_EMOJI}|^\+1\b|\b(?:app?roved?|lgtm|sgtm|looks? (?:good|great|fine)|ship it|merge it|good to (?:go|merge))\b"
)
_DENYING = _pattern(r"(?:\b(?:not|never|no)|n['’]t) (?:\w+ ){0,2}(?:approve|lgtm|look|ship|merge|good)")
_CLAUSE = _pattern(r"[\W_]*+(?:with(?:out)?(?![^\W_])|\w+ ?=)")
_HTML_QUOTE = _pattern(r"<(/?)(?:blockquote|pre|code|details|del|s|strike|q)>")
_NEAR_MISS_LENGTH = 200


def read(text: str, addressed: bool) -> Reading:
    """Read visible text. `addressed` text, such as a mention, needs no keyword. None is feedback."""
    text = unsigned(without_invisible(text)).replace("\r\n", "\n").rstrip()
    whole = _unwrapped(text.strip())
    if _BARE_APPROVAL.fullmatch(whole):
        return Instruction("approve", explicit=addressed and whole.lower().rstrip(".! ") == "approve")
    if addressed and not whole:
        return Instruction("help")
    lines = text.split("\n")
    return _keyworded(lines) or _keywordless(lines, addressed) or _almost_approval(lines)


def _keyworded(lines: list[str]) -> Reading:
    """The first line that reads as a command decides. An approval must be the only one."""
    readings = (
        (index, reading)
        for index, keyword in _keyword_lines(lines)
        if (
            reading := _command(
                keyword.string[keyword.end() :], lines, index, "spaced" if keyword["joint"] == " " else "keyword"
            )
        )
    )
    index, first = next(readings, (0, None))
    if isinstance(first, Instruction) and first.verb == "approve":
        before = next((line.strip() for line in reversed(lines[:index]) if line.strip()), ".")
        leads_in = not before.startswith(">") and not before.endswith((".", "!")) and _HEDGE.search(before)
        if leads_in or any(readings):
            return NearMiss("approval", "approve")
    return first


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
    spoken: set[int] = set()
    quotes = elements = 0
    for token in parser().parse("\n".join(line.replace("\r", " ") for line in lines)):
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
    reading = _command(lines[index], lines, index, "addressed")
    if addressed:
        return reading
    if isinstance(reading, Instruction) and reading.verb == "changes":
        return Instruction("changes", reading.argument, explicit=False)
    if isinstance(reading, Instruction) and reading.verb == "execute":
        return NearMiss("command", "execute")
    return None


def _command(line: str, lines: list[str], index: int, form: Literal["keyword", "spaced", "addressed"]) -> Reading:
    """Read a line from its verb on. "spaced" is after a phone's "The loop", which also starts ordinary sentences."""
    line = _unwrapped(line.strip())
    found = _VERB.match(line)
    if not found:
        return NearMiss("command", "help") if form == "keyword" and not line and len(lines) == 1 else None
    word = re.sub("[‐‑–]", "-", found["verb"].lower())
    verb, tail = _ALIASES.get(word, word), line[found.end() :]
    separator = _SEPARATOR.match(tail)
    rest = tail[separator.end() if separator else 0 :].strip()
    plain = bool(_PLEASANTRY.fullmatch(rest))
    if verb not in VERBS:
        return _misspelt(word, plain, form)
    if not separator and (_SOON_ABOUT if verb in ("start", "review") else _ABOUT).match(rest):
        return NearMiss("approval", "approve") if verb == "approve" and rest.lower().startswith("not") else None
    if form == "spaced" and not (
        verb in ("do", "approve", "execute") or tail[:1] == ":" or (plain and verb != "changes")
    ):
        return None
    later = "\n".join(lines[index + 1 :]).strip("\n")
    argument = f"{rest}\n{later}".strip()
    keyword = form != "addressed"
    if verb == "approve":
        return _approval(rest, later, bool(separator), plain) if keyword or word == verb else None
    if verb == "execute":
        fits = keyword or _CLAUSE.match(argument) or _PLEASANTRY.fullmatch(argument)
        if rest.startswith("?"):
            return NearMiss("command", verb)
        return Instruction(verb, f"{rest}\n{later}".rstrip()) if fits else None
    if verb in _CONTROLS:
        return _control(verb, rest if keyword else argument, argument, bool(separator), keyword)
    if verb in _STARTERS and (rest.startswith("?") or (not separator and _CONDITIONAL.match(rest))):
        return NearMiss("command", verb) if keyword else None
    if verb in _STARTERS and _PLEASANTRY.fullmatch(argument):
        return Instruction(verb)
    return Instruction(verb, argument, explicit=keyword or verb in _LINKERS)


def _approval(rest: str, later: str, separated: bool, plain: bool) -> Reading:
    """A note may follow, but no condition, question or retraction. One that just runs on must be plainly kind."""
    doubtful = _HEDGE.search(rest) or _CONDITIONAL.match(later) or _RETRACTION.match(later)
    if doubtful or not (separated or plain or _PRAISE.search(rest)):
        return NearMiss("approval", "approve")
    return Instruction("approve", f"{rest}\n{later}".strip())


def _control(verb: str, rest: str, argument: str, separated: bool, keyword: bool) -> Reading:
    harmless = verb in ("status", "help")
    if _PLEASANTRY.fullmatch(rest.rstrip("?") if harmless else rest):
        return Instruction(verb, argument.removeprefix(rest).strip())
    numbered = verb in ("allow", "deny") and rest.lstrip("#").isdecimal()
    if numbered or (harmless and _REF.fullmatch(rest[:300])):
        return Instruction(verb, argument)
    if not keyword:
        return None
    takes_note = harmless or verb in ("pause", "resume", "deny") or (separated and not _HEDGE.search(rest))
    if takes_note and not rest.startswith("?") and not _CONDITIONAL.match(rest):
        return Instruction(verb, argument)
    return NearMiss("command", verb)


def _misspelt(word: str, alone: bool, form: str) -> Reading:
    """After the keyword, "stopped" or "starts" with more words is a sentence, not a slip."""
    if form == "spaced" or (not alone and (form == "addressed" or word.endswith(("s", "ed", "ing")))):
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
