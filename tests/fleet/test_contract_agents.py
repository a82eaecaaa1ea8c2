"""The host's contract for agents, through Temporal."""
# ruff: noqa: F401, F403, F811

import pytest

from tests.agents.rig import Rig
from tests.contracts.host.test_agents import *
from tests.fleet.remote import remote
from the_loop.host.local import LocalHost

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


@pytest.fixture(autouse=True)
def remotely(remote, monkeypatch):
    def new_agents(rig):
        return remote.serve(LocalHost(lambda: rig.settings, rig.layout.root, rig, rig.environ))

    monkeypatch.setattr(Rig, "_new_agents", new_agents)
