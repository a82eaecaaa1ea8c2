"""What Linux enforces by itself: between two looks at an item, and while the daemon is down.

Each limit lies a little above its ceiling, so that the watch sees the ceiling passed and can name it.
"""

import os
import resource
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from the_loop import programs
from the_loop.core.model.settings import Budgets
from the_loop.host.sandbox.disk import MB

_THREADS_EACH = 8  # The kernel counts threads, where the ceiling counts processes.
_OOM_SCORE = 500
_START_UNIT = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")


def memory_mb(budgets: Budgets) -> int:
    if budgets.memory_mb is not None:
        return budgets.memory_mb
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // MB // 2


def limited(argv: Sequence[str], budgets: Budgets) -> list[str]:
    """To be run inside the sandbox's user namespace, where the kernel counts only the item's own threads."""
    if sys.platform != "linux" or not (prlimit := shutil.which("prlimit", path=os.defpath)):
        return list(argv)
    wanted = {
        "nproc": (resource.RLIMIT_NPROC, budgets.processes * _THREADS_EACH),
        "fsize": (resource.RLIMIT_FSIZE, budgets.disk_mb * MB),
    }
    limits = [f"--{name}={value}" for name, (kind, value) in wanted.items() if _is_stricter(kind, value)]
    return [prlimit, *limits, "--", *argv] if limits else list(argv)


def _is_stricter(kind: int, value: int) -> bool:
    current = resource.getrlimit(kind)[0]
    return value > 0 and (current == resource.RLIM_INFINITY or value < current)


async def enclose(leader: int, members: Sequence[int], budgets: Budgets, environ: Mapping[str, str]) -> bool:
    """Move running processes into a control group of the user's systemd. False if it is worth another try."""
    for pid in members:
        with suppress(OSError):  # Should the machine run out of memory, the kernel ends these first.
            Path(f"/proc/{pid}/oom_score_adj").write_text(str(_OOM_SCORE))
    bus = {name: environ[name] for name in ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS") if name in environ}
    if not bus or not (busctl := shutil.which("busctl", path=environ.get("PATH"))):
        return True
    memory = memory_mb(budgets) * MB
    limits = {
        "MemoryHigh": memory * 9 // 8,
        "MemoryMax": memory * 5 // 4,
        "TasksMax": budgets.processes * _THREADS_EACH,
    }
    properties: list[list[object]] = [
        ["PIDs", "au", len(members), *members],
        ["CollectMode", "s", "inactive-or-failed"],
    ]
    properties += [[name, "t", value] for name, value in limits.items() if value]
    unit = ["ssa(sv)a(sa(sv))", f"the-loop-{leader}.scope", "fail", len(properties)]
    arguments = [*unit, *(word for words in properties for word in words), 0]
    call = [busctl, "--user", "call", *_START_UNIT, "StartTransientUnit", *map(str, arguments)]
    return (await programs.run(call, env=bus, timeout=10)).code == 0
