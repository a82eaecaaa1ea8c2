"""What the API and the dashboard are given by the daemon."""

from collections.abc import Callable
from dataclasses import dataclass

from the_loop.core.ports import Host
from the_loop.core.settings import Settings
from the_loop.engine.engine import Engine
from the_loop.service.tokens import Tokens


@dataclass(frozen=True)
class Backend:
    engine: Engine  # Its `store` answers every read.
    host: Host  # For `View` alone; all other effects go through the rules.
    tokens: Tokens
    settings: Callable[[], Settings]
