"""The config of a running daemon. An edit applies at once, or says why it cannot; a bad one changes nothing."""

import logging
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from the_loop import config
from the_loop.core.model.settings import Settings
from the_loop.engine.engine import Engine
from the_loop.errors import UsageError
from the_loop.process import catalog

log = logging.getLogger("the_loop")

INTERVAL = 1.0
# What is fixed when the daemon starts, by its name in the config.
FIXED: dict[str, Callable[[Settings], object]] = {
    "state": attrgetter("state"),
    "service": attrgetter("service"),
    "github": attrgetter("github"),
    "fleet": attrgetter("fleet"),
    "webhooks.ghWebhook": attrgetter(*(f"webhooks.gh_webhook.{name}" for name in ("enabled", "host", "port"))),
    "slack": lambda settings: settings.slack and settings.slack.api_url,
}


class LiveConfig:
    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.path, self._environ = path, environ
        self._settings = self._at_start = config.load(path, environ)
        self._graphs = _checked_graphs(self._settings)
        self._named = self._settings.graphs  # Also those of a refused edit, since mending one mends the config.
        self._seen = self._stamps()

    def settings(self) -> Settings:
        return self._settings

    def graphs(self) -> Mapping[str, str]:
        return self._graphs

    async def watch(self, engine: Engine) -> None:
        self._warn(engine)
        previous = self._seen
        while True:
            await engine.clock.sleep(INTERVAL)
            # An editor may be half-way through saving, so a change is read once it has held still.
            previous, before = self._stamps(), previous
            if previous == before != self._seen:
                self._seen = previous
                engine.report("config", self._reload())
                self._warn(engine)

    def _reload(self) -> str | None:
        try:
            config.read_text(self.path)  # `load` would take a missing file for an empty one.
            fresh = config.load(self.path, self._environ)
            self._named = fresh.graphs
            self._graphs = _checked_graphs(fresh)
        except UsageError as error:
            return f"{error} The last good config stays in use."
        old = self._at_start
        waiting = [name for name, value in FIXED.items() if value(fresh) != value(old)]
        if "github" in waiting:  # The new repositories may be another server's, with the same names as others here.
            fresh = replace(fresh, repositories=self._settings.repositories)
        slack = old.slack if "slack" in waiting else fresh.slack
        self._settings = replace(
            fresh, state=old.state, service=old.service, github=old.github, slack=slack, fleet=old.fleet
        )
        log.info("Reloaded %s.", self.path)
        return f"The change to {' and '.join(waiting)} needs a restart: `the-loop daemon restart`." if waiting else None

    def _warn(self, engine: Engine) -> None:
        settings, hook = self._settings, self._settings.webhooks.gh_webhook
        deaf = hook.enabled and hook.events and "issues" not in hook.events
        warning = "webhooks.ghWebhook.events lacks `issues`, so a closed ticket is noticed only by polling. Add it."
        engine.report("webhook events", warning if deaf else None)
        nobody = settings.github_repositories() and not settings.people()
        warning = "routing.authorizedUsers is empty, so no comment counts. Add your GitHub login."
        engine.report("people", warning if nobody else None)

    def _stamps(self) -> list[tuple[int, int] | None]:
        return [_stamp(file) for file in (self.path, *map(Path, self._named))]


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        found = file.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size


def _checked_graphs(settings: Settings) -> dict[str, str]:
    graphs = config.custom_graphs(settings)
    for name, text in graphs.items():
        catalog.read(text, name)
    return graphs
