"""Watches what each agent and command takes of the machine, and ends one that reaches a ceiling."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from the_loop.core.model.settings import Settings
from the_loop.host.sandbox import system_limits
from the_loop.host.sandbox.disk import MB, DiskGauge
from the_loop.programs import Finished

INTERVAL = 1.0
_SCOPE_TRIES = 3  # systemd refuses a list in which a process has just ended.
_REACHED: ContextVar[list[str]] = ContextVar("ceilings reached")


@contextmanager
def noted() -> Iterator[list[str]]:
    """The ceilings that programs reach during one effect, whichever copy and name they run under."""
    token = _REACHED.set(causes := list[str]())
    try:
        yield causes
    finally:
        _REACHED.reset(token)


@dataclass
class Watch:
    """One program, with all that it has started."""

    leader: int
    disk: DiskGauge
    members: dict[int, psutil.Process] = field(default_factory=dict)
    is_new: bool = True  # Processes that were seen before it began may be its own.
    scope_tries: int = 0
    cause: str = ""  # Set once it has been ended.


class Ceilings:
    def __init__(self, settings: Callable[[], Settings], environ: Mapping[str, str]) -> None:
        self._settings, self._environ = settings, environ
        self._watches: dict[int, Watch] = {}
        self._known: set[int] = set()
        self._task: asyncio.Task[None] | None = None
        self._errands: dict[int, asyncio.Task[None]] = {}

    def watch(self, folder: Path, leader: int) -> Watch:
        """Until `leader`, which leads its session, has ended. `folder` holds all that it can write."""
        watch = self._watches[leader] = Watch(leader, DiskGauge(folder))
        with suppress(psutil.Error):
            watch.members[leader] = psutil.Process(leader)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._keep_watching())
        return watch

    async def run(self, folder: Path, start: Callable[..., Awaitable[Finished]]) -> tuple[Finished, str]:
        """Watch a `programs.run`. Returns its result, and the ceiling at which it was stopped."""
        watches: list[Watch] = []
        done = await start(started=lambda pid: watches.append(self.watch(folder, pid)))
        if done.code == 0:
            return done, ""
        # The system may have stopped it at the disk's ceiling before we looked.
        if cause := watches[0].cause or await watches[0].disk.after_failure(self._settings().budgets.disk_mb):
            _REACHED.get([]).append(cause)
        return done, cause

    def close(self) -> None:
        for task in filter(None, [self._task, *self._errands.values()]):
            task.cancel()

    async def _keep_watching(self) -> None:
        while self._watches:
            await asyncio.sleep(INTERVAL)
            watches = list(self._watches.values())
            await asyncio.to_thread(self._look, watches)
            self._errands = {leader: task for leader, task in self._errands.items() if not task.done()}
            for watch in watches:
                if watch.cause or watch.leader not in watch.members:
                    self._watches.pop(watch.leader, None)
                elif watch.leader not in self._errands:
                    self._errands[watch.leader] = asyncio.create_task(self._slow_checks(watch))

    async def _slow_checks(self, watch: Watch) -> None:
        """These run programs, and must not hold up the look at memory."""
        budgets = self._settings().budgets
        if watch.scope_tries < _SCOPE_TRIES:
            made = await system_limits.enclose(watch.leader, list(watch.members), budgets, self._environ)
            watch.scope_tries = _SCOPE_TRIES if made else watch.scope_tries + 1
        if watch.disk.is_due(budgets.disk_mb) and (cause := await watch.disk.measure(budgets.disk_mb)):
            _end(watch, cause)

    def _look(self, watches: list[Watch]) -> None:
        self._find_members(watches)
        budgets = self._settings().budgets
        memory = system_limits.memory_mb(budgets)
        for watch in watches:
            if 0 < budgets.processes < len(watch.members):
                _end(watch, f"more than {budgets.processes:,} processes ran at once (`budgets.processes`)")
            elif memory and _uses_more(list(watch.members.values()), memory * MB):
                _end(watch, f"more than {memory:,} MB of memory was in use (`budgets.memoryMb`)")

    def _find_members(self, watches: list[Watch]) -> None:
        """Only new processes are read. One that has lost its parent is still known by its session."""
        running = set(psutil.pids())
        new = running if any(watch.is_new for watch in watches) else running - self._known
        self._known = running
        for watch in watches:
            watch.is_new = False
            watch.members = {pid: process for pid, process in watch.members.items() if pid in running}
        children: dict[int, list[psutil.Process]] = {}
        for pid in new:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                for elder in {process.ppid(), os.getsid(pid)}:
                    children.setdefault(elder, []).append(process)
        for watch in watches:
            waiting, members = list(watch.members), dict(watch.members)
            while waiting:
                found = {child.pid: child for child in children.pop(waiting.pop(), ())}
                members |= found
                waiting += found
            watch.members = members


def _uses_more(processes: list[psutil.Process], ceiling: int) -> bool:
    """Resident sizes are quick to read, but count a shared page once for each process."""

    def size(process: psutil.Process, *, exact: bool) -> int:
        with suppress(psutil.Error):
            if exact and psutil.LINUX:
                with suppress(psutil.AccessDenied):
                    return int(process.memory_full_info().pss)
            return int(process.memory_info().rss)
        return 0

    return all(sum(size(process, exact=exact) for process in processes) > ceiling for exact in (False, True))


def _end(watch: Watch, cause: str) -> None:
    watch.cause = cause
    for process in watch.members.values():
        with suppress(psutil.Error):
            process.kill()  # It checks that the number has not gone to another process.
