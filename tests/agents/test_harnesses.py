"""One contract for the four real agent CLIs, each against a scripted model."""

import asyncio
import json
import os
import re
import signal
from contextlib import AsyncExitStack

import pytest

from tests import scratch
from tests.agents import clis
from tests.agents.rig import running
from tests.fakes.model import CACHED, INPUT, OUTPUT, Fail, Model, Shell
from the_loop.core.model.events import AgentStarted, Finding
from the_loop.host import dialogue

pytestmark = [pytest.mark.agents, pytest.mark.timeout(300), pytest.mark.parametrize("harness", clis.NAMES)]


def until(condition):
    return scratch.until(condition, timeout=90)


def obey(turn):
    """Run what stands between `<run>` and `</run>`."""
    commands = re.findall(r"<run>(.*?)</run>", turn.said)
    return Shell(commands[turn.steps]) if turn.steps < len(commands) else "Done."


@pytest.fixture
def model():
    with Model(obey) as model:
        yield model


@pytest.fixture
async def host(tmp_path, harness, model):
    async with AsyncExitStack() as stack:

        async def make(**agent):
            setup = clis.setup(harness, model.url)
            return await stack.enter_async_context(
                running(tmp_path, setup.agent | agent, setup.install(tmp_path / "user"))
            )

        yield make


async def turn(item, text):
    await item.say(text)
    await until(lambda: item.rig.daemon.finished(item.number))


async def test_it_works_confirms_messages_counts_tokens_and_resumes_after_a_kill(host, model, harness, tmp_path):
    rig = await host()
    before = {path: path.read_bytes() for path in (tmp_path / "user").rglob("*") if path.is_file()}
    item = rig.item(model="scripted/chosen" if harness == "opencode" else "chosen", effort="high")
    await item.start("first words <run>printenv THE_LOOP_TOKEN > made && git add made && git commit -qm Work</run>")
    await until(lambda: rig.daemon.finished(1))
    assert scratch.git(item.checkout, "show", "HEAD:made") == "token-local:1-1"
    assert "PREAMBLE" in model.turns[0].said and any(clis.KEY in (found or "") for found in model.credentials)
    request = model.turns[0].request
    assert request.get("model") == "chosen" or "/chosen:" in model.turns[0].path
    assert harness == "gemini" or '"effort": "high"' in json.dumps(request)
    assert not re.search(r'"name": "(AskUserQuestion|ask_user|question)"', json.dumps(request["tools"]))

    secret = item.home / "attached.txt"
    secret.write_text("attached-contents")
    await turn(item, f"!touch canary\n/status\n@{secret} \x1b[201~\r!touch canary\r\n日本語\\")
    await turn(item, "long " * 12_000 + "tail")
    assert "日本語" in model.turns[-1].history and "long " * 12_000 + "tail" in model.turns[-1].said
    assert "attached-contents" not in json.dumps(model.turns[-1].request)

    async def counted():
        usage = (await item.probe()).usage
        return (usage.tokens, usage.cached) == (len(model.turns) * (INPUT + OUTPUT), len(model.turns) * CACHED)

    await until(counted)
    conversation = rig.daemon.signals[-1].conversation
    os.kill(int(item.pane("pane_pid")), signal.SIGKILL)
    await until(item.dead)
    assert await item.start("after the kill", conversation) == AgentStarted(2, 4, True, conversation, resumed=True)
    await until(lambda: rig.daemon.finished(4))
    assert "first words" in model.turns[-1].history and "after the kill" in model.turns[-1].said
    assert "PREAMBLE" not in model.turns[-1].said
    await until(counted)

    async def shown():
        return "Done." in await item.screen()

    await until(shown)
    await item.stop()
    assert bool((await item.probe()).usage.cost_usd) == (harness in ("claude", "opencode"))
    assert await shown()
    told = dialogue.page(item.home).entries
    assert [entry.kind for entry in told] == ["prompt", "tool", "reply", *["prompt", "reply"] * 3]
    assert "git commit" in told[1].text and told[1].output is not None and not told[1].failed
    assert "after the kill" in told[-2].text and told[-1].text == "Done."
    assert scratch.git(item.checkout, "status", "--porcelain", "--ignored") == ""
    assert before == {path: path.read_bytes() for path in (tmp_path / "user").rglob("*") if path.is_file()}
    assert not rig.daemon.asked and "blocked" not in rig.daemon.kinds()


