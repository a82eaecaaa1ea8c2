"""The coordinator's end of Temporal: each question to a worker is one short workflow."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta

from msgspec import Raw
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError
from temporalio.worker import Worker

from the_loop.core import codec
from the_loop.core.effects import HostEffect
from the_loop.core.events import Event
from the_loop.core.ports import Attempt, Refused, Retry
from the_loop.core.settings import Temporal
from the_loop.fleet import protocol, temporal
from the_loop.fleet.protocol import Job, Outcome, Report, Round
from the_loop.fleet.sealing import Seal

ROUND = "round-"  # Begins the key of each round.
_CONNECT_SECONDS = 5


class Silent(Retry):
    """Temporal works, and the worker gave no answer."""


class Link:
    def __init__(self, settings: Temporal, environ: Mapping[str, str], token_of: Callable[[str], str]) -> None:
        self._settings, self._environ, self._token_of = settings, environ, token_of
        self._client: Client | None = None
        self._problem = temporal.unreachable(settings, "not connected yet")
        self._tried = asyncio.Event()
        self._cancelling: set[asyncio.Task[None]] = set()
        self.flying: dict[str, str] = {}  # The queue of each workflow that is being waited for.

    async def run(self) -> None:
        """Connect, and carry the workflows on. Only their activities run on workers."""
        while not self._client:
            try:
                self._client = await temporal.connect(self._settings, self._environ, "coordinator")
            except Retry as problem:
                self._problem = problem
            self._tried.set()
            await asyncio.sleep(0 if self._client else 1)
        await Worker(
            self._client,
            task_queue=protocol.COORDINATOR_QUEUE,
            workflows=[temporal.Errand],
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),  # What a restart of ours costs.
        ).run()

    async def connected(self) -> Client:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self._tried.wait()
        if not self._client:
            raise Retry(str(self._problem), self._problem.after)
        return self._client

    async def perform(self, worker: str, effect: HostEffect, attempt: Attempt, patience: float = 0) -> Sequence[Event]:
        seal = Seal(self._token_of(worker), attempt.key)
        job = seal.close(Job(Raw(codec.encode(effect)), attempt))
        answer = await self._ask(attempt.key, "perform", protocol.own_queue(worker), job, patience)
        outcome = seal.open(answer, Outcome)
        if outcome.refusal:
            raise Refused(outcome.refusal)
        return [codec.decode_event(event) for event in outcome.events]

    async def round(self, worker: str, asked: Round, patience: float) -> tuple[str, Report]:
        key = ROUND + os.urandom(12).hex()
        seal = Seal(self._token_of(worker), key)
        answer = await self._ask(key, "round", protocol.own_queue(worker), seal.close(asked), patience)
        return key, seal.open(answer, Report)

    async def offer(self, key: str, item: str, queue: str) -> None:
        """Returns when a worker has taken the item, or found that it needs none. It may be offered again."""
        await self._ask(key, "take", queue, item.encode(), 0, WorkflowIDReusePolicy.ALLOW_DUPLICATE)

    def cancel(self, key: str) -> None:
        """If Temporal cannot be told, the worker still asks whether an effect is wanted before it begins."""

        async def cancel(client: Client) -> None:
            with contextlib.suppress(RPCError):
                await client.get_workflow_handle(key).cancel()

        if self._client:
            task = asyncio.create_task(cancel(self._client))
            self._cancelling.add(task)
            task.add_done_callback(self._cancelling.discard)

    async def _ask(
        self,
        key: str,
        activity: str,
        queue: str,
        payload: bytes,
        patience: float,
        reuse: WorkflowIDReusePolicy = WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
    ) -> bytes:
        """A repeat joins the workflow that has its key, or reads that one's result."""
        client = await self.connected()
        self.flying[key] = queue
        try:
            try:
                handle = await client.start_workflow(
                    temporal.Errand.run,
                    args=[activity, queue, payload, patience],
                    id=key,
                    task_queue=protocol.COORDINATOR_QUEUE,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    id_reuse_policy=reuse,
                    request_eager_start=True,
                )
            except WorkflowAlreadyStartedError:
                handle = client.get_workflow_handle(key, result_type=bytes)
            return await handle.result()
        except WorkflowFailureError:
            raise Silent(f"The worker {queue.rpartition('/')[2]} did not answer.") from None
        except RPCError as error:
            raise temporal.unreachable(self._settings, error) from None
        finally:
            self.flying.pop(key, None)
