"""Sixty tickets through three workers, while every kind of process is killed and one worker is cut off."""

import asyncio
import itertools
import json
import sys
from pathlib import Path

import httpx
import pytest

from tests import scratch
from tests.fleet.machines import Process, TemporalServer
from tests.fleet.world import FleetWorld
from tests.scratch import until
from the_loop.host.layout import Layout
from the_loop.paths import StateDir
from the_loop.store.reader import Reader

pytestmark = pytest.mark.fleet

TICKETS, PATIENCE = 60, 900
SCRIPTED = {
    "harness": "claude",
    "command": [sys.executable, "-IS", str(Path(__file__).with_name("agent.py"))],
    "sandbox": "none",
    "passEnv": ["JOURNAL", "WORKER"],
}


class Campaign(FleetWorld):
    """Its coordinator is a process too."""

    async def start(self):
        state, self.coordinator = StateDir(self.root / "state"), Process(self.root / "coordinator")
        state.address.unlink(missing_ok=True)
        self.coordinator.spawn([scratch.THE_LOOP, "daemon", "run"], self.environ)
        self._running = asyncio.Future()
        await until(state.address.exists)
        self.store, self.layout = Reader.open(state.database), Layout(state.host)

    async def stop(self):
        self.coordinator.kill()
        self.store.db.close()
        print(self.coordinator.output[-3000:])

    def journal(self, field):
        path = self.root / "journal"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [entry for entry in map(json.loads, lines) if field in entry]

    async def progress(self, merged):
        def reached():
            return sum(pull.merged for pull in self.repo.pulls) >= merged

        await slowly_until(reached)


async def slowly_until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.2)


def files_at(repo, revision):
    return set(repo.git.attempt("ls-tree", "-r", "--name-only", revision).stdout.split())


async def review(fleet, ticket):
    """Say one thing at once and one at the gate, and approve only a commit that answers both."""
    issue, approved = ticket.issue, 0
    marks = [f"MARK-{issue.number}1", f"MARK-{issue.number}2"]
    issue.comment("the-loop do")
    await slowly_until(lambda: ticket.item and ticket.item.workspace.worker)
    issue.comment(f"Please add {marks[0]}.")
    await slowly_until(lambda: ticket.item.gate)
    issue.comment(f"And {marks[1]} too.")
    while not ticket.pull.merged:
        gate = ticket.item.gate
        if gate and gate.shown and gate.version > approved:
            approved, files = gate.version, files_at(fleet.repo, ticket.pull.head)
            if all(any(f"/{mark}." in name for name in files) for mark in marks):
                ticket.pull.set_check()
                issue.comment("approve")
        await asyncio.sleep(0.5)
    return marks


async def upset(fleet, server):
    """Returns the items that were moved."""
    await fleet.progress(3)
    fleet.workers["w1"].kill()
    fleet.workers["w1"].start()

    await fleet.progress(12)
    fleet.coordinator.kill()
    await fleet.start()

    await fleet.progress(21)
    server.kill()
    await server.start().ready()

    await fleet.progress(30)
    busy = "SELECT 1 FROM board WHERE worker = 'w3' AND agent = 'busy' AND node = 'work'"
    await until(lambda: fleet.store.db.execute(busy).fetchone(), PATIENCE)
    fleet.cut("w3")
    await fleet.sees("w3", "unreachable")
    stranded = {card.ref for card in fleet.store.open_cards(TICKETS) if card.worker == "w3"}
    assert "from their last checkpoints" in (await fleet.cli("workers", "drain", "w3")).stdout
    left = [start for start in fleet.journal("pid") if start["worker"] == "w3" and start["item"] in stranded]
    assert any(scratch.runs(start["pid"], "agent.py") for start in left)
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{fleet.port}", trust_env=False, timeout=60) as http:
        for start in left:
            reply = await http.get("/api/v1/events", headers={"Authorization": f"Bearer {start['token']}"})
            assert reply.status_code == 401

    # Its agents get through again first, while the worker has yet to hear that they are not wanted.
    api, temporal = fleet.cables["w3"]
    await api.mend()
    await slowly_until(lambda: all(item.workspace.worker or item.ended for item in map(fleet.store.item, stranded)))
    await temporal.mend()
    return stranded


@pytest.mark.timeout(2 * PATIENCE)
async def test_no_message_or_work_is_lost_and_no_two_agents_act_on_one_item(tmp_path, request):
    server = TemporalServer(tmp_path / "temporal").start()
    request.addfinalizer(server.kill)
    settings = {"agent": SCRIPTED, "polling": {"intervalSeconds": 2}, "fleet": {"unreachableAfterSeconds": 16}}
    async with Campaign(tmp_path, {"address": server.address}, settings) as fleet:
        for name in ("w1", "w2", "w3"):
            environ = {"JOURNAL": str(tmp_path / "journal"), "WORKER": name, "ANTHROPIC_API_KEY": "made-up-model-key"}
            await fleet.add(name, "--places", "4", agent=SCRIPTED, environ=environ)
        for name in fleet.workers:
            await fleet.sees(name, "ready")
        tickets, at_once = [fleet.issue() for _ in range(TICKETS)], asyncio.Semaphore(15)

        async def in_turn(ticket):
            async with at_once:
                return await review(fleet, ticket)

        async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as group:
            upsetting = group.create_task(upset(fleet, server))
            reviews = [group.create_task(in_turn(ticket)) for ticket in tickets]
        await slowly_until(
            lambda: all(
                one.item.ended and not (one.item.workspace.teardown or one.item.workspace.assignment.fenced)
                for one in tickets
            )
        )

        assert [ticket.item.ended.outcome for ticket in tickets] == ["completed"] * TICKETS
        assert len(fleet.repo.pulls) == TICKETS and {start["worker"] for start in fleet.journal("pid")} == {
            *fleet.workers
        }
        assert upsetting.result() and not fleet.events("item.escalated") and not fleet.events("effect.failed")

        kept = files_at(fleet.repo, "main")
        answered = {Path(name).stem for name in kept}
        assert {mark for done in reviews for mark in done.result()} <= answered
        for ticket in (one for one in tickets if one.item.workspace.assignment.late):
            folder = tmp_path / f"late-{ticket.issue.number}"
            assert (await fleet.cli("restore", ticket.ref, folder, "--from", "w3")).returncode == 0
            kept |= {str(path.relative_to(folder)) for path in folder.glob("work/*/*")}
        assert {entry["wrote"] for entry in fleet.journal("wrote")} <= kept

        accepted = [entry for entry in fleet.journal("verb") if entry["code"] == 0]
        for old, new in itertools.permutations(accepted, 2):
            if old["item"] == new["item"] and old["generation"] < new["generation"]:
                assert old["began"] < new["ended"], (old, new)
        await slowly_until(lambda: not any(scratch.runs(start["pid"], "agent.py") for start in fleet.journal("pid")))
        assert "Traceback" not in fleet.coordinator.output
