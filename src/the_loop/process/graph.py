"""A process graph, as an item keeps it."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

COMPLETE, ESCALATED, CLEANUP = "complete", "escalated", "cleanup"


class Shape(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Document(Shape, frozen=True):
    path: str  # Inside the item's spec folder.


class Node(Shape, frozen=True):
    """An agent works at `work`, people choose at `selection` and approve at `gate`, and `wait` lasts until a close."""

    id: str
    kind: Literal["selection", "work", "gate", "wait", "terminal"] = "work"
    title: str = ""
    next: str = ""
    protected: bool = False

    documents: tuple[Document, ...] = ()
    commands: tuple[str, ...] = ()
    tests: bool = False  # The repository's `testCommand` passes.
    pull_request: bool = False  # Every change is committed and on a pull request.
    or_summary: bool = False  # With `pull_request`: work that changes nothing passes with a summary.
    summary: bool = False  # The claim carries a summary, which is posted.
    briefing: bool = False  # Each pull request has a briefing.
    critic: str = ""  # What the daemon's critic is asked to look for.

    approves: tuple[str, ...] = ()  # The nodes whose documents a gate judges.
    approves_commits: bool = False
    on_changes: str = ""

    assignment: str = ""


class Graph(Shape, frozen=True):
    """The first node is the start. Every graph has the terminal nodes `complete`, `escalated` and `cleanup`."""

    name: str
    nodes: tuple[Node, ...]
    exports: bool = False  # The state file and the execution log are kept in the spec folder.
    pushes: bool = True
    merges: bool = True

    def find(self, node_id: str) -> Node | None:
        return next((node for node in self.nodes if node.id == node_id), None)

    def node(self, node_id: str) -> Node:
        return next(node for node in self.nodes if node.id == node_id)

    def path(self, skipped: Collection[str] = (), opted_in: Collection[str] = ()) -> list[Node]:
        """The nodes that an item with these selections walks, in order, ending with `complete`."""
        raise NotImplementedError
