"""What the pages draw: an item's way through its graph, the board's columns, and the charts."""

import math
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from the_loop.core.decision import day_of
from the_loop.core.model.item import Item
from the_loop.process.graph import COMPLETE, Graph, Node
from the_loop.store.reader import Reader
from the_loop.wire import Day

DAYS = 30


@dataclass(frozen=True)
class Step:
    node: Node
    state: str  # done, current, ahead or skipped.
    visits: int


def steps(item: Item, graph: Graph) -> list[Step]:
    """An escalated item is drawn where it got stuck, and an ended one where it last was."""
    chain = graph.chain()
    order = [node.id for node in chain]
    walked = {node.id for node in graph.path(item.run.selections.skipped, item.run.selections.opted_in)}
    visits = Counter(transition.node for transition in item.run.transitions)
    been = [*(transition.node for transition in item.run.transitions), item.node]
    here = next((order.index(node) for node in reversed(been) if node in order), -1)

    def state(index: int, node: Node) -> str:
        if index == here:
            return "done" if item.ended and node.id == COMPLETE else "current"
        if index < here:
            return "done" if visits[node.id] else "skipped"
        return "ahead" if node.id in walked else "skipped"

    drawn = [Step(node, state(index, node), visits[node.id]) for index, node in enumerate(chain)]
    return [step for step in drawn if not (step.node.opt_in and step.state == "skipped")]


def in_process_order(nodes: Iterable[str], graphs: Iterable[Graph]) -> list[str]:
    """Graph by graph, the longest first. Items that have not begun come before all, and escalated ones after."""
    chains = sorted((graph.chain() for graph in graphs), key=len, reverse=True)
    order = ["", *(node.id for chain in chains for node in chain if node.id != COMPLETE), COMPLETE]
    return sorted(nodes, key=lambda node: order.index(node) if node in order else len(order))


def recent_days(reader: Reader, now: float) -> list[Day]:
    """Oldest first, with the days on which nothing ran."""
    used = {day: (tokens, cached, cost) for day, tokens, cached, cost in reader.usage_by_day(DAYS, 0)}
    days = range(day_of(now) - DAYS + 1, day_of(now) + 1)
    return [Day(time.strftime("%-d %b", time.gmtime(day * 86_400)), *used.get(day, (0, 0, 0.0))) for day in days]


def axis_top(highest: int) -> int:
    """A round figure with a round half, at or above the highest."""
    unit: int = 10 ** int(math.log10(max(10, highest)))
    return next(factor * unit for factor in (1, 2, 3, 4, 6, 8, 10) if factor * unit >= highest)
