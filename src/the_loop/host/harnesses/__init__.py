"""One adapter for each agent CLI."""

from the_loop.host.harnesses.base import Harness
from the_loop.host.harnesses.claude import Claude
from the_loop.host.harnesses.codex import Codex
from the_loop.host.harnesses.gemini import Gemini
from the_loop.host.harnesses.opencode import OpenCode

HARNESSES: dict[str, Harness] = {kind.name: kind() for kind in (Harness, Claude, Codex, Gemini, OpenCode)}
