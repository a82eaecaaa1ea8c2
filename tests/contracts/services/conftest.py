"""The services that the suite runs against. A new one adds a fixture here, and its name to the lists that fit it."""

import pytest

from tests import scratch
from tests.contracts.services.site import Checkout, Site
from tests.fakes import toy
from tests.fakes.github import FakeGitHub

HOSTED_FORGES = ["github", pytest.param("gitea", marks=pytest.mark.gitea)]
WITH_PAGES = [*HOSTED_FORGES, "toy"]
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
async def toy_site(github, monkeypatch):
    github.create_repo()
    urls = {"github": {"apiUrl": github.url}, "jira": {"url": toy.URL}}
    site = Site("jira:PROJ", toy.Toy(monkeypatch), {"GH_TOKEN": github.token}, code="octo/hello", **urls)
    yield await used(site)
    await site.trackers.aclose()


@pytest.fixture
def local_site(tmp_path):
    checkout = Checkout(tmp_path / "project")
    return Site(str(checkout.path), checkout, scratch.environment(tmp_path / "home"))


def sites(names):
    return pytest.fixture(params=names)(lambda request: request.getfixturevalue(f"{request.param}_site"))


anywhere, pages, code, forge = map(sites, ([*WITH_PAGES, "local"], WITH_PAGES, WITH_CODE, HOSTED_FORGES))
