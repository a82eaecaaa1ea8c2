"""A coordinator, and a namespace of Temporal for it."""

import contextlib

import pytest

from tests.fleet.world import FleetWorld


@pytest.fixture
async def make_fleet(tmp_path, temporal):
    async with contextlib.AsyncExitStack() as stack:
        yield lambda settings=None, **more: stack.enter_async_context(FleetWorld(tmp_path, temporal, settings, **more))


@pytest.fixture
async def fleet(make_fleet):
    return await make_fleet()
