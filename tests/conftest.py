"""Settings that every test shares."""

import asyncio
import contextlib
import signal
from functools import partial

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def gitea_server():
    from tests.gitea import Server

    with contextlib.closing(Server()) as server:
        yield server.start()


@pytest.fixture
async def gitea(gitea_server, tmp_path):
    from tests.gitea import Gitea

    async with Gitea(gitea_server, tmp_path / "gitea") as site:
        yield site


@pytest.fixture
def forge(request):
    """The kind of world: on the fake GitHub, unless tests/scenarios/conftest.py asks for another service."""
    from tests.fakes.gitlab.world import GitLabWorld
    from tests.fakes.trackers.jira import FakeJira
    from tests.fakes.trackers.linear import FakeLinear
    from tests.fakes.trackers.world import TrackerWorld
    from tests.gitea.world import GiteaWorld
    from tests.scenarios.world import World

    if (name := getattr(request, "param", "github")) == "gitea":
        return partial(GiteaWorld, request.getfixturevalue("gitea_server"))
    jira, linear = (partial(TrackerWorld, kind) for kind in (FakeJira, FakeLinear))
    return {"github": World, "gitlab": GitLabWorld, "jira": jira, "linear": linear}[name]


@pytest.fixture
async def make_world(tmp_path, forge):
    """Builds a `World` from settings that differ from its defaults."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_async_context(forge(tmp_path, *arguments, **options))


@pytest.fixture
async def world(make_world):
    return await make_world()


@pytest.fixture(params=["webhook", pytest.param("poll", marks=pytest.mark.slow)])
async def either_world(request, make_world):
    return await make_world(ingress=request.param)


@pytest.fixture(scope="session")
def temporal_server(tmp_path_factory):
    from tests.fleet.machines import TemporalServer

    server = TemporalServer(tmp_path_factory.mktemp("temporal")).start()
    try:
        yield asyncio.run(server.ready())
    finally:
        server.kill()


@pytest.fixture
async def temporal(temporal_server):
    """As `fleet.temporal` in a config."""
    from tests.fleet.namespaces import new_namespace

    return {"address": temporal_server.address, "namespace": await new_namespace(temporal_server.address)}
