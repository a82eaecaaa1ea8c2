"""Finds a graph by name, fills in its defaults and refuses one that an item could not finish."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from types import MappingProxyType

from msgspec.structs import replace

from the_loop.errors import UsageError
from the_loop.process.graph import CLEANUP, COMPLETE, ESCALATED, Graph, Node
from the_loop.process.state import LOG_FILE

WORK_ITEM_LOOP = "pdlc-work-item-loop"
MAX_NODES = 60

_BUILT_IN = Path(__file__).with_name("graphs")
_TERMINALS = (COMPLETE, ESCALATED, CLEANUP)
_NO_GRAPHS: Mapping[str, str] = MappingProxyType({})
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_NAME_RULE = "must start with a letter and hold at most 40 letters, digits and hyphens"
_CLAUSE_WORDS = ("with", "without", "and", "phase", "phases", "please", "thanks")
_DOCUMENT = re.compile(r"(?:\w[\w.-]*/){0,4}\w[\w.-]*\.md", re.ASCII)
_DECLARED_NAME = re.compile(r"""^\W?name["']?\s*:\s*["']?([\w-]+)""", re.MULTILINE | re.IGNORECASE)


def load(name: str, custom: Mapping[str, str] = _NO_GRAPHS) -> Graph:
    """`custom` holds YAML text by file name. A custom graph wins over the built-in one of the same name."""
    from the_loop.process.yaml_file import nearest

    name = name.strip().lower()
    files = [file for file, text in custom.items() if _name_of(file, text) == name]
    if len({custom[file] for file in files}) > 1:
        raise UsageError(f"{' and '.join(files)} both define the graph `{name}`. Rename one.")
    if files:
        return read(custom[files[0]], files[0])
    if name in names():
        return _built_in(name)
    raise UsageError(f"There is no graph named {name[:60]!r}. {nearest(name, names(custom))}")


def names(custom: Mapping[str, str] = _NO_GRAPHS) -> list[str]:
    built_in = {path.stem for path in _BUILT_IN.glob("*.yaml")}
    return sorted(built_in | {_name_of(file, text) for file, text in custom.items()})


def read(text: str, where: str) -> Graph:
    """One graph file, checked."""
    from the_loop.process.yaml_file import parse

    graph = parse(text, Graph, where)
    if not 0 < sum(node.id.lower() not in _TERMINALS for node in graph.nodes) <= MAX_NODES:
        raise UsageError(f"{where}: `nodes` must list between 1 and {MAX_NODES} phases.")
    if not _NAME.fullmatch(graph.name.lower()):
        raise UsageError(f"{where}: `name` {_NAME_RULE}.")
    graph = _with_defaults(graph)
    for node, problem in _problems(graph):
        raise UsageError(f"{where}: node {node.id[:60]!r} {problem}")
    return graph


@cache
def _built_in(name: str) -> Graph:
    return read((_BUILT_IN / f"{name}.yaml").read_text(encoding="utf-8"), f"{name}.yaml")


def _name_of(file: str, text: str) -> str:
    """A broken file still has a name, so that asking for it shows its fault and never a built-in in its place."""
    from the_loop.process.yaml_file import parse

    try:
        return parse(text, Graph, file).name.lower()
    except UsageError:
        declared = _DECLARED_NAME.search(text)
        return (declared[1] if declared else PurePosixPath(file).stem).lower()


def _with_defaults(graph: Graph) -> Graph:
    written = [_lowered(node) for node in graph.nodes]
    phases = [node for node in written if node.id not in _TERMINALS]
    following = [node.id for node in phases[1:]] + [COMPLETE]
    ends = [replace(node, kind="terminal") for node in written if node.id in _TERMINALS]
    ends += [Node(name, "terminal") for name in _TERMINALS if all(node.id != name for node in ends)]
    nodes = [replace(node, next=node.next or after) for node, after in zip(phases, following, strict=True)]
    graph = replace(graph, name=graph.name.lower(), nodes=(*nodes, *ends))
    return replace(graph, nodes=tuple(_with_way_back(graph, node) for node in graph.nodes))


def _lowered(node: Node) -> Node:
    def lower(ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(str.lower, ids))

    node = replace(node, id=node.id.lower(), next=node.next.lower(), on_changes=node.on_changes.lower())
    return replace(node, approves=lower(node.approves), needs=lower(node.needs), sets=lower(node.sets))


def _with_way_back(graph: Graph, node: Node) -> Node:
    if node.kind != "gate" or node.on_changes:
        return node
    return replace(node, on_changes=next((other.id for other in _judged(node, graph.chain())), ""))


def _judged(gate: Node, nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if (node.pull_request if gate.approves_commits else node.id in gate.approves)]


def _problems(graph: Graph) -> Iterator[tuple[Node, str]]:
    """Each check may rely on those before it, because only the first problem is read."""
    from the_loop.process.yaml_file import nearest

    ids = [node.id for node in graph.nodes]
    for node in graph.nodes:
        if ids.count(node.id) > 1:
            yield node, "is defined twice. Give each node its own id."
        for name in (node.id, *node.sets):
            if not _NAME.fullmatch(name) or name in _CLAUSE_WORDS:
                yield node, f"cannot use the name {name[:60]!r}: it {_NAME_RULE}, and not be a word of `execute`."
        if clash := set(node.sets) & set(ids):
            yield node, f"is in the set `{min(clash)}`, which is also a node. Rename one."
        for target in filter(None, (node.next, node.on_changes, *node.approves, *node.needs)):
            if target not in ids:
                yield node, f"names {target[:60]!r}, which is not a node. {nearest(target, ids)}"
        yield from ((node, problem) for problem in _kind_problems(graph, node))
        yield from ((node, problem) for problem in _document_problems(node))
    chain = graph.chain()
    if chain[-1].id != COMPLETE:
        last = chain[-2] if chain[-1].kind == "terminal" else chain[-1]
        yield last, f"is a dead end: `next: {last.next}` never leads to `complete`. Point it onward."
    for node in graph.nodes:
        if node.kind != "terminal" and node not in chain:
            yield node, "is unreachable: no `next` leads to it from the first node. Link it or remove it."
    for index, node in enumerate(chain):
        yield from ((node, problem) for problem in _order_problems(graph, node, chain[:index]))


def _kind_problems(graph: Graph, node: Node) -> Iterator[str]:
    demands = (node.documents, node.commands, node.tests, node.pull_request, node.summary, node.briefing, node.critic)
    if node.kind == "terminal" and (node.id not in _TERMINALS or node.next):
        yield f"is a dead end: only {', '.join(_TERMINALS)} are terminal, and they have no `next`."
    if node.kind == "selection" and node is not graph.nodes[0]:
        yield "is a selection, which must be the first node. Move it."
    if node.kind != "work" and any(demands):
        yield f"is a {node.kind}, so it cannot demand documents, commands or other work. Put those on a work node."
    if node.kind != "gate" and (node.approves or node.approves_commits or node.on_changes):
        yield "has `approves`, `approvesCommits` or `onChanges`, but is no gate. Add `kind: gate`."
    if node.kind == "gate" and not (node.approves or node.approves_commits):
        yield "is a gate with nothing to judge. Add `approves: [NODE]` or `approvesCommits: true`."
    if node.kind == "wait" and node.next != COMPLETE:
        yield "waits until the item is closed, so it must be the last node."
    if node.or_summary and not node.pull_request:
        yield "has `orSummary` without `pullRequest`. Add that, or use `summary`."
    if (node.pull_request or node.briefing) and not graph.pushes:
        yield "needs a pull request, but the graph has `pushes: false`. Remove one of the two."
    if node.protected and (node.unticked or node.opt_in or node.sets or node.needs):
        yield "is protected, so it always runs. Remove `unticked`, `optIn`, `sets` and `needs`."
    if (node.unticked or node.opt_in) and graph.nodes[0].kind != "selection":
        yield "is optional, but nobody is asked. Start the graph with a node of `kind: selection`."


def _document_problems(node: Node) -> Iterator[str]:
    for document in node.documents:
        for path in document.paths:
            if not _DOCUMENT.fullmatch(path):
                yield f"names the document {path[:80]!r}. Use a relative path inside the spec folder, ending in .md."
            if path == LOG_FILE:
                yield f"names {path}, which the daemon writes. Choose another name."


def _order_problems(graph: Graph, node: Node, before: list[Node]) -> Iterator[str]:
    earlier = {other.id: other for other in before if other.kind == "work"}
    for target in filter(None, (*node.approves, *node.needs, node.on_changes)):
        if target not in earlier:
            yield f"names `{target}`, which is not a work node before it. Name one that is."
    if empty := [target for target in node.approves if not earlier[target].documents]:
        yield f"is a gate with nothing to judge: `{empty[0]}` has no `documents`. Add some, or use `approvesCommits`."
    if node.approves_commits and not any(other.pull_request for other in before):
        yield "is a gate with nothing to judge: no node before it has `pullRequest: true`. Add that."
    if node.kind != "gate" or graph.nodes[0].kind != "selection":
        return
    judged = _judged(node, before)
    if (node.protected or node.approves_commits) and not any(other.protected for other in judged):
        yield f"could be left with nothing to judge, since `{judged[0].id}` can be skipped. Mark that `protected`."
