"""A store that comes from a backup has forgotten later work. That is neither inherited nor out of reach."""

import shutil

import pytest

from tests.scratch import commit, git, repository


@pytest.mark.slow
async def test_work_that_the_store_forgot_can_be_had_and_no_new_ticket_inherits_it(world, tmp_path):
    project = repository(tmp_path / "project")
    ticket = await world.local_ticket(project)
    await ticket.agent.hears("graph complete")
    ticket.agent.commit({"rejected.txt": "no"})
    await world.cli("stop", ticket.ref)
    await ticket.ends()
    await world.settle()
    await world.stop()
    for path in (world.root / "state").glob("loop.db*"):
        path.unlink()
    shutil.rmtree(world.layout.root / "items")
    await world.start()

    assert "local-1" in (await world.cli("restore", "--list")).stdout
    await world.cli("restore", "local:1", str(tmp_path / "copy"))
    assert (tmp_path / "copy/rejected.txt").read_text() == "no"
    assert (await world.local_ticket(project)).ref == "local:2"


async def test_a_new_ticket_takes_no_number_whose_branch_is_still_there(world, tmp_path):
    project = repository(tmp_path / "project")
    git(project, "switch", "-c", "loop/local-1")
    commit(project, {"rejected.txt": "no"})
    git(project, "switch", "main")
    ticket = await world.local_ticket(project)
    await ticket.agent.hears("graph complete")
    assert ticket.ref == "local:2" and not (ticket.agent.checkout / "rejected.txt").exists()
