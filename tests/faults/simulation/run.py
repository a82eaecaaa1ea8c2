"""One seeded run: a storm, then a calm in which every item must come to its end.

`python -m tests.faults.simulation.run SEED` repeats one run, and `… FIRST LAST` tries a range of them.
"""

import asyncio
import logging
import random
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from unittest import mock

import msgspec

from tests.faults.simulation.daemon import INJECTED, Life
from tests.faults.simulation.history import History
from tests.faults.simulation.host import Host
from tests.faults.simulation.invariants import Invariants
from tests.faults.simulation.merge_invariants import MergeInvariants
from tests.faults.simulation.people import MEMBERS, People
from tests.faults.simulation.services import JIRA, LOCAL, OTHER, REPO, Chat, Tracker
from tests.faults.simulation.virtual import EPOCH, VirtualClock, VirtualLoop
from the_loop.core.model import events as e
from the_loop.core.model.ports import Retry
from the_loop.core.model.settings import Settings
from the_loop.engine import step

KINDS = ("do", "do", "do", "start", "start", "local", "pull", "chat")
MERGE_COUNTS = (
    *("merges judged", "merges within a batch", "merges tested afterwards", "merge.held", "merge.waived"),
    *("tickets on Jira", "queue.tested", "queue.failed", "pr.conflicts", "pr.updated"),
)
PATIENCE = 2 * 3600  # Of virtual time, for all items to end once the storm is over.


class Broken(AssertionError):
    def __init__(self, what, report):
        super().__init__(report)
        self.what = what


def settings_for(chosen, harness, routing):
    def mostly(usual, other):
        return usual if not chosen or chosen.random() < 0.8 else other

    people = [{"github": login, "jira": login, "slack": MEMBERS[login]} for login in ("octocat", "hubot")]
    tmux = {"finishGraceSeconds": mostly(300, 0), "killHarnessOnClose": mostly(True, False)}
    usual = {
        "authorizedUsers": people,
        "maxSessions": mostly(3, 1),
        "mergeOnApproval": mostly(True, False),
        "tmux": {**tmux, "parkAfterSeconds": mostly(600, 20)},
        "workspace": {"keepCheckoutOnClose": mostly(False, True)},
    }
    settings = {
        "repositories": [{"name": REPO, "testCommand": "make test", "setupCommand": "make", "tickets": [JIRA]}, OTHER],
        "jira": {"url": "https://jira.test"},
        "routing": usual | routing,
        "agent": {"harness": harness or mostly("claude", "command")},
        "budgets": {"tokensPerItem": mostly(0, 8000)},
        "slack": {"channel": "C0"},
    }
    return msgspec.convert(settings, Settings)


