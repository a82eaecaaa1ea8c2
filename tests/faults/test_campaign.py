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


async def test_many_tickets_leave_no_descriptors_or_processes_and_little_memory():
    held = await soak(waves=9, items=6, messages=600)
    print("MiB, descriptors and processes after each wave:", held)
    (memory, descriptors, processes), last = held[3], held[-1]  # Memory rises over the first waves.
    # Resident memory moves by up to 10 MiB from one wave to the next, so this catches only a large leak.
    assert last[0] < memory + 25 and last[1] <= descriptors + 6 and last[2] <= processes + 2
