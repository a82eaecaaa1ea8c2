"""Running a fleet's worker as a process, until it is told to stop."""

import asyncio
import logging
from collections.abc import Iterable, Mapping

import uvloop

from the_loop.core.model.settings import Settings
from the_loop.daemon import foreground

log = logging.getLogger("the_loop")


def run(
    settings: Settings, url: str, token: str, environ: Mapping[str, str], places: int, labels: Iterable[str], ssh: str
) -> None:
    with foreground.fleet_extra():
        from the_loop.fleet.worker import Machine

    async def serve() -> None:
        machine = Machine(settings, url, token, environ)
        foreground.log_safely(machine.redactor)
        foreground.collect_garbage_promptly()
        serving = asyncio.create_task(machine.run(places, labels, ssh))
        stopping = asyncio.create_task(foreground.stop_signal().wait())
        stopping.add_done_callback(lambda _: serving.cancel())
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()
        log.info("Stopped. Agents keep running, and the next run adopts them.")

    uvloop.run(serve())