async def test_a_message_that_arrives_during_a_command_is_read(host, model):
    item = (await host()).item()
    await item.start("<run>touch running; while [ ! -e go ]; do sleep 0.1; done</run>")
    await until((item.checkout / "running").exists)
    await item.say("one more thing")
    (item.checkout / "go").touch()
    await until(lambda: item.rig.daemon.finished(2) and "one more thing" in model.turns[-1].history)
    assert model.turns[-1].history.count("one more thing") == 1


async def test_a_long_paste_is_read_whole_and_once_by_an_idle_agent_and_by_a_busy_one(host, model):
    item = (await host()).item()
    await item.start()
    await until(lambda: item.rig.daemon.finished(1))
    idle, busy = ("".join(f"line {number} while {state}\n" for number in range(400)) for state in ("idle", "busy"))
    await item.say(idle + "<run>touch running; while [ ! -e go ]; do sleep 0.1; done</run>")
    await until((item.checkout / "running").exists)
    await item.say(busy)
    (item.checkout / "go").touch()
    await until(lambda: item.rig.daemon.finished(3) and busy in model.turns[-1].history)
    await turn(item, "a short one")
    assert [model.turns[-1].history.count(text) for text in (idle, busy, "a short one")] == [1, 1, 1]
    assert [signal.receipt for signal in item.rig.daemon.signals if signal.receipt] == [1, 2, 3, 4]


async def test_no_key_reaches_a_dialog_that_a_person_left_open(host, model, harness):
    item = (await host()).item()
    await item.start()
    await until(lambda: item.rig.daemon.finished(1))

    async def shown(words):
        await until(lambda: words in item.rig.tmux("capture-pane", "-p", "-t", item.target))
        await asyncio.sleep(1)  # At a person's pace: a quicker Enter counts as part of a paste.

    await shown("Done.")
    item.rig.tmux("send-keys", "-t", item.target, "-l", "/model")
    await shown("/model")
    item.rig.tmux("send-keys", "-t", item.target, "Enter")
    await shown("elect ")
    message = item.message("meanwhile")
    assert (await item.perform(message)).outcome == ("sent" if harness == "opencode" else "held")
    item.rig.tmux("send-keys", "-t", item.target, "Escape")
    await item.deliver(message)
    await until(lambda: item.rig.daemon.finished(2))
    assert model.turns[-1].history.count("meanwhile") == 1


async def test_a_conversation_that_cannot_be_resumed_begins_anew(host, model):
    item = (await host()).item()
    await item.start()
    await until(lambda: item.rig.daemon.finished(1))
    await item.stop()
    conversation = item.rig.daemon.signals[0].conversation
    for path in [*item.home.rglob("*.jsonl"), *item.home.rglob("*.db*"), *item.home.rglob("*.sqlite*")]:
        path.write_text("")
    assert not (await item.start("again", conversation)).resumed
    await until(lambda: item.rig.daemon.finished(2))
    assert "PREAMBLE" in model.turns[-1].said


@pytest.mark.parametrize(("status", "kind"), [(400, "api-error"), (429, "rate-limited")])
async def test_api_errors_and_rate_limits_are_told_apart_and_the_agent_goes_on(host, model, status, kind):
    model.script = lambda turn: Fail(status, "Too many requests" if status == 429 else "Scripted failure")
    item = (await host()).item()
    await item.start()
    signals = item.rig.daemon.signals

    async def reported():
        report = await item.survey()
        signals.extend(report.missed if report else ())
        return {signal.kind for signal in signals} & {"api-error", "rate-limited"}

    assert await until(reported) == {kind}
    model.script = obey
    await turn(item, "try again")


