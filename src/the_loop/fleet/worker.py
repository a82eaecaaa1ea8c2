"""`the-loop worker`: this machine as one of a fleet's. All that it keeps is its mirrors, checkouts and agents."""

import asyncio
import contextlib
import fcntl
import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from the_loop import __version__
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.settings import Fleet, Settings
from the_loop.engine.redaction import Redactor, secrets_in
from the_loop.errors import LoopError
from the_loop.fleet import protocol, temporal
from the_loop.fleet.activities import Activities
from the_loop.fleet.protocol import Profile
from the_loop.fleet.uplink import Unwelcome, Uplink
from the_loop.fleet.worker_effects import WorkerEffects
from the_loop.host import invocation
from the_loop.host.harnesses import HARNESSES
from the_loop.host.local import LocalHost
from the_loop.paths import StateDir

T = TypeVar("T")

log = logging.getLogger("the_loop")


class Machine:
    def __init__(self, settings: Settings, coordinator: str, token: str, environ: Mapping[str, str]) -> None:
        self.name = protocol.worker_name(protocol.name_in(token))
        self._settings, self._coordinator, self._token, self._environ = settings, coordinator, token, environ
        self._state = StateDir(Path(settings.state.root, "workers", self.name))
        self.redactor = Redactor(lambda: [token, *secrets_in(environ)])

    async def run(self, places: int, labels: Iterable[str], ssh: str) -> None:
        """Serve until cancelled. Agents keep running, and the next run adopts them."""
        settings, environ = self._settings, dict(self._environ)
        if authority := environ.get("SSL_CERT_FILE"):
            environ.setdefault("GIT_SSL_CAINFO", authority)  # git reaches the coordinator too.
        async with contextlib.AsyncExitStack() as stack:
            uplink = Uplink(self._coordinator, self._token, environ)
            stack.push_async_callback(uplink.aclose)
            machine = stack.enter_context(self._only_one())
            host = LocalHost(lambda: settings, self._state.host, uplink, environ)
            stack.push_async_callback(host.aclose)
            if not (harnesses := list(self._harnesses())):
                log.warning("No agent CLI is signed in here, so no item will come. See `the-loop doctor`, and restart.")
            own = sorted(protocol.labels_of([_system(), *harnesses, *labels]))
            profile = Profile(machine, __version__, places, tuple(own), ssh, str(host.layout.tmux_socket))
            await _patiently(lambda: uplink.join(profile))
            server = (settings.fleet or Fleet()).temporal
            client = await _patiently(lambda: temporal.connect(server, environ, self.name))
            log.info("Joined as %s, with %d places and the labels %s.", self.name, places, ", ".join(own))
            try:
                await Activities(client, self._token, WorkerEffects(host, uplink, self.redactor), uplink).run()
            except* RuntimeError as errors:
                raise temporal.unusable(server, environ, errors.exceptions[0]) from None

    def _harnesses(self) -> Iterator[str]:
        """Those that are installed here, and signed in."""
        for name, harness in HARNESSES.items():
            with contextlib.suppress(Refused):
                invocation.program(harness, self._settings.agent, self._environ)
                if not harness.hooks or harness.logged_in(self._environ):
                    yield name

    @contextlib.contextmanager
    def _only_one(self) -> Iterator[str]:
        """Yields what tells this state directory from any other."""
        self._state.create()
        with (self._state.root / "machine").open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise LoopError(f"The worker {self.name} is already running on this machine.") from None
            if not file.tell():
                print(os.urandom(12).hex(), file=file, flush=True)
            file.seek(0)
            yield file.read().strip()


async def _patiently(step: Callable[[], Awaitable[T]]) -> T:
    """Machines start in any order."""
    said = ""
    while True:
        try:
            return await step()
        except Unwelcome:
            raise
        except Retry as problem:
            if said != str(problem):
                log.warning("%s Trying again.", said := str(problem))
        await asyncio.sleep(1)


def _system() -> str:
    return "macos" if sys.platform == "darwin" else sys.platform
