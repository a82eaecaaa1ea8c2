"""The daemon as a background process: starting it and stopping it."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from the_loop.cli.process import logfile
from the_loop.errors import LoopError, UsageError
from the_loop.host.layout import Layout
from the_loop.paths import StateDir

START_SECONDS, STOP_SECONDS = 120, 60  # A large store is checked before the daemon is ready.
_PAUSE = 0.01


def command_line(config: Path) -> list[str]:
    """The default config may be missing, and a named one may not."""
    named = ["--config", str(config)] if config.exists() else []
    return [sys.executable, "-P", "-m", "the_loop", "daemon", "run", "--log", *named]


def address(state: StateDir) -> str:
    """Where the daemon answers, or nothing unless it is ready."""
    with suppress(FileNotFoundError):
        return state.address.read_text().strip() if state.daemon_pid() else ""
    return ""


def start(state: StateDir, config: Path, environ: Mapping[str, str]) -> bool:
    """Return once a daemon is ready, with whether this call started it."""
    if address(state):
        _require_same_config(state, config)
        return False
    state.create()
    with open(state.log, "ab", opener=logfile.privately) as log:
        earlier = log.tell()
        child = subprocess.Popen(
            command_line(config),
            env=environ,
            cwd=state.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        _wait_until_ready(child, state, earlier)
    except KeyboardInterrupt:  # It may not have its lock yet, and then nothing else could find it.
        child.terminate()
        child.wait()
        raise
    return state.daemon_pid() == child.pid


def _require_same_config(state: StateDir, config: Path) -> None:
    """Otherwise work would silently get the other config's agent, sandbox and approvers."""
    theirs = Path(os.fsdecode(state.config.read_bytes()))
    if config.exists() and theirs.resolve() != config.resolve():
        raise LoopError(
            f"The daemon on {state.root} runs with {theirs}, not {config}. "
            f"Switch it with `the-loop daemon restart --config {shlex.quote(str(config))}`, or set another state.root."
        )


def _wait_until_ready(child: subprocess.Popen[bytes], state: StateDir, earlier: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not address(state):
        # With another daemon holding the lock, ours lost a race, and that one is waited for.
        if child.poll() is not None and not state.daemon_pid():
            raise _died(child.returncode, state, earlier)
        if time.monotonic() > deadline:
            raise LoopError(f"The daemon is not ready after {START_SECONDS} seconds. See `the-loop daemon logs`.")
        time.sleep(_PAUSE)


def _died(code: int, state: StateDir, earlier: int) -> LoopError:
    log = state.log.read_bytes()
    said = log[earlier if earlier <= len(log) else 0 :].decode(errors="replace").strip()
    cause = said.rpartition("the-loop: ")[2][-2000:] or f"It ended with status {code} and said nothing."
    return (UsageError if code == UsageError.exit_code else LoopError)(f"The daemon did not start. {cause}")


def stop(state: StateDir) -> bool:
    """Return once the daemon has let go of its lock, with whether there was one."""
    if not (pid := state.daemon_pid()):
        return False
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + STOP_SECONDS
    while state.daemon_pid() == pid:
        if time.monotonic() > deadline:
            raise LoopError(f"The daemon has not stopped after {STOP_SECONDS} seconds. `kill -9 {pid}` loses nothing.")
        time.sleep(_PAUSE)
    return True


def end_agents(state: StateDir, environ: Mapping[str, str]) -> None:
    """End the state directory's own tmux server."""
    if (socket := Layout(state.host).tmux_socket).exists():
        subprocess.run(["tmux", "-S", socket, "-N", "kill-server"], env=environ, capture_output=True)
        socket.unlink(missing_ok=True)
