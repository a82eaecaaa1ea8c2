"""A graph as text or as a Mermaid flowchart."""

from the_loop.process.graph import Graph, Node


def text(graph: Graph, current: str = "") -> str:
    numbers = {node.id: str(number) for number, node in enumerate(graph.phases(), 1)}
    nodes = _shown(graph, current)
    width = max(len(node.id) for node in nodes)
    lines = [f"{graph.name}: {graph.description}" if graph.description else graph.name, ""]
    for node in nodes:
        marker = "→" if node.id == current else " "
        lines.append(f"{marker} {numbers.get(node.id, ''):>2}  {node.id:<{width}}  {passes_when(node)}".rstrip())
    return "\n".join(lines)


def mermaid(graph: Graph, current: str = "") -> str:
    nodes = _shown(graph, current)
    names = {node.id: f"n{index}" for index, node in enumerate(nodes)}  # An id such as `end` is a Mermaid keyword.
    shapes = {"gate": '{{"%s"}}', "work": '["%s"]'}
    lines = ["flowchart TD", *(names[node.id] + shapes.get(node.kind, '(["%s"])') % node.id for node in nodes)]
    for node in nodes:
        if node.next:
            lines.append(f"{names[node.id]} -->{'|approve|' if node.kind == 'gate' else ''} {names[node.next]}")
        if node.on_changes:
            lines.append(f"{names[node.id]} -.->|changes| {names[node.on_changes]}")
    lines += [f"style {names[node.id]} stroke-dasharray: 4 4" for node in nodes if node.opt_in or node.unticked]
    if current in names:
        lines.append(f"style {names[current]} stroke-width: 4px")
    return "\n    ".join(lines)


def passes_when(node: Node) -> str:
    """What a node demands, in a few words."""
    judged = [*node.approves, *(["the commits"] if node.approves_commits else [])]
    demands = {
        "a person chooses the phases": node.kind == "selection",
        "the item is closed": node.kind == "wait",
        f"a person approves {' and '.join(judged)}": node.kind == "gate",
        **{" or ".join(doc.paths) + (" ticked" if doc.tasks == "ticked" else ""): True for doc in node.documents},
        **{f"`{command}`": True for command in node.commands},
        "tests": node.tests,
        "a pull request or a summary" if node.or_summary else "a pull request": node.pull_request,
        "a summary": node.summary,
        "a briefing": node.briefing,
        "no blocking finding": bool(node.critic),
    }
    traits = {"protected": node.protected, "opt-in": node.opt_in, "starts unticked": node.unticked}
    notes = "".join(f" ({trait})" for trait, holds in traits.items() if holds)
    return (", ".join(demand for demand, holds in demands.items() if holds) + notes).strip()


def _shown(graph: Graph, current: str) -> list[Node]:
    chain = graph.chain()
    return chain + [node for node in graph.nodes if node.id == current and node not in chain]
