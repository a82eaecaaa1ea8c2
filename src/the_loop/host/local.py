"""The host that is this machine."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from the_loop.core.model.effects import (
    AgentEffect,
    HostEffect,
    Inspect,
    Prepare,
    Probe,
    Retire,
    RunCritic,
    StartAgent,
    View,
)
from the_loop.core.model.events import CeilingReached, CheckoutsMoved, Event, HostsRefused, Probed, Shown
from the_loop.core.model.ports import Attempt, Keys
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Saved, Site
from the_loop.host import critic, item_files, leftovers
from the_loop.host.agents import Agents
from the_loop.host.invocation import Invoker
from the_loop.host.layout import Layout
from the_loop.host.sandbox import ceilings
from the_loop.host.sandbox.confinement import Sandbox
from the_loop.host.workspace.templates import Templates
from the_loop.host.workspace.workspaces import Workspaces


class LocalHost:
    def __init__(self, settings: Callable[[], Settings], root: Path, keys: Keys, environ: Mapping[str, str]) -> None:
        self.layout = Layout(root)
        self.sandbox = Sandbox(settings, self.layout, environ)
        self._invoker = Invoker(settings, self.layout, self.sandbox, environ)
        self._agents = Agents(self._invoker, keys)
        self.templates = Templates(self.layout, settings, environ)
        self._workspaces = Workspaces(self.layout, self.sandbox, self.templates, keys, environ, settings)
        leftovers.clear_after_crash(self.layout)

    async def perform(self, effect: HostEffect, attempt: Attempt) -> Sequence[Event]:
        results = await self._carry_out(item_files.located(effect, self.layout), attempt)
        # What a running agent is refused comes with the survey.
        refused = () if isinstance(effect, View | Retire) else self.sandbox.network.take_refusals(effect.site.item)
        return [*results, HostsRefused(refused)] if refused else results

    async def _carry_out(self, effect: HostEffect, attempt: Attempt) -> Sequence[Event]:
        if isinstance(effect, StartAgent) and self._workspaces.follow_move(effect.site):
            return [*await self._agents.perform(effect), CheckoutsMoved()]
        if isinstance(effect, AgentEffect):
            return await self._agents.perform(effect)
        if isinstance(effect, RunCritic):
            async with self._workspaces.for_critic(effect) as copy:
                return [await critic.review(effect, copy, self._invoker)]
        if isinstance(effect, View) and effect.what in ("screen", "terminal", "conversation"):
            return [Shown(await self._agents.show(effect))]
        with ceilings.noted() as reached:
            results = await self._workspaces.perform(effect, attempt)
        # A merge queue's run holds other items' changes too, so it pauses none.
        return [*results, CeilingReached(reached[-1])] if reached and isinstance(effect, Prepare | Inspect) else results

    async def survey(self, expected: Sequence[Probe]) -> Mapping[str, Probed]:
        return await self._agents.survey(expected)

    async def bundle(self, site: Site, saved: Saved) -> bytes:
        """Saved work, in the form that another host can `adopt`."""
        return await self._workspaces.bundle(site, saved)

    async def adopt(self, site: Site, saved: Saved, bundle: bytes) -> None:
        """Keep another host's saved work in this one's mirror, ready for `Prepare.restore`."""
        await self._workspaces.adopt(site, saved, bundle)

    async def aclose(self) -> None:
        self.sandbox.ceilings.close()
        await self._agents.aclose()
        await self.templates.aclose()
