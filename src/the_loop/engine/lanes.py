"""Carries out the outbox: one worker for each lane of each item, for as long as that lane has effects."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.decision import Decision
from the_loop.core.model import codec
from the_loop.core.model.effects import Effect, Handover, HostEffect
from the_loop.core.model.events import EffectFailed, EffectStalled, Event
from the_loop.core.model.ports import Attempt, Performer, Refused, Retry
from the_loop.core.model.values import Message
from the_loop.core.text import envelope
from the_loop.core.text.visible import printable
from the_loop.engine.allowed_hosts import with_allowed_hosts
from the_loop.engine.engine import Engine
from the_loop.store.writer import Queued

log = logging.getLogger("the_loop")

LONGEST_BACKOFF = 30.0
SURPRISES = 4  # How often an unexpected error is tried before the effect counts as failed.
STALLED_SECONDS = 600  # After this long, people hear of work on a checkout that is still being retried.
BATCH_MESSAGES, BATCH_BYTES = 200, 40_000  # What goes to an agent at once; a longer message goes alone.


class _Tries(Struct):
    of: int  # The effect's id in the outbox.
    made: int = 0
    surprises: int = 0
    failing_since: float | None = None
    reported: bool = False


class Lanes:
    def __init__(self, engine: Engine, performer: Callable[[Effect], Performer[Any]]) -> None:
        self._engine, self._store, self._performer = engine, engine.store, performer
        self._workers: dict[tuple[str, str], asyncio.Task[None]] = {}
        # An effect from before this run may have been carried out already.
        self._inherited = self._store.last_queued()

    async def run(self) -> None:
        self._engine.on_decided = self._on_decided
        for owner, lane in self._store.busy_lanes():
            self._open(owner, lane)
        try:
            await asyncio.Event().wait()
        finally:
            self._engine.on_decided = lambda owner, decision: None
            workers = list(self._workers.values())
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    def _on_decided(self, owner: str, decision: Decision) -> None:
        for lane in decision.abandoned:
            if worker := self._workers.pop((owner, lane), None):
                worker.cancel()
                self._open(owner, lane, after=worker)
        for effect in decision.effects:
            self._open(owner, effect.lane)

    def _open(self, owner: str, lane: str, after: asyncio.Task[None] | None = None) -> None:
        if (owner, lane) not in self._workers:
            self._workers[owner, lane] = asyncio.create_task(self._work(owner, lane, after))

    async def _work(self, owner: str, lane: str, after: asyncio.Task[None] | None) -> None:
        try:
            if after:
                await asyncio.wait([after])
            tries = _Tries(0)
            while queued := self._store.head_of(owner, lane):
                tries = tries if tries.of == queued.id else _Tries(queued.id)
                tries.made += 1
                await self._attempt(owner, queued, tries)
        finally:
            if self._workers.get((owner, lane)) is asyncio.current_task():
                del self._workers[owner, lane]

    async def _attempt(self, owner: str, queued: Queued, tries: _Tries) -> None:
        attempt = Attempt(queued.key, owner, repeated=tries.made > 1 or queued.id <= self._inherited)
        results: Sequence[Event]
        try:
            effect = self._with_messages(codec.decode_effect(queued.effect))
            if isinstance(effect, HostEffect):
                effect = replace(effect, site=with_allowed_hosts(effect.site, self._engine.settings(), self._store))
            results = await self._performer(effect).perform(effect, attempt)
        except Retry as error:
            if isinstance(effect, HostEffect) and effect.lane in ("workspace", "queue"):
                await self._report_if_stalled(owner, str(error), tries)
            return await self._back_off(queued, str(error), tries.made, error.after)
        except Refused as error:
            results = [EffectFailed(queued.effect, str(error))]
        except Exception as error:
            log.exception("An effect of %s failed", owner)
            reason = f"{type(error).__name__}: {error}"
            tries.surprises += 1
            if tries.surprises < SURPRISES:
                return await self._back_off(queued, reason, tries.made, None)
            results = [EffectFailed(queued.effect, f"{reason}. `the-loop daemon logs` has the details.")]
        await self._finish(owner, queued, results)

    async def _finish(self, owner: str, queued: Queued, results: Sequence[Event]) -> None:
        def change() -> None:
            self._store.finish(queued)
            for result in results:
                self._engine.receive(None, owner, result)

        # The effect has happened, so a full disk must delay its record, not repeat it.
        while not await self._committed(change):
            await self._engine.clock.sleep(1)

    async def _report_if_stalled(self, owner: str, reason: str, tries: _Tries) -> None:
        now = self._engine.clock.now()
        tries.failing_since = now if tries.failing_since is None else tries.failing_since
        if not tries.reported and (seconds := now - tries.failing_since) >= STALLED_SECONDS:
            stalled = EffectStalled(self._engine.redactor.everything(printable(reason)), seconds)
            tries.reported = await self._committed(lambda: self._engine.receive(None, owner, stalled))

    async def _back_off(self, queued: Queued, reason: str, tries: int, after: float | None) -> None:
        reason = printable(reason)
        await self._committed(lambda: self._store.note_error(queued, self._engine.redactor.everything(reason)))
        await self._engine.clock.sleep(min(LONGEST_BACKOFF, 0.25 * 2 ** min(tries, 10)) if after is None else after)

    async def _committed(self, change: Callable[[], None]) -> bool:
        try:
            await self._engine.commit(change)
        except Retry:
            return False
        return True

    def _with_messages(self, effect: Effect) -> Effect:
        """The same effect always gets the same text, so that a host can tell a repeat."""
        if not isinstance(effect, Handover):
            return effect
        item, batch, size = effect.site.item, list[Message](), 0
        for letter in self._store.messages(item, effect.first, min(BATCH_MESSAGES, effect.through - effect.first + 1)):
            size += len(letter.text.encode())
            if batch and size > BATCH_BYTES:
                break
            batch.append(Message(letter.number, letter.sender, letter.text, letter.url))
        through = batch[-1].number
        return replace(effect, through=through, text=envelope.wrap(item, effect.launch.nonce, batch, through))
