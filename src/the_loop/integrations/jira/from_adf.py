"""Atlassian Document Format as Markdown. A node that is not known gives the text within it."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from the_loop.integrations.jira.wire import Document
from the_loop.integrations.shared.literal import keeping_tags

Node = dict[str, Any]

DEEPEST = 40
_INLINE = ("text", "hardBreak", "mention", "emoji", "inlineCard", "status", "date", "mediaInline", "placeholder")
_LISTS = ("bulletList", "orderedList", "taskList", "decisionList")
_MARKS = {"em": "*", "strong": "**", "strike": "~~"}


def markdown(document: Document) -> str:
    if not isinstance(document, dict):
        return document or ""
    return _blocks(_children(document), 0).strip("\n")


def _children(node: Node) -> list[Node]:
    return [child for child in node.get("content") or () if isinstance(child, dict)]


def _attribute(node: Node, name: str) -> str:
    return str((node.get("attrs") or {}).get(name) or "")


def _blocks(nodes: Sequence[Node], depth: int) -> str:
    if depth > DEEPEST:
        return "(This is nested too deeply to be read.)"
    text = ""
    for is_inline, group in groupby(nodes, lambda node: node.get("type") in _INLINE):
        run = list(group)
        parts = [("", _inline(run))] if is_inline else [(one.get("type"), _block(one, depth + 1)) for one in run]
        for kind, part in parts:
            if part.strip():
                text += ("" if not text else "\n" if depth and kind in _LISTS else "\n\n") + part
    return text


def _block(node: Node, depth: int) -> str:
    kind, children = node.get("type"), _children(node)
    if kind in _LISTS:
        return "\n".join(_items(node, depth))
    if kind == "table":
        return _table(children, depth)
    if kind == "codeBlock":
        code = "".join(str(child.get("text", "")) for child in children)
        fence = _backticks(code, 3)
        return f"{fence}{_attribute(node, 'language')}\n{code}\n{fence}"
    inner = _blocks(children, depth)
    match kind:
        case "heading":
            level = _attribute(node, "level")
            return f"{'#' * (int(level) if level in tuple('123456') else 1)} {inner}"
        case "blockquote":
            return "> " + inner.replace("\n", "\n> ")
        case "rule":
            return "---"
        case "expand" | "nestedExpand" if title := _attribute(node, "title"):
            return f"**{keeping_tags(title)}**\n\n{inner}"
        case "blockCard" | "embedCard":
            return _attribute(node, "url")
        case "media":
            return _attribute(node, "url") or "(an attachment)"
    return inner


def _items(node: Node, depth: int) -> Iterator[str]:
    first = _attribute(node, "order")
    for number, item in enumerate(_children(node), int(first) if first.isdecimal() else 1):
        bullet = f"{number}. " if node["type"] == "orderedList" else "- "
        box = {"TODO": "[ ] ", "DONE": "[x] "}.get(_attribute(item, "state"), "")
        nested = item.get("type") in _LISTS  # A task list holds its sublists beside its items.
        text = _blocks([item] if nested else _children(item), depth)
        yield ("  " if nested else bullet + box) + text.replace("\n", "\n" + " " * len(bullet))


def _table(rows: Sequence[Node], depth: int) -> str:
    cells = [[" ".join(_blocks(_children(cell), depth).split()) for cell in _children(row)] for row in rows]
    width = max(map(len, cells), default=0)
    if not width:
        return ""
    lines = [cells[0] + [""] * (width - len(cells[0])), ["---"] * width, *cells[1:]]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _inline(nodes: Sequence[Node]) -> str:
    runs = groupby(nodes, lambda node: node.get("marks") or [])
    return "".join(_marked("".join(map(_words, run)), marks) for marks, run in runs)


def _words(node: Node) -> str:
    match node["type"]:
        case "text":
            return str(node.get("text", ""))
        case "hardBreak":
            return "\n"
        case "mention":
            return "@" + (_attribute(node, "text").removeprefix("@") or _attribute(node, "id"))
        case "date" if re.fullmatch("[0-9]{1,14}", stamp := _attribute(node, "timestamp")):
            return datetime.fromtimestamp(int(stamp) / 1000, UTC).date().isoformat()
        case "mediaInline":
            return "(an attachment)"
        case "placeholder":  # Only the editor shows it.
            return ""
    return _attribute(node, "text") or _attribute(node, "shortName") or _attribute(node, "url")


def _marked(text: str, marks: Sequence[Node]) -> str:
    """Spaces stay outside the marks, where Markdown needs them."""
    if not (words := text.strip()):
        return text
    by_kind = {mark.get("type"): mark for mark in marks}
    before, _, after = text.partition(words)
    if "code" in by_kind:
        fence, pad = _backticks(words, 1), " " * ("`" in words)
        words = f"{fence}{pad}{words}{pad}{fence}"
    else:
        words = keeping_tags(words)
    for kind, sign in _MARKS.items():
        words = f"{sign}{words}{sign}" if kind in by_kind else words
    if (target := _attribute(by_kind.get("link", {}), "href")) and target != words:
        words = f"[{words}]({target.replace(' ', '%20').replace('(', '%28').replace(')', '%29')})"
    return before + words + after


def _backticks(code: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", code))])
