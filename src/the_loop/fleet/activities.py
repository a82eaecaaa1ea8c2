"""A worker's end of Temporal: its own queue, and the shared queues that it takes from while it has room."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    PollerBehaviorSimpleMaximum,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    Worker,
    WorkerTuner,
)

from the_loop.core.model.ports import Refused, Retry
from the_loop.fleet import protocol
from the_loop.fleet.protocol import Job, Outcome, Round
from the_loop.fleet.sealing import Seal
from the_loop.fleet.uplink import Uplink
from the_loop.fleet.worker_effects import WorkerEffects

T = TypeVar("T")

log = logging.getLogger("the_loop")

_BEAT = timedelta(seconds=2)  # Word of a cancellation comes back with a heartbeat.
_AT_ONCE = 10_000  # The coordinator bounds the work, and a message must never wait behind test runs.


class Activities:
    def __init__(self, client: Client, token: str, duties: WorkerEffects, uplink: Uplink) -> None:
        self._client, self._token, self._duties, self._uplink = client, token, duties, uplink
        self._named: asyncio.Queue[str] = asyncio.Queue()
        self._joined: set[str] = set()

    async def run(self) -> None:
        own = Worker(
            self._client,
            task_queue=protocol.own_queue(protocol.name_in(self._token)),
            activities=[self.perform, self.round],
            max_concurrent_activities=_AT_ONCE,
            max_heartbeat_throttle_interval=_BEAT,
        )
        async with asyncio.TaskGroup() as group:
            group.create_task(own.run())
            while True:
                group.create_task(self._take_from(await self._named.get()))

    async def _take_from(self, queue: str) -> None:
        unused = FixedSizeSlotSupplier(2)
        tuner = WorkerTuner.create_composite(
            activity_supplier=_Room(self._uplink),
            workflow_supplier=unused,
            local_activity_supplier=unused,
            nexus_supplier=unused,
        )
        one = PollerBehaviorSimpleMaximum(1)
        await Worker(
            self._client, task_queue=queue, activities=[self.take], tuner=tuner, activity_task_poller_behavior=one
        ).run()

    @activity.defn(name="perform")
    async def perform(self, payload: bytes) -> bytes:
        seal = Seal(self._token, _key())
        try:
            job = seal.open(payload, Job)
            return seal.close(await _attended(lambda: self._duties.perform(job, activity.info().attempt)))
        except Refused as error:
            return seal.close(Outcome(refusal=str(error)))

    @activity.defn(name="round")
    async def round(self, payload: bytes) -> bytes:
        seal = Seal(self._token, _key())

        async def report() -> bytes:
            asked = seal.open(payload, Round)
            for queue in set(asked.queues) - self._joined:
                self._joined.add(queue)
                self._named.put_nowait(queue)
            return seal.close(await self._duties.round(_key(), asked))

        try:
            return await _attended(report)
        except Refused:
            raise _again() from None

    @activity.defn(name="take")
    async def take(self, item: bytes) -> bytes:
        try:
            taking = await _attended(lambda: self._uplink.take(_key(), item.decode()))
        except Refused:
            taking = "moot"
        if taking == "declined":
            raise _again(0.5)
        return taking.encode()


class _Room(CustomSlotSupplier):
    """Lets a shared queue be polled for one item at a time, and only while the worker has a place free."""

    def __init__(self, uplink: Uplink) -> None:
        self._uplink, self._loop, self._turn = uplink, asyncio.get_running_loop(), asyncio.Semaphore()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        async with contextlib.AsyncExitStack() as undo:
            await undo.enter_async_context(self._turn)
            while not await self._uplink.has_room():
                pass
            undo.pop_all()
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        """Called on one of the SDK's threads, perhaps after the loop has closed."""
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._turn.release)


async def _attended(work: Callable[[], Awaitable[T]]) -> T:
    """Heartbeat for as long as the work takes, and leave the next try to Temporal."""

    async def beat() -> None:
        while True:
            await asyncio.sleep(_BEAT.total_seconds())
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        return await work()
    except Retry as error:
        raise _again(error.after) from None
    except asyncio.CancelledError:  # Called off, timed out, or this worker is stopping. None is a fault.
        raise _again() from None
    except Refused:
        raise
    except Exception:
        log.exception("An activity failed")
        raise _again() from None
    finally:
        beating.cancel()


def _again(after: float | None = None) -> ApplicationError:
    """A failure's text goes into the history, so it says nothing. The worker's rounds carry the reason."""
    delay = timedelta(seconds=after) if after else None
    return ApplicationError("not yet", next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN)


def _key() -> str:
    return activity.info().workflow_id or ""
