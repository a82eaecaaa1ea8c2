"""The store's one writer. All that arrives while it is busy shares its next commit."""

import asyncio
import contextlib
import logging
import math
import sqlite3
from collections.abc import Callable, Mapping, Sequence

from the_loop.core.decision import Decision
from the_loop.core.model import codec, refs
from the_loop.core.model.events import Answer, CommentReceived, Event, Input
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Retry
from the_loop.core.model.settings import Settings
from the_loop.core.text.visible import printable
from the_loop.engine.clock import Clock
from the_loop.engine.doubt import Doubt, DoubtfulInputs
from the_loop.engine.redaction import Redactor
from the_loop.engine.step import Step
from the_loop.store.reader import PROBLEM
from the_loop.store.writer import Store

log = logging.getLogger("the_loop")

# Acknowledging comes before deciding. While a crowd is at the door, decisions wait, for a second at most, and then go
# in short steps. It has left once there has been a lull. Comments that follow each other closely are a crowd too, so
# that their agents take them in a few turns and not one by one.
CROWD, SHORT_STEP, LONG_STEP = 8, 2, 500
LULL, LONGEST_HOLD = 0.05, 1.0
# The event loop accepts one connection a turn, and takes a few more turns to make it a change.
QUIET_TURNS, MOST_TURNS = 5, 250
# Timers stand still while a laptop sleeps, so the wall clock is read at least this often.
LONGEST_NAP = 5.0


