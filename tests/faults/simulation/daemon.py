"""One life of the daemon. It can die, or find its disk full, around any commit and any outside call."""

import asyncio
import sqlite3
from contextlib import contextmanager
from functools import partial

from the_loop.core.model import effects as f
from the_loop.core.model import refs
from the_loop.core.model.ports import Refused, Retry
from the_loop.daemon.pre_merge_sync import PreMergeSync
from the_loop.engine.engine import Engine
from the_loop.engine.lanes import Lanes
from the_loop.engine.reconcile import keep_reconciling
from the_loop.store.writer import Store

TOKEN = "made-up-token-of-the-daemon"
INJECTED = "an injected fault"
NEVER_REFUSED = (f.StopAgent, f.Probe, f.Sweep)


class FragileStore(Store):
    def __init__(self, life):
        super().__init__(life.sim.database)
        self.life = life
        self.db.execute("PRAGMA synchronous=OFF")  # Only the process dies here, never the machine.

    @contextmanager
    def undoable(self):
        try:
            with super().undoable():
                yield
        except sqlite3.IntegrityError:
            self.life.sim.uncommitted.pop()
            raise

    @contextmanager
    def transaction(self):
        life, sim, changes = self.life, self.life.sim, self.db.total_changes
        life.check_alive()
        sim.uncommitted.clear()
        with super().transaction():
            yield
            if wrote := self.db.total_changes != changes:
                life.may_crash("before a commit")
                if sim.is_down("disk"):
                    raise sqlite3.OperationalError(f"database or disk is full: {INJECTED}")
        if wrote:
            sim.committed()
            life.may_crash("after a commit")


class Life:
    def __init__(self, sim):
        self.sim, self.over, self.tasks = sim, asyncio.Event(), {}
        self.store = FragileStore(self)
        self.engine = Engine(self.store, lambda: sim.settings, sim.clock)
        self.engine.redactor.secrets = lambda: [TOKEN]
        for job in (self.engine.run(), Lanes(self.engine, self._performer).run()):
            sim.watch(self.spawn(job))
        sim.watch(self.spawn(keep_reconciling(self.engine, self)))

    def _performer(self, effect):
        if not isinstance(effect, f.Merge):
            return self
        sim = self.sim
        sim.merges.began[effect.ticket] = sim.now
        pages = (effect.ticket, *effect.along_with, effect.ref) if refs.can(effect.ref).hosted else ()
        forge = {name: partial(sim.tracker.catch_up, name) for name in map(refs.service_of, pages)}
        return PreMergeSync(self.engine, self, {**forge, "slack": sim.chat.catch_up})

    def spawn(self, job):
        task = asyncio.ensure_future(job)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    def kill(self):
        self.over.set()
        for task in list(self.tasks):
            task.cancel()

    def check_alive(self):
        if self.over.is_set():
            raise asyncio.CancelledError

    def may_crash(self, where):
        if not self.over.is_set() and self.sim.crashes_here():
            self.sim.note("", f"CRASH {where}")
            self.kill()
        self.check_alive()

    async def perform(self, effect, attempt):
        sim, name = self.sim, type(effect).__name__
        model = sim.host if isinstance(effect, f.HostEffect) else sim.chat if effect.lane == "chat" else sim.tracker
        sim.invariants.beginning(effect, attempt)
        await sim.pause(0.2, rarely=100 if effect.lane == "workspace" else 10)
        if isinstance(effect, f.TestCombined):
            await sim.pause(20)
        await sim.until(lambda: not sim.is_held(effect, "before"))
        self.may_crash(f"before {name}")
        if sim.is_down(sim.service(refs.service_of(effect.ref)) if model is sim.tracker else model) or sim.chance(0.03):
            raise Retry(f"Out of reach with {TOKEN}.")
        if sim.chance(0.004):
            raise RuntimeError(INJECTED)
        if not isinstance(effect, NEVER_REFUSED) and attempt.key not in sim.invariants.performed and sim.chance(0.01):
            sim.merges.gave_up(effect)
            raise Refused(f"{name} is not allowed with {TOKEN}.")
        sim.invariants.performing(effect, attempt)
        results = getattr(model, f"on_{name}", lambda *_: None)(effect, attempt) or []
        sim.note(attempt.item, "performed", effect, results)
        await sim.pause(0.2, rarely=10)
        await sim.until(lambda: not sim.is_held(effect, "after"))
        self.may_crash(f"after {name}")
        if sim.chance(0.03):
            raise Retry("The reply was lost.")
        return results

    async def survey(self, expected):
        found = {probe.site.item: self.sim.host.on_Probe(probe)[0] for probe in expected}
        news = {item: probed for item, probed in found.items() if probed.liveness == "dead" or probed.missed}
        if news:
            await self.sim.pause(0.05)
            self.may_crash("after a survey")
        return news
