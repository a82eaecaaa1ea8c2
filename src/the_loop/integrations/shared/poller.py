"""When to read what, at a cost that depends on the number of projects and not on the number of items."""

import asyncio
import heapq
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.integrations.shared import inputs
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.reader import Reader
from the_loop.integrations.shared.service import Gone, Missing

QUIET_POLLS = 12  # Each so many polls without news add an interval to the wait of a project without items.
MOST_INTERVALS = 4
PULLS_PER_POLL = 5  # At five requests each, well inside any service's limit for a minute.
URGENCY = 5  # How much more often a pull request is read while its checks run or its merge waits.
POLLS_PER_DELETION_CHECK = 12


class Poller:
    def __init__(self, to: Connection) -> None:
        self._to, self._inbox, self._reader = to, to.inbox, Reader(to)
        self.catch_up = self._reader.catch_up
        self._open_note = f"{to.name}/open/"
        self._open: dict[str, None] = {}  # Tickets with an item, in the order in which they are next looked at.
        self._quiet: dict[str, int] = {}  # Intervals since each project had news.
        self._skips: dict[str, int] = {}
        self._pull_read: dict[str, float] = {}
        self._nudged: dict[str, None] = {}
        self._tickets: dict[str, None] = {}
        self._nudge = asyncio.Event()
        self.is_nudged = False  # Until what a webhook hinted at has been read.

    async def run(self) -> None:
        self._open |= dict.fromkeys(key.removeprefix(self._open_note) for key in self._inbox.notes(self._open_note))
        async with asyncio.TaskGroup() as group:
            group.create_task(self._every(1, self.poll_projects))
            group.create_task(self._every(1, self.poll_pulls))
            group.create_task(self._every(1, self.learn_accounts))
            group.create_task(self._every(POLLS_PER_DELETION_CHECK, self.find_deleted, at_once=False))
            group.create_task(self._follow_nudges())

    async def track(self, ticket: str) -> None:
        if ticket not in self._open and (item := self._inbox.item(ticket)) and not item.ended:
            self._open[ticket] = None
            await self._inbox.submit([], {self._open_note + ticket: "open"})

    def nudge(self, ref: str) -> None:
        self._nudged[ref], self.is_nudged = None, True
        self._nudge.set()

    def look_at(self, ticket: str) -> None:
        self._tickets[ticket] = None
        self._nudge.set()

    async def poll_projects(self) -> None:
        configured = self._to.projects.configured()
        for project in configured:
            if not project.identity.id:
                await project.remember()  # Its start must outlive a restart, even if the service has never answered.
        busy = set(map(refs.project_of, [*self._open, *self._pull_read]))
        for project in configured:
            name = project.name
            quiet = self._quiet[name] = 0 if name in busy else self._quiet.get(name, 0) + 1
            self._skips[name] = self._skips.get(name, 0) + 1
            if self._skips[name] > min(quiet // QUIET_POLLS, MOST_INTERVALS - 1):
                self._skips[name] = 0
                await self._reader.attempt(f"{project.label} polling", self._poll(project))

    async def poll_pulls(self) -> None:
        now, reader = time.monotonic(), self._reader
        watched = list(filter(self._to.holds, self._inbox.watched_pulls()))
        self._pull_read = {ref: self._pull_read.get(ref, 0) for ref in watched}
        reader.pulls_told = {ref: told for ref, told in reader.pulls_told.items() if ref in self._pull_read}
        # Only the longest unread are weighed, so that a poll looks up few items however many there are.
        waiting = heapq.nsmallest(PULLS_PER_POLL * 40, watched, key=self._pull_read.__getitem__)
        for ref in heapq.nlargest(PULLS_PER_POLL, waiting, key=lambda ref: self._overdue(ref, now)):
            self._pull_read[ref], label = now, self._to.projects.of(ref).label
            await reader.attempt(f"{label} pull requests", reader.pull(ref))
            await reader.attempt(f"{label} approvals", reader.deletions(ref))

    async def learn_accounts(self) -> None:
        if self._to.projects.configured():
            await self._to.context.learn_accounts(self._to.service.account_id)

    async def find_deleted(self) -> None:
        """No feed shows that a ticket was deleted or moved, so one open ticket is asked for in turn."""
        if (item := await self._next_open()) and not item.closing:
            try:
                with suppress(Missing):
                    await self._to.service.check_present(item.ref)
            except Gone as gone:
                await self._inbox.submit([inputs.gone(item.ref, gone.moved_to)])

    async def _poll(self, project: Project) -> None:
        if await self._reader.project(project):
            self._quiet[project.name] = 0

    async def _follow_nudges(self) -> None:
        while await self._nudge.wait():
            self._nudge.clear()
            nudged, tickets, self._nudged, self._tickets = self._nudged, self._tickets, {}, {}
            for ref in tickets:
                await self._reader.attempt(f"{self._to.projects.of(ref).label} tickets", self._reader.ticket(ref))
            for project in dict.fromkeys(map(self._to.projects.of, nudged)):
                await self._reader.attempt(f"{project.label} polling", self._poll(project))
            for ref in nudged:
                if (item := self._inbox.item(ref)) and item.linked(ref):
                    await self._reader.attempt(
                        f"{self._to.projects.of(ref).label} pull requests", self._reader.pull(ref, complete=True)
                    )
            self.is_nudged = bool(self._nudged)

    async def _next_open(self) -> Item | None:
        """It goes to the back of the line, and the ended ones ahead of it are forgotten."""
        ended: dict[str, None] = {}
        found = None
        while self._open and not found:
            ticket = next(iter(self._open))
            del self._open[ticket]
            if (item := self._inbox.item(ticket)) and not item.ended:
                self._open[ticket], found = None, item
            else:
                ended[self._open_note + ticket] = None
        if ended:
            await self._inbox.submit([], ended)
        return found

    async def _every(self, intervals: int, job: Callable[[], Awaitable[None]], at_once: bool = True) -> None:
        while True:
            began = time.monotonic()
            if at_once:
                await self._reader.attempt(f"{self._to.name} {job.__name__}", job())
            at_once = True
            while (left := began + intervals * self._interval() - time.monotonic()) > 0:
                await asyncio.sleep(min(left, 5))  # A shorter interval in the settings applies soon.
            await asyncio.sleep(self._to.pace.wait())

    def _interval(self) -> float:
        return self._to.pace.poll_interval(self._to.context.settings().polling.interval_seconds)

    def _overdue(self, ref: str, now: float) -> float:
        item = self._inbox.item(ref)
        linked = item.linked(ref) if item else None
        urgent = item and linked and (item.approved or linked.pull.checks in ("unread", "pending"))
        return (now - self._pull_read[ref]) * (URGENCY if urgent else 1)
