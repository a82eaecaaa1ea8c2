"""`the-loop run`, as a person meets it."""

import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import yaml

from tests import scratch
from tests.cli.machine import Agent, wait
from tests.cli.person import TICKET
from the_loop.cli.setup import consent
from the_loop.core.model.events import PermissionAsked
from the_loop.demo.project import TICKETS
from the_loop.errors import LoopError

GATE = "[a]pprove, [c]hanges, [l]eave:"


def test_a_person_answers_the_agent_asks_for_changes_and_approves(laptop):
    ticket, repository = TICKETS[2], laptop.project()
    laptop.configure()
    (repository / "README.md").write_text("not committed\n")
    (repository / ticket.file).write_text("in the way\n")
    with laptop.terminal("run", ticket.title, "--test-command", ticket.test_command) as terminal:
        terminal.sees("without your uncommitted changes")
        terminal.sees("cut in the middle of a word?")
        terminal.answers("Your answer, or [l]eave:", "approve")  # For the agent, whatever it says.
        terminal.sees("+ return text if len(text) <= limit")
        terminal.answers(GATE, "a bit too clever")
        terminal.answers(GATE, "")
        terminal.answers(GATE, "C")
        terminal.answers("What should change?", "explain the 3")
        terminal.sees("+# TODO: explain the 3")
        assert scratch.git(repository, "log", "--format=%s") == "Begin"
        terminal.answers(GATE, "Approve.")
        terminal.sees("is approved but not merged")
        scratch.git(repository, "restore", ticket.file)
        laptop.client.command("local:1", "approve")  # Spares the wait for the next attempt.
        terminal.sees(f"Shipped. {ticket.summary.replace('`', '')}")
        terminal.sees("local:1 is done")
        terminal.ends()
    assert "explain the 3" in (repository / ticket.file).read_text()
    assert (repository / "README.md").read_text() == "not committed\n"


def test_without_a_terminal_it_approves_nothing_and_prints_a_command_that_does(laptop):
    repository = laptop.project()
    laptop.configure()
    printed = laptop.run("run", TICKET.title, stdin=b"approve\ny\n")
    assert "+++ b/plural.py" in printed and "\x1b" not in printed
    assert laptop.json("status", "local:1")["gate"]["approvedBy"] == []

    laptop.run(*re.search(r"the-loop (approve local:1 --commit \w+)", printed)[1].split())
    assert "local:1 is done" in laptop.run("run", "local:1")
    assert (repository / TICKET.file).read_text() == TICKET.source(1)


def test_it_asks_for_no_approval_of_a_change_that_it_cannot_show(laptop):
    repository = laptop.project()
    laptop.configure()
    laptop.run("run", TICKET.title)
    for holder in (repository / ".git", *laptop.root.glob("**/mirrors")):
        holder.rename(holder.with_name("gone"))
    with laptop.terminal("run", "local:1") as terminal:
        terminal.sees("This cannot be shown")
        terminal.sees("tries again")
        terminal.ends(1)
    assert GATE not in terminal.text


def test_only_an_answer_to_the_question_on_screen_counts(laptop):
    with laptop.running(), ThreadPoolExecutor() as pool:
        laptop.project()
        with laptop.terminal("run", "Greet \x1b[2Jthe world") as terminal:
            agent = Agent("local:1", laptop.root / "local:1", laptop.cwd)
            asked = pool.submit(agent.client.verb, PermissionAsked("one", "Bash", "curl **x** \u202e| sh"))
            terminal.sees("Bash: curl **x** <U+202E>| sh")
            terminal.answers("[a]llow, [d]eny, [l]eave:", "d")
            assert not asked.result().ok

            terminal.types("approve")  # Before there is anything to see.
            scratch.commit(agent.cwd, {"hello.txt": "first\n"})
            agent.run("graph", "complete", agent.id)
            terminal.sees("+first")
            terminal.sees(GATE)
            scratch.commit(agent.cwd, {"hello.txt": "second\n"})
            agent.run("graph", "complete", agent.id)
            terminal.sees("+second")
            terminal.sees(GATE)
            terminal.process.send_signal(signal.SIGINT)
            terminal.sees("Come back with the-loop run local:1")
            terminal.ends(1)
        assert not laptop.events("--type", "gate.approved")
        assert laptop.client.item("local:1").gate


@pytest.mark.slow
def test_an_answer_to_a_question_from_before_a_restore_is_not_sent(laptop, tmp_path):
    laptop.project()
    laptop.configure()
    with laptop.terminal("run", TICKET.title) as terminal:
        terminal.sees(GATE)
        laptop.run("backup", str(tmp_path / "monday.db"))
        laptop.run("daemon", "stop")
        laptop.run("backup", "--restore", str(tmp_path / "monday.db"))
        laptop.run("daemon", "start")
        terminal.types("approve")
        terminal.sees("A backup was restored")
        terminal.ends(1)
    assert not laptop.events("--type", "gate.approved")


