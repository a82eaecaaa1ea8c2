"""Compares the agents that should be running with those that are."""

import logging

from the_loop.core.model.ports import Host
from the_loop.engine.allowed_hosts import probes
from the_loop.engine.engine import Engine
from the_loop.errors import LoopError

log = logging.getLogger("the_loop")

INTERVAL = 2.0


async def keep_reconciling(engine: Engine, host: Host) -> None:
    while True:
        try:
            await reconcile(engine, host)
        except (LoopError, OSError) as error:
            log.warning("The agents could not be checked: %s", error)
        await engine.clock.sleep(INTERVAL)


async def reconcile(engine: Engine, host: Host) -> None:
    store = engine.store
    items = map(store.item, [*store.in_slot("held"), *store.in_slot("spare")])
    expected = probes(items, engine.settings(), store)
    if expected and (found := await host.survey(expected)):

        def change() -> None:
            for ref, probed in found.items():
                engine.receive(None, ref, probed)

        await engine.commit(change)
