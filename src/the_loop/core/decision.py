"""What the rules are given, and what they give back."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec import Struct

from the_loop.core.model import refs
from the_loop.core.model.effects import Effect, Lane
from the_loop.core.model.events import Answer, Event
from the_loop.core.model.item import Item
from the_loop.core.model.merge import QueueEntry, QueueRecord
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Message, Usage
from the_loop.process.graph import Graph


class Facts(Struct, frozen=True):
    """All that the rules may know besides the item and the event."""

    now: float
    settings: Settings
    subject: str
    graph: Graph | None = None
    tokens_today: int = 0
    custom_graphs: Mapping[str, str] = {}  # The operator's, by file name.
    owners: Callable[[str], list[str]] = lambda subject: []
    item: Callable[[str], Item | None] = lambda ref: None
    all_paused: Callable[[], str | None] = lambda: None  # Names the pause, while all work is paused.
    queue: Callable[[str], list[QueueEntry]] = lambda name: []  # Oldest first.
    queue_record: Callable[[str], QueueRecord] = lambda name: QueueRecord()
    more_waiting: bool = False  # Another event for the subject is decided in the same commit.
    notes: Callable[[str], Mapping[str, str]] = lambda prefix: {}

    def sites(self) -> refs.Sites:
        return refs.with_named(self.settings.sites(), self.notes(refs.SITE_NOTE))


class PhaseVisit(NamedTuple):
    node: str
    seconds: float
    for_people: float = 0
    queued: float = 0  # For a slot, another ticket, checks or the merge queue.
    visits: int = 1  # 0 for the rest of a visit that an ending cut short.


class Decision(Struct):
    item: Item | None
    reason: str = ""
    effects: list[Effect] = []
    records: list[tuple[str, dict[str, object]]] = []  # For the event log.
    notices: list[str] = []  # For the daemon's own log.
    messages: list[Message] = []
    answers: dict[str, Answer] = {}  # By request key.
    sent: list[tuple[str, Event]] = []  # To other items.
    abandoned: list[Lane] = []  # Lanes whose earlier effects are no longer wanted.
    withdrawn: list[str] = []  # Slots whose effect is not to be tried again.
    queue_records: dict[str, QueueRecord] = {}
    notes: dict[str, str | None] = {}
    graph: Graph | None = None  # Newly adopted.
    spent: list[Usage] = []
    visits: list[PhaseVisit] = []


def day_of(now: float) -> int:
    return int(now // 86_400)
