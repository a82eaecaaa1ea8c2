"""A file's changes as rows of HTML. There may be tens of thousands, which is too many for a template."""

from html import escape
from itertools import groupby

from markupsafe import Markup

from the_loop.core.model.diff import LINK, FileDiff
from the_loop.core.text import about_diffs
from the_loop.core.text.diff_lines import Line, lines_of, pieces
from the_loop.dashboard import colouring

_MOST_COLOURED_LINES = 3000
_BLOCK = 100  # The browser lays out only the blocks that are in sight.
_SIGNS = {"added": "+", "removed": "-", "same": " "}


def rows(file: FileDiff, since: bool) -> Markup:
    lines = lines_of(about_diffs.with_conflicts_named(file.patch) if since else file.patch)
    coloured = len(lines) <= _MOST_COLOURED_LINES and file.new_mode != LINK and not file.dump
    styles = _styles(file.path, lines) if coloured else {}
    drawn = [_row(line, styles.get(id(line), [])) for line in lines]
    blocks = (drawn[start : start + _BLOCK] for start in range(0, len(drawn), _BLOCK))
    return Markup("".join(f'<div class="diff" data-rows="{len(block)}">{"".join(block)}</div>' for block in blocks))


def _styles(path: str, lines: list[Line]) -> dict[int, list[str]]:
    """Each side of a hunk is lexed by itself, as the code that it is."""
    found: dict[int, list[str]] = {}
    for hunk in (list(run) for _, run in groupby(lines, lambda line: line.kind == "hunk")):
        old = [line for line in hunk if line.old] if any(line.kind == "removed" for line in hunk) else []
        for side in filter(None, (old, [line for line in hunk if line.new])):
            found.update(zip(map(id, side), colouring.styles(path, [line.text for line in side]), strict=True))
    return found


def _row(line: Line, styles: list[str]) -> str:
    code = "".join(_piece(*piece) for piece in pieces(line.text, line.marks, styles))
    numbers = f"<i>{line.old or ''}</i><i>{line.new or ''}</i>"
    return f'<div class="{line.kind}">{numbers}<b>{_SIGNS.get(line.kind, "")}</b><code>{code}</code></div>'


def _piece(text: str, marked: bool, style: str) -> str:
    tag, kind = "mark" if marked else "span", f' class="is-{style}"' if style else ""
    return f"<{tag}{kind}>{escape(text, False)}</{tag}>" if marked or style else escape(text, False)