class Simulation(logging.Handler):
    """With a `script`, that takes the storm's place. With `crash_at`, the daemon dies at that one of its hazards."""

    def __init__(self, seed, items=6, seconds=400, script=None, crash_at=None, harness=None, **routing):
        super().__init__(logging.ERROR)
        self.seed, self.random, self.seconds, self.crash_at = seed, random.Random(seed), seconds, crash_at
        self.script, self.kinds = script, [] if script else [self.pick(*KINDS) for _ in range(items)]
        # In a rush, tickets of one base wait at their last gate, and are then approved one hard upon another.
        self.rush = not script and self.random.random() < 0.5
        if self.rush:
            self.kinds = [self.pick("do", "do", "local")] * items
        self.on_jira = 0 if script else self.pick(0, 0.5, 0.5)  # The share of hosted tickets.
        self.settings = settings_for(None if script else self.random, harness, routing)
        self.storm = 0 if script else self.pick(0.3, 1, 1, 2)
        self.held, self.expected = {}, INJECTED
        self.items, self.graphs, self.uncommitted, self.trace, self.outages = {}, {}, [], [], {}
        self.counts, self.effort, self.tasks, self.broken = Counter(), Counter(), {}, None
        self.history, self.unread = History(self), {}
        self.merges = MergeInvariants(self)
        self.invariants, self.host, self.tracker, self.chat = Invariants(self), Host(self), Tracker(self), Chat(self)
        self.people = People(self)

    def run(self):
        logger, real = logging.getLogger("the_loop"), step.decide

        def decide(item, event, facts):
            decision = real(item, event, facts)
            self.uncommitted.append((item, event, decision))
            return decision

        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.object(step, "decide", decide),
            mock.patch.multiple(logger, handlers=[self], propagate=False),
            asyncio.Runner(loop_factory=VirtualLoop) as runner,
        ):
            self.database, self.clock = Path(folder, "loop.db"), VirtualClock(runner.get_loop())
            runner.run(self._main())
        if self.broken:
            raise self.broken
        return self

    async def _main(self):
        self.life = Life(self)
        self.spawn(self._keep_the_daemon_up())
        self.spawn(self.tracker.poll())
        self._story = self.spawn(self._tell_the_story())
        await asyncio.wait([self._story])
        self.life.kill()
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, *self.life.tasks, return_exceptions=True)
        self.life.store.db.close()

    async def _keep_the_daemon_up(self):
        while True:
            await self.life.over.wait()
            await asyncio.gather(*self.life.tasks, return_exceptions=True)
            await self.pause(3, rarely=200)
            self.life.store.db.close()
            self.life = Life(self)

    async def _tell_the_story(self):
        if self.script:
            await self.script(self)
        storm, self.storm = self.storm, self.storm * (not self.rush)
        for kind in self.kinds:
            self.people.open_ticket(kind, "do" * self.rush)
        if self.rush:
            await self.people.reach_gates(len(self.kinds))
            self.storm = storm
            await self.people.rush()
        over = asyncio.get_running_loop().time() + self.seconds / (1 + self.rush)
        while self.storm and asyncio.get_running_loop().time() < over:
            await self.pause(2)
            self._trouble()
        self.storm, self.held = 0, {}
        self.outages = {what: min(until, self.now) for what, until in self.outages.items()}
        self.note("", "THE STORM IS OVER")
        calm = self.now
        self.effort.clear()
        while waiting := self._unsettled():
            ref = waiting[0]
            stuck = f"it is stuck at {self.items[ref].status}" if ref in self.items else f"{ref} never settles"
            before = self.counts["decisions"]
            self.require(self.now - calm < PATIENCE, "progress", ref, stuck)
            for item in list(self.items.values()):
                self.people.attend(item)
            await asyncio.sleep(15)
            if self.counts["decisions"] == before:
                self.clock.slept += 105
        self.invariants.at_the_end(self.life.store)
        self.merges.at_the_end()

    def _trouble(self):
        if self.chance(0.02 if self.rush else 0.01):
            down = self.pick(self.tracker, self.chat, self.host, "disk", *["jira"] * bool(self.on_jira))
            self.outages[down] = self.now + self.pick(3, 3, 20, 100)
        if self.chance(0.002):
            self.note("", "THE CLOCK JUMPS")
            self.clock.slept += self.pick(100, 40_000)
        if self.items and self.chance(0.06 if self.rush else 0.35):
            self.people.whim(self.pick(*self.items.values()))
        if self.items and self.random.random() < (0.2 if self.rush else 0.7):
            self.people.attend(self.pick(*self.items.values()))

    def _unsettled(self):
        """Items that are open or being torn down, those that only wait for a place last; then other work in flight."""
        items = [one for one in self.items.values() if not one.ended or one.workspace.teardown or one.workspace.unsaved]
        items.sort(key=lambda one: (one.status.waits_for == "place", not one.run.parent))
        if items or self.life.over.is_set() or self.counts["in flight"] or self.tracker.stirred:
            return [one.ref for one in items] or ["an input"]
        store = self.life.store
        return [owner for owner, _ in store.busy_lanes()] + [row.subject for row in store.waiting(1)]

    # Chance and time.

    @property
    def now(self):
        return self.clock.now()

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.storm > 0 and self.random.random() < probability * self.storm

    async def pause(self, seconds, rarely=0):
        await asyncio.sleep(self.random.random() * (rarely if rarely and self.chance(0.03) else seconds))

    async def until(self, condition):
        deadline = self.now + PATIENCE
        while not (value := condition()):
            self.require(self.now < deadline, "the script", next(iter(self.items), ""), "it waited in vain")
            await asyncio.sleep(0.05 if self.now < deadline - PATIENCE + 60 else 1)
        return value

    def hold(self, kind, when="before"):
        """Stall effects of this kind until `held` is cleared. Returns a wait for the first of them."""
        self.held[kind, when] = False
        return self.until(lambda: self.held[kind, when])

    def is_held(self, effect, when):
        if held := (type(effect), when) in self.held:
            self.held[type(effect), when] = True
        return held

    def service(self, surface):
        """What is down when this is."""
        return {"slack": self.chat, "jira": "jira"}.get(surface, self.tracker)

    def is_down(self, what):
        return self.was_down(what, self.now)

    def was_down(self, what, since):
        return self.outages.get(what, 0) > since

    def has_tests(self, repo):
        return repo in (REPO, LOCAL)

    def crashes_here(self):
        self.counts["crash points"] += 1
        crashes = self.counts["crash points"] == self.crash_at or self.chance(0.003)
        self.counts["crashes"] += crashes
        return crashes

    def number(self):
        self.counts["numbers"] += 1
        return self.counts["numbers"]

    def key(self, kind):
        return f"{kind}-{self.number()}"

    def spawn(self, job):
        task = asyncio.ensure_future(job)
        self.tasks[task] = None  # A set's order would differ from run to run.
        task.add_done_callback(self.tasks.pop)
        return self.watch(task)

    def watch(self, task):
        def done(task):
            if not task.cancelled() and (error := task.exception()):
                self.require(False, "no errors", "", "".join(traceback.format_exception(error)))

        task.add_done_callback(done)
        return task

    # Ways in.

    async def _call(self, job):
        """What the daemon answered, in a list; nothing if it died or could not write."""

        async def call(engine):
            try:
                return [await job(engine)]
            except Retry:
                return []

        if self.life.over.is_set():
            return []
        task = self.life.spawn(call(self.life.engine))
        await asyncio.wait([task])
        return [] if task.cancelled() else task.result()

    async def submit_all(self, inputs):
        await self.life.engine.submit(inputs)
        for one in inputs:
            self.invariants.acknowledge(one)

    async def submit_once(self, one):
        return bool(await self._call(lambda engine: self.submit_all([one])))

    def deliver(self, one, late=True):
        """At least once: late, out of order, and sometimes again."""

        async def send(rarely):
            await self.pause(1, rarely)
            if service and late and self.chance(0.1):  # Its webhook is lost, and a poll finds it.
                await self.pause(90)
            while self.is_down(service) or not await self.submit_once(one):
                await asyncio.sleep(3)
            self.counts["in flight"] -= 1

        service = one.key in self.unread and self.service(one.event.origin.surface)
        if one.key.startswith("operator"):
            self.invariants.requests[one.key] = one.event
        for rarely in (60 * late, *[300] * self.chance(0.2)):
            self.counts["in flight"] += 1
            self.spawn(send(rarely))

    async def ask(self, request, patience):
        self.invariants.requests[request.key], deadline = request.event, self.now + patience
        while self.now < deadline:
            if not (reply := await self._call(lambda engine: engine.ask(request, 25))):
                await asyncio.sleep(2)
                continue
            self.invariants.acknowledge(request)
            if reply[0]:
                return reply[0]
        return None

    # Watching.

    def graph_of(self, item):
        return self.graphs[item.run.graph]

    def committed(self):
        for before, event, decision in self.uncommitted:
            self.counts["decisions"] += 1
            self.counts.update(name for name, _ in decision.records)
            if item := decision.item:
                self.items[item.ref] = item
                self.effort[item.ref] += not (self.storm or isinstance(event, e.DeadlinePassed | e.Probed))
                self.require(self.effort[item.ref] < 600, "progress", item.ref, f"it goes in circles: {item.status}")
                self.graphs.setdefault(item.run.graph, decision.graph)
            self.note(item.ref if item else "", "decided", event, decision)
            self.invariants.decision(before, event, decision)
            self.merges.decision(decision)
        self.uncommitted.clear()

    def note(self, ref, *what):
        self.trace.append((self.now, ref, what))

    def emit(self, record):
        if self.expected not in (text := self.format(record)):
            ref = next((word for word in (*(record.args or ()),) if word in self.items), "")
            self.require(False, "no errors", ref, text)

    def require(self, holds, what, ref, detail):
        if holds or self.broken:
            return
        related = {ref, "", *([self.items[ref].run.parent] if ref in self.items else [])}
        lines = [f"{at - EPOCH:9.2f} {_told(*told)}" for at, about, told in self.trace if about in related]
        if what == "progress":  # What led there matters more than the hours of waiting.
            over = next((index for index, line in enumerate(lines) if "THE STORM IS OVER" in line), len(lines))
            lines = lines[: over + 100]
        again = f"python -m tests.faults.simulation.run {self.seed}" + f" (crash_at={self.crash_at})" * bool(
            self.crash_at
        )
        self.broken = Broken(
            what, "\n".join([*lines[-400:], f"seed {self.seed} breaks {what} for {ref}: {detail}", again])
        )
        self._story.cancel()


