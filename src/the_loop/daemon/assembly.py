"""The engine, the adapters and the servers, wired together."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from the_loop import reserve
from the_loop.api.backend import Backend
from the_loop.api.tokens import Tokens
from the_loop.core.model.effects import ChatEffect, DropFiles, Effect, FetchFiles, HostEffect, Merge, TrackerEffect
from the_loop.core.model.ports import Performer, Refused
from the_loop.core.model.services import HOSTED
from the_loop.daemon import foreground, servers
from the_loop.daemon.app import create_app
from the_loop.daemon.live_config import LiveConfig
from the_loop.daemon.notifying import keep_notifying
from the_loop.daemon.pre_merge_sync import PreMergeSync
from the_loop.engine.clock import Clock
from the_loop.engine.engine import Engine
from the_loop.engine.lanes import Lanes
from the_loop.engine.reconcile import keep_reconciling
from the_loop.engine.redaction import secrets_in
from the_loop.host.local import LocalHost
from the_loop.host.space import Disk
from the_loop.integrations.registry import Trackers
from the_loop.paths import StateDir
from the_loop.store.writer import Store

if TYPE_CHECKING:
    from the_loop.fleet.coordinator import Coordinator
    from the_loop.integrations.slack.chat import SlackChat

log = logging.getLogger("the_loop")

Job = Callable[[], Awaitable[None]]


class Daemon:
    """Also the `Keys` of its host."""

    def __init__(self, config: LiveConfig, environ: Mapping[str, str], clock: Clock) -> None:
        settings = config.settings
        self._config, self._environ = config, environ
        self.state = StateDir(settings().state.root)
        self.state.create()
        self.engine = Engine(Store(self.state.database), settings, clock, config.graphs)
        self.tokens = Tokens(self.state, self.engine)
        self.trackers = Trackers(settings, self.engine, environ)
        # The sandbox hides the config, so it must know where that is.
        self.host = LocalHost(settings, self.state.host, self, {**environ, "THE_LOOP_CONFIG": str(config.path)})
        self.fleet: Coordinator | None = None
        if wanted := settings().fleet:
            with foreground.fleet_extra():
                from the_loop.fleet import coordinator

            self.fleet = coordinator.Coordinator(
                wanted, settings, self.engine, self.host, self.tokens.operator, environ
            )
        self.slack: SlackChat | None = None
        if settings().slack:
            from the_loop.integrations.slack import chat

            self.slack = chat.SlackChat(settings, self.engine, environ)
        fixed = [self.tokens.operator, *secrets_in(environ)]
        self.engine.redactor.secrets = lambda: [*fixed, *self.trackers.secrets()]
        self.url = ""

    async def run(self, stop: asyncio.Event) -> None:
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self.engine.store.db.close)
            stack.push_async_callback(self.trackers.aclose)
            stack.push_async_callback(self.host.aclose)
            if self.slack:
                stack.push_async_callback(self.slack.aclose)
            # Each part reports anew what still holds, and one that has left the config would never take its own back.
            for component in self.engine.store.problems():
                self.engine.report(component, None)
            # They stop in the opposite order, so the engine outlasts all that commit through it.
            for name, job in dict(self._jobs(stack)).items():
                stack.push_async_callback(_cancel, asyncio.create_task(self._keep_running(name, job)))
            await self.engine.submit([])
            draft = self.state.address.with_suffix(".new")
            draft.write_text(self.url)
            draft.replace(self.state.address)
            log.info("Ready on %s, with its state in %s.", self.url, self.state.root)
            await stop.wait()

    def _jobs(self, stack: contextlib.AsyncExitStack) -> Iterator[tuple[str, Job]]:
        settings, engine = self._config.settings, self.engine
        yield "engine", engine.run
        yield "outbox", Lanes(engine, self._performer).run
        yield from self._webhooks(stack)
        listener = stack.enter_context(servers.listen_for_api(settings().service))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        disk = Disk(self.state, self.host.layout, self.host.templates)
        backend = Backend(engine, self.fleet or self.host, self.tokens, settings, disk, self.trackers.describe)
        more = []
        if self.fleet:
            from the_loop.daemon import fleet

            more = fleet.Operator(self.fleet).endpoints()
            yield from fleet.jobs(self.fleet, backend, self, stack)
        yield "api", partial(servers.serve, create_app(backend, more), listener)
        yield "reconciler", partial(keep_reconciling, engine, backend.host)
        yield "notifier", partial(keep_notifying, engine, settings, self._environ)
        yield "reserve", self._keep_reserve
        yield "poller", self.trackers.run
        yield "config watcher", partial(self._config.watch, engine)
        if self.slack:
            yield "slack listener", self.slack.run

    def _webhooks(self, stack: contextlib.AsyncExitStack) -> Iterator[tuple[str, Job]]:
        """Services that are given one address share its listener."""
        hooks = {kind: hook for kind in HOSTED if (hook := self._config.settings().webhook(kind.name)).enabled}
        for host, port in dict.fromkeys((hook.host, hook.port) for hook in hooks.values()):
            from the_loop.integrations.shared.webhook import webhook_app

            kinds = [kind for kind, hook in hooks.items() if (hook.host, hook.port) == (host, port)]
            app = webhook_app(self.trackers.of(kind.name) for kind in kinds)
            listener = stack.enter_context(servers.listen(host, port, f"webhooks.{kinds[0].webhook}Webhook.port"))
            yield f"webhooks on {host}:{port}", partial(servers.serve, app, listener)

    async def _keep_reserve(self) -> None:
        while True:
            await asyncio.to_thread(reserve.keep, self.state.root)
            await asyncio.sleep(60)

    async def _keep_running(self, name: str, job: Job) -> None:
        """The daemon is left alone overnight, so one part's fault must not end the others."""
        while True:
            try:
                return await job()
            except Exception:
                log.exception("The %s failed, and starts again in a moment.", name)
                await self.engine.clock.sleep(2)

    def _performer(self, effect: Effect) -> Performer[Any]:
        if isinstance(effect, HostEffect):
            if effect.site.worker and not self.fleet:
                raise Refused(f"It is on the worker {effect.site.worker}. Put `fleet` back in the config.")
            return self.fleet or self.host
        if isinstance(effect, Merge):
            chat = {"slack": self.slack.catch_up} if self.slack else {}
            readers = self.trackers.readers([effect.ticket, *effect.along_with])
            return PreMergeSync(self.engine, self.trackers, {**readers, **chat})
        if isinstance(effect, FetchFiles | DropFiles):
            from the_loop.daemon.attachments import Attachments

            from_chat = self.slack.sources if self.slack else None
            return Attachments(self.host.layout, self.trackers, from_chat, self._environ)
        if isinstance(effect, TrackerEffect):
            return self.trackers
        if isinstance(effect, ChatEffect) and self.slack:
            return self.slack
        raise Refused("Slack is no longer configured.")

    async def api_url(self) -> str:
        return self.url

    async def agent_token(self, item: str, epoch: int) -> str:
        return self.tokens.for_agent(item, epoch)

    async def git_token(self, repo: str) -> str:
        return await self.trackers.git_token(repo)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
