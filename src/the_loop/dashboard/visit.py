"""One request from a browser."""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from starlette.requests import Request

from the_loop import config
from the_loop.api.backend import Backend
from the_loop.paths import StateDir
from the_loop.store.boards import Boards
from the_loop.store.views import Views

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",  # The path is a secret. `no-referrer` would blank our own Origin header too.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def item_path(ref: str) -> str:
    return f"items/{quote(ref, safe=':')}"


@dataclass(frozen=True)
class Visit:
    request: Request
    backend: Backend
    home: str  # The path that all pages are under; empty for a browser that is not signed in.

    @property
    def boards(self) -> Boards:
        return Boards(self.backend.engine.store.db)

    @property
    def views(self) -> Views:
        return self.backend.views()

    @property
    def config_option(self) -> str:
        """What a command needs in order to reach this daemon, and not the default one."""
        with suppress(OSError):
            path = os.fsdecode(StateDir(self.backend.settings().state.root).config.read_bytes())
            if path != str(config.locate(None, {})):
                return f"--config {shlex.quote(path)}"
        return ""

    @property
    def now(self) -> float:
        return self.backend.engine.clock.now()
