"""Finds the findings in a review's text that belong on lines of the diff."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from msgspec import Struct

from the_loop.integrations.shared.entries import FileDiff, LineNote
from the_loop.process.outline import TooIntricateError, parse_blocks

MOST_NOTES = 50  # The rest stay in the review's own text.

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_LEAD = re.compile(r"\s*(?:#{1,6}|[-*+]|\d{1,9}[.)])\s+")
_LINES = r"(?::|#L)(\d{1,7})(?:[-–]L?(\d{1,7}))?(?![\w-])"
_PLACE = re.compile(rf"`([^`\n]{{1,500}}?){_LINES}[:\d]*`|(?<![\w./-])([\w./@+-]{{1,500}}){_LINES}")


class _Line(Struct):
    hunk: int
    old: int | None  # None if it was added.


def divide(text: str, diffs: Sequence[FileDiff]) -> tuple[str, list[LineNote]]:
    """The text with only the first line of each finding that has gone into a note. Nothing else is taken out."""
    lines, files = re.sub(r"\r\n?", "\n", text).split("\n"), {diff.path: diff for diff in diffs}
    notes: list[LineNote] = []
    moved: set[int] = set()
    for first, end in _blocks(lines):
        place = _PLACE.search(lines[first][:1000])
        if first in moved or not place or len(notes) == MOST_NOTES:
            continue
        path, start, last = (place[1], place[2], place[3]) if place[1] else (place[4], place[5], place[6])
        words = _standing_alone(lines[first:end])
        if (diff := files.get(path.removeprefix("./"))) and (
            note := _placed(diff, int(start), int(last or start), words)
        ):
            notes.append(note)
            moved.update(number for number in range(first + 1, end))
    kept = (
        "" if number in moved else line
        for number, line in enumerate(lines)
        if number not in moved or number + 1 not in moved
    )
    return "\n".join(kept).strip(), notes


def _blocks(lines: list[str]) -> Iterator[tuple[int, int]]:
    """By their lines: each heading with all that is under it, and each item of an outermost list."""
    try:
        tokens = [token for token in parse_blocks("\n".join(lines)) if token.map]
    except TooIntricateError:
        return
    blocks: list[tuple[int, int]] = []
    next_heading: dict[str, int] = {}
    for token in reversed(tokens):
        first, end = token.map or (0, 0)
        if token.type == "heading_open" and not token.level:
            ends = (line for tag, line in next_heading.items() if tag <= token.tag)
            blocks.append((first, min(ends, default=len(lines))))
            next_heading[token.tag] = first
        elif token.type == "list_item_open" and token.level == 1:
            blocks.append((first, end))
    yield from reversed(blocks)


def _standing_alone(block: list[str]) -> str:
    lead = _LEAD.match(block[0])
    return "\n".join([block[0][lead.end() if lead else 0 :], textwrap.dedent("\n".join(block[1:]))]).strip()


def _placed(diff: FileDiff, first: int, last: int, text: str) -> LineNote | None:
    """A suggestion replaces the lines that it is put on, so it needs all of them."""
    shown = _new_lines(diff.patch)
    if first <= last and first in shown and last in shown and shown[first].hunk == shown[last].hunk:
        return LineNote(diff, first, last, shown[last].old, text)
    inside = [number for number in shown if first <= number <= last]
    if inside and not re.search(r"(?:```|~~~) *suggestion", text):
        return LineNote(diff, inside[0], inside[0], shown[inside[0]].old, text)
    return None


def _new_lines(patch: str) -> dict[int, _Line]:
    shown, hunk, old, new = {}, 0, 0, 0
    for row in patch.split("\n"):
        if header := _HUNK.match(row):
            hunk, old, new = hunk + 1, int(header[1]), int(header[2])
        elif hunk and row.startswith((" ", "+", "-")):
            if row[0] != "-":
                shown[new] = _Line(hunk, old if row[0] == " " else None)
            old, new = old + (row[0] != "+"), new + (row[0] != "-")
    return shown
