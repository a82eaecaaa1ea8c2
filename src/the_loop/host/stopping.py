"""Ends the processes of a pane."""

import asyncio
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

GRACE_SECONDS = 5.0


class _Status(NamedTuple):
    name: str
    state: str
    parent: int


async def stop(leader: int) -> None:
    """SIGTERM for the agent, then SIGKILL for its group. tmux must have just reported that `leader` is alive.

    The leader is watched until the last signal, so its number cannot have gone to another process.
    """
    for pid in _agents(leader):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while _runs(leader) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies.
        os.killpg(leader, signal.SIGKILL)


def _agents(leader: int) -> list[int]:
    """The leader, or what it confines: bubblewrap passes no signal on, and kills all inside when it dies."""
    if _status(leader).name != "bwrap":
        return [leader]
    known = {pid: _status(pid) for pid in _session(leader)}
    wrappers = {leader} | {pid for pid, found in known.items() if (found.name, found.parent) == ("bwrap", leader)}
    return [pid for pid, found in known.items() if found.parent in wrappers and pid not in wrappers] or [leader]


def _session(leader: int) -> Iterator[int]:
    """The processes on the pane's terminal. Reading the status of all others would stall the daemon."""
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            if os.getsid(int(name)) == leader:
                yield int(name)


def _status(pid: int) -> _Status:
    """Empty where there is no /proc."""
    try:
        name, _, rest = Path(f"/proc/{pid}/stat").read_text(errors="replace").partition("(")[2].rpartition(")")
    except OSError:
        return _Status("", "", 0)
    return _Status(name, rest.split()[0], int(rest.split()[1]))


def _runs(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return _status(pid).state != "Z"  # tmux sometimes misses a child's exit, and reaps it only with the next.
