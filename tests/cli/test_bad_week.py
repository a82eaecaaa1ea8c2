"""Restores, full disks and huge files, through the installed command."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import scratch
from tests.cli.machine import Machine, wait
from the_loop import wire

pytestmark = pytest.mark.slow


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def another_task(machine, repository):
    assert machine.client.open_local(wire.LocalTicket("Another task", "", str(repository), "main")).ok


def stop(machine, agent):
    machine.run("stop", agent.ref)
    wait(lambda: (item := machine.client.item(agent.ref)).card.outcome and (item.unsaved or not item.checkouts))


def test_a_restored_store_neither_hands_forgotten_work_to_a_new_ticket_nor_loses_it(tmp_path):
    with Machine(tmp_path).running() as machine:
        known = machine.agent()
        machine.run("backup", str(tmp_path / "monday.db"))
        forgotten = machine.at_gate()
        for agent in (known, forgotten):
            (agent.cwd / "notes.txt").write_text(f"of {agent.ref}")
            stop(machine, agent)
        machine.stop_daemon()
        machine.run("backup", "--restore", str(tmp_path / "monday.db"))

        listed = machine.run("restore", "--list")
        assert "local:1" in listed and "local-2" in listed
        for agent in (known, forgotten):
            machine.run("restore", agent.ref)
            assert (machine.cwd / agent.id / "notes.txt").read_text() == f"of {agent.ref}"

        machine.start_daemon()
        assert machine.agent().ref == "local:3"  # Though it is of another repository.
        another_task(machine, forgotten.repository)
        (checkout,) = wait(lambda: machine.client.item("local:4").checkouts)
        assert not {"hello.txt", "notes.txt"} & {path.name for path in Path(checkout).iterdir()}
        assert "Deleted" in machine.run("discard", "local:2", "--yes")
        assert "local-2" not in machine.run("restore", "--list")


@pytest.mark.parametrize("packed", [False, True])
def test_large_saved_work_shows_its_size_and_can_be_deleted_without_harm_to_other_work(tmp_path, packed):
    with Machine(tmp_path).running() as machine:
        large, both = machine.at_gate(), os.urandom(1 << 20)
        another_task(machine, large.repository)
        other = Path(wait(lambda: machine.client.item("local:2").checkouts)[0])
        (large.cwd / "dump.bin").write_bytes(os.urandom(20_000_000))
        for checkout in (large.cwd, other):
            (checkout / "both.bin").write_bytes(both)
        stop(machine, large)
        machine.run("stop", "local:2")
        wait(lambda: not machine.client.item("local:2").checkouts)
        (mirror,) = machine.state.host.glob("mirrors/*.git")
        if packed:
            scratch.git(mirror, "gc", "--quiet")
        assert "21.1 MB" in machine.run("status", large.ref) and "21.1 MB" in machine.run("restore", "--list")
        assert "21.1 MB" in machine.run("events", large.ref)

        assert "--yes" in machine.run("discard", large.ref, code=2)
        assert "no such saved work" in machine.run("discard", large.ref, "--from", "zzz", "--yes", code=2)
        assert "frees 20.0 MB" in machine.run("discard", large.ref, "--yes")
        machine.run("backup", str(tmp_path / "after.db"))
        assert size_of(mirror) < 3e6 and (tmp_path / "after.db").stat().st_size < 2e6
        assert "has no saved work" in machine.run("restore", large.ref, code=1)
        assert "Saved" not in machine.run("status", large.ref)
        scratch.git(mirror, "fsck", "--connectivity-only")
        machine.run("restore", "local:2")
        assert (machine.cwd / "local-2/both.bin").read_bytes() == both

        machine.run("do", large.ref)  # It goes on from its branch.
        (checkout,) = wait(lambda: machine.client.item(large.ref).checkouts)
        wait(Path(checkout, "hello.txt").exists)
        machine.run("do", "local:2")
        assert "the-loop stop" in machine.run("discard", "local:2", "--yes", code=1)


def fill(disk):
    with pytest.raises(OSError) as full, (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(b"x" * 4096)
    assert full.value.errno == errno.ENOSPC


def on_a_small_disk(disk):
    with Machine(disk).running() as machine:
        large, other = machine.agent(), machine.agent()
        (large.cwd / "dump.bin").write_bytes(os.urandom(22_000_000))
        before = size_of(machine.state.host)
        stop(machine, large)
        assert size_of(machine.state.host) - before < 100_000
        assert "could not be saved" in machine.run("status") and "disk is full" in machine.run("status", large.ref)
        assert "could not be saved" in machine.run("doctor", code=1)

        fill(disk)
        assert "is full" in machine.run("status") and "MB free" in machine.run("doctor", code=1)
        assert "The state folder held" in machine.run("gc", "--older-than", "0")
        stop(machine, other)
        assert not machine.client.item(other.ref).checkouts

        (large.cwd / "dump.bin").unlink()
        wait(lambda: machine.client.item(large.ref).unsaved)
        machine.run("cleanup", large.ref)
        wait(lambda: not large.cwd.exists())
        wait(lambda: "full" not in machine.run("status"))


def test_a_save_that_does_not_fit_is_reported_and_a_full_disk_can_be_cleared(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", "40000000", "--tmpfs", disk, "--die-with-parent"]
    script = f"from tests.cli.test_bad_week import *; on_a_small_disk(Path({str(disk)!r}))"
    options = {"cwd": scratch.PROJECT, "env": scratch.environment(tmp_path / "home"), "capture_output": True}
    done = subprocess.run([*small, sys.executable, "-c", script], text=True, **options)
    assert done.returncode == 0, done.stderr
