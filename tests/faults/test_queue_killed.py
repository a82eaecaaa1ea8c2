"""A real daemon is killed at each step of a merge queue in turn, over real git."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests import scratch
from tests.cli.machine import Agent, Machine, wait
from the_loop import wire

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

DAEMON = [sys.executable, Path(__file__).with_name("dying_daemon.py"), "daemon", "run"]
FILES = ("first", "renames", "calls", "last")
KINDS = ("CombineChanges", "TestCombined", "Merge")


def at_gate(machine, ticket, name):
    ref = machine.client.open_local(ticket).ref
    agent = Agent(ref, machine.root / ref, Path(ticket.repository))
    scratch.commit(agent.cwd, {name: "new\n"}, f"Add {name}")
    agent.run("graph", "complete", agent.id)
    return agent


def live_and_die(machine, deaths, settled):
    environ = machine.environ | {"DEATHS": str(deaths)}
    with machine.state.log.open("a") as log:
        while not settled():
            daemon = subprocess.Popen(DAEMON, env=environ, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            try:
                wait(lambda daemon=daemon: daemon.poll() is not None or settled(), 120)
            finally:
                daemon.kill()
            assert daemon.wait() == -signal.SIGKILL, machine.state.log.read_text()


def test_each_change_lands_once_the_culprit_goes_back_and_the_base_ends_at_a_tested_tree(tmp_path):
    machine, project = Machine(tmp_path), scratch.repository(tmp_path / "project")
    passed, deaths, hold = (tmp_path / name for name in ("passed", "deaths", "hold"))
    verdict = f"test ! -e renames -o ! -e calls && echo $(LC_ALL=C ls) >> {passed}"
    tests = f"sleep 0.3; while test -e {hold} -a -d {tmp_path}; do sleep 0.1; done; {verdict}"
    ticket = wire.LocalTicket("A change", "", str(project), "main", test_command=tests)

    def settled():
        return (project / "last").exists() and "fails once it is merged" in agents["calls"].heard()

    with machine.running():
        agents = {name: at_gate(machine, ticket, name) for name in FILES}
        scratch.commit(project, {"meanwhile": "moved\n"})
        hold.touch()  # So that all four are in the queue before any merges.
        for agent in agents.values():
            machine.run("approve", agent.ref)
        machine.stop_daemon(kill=True)
        hold.unlink()
        deaths.touch()
        live_and_die(machine, deaths, settled)
        machine.start_daemon()
        wait(lambda: len(machine.events("--type", "pr.merged")) == 3)
        assert len(machine.events("--type", "queue.failed")) == 1 and not machine.events("--type", "effect.failed")

    landed = scratch.git(project, "log", "--first-parent", "--format=", "--name-only", "-m").split()
    assert landed == ["last", "renames", "first", "meanwhile", "README.md"]
    assert "README.md first last meanwhile renames" in passed.read_text().splitlines()
    assert not scratch.git(project, "status", "--porcelain") and not list(project.glob(".git/**/*.lock"))
    assert agents["calls"].heard().count("fails once it is merged") == 1
    died = deaths.read_text()
    assert all(f"{kind} after 3" in died and f"{kind} done" in died for kind in KINDS) and "while the tests" in died
    assert "Traceback" not in machine.state.log.read_text()
