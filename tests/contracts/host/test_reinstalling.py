"""Agents that run while the-loop is installed anew."""

import sys

from tests import scratch
from tests.agents.rig import TERMINAL, running


async def test_a_confined_agent_that_is_older_than_the_installation_is_ended_so_that_it_resumes(tmp_path, monkeypatch):
    agent = {"harness": "command", "command": TERMINAL}
    async with running(tmp_path, agent, scratch.environment(tmp_path / "user")) as rig:
        await (item := rig.item()).start()
        await rig.restart()
        assert await item.survey() is None

        (tmp_path / "pyvenv.cfg").write_text("")
        with monkeypatch.context() as reinstalled:
            reinstalled.setattr(sys, "prefix", str(tmp_path))
            await rig.restart()
        assert (await scratch.until(item.survey)).liveness == "dead"
        await item.start()
        assert [await item.survey(), await item.survey()] == [None, None]
