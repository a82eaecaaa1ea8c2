"""The host that is this machine."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from the_loop.core.effects import AgentEffect, HostEffect, Probe, RunCritic, View
from the_loop.core.events import Event, Probed, Shown
from the_loop.core.ports import Attempt, Keys
from the_loop.core.settings import Settings
from the_loop.core.values import Saved, Site
from the_loop.host.agents import Agents
from the_loop.host.layout import Layout
from the_loop.host.sandbox import Sandbox
from the_loop.host.workspace.workspaces import Workspaces


class LocalHost:
    def __init__(self, settings: Callable[[], Settings], root: Path, keys: Keys, environ: Mapping[str, str]) -> None:
        self.layout = Layout(root)
        self.sandbox = Sandbox(settings, self.layout, environ)
        self._agents = Agents(settings, self.layout, self.sandbox, keys, environ)
        self._workspaces = Workspaces(self.layout, self.sandbox, keys, environ)

    async def perform(self, effect: HostEffect, attempt: Attempt) -> Sequence[Event]:
        if isinstance(effect, AgentEffect | RunCritic):
            return await self._agents.perform(effect, attempt)
        if isinstance(effect, View) and effect.what == "screen":
            return [Shown({"screen": await self._agents.screen(effect.site)})]
        return await self._workspaces.perform(effect, attempt)

    async def survey(self, expected: Sequence[Probe]) -> Mapping[str, Probed]:
        return await self._agents.survey(expected)

    async def checkpoint(self, site: Site) -> dict[str, bytes]:
        """The work as it stands, as a git bundle for each repository. The agent is not disturbed."""
        return await self._workspaces.checkpoint(site)

    async def adopt(self, site: Site, bundles: Mapping[str, bytes]) -> tuple[Saved, ...]:
        """Keep another host's checkpoint in this one's mirrors, ready for `Prepare.restore`."""
        return await self._workspaces.adopt(site, bundles)

    async def aclose(self) -> None:
        await self._agents.aclose()
