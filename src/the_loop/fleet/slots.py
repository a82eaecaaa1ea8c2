"""Places for agents, counted by machine: `routing.maxSessions` on the coordinator, and each worker's own."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable

from the_loop.core.model import refs
from the_loop.core.model.events import Event, SlotNeeded, SlotOffered
from the_loop.core.model.settings import Settings
from the_loop.fleet.roster import Roster
from the_loop.store.views import Views
from the_loop.store.writer import Store

HERE = ""
Claims = defaultdict[str, list[str]]  # Items by their kind of claim, first in line first.


class Slots:
    def __init__(self, store: Store, roster: Roster, settings: Callable[[], Settings]) -> None:
        self._store, self._roster, self._settings = store, roster, settings
        self.seeking: dict[str, frozenset[str]] = {}  # Items on a shared queue, and the labels that they need.
        self.promised: dict[str, str] = {}  # Items whose worker is not yet on disk.
        self._roomy: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    def allot(self) -> list[tuple[str, Event]]:
        """Give free places to those that wait, and ask idle agents to leave for the rest, new items included."""
        machines, homeless = self._claims()
        events: list[tuple[str, Event]] = [(ref, SlotOffered()) for ref in homeless]  # They queue in Temporal.
        needs = Counter(labels for ref, labels in self.seeking.items() if ref not in self.promised)
        left = {}
        for name in {HERE, *self._roster.members, *machines}:
            claims, room = machines[name], self._room(name, machines[name])
            events += [(ref, SlotOffered()) for ref in claims["wanted"][: max(0, room + len(claims["wanted"]))]]
            left[name] = room + len(claims["leaving"])
            (self._roomy[name].set if self._is_open(name) and room > 0 else self._roomy[name].clear)()
        for labels, count in needs.items():
            able = [name for name, member in self._roster.members.items() if member.takes(labels)]
            for _ in range(count):
                # Room that is free comes before room that an idle agent would have to make.
                willing = (name for name in able if left[name] + len(machines[name]["spare"]) > 0)
                if (name := max(willing, key=left.__getitem__, default=HERE)) == HERE:
                    break
                left[name] -= 1
        for name, room in left.items():
            events += [(ref, SlotNeeded()) for ref in machines[name]["spare"][: max(0, -room)]]
        return events

    def has_room(self, worker: str) -> bool:
        return self._is_open(worker) and self._room(worker, self._claims()[0][worker]) > 0

    async def await_room(self, worker: str, seconds: float) -> bool:
        if not self.has_room(worker):
            self._roomy[worker].clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._roomy[worker].wait()
        return self.has_room(worker)

    def _is_open(self, name: str) -> bool:
        return name in self._roster.members and self._roster.members[name].takes(frozenset())

    def _room(self, name: str, claims: Claims) -> int:
        """What is left once all that wait here have their places. It may be less than nothing."""
        member = self._roster.members.get(name)
        # Where a removed worker's items still ask for places, they get them, and fail with the reason.
        places = member.profile.places if member else self._settings().routing.max_sessions
        return places - sum(map(len, claims.values()))

    def _claims(self) -> tuple[defaultdict[str, Claims], list[str]]:
        """Claims by machine, and the items that want a place and have no machine."""
        machines: defaultdict[str, Claims] = defaultdict(lambda: defaultdict(list))
        homeless = []
        for ref, stored, place, agent in Views(self._store).claims_on_slots():
            worker = stored or self.promised.get(ref, HERE)
            if worker or agent not in ("queued", "placed") or self._stays_here(ref):
                machines[worker][place].append(ref)
            elif agent == "queued":
                homeless.append(ref)
        return machines, homeless

    def _stays_here(self, ref: str) -> bool:
        """A local ticket does, and so does an item that had its checkout here before there was a fleet."""
        item = None if ref in self.seeking else self._store.item(ref)
        return item is not None and (not refs.can(ref).hosted or item.workspace.state in ("ready", "kept"))
