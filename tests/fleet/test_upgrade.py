"""A released coordinator and worker are killed at work, and today's take over."""

import pytest

from tests import scratch
from tests.fleet.world import PATIENCE, FleetWorld
from tests.scratch import until
from tests.upgrade.release import StartsReleased

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


class ReleasedFleet(StartsReleased, FleetWorld):
    pass


async def test_a_workers_agent_goes_on_and_a_lost_workers_item_goes_on_from_its_checkpoint(
    tmp_path, temporal, monkeypatch
):
    async with ReleasedFleet(tmp_path, temporal) as fleet:
        tickets = {}
        with monkeypatch.context() as patch:
            patch.setattr(scratch, "THE_LOOP", fleet.installation.command)
            for name in ("lost", "kept"):
                await fleet.worker(name, "--places", "1")
                ticket = tickets[name] = await fleet.ticket()
                ticket.agent.commit({f"{name}.txt": "committed"})
                (ticket.agent.checkout / "draft.txt").write_text(name)
                await ticket.agent.open_pull()
                await until(lambda ticket=ticket: ticket.item.workspace.saved, PATIENCE)
                assert ticket.item.workspace.worker == name
        lost, kept = tickets.values()
        fleet.workers["lost"].close()
        fleet.workers["kept"].kill()
        await fleet.stop()
        assert (await fleet.cli("restore", lost.ref, tmp_path / "restored")).returncode == 0
        assert (tmp_path / "restored/draft.txt").read_text() == "lost"

        await fleet.upgrade()
        fleet.workers["kept"].options = ()
        fleet.workers["kept"].start()
        await kept.comment("Still there?")
        await kept.agent.hears("Still there?")
        assert len(kept.agent.starts) == 1
        await until(lambda: lost.item.workspace.assignment.unreachable, PATIENCE)
        assert (await fleet.cli("workers", "drain", "lost")).returncode == 0
        await lost.agent.on("kept").hears("has moved to another machine")
        assert (await fleet.cli("workers", "remove", "lost")).returncode == 0
        for name, ticket in tickets.items():
            draft = ticket.agent.checkout / "draft.txt"
            assert draft.read_text() == name
            draft.unlink()
            assert (await ticket.agent.claim("work")).ok
            await ticket.walk_to("complete")
            assert fleet.repo.file(f"{name}.txt") == "committed"
