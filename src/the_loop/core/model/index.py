"""What the store indexes about an item: what leads to it, and its claim on a place for an agent."""

from typing import Literal

from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.process.graph import COMPLETE

Place = Literal["wanted", "held", "spare", "leaving"]


def blocking(ticket: str) -> str:
    """The subject that leads to the items which a ticket blocks."""
    return f"blocks:{ticket}"


def links(item: Item) -> dict[str, bool]:
    """The subjects that lead to the item, and whether each is a pull request that awaits reviews or checks."""
    subjects = {f"slack:{item.conversation.room.channel}": False} if item.conversation.room else {}
    subjects |= dict.fromkeys(map(blocking, item.run.backlog.blockers if item.run.backlog else ()), False)
    for linked in item.pulls:
        pull = linked.pull
        live = pull.state == "open" and not item.ended and refs.can(pull.ref).hosted
        subjects[pull.ref] = live and (item.gate is not None or pull.checks != "green")
        if live:
            subjects[f"commit:{pull.head}"] = False
    return subjects


def place(item: Item) -> tuple[Place | None, float]:
    """The item's claim, and its rank among like claims. An agent that owes only its summary goes first."""
    session = item.agent
    if session.state == "off":
        return None, 0
    if session.state == "queued":
        return "wanted", -1 / session.since if item.node == COMPLETE else _rank(item)
    if session.state == "stopping":
        return "leaving", 0
    return ("spare", session.since) if "park" in item.deadlines else ("held", 0)


def _rank(item: Item) -> float:
    """Work that has begun goes on before any more begins. New work goes by priority, then by age."""
    if not (item.run.backlog and item.ticket):
        return item.agent.since
    return item.ticket.priority * 1e10 + (item.ticket.created or item.created) + refs.number_of(item.ref) % 10**6 / 1e6
