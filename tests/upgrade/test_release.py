"""The release runs as a daemon, is killed in the middle of its work, and today's code takes over."""

import json
import shutil
import sys

import pytest

from tests import scratch
from tests.scenarios.world import TERMINAL, Ticket, World
from tests.scratch import until
from tests.upgrade.release import StartsReleased

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

LATE_COMMENT = """
import sys, time, pathlib
from the_loop.core import codec, events, values
from the_loop.store.writer import Store
who, where = values.Actor("operator", "operator"), values.Origin("operator")
said = events.Said(who, where, "Stored, and not decided.", values.Moment(time.time()), literal=True)
Store(pathlib.Path(sys.argv[1])).receive("late", sys.argv[2], codec.encode(said), time.time())
"""
LOCAL_TICKET = """
import sys
from the_loop import client, wire
client.Client.discover().open_local(wire.LocalTicket("Fix the greeting", "", sys.argv[1], "main", "do"))
"""
# An agent that runs each line `run COMMAND` of what it hears, from inside its sandbox.
OBEDIENT = """
import re, runpy, subprocess, sys
terminal = runpy.run_path(sys.argv.pop(1))["main"].__globals__
def submit(text):
    terminal["note"](text=text)
    for line in re.findall(r"^run (.*)", text, re.MULTILINE):
        done = subprocess.run(line, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        terminal["note"](ran=line, code=done.returncode, output=done.stdout + done.stderr)
terminal["submit"] = submit
terminal["main"]()
"""


class ReleasedWorld(StartsReleased, World):
    pass


async def approved(world, repo):
    """A ticket in a repository of its own, approved while its check runs."""
    ticket = Ticket(world, repo.open_issue())
    await ticket.comment("the-loop do")
    await ticket.agent.hears("graph complete")
    await ticket.walk_to("review")
    ticket.pull.set_check(conclusion=None)
    await ticket.comment("approve")
    return ticket


async def finishes(ticket):
    await ticket.reaches("complete")
    await until(lambda: ticket.item.agent.running)
    assert (await ticket.agent.finish()).ok
    assert (await ticket.ends()).outcome == "completed"


async def test_items_in_every_state_go_on(tmp_path):
    async with ReleasedWorld(tmp_path) as world:
        working, paused, ended = [await world.ticket() for _ in range(3)]
        at_gate = await world.ticket_at("review")
        project = scratch.repository(tmp_path / "project")
        await world.as_released("-c", LOCAL_TICKET, project)
        local = Ticket(world, None, "local:1")
        await until(lambda: local.item.node)
        await local.walk_to("review")
        await paused.comment("the-loop pause")
        await paused.comment("Said during the pause.")
        for ticket in (working, ended):
            ticket.agent.commit({"kept.txt": "committed"})
            (ticket.agent.checkout / "draft.txt").write_text("half done")
        await ended.comment("the-loop stop")
        await ended.ends()
        closing = await world.ticket()
        closing.agent.commit({"closing.txt": "closing"})
        await closing.agent.open_pull()
        await closing.agent.claim("work")
        closing.pull.set_check()
        await closing.comment("approve")
        await until(lambda: closing.item.closing and closing.item.closing.held)
        starting = world.issue()
        faults = [world.github.fail(f"POST .*/issues/{working.issue.number}/comments")]
        await working.agent.say("Written before the upgrade.")
        faults.append(world.github.fail(f"GET .*/issues/{starting.issue.number}$|POST /graphql"))
        await starting.comment("the-loop do")
        assert starting.item.starting
        pids = {ticket: ticket.agent.starts[-1]["pid"] for ticket in (working, paused, at_gate, closing)}
        await world.stop()
        await world.as_released("-c", LATE_COMMENT, world.daemon.state.database, working.ref)

        for asked in (["status"], ["status", at_gate.ref], ["check", ended.ref], ["events"]):
            arguments = [*asked, "--format", "json"]
            was, now = await world.as_released("-m", "the_loop", *arguments, codes=(0, 1)), await world.cli(*arguments)
            assert was and holds(*([*map(json.loads, text.splitlines())] for text in (now.stdout, was))), now
        assert (await world.cli("restore", ended.ref, tmp_path / "restored")).returncode == 0
        assert (tmp_path / "restored/draft.txt").read_text() == "half done"
        assert not (tmp_path / "state/loop.db.v1").exists()

        for fault in faults:
            fault.end()
        commands = len(world.events("command.received"))
        working.issue.comment("Said while no daemon ran.")
        await world.github.webhooks.flush()
        await world.upgrade()
        await working.agent.hears("Said while no daemon ran.")
        assert len(world.events("command.received")) == commands
        await working.agent.hears("Stored, and not decided.")
        await starting.agent.hears("graph complete")
        await until(lambda: "Written before the upgrade." in working.said)
        assert "Said during the pause." not in paused.agent.heard
        await paused.comment("the-loop resume")
        await paused.agent.hears("Said during the pause.")
        assert all(ticket.agent.alive and ticket.agent.starts[-1]["pid"] == pid for ticket, pid in pids.items())
        await finishes(closing)
        at_gate.pull.set_check()
        await at_gate.approve()
        await finishes(at_gate)
        await local.comment("approve")
        await local.reaches("complete")
        assert (project / "greeting.txt").exists()
        working.agent.commit({"draft.txt": (working.agent.checkout / "draft.txt").read_text()})
        await working.agent.open_pull()
        assert (await working.agent.claim("work")).ok
        working.pull.set_check()
        await working.approve()
        await finishes(working)
        assert (world.repo.file("kept.txt"), world.repo.file("draft.txt")) == ("committed", "half done")
        assert sum(comment.text.startswith("**the-loop** ·") for comment in at_gate.issue.comments) == 1
        assert working.said.count("Written before the upgrade.") == 1
        assert sum("approve" in text and "review" in text for text in at_gate.said) == 1
        await ended.comment("the-loop do")
        await until(lambda: ended.item.agent.running)
        assert (ended.agent.checkout / "draft.txt").read_text() == "half done"


