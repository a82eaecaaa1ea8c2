import pytest

from tests.contracts.github.rig import Rig
from tests.fakes.github import FakeGitHub


@pytest.fixture
async def github(tmp_path, request):
    async with FakeGitHub(tmp_path, validate=True, **getattr(request, "param", {})) as fake:
        yield fake


@pytest.fixture
def repo(github):
    return github.create_repo("octo/hello")


@pytest.fixture
async def rig(github, repo):
    rig = Rig(github)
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
    """The item's own pull request."""
    pull = repo.open_pull("loop/issue-1", by=rig.github.login)
    await rig.link(issue, pull)
    return pull
