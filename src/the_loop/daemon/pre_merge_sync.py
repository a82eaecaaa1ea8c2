"""A merge cannot be undone, so all that people have said is read, and decided, before each attempt at one."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from the_loop.core.model.effects import Merge
from the_loop.core.model.events import Event, MergeAnswered
from the_loop.core.model.ports import Attempt, Performer, Refused, Retry
from the_loop.engine.engine import Engine

# Stores all that a surface has for an item and has not yet passed on, or raises.
CatchUp = Callable[[str], Awaitable[None]]


class PreMergeSync:
    """The rules withdraw the merge as soon as its verdict changes, so one that is still queued afterwards is wanted."""

    def __init__(self, engine: Engine, forge: Performer[Merge], surfaces: Mapping[str, CatchUp]) -> None:
        self._engine, self._forge, self._surfaces = engine, forge, surfaces

    async def perform(self, effect: Merge, attempt: Attempt) -> Sequence[Event]:
        for surface, catch_up in self._surfaces.items():
            try:
                for item in (*effect.along_with, attempt.item):
                    for subject in self._threads_of(item) if surface == "slack" else (item,):
                        await catch_up(subject)
            except (Retry, Refused) as error:
                if not (surface == "slack" and effect.without_chat):
                    return [MergeAnswered(effect.ref, "unread", str(error), surface)]
        await self._all_decided()
        if effect.along_with:  # One of them that has left the queue says so in a message of its own.
            await self._all_decided()
        for item in (*effect.along_with, attempt.item):
            if doubt := self._engine.config_doubt(item):
                return [MergeAnswered(effect.ref, "unread", doubt, "config")]
        queued = self._engine.store.head_of(attempt.item, effect.lane)
        wanted = queued and queued.key == attempt.key and self._engine.store.item(attempt.item)
        return await self._forge.perform(effect, attempt) if wanted else []

    def _threads_of(self, ref: str) -> list[str]:
        """A pull request that was once an item has a thread of its own, and what is said there goes to its ticket."""
        store = self._engine.store
        pulls = [linked.pull.ref for linked in item.pulls] if (item := store.item(ref)) else []
        return [ref, *(pull for pull in pulls if pull != ref and store.item(pull))]

    async def _all_decided(self) -> None:
        """Only what waits now, since a busy inbox may never be empty."""
        store = self._engine.store
        last = store.last_received()
        while any(row.id <= last for row in store.waiting(1)):
            await self._engine.next_decision().wait()