def holds(new, old):
    """An answer may have gained fields, and a reason may say more."""
    if isinstance(old, str):
        return new == old or new.startswith(f"{old}; ")
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


async def test_merges_that_were_under_way_meet_the_verdict_and_the_queue(tmp_path):
    names = ["sound", "broken", "spoken", "queued"]
    repositories = [
        {"name": f"octo/{name}", "testCommand": "test ! -e greeting.txt -o ! -e rival.txt"} for name in names
    ]
    async with ReleasedWorld(tmp_path) as world:
        repos = [world.github.create_repo(f"octo/{name}") for name in names]
        repos[-1].merge_queue = True
        await world.configure({"repositories": repositories})
        sound, broken, spoken, queued = tickets = [await approved(world, repo) for repo in repos]
        await spoken.comment("Bob has yet to see this.")
        outage = world.github.fail("PUT .*/octo/(sound|broken|spoken)/.*/merge")
        for ticket in tickets:
            ticket.pull.set_check()
        retried = "SELECT count(*) FROM outbox WHERE slot = 'merge' AND error IS NOT NULL"
        await until(lambda: world.store.db.execute(retried).fetchone() == (3,) and queued.pull.queued)
        await until(lambda: queued.item.merge.request.kind == "enqueued")
        await world.stop()
        repos[0].push("main", {"harmless.txt": "x"})
        repos[1].push("main", {"rival.txt": "x"})
        outage.end()

        await world.upgrade()
        await finishes(sound)
        assert sound.events("queue.tested")[0]["passed"]
        await until(lambda: broken.events("queue.failed"))
        await until(lambda: spoken.events("merge.held"))
        assert not broken.pull.merged and not spoken.pull.merged and queued.pull.queued
        await spoken.comment("approve")
        await finishes(spoken)
        queued.pull.leave_queue()
        await finishes(queued)


async def test_a_sandboxed_agent_takes_its_ticket_to_a_merge_and_is_started_again_in_the_same_checkout(tmp_path):
    command = [sys.executable, "-IS", "-c", OBEDIENT, TERMINAL[-1]]
    agent = {"sandbox": "bubblewrap", "command": command, "readPaths": [str(scratch.PROJECT)]}
    repositories = [{"name": "octo/hello", "testCommand": "git log --oneline && test -e one"}]
    async with ReleasedWorld(tmp_path, {"agent": agent, "repositories": repositories}) as world:
        ticket = await world.ticket()

        async def runs(line):
            await ticket.comment(f"run {line}")
            done = await until(lambda: [entry for entry in ticket.agent.journal if entry.get("ran") == line], 90)
            assert done[0]["code"] == 0, done[0]["output"]
            await world.settle()

        await runs("touch one && git add one && git commit -m One && the-loop pr create --title One --body Asked")
        await world.upgrade()
        await runs("touch two && git add two && git commit -m Two && git fsck && the-loop pr push")
        assert len(ticket.agent.starts) == 1
        await runs(f"the-loop graph complete {ticket.issue.number} --node work")
        await ticket.comment("the-loop changes Add a third.")
        world.kill_tmux()
        await until(lambda: len(ticket.agent.starts) == 2 and ticket.item.agent.running)
        await runs("touch three && git add three && git commit -m Three && git fsck")
        await runs(f"the-loop graph complete {ticket.issue.number} --node work --summary Again")
        await ticket.approve()
        await finishes(ticket)
        assert [world.repo.file(name) for name in ("one", "two", "three")] == ["", "", ""]


async def test_a_backup_of_the_release_is_restored_on_a_new_machine(tmp_path):
    async with ReleasedWorld(tmp_path) as world:
        at_gate, ended = await world.ticket_at("review"), await world.ticket()
        ended.agent.commit({"kept.txt": "committed"})
        (ended.agent.checkout / "draft.txt").write_text("half done")
        await ended.comment("the-loop stop")
        await ended.ends()
        await world.as_released("-m", "the_loop", "backup", tmp_path / "backup.db")
        await world.stop()
        world.kill_tmux()
        shutil.rmtree(tmp_path / "state")

        assert "1 open and 1 ended" in (await world.cli("backup", "--restore", tmp_path / "backup.db")).stdout
        assert (await world.cli("restore", ended.ref, tmp_path / "restored")).returncode == 0
        assert [(tmp_path / "restored" / name).read_text() for name in ("kept.txt", "draft.txt")] == [
            "committed",
            "half done",
        ]
        await world.upgrade()
        await at_gate.approve()
        await finishes(at_gate)
