"""One Temporal server for each test process, and in it a namespace for each test."""

import asyncio
import contextlib
import os
from datetime import timedelta

import pytest
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from tests.fleet.machines import TemporalServer
from tests.fleet.world import FleetWorld
from tests.scratch import until


@pytest.fixture(scope="session")
def temporal_server(tmp_path_factory):
    server = TemporalServer(tmp_path_factory.mktemp("temporal")).start()
    try:
        yield asyncio.run(server.ready())
    finally:
        server.kill()


@pytest.fixture
async def temporal(temporal_server):
    """As `fleet.temporal` in a config."""
    name = f"test-{os.urandom(4).hex()}"
    client = await Client.connect(temporal_server.address, namespace=name)
    request = RegisterNamespaceRequest(namespace=name, workflow_execution_retention_period=timedelta(days=1))
    await client.workflow_service.register_namespace(request)

    async def usable():
        with contextlib.suppress(RPCError):
            return await client.count_workflows()

    await until(usable)
    return {"address": temporal_server.address, "namespace": name}


@pytest.fixture
async def make_fleet(tmp_path, temporal):
    async with contextlib.AsyncExitStack() as stack:
        yield lambda settings=None, **more: stack.enter_async_context(FleetWorld(tmp_path, temporal, settings, **more))


@pytest.fixture
async def fleet(make_fleet):
    return await make_fleet()
