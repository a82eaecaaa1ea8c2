"""Markdown as Atlassian Document Format, which allows fewer nestings. HTML stays text, but for its comments."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Tree

from the_loop.process.outline import TooIntricateError, parse_blocks

Node = dict[str, Any]

MOST_BRACKETS = 2000  # Each can cost the parser a long search.
_PARSER = MarkdownIt("js-default", {"maxNesting": 20})
_MARKS = {"strong": "strong", "em": "em", "s": "strike"}
_BOXES = {"[ ] ": "TODO", "[x] ": "DONE", "[X] ": "DONE"}
_URL = r"https?://[^\s<>]*[^\s<>.,;:!?)\]'\"]"
_COMMENT_LINE = re.compile(r"<!--.*-->")


def document(markdown: str, accounts: Sequence[str] = ()) -> Node:
    """Each of `accounts` that the text names becomes a mention, since an id tells a reader nothing."""
    if markdown.count("[") > MOST_BRACKETS:
        return verbatim(markdown)
    try:
        parse_blocks(markdown)
        return _document(_Writer(accounts).blocks(Tree(_PARSER.parse(markdown)).children))
    except (TooIntricateError, RecursionError):  # `maxNesting` does not limit emphasis.
        return verbatim(markdown)


def verbatim(text: str) -> Node:
    """The smallest form of a text."""
    return _document([_code(text)])


def size(document: Node) -> int:
    """Jira's limit counts the document's JSON, and not its words."""
    return len(json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode("utf-16-le", "replace")) // 2


def _document(content: list[Node]) -> Node:
    return {"version": 1, **_node("doc", content or [_node("paragraph", [])])}


def _node(kind: str, content: list[Node], **attributes: object) -> Node:
    return {"type": kind, "content": content} | ({"attrs": attributes} if attributes else {})


def _text(text: str, marks: Mapping[str, Node]) -> list[Node]:
    """A text node may not be empty, and code goes with no mark but a link."""
    kept = [mark for kind, mark in marks.items() if "code" not in marks or kind in ("code", "link")]
    return [{"type": "text", "text": text} | ({"marks": kept} if kept else {})] if text else []


def _code(text: str, language: str = "") -> Node:
    return _node("codeBlock", _text(text, {}), **{"language": language} if language else {})


def _link(target: str) -> dict[str, Node]:
    return {"link": {"type": "link", "attrs": {"href": target}}}


class _Writer:
    def __init__(self, accounts: Sequence[str]) -> None:
        self._accounts, self._ids = {account.lower(): account for account in accounts}, count(1)
        people = "|".join(map(re.escape, accounts)) or "(?!)"
        self._special = re.compile(rf"({_URL}|(?<![\w/:-])@?(?:{people})(?![\w/-]))", re.IGNORECASE | re.ASCII)

    def blocks(self, trees: Sequence[Tree], nested: bool = False) -> list[Node]:
        return [node for tree in trees for node in self._block(tree, nested)]

    def _block(self, tree: Tree, nested: bool) -> list[Node]:
        match tree.type:
            case "paragraph" if _COMMENT_LINE.fullmatch(tree.children[0].content):
                return []
            case "paragraph":
                return [self._paragraph(tree)]
            case "heading" if nested:
                return [_node("paragraph", list(self._inline(tree, {"strong": {"type": "strong"}})))]
            case "heading":
                return [_node("heading", list(self._inline(tree, {})), level=int(tree.tag[1]))]
            case "fence" | "code_block":
                return [_code(tree.content.removesuffix("\n"), tree.info.strip().partition(" ")[0])]
            case "blockquote":
                inner = self.blocks(tree.children, nested=True)
                return inner if nested or not inner else [_node("blockquote", inner)]
            case "bullet_list" if not nested and all(map(_box, tree.children)):
                return [_node("taskList", list(map(self._task, tree.children)), localId=str(next(self._ids)))]
            case "bullet_list":
                return [_node("bulletList", list(map(self._item, tree.children)))]
            case "ordered_list":
                return [_node("orderedList", list(map(self._item, tree.children)), order=tree.attrs.get("start", 1))]
            case "table":
                rows = [row for part in tree.children for row in part.children]
                if nested:
                    return [self._paragraph(cell) for row in rows for cell in row.children]
                return [_node("table", [_node("tableRow", list(map(self._cell, row.children))) for row in rows])]
        return [] if nested else [{"type": "rule"}]

    def _paragraph(self, tree: Tree) -> Node:
        return _node("paragraph", list(self._inline(tree, {})))

    def _cell(self, tree: Tree) -> Node:
        return _node("tableHeader" if tree.type == "th" else "tableCell", [self._paragraph(tree)])

    def _item(self, tree: Tree) -> Node:
        """It must begin with a paragraph or with code."""
        inner = self.blocks(tree.children, nested=True)
        begins_well = inner and inner[0]["type"] in ("paragraph", "codeBlock")
        return _node("listItem", inner if begins_well else [_node("paragraph", []), *inner])

    def _task(self, tree: Tree) -> Node:
        first, *rest = self._inline(tree, {})
        words = [*_text(first["text"][4:], {}), *rest]
        return _node("taskItem", words, localId=str(next(self._ids)), state=_box(tree))

    def _inline(self, tree: Tree, marks: dict[str, Node]) -> Iterator[Node]:
        for child in tree.children:
            match child.type:
                case "text":
                    yield from self._words(child.content, marks)
                case "code_inline":
                    yield from _text(child.content, marks | {"code": {"type": "code"}})
                case "softbreak" | "hardbreak":
                    yield {"type": "hardBreak"}
                case "link":
                    yield from self._inline(child, marks | _link(str(child.attrs["href"])))
                case "image":
                    yield from _text(child.content or "image", marks | _link(str(child.attrs["src"])))
                case kind:
                    mark = _MARKS.get(kind)
                    yield from self._inline(child, marks | {mark: {"type": mark}} if mark else marks)

    def _words(self, text: str, marks: dict[str, Node]) -> Iterator[Node]:
        for index, part in enumerate([text] if "link" in marks else self._special.split(text)):
            if index % 2 and (account := self._accounts.get(part.removeprefix("@").lower())):
                yield {"type": "mention", "attrs": {"id": account}}
            else:
                yield from _text(part, marks | _link(part) if index % 2 else marks)


def _box(item: Tree) -> str:
    """The state of an item that is one line of a checklist."""
    if [child.type for child in item.children] != ["paragraph"]:
        return ""
    first = item.children[0].children[0].children[0]
    return _BOXES.get(first.content[:4], "") if first.type == "text" else ""
