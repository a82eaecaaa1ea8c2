"""The comparison runs on the item's worker."""

import pytest

from tests.fleet.world import PATIENCE, STAND_IN
from tests.scratch import until

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


async def test_a_worker_runs_the_tests_without_the_change(make_fleet):
    command = "test ! -e checks/greets || sh checks/greets"
    fleet = await make_fleet(
        {"repositories": [{"name": "octo/hello", "testCommand": command, "testFiles": ["checks"]}]}
    )
    await fleet.worker("w1", agent={**STAND_IN, "sandbox": "bubblewrap"})
    ticket = await fleet.ticket()
    ticket.agent.commit({"greeting.txt": "hello\n", "checks/greets": "cat greeting.txt\n"})
    await ticket.agent.open_pull()
    assert (await ticket.agent.claim()).ok
    await until(lambda: any("greeting.txt: No such file" in text for text in ticket.said), PATIENCE)
    assert [row["verdict"] for row in ticket.events("tests.compared")] == ["fails-without"]
    assert not fleet.layout.test_runs.exists()
