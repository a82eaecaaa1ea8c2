"""What a running agent needs of its host: a fresh login, a watch on what it takes, and the-loop's own programs."""

import asyncio
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from the_loop.core.model.effects import AgentEffect
from the_loop.host import stopping
from the_loop.host.invocation import Invoker, harness_named
from the_loop.host.sandbox.ceilings import Watch
from the_loop.host.tmux import Pane


class AgentMaintenance:
    def __init__(self, invoker: Invoker) -> None:
        self._invoker = invoker
        self._watches: dict[str, Watch] = {}
        self._lent_to: dict[str, int] = {}
        self._installed = 0.0
        with suppress(OSError):
            self._installed = min(Path(sys.prefix, "pyvenv.cfg").stat().st_mtime, time.time())

    async def take_on(self, effect: AgentEffect, pane: Pane | None) -> None:
        """Once for each process, whether this daemon started it or an earlier one."""
        item, launch, invoker = effect.site.item, effect.launch, self._invoker
        if not pane or pane.dead:
            return
        if not self._watch(item, pane):
            self._watches[item] = invoker.sandbox.ceilings.watch(invoker.layout.item_dir(item), pane.pid)
        if self._lent_to.get(item) != pane.pid:
            if loan := invoker.loan(harness_named(launch.harness), invoker.layout.home(item), launch.model):
                await asyncio.to_thread(invoker.loans.keep, loan, pane.pid)
            self._lent_to[item] = pane.pid

    async def look_after(self, panes: Mapping[str, Pane]) -> None:
        """A sandbox keeps the folders of an installation that has since been replaced, and they are empty.

        So its agent is ended, and resumed like any other that has died.
        """
        with suppress(OSError):
            await asyncio.to_thread(self._invoker.loans.revive_keeper)
        if self._invoker.settings().agent.sandbox != "none":
            stale = (pane for pane in panes.values() if not pane.dead and pane.started < self._installed)
            await asyncio.gather(*(stopping.stop(pane.pid) for pane in stale))

    def ceiling(self, item: str, pane: Pane | None) -> str:
        """The one at which the pane's agent was ended, if any."""
        return watch.cause if pane and (watch := self._watch(item, pane)) else ""

    def forget(self, item: str) -> None:
        self._watches.pop(item, None)
        self._lent_to.pop(item, None)

    def _watch(self, item: str, pane: Pane) -> Watch | None:
        watch = self._watches.get(item)
        return watch if watch and watch.leader == pane.pid else None
