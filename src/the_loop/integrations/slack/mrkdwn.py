"""Markdown as Slack's mrkdwn, in sections that fit its limit and can ping nobody."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from the_loop.process.outline import TooIntricateError, parse_blocks

SECTION_LIMIT = 3000
_LINE_LIMIT = SECTION_LIMIT - 20  # Leaves room for a pair of fences.
_FENCE = "```"
MOST_BRACKETS = 2000  # Each can cost the parser a long search, or repeat a long address.
_INLINE = MarkdownIt("js-default", {"maxNesting": 20})  # With strikethrough; HTML stays text.
_TEXTS = ("inline", "html_block")
_MARKS = {"strong": "*", "em": "_", "s": "~"}
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_BARE_URL = re.compile(r"(https?://[^\s<>|]*[^\s<>|.,;:!?)\]'\"])")
_UNBREAKABLE = re.compile(r"<[^<>]*>|&\w+;|[^\s<&]{1,80} ?|.", re.DOTALL)


class Line(NamedTuple):
    text: str
    code: bool = False


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def width(text: str) -> int:
    """Counts in UTF-16, the stricter way to read Slack's "characters"."""
    return len(text.encode("utf-16-le", "replace")) // 2


def sections(markdown: str) -> Iterator[str]:
    """A code block that does not fit is closed at the end of one section and opened again in the next."""
    return (section.strip("\n") for section in _packed(_rendered(markdown)) if section.strip())


def _packed(lines: Iterator[Line]) -> Iterator[str]:
    text, used, in_code = "", 0, False
    for line in lines:
        for piece in _pieces(line.text):
            if used + width(piece) > _LINE_LIMIT:
                yield text + _FENCE * in_code
                text, used, in_code = "", 0, False
            addition = f"{_FENCE}\n" * (line.code != in_code) + piece + "\n"
            text, used, in_code = text + addition, used + width(addition), line.code
    yield text + _FENCE * in_code


def shortened(text: str, limit: int) -> str:
    """The start of some mrkdwn, never cut inside a link or an entity."""
    return text if width(text) <= limit else next(_pieces(text, limit - 1)) + "…"


def _pieces(line: str, limit: int = _LINE_LIMIT) -> Iterator[str]:
    if width(line) <= limit:
        yield line
        return
    piece, used = "", 0
    for atom in (found[0] for found in _UNBREAKABLE.finditer(line)):
        if used + width(atom) > limit:
            yield piece
            piece, used = "", 0
        piece, used = piece + atom, used + width(atom)
    yield piece


def _rendered(markdown: str) -> Iterator[Line]:
    """What would take long to render is shown as it was typed."""
    env: dict[str, Any] = {}
    try:
        tokens = parse_blocks(markdown, env)
    except TooIntricateError:
        return _code(markdown)
    brackets = sum(token.content.count("[") for token in tokens if token.type in _TEXTS)
    longest_address = max((len(link["href"]) for link in env.get("references", {}).values()), default=0)
    return _code(markdown) if brackets > MOST_BRACKETS or longest_address > SECTION_LIMIT else _lines(tokens, env)


def _code(text: str) -> Iterator[Line]:
    # Slack has no longer fence, so a run of backticks is broken up with a zero-width space.
    code = escape(re.sub(r"`(?=``)", "`\u200b", text.removesuffix("\n")))
    return (Line(line, code=True) for line in code.split("\n"))


def _lines(tokens: Sequence[Token], env: dict[str, Any]) -> Iterator[Line]:
    bullet, depth, quotes = "", 0, 0
    cells: list[str] = []
    for index, token in enumerate(tokens):
        kind = token.type
        if index and token.level == 0 and token.nesting >= 0:
            yield Line("")
        if kind == "list_item_open":
            bullet, depth = f"{token.info}. " if token.info else "• ", depth + 1
        elif kind == "list_item_close":
            bullet, depth = "", depth - 1
        elif kind.startswith("blockquote_"):
            quotes += token.nesting
        elif kind in ("fence", "code_block"):
            yield from _code(token.content)
        elif kind == "hr":
            yield Line("———")
        elif kind == "tr_close":
            yield Line(" | ".join(cells))
            cells = []
        elif kind in _TEXTS:
            parent = tokens[index - 1].type
            spans = _INLINE.parseInline(token.content.strip(), env)[0].children or []
            text = _inline(spans, bold=parent in ("heading_open", "th_open"))
            if parent in ("th_open", "td_open"):
                cells.append(text)
                continue
            if bullet and text[:4] in _BOXES:
                bullet, text = _BOXES[text[:4]], text[4:]
            for line in text.split("\n"):
                yield Line("> " * bool(quotes) + "    " * (depth - bool(bullet)) + bullet + line)
                bullet = ""


def _inline(tokens: Sequence[Token], bold: bool) -> str:
    marks = ["*"] * (bold and bool(tokens))
    parts, label, href = marks.copy(), "", None
    for token in tokens:
        if token.type == "link_open":
            label, href = "", str(token.attrs["href"])
        elif token.type == "link_close":
            parts.append(_link(href or "", label))
            href = None
        elif href is not None:
            label += " " if token.type.endswith("break") else token.content
        elif token.type == "image":
            parts.append(_link(str(token.attrs["src"]), token.content or "image"))
        elif token.type == "code_inline":
            parts.append(f"`{escape(token.content).replace('`', 'ˋ')}`")
        elif token.type.endswith("break"):
            open_marks = "".join(dict.fromkeys(marks))  # Slack's styles end with the line.
            parts.append(f"{open_marks[::-1]}\n{open_marks}")
        elif mark := _MARKS.get(token.tag):
            if token.nesting < 0:
                marks.pop()
            parts.append("" if mark in marks else mark)
            if token.nesting > 0:
                marks.append(mark)
        else:
            runs = _BARE_URL.split(token.content)
            parts += [_link(run, "") if index % 2 else escape(run) for index, run in enumerate(runs)]
    return "".join(parts + marks)


def _link(url: str, label: str) -> str:
    """Anything but a web address could be `!channel` or a member's id."""
    address = escape(url).replace("|", "%7C")
    link = f"<{address}|{escape(label)}>" if label.strip() and label != url else f"<{address}>"
    if url.lower().startswith(("https://", "http://", "mailto:")) and width(link) <= _LINE_LIMIT:
        return link
    return escape(f"{label} ({url})" if label and label != url else url)
