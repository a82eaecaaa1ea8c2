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

from the_loop.core.model import codec, events
from the_loop.core.model.effects import CombineChanges, HostEffect, TestCombined
from the_loop.core.model.events import Event
from the_loop.core.model.ports import Attempt, Refused, Retry
from the_loop.core.model.settings import Temporal
from the_loop.errors import LoopError
from the_loop.fleet import protocol, temporal
from the_loop.fleet.protocol import Job, Outcome, Report, Round
from the_loop.fleet.sealing import Seal

ROUND = "round-"  # Begins the key of each round.
_CONNECT_SECONDS = 5
# All that a worker may say. Any other event could speak for a person or for a service.
_RESULTS = (
    *(events.Prepared, events.Inspected, events.Published, events.Pushed, events.CriticReported, events.Retired),
    *(events.BaseRenamed, events.CheckoutsMoved, events.ScopeRead, events.TestsCompared),
    *(events.AgentStarted, events.Delivered, events.AgentStopped, events.Probed, events.Shown),
    *(events.Checkpointed, events.Evicted, events.CeilingReached, events.HostsRefused),
)


def _may_say(effect: HostEffect, result: Event) -> bool:
    """Other items rely on what a merge queue has learnt, so a worker speaks only of the one that it was asked about."""
    if isinstance(result, events.CombinedTested) and isinstance(effect, TestCombined):
        return (result.repo.name, result.repo.base) == (effect.repo.name, effect.repo.base)
    return isinstance(effect, CombineChanges) if isinstance(result, events.Combined) else isinstance(result, _RESULTS)


class Silent(Retry):
    """Temporal works, and the worker gave no answer."""


class Link:
    def __init__(self, settings: Temporal, environ: Mapping[str, str], token_of: Callable[[str], str]) -> None:
        self._settings, self._environ, self._token_of = settings, environ, token_of
        self._client: Client | None = None
        self.problem: str | None = None  # Why there is no connection.
        self._tried = asyncio.Event()
        self._cancelling: set[asyncio.Task[None]] = set()
        self.flying: dict[str, str] = {}  # The queue of each workflow that is being waited for.

    async def run(self) -> None:
        """Connect, and carry the workflows on. Only their activities run on workers."""
        while True:
            try:
                await self._serve()
            except LoopError as problem:
                self._client, self.problem = None, str(problem)
            self._tried.set()
            await asyncio.sleep(1)

    async def _serve(self) -> None:
        self._client, self.problem = await temporal.connect(self._settings, self._environ, "coordinator"), None
        self._tried.set()
        try:
            await Worker(
                self._client,
                task_queue=protocol.COORDINATOR_QUEUE,
                workflows=[temporal.Errand],
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),  # What a restart of ours costs.
            ).run()
        except RuntimeError as error:
            raise temporal.unusable(self._settings, self._environ, error) from None

    async def connected(self) -> Client:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self._tried.wait()
        if not self._client:
            raise Retry(self.problem or f"Temporal at {self._settings.address} has not answered yet.", after=2)
        return self._client

    async def perform(self, worker: str, effect: HostEffect, attempt: Attempt, patience: float = 0) -> Sequence[Event]:
        seal = Seal(self._token_of(worker), attempt.key)
        job = seal.close(Job(Raw(codec.encode(effect)), attempt))
        answer = await self._ask(attempt.key, "perform", protocol.own_queue(worker), job, patience)
        outcome = seal.open(answer, Outcome)
        if outcome.refusal:
            raise Refused(outcome.refusal)
        results = [codec.decode_event(event) for event in outcome.events]
        if not all(_may_say(effect, result) for result in results):
            raise Refused(f"The worker {worker} answered with what no worker may say. Check that machine.")
        return results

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
            raise temporal.unusable(self._settings, self._environ, error) from None
        finally:
            self.flying.pop(key, None)