def _told(what, *details):
    if what == "decided":
        event, decision = details
        item, effects = decision.item, " ".join(type(effect).__name__ for effect in decision.effects)
        effects += "".join(f" {fields['unmet']}"[:200] for name, fields in decision.records if name == "claim.blocked")
        state = (
            f"[{'ENDED ' * bool(item.ended)}{item.node} {item.agent.state} {item.status.reason[:40]}]" if item else ""
        )
        return f"{_brief(event)} -> {decision.reason} {state} {effects}"
    if what == "performed":
        return f"    did {type(details[0]).__name__}"
    return " ".join([what, *map(_brief, details)])


def _brief(value):
    if isinstance(value, e.CommentReceived):
        return f"Said({value.origin.id} {value.text[:30]!r})"
    text = msgspec.json.encode(value).decode().replace('"', "").replace("github:octo/", "").removeprefix("{type:")
    return text[:110]


if __name__ == "__main__":
    first, last = int(sys.argv[1]), int(sys.argv[-1])
    totals = Counter()
    for seed in range(first, last + 1):
        try:
            totals += Simulation(seed).run().counts
        except Broken as broken:
            totals["broken"] += 1
            print(
                broken
                if first == last
                else str(broken).rpartition(f"seed {seed} ")[2].splitlines()[0][:230] + f" (seed {seed})",
                flush=True,
            )
    shown = (
        "decisions",
        "crashes",
        "item.started",
        "item.ended",
        "pr.merged",
        "message.queued",
        *MERGE_COUNTS,
        "broken",
    )
    print(", ".join(f"{totals[name]:,} {name}" for name in shown))
    sys.exit(bool(totals["broken"]))
