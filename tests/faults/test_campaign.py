"""The fault campaign and the soak, at the size that CI runs."""

import pytest

from tests.faults.campaign import FAULTS, HARM, campaign, soak

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


async def test_kills_outages_a_full_disk_and_a_clock_jump_lose_nothing_and_repeat_no_command():
    counted = await campaign(seed=1, items=10, messages=1000, kills=20)
    print(counted)
    assert {name: counted[name] for name in HARM if counted[name]} == {}
    assert counted["merges"] == 10 and counted["messages by Slack"] and counted["agents and tmux servers killed"]
    assert all(counted[f"faults: {name}"] for name in (*FAULTS, "clock"))


async def test_a_daemon_holds_no_more_after_many_tickets_than_after_a_few():
    held = await soak(waves=9, items=6, messages=600)
    print("MiB, descriptors and processes after each wave:", held)
    (memory, descriptors, processes), last = held[3], held[-1]  # Memory rises over the first waves.
    assert last[0] < memory + 6 and last[1] <= descriptors + 6 and last[2] <= processes + 2
