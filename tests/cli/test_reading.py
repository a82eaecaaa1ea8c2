"""Reading commands, with no daemon."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from hypothesis import given, strategies

from tests.cli.history import ended, item, keep
from tests.cli.machine import Machine
from the_loop import __version__
from the_loop.cli import main
from the_loop.cli.terminal.output import safe
from the_loop.core.decision import Decision
from the_loop.core.model.item import AgentSession, Pause
from the_loop.core.model.values import Message
from the_loop.store.views import Views

HOSTILE = "Fix \x1b]0;owned\x07\x9b2J\u202ethe [red]parser\rgone"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def log(machine, count, event="message.queued", ref="github:octo/hello#1", **fields):
    with machine.store() as store:
        for number in range(count):
            store.log(event, ref, {"number": number, **fields}, 1_790_000_000.25)


def test_a_fresh_machine_reads_as_empty_and_nothing_is_started_or_written(machine):
    assert "not running" in machine.run("status")
    assert machine.json("sessions", "list") == machine.events() == []
    assert not machine.state.root.exists()


def test_the_board_puts_the_longest_wait_for_a_person_first_with_its_command(machine):
    keep(machine, item(1, since=10), item(2, waits_for="person", since=30), item(3, waits_for="person", since=20))
    keep(machine, ended(4))
    with machine.store() as store:
        store.write_notes({"problem:github": "The token expired. Set GH_TOKEN."})
    printed = machine.run("status", "--limit", "2")
    rows = [line for line in printed.splitlines() if line.startswith("octo/")]
    assert [row.split()[0] for row in rows] == ["octo/hello#3", "octo/hello#2"]
    assert rows[0].endswith("the-loop approve octo/hello#3")
    assert "1 more" in printed and "The token expired" in printed
    assert [card["outcome"] for card in machine.json("status", "--ended")["items"]] == ["completed"]


@pytest.mark.parametrize("typed", ["7", "#7", "Issue-7", " OCTO/Hello#7 ", "https://github.com/octo/hello/issues/7"])
def test_a_ref_is_read_as_people_type_it_and_a_number_means_the_open_item(machine, typed):
    keep(machine, item(7), ended(7, repo="octo/old"))
    with machine.store() as store:
        assert Views(store).card(typed).ref == "github:octo/hello#7"


def test_an_ambiguous_or_unknown_ref_is_bad_usage(machine):
    keep(machine, item(7), item(7, repo="octo/other"))
    assert "octo/hello#7 or octo/other#7" in machine.run("status", "7", code=2)
    assert "no work item octo/hello#8" in machine.run("status", "octo/hello#8", code=2)


def test_a_title_cannot_act_on_the_terminal(machine):
    keep(machine, item(1, title=HOSTILE))
    log(machine, 1, detail=HOSTILE)
    as_json = machine.run("status", "--format", "json")
    assert json.loads(as_json)["items"][0]["title"] == HOSTILE
    for printed in (machine.run("status"), machine.run("status", "1"), machine.run("events"), as_json):
        assert "parser" in printed and printed.replace("\n", "").isprintable()

    screen, terminal = pty.openpty()
    machine.environ["COLUMNS"] = "200"
    assert machine.start("status", stdout=terminal).wait() == 0
    shown = os.read(screen, 65536).decode()
    os.close(screen), os.close(terminal)
    assert "[red]parser" in shown and "\x1b]" not in shown and "\x9b" not in shown


@given(strategies.text())
def test_safe_text_keeps_what_is_printable_and_no_control_but_tab_and_newline(text):
    kept = safe(text)
    assert [char for char in kept if char.isprintable()] == [char for char in text if char.isprintable()]
    assert not [char for char in kept if (char < " " or "\x7f" <= char <= "\x9f") and char not in "\t\n"]


def test_events_are_flat_objects_and_the_newest_fifty_by_default(machine):
    log(machine, 2500, id="not ours")
    log(machine, 1, "session.autoclosed", "github:octo/hello#2", merged=True)
    assert [row["id"] for row in machine.events()] == list(range(2452, 2502))
    assert [row["id"] for row in machine.events("--limit", "2100")] == list(range(402, 2502))
    (row,) = machine.events("--type", "session.autoclosed")
    assert row == {
        "id": 2501,
        "ts": "2026-09-21T14:13:20.250Z",
        "event": "session.autoclosed",
        "work_item": "github:octo/hello#2",
        "number": 0,
        "merged": True,
    }
    assert machine.events("octo/hello#2") == [row]


def test_following_begins_before_the_store_exists_and_ends_quietly_on_ctrl_c(machine):
    follower = machine.start("events", "--follow", "--format", "json")
    try:
        for expected in (1, 2):
            log(machine, 1)
            assert json.loads(follower.stdout.readline())["id"] == expected
    finally:
        follower.send_signal(signal.SIGINT)
    assert b"Traceback" not in follower.communicate()[1]


def test_a_closed_pipe_ends_the_output_quietly(machine):
    log(machine, 5000)
    process = machine.start("events", "--limit", "5000")
    process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == b""
    process.wait()


def test_why_follows_a_comment_to_the_agent(machine):
    url = "https://github.com/octo/hello/issues/1#issuecomment-55"
    waiting = item(1, pause=Pause("person", "paused by octocat"), agent=AgentSession(queued=1))
    decision = Decision(waiting, "for-the-agent", messages=[Message(1, "octocat", "Use the parser.", url)])
    with machine.store() as store:
        store.save(waiting, None)
        store.record(waiting.ref, decision, 1000)
        store.receive("comment:55", waiting.ref, b"{}", 1000)
        store.settle(store.waiting(1)[0], decision, url)
    assert "message 1 to the agent: waiting: paused by octocat" in machine.run("why", url)
    assert "Message 1 from octocat: waiting" in machine.run("why", "https://github.com/octo/hello/issues/1")
    assert "no record" in machine.run("why", url.replace("55", "56"))


def test_a_damaged_store_is_named(machine):
    machine.state.create()
    machine.state.database.write_bytes(b"not a database" * 100)
    assert f"{machine.state.database} is damaged" in machine.run("status", code=1)


def test_the_config_may_come_before_within_or_after_the_command(machine, tmp_path):
    keep(machine, item(1))
    config = tmp_path / "other.yaml"
    config.write_text("state: {root: elsewhere}\n")
    assert len(machine.json("sessions", "list")) == 1
    for place in range(3):
        words = ["sessions", "list"]
        assert machine.json(*words[:place], "--config", config, *words[place:]) == []
    config.write_text("stat: {}\n")
    assert "Did you mean `state`" in machine.run("status", "--config", config, code=2)


def test_acting_needs_the_daemon_and_says_how_to_start_it(machine):
    machine.state.create()
    machine.state.lock.write_text(str(os.getpid()))  # A pid that was reused: it is alive, but holds no lock.
    machine.state.address.write_text("http://127.0.0.1:1")
    assert "The daemon is not running" in machine.run("approve", "local:1", code=1)


def test_text_that_is_not_utf8_is_bad_usage(machine):
    assert "not UTF-8" in machine.run("say", "local:1", b"caf\xe9", code=2)


@pytest.mark.parametrize("name", [name for section in main.COMMANDS.values() for name in section])
def test_each_listed_command_exists_and_has_help(name):
    command = main.cli.get_command(main.click.Context(main.cli), name)
    assert command.name == name and command.help


def test_help_version_and_a_slip(machine):
    assert all(f"{heading}:" in machine.run("help") for heading in ("For agents", "For operators"))
    assert "--fail-on" in machine.run("help", "check")
    assert "Did you mean `status`" in machine.run("staus", code=2)
    module = subprocess.run([sys.executable, "-m", "the_loop", "--version"], env=machine.environ, capture_output=True)
    assert module.stdout.decode() == f"the-loop {__version__}\n"


def test_bash_completes_a_command(machine):
    script = 'eval "$(the-loop completion bash)"; COMP_WORDS=(the-loop appr) COMP_CWORD=1; '
    script += '_the_loop_completion the-loop; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash", "-c", script], env=machine.environ, capture_output=True).stdout == b"approve\n"


@pytest.mark.parametrize("words", [["sessions", "list"], ["events"], ["status"], ["--help"]])
def test_reading_imports_nothing_heavy(machine, words):
    machine.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in machine.run(*words).splitlines()}
    assert "click" in imported
    assert not imported & {"asyncio", "http.client", "rich", "markdown_it", "the_loop.core.model.events"}
