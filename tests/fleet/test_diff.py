"""The diff of an item that is on a worker."""

import pytest

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


async def test_work_in_hand_comes_from_the_worker_and_what_can_be_approved_does_not(make_fleet):
    fleet = await make_fleet()
    await fleet.worker("w1")
    ticket = await fleet.ticket()
    ticket.agent.commit({"greeting.txt": "hello\n", "large.txt": "line\n" * 5000})
    assert "+hello" in (await fleet.operator("diff", ticket.ref)).texts["octo/hello"]
    assert (await fleet.operator("diff", ticket.ref, "large.txt")).texts["octo/hello"].count("+line") == 5000

    assert (await ticket.agent.runs("pr", "create", "--title", "Say hello", "--body", "As asked.")).returncode == 0
    assert (await ticket.agent.runs("graph", "complete", ticket.ref)).returncode == 0
    await fleet.settle()
    fleet.cut("w1")
    assert "+hello" in (await fleet.cli("diff", ticket.ref)).stdout
