"""A merge cannot be undone, so whatever people have said is heard before each attempt at one."""

from collections.abc import Awaitable, Callable, Sequence

from the_loop.core.model.effects import Merge
from the_loop.core.model.events import Event
from the_loop.core.model.ports import Attempt, Performer
from the_loop.engine.engine import Engine

CatchUp = Callable[[str], Awaitable[None]]  # Stores what a surface has for an item and has not yet passed on.


class PreMergeSync:
    """After an outage or a restart, a waiting merge would otherwise race the `stop` that was typed meanwhile."""

    def __init__(self, engine: Engine, tracker: Performer[Merge], surfaces: Sequence[CatchUp]) -> None:
        self._engine, self._tracker, self._surfaces = engine, tracker, surfaces

    async def perform(self, effect: Merge, attempt: Attempt) -> Sequence[Event]:
        for catch_up in self._surfaces:
            await catch_up(attempt.item)
        await self._all_decided()
        queued = self._engine.store.head_of(attempt.item, effect.lane)
        return await self._tracker.perform(effect, attempt) if queued and queued.key == attempt.key else []

    async def _all_decided(self) -> None:
        """Only what waits now, since a busy inbox may never be empty."""
        store = self._engine.store
        last = store.last_received()
        while any(row.id <= last for row in store.waiting(1)):
            await self._engine.next_decision().wait()
