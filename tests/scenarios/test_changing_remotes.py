"""The remote changes, or fails, under an item."""

import pytest
import yaml

from tests.scratch import git, until
from the_loop.core.model.ports import Retry
from the_loop.host.workspace.mirror import Mirror


@pytest.mark.slow
async def test_a_ticket_is_merged_though_the_remote_has_a_branch_named_loop(world):
    world.repo.push("loop", {"theirs.txt": "theirs\n"})
    ticket = await world.ticket()
    ticket.agent.commit()
    await ticket.agent.open_pull()
    ticket.agent.commit({"more.txt": "more\n"})
    assert (await ticket.agent.claim()).ok
    await ticket.approve()
    await ticket.reaches("complete")
    assert world.repo.file("more.txt") == "more\n"


async def test_people_hear_once_of_an_outage_that_lasts_and_the_work_then_goes_on(world, monkeypatch):
    async def unreachable(*_):
        raise Retry("octo/hello cannot be fetched just now: Could not resolve host")

    ticket = world.issue()
    with monkeypatch.context() as patch:
        patch.setattr(Mirror, "fetch", unreachable)
        ticket.issue.comment("the-loop do")
        await until(lambda: world.store.retries(ticket.ref))

        def told():
            world.clock.advance(60)
            return [one for one in ticket.issue.comments if "Could not resolve host" in one.text]

        await until(told)
        assert len(told()) == len(told()) == 1
    await until(lambda: world.clock.advance(10) or ticket.agent.heard)


@pytest.mark.slow
async def test_a_default_branch_that_is_renamed_during_the_work_is_followed(world):
    ticket = await world.ticket()
    ticket.agent.commit({"more.txt": "more\n"})
    world.repo.git.run("branch", "-m", "main", "trunk")
    world.repo.default_branch = "trunk"
    await ticket.agent.open_pull()
    await ticket.agent.hears("origin/trunk")
    assert (await ticket.agent.claim()).ok and ticket.pull.base == "trunk"
    await ticket.approve()
    await ticket.reaches("complete")
    assert world.repo.file("more.txt") == "more\n"


@pytest.mark.slow
async def test_an_item_goes_on_after_the_state_folder_has_moved(world):
    ticket = await world.ticket()
    ticket.agent.commit({"more.txt": "more\n"})
    await world.stop()
    world.kill_tmux()
    world.settings["state"]["root"] = str((world.root / "state").rename(world.root / "moved"))
    world.config.write_text(yaml.safe_dump(world.settings))
    await world.start()
    await until(lambda: world.clock.advance(5) or len(ticket.agent.starts) > 1)
    await until(lambda: ticket.agent.checkout.is_relative_to(world.root / "moved"))
    assert git(ticket.agent.checkout, "status", "--porcelain") == ""
    await ticket.agent.open_pull()
    assert (await ticket.agent.claim()).ok
