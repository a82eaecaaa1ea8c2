import pytest

from tests.contracts.github.rig import Rig
from tests.fakes.github import FakeGitHub
from the_loop.core.model import effects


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


@pytest.fixture(params=["webhook", "poll"])
async def hear(request, rig, issue):
    """Returns the news that has come by one route, leaving out what merely asks for a fresh read."""
    await rig.poll()
    await rig.perform(effects.ShowStatus(issue.ref, "", ""))
    rig.listen()

    async def hear(*kinds):
        await rig.tracker.poller.find_deleted() if request.param == "poll" else None
        news = await (rig.deliver() if request.param == "webhook" else rig.poll())
        return [event for event in news if isinstance(event, kinds or object)]

    return hear


@pytest.fixture
async def checklist(rig, issue):
    await rig.perform(effects.PostComment(issue.ref, "- [x] a\n- [x] b", "phases"))
    return issue.comments[0]
