"""Slack's and MCP's libraries are slow to import, so only those who use them wait."""

import sys
from subprocess import run

import pytest

from tests.scratch import environment

LIBRARIES = {"slack_sdk", "aiohttp", "mcp"}
EVERY_OTHER_MODULE = """
import importlib, pkgutil, the_loop
for module in pkgutil.walk_packages(the_loop.__path__, "the_loop."):
    if not module.name.startswith(("the_loop.integrations.slack.", "the_loop.__main__", "the_loop.fleet.")):
        importlib.import_module(module.name)
"""
DAEMON = """
import asyncio, os, pathlib
from the_loop.daemon import app, assembly, live_config
from the_loop.engine.clock import Clock

async def main():
    config = pathlib.Path.home() / "config.yaml"
    config.write_text(f"state:\\n  root: {{config.parent}}/state\\n{settings}\\n")
    assembly.Daemon(live_config.LiveConfig(config, os.environ), os.environ, Clock())

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("program", "loaded"),
    [
        (EVERY_OTHER_MODULE, set()),
        (DAEMON.format(settings=""), set()),
        (DAEMON.format(settings="slack:\\n  apiUrl: http://127.0.0.1:9/"), {"slack_sdk", "aiohttp"}),
    ],
    ids=["any module", "a daemon", "a daemon with Slack"],
)
def test_they_are_loaded_only_when_used(tmp_path, program, loaded):
    env = environment(tmp_path, SLACK_BOT_TOKEN="xoxb-made-up", SLACK_APP_TOKEN="xapp-made-up")
    done = run(
        [sys.executable, "-c", f"{program}import sys; print(*sys.modules)"], env=env, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    assert LIBRARIES & set(done.stdout.split()) == loaded
