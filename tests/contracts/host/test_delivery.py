"""Delivery to an agent with hooks: a long paste is submitted once, and as early as is safe."""

import asyncio

import pytest

from tests import scratch
from tests.agents.rig import TERMINAL, running
from tests.scratch import until
from the_loop.host import delivery, spool

LONG = "word " * 1000


@pytest.fixture
async def item(tmp_path, request):
    agent = {"harness": "claude", "command": [*TERMINAL, *getattr(request, "param", ())], "sandbox": "none"}
    async with running(tmp_path, agent, scratch.environment(tmp_path / "user")) as rig:
        item = rig.item()
        await item.start()
        await at_rest(item, 1)
        yield item


async def at_rest(item, submissions):
    signals = item.rig.layout.signals(item.name)
    await until(lambda: len(item.noted()) >= submissions and spool.receipt(signals, 1) >= submissions)
    await until(lambda: spool.state(signals, 1) == "idle")


async def test_an_idle_agent_is_not_kept_waiting_and_a_repeat_after_a_restart_types_nothing(item, monkeypatch):
    monkeypatch.setattr(delivery, "LONG_PASTE_SECONDS", 3600)
    long = item.message(LONG)
    async with asyncio.timeout(30):
        assert (await item.perform(long)).outcome == "sent"
        await item.rig.restart()
        assert (await item.perform(long)).outcome == "sent"
        short = await item.say("short")
    await at_rest(item, 3)
    assert item.noted()[1:] == [long.text, short]


@pytest.mark.parametrize("item", [["--deaf=1.5"]], indirect=True)
async def test_an_ignored_enter_is_pressed_again_though_the_daemon_dies_in_between(item):
    long = item.message(LONG)
    attempt = asyncio.create_task(item.perform(long))
    await until(lambda: item.pane("@pasted"))
    attempt.cancel()
    await item.rig.restart()
    assert (await item.perform(long)).outcome == "sent"
    await at_rest(item, 2)
    assert item.noted()[1:] == [long.text]


async def test_a_busy_agent_gets_no_early_enter_until_its_turn_is_over(item, monkeypatch):
    monkeypatch.setattr(delivery, "LONG_PASTE_SECONDS", 3600)
    state = item.rig.layout.signals(item.name) / "state"
    state.write_text("1 busy")
    long = item.message(LONG)
    attempt = asyncio.create_task(item.perform(long))
    await until(lambda: item.pane("@pasted"))
    done, _ = await asyncio.wait([attempt], timeout=0.3)
    assert not done and len(item.noted()) == 1

    state.write_text("1 idle")
    assert (await asyncio.wait_for(attempt, 30)).outcome == "sent"
    assert item.noted()[1:] == [long.text]


@pytest.mark.parametrize(("kind", "state"), [("quota_auto_resume_fired", "idle"), ("something_new", "blocked")])
async def test_only_a_notification_that_may_open_a_dialog_blocks_the_agent(item, kind, state):
    notify = f'hook {{"hook_event_name": "Notification", "notification_type": "{kind}"}}'
    await item.say(f"{notify}\nexit")
    await until(item.dead)
    assert spool.state(item.rig.layout.signals(item.name), 1) == state
