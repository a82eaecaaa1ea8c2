import pytest

from tests.contracts.services.site import Site
from tests.fakes.gitlab import FakeGitLab


@pytest.fixture
async def gitlab(tmp_path):
    async with FakeGitLab(tmp_path) as fake:
        yield fake


@pytest.fixture
def repo(gitlab):
    return gitlab.create_repo("octo/sub/hello")


@pytest.fixture
async def site(gitlab, repo):
    site = Site(f"gitlab:{repo.name}", repo, {"GITLAB_TOKEN": gitlab.token}, gitlab={"url": gitlab.url})
    site.tracker = site.trackers.of("gitlab")
    site.adapter = site.tracker.to.service
    await site.poll()
    yield site
    await site.trackers.aclose()


@pytest.fixture
async def proposal(site, repo):
    """A ticket, its merge request as we read it, and as people see it."""
    issue = site.ticket()
    return issue, await site.propose(issue), repo.pulls[-1]
