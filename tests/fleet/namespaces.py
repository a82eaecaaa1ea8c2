"""Each test has a namespace of its own on the Temporal server."""

import contextlib
import os
from datetime import timedelta

from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from tests.scratch import until


async def new_namespace(address):
    name = f"test-{os.urandom(4).hex()}"
    client = await Client.connect(address, namespace=name)
    request = RegisterNamespaceRequest(namespace=name, workflow_execution_retention_period=timedelta(days=1))
    await client.workflow_service.register_namespace(request)

    async def usable():
        with contextlib.suppress(RPCError):
            return await client.count_workflows()

    await until(usable)
    return name