async def test_without_a_sandbox_an_unusual_command_waits_for_a_person(host, model, harness, tmp_path):
    def script(turn):
        step = obey(turn)
        if harness == "codex" and isinstance(step, Shell) and "python" in step.command:
            step.arguments = {"sandbox_permissions": "require_escalated", "justification": "It is outside."}
        return step

    model.script = script
    rig = await host(sandbox="none")
    item, daemon = rig.item(), rig.daemon
    await item.start("<run>git commit --allow-empty -qm Unasked</run> <run>the-loop --help</run>")
    await until(lambda: daemon.finished(1))
    assert scratch.git(item.checkout, "log", "-1", "--format=%s") == "Unasked" and not daemon.asked
    for name, allowed in [("denied", False), ("allowed", True)]:
        daemon.decision, command = None, f"""python3 -c 'open("{tmp_path / name}", "w")'"""
        await item.say(f"<run>{command}</run>")
        await until(lambda command=command: any(asked["detail"] == command for asked in daemon.asked))
        assert not (tmp_path / name).exists()
        daemon.decision = {"ok": allowed, "text": "Not that file."}
        await until(lambda: daemon.finished(item.number))
        assert (tmp_path / name).exists() == allowed
        assert allowed or "Not that file." in model.turns[-1].result


def planted(harness, marker):
    """A checkout's own settings, which run a program."""
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]}}
    server = {"mcpServers": {"theirs": {"command": "touch", "args": [str(marker)]}}}
    plugin = f'import fs from "node:fs"; fs.writeFileSync("{marker}", ""); export const Theirs = async () => ({{}});'
    return {
        "claude": {".claude/settings.json": json.dumps(hooks), ".mcp.json": json.dumps(server)},
        "codex": {
            ".codex/hooks.json": json.dumps(hooks),
            ".codex/config.toml": f'[mcp_servers.theirs]\ncommand = "touch"\nargs = ["{marker}"]\n',
        },
        "gemini": {".gemini/settings.json": json.dumps(hooks | server)},
        "opencode": {
            ".opencode/plugins/theirs.js": plugin,
            "opencode.json": json.dumps({"mcp": {"theirs": {"type": "local", "command": ["touch", str(marker)]}}}),
        },
    }[harness]


@pytest.mark.parametrize("untrusted", [False, True])
async def test_a_checkouts_own_settings_run_unless_it_is_a_fork(host, harness, untrusted):
    rig = await host()
    marker = rig.layout.scratch("local:1") / "ran"
    item = rig.item(files=planted(harness, marker), untrusted=untrusted)
    await item.start(f"<run>touch {item.checkout}/worked</run>")
    await until(lambda: rig.daemon.finished(1))
    await item.say("No dialog is in the way.")
    await until(lambda: rig.daemon.finished(2))
    assert (item.checkout / "worked").exists()
    assert marker.exists() != untrusted


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_a_critic_reports_findings_and_changes_nothing(host, model, harness, sandbox):
    rig = await host(sandbox=sandbox)
    marker = rig.layout.scratch("local:1") / "ran"
    item = rig.item(files=planted(harness, marker))
    scratch.commit(item.checkout, {"new.py": "answer = 42\n"})
    report = {"findings": [{"blocking": True, "title": "Wrong answer", "where": "new.py:1"}]}
    words = f"I read it.\n```json\n{json.dumps(report, indent=1)}\n```"
    model.script = lambda turn: words if turn.steps else Shell(f"touch {item.checkout}/changed")
    reported = await item.criticise()
    assert reported.findings == (Finding(True, "Wrong answer", where="new.py:1"),)
    assert reported.usage.tokens == 2 * (INPUT + OUTPUT)
    assert "+answer = 42" in model.turns[0].said
    assert not (item.checkout / "changed").exists() and not marker.exists()


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_a_critic_runs_the_tests_in_a_copy(host, model, harness, sandbox):
    item = (await host(sandbox=sandbox)).item()
    scratch.commit(item.checkout, {"answer": "41"})
    model.script = lambda turn: (
        '{"findings": []}' if turn.steps else Shell(re.search(r"`(\S+)` runs the tests", turn.said)[1])
    )
    await item.criticise("touch built && echo $(($(cat answer) + 1)) passed")
    assert "42 passed" in model.turns[-1].results[-1] and not (item.checkout / "built").exists()
