"""Items that leave a worker: one that answers, and one that is cut off."""

import os
import random

import pytest

from tests import scratch
from tests.fleet.world import PATIENCE
from tests.scratch import runs, until
from the_loop.fleet.protocol import BUNDLE_BYTES

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


async def test_a_drained_worker_hands_its_work_over_as_it_stands_and_may_take_it_back(fleet):
    await fleet.worker("w1")
    ticket = await fleet.ticket()
    assert "No other worker" in (await fleet.cli("move", ticket.ref)).stdout
    await fleet.worker("w2")
    old, head = ticket.agent.checkout, ticket.agent.commit()
    (old / "draft.txt").write_text("half done")

    assert "Moving 1, as they stand" in (await fleet.cli("workers", "drain", "w1")).stdout
    await ticket.agent.on("w2").hears("has moved to another machine")
    assert scratch.git(ticket.agent.checkout, "rev-parse", "HEAD") == head
    assert scratch.git(ticket.agent.checkout, "status", "--short") == "?? draft.txt"
    assert not old.exists()

    (ticket.agent.checkout / "draft.txt").write_text("done")
    await fleet.cli("workers", "drain", "w1", "--undo")
    assert (await fleet.cli("move", ticket.ref)).returncode == 0
    await ticket.agent.on("w1").hears("has moved to another machine")
    assert (old / "draft.txt").read_text() == "done"
    ticket.agent.commit({"draft.txt": "done"})
    await ticket.walk_to("complete")
    assert fleet.repo.file("draft.txt") == "done"


async def test_an_item_leaves_a_worker_that_is_cut_off_and_its_agent_there_is_fenced(fleet):
    await fleet.worker("w1")
    ticket = await fleet.ticket()
    old = ticket.agent.on("w1")
    checkout, start = old.checkout, old.starts[0]
    old.commit()
    (checkout / "draft.txt").write_text("in the checkpoint")
    await old.open_pull()
    await until(lambda: ticket.item.workspace.saved)
    await fleet.add("w2")

    fleet.cut("w1")
    (checkout / "late.txt").write_text("after the checkpoint")
    ticket.issue.comment("said while it was away")
    await until(lambda: ticket.item.status.reason == "its worker w1 is unreachable; its messages are kept")
    assert "! worker w1: It is unreachable" in (await fleet.cli("status")).stdout
    await fleet.sees("w2", "ready")
    another = fleet.issue()
    another.issue.comment("the-loop do")
    await another.agent.on("w2").hears("graph complete")

    assert "its checkpoint of" in (await fleet.cli("move", ticket.ref)).stdout
    await ticket.agent.on("w2").hears("said while it was away")
    assert (ticket.agent.checkout / "draft.txt").read_text() == "in the checkpoint"
    direct = start["env"] | {"THE_LOOP_URL": f"http://127.0.0.1:{fleet.port}", "THE_LOOP_URL_FILE": ""}
    fenced = await fleet.cli("comment", "from the old agent", env=direct)
    assert old.alive and fenced.returncode == 1 and "no longer valid" in fenced.stderr

    await fleet.mend("w1")
    await until(lambda: any("--from w1" in text for text in ticket.said), PATIENCE)
    await until(lambda: not (checkout.exists() or runs(start["pid"], "terminal.py")))
    assert (await fleet.cli("restore", ticket.ref, "late", "--from", "w1")).returncode == 0
    assert (fleet.root / "late/late.txt").read_text() == "after the checkpoint"
    assert ticket.item.workspace.worker == "w2" and "worker w1" not in fleet.store.problems()


async def test_work_too_large_to_travel_stays_on_its_worker_until_it_is_made_smaller(fleet):
    await fleet.worker("w1")
    ticket = await fleet.ticket()
    await fleet.worker("w2")
    old = ticket.agent.checkout
    (old / "draft.txt").write_text("half done")
    (old / "model.bin").write_bytes(random.Random(1).randbytes(BUNDLE_BYTES + 1))
    await ticket.agent.runs("pr", "push")
    await until(lambda: "At most 64 MB" in fleet.store.problems().get("worker w1", ""), PATIENCE)
    assert "no fresh checkpoint" in (await fleet.cli("status")).stdout

    await fleet.cli("move", ticket.ref)
    await until(lambda: any("stays on w1" in text and "64 MB" in text for text in ticket.said), PATIENCE)
    assert ticket.item.workspace.worker == "w1"
    await until(lambda: len(ticket.agent.starts) == 2, PATIENCE)
    ticket.issue.comment("the-loop stop")
    await until(lambda: any("The checkout stays" in text and "64 MB" in text for text in ticket.said), PATIENCE)
    assert (old / "model.bin").stat().st_size == BUNDLE_BYTES + 1

    os.truncate(old / "model.bin", BUNDLE_BYTES - (1 << 20))
    ticket.issue.comment("the-loop cleanup")
    await until(lambda: ticket.item.workspace.state == "none", PATIENCE)
    assert not old.exists() and (await fleet.cli("restore", ticket.ref, "back")).returncode == 0
    assert (fleet.root / "back/draft.txt").read_text() == "half done"
    assert (fleet.root / "back/model.bin").stat().st_size == BUNDLE_BYTES - (1 << 20)
