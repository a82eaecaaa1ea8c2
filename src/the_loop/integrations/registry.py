"""Every service behind one face. An adapter is imported when its service first has a project, and not before."""

import asyncio
import importlib
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from the_loop.core.model import refs
from the_loop.core.model.effects import ReadRepos, TrackerEffect
from the_loop.core.model.events import Event, ReposRead
from the_loop.core.model.ports import Attempt, Inbox, Refused
from the_loop.core.model.services import SERVICES
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Repo
from the_loop.integrations.local.tracker import LocalTracker

if TYPE_CHECKING:
    from the_loop.integrations.shared.context import Context
    from the_loop.integrations.shared.service import Service
    from the_loop.integrations.shared.tracker import Tracker


def adapter(context: "Context") -> "Service":
    found: Service = importlib.import_module(f"the_loop.integrations.{context.name}.adapter").Adapter(context)
    return found


class Trackers:
    def __init__(self, settings: Callable[[], Settings], inbox: Inbox, environ: Mapping[str, str]) -> None:
        self._settings, self._inbox, self._environ = settings, inbox, environ
        self._local = LocalTracker(environ)
        self._loaded: dict[str, Tracker] = {}
        self._looked_at = time.time()

    def of(self, service: str) -> "Tracker":
        if service not in self._loaded:
            from the_loop.integrations.shared.connection import Connection
            from the_loop.integrations.shared.context import Context
            from the_loop.integrations.shared.tracker import Tracker

            if not self._settings().url_of(service):
                raise Refused(f"{SERVICES[service].title} is no longer configured. Put `{service}` back in the config.")
            context = Context(SERVICES[service], self._settings, self._environ, self._inbox, self._looked_at)
            self._loaded[service] = Tracker(Connection(context, adapter(context), self._inbox), self.describe)
        return self._loaded[service]

    async def run(self) -> None:
        """Poll until cancelled. A service that gains its first project is taken up."""
        polled: set[str] = set()
        async with asyncio.TaskGroup() as group:
            while True:
                for service in set(self._settings().services()) - polled:
                    polled.add(service)
                    group.create_task(self.of(service).poller.run())
                self._looked_at = time.time()
                await asyncio.sleep(min(5, self._settings().polling.interval_seconds))

    async def perform(self, effect: TrackerEffect, attempt: Attempt) -> Sequence[Event]:
        if isinstance(effect, ReadRepos):
            return [ReposRead(tuple([await self.describe(name) for name in effect.names]))]
        hosted = SERVICES[effect.service].can.hosted
        return await (self.of(effect.service) if hosted else self._local).perform(effect, attempt)

    def readers(self, tickets: Sequence[str]) -> dict[str, Callable[[str], Awaitable[None]]]:
        """By service, what reads all that people have said there of one of these items."""
        items = filter(None, map(self._inbox.item, tickets))
        pages = [*tickets, *(linked.pull.ref for item in items for linked in item.open_pulls)]
        services = (refs.service_of(ref) for ref in pages if refs.can(ref).hosted)
        return {service: self.of(service).poller.catch_up for service in services}

    async def describe(self, repo: str) -> Repo:
        to = self.of(refs.service_of(repo)).to
        return await to.forge.repo(to.projects.named(repo))

    async def git_token(self, repo: str) -> str:
        if not refs.can(repo).hosted:
            return ""
        to = self.of(refs.service_of(repo)).to
        return await to.forge.git_token(to.projects.named(repo))

    def secrets(self) -> list[str]:
        return [secret for tracker in self._loaded.values() for secret in tracker.to.service.secrets()]

    async def aclose(self) -> None:
        for tracker in self._loaded.values():
            await tracker.to.service.aclose()
