"""The two files that the daemon keeps in an item's spec folder, for people and CI."""

import json
import re
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from the_loop.process.artifacts import filler
from the_loop.process.graph import Node
from the_loop.process.state import LOG_FILE, STATE_FILE, WorkItemState

_CELL_LIMIT, _LINE_WIDTH = 300, 80


def files(state: WorkItemState) -> dict[str, str]:
    bare = replace(state, graph=replace(state.graph, nodes=tuple(map(_without_prompts, state.graph.nodes))))
    return {STATE_FILE: _json(msgspec.to_builtins(bare)) + "\n", LOG_FILE: as_written(_log(state))}


def _without_prompts(node: Node) -> Node:
    """A template stays only if `check` needs its words to tell it from real content."""
    documents = tuple(
        one if filler(one) else replace(one, template="", alternative_template="") for one in node.documents
    )
    return replace(
        node, title="", gives="", sets=(), assignment="", critic="", records_results=False, documents=documents
    )


def _json(value: object, lead: str = "", trail: str = "", indent: str = "") -> str:
    """As Prettier would leave it, since a project's tests may run that over every file."""
    line = f"{indent}{lead}{_inline(value)}{trail}"
    if not isinstance(value, dict | list | tuple) or not value or (len(line) <= _LINE_WIDTH and not _must_break(value)):
        return line
    entries = (
        [(f"{_inline(key)}: ", one) for key, one in value.items()]
        if isinstance(value, dict)
        else [("", one) for one in value]
    )
    rows = [
        _json(one, key, "," * (number < len(entries)), f"{indent}  ") for number, (key, one) in enumerate(entries, 1)
    ]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return "\n".join([f"{indent}{lead}{opening}", *rows, f"{indent}{closing}{trail}"])


def _inline(value: object) -> str:
    if isinstance(value, dict) and value:
        return "{ " + ", ".join(f"{_inline(key)}: {_inline(one)}" for key, one in value.items()) + " }"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list | tuple) else json.dumps(value)


def _must_break(value: object) -> bool:
    """Prettier gives each of several objects a line of its own, and so breaks all that holds them."""
    if isinstance(value, dict):
        return any(map(_must_break, value.values()))
    if not isinstance(value, list | tuple):
        return False
    return (len(value) > 1 and all(isinstance(one, dict) and len(one) > 1 for one in value)) or any(
        map(_must_break, value)
    )


def as_written(markdown: str) -> str:
    """Prettier would pad its tables and reflow other people's words."""
    text = markdown.strip().replace("prettier-ignore-end", "prettier-ignore")
    return f"<!-- prettier-ignore-start -->\n\n{text}\n\n<!-- prettier-ignore-end -->\n"


def _log(state: WorkItemState) -> str:
    transitions = [(step.at, step.node, step.how, step.by, step.note) for step in state.transitions]
    pulls = [(pull.ref.removeprefix("github:"), pull.scope, pull.state) for pull in state.pull_requests]
    approvals = []
    for approval in state.approvals:
        covered = ", ".join(f"{name} at {hash[:12]}" for name, hash in (approval.documents | approval.commits).items())
        approvals.append((approval.at, approval.node, approval.by, covered.replace("github:", "")))
    runs = [(run.command, run.commit[:12], "passed" if run.passed else "failed") for run in state.test_runs]
    parts = [
        f"# Execution log: {state.work_item}",
        f"the-loop writes this file as `{state.ref}` moves through `{state.graph.name}`. Edits are overwritten.",
        _table("Phase transitions", ("When", "Entered", "How", "By", "Note"), transitions),
        _table("Pull requests", ("PR", "Scope", "Status"), pulls),
        _table("Approvals", ("When", "Gate", "By", "Covers"), approvals),
        _table("Test runs", ("Command", "Commit", "Result"), runs),
    ]
    return "\n\n".join(parts) + "\n"


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"## {title}", "", *lines])


def _cell(text: str) -> str:
    """People's notes and titles stay text."""
    line = "".join(filter(str.isprintable, " ".join(text[:_CELL_LIMIT].split())))
    return re.sub(r"[\\|<\[`*]", r"\\\g<0>", line)
