"""The merge queues, as the board and an item's page show them."""

from dataclasses import dataclass

from the_loop.dashboard.visit import Visit
from the_loop.store.reader import Card

MOST_SHOWN = 20


@dataclass(frozen=True)
class Queue:
    repository: str
    base: str
    count: int
    cards: list[Card]  # In the order that they merge.


def merge_queues(visit: Visit) -> list[Queue]:
    queues = []
    for name in visit.boards.queue_names():
        if refs := in_line(visit, name):
            repository, _, base = name.rpartition(" ")
            cards = map(visit.boards.card, refs[:MOST_SHOWN])
            queues.append(Queue(repository, base, len(refs), list(filter(None, cards))))
    return queues


def in_line(visit: Visit, queue: str) -> list[str]:
    return [entry.item for entry in visit.backend.engine.store.queue(queue) if entry.ready]
