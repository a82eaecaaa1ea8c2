"""People's and agents' commands, against a real daemon."""

import json
import os
import pty
import select
import sys

import pytest

from tests import scratch
from tests.cli.machine import Machine, wait
from the_loop.client import Unanswered, new_key
from the_loop.core.model.events import Claim


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("working")).running() as machine:
        yield machine


@pytest.fixture(scope="module")
def agent(machine):
    """For tests that leave the item where it is."""
    return machine.agent()


def test_an_item_goes_from_claim_to_merge_to_archive_to_gc(machine):
    agent = machine.at_gate()
    assert f"the-loop approve {agent.ref}" in machine.run("status")
    assert agent.commit[:12] in machine.run("status", agent.ref)
    assert "+hello, world" in "".join(machine.client.view(agent.ref, "diff").values())
    assert "WAITING" in machine.run("check", agent.ref, code=1)

    assert "Only people can" in agent.run("approve", agent.ref, code=1)
    machine.run("approve", agent.ref, "--commit", "0123456789", code=1)
    assert not (agent.repository / "hello.txt").exists()

    machine.run("approve", agent.ref, "--commit", agent.commit[:7].upper(), "anyway", "reads", "well?")
    wait(lambda: machine.client.item(agent.ref).card.ended_at)
    assert (agent.repository / "hello.txt").read_text() == "hello, world\n"
    assert "ARCHIVED" in machine.run("check", agent.ref, "--fail-on", "block")
    assert machine.client.check(agent.ref).archived.ref == agent.ref

    assert machine.json("gc", "--older-than", "0", "--dry-run")["logRows"] > 0
    assert machine.json("gc")["logRows"] == 0
    assert machine.json("gc", "--older-than", "0")["logRows"] > 0
    assert "ARCHIVED" in machine.run("graph", "status", agent.ref)


def test_changes_send_the_work_back_whatever_their_first_words(machine):
    agent = machine.at_gate()
    machine.run("changes", agent.ref, "-", stdin="\ufeffIs wrong: greet\r\nthe whole café\r\n".encode())
    wait(lambda: "the whole café" in agent.heard())
    assert machine.client.item(agent.ref).card.node == "work"


def test_say_is_never_a_command_and_waits_out_a_pause(machine):
    agent = machine.agent()
    machine.run("pause", agent.ref)
    machine.run("say", agent.ref, "the-loop stop")
    assert "waiting" in machine.run("why", agent.ref)
    machine.run("resume", agent.ref)
    wait(lambda: "the-loop stop" in agent.heard())
    assert machine.client.item(agent.ref).card.ended_at is None


def test_closing_a_session_saves_its_work_and_ends_its_token(machine):
    agent = machine.agent()
    (agent.cwd / "draft.txt").write_text("unsaved")
    assert agent.ref in machine.run("sessions", "list")
    machine.run("sessions", "close", agent.ref)
    (saved,) = wait(lambda: machine.client.item(agent.ref).saved)
    assert saved.git_ref in machine.run("status", agent.ref)
    assert "no longer valid" in agent.run("comment", "Still here.", code=1, cwd=machine.cwd)


def test_only_an_operator_can_force_and_the_reason_is_logged(machine):
    agent = machine.at_gate()
    assert "Only people can" in agent.run("graph", "force", agent.ref, "complete", "--reason", "Trust me", code=1)
    machine.run("graph", "force", agent.ref, "nowhere", "--reason", "A slip", code=1)
    machine.run("graph", "force", agent.ref, "work", "--reason", "Needs a rethink")
    assert machine.client.item(agent.ref).card.node == "work"
    assert "Needs a rethink" in machine.run("events", agent.ref)


def test_a_claim_says_what_is_missing_and_cannot_be_for_another_item(machine, agent):
    assert agent.run("graph", "complete", agent.id, code=1).strip()
    assert "only its own item" in agent.run("graph", "complete", "local-999", code=1)
    assert "Only the item's agent" in machine.run("graph", "complete", agent.id, code=1)
    assert machine.client.item(agent.ref).card.node == "work"


def test_a_slow_verdict_is_not_lost_when_the_caller_stops_waiting(machine):
    flag = machine.root / "tests-may-end"
    agent = machine.agent(test_command=f"until test -e {flag}; do sleep 0.05; done")
    scratch.commit(agent.cwd, {"hello.txt": "hello\n"})
    agent.run("pr", "create", "--title", "Greet", "--body", "Says hello.")
    claim = Claim(new_key())
    with pytest.raises(Unanswered):
        agent.client.verb(claim, seconds=0.1)
    flag.touch()
    assert agent.client.verb(claim).ok


