"""The answer of `check`: where an item stands, and whether everything up to there holds."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from the_loop.process import artifacts
from the_loop.process.artifacts import Problem
from the_loop.process.files import SPECS, read_documents, read_state, spec_folder
from the_loop.process.graph import ESCALATED, Node
from the_loop.process.state import (
    FORMAT_VERSION,
    STATE_FILE,
    Approval,
    Ended,
    Outcome,
    Record,
    Selections,
    Terminal,
    WorkItemState,
)

# An agent can fix a `block`. Only a person can end a `wait`. A `pending` node lies beyond the current one.
Status = Literal["pass", "block", "wait", "skip", "pending"]


class NodeReport(Record, frozen=True):
    node: str
    status: Status
    problems: tuple[Problem, ...] = ()  # Files are relative to the repository's root.
    approvals: tuple[Approval, ...] = ()


class Archived(Record, frozen=True):
    ref: str
    outcome: Outcome
    detail: Literal["recorded", "unavailable"]
    state: str
    reason: str
    at: str
    actor: str
    terminal: Terminal | None


class Report(Record, frozen=True):
    work_item: str
    current_node: str
    pointer: str  # The recorded position. With `recompute`, `current_node` may differ from it.
    ok: bool
    parked: str | None
    nodes: tuple[NodeReport, ...]
    state_path: str
    state_found: bool
    archived: Archived | UnsetType = UNSET


def check(root: Path, item_id: str, recompute: bool = False) -> Report:
    """Judge a spec folder. One without a state file is held to the default process, from its files alone."""
    folder = spec_folder(root, item_id)
    recorded = read_state(folder)
    state = replace(recorded, work_item=item_id) if recorded else _unrecorded(folder, item_id)
    files = read_documents(folder, state.graph)
    return report(
        state, files, str(folder / STATE_FILE), recorded is not None, recompute, str(folder.parent.relative_to(root))
    )


def report(
    state: WorkItemState,
    files: Mapping[str, str],
    state_path: str,
    state_found: bool,
    recompute: bool = False,
    specs: str = SPECS,
) -> Report:
    path = state.graph.path(state.selections.skipped, state.selections.opted_in)
    reached = _reached(state, path)
    derive = recompute or not state.current_node
    considered = path if derive else path[: reached + 1]
    verdicts = [_verdict(state, node, files, index < reached, specs) for index, node in enumerate(considered)]
    current = state.current_node
    if derive:
        verdicts = verdicts[: _derived(state, path, verdicts, files) + 1]
        current = verdicts[-1].node
    judged = {verdict.node: verdict for verdict in verdicts}
    nodes = tuple(
        judged.get(node.id) or NodeReport(node.id, "pending" if node in path else "skip")
        for node in state.graph.chain()
    )
    waiting = verdicts[-1].problems[0].message if verdicts[-1].status == "wait" else None
    escalated = "Escalated: a person decides how it goes on." if state.current_node == ESCALATED else None
    ok = not escalated and all(verdict.status == "pass" for verdict in verdicts)
    parked = state.parked or escalated or waiting
    return Report(state.work_item, current, state.current_node, ok, parked, nodes, state_path, state_found)


def archived(ref: str, ended: Ended, state_path: str) -> Report:
    terminal = ended.terminal
    number = ref.replace("#", ":").rpartition(":")[2]
    item_id = terminal.work_item if terminal else f"{'local' if ref.startswith('local:') else 'issue'}-{number}"
    node = terminal.node if terminal else ""
    detail: Literal["recorded", "unavailable"] = "recorded" if terminal else "unavailable"
    record = Archived(ref, ended.outcome, detail, ended.state, ended.reason, ended.at, ended.actor, terminal)
    return Report(item_id, node, node, ended.outcome == "completed", None, (), state_path, False, record)


def fails(report: Report, fail_on: str) -> bool:
    """`block` fails only on what an agent could fix; `unmet` fails on anything that does not hold."""
    return any(node.status == "block" for node in report.nodes) if fail_on == "block" else not report.ok


def _unrecorded(folder: Path, item_id: str) -> WorkItemState:
    """An optional phase counts as chosen where its document exists."""
    from the_loop.process import catalog

    graph = catalog.load(catalog.WORK_ITEM_LOOP)
    written = [node.id for node in graph.nodes if any((folder / doc.path).exists() for doc in node.documents)]
    skipped = tuple(node.id for node in graph.nodes if node.unticked and node.id not in written)
    return WorkItemState(FORMAT_VERSION, item_id, "", graph, "", Selections(skipped, opted_in=tuple(written)))


def _reached(state: WorkItemState, path: list[Node]) -> int:
    """The pointer's place on the path. From off the path, as at `escalated`, it is the last place that it had."""
    places = {node.id: index for index, node in enumerate(path)}
    visited = [state.current_node, *(transition.node for transition in reversed(state.transitions))]
    return next((places[node] for node in visited if node in places), 0)


def _derived(state: WorkItemState, path: list[Node], verdicts: list[NodeReport], files: Mapping[str, str]) -> int:
    """The first node that does not hold. Where nothing records approvals, later work shows that a gate is behind."""
    for index, verdict in enumerate(verdicts):
        later = (name for node in path[index + 1 :] for document in node.documents for name in document.paths)
        if verdict.status == "block" or (verdict.status == "wait" and (state.current_node or not files.keys() & later)):
            return index
    return len(verdicts) - 1


def _verdict(state: WorkItemState, node: Node, files: Mapping[str, str], passed: bool, specs: str) -> NodeReport:
    folder = f"{specs}/{state.work_item}"
    if node.kind == "gate":
        approvals = tuple(approval for approval in state.approvals if approval.node == node.id)
        if approvals:
            return NodeReport(node.id, "pass", approvals=approvals)
        unrecorded = passed or not state.current_node
        return _waits(node, "No approval is recorded." if unrecorded else "Waiting for a person to approve.")
    if node.kind == "selection" and state.current_node == node.id:
        return _waits(node, "Waiting for a person to choose the phases.")
    if node.kind == "wait" and not passed:
        return _waits(node, "Waiting for follow-ups, until the item is closed.")
    found = artifacts.problems(state.graph, node, files, state.selections)
    if state.current_node and not passed:
        found += [Problem(message, STATE_FILE) for message in _unrecorded_work(state, node)]
    problems = tuple(replace(problem, file=f"{folder}/{problem.file}") for problem in found)
    return NodeReport(node.id, "block" if problems else "pass", problems)


def _waits(node: Node, message: str) -> NodeReport:
    return NodeReport(node.id, "wait", (Problem(message),))


def _unrecorded_work(state: WorkItemState, node: Node) -> Iterator[str]:
    """What only the daemon can judge is taken from its record: `check` runs nothing."""
    last_runs = {run.command: run for run in state.test_runs}
    others = {command for other in state.graph.nodes for command in other.commands}
    for run in last_runs.values():
        if not run.passed and (run.command in node.commands or (node.tests and run.command not in others)):
            yield f"`{run.command}` failed at {run.commit[:12]}. Fix it and claim again."
    yield from (f"No run of `{command}` is recorded." for command in node.commands if command not in last_runs)
    if node.pull_request and not state.pull_requests:
        yield "No pull request is recorded. Open one with `the-loop pr create`."
    if node.summary:
        yield "No summary is recorded. Claim the phase with `--summary`."
    for pull in state.pull_requests:
        if node.briefing and pull.state == "open" and not pull.briefed:
            yield f"{pull.ref} has no briefing. Post one with `the-loop pr brief`."
