"""The config of a running daemon. An edit applies at once, or says why it cannot; a bad one changes nothing."""

import logging
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from the_loop import config, config_truncation, last_good_config
from the_loop.core.model.services import HOSTED
from the_loop.core.model.settings import Settings
from the_loop.engine.doubt import Doubt
from the_loop.engine.engine import Engine
from the_loop.errors import UsageError
from the_loop.process import catalog

log = logging.getLogger("the_loop")

INTERVAL = 1.0
# What is fixed when the daemon starts, by its name in the config.
FIXED: dict[str, Callable[[Settings], object]] = {
    "state": attrgetter("state"),
    "service": attrgetter("service"),
    **{kind.name: attrgetter(kind.name) for kind in HOSTED},
    "fleet": attrgetter("fleet"),
    **{
        f"webhooks.{kind.webhook}Webhook": attrgetter(
            *(f"webhooks.{kind.webhook}_webhook.{name}" for name in ("enabled", "host", "port"))
        )
        for kind in HOSTED
    },
    "slack": lambda settings: settings.slack and settings.slack.api_url,
}


class LiveConfig:
    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.path, self._environ = path, environ
        stamp, standing = _stamp(path), last_good_config.standing(path, environ)
        self._settings = self._at_start = standing.settings
        self._text = standing.text
        self._doubt = Doubt(standing.doubt, standing.cut_short) if standing.doubt else None
        self._graphs = _checked_graphs(self._settings)
        self._named = self._settings.graphs  # Also those of a refused edit, since mending one mends the config.
        self._seen = [stamp, *self._stamps()[1:]]

    def settings(self) -> Settings:
        return self._settings

    def graphs(self) -> Mapping[str, str]:
        return self._graphs

    def doubt(self) -> Doubt | None:
        return self._doubt

    async def watch(self, engine: Engine) -> None:
        engine.doubt = self.doubt  # The engine gathers for a few turns first, so even its first step has this.
        engine.report("config", self._doubt and self._doubt.reason)
        self._remember()
        self._warn(engine)
        previous = self._seen
        while True:
            await engine.clock.sleep(INTERVAL)
            # An editor may be half-way through saving, so a change is read once it has held still.
            previous, before = self._stamps(), previous
            if previous == before != self._seen:
                self._seen = previous
                engine.report("config", self._reload())
                self._remember()
                self._warn(engine)
                await engine.submit([])  # What was held for the config is decided now.

    def _reload(self) -> str | None:
        try:
            standing = last_good_config.standing_of(config.read_text(self.path), self.path, self._environ, self._text)
            if standing.doubt:
                return self._distrust(standing.doubt, standing.cut_short)
            if config_truncation.is_blank(standing.text) and not config_truncation.is_blank(self._text):
                raise UsageError(f"{self.path} is empty. To go back to the defaults, write `{{}}` in it.")
            fresh = standing.settings
            self._named = fresh.graphs
            self._graphs = _checked_graphs(fresh)
        except UsageError as error:
            return self._distrust(f"{error} The last good config stays in use.", None)
        self._text, self._doubt = standing.text, None
        old = self._at_start
        waiting = [name for name, value in FIXED.items() if value(fresh) != value(old)]
        servers = {kind.name: getattr(old, kind.name) for kind in HOSTED}
        if servers.keys() & waiting:  # The new repositories may be another server's, with the names of others here.
            fresh = replace(fresh, repositories=self._settings.repositories)
        slack = old.slack if "slack" in waiting else fresh.slack
        self._settings = replace(fresh, state=old.state, service=old.service, slack=slack, fleet=old.fleet, **servers)
        log.info("Reloaded %s.", self.path)
        return f"The change to {' and '.join(waiting)} needs a restart: `the-loop daemon restart`." if waiting else None

    def _distrust(self, reason: str, cut_short: Settings | None) -> str:
        """Whoever the file lacked when it last said anything is not back just because it now says nothing."""
        self._doubt = Doubt(reason, cut_short or (self._doubt.cut_short if self._doubt else None))
        return reason

    def _remember(self) -> None:
        try:
            last_good_config.remember(self._text, self.path, self._environ)
        except OSError as error:
            log.warning("No copy of the config could be kept (%s), so a restart would take a half-saved one.", error)

    def _warn(self, engine: Engine) -> None:
        settings = self._settings
        deaf = settings.webhooks.gh_webhook.misses_closes
        warning = "webhooks.ghWebhook.events lacks `issues`, so a closed ticket is noticed only by polling. Add it."
        engine.report("webhook events", warning if deaf else None)
        nobody = settings.projects() and not settings.people()
        warning = "routing.authorizedUsers is empty, so no comment counts. Add your login."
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
