"""A host whose effects go through Temporal to a worker's own code, for the host's contract suite."""

import asyncio
import contextlib
import os

import msgspec

from the_loop.core.model.effects import ReadGraphs, UpdateBranch
from the_loop.core.model.ports import Attempt, Retry
from the_loop.core.model.settings import Temporal
from the_loop.engine.redaction import Redactor
from the_loop.fleet.activities import Activities
from the_loop.fleet.link import Link
from the_loop.fleet.protocol import Round
from the_loop.fleet.temporal import connect
from the_loop.fleet.worker_effects import WorkerEffects

TOKEN = "loop_worker_w1.made-up"


class Remote:
    """A host on the far side of Temporal. It also stands in for the coordinator's API, which keeps the bundles."""

    def __init__(self, link):
        self._link, self._bundles, self._heard, self.retried = link, {}, "", {}

    def serve(self, host):
        perform = self._directly = host.perform
        # The suite uses a key again for what Temporal would call a retry, so workflows get longer ones.
        host.perform = lambda effect, attempt: perform(effect, Attempt(attempt.key.partition(" ")[2], attempt.item))
        self.duties = WorkerEffects(host, self, Redactor())
        self.bundle, self.aclose, self.sandbox = host.bundle, host.aclose, host.sandbox
        return self

    async def perform(self, effect, attempt):
        """Temporal retries for ever, so the suite is shown the worker's first `Retry`."""
        if isinstance(effect, ReadGraphs | UpdateBranch):  # A coordinator sends these to no worker.
            return await self._directly(effect, attempt)
        key = f"{os.urandom(12).hex()} {attempt.key}"
        asking = asyncio.create_task(self._link.perform("w1", effect, msgspec.structs.replace(attempt, key=key)))
        self.retried[key] = asyncio.Future()
        try:
            done, _ = await asyncio.wait([asking, self.retried[key]], return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        finally:
            self.retried.pop(key)
            if asking.cancel():
                self._link.cancel(key)

    async def survey(self, expected):
        self._heard, report = await self._link.round("w1", Round(list(expected), [], self._heard), 60)
        return report.found

    async def wants(self, key, item):
        return key in self.retried

    def relayed(self, item, repo):
        return repo

    async def send_work(self, item, saved, bundle):
        self._bundles[saved] = bundle

    async def fetch_work(self, item, saved):
        return self._bundles[saved]


class Current:
    """A test may put a new host behind the same worker, as a restart does."""

    def __init__(self, remote):
        self._remote = remote

    async def round(self, key, asked):
        return await self._remote.duties.round(key, asked)

    async def perform(self, job, tries):
        try:
            return await self._remote.duties.perform(job, tries)
        except Retry as error:
            if tries == 1:
                self._remote.retried[job.attempt.key].set_exception(error)
            raise


@contextlib.asynccontextmanager
async def through(temporal):
    settings = msgspec.convert(temporal, Temporal)
    link = Link(settings, {}, lambda worker: TOKEN)
    remote = Remote(link)
    activities = Activities(await connect(settings, {}, "w1"), TOKEN, Current(remote), remote)
    running = [asyncio.create_task(part.run()) for part in (link, activities)]
    yield remote
    for task in running:
        task.cancel()
    await asyncio.wait(running)
