"""A worker has no token, so its Git LFS files pass through the coordinator. The server is the real Gitea."""

import subprocess

import pytest

from tests.fleet.world import FleetWorld
from tests.gitea.world import OnGitea
from tests.scratch import environment

pytestmark = pytest.mark.fleet


class GiteaFleet(OnGitea, FleetWorld):
    pass


async def test_large_files_reach_a_worker_and_come_back(gitea_server, tmp_path, temporal):
    def shell(line, folder=tmp_path):
        env = environment(tmp_path / "colleague")
        line = f"git lfs install --skip-repo >/dev/null && {line}"
        return subprocess.run(line, shell=True, cwd=folder, env=env, text=True, capture_output=True, check=True).stdout

    async with GiteaFleet(gitea_server, tmp_path, temporal, private=True) as fleet:
        shell(f"git clone {fleet.repo.remote()} theirs && cd theirs && git lfs track '*.png' && echo old > a.png")
        shell("git add . && git commit -m Draw && git push", tmp_path / "theirs")
        worker = await fleet.worker("one")
        ticket = await fleet.ticket()
        assert (ticket.agent.checkout / "a.png").read_text() == "old\n"
        ticket.agent.commit({"a.png": "new\n"})
        assert (await ticket.agent.runs("pr", "create", "--title", "Draw", "--body", "As asked.")).returncode == 0
        assert shell("git fetch -q && git switch -q loop/issue-1 && cat a.png", tmp_path / "theirs") == "new\n"
        files = (path for path in worker.layout.root.rglob("*") if path.is_file())
        assert not any(fleet.gitea.token.encode() in path.read_bytes() for path in files)
