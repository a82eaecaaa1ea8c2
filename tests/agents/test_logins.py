"""The real agent CLIs share the user's subscription, whose refresh token works only once."""

import asyncio
import json
import time

import pytest

from tests import scratch
from tests.agents import subscriptions
from tests.agents.rig import running
from tests.fakes.model import Model
from tests.fakes.provider import Provider
from the_loop import programs

pytestmark = [pytest.mark.agents, pytest.mark.timeout(400)]


@pytest.fixture
def provider(tmp_path):
    with Model() as model, Provider(model, tmp_path) as provider:
        yield provider


async def users_own_turn(harness, provider, setup, env):
    argv = [*setup.agent["command"], *subscriptions.ONE_TURN[harness]]
    provider.model.turns.clear()
    done = await programs.run(argv, env=env, cwd=env["HOME"], timeout=120)
    assert done.code == 0 and any(subscriptions.WORDS in turn.said for turn in provider.model.turns), done


async def all_answer(rig, items, words):
    def turns():
        return rig.daemon.kinds().count("idle")

    before = turns()
    await asyncio.gather(*(item.say(words) if item.number else item.start(words) for item in items))
    await scratch.until(lambda: turns() == before + len(items), timeout=120)
    assert "api-error" not in rig.daemon.kinds()


def expire(harness, provider, home, seconds):
    provider.expires = int(time.time()) + seconds
    (home / subscriptions.STORES[harness]).write_text(json.dumps(subscriptions.stored(harness, provider)))


async def all_hold_the_current_token(harness, provider, items):
    copies = [item.home / subscriptions.STORES[harness] for item in items]
    await scratch.until(lambda: all(provider.access in copy.read_text() for copy in copies), timeout=120)
    assert not any("made-up-refresh" in copy.read_text() for copy in copies)


@pytest.mark.parametrize(("harness", "count"), [("claude", 8), ("codex", 8), ("opencode", 1)])
async def test_agents_and_the_users_own_cli_pass_expiries_with_everyone_logged_in(tmp_path, provider, harness, count):
    provider.expires, home = int(time.time()) - 60, tmp_path / "user"
    setup = subscriptions.setup(harness, provider)
    env = setup.install(home)
    async with running(tmp_path, setup.agent, env) as rig:
        items = [rig.item(f"local:{number}") for number in range(count)]
        await all_answer(rig, items, "We all start on an expired token.")
        assert provider.serial == 2

        await rig.restart()  # No daemon looks after them from here on.
        expire(harness, provider, home, -1)
        await scratch.until(lambda: provider.serial == 3, timeout=120)
        await all_hold_the_current_token(harness, provider, items)
        await asyncio.gather(all_answer(rig, items, "It was renewed."), users_own_turn(harness, provider, setup, env))

        if harness != "opencode":  # The others renew early, so the user's own CLI may get there first.
            expire(harness, provider, home, 280)
            await users_own_turn(harness, provider, setup, env)
            await all_hold_the_current_token(harness, provider, items)
            await all_answer(rig, items, "The user renewed it.")
            assert provider.serial == 4
    assert provider.reused == 0 and provider.refresh in (home / subscriptions.STORES[harness]).read_text()
