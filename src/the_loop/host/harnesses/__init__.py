"""One adapter for each agent CLI."""

from the_loop.host.harnesses.base import Harness
from the_loop.host.harnesses.claude import Claude

HARNESSES: dict[str, Harness] = {kind.name: kind() for kind in (Harness, Claude)}
