"""One base branch's merge queue, with its items on different workers."""

import pytest

from tests import scratch
from tests.fleet.world import PATIENCE
from tests.scratch import until

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


async def test_changes_from_two_workers_are_tested_together_and_the_culprit_comes_back_mended(make_fleet, tmp_path):
    hold, passed = tmp_path / "hold", tmp_path / "passed"
    verdict = f"test ! -e renames -o ! -e calls && echo $(LC_ALL=C ls) >> {passed}"
    tests = f"while test -e {hold}; do sleep 0.1; done; {verdict}"
    fleet = await make_fleet({"repositories": [{"name": "octo/hello", "testCommand": tests}]})
    for name in ("w1", "w2"):
        await fleet.worker(name, "--places", "2")
    tickets = {}
    for name in ("renames", "calls", "other"):
        ticket = tickets[name] = await fleet.ticket()
        ticket.agent.commit({name: "new\n"})
        await ticket.agent.open_pull()
        assert (await ticket.agent.claim()).ok
        ticket.pull.set_check()
    renames, calls, other = tickets.values()
    assert {ticket.item.workspace.worker for ticket in tickets.values()} == {"w1", "w2"}

    fleet.repo.push("main", {"meanwhile": "moved\n"})
    hold.touch()  # So that all three are in the queue before any merges.
    for ticket in tickets.values():
        ticket.issue.comment("approve")
        await until(lambda ticket=ticket: ticket.item.merge.entry, PATIENCE)
    hold.unlink()
    await calls.agent.hears("fails once it is merged with main")
    await until(lambda: other.pull.merged, PATIENCE)
    assert renames.pull.merged and not calls.pull.merged
    assert "README.md meanwhile other renames" in passed.read_text().splitlines()

    scratch.git(calls.agent.checkout, "merge", "--no-edit", "origin/main")
    scratch.git(calls.agent.checkout, "mv", "calls", "calls-anew")
    scratch.git(calls.agent.checkout, "commit", "-qm", "Follow the rename")
    assert (await calls.agent.claim()).ok
    calls.pull.set_check()
    calls.issue.comment("approve")
    await until(lambda: calls.pull.merged, PATIENCE)
    landed = " ".join(fleet.repo.git.run("ls-tree", "--name-only", "main").split())
    assert "calls-anew" in landed and landed in passed.read_text().splitlines()
