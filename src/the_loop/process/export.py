"""The two files that the daemon keeps in an item's spec folder, for people and CI."""

import re
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from the_loop.process.artifacts import filler
from the_loop.process.graph import Node
from the_loop.process.state import LOG_FILE, STATE_FILE, WorkItemState

_CELL_LIMIT = 300


def files(state: WorkItemState) -> dict[str, str]:
    bare = replace(state, graph=replace(state.graph, nodes=tuple(map(_without_prompts, state.graph.nodes))))
    return {STATE_FILE: msgspec.json.format(msgspec.json.encode(bare)).decode() + "\n", LOG_FILE: _log(state)}


def _without_prompts(node: Node) -> Node:
    """A template stays only if `check` needs its words to tell it from real content."""
    documents = (
        document if filler(document.template) else replace(document, template="") for document in node.documents
    )
    return replace(node, assignment="", critic="", documents=tuple(documents))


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
