"""The services that the suite runs against. A new one adds a fixture here, and its name to the lists that fit it."""

from contextlib import asynccontextmanager

import pytest

from tests import scratch
from tests.contracts.services.site import Checkout, Site
from tests.fakes import toy
from tests.fakes.github import FakeGitHub
from tests.fakes.gitlab import FakeGitLab
from tests.fakes.trackers.jira import FakeJira
from tests.fakes.trackers.linear import FakeLinear

GITLAB = pytest.param("gitlab", marks=pytest.mark.slow)
HOSTED_FORGES = ["github", pytest.param("gitea", marks=pytest.mark.gitea), GITLAB]
TRACKERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("jira", "linear")]
WITH_PAGES = [*HOSTED_FORGES, "toy", *TRACKERS]
WITH_CODE = [*HOSTED_FORGES, "local"]


async def used(site):
    if site.can.hosted:
        await site.poll()
    return site


@pytest.fixture
async def github(tmp_path):
    async with FakeGitHub(tmp_path, validate=False) as fake:
        yield fake


@pytest.fixture
async def github_site(github):
    site = Site("octo/hello", github.create_repo(), {"GH_TOKEN": github.token}, github={"apiUrl": github.url})
    yield await used(site)
    await site.trackers.aclose()


@pytest.fixture
async def gitea_site(gitea):
    site = Site("gitea:octo/hello", gitea.create_repo(), {"GITEA_TOKEN": gitea.token}, gitea={"url": gitea.url})
    yield await used(site)
    await site.trackers.aclose()


@pytest.fixture
async def gitlab_site(tmp_path):
    async with FakeGitLab(tmp_path) as fake:
        repo = fake.create_repo("octo/sub/hello")
        site = Site(f"gitlab:{repo.name}", repo, {"GITLAB_TOKEN": fake.token}, gitlab={"url": fake.url})
        yield await used(site)
        await site.trackers.aclose()


@pytest.fixture
async def toy_site(github, monkeypatch):
    github.create_repo()
    urls = {"github": {"apiUrl": github.url}, "jira": {"url": toy.URL}}
    site = Site("jira:PROJ", toy.Toy(monkeypatch), {"GH_TOKEN": github.token}, code="octo/hello", **urls)
    yield await used(site)
    await site.trackers.aclose()


@asynccontextmanager
async def tracker_site(github, kind):
    github.create_repo()
    async with kind() as fake:
        urls = {"github": {"apiUrl": github.url}, fake.name: {"url": fake.url}}
        site = Site(f"{fake.name}:{fake.key}", fake, {"GH_TOKEN": github.token, **fake.environ}, "octo/hello", **urls)
        yield await used(site)
        await site.trackers.aclose()


@pytest.fixture
async def jira_site(github):
    async with tracker_site(github, FakeJira) as site:
        site.hides_html, site.names_editors = False, True
        yield site


@pytest.fixture
async def linear_site(github):
    async with tracker_site(github, FakeLinear) as site:
        yield site


@pytest.fixture
def local_site(tmp_path):
    checkout = Checkout(tmp_path / "project")
    return Site(str(checkout.path), checkout, scratch.environment(tmp_path / "home"))


def sites(names):
    return pytest.fixture(params=names)(lambda request: request.getfixturevalue(f"{request.param}_site"))


anywhere, pages, code, forge = map(sites, ([*WITH_PAGES, "local"], WITH_PAGES, WITH_CODE, HOSTED_FORGES))
tracker = sites(TRACKERS)
faked_forge = sites(["github", GITLAB])  # A real server has no faults to inject.