def test_an_agent_reads_its_own_item_through_the_api_and_never_the_operators_files(agent):
    assert agent.json("status")["card"]["ref"] == agent.ref
    assert {row["work_item"] for row in agent.events()} == {agent.ref}
    assert agent.json("check", code=1)["currentNode"] == "work"
    assert "→" in agent.run("graph", "show")
    assert "Say hello." in agent.run("ticket", "show")
    for words in (["sessions", "list"], ["attach", agent.ref], ["gc"]):
        assert "Only people can" in agent.run(*words, code=1)


def test_text_may_open_with_a_hyphen_but_a_misspelt_option_is_never_text(machine, agent):
    agent.run("comment", "- shipped the parser\n- fixed the help")
    assert machine.events(agent.ref, "--type", "comment.posted")[-1]["text"].startswith("- shipped")
    machine.run("say", agent.ref, "--help is broken")
    wait(lambda: "--help is broken" in agent.heard())
    machine.run("approve", agent.ref, "--comit", "0123456", code=2)


def test_a_question_shows_in_status(machine):
    agent = machine.agent()
    agent.run("ask", "Which", "greeting?")
    assert "Which greeting?" in machine.run("status", agent.ref)
    assert "empty" in agent.run("ask", " ", code=2)


def test_a_command_for_no_item_is_refused_at_once(machine):
    assert "the-loop do" in machine.run("pause", "local:999", code=1)
    assert "octo/hello is not among" in machine.run("do", "octo/hello#1", code=1)


def test_attach_joins_the_agents_pane(machine, agent):
    assert "needs a terminal" in machine.run("attach", agent.ref, code=1)
    screen, terminal = pty.openpty()
    attached = machine.start("attach", agent.ref, stdin=terminal, stdout=terminal, start_new_session=True)

    def typed():
        if select.select([screen], [], [], 0.05)[0]:
            os.read(screen, 65536)
        os.write(screen, "§".encode())
        return "§" in agent.heard()

    try:
        wait(typed)
    finally:
        attached.terminate()
        os.close(screen), os.close(terminal)
        attached.communicate()


def test_an_agents_verb_and_a_stream_ride_out_a_restart(tmp_path):
    with Machine(tmp_path).running() as machine:
        agent = machine.agent()
        stream = machine.client.stream(after=0)
        seen = [next(stream)]
        machine.stop_daemon(kill=True)
        asking = agent.start("ask", "Are you back?")
        machine.start_daemon()
        assert asking.wait() == 0, asking.communicate()
        assert machine.client.item(agent.ref).question == "Are you back?"
        logged = machine.client.events(limit=1000)
        seen += [next(stream) for _ in logged[1:]]
        assert seen == logged


async def test_the_official_mcp_client_lists_and_calls_the_tools(machine):
    from mcp import Client, StdioServerParameters  # Slow to import, and every worker collects this file.

    agent = machine.agent()
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "the_loop", "mcp"], env=agent.environ, cwd=agent.cwd
    )
    async with Client(server) as client:
        called = set()

        async def call(name, failing=False, **arguments):
            result = await client.call_tool(name, arguments)
            assert result.is_error == failing, result
            called.add(name)
            return result.content[0].text

        assert json.loads(await call("status"))["card"]["node"] == "work"
        assert "only its own item" in await call("status", ref="local:999", failing=True)
        assert not json.loads(await call("check"))["ok"]
        assert json.loads(await call("events", limit=1))[0]["work_item"] == agent.ref
        assert "Say hello." in await call("ticket_show")
        await call("comment", text="approve")
        await call("ask", text="Which greeting?")
        await call("claim", failing=True)
        scratch.commit(agent.cwd, {"hello.txt": "hello\n"})
        await call("pr_create", title="Greet", body="Says hello.")
        await call("pr_push")
        await call("pr_brief", text="Read hello.txt first.")
        assert "Edited" in await call("pr_edit", title="Greet warmly")
        assert "no description" in await call("pr_edit", body="Warmly.", failing=True)
        assert "No inline thread" in await call("pr_resolve", thread="1", failing=True)
        assert "is known to have failed" in await call("pr_rerun", failing=True)
        await call("claim", node="work")
        await call("ticket_close", failing=True)
        assert {tool.name for tool in (await client.list_tools()).tools} == called
    assert machine.client.item(agent.ref).gate.approved_by == []
