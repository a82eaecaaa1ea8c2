"""Asks each worker after its agents. A worker whose rounds time out in Temporal is unreachable."""

import asyncio
import contextlib

from the_loop.core.model import refs
from the_loop.core.model.effects import Probe
from the_loop.core.model.events import Probed, WorkerSeen
from the_loop.core.model.ports import Refused, Retry
from the_loop.engine.allowed_hosts import probes
from the_loop.fleet.coordinator import Coordinator
from the_loop.fleet.link import Silent
from the_loop.fleet.protocol import Round

INTERVAL = 3.0
MISSES = 2  # One may be Temporal's own restart.


class HealthChecks:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._engine, self._roster = coordinator, coordinator.engine, coordinator.roster

    async def run(self) -> None:
        watched: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                for name, member in self._roster.members.items():
                    if member.profile.machine and (name not in watched or watched[name].done()):
                        watched[name] = group.create_task(self._watch(name))
                if all(task.done() for task in watched.values()):  # Otherwise the rounds say how Temporal is.
                    self._engine.report("fleet", self._coordinator.link.problem)
                self._report_unserved()
                await asyncio.sleep(0.5)

    async def _watch(self, name: str) -> None:
        coordinator, heard, misses = self._coordinator, "", 0
        told: bool | None = None
        while member := self._roster.members.get(name):
            asked = Round(self._expected(name), coordinator.queues_for(member), heard)
            try:
                key, report = await coordinator.link.round(
                    name, asked, coordinator.fleet.unreachable_after_seconds / MISSES
                )
                await self._store(name, report.found)
                heard, misses = key, 0
                self._engine.report(f"worker {name}", " ".join(report.troubles) or None)
            except (Silent, Refused):
                misses += 1
            except Retry as problem:  # The fault is not the worker's, so its items are not marked.
                self._engine.report("fleet", str(problem))
                await asyncio.sleep(1)
                continue
            self._engine.report("fleet", None)
            if name in self._roster.members and (misses == 0 or misses >= MISSES) and told != (misses == 0):
                with contextlib.suppress(Retry):
                    await self._tell(name, reachable=misses == 0)
                    told = misses == 0
            await asyncio.sleep(0.2 if misses else INTERVAL)
        self._engine.report(f"worker {name}", None)

    def _expected(self, name: str) -> list[Probe]:
        items = map(self._engine.store.item, self._coordinator.views.placed_on(name))
        return probes(items, self._engine.settings(), self._engine.store)

    async def _store(self, name: str, found: dict[str, Probed]) -> None:
        def change() -> None:
            for ref, probed in found.items():
                if (card := self._engine.store.card(ref)) and card.worker == name:
                    self._engine.receive(None, ref, probed)

        if found:
            await self._engine.commit(change)

    async def _tell(self, name: str, reachable: bool) -> None:
        def change() -> None:
            for ref in self._coordinator.views.unfinished_on(name):
                self._engine.receive(None, ref, WorkerSeen(name, reachable))

        if not reachable:
            advice = f"Start `the-loop worker` there, or move its items with `the-loop workers drain {name}`."
            self._engine.report(f"worker {name}", f"It is unreachable, and its items wait. {advice}")
        await self._roster.update(name, reachable=reachable)
        await self._engine.commit(change)
        self._engine.reshare()

    def _report_unserved(self) -> None:
        waiting = {labels: ref for ref, labels in self._coordinator.places.seeking.items()}
        unserved = [
            f"{refs.short(ref)} needs a worker with the labels {', '.join(sorted(labels))}, and none is ready."
            for labels, ref in waiting.items()
            if not any(member.takes(labels) for member in self._roster.members.values())
        ]
        self._engine.report("workers", f"{' '.join(unserved)} See `the-loop workers list`." if unserved else None)
