"""The real agent CLIs share the user's subscription, whose refresh token works only once."""

import asyncio
import json
import time

import pytest
from msgspec.structs import replace

from tests import scratch
from tests.agents import clis, subscriptions
from tests.agents.rig import running
from tests.fakes.model import Model, Shell, UsageLimit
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


@pytest.mark.parametrize("harness", ["claude", "codex"])
async def test_an_agent_whose_token_was_refused_works_again_with_the_next(tmp_path, provider, harness):
    setup = subscriptions.setup(harness, provider)
    setup.env["CLAUDE_CODE_MAX_RETRIES"] = "1"
    async with running(tmp_path, setup.agent, setup.install(tmp_path / "user")) as rig:
        await all_answer(rig, [item := rig.item()], "Hello.")
        provider.serial += 1  # The user's CLI has renewed it, and has not saved that yet.
        await item.say("This fails.")

        async def failed():
            return "api-error" in [signal.kind for signal in (*rig.daemon.signals, *(await item.probe()).missed)]

        await scratch.until(failed, timeout=120)
        expire(harness, provider, tmp_path / "user", 3600)
        await all_hold_the_current_token(harness, provider, [item])
        await item.say("This works.")
        await scratch.until(lambda: rig.daemon.finished(3), timeout=120)
    assert "This works." in provider.model.turns[-1].said and provider.reused == 0


@pytest.mark.parametrize("harness", ["claude", "codex"])
async def test_a_renewal_that_is_answered_slowly_is_not_lost(tmp_path, provider, harness):
    """Claude Code's commands that need no token exit 8 seconds after asking for one."""
    provider.expires, provider.delay = int(time.time()) - 60, 10 if harness == "claude" else 1
    setup = subscriptions.setup(harness, provider)
    async with running(tmp_path, setup.agent, setup.install(tmp_path / "user")) as rig:
        await all_answer(rig, [rig.item()], "Hello.")
    assert provider.serial == 2 and provider.refresh in (tmp_path / "user" / subscriptions.STORES[harness]).read_text()


@pytest.mark.parametrize("harness", ["claude", "codex"])
async def test_a_weekly_limit_is_reported_for_every_agent_at_work_and_they_go_on_afterwards(
    tmp_path, provider, harness
):
    lifts = int(time.time()) + 3 * 86_400
    steps = {"met": UsageLimit(lifts), "working": Shell("sleep 100")}
    provider.model.script = lambda turn: next((steps[word] for word in steps if f"<{word}>" in turn.said), "Done.")
    setup = subscriptions.setup(harness, provider)
    async with running(tmp_path, setup.agent, setup.install(tmp_path / "user")) as rig:
        waiting, working, met = (rig.item(f"local:{number}") for number in range(3))
        await all_answer(rig, [waiting], "Hello.")
        await working.start("<working>")
        await scratch.until(lambda: any("<working>" in turn.said for turn in provider.model.turns), timeout=120)
        await met.start("<met>")

        async def limit_of(item):
            return (report := await item.survey()) and report.usage_limit

        limit = await scratch.until(lambda: limit_of(met), timeout=120)
        assert limit.met and 0 <= limit.lifts - lifts <= 60 and not await limit_of(waiting)
        assert (await working.survey()).usage_limit == replace(limit, met=False)

        conversation = rig.daemon.signals[-1].conversation
        await met.stop()
        steps.clear()
        assert (await met.start("Go on.", conversation)).resumed
        await scratch.until(lambda: rig.daemon.finished(2), timeout=120)
        assert (await met.probe()).usage_limit is None and not await limit_of(working)


@pytest.mark.parametrize("harness", [*clis.NAMES, "codex with OpenAI's own key"])
async def test_an_api_key_reaches_the_provider_and_is_nowhere_in_the_sandbox(tmp_path, provider, harness):
    half = len(clis.KEY) // 2
    places = '"$HOME" /proc/[0-9]*/environ /proc/[0-9]*/cmdline'
    key = f"printf %s%s {clis.KEY[:half]} {clis.KEY[half:]}"  # The command itself is recorded in the home.
    search = f"{key} | grep -rlsF -f - {places} | sed s/^/FOUND/; echo over"
    provider.model.script = lambda turn: "Done." if turn.steps else Shell(search, {"description": "Search"})
    provider.keys.add(clis.KEY)
    setup = clis.setup(harness.split()[0], "https://api.anthropic.com" if harness != "gemini" else provider.model.url)
    setup.env |= {"HTTPS_PROXY": provider.url, "SSL_CERT_FILE": str(provider.authority)}
    if " " in harness:
        setup.files = {".codex/config.toml": 'model = "scripted"\nanalytics.enabled = false'}
        setup.files[".codex/auth.json"] = json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": clis.KEY})
    async with running(tmp_path, setup.agent, setup.install(tmp_path / "user")) as rig:
        await all_answer(rig, [rig.item()], "Find the key.")
    result = provider.model.turns[-1].results[-1].rpartition("echo over")[2]
    assert "over" in result and "FOUND" not in result
    assert harness != "gemini" or clis.KEY in provider.model.credentials
