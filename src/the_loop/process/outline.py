"""A Markdown document as a flat list of the blocks that hold words."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_BOX = re.compile(r"\[([ xX]?)\](?:\s+|$)")
_COMMENT = re.compile(r"<!--.*?(?:-->|$)", re.DOTALL)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_WORD = re.compile(r"[^\W_]+")
_FRONT_MATTER = re.compile(r"---\n(?:[\w-]+:.*\n)(?:.+\n){0,50}?---\n")
_STRETCH = re.compile(".{1,1000}")  # Normalising a run of accents takes time in the square of its length.
_FREE_WORK = 20_000  # Lines read and tokens made, on top of one for each character.
_INLINE_LIMIT = 2000  # markdown-it's inline rules are not linear, and a block's start is all that is ever shown.


class Block(Struct, frozen=True):
    kind: Literal["heading", "paragraph", "item", "header", "row", "code", "html"]
    source: str  # Inline Markdown, without markers, checkbox or comments.
    start: int
    end: int
    level: int = 0  # A heading's level, or how many lists hold the block.
    ticked: bool | None = None  # None unless the block is a task.
    cells: tuple[str, ...] = ()


class Outline(Struct, frozen=True):
    lines: list[str]
    blocks: list[Block]
    too_intricate: bool = False

    def section(self, index: int) -> list[Block]:
        """The blocks under the heading at this index, with those of its subsections."""
        end = index + 1
        while end < len(self.blocks):
            if self.blocks[end].kind == "heading" and self.blocks[end].level <= self.blocks[index].level:
                break
            end += 1
        return self.blocks[index + 1 : end]


class TooIntricateError(Exception):
    """The text would take far more work to parse than its length warrants."""


def parse_blocks(text: str, env: dict[str, Any] | None = None) -> list["Token"]:
    """markdown-it's block tokens, in time linear in the text. Link definitions are left in `env`."""
    env = {} if env is None else env
    env.update(lines_read=0, last_line=0)
    return _parser().parse(text, env)


@lru_cache(maxsize=16)
def outline(markdown: str) -> Outline:
    text = _STRETCH.sub(lambda stretch: unicodedata.normalize("NFC", stretch[0]), markdown).lstrip("\ufeff")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
    front = _FRONT_MATTER.match(text)
    body = "\n" * front[0].count("\n") + text[front.end() :] if front else text
    try:
        return Outline(text.split("\n"), list(_blocks(parse_blocks(body))))
    except TooIntricateError:
        return Outline(text.split("\n"), [], too_intricate=True)


def words(text: str) -> str:
    """Text reduced for comparison: no case, markup or punctuation."""
    return " ".join(_WORD.findall(text.casefold().replace("&amp;", "&").replace("&", " and ")))


def plain(source: str) -> str:
    """The start of a block as one line of text, without links, images or emphasis."""
    parts = []
    for token in _parser().inline.parse(source[:_INLINE_LIMIT], _parser(), {}, []):
        if token.type in ("text", "text_special"):
            parts.append(token.content)
        elif token.type == "code_inline":
            parts.append(f"{token.markup}{token.content}{token.markup}")
        elif token.type.endswith("break"):
            parts.append(" ")
    return " ".join("".join(parts).split())


@cache
def _parser() -> "MarkdownIt":
    """Blocks only, which is several times quicker. Link targets are left as typed."""
    from markdown_it import MarkdownIt

    class AsTyped(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url

        def validateLink(self, url: str) -> bool:
            return True

    parser = AsTyped("commonmark", {"maxNesting": 40}).enable("table").disable(["inline", "text_join"])
    parser.block.ruler.before("table", "meter", _meter, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    return parser


def _meter(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
    """A rule that matches nothing. markdown-it rereads lines after each quote and pads table rows, both unbounded."""
    env = state.env
    env["lines_read"] += max(line - env["last_line"], 1)
    env["last_line"] = line
    if state.parentType == "reference" and silent:  # Each line of a link's title copies all those before it.
        env["lines_read"] += (line - state.line) // 100
    if env["lines_read"] + len(state.tokens) > len(state.src) + _FREE_WORK:
        raise TooIntricateError
    return False


def _blocks(tokens: list["Token"]) -> Iterator[Block]:
    depth = 0
    cells: list[str] = []
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
        elif token.type in ("fence", "code_block"):
            yield Block("code", token.content, start, end, depth)
        elif token.type == "html_block":
            yield Block("html", _TAG.sub(" ", _COMMENT.sub("", token.content)).strip(), start, end, depth)
        elif token.type == "tr_close":
            last = tokens[index - 2]
            start, end = last.map or (0, 0)
            kind: Literal["header", "row"] = "header" if tokens[index - 1].tag == "th" else "row"
            yield Block(kind, " | ".join(cells), start, end, depth, cells=tuple(cells))
            cells = []
        elif token.type == "inline":
            opener, source = tokens[index - 1], _uncommented(token.content)
            if opener.tag in ("th", "td"):
                cells.append(source)
            elif opener.type == "heading_open":
                yield Block("heading", source, start, end, int(opener.tag[1]))
            elif tokens[index - 2].type != "list_item_open":
                yield Block("paragraph", source, start, end, depth)
            elif box := _BOX.match(source):
                yield Block("item", source[box.end() :], start, end, depth, ticked=box[1].lower() == "x")
            else:
                yield Block("item", source, start, end, depth)


def _uncommented(source: str) -> str:
    return _COMMENT.sub("", source).strip() if "-->" in source else source
