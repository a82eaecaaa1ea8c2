"""Phases that are handed over together and passed by one claim."""

from collections.abc import Collection, Sequence

from the_loop.process.artifacts import demanded
from the_loop.process.graph import Graph, Node
from the_loop.process.state import Selections

SMALL_CHANGE = 40  # Lines added and removed, outside the spec folder, that a critic need not see again.


def starting_at(graph: Graph, node: Node, selections: Selections, critics: Collection[str]) -> Sequence[Node]:
    """The node and those that follow it with no person, and none of `critics`, in between."""
    path = graph.path(selections.skipped, selections.opted_in)
    stretch = [node]
    for following in path[path.index(node) + 1 :] if node in path and node.kind == "work" else ():
        # A posted summary belongs to one phase, so that phase has a claim of its own.
        if node.summary or following.summary or following.id in critics or not _shows(graph, following, selections):
            break
        stretch.append(following)
    return stretch


def _shows(graph: Graph, node: Node, selections: Selections) -> bool:
    """Of a phase that leaves nothing to check, only its own claim says that it was done."""
    return bool(demanded(graph, node, selections) or node.commands or node.pull_request or node.briefing)
