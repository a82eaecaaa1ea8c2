"""The host's contract for checkouts, through Temporal."""
# ruff: noqa: F401, F403, F811

import contextlib

import pytest

from tests.contracts.host.conftest import MadeUpKeys, confinement, host_root, unprepared, work
from tests.contracts.host.test_workspace_inspect import *
from tests.contracts.host.test_workspace_prepare import *
from tests.contracts.host.test_workspace_push import *
from tests.contracts.host.test_workspace_queue import *
from tests.contracts.host.test_workspace_retire import *
from tests.fleet.remote import remote
from tests.scratch import environment
from the_loop.core.model.settings import Agent, Settings, State
from the_loop.host.local import LocalHost

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


@pytest.fixture
async def host(remote, tmp_path, host_root, confinement):
    settings = Settings(agent=Agent(sandbox=confinement), state=State(root=str(host_root.parent)))
    local = LocalHost(lambda: settings, host_root, MadeUpKeys(), environment(tmp_path / "home"))
    async with contextlib.aclosing(local):
        yield remote.serve(local)