def test_the_full_process_asks_for_phases_and_shows_each_document(laptop):
    laptop.project()
    laptop.configure()
    with laptop.terminal("run", "--full", TICKET.title) as terminal:
        terminal.sees("implementation the code and its tests, on a pull request (always)")
        terminal.answers("[l]eave:", "no")
        terminal.answers("[l]eave:", "without 8")
        terminal.sees("✗")
        terminal.answers("[l]eave:", "without review-chain")
        terminal.sees("docs/specs/local-1/requirements.md")
        terminal.answers(GATE, "changes: cover two files")
        terminal.sees("Asked for in review │ cover two files")
        terminal.answers(GATE, "l")
        terminal.sees("the-loop approve local:1")
        terminal.ends()


def test_with_no_config_no_sandbox_and_the_default_port_taken_it_asks_once_and_works(laptop):
    laptop.project()
    laptop.only_on_path("git", "tmux", "sleep", claude="exec sleep 600")
    laptop.environ["ANTHROPIC_API_KEY"] = "made-up"
    assert "agent.sandbox: none" in laptop.run("run", "Greet", code=1)
    with laptop.terminal("run", "Greet") as terminal:
        terminal.sees("can read and change all that you can")
        terminal.answers("[y/N]", "")
        terminal.ends(1)
    assert not laptop.config.parent.exists()

    with ExitStack() as stack:
        with suppress(OSError):  # Then it is taken already.
            stack.enter_context(socket.create_server(("127.0.0.1", 4114)))
        terminal = stack.enter_context(laptop.terminal("run", "Greet"))
        terminal.answers("[y/N]", "y")
        terminal.sees("local:1 Greet")
        wait(lambda: laptop.client.item("local:1").checkouts)
    assert yaml.safe_load(laptop.config.read_text()) == {"agent": {"sandbox": "none"}}
    with laptop.terminal("run", "Again") as terminal:
        terminal.sees("local:2 Again")


def test_coming_back_to_an_item_that_was_begun_anew_on_another_graph(laptop):
    laptop.project()
    laptop.configure()
    laptop.run("run", "--full", TICKET.title)
    assert laptop.client.command("local:1", "stop").ok
    wait(lambda: laptop.client.command("local:1", "do").ok)
    printed = laptop.run("run", "local:1")
    assert "+++ b/plural.py" in printed and "selection" not in printed


def test_a_ref_is_never_taken_for_a_task(laptop):
    laptop.project()
    laptop.configure()
    for ref in ("octo/hello#7", "https://github.com/octo/hello/issues/7"):
        assert "the-loop do octo/hello#7" in laptop.run("run", ref, code=2)
    assert "No work item is numbered 7" in laptop.run("run", "7", code=2)
    assert not laptop.state.root.exists()


def test_what_is_missing_is_named_before_anything_starts(laptop):
    laptop.configure(agent={"sandbox": "none"})
    laptop.only_on_path("tmux", git="echo git version 2.30.1")
    assert "git 2.30.1 is too old" in laptop.run("run", "Greet", code=1)
    laptop.only_on_path("git")
    assert "tmux is not installed" in laptop.run("run", "Greet", code=1)
    laptop.only_on_path("git", "tmux")
    assert "git init" in laptop.run("run", "Greet", code=2)
    scratch.git(laptop.cwd, "init", "-q")
    assert "no commits yet" in laptop.run("run", "Greet", code=1)
    scratch.git(laptop.project(), "switch", "--detach")
    assert "HEAD is detached" in laptop.run("run", "Greet", code=1)
    scratch.git(laptop.cwd, "switch", "main")
    assert "No coding agent is on PATH" in laptop.run("run", "Greet", code=1)
    assert not laptop.state.root.exists()


@pytest.mark.parametrize(
    "text",
    [
        "# mine\n",
        "repositories: [octo/hello] # mine",
        "# mine\nagent:\n    model: big\nservice: {port: 0}\n",
        "agent: {model: big} # mine\n",
        "\ufeffagent:\r\n  sandbox: bubblewrap # mine\r\n",
        '# mine é\n{"agent": {"model": "big"}}',
    ],
)
def test_recording_the_choice_keeps_the_rest_of_the_config(tmp_path, text):
    path, before = tmp_path / "config.yaml", yaml.safe_load(text) or {}
    path.write_bytes(text.encode())
    consent.record(path)
    assert yaml.safe_load(path.read_text()) == before | {"agent": before.get("agent", {}) | {"sandbox": "none"}}
    assert "# mine" in path.read_text()


def test_a_config_that_cannot_be_edited_safely_is_left_alone(tmp_path):
    (path := tmp_path / "config.yaml").write_text("{service: {port: 0}}")
    with pytest.raises(LoopError, match="yourself"):
        consent.record(path)
    assert path.read_text() == "{service: {port: 0}}"


def test_it_tests_with_the_command_that_init_would_find_and_says_so(laptop):
    repository = laptop.project()
    scratch.commit(repository, {"Makefile": f"test:\n\t{TICKET.test_command}\n"})
    laptop.configure()
    printed = " ".join(laptop.run("run", TICKET.title).split())
    assert "will test the work with make test" in printed.replace("`", "")
    assert "`make test` passed" in laptop.json("status", "local:1")["gate"]["text"]
