"""The fault campaign and the soak, at the size that CI runs."""

import contextlib
import statistics

import pytest

from tests.faults import gitea_campaign
from tests.faults.campaign import FAULTS, HARM, MERGE_KILLS, campaign, soak
from tests.gitea import Server

pytestmark = pytest.mark.timeout(1200)


@pytest.mark.slow
async def test_kills_outages_a_full_disk_and_a_clock_jump_lose_nothing_and_repeat_no_command():
    counted = await campaign(seed=1, items=10, messages=1000, kills=20)
    print(counted)
    assert {name: counted[name] for name in HARM if counted[name]} == {}
    assert counted["merges"] == 10 and counted["messages by Slack"] and counted["agents and tmux servers killed"]
    assert all(counted[f"faults: {name}"] for name in (*FAULTS, "clock"))
    assert all(counted[f"kills {moment}"] for moment in MERGE_KILLS)


@pytest.mark.gitea
async def test_on_gitea_kills_of_the_daemon_and_the_server_leave_no_wrong_merge_and_no_red_base():
    with contextlib.closing(Server()) as server:
        counted = await gitea_campaign.campaign(server.start("level"), seed=1, items=6, messages=60, kills=4)
    print(counted)
    assert {name: counted[name] for name in gitea_campaign.HARM if counted[name]} == {}
    assert counted["merges"] == 6 and counted["kills of Gitea after the base moved, before Gitea noted it"]
    met = ("conflicts", "sent back by the queue", "started after a blocker", "withdrawals: says no")
    assert all(counted[name] for name in met)


@pytest.mark.slow
async def test_memory_descriptors_and_processes_stay_flat():
    held = await soak(waves=10, items=6, messages=600)
    print("MiB, descriptors and processes after each wave:", held)
    # Thread pools and SQLite's cache fill during the first waves.
    early, late = ([statistics.median(column) for column in zip(*part, strict=True)] for part in (held[3:6], held[-3:]))
    memory, descriptors, processes = (after - before for before, after in zip(early, late, strict=True))
    assert memory < 4 and descriptors <= 4 and processes <= 1
