"""Where a text names the keyword, and whether the writer says it there or only shows it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from the_loop.core.commands.assent import pattern
from the_loop.core.commands.signatures import is_quoted
from the_loop.process.outline import TooIntricateError, parse_blocks

_NAME = r"[@/]?the(?P<joint>[-‐‑–—_ ]?)loop(?:\[bot\])?"
_KEYWORD = pattern(rf"{_NAME}(?:[:,]|\s|$)")
_ANYWHERE = pattern(rf"(?<![^\W_]){_NAME}(?![^\W_]|['’]s)[\W_]*+")
_DECORATION = pattern(r"(?:\[x\]|@[\w-]++|:[\w+-]++:|</?\w++>|[^\w~]|[\d_])*+")
_HTML_QUOTE = pattern(r"<(/?)(?:blockquote|pre|code|details|del|s|strike|q)>")
_STRETCH = re.compile(".{1,200}")  # Normalising a run of accents takes time in the square of its length.

Form = Literal["keyword", "spaced", "bare"]  # "spaced" is a phone's "The loop", which also starts ordinary sentences.


class Use(Struct, frozen=True):
    line: int
    words: str  # What follows the keyword on its line.
    # "spoken" opens a line of the writer's own; "shown" opens one in code or under a quote; "decorated" follows a
    # bullet, a quotation mark or a mention; "inside" follows other words.
    position: Literal["spoken", "shown", "decorated", "inside"]
    form: Form
    lead: str = ""  # The words before it.


def uses(lines: list[str]) -> Iterator[Use]:
    spoken: set[int] | None = None
    for index, typed in enumerate(lines):
        line = typed if typed.isascii() else _STRETCH.sub(lambda part: unicodedata.normalize("NFKC", part[0]), typed)
        if "loop" not in line.lower() or is_quoted(line):
            continue
        if opening := _KEYWORD.match(unwrapped(typed.strip())):
            is_plain = not (index or typed[0].isspace() or typed.startswith("```"))
            if not is_plain and spoken is None:
                spoken = spoken_lines(lines)
            said = is_plain or index in (spoken or ())
            yield Use(index, opening.string[opening.end() :], "spoken" if said else "shown", _form(opening))
        for count, found in enumerate(_ANYWHERE.finditer(line)):
            lead, words = line[max(0, found.start() - 80) : found.start()], line[found.end() : found.end() + 200]
            if count or not opening:
                decorated = not count and _DECORATION.fullmatch(line, 0, found.start())
                yield Use(index, words, "decorated" if decorated else "inside", _form(found), lead)


def _form(keyword: re.Match[str]) -> Form:
    return "spaced" if keyword["joint"] == " " else "keyword"


def spoken_lines(lines: list[str]) -> set[int]:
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


def unwrapped(line: str) -> str:
    """Without the backticks or emphasis around its opening words, as when they are copied from a prompt."""
    marks = line[: len(line) - len(line.lstrip("*_`"))]
    inside, closed, after = line[len(marks) :].partition(marks[::-1]) if 0 < len(marks) <= 6 else ("", "", "")
    return inside + after if closed and inside[:1].strip() else line
