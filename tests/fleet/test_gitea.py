"""A fleet whose repository is private, on the real Gitea."""

import pytest

from tests.fleet.world import PATIENCE, FleetWorld
from tests.gitea.world import OnGitea
from tests.scratch import until

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


class GiteaFleet(OnGitea, FleetWorld):
    pass


async def test_a_worker_clones_and_pushes_through_the_relay_and_never_has_the_token(gitea_server, tmp_path, temporal):
    settings = {"repositories": [{"name": "octo/hello", "testCommand": "test -f greeting.txt"}]}
    async with GiteaFleet(gitea_server, tmp_path, temporal, settings, private=True) as fleet:
        worker = await fleet.worker("w1")
        ticket = await fleet.ticket()
        ticket.agent.commit({"greeting.txt": "hello\n"})
        await ticket.agent.open_pull()
        assert (await ticket.agent.claim()).ok and ticket.item.workspace.worker == "w1"
        ticket.pull.set_check()
        await ticket.comment("approve")
        await until(lambda: ticket.pull.merged, PATIENCE)
        assert fleet.repo.file("greeting.txt") == "hello\n"
        kept = (path.read_bytes() for path in worker.state.rglob("*") if path.is_file())
        assert not any(fleet.gitea.token.encode() in content for content in kept)
