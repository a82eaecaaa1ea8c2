"""A patch as numbered lines, in which every difference can be seen."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, groupby, takewhile
from typing import Literal

from the_loop.core.text.visible import INVISIBLE

Span = tuple[int, int]
Kind = Literal["same", "added", "removed", "hunk", "note"]

MOST_MARKED_LINES = 5000
_MOST_WORD_PAIRS, _LOOK_AHEAD = 40_000, 8
_KINDS: dict[str, Kind] = {" ": "same", "+": "added", "-": "removed", "@": "hunk"}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_LOOKS_LATIN = "аеорсухіјѕԁԛԝһАВЕКМНОРСТХІЈЅοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ"
# A Cyrillic or Greek twin of a Latin letter in a Latin word, and an accent that is a character of its own.
_DISGUISED = re.compile(
    rf"(?<=[A-Za-z])[{_LOOKS_LATIN}]+(?![\u0370-\u052f])|(?<![\u0370-\u052f])[{_LOOKS_LATIN}]+(?=[A-Za-z])"
    r"|(?<=[A-Za-z])[\u0300-\u036f]|[\u037e\u2800]"
)


@dataclass(slots=True)
class Line:
    kind: Kind
    old: int  # Zero on the side that lacks it.
    new: int
    text: str  # Without its sign.
    marks: Sequence[Span] = ()  # The words that differ from its counterpart's.
    counterpart: "Line | None" = None


def lines_of(patch: str) -> list[Line]:
    """A carriage return stays in the text unless every line ends in one, when it tells nothing."""
    lines, old, new = [], 0, 0
    for row in patch.split("\n")[:-1]:
        kind = _KINDS.get(row[:1], "note")
        if kind == "hunk" and (hunk := _HUNK.match(row)):
            old, new = int(hunk[1]) - 1, int(hunk[2]) - 1
        in_old, in_new = kind in ("same", "removed"), kind in ("same", "added")
        old, new = old + in_old, new + in_new
        lines.append(Line(kind, old * in_old, new * in_new, row if kind == "hunk" else row[1:]))
    code = [line for line in lines if line.old or line.new]
    if any(line.old for line in code) and all(line.text.endswith("\r") for line in code):
        for line in code:
            line.text = line.text[:-1]
    for removed, added in _replacements(code) if len(code) <= MOST_MARKED_LINES else ():
        for before, after in _pairs(removed, added):
            before.marks, after.marks = _differences(before.text, after.text)
            before.counterpart, after.counterpart = after, before
    return lines


def unseen(text: str) -> list[int]:
    """Where the characters are that show as nothing, pass for others, or reorder the line."""
    if text.isascii() and text.replace("\t", "").isprintable():
        return []
    odd = {at for at, character in enumerate(text) if not character.isprintable() and character != "\t"}
    found = (one for pattern in (INVISIBLE, _DISGUISED) for one in pattern.finditer(text))
    return sorted(odd.union(*(range(*one.span()) for one in found)))


def name_of(character: str) -> str:
    return "‹CR›" if character == "\r" else f"‹U+{ord(character):04X}›"


def pieces(text: str, marks: Sequence[Span] = (), styles: Sequence[str] = ()) -> Iterator[tuple[str, bool, str]]:
    """Runs of the text, whether each is marked, and its style: `unseen`, or the one given for its characters."""
    hidden = unseen(text)
    if not (hidden or marks or styles):
        yield text, False, ""
        return
    marked, styled, start = [False] * len(text), list(styles) or [""] * len(text), 0
    for first, last in marks:
        marked[first:last] = [True] * (last - first)
    for at in hidden:
        styled[at] = "unseen"
    for (is_marked, style), run in groupby(zip(marked, styled, strict=True)):
        piece = text[start : (start := start + len(list(run)))]
        yield "".join(map(name_of, piece)) if style == "unseen" else piece, is_marked, style


def spelt(text: str) -> str:
    return "".join(piece for piece, _, _ in pieces(text))


def _replacements(code: list[Line]) -> Iterator[tuple[list[Line], list[Line]]]:
    for unchanged, run in groupby(code, lambda line: line.kind == "same"):
        if not unchanged:
            block = list(run)
            yield [line for line in block if line.old], [line for line in block if line.new]


def _pairs(removed: list[Line], added: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Each removed line with the added one that is most like it, in order. A rewritten line has no counterpart."""
    words, start = [set(_WORD.findall(line.text)) for line in added], 0
    for line in removed:
        own = set(_WORD.findall(line.text))
        likeness = [len(own & other) / (len(own | other) or 1) for other in words[start : start + _LOOK_AHEAD]]
        if likeness and (max(likeness) >= 0.4 or len(removed) == len(added) == 1):
            start += likeness.index(max(likeness)) + 1
            yield line, added[start - 1]


def _in_common(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _differences(before: str, after: str) -> tuple[list[Span], list[Span]]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    head = _in_common(old, new)
    tail = _in_common(old[head:][::-1], new[head:][::-1])
    left, right = old[head : len(old) - tail], new[head : len(new) - tail]
    blocks = [(0, len(left), 0, len(right))]
    if len(left) * len(right) <= _MOST_WORD_PAIRS:
        blocks = [code[1:] for code in SequenceMatcher(None, left, right, False).get_opcodes() if code[0] != "equal"]

    def spans(words: list[str], ranges: list[Span]) -> list[Span]:
        offsets = [0, *accumulate(map(len, words))]
        return [(offsets[head + first], offsets[head + last]) for first, last in ranges if first < last]

    return spans(old, [block[:2] for block in blocks]), spans(new, [block[2:] for block in blocks])
