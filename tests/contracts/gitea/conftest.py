import pytest

from tests.contracts.gitea.rig import Rig


@pytest.fixture
def repo(gitea):
    return gitea.create_repo("octo/hello")


@pytest.fixture
async def rig(gitea, repo):
    rig = Rig(gitea.url, gitea.token, gitea)
    await rig.poll()
    yield rig
    await rig.trackers.aclose()


@pytest.fixture
def issue(repo, rig):
    """A ticket that has an item."""
    issue = repo.open_issue()
    rig.work_on(issue)
    return issue


@pytest.fixture
async def pull(repo, rig, issue):
    """The item's own pull request. It changes README.md."""
    repo.push("loop/issue-1", {"README.md": "hello, world\n"}, "Greet the world")
    await rig.open_pull(issue, "loop/issue-1")
    await rig.link(issue, pull := repo.pulls[-1])
    await rig.poll()
    return pull
