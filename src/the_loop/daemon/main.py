"""Running the daemon as a process: one for each state directory, until it is told to stop."""

import contextlib
import fcntl
import logging
import os
import resource
from collections.abc import Iterator, Mapping
from pathlib import Path

import uvloop

from the_loop import reserve
from the_loop.daemon import foreground
from the_loop.daemon.assembly import Daemon
from the_loop.daemon.live_config import LiveConfig
from the_loop.engine.clock import Clock
from the_loop.errors import LoopError
from the_loop.paths import StateDir

log = logging.getLogger("the_loop")

OPEN_FILES = 10_240  # macOS starts a process with 256, which a burst of webhooks would use up.


def run(config_path: Path, environ: Mapping[str, str]) -> None:
    config = LiveConfig(config_path, environ)
    state = StateDir(config.settings().state.root)
    state.create()
    reserve.draw_on(state.root)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard if hard > 0 else OPEN_FILES)), hard))
    with _only_daemon(state):
        state.config.write_bytes(bytes(config_path))
        uvloop.run(_serve(config, environ))


async def _serve(config: LiveConfig, environ: Mapping[str, str]) -> None:
    daemon = Daemon(config, environ, Clock())
    foreground.log_safely(daemon.engine.redactor)
    stop = foreground.stop_signal()
    foreground.collect_garbage_promptly()
    await daemon.run(stop)
    log.info("Stopped. Agents keep running, and the next daemon adopts them.")


@contextlib.contextmanager
def _only_daemon(state: StateDir) -> Iterator[None]:
    with state.lock.open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pid = state.lock.read_text().strip()
            raise LoopError(
                f"A daemon (pid {pid}) is already running on {state.root}. `the-loop daemon stop` stops it."
            ) from None
        state.address.unlink(missing_ok=True)
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        try:
            yield
        finally:
            state.address.unlink(missing_ok=True)
            lock.truncate(0)
