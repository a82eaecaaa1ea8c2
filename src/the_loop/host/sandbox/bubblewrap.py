"""Enforces a policy on Linux."""

import os
import pwd
import stat
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from the_loop.host.sandbox.policy import TMPDIR, Files, Gate, Policy
from the_loop.host.sandbox.proxy import PORT, start

_ISOLATION = ("--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")
_TMPFS_BYTES = 1 << 30
_START = Path(start.__file__).resolve()


def command(program: str, policy: Policy, argv: Sequence[str]) -> list[str]:
    """Everything inside dies with the outermost process, which ends up being bubblewrap itself."""
    network, python = policy.network, [sys.executable, "-IS"]
    confined = [program, *_ISOLATION, *(["--unshare-net"] * (network != "open")), "--dev", "/dev", "--proc", "/proc"]
    confined += [*_size_option(program), "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
    confined += _mounts(program, policy.files, policy.tmp)
    if not isinstance(network, Gate):
        return [*confined, "--", *argv]
    ports = ",".join(map(str, {PORT, network.daemon_port, *network.ports} - {0}))
    inside = [*python, str(_START.with_name("inside.py")), str(start.HANDOVER_FD), ports, *argv]
    confined += ["--sync-fd", str(start.LIFELINE_FD), "--", *inside]
    return [*python, str(_START), str(network.folder), network.role, *confined]


def _mounts(program: str, files: Files, tmp: Path) -> list[str]:
    """The root starts empty. It is made read-only at the end, as is each folder that hides part of a shown one."""
    in_memory = {path for path in _in_memory() if files.access.get(path, files.above(path)) == "hidden"}
    arguments, sealed = [], ["/"]
    for path in sorted({*files.access, *in_memory}):
        access = files.access.get(path, "hidden")
        if path in in_memory:
            arguments += [*_size_option(program), "--tmpfs", path]
        elif access == files.above(path):
            continue
        elif access != "hidden":
            arguments += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
        elif Path(path).is_dir():
            arguments += ["--tmpfs", path]
            sealed.append(path)
        elif Path(path).exists():
            arguments += ["--ro-bind", os.devnull, path]
    for link, target in files.links.items():
        if files.above(link) == "hidden":
            arguments += ["--symlink", target, link]
    return [*arguments, "--bind", str(tmp), TMPDIR, *(word for path in sealed for word in ("--remount-ro", path))]


@cache
def _size_option(program: str) -> tuple[str, ...]:
    """Without it a tmpfs may take half the machine's memory. bubblewrap has it from 0.7, unless it is setuid."""
    known = b"--size" in subprocess.run([program, "--help"], capture_output=True, env={}).stdout
    return ("--size", str(_TMPFS_BYTES)) if known and not Path(program).stat().st_mode & stat.S_ISUID else ()


def _in_memory() -> list[str]:
    """Programs write in these whatever TMPDIR and HOME say."""
    folders = ["/tmp", "/var/tmp"]
    with suppress(KeyError):
        folders.append(pwd.getpwuid(os.getuid()).pw_dir)
    return [real for real in map(os.path.realpath, folders) if real != "/" and Path(real).is_dir()]
