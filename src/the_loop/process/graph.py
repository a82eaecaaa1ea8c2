"""A process graph, as an item keeps it."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

COMPLETE, ESCALATED, CLEANUP = "complete", "escalated", "cleanup"


class Shape(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Document(Shape, frozen=True):
    """The first node that names a path owns it. If that node is skipped, no later one demands the document."""

    path: str  # Inside the item's spec folder.
    alternatives: tuple[str, ...] = ()  # Other paths that do as well.
    sections: tuple[str, ...] = ()  # Headings that must have content; `A | B` accepts either.
    tasks: Literal["", "listed", "ticked"] = ""
    criteria: Literal["", "listed", "proved"] = ""
    results: bool = False  # Results are recorded in it later, which voids no approval.
    template: str = ""
    alternative_template: str = ""  # For the first of `alternatives`.

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, *self.alternatives)


class Node(Shape, frozen=True):
    """An agent works at `work`, people choose at `selection` and approve at `gate`, and `wait` lasts until a close."""

    id: str
    kind: Literal["selection", "work", "gate", "wait", "terminal"] = "work"
    title: str = ""
    gives: str = ""  # What people get from it, in a few words for the checklist.
    next: str = ""
    protected: bool = False
    unticked: bool = False  # Offered at selection, but not ticked.
    opt_in: bool = False  # Runs only if asked for, and is numbered last.
    sets: tuple[str, ...] = ()  # Names by which several phases are skipped together.
    needs: tuple[str, ...] = ()  # It is skipped when all of these are.

    documents: tuple[Document, ...] = ()
    commands: tuple[str, ...] = ()
    tests: bool = False  # The repository's `testCommand` passes.
    pull_request: bool = False  # Every change is committed and on a pull request.
    or_summary: bool = False  # With `pull_request`: work that changes nothing passes with a summary.
    summary: bool = False  # The claim carries a summary, which is posted.
    briefing: bool = False  # Each pull request has a briefing.
    records_results: bool = False  # The agent is asked to fill in those of earlier documents that have `results`.
    critic: str = ""  # What the daemon's critic is asked to look for.

    approves: tuple[str, ...] = ()  # The nodes whose documents a gate judges.
    approves_commits: bool = False
    on_changes: str = ""

    assignment: str = ""

    @property
    def depends_on(self) -> tuple[str, ...]:
        return self.needs or (() if self.approves_commits else self.approves)


class Graph(Shape, frozen=True):
    """The first node is the start. Every graph has the terminal nodes `complete`, `escalated` and `cleanup`."""

    name: str
    nodes: tuple[Node, ...]
    description: str = ""
    exports: bool = False  # The state file and the execution log are kept in the spec folder.
    pushes: bool = True
    merges: bool = True

    def find(self, node_id: str) -> Node | None:
        return next((node for node in self.nodes if node.id == node_id), None)

    def node(self, node_id: str) -> Node:
        return next(node for node in self.nodes if node.id == node_id)

    def chain(self) -> list[Node]:
        """Every node from the start to `complete`, whatever is selected. It stops short where the graph is broken."""
        ahead = {node.id: node for node in self.nodes}
        walked = [ahead.pop(self.nodes[0].id)]
        while walked[-1].next in ahead:
            walked.append(ahead.pop(walked[-1].next))
        return walked

    def phases(self) -> list[Node]:
        """What the checklist offers, in the order of its numbers."""
        offered = [node for node in self.chain() if node.kind not in ("selection", "terminal")]
        return sorted(offered, key=lambda node: node.opt_in)

    def path(self, skipped: Collection[str] = (), opted_in: Collection[str] = ()) -> list[Node]:
        """The nodes that an item with these selections walks, in order, ending with `complete`."""
        walked: dict[str, Node] = {}
        for node in self.chain():
            chosen = node.id in opted_in if node.opt_in else node.id not in skipped
            grounded = not node.depends_on or any(needed in walked for needed in node.depends_on)
            if node.protected or node.kind in ("selection", "terminal") or (chosen and grounded):
                walked[node.id] = node
        return list(walked.values())

    def rework(self, gate: Node, skipped: Collection[str] = (), opted_in: Collection[str] = ()) -> Node:
        """Where `changes` at a gate sends the item: its `on_changes`, or the next node that is not skipped."""
        chain = self.chain()
        onward = {node.id for node in chain[chain.index(self.node(gate.on_changes)) :]}
        return next(node for node in self.path(skipped, opted_in) if node.id in onward)