class Engine:
    def __init__(
        self,
        store: Store,
        settings: Callable[[], Settings],
        clock: Clock,
        custom_graphs: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        self.store, self.clock, self.redactor = store, clock, Redactor()
        self.on_decided: Callable[[str, Decision], None] = lambda owner, decision: None
        self.allot: Callable[[], list[tuple[str, Event]]] | None = None  # A fleet shares places by machine.
        self.doubt: Callable[[], Doubt | None] = lambda: None  # About the config.
        self.settings, self._custom_graphs = settings, custom_graphs
        self._doubtful = DoubtfulInputs(store)
        self._considered: tuple[Settings, Doubt | None] | None = None
        self._changes: list[tuple[Callable[[], object], asyncio.Future[None]]] = []
        self._wake = asyncio.Event()
        self._committed = asyncio.Event()
        self._answered: dict[str, asyncio.Event] = {}
        self._unwritten_problems: dict[str, str | None] = {}
        self._slots_shared_for = 0
        self._last_local = store.last_local_number()
        self._crowd_came = self._crowd_seen = self._last_said = -math.inf
        self._said_in_a_row = 0

    async def run(self) -> None:
        while True:
            await self._gather()
            self._wake.clear()
            try:
                self.step()
            except sqlite3.Error as error:
                log.error("The store cannot be written (%s). Nothing is acknowledged until it can.", error)
                await self.clock.sleep(1)
                continue
            if not self._step_size(self.clock.now()):
                await self.clock.wait(self._wake, LULL)
            elif not self.store.waiting(1):
                due = self.store.next_deadline()
                nap = LONGEST_NAP if due is None else min(LONGEST_NAP, max(0.0, due - self.clock.now()))
                await self.clock.wait(self._wake, nap)

    async def _gather(self) -> None:
        """Let requests that are already on their way share the commit. It waits for no timer."""
        quiet = 0
        for _turn in range(MOST_TURNS):
            before = len(self._changes)
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._changes) == before else 0
            if quiet == QUIET_TURNS:
                return

    def _note_crowd(self, now: float, arrivals: int) -> None:
        if arrivals >= CROWD:
            self._crowd_came, self._crowd_seen = self._crowd_came if self._crowded(now) else now, now

    def _crowded(self, now: float) -> bool:
        return 0 <= now - self._crowd_seen < LULL

    def _step_size(self, now: float) -> int:
        """How many waiting events to decide."""
        if not self._crowded(now):
            return LONG_STEP
        return 0 if now - self._crowd_came < LONGEST_HOLD else SHORT_STEP

    def step(self) -> None:
        """One transaction. Nobody is answered, and no effect starts, until it is on disk."""
        changes, self._changes = self._changes, []
        settings, doubt = self.settings(), self.doubt()
        step = Step(self.store, settings, self._custom_graphs(), self.clock.now())
        self._note_crowd(step.now, len(changes))
        try:
            with self.store.transaction():
                for change, waiter in changes:
                    self._make(change, waiter)
                if self._considered != (settings, doubt):
                    self._doubtful.reconsider(settings, doubt)
                with self._doubtful.screening(settings, doubt, size := self._step_size(step.now)):
                    step.decide_waiting(size)
                step.pass_deadlines(LONG_STEP)
                if step.slots_changed or self._slots_shared_for != settings.routing.max_sessions:
                    step.share_slots(self.allot)
        except Exception as error:
            for _, waiter in changes:
                if not waiter.done():
                    waiter.set_exception(Retry(f"The store cannot be written ({error}). Free some disk space."))
            raise
        self._slots_shared_for, self._considered = settings.routing.max_sessions, (settings, doubt)
        for owner, decision in step.decisions:
            self._follow_up(owner, decision)
        for _, waiter in changes:
            if not waiter.done():
                waiter.set_result(None)
        if step.decisions or doubt:
            self._committed.set()
            self._committed = asyncio.Event()

    def _make(self, change: Callable[[], object], waiter: asyncio.Future[None]) -> None:
        """A change that cannot be stored fails its own caller, and none of those that share its commit."""
        try:
            with self.store.undoable():
                change()
        except sqlite3.OperationalError:
            raise
        except Exception as error:
            log.exception("A change to the store failed.")
            if not waiter.done():
                waiter.set_exception(error)

    def reshare(self) -> None:
        """Share the places again, though no item's claim has changed."""
        self._slots_shared_for = 0
        self._wake.set()

    def commit(self, change: Callable[[], object]) -> asyncio.Future[None]:
        """Run a change to the store inside the next transaction."""
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._changes.append((change, waiter))
        self._wake.set()
        return waiter

    def receive(self, key: str | None, subject: str, event: Event) -> None:
        """Put an event in the inbox, from within a change. What people write keeps all but our own secrets."""
        redact = self.redactor.known if isinstance(event, CommentReceived) else self.redactor.everything
        self.store.receive(key, subject, redact(codec.as_text(event)).encode(), self.clock.now())

    async def ask(self, request: Input, timeout: float) -> Answer | None:
        """Submit a request, or find it submitted already, and wait a while for its answer."""
        answered = self._answered.setdefault(request.key, asyncio.Event())
        try:
            await self.submit([request])
            if self.store.answer(request.key) is None:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(timeout):
                        await answered.wait()
        finally:
            self._answered.pop(request.key, None)
        return self.store.answer(request.key)

    def next_decision(self) -> asyncio.Event:
        """Set by the next commit that decides anything. Take it before reading, so that nothing slips between."""
        return self._committed

    def config_doubt(self, item: str) -> str:
        """Why the item's merge must wait, if something that was said since its approval waits for the config."""
        doubt = self.doubt()
        return doubt.reason if doubt and self._doubtful.unheard(item) else ""

    def new_local_ref(self, beyond: int = 0) -> str:
        self._last_local = max(self._last_local, beyond) + 1
        return refs.local(self._last_local)

    def _follow_up(self, owner: str, decision: Decision) -> None:
        for notice in decision.notices:
            log.info("%s: %s", owner, notice)
        for key in filter(self._answered.__contains__, decision.answers):
            self._answered[key].set()
        self.on_decided(owner, decision)

    # The `Inbox` port.

    async def submit(self, inputs: Sequence[Input], notes: Mapping[str, str | None] | None = None) -> None:
        if any(isinstance(one.event, CommentReceived) for one in inputs):
            now = self.clock.now()
            self._said_in_a_row = self._said_in_a_row + 1 if 0 <= now - self._last_said < LULL else 1
            self._last_said = now
            self._note_crowd(now, self._said_in_a_row)

        def change() -> None:
            for one in inputs:
                self.receive(one.key, one.subject, one.event)
            self.store.write_notes(notes or {})

        await self.commit(change)

    def note(self, key: str) -> str | None:
        return self.store.note(key)

    def notes(self, prefix: str) -> dict[str, str]:
        return self.store.notes(prefix)

    def seen(self, key: str) -> bool:
        return self.store.seen(key)

    def item(self, subject: str) -> Item | None:
        return next(map(self.store.item, self.store.owners(subject)), None)

    def watched_pulls(self) -> list[str]:
        return self.store.watched_pulls()

    def report(self, component: str, problem: str | None) -> None:
        problem = problem and self.redactor.everything(printable(problem))
        key, stored = PROBLEM + component, self.note(PROBLEM + component)
        reported = self._unwritten_problems.get(key, stored)
        if problem != reported:
            log.log(logging.WARNING if problem else logging.INFO, "%s: %s", component, problem or "recovered")
            self._unwritten_problems[key] = problem
            written = self.commit(lambda: self.store.write_notes({key: problem}))
            written.add_done_callback(lambda _: self._unwritten_problems.pop(key, None))
            written.add_done_callback(asyncio.Future.exception)  # A failed commit is logged by `run`.
