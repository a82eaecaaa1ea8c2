"""Small runaways meet low ceilings."""

import sys
from contextlib import AsyncExitStack

import psutil
import pytest
from msgspec.structs import replace

from tests import scratch
from tests.agents.rig import REPO, running
from tests.scratch import until
from the_loop.core.model import effects
from the_loop.core.model.events import CeilingReached
from the_loop.core.model.ports import Attempt
from the_loop.core.model.settings import Budgets
from the_loop.core.model.values import Checkout, Command, Repo, Site
from the_loop.host.sandbox import ceilings, disk, system_limits

RUNAWAYS = {
    "memoryMb": (
        Budgets(memory_mb=70),
        f"{sys.executable} -IS -c 'import time; x = b\"x\" * 80_000_000; time.sleep(60)'",
    ),
    "processes": (Budgets(processes=20), "for i in $(seq 30); do (sleep 60 &); done; sleep 60"),
    "diskMb": (Budgets(disk_mb=8), "for i in 1 2 3; do head -c 4000000 /dev/zero > $TMPDIR/$i; done; sleep 60"),
}


@pytest.fixture
async def host(tmp_path, monkeypatch):
    monkeypatch.setattr(ceilings, "INTERVAL", 0.1)
    monkeypatch.setattr(disk, "_SECONDS", 1)  # Other tests free space on the same disk.
    async with AsyncExitStack() as stack:

        async def make(budgets, line="true", sandbox="bubblewrap"):
            agent = {"harness": "command", "command": ["/bin/sh", "-c", line], "sandbox": sandbox}
            rig = await stack.enter_async_context(running(tmp_path, agent, scratch.environment(tmp_path / "user")))
            rig.settings = replace(rig.settings, budgets=budgets)
            return rig

        yield make


def site(root):
    return Site("local:1", (Checkout(Repo(REPO.name, str(root / "remote"), "main"), "work"),))


async def set_up(rig, root, line):
    scratch.repository(root / "remote")
    prepare = effects.Prepare(site(root), (Command(REPO.name, line),))
    return await rig.agents.perform(prepare, Attempt("key", "local:1"))


@pytest.mark.parametrize(("key", "sandbox"), [*((key, "bubblewrap") for key in RUNAWAYS), ("processes", "none")])
async def test_an_agent_at_a_ceiling_is_ended_with_all_it_started_and_the_cause_is_named(host, key, sandbox):
    item = (await host(*RUNAWAYS[key], sandbox)).item()
    await item.start()
    report = await until(item.survey)
    assert report.liveness == "dead" and f"budgets.{key}" in report.ceiling
    await until(lambda: str(item.checkout) not in [one.info["cwd"] for one in psutil.process_iter(["cwd"])])


async def test_an_agent_is_still_watched_after_a_restart(host):
    budgets, line = RUNAWAYS["processes"]
    rig = await host(budgets, f"until [ -e go ]; do sleep 0.1; done; {line}")
    await (item := rig.item()).start()
    await rig.restart()
    (item.checkout / "go").touch()
    assert "budgets.processes" in (await until(item.survey)).ceiling


@pytest.mark.parametrize("key", RUNAWAYS)
async def test_a_command_at_a_ceiling_fails_and_says_why(host, tmp_path, key):
    budgets, line = RUNAWAYS[key]
    prepared, reached = await set_up(await host(budgets), tmp_path, line)
    assert isinstance(reached, CeilingReached) and f"budgets.{key}" in reached.cause
    assert prepared.failed_setup.exit_code and reached.cause in prepared.failed_setup.tail


async def test_tests_that_run_in_a_copy_have_a_disk_ceiling_too(host, tmp_path):
    budgets, line = RUNAWAYS["diskMb"]
    await set_up(rig := await host(budgets), tmp_path, "true")
    inspect = effects.Inspect(site(tmp_path), 1, commands=(Command(REPO.name, line, test=True),))
    inspected, reached = await rig.agents.perform(inspect, Attempt("tests", "local:1"))
    assert inspected.runs[0].exit_code and "budgets.diskMb" in reached.cause


async def test_the_system_itself_stops_a_file_at_the_disk_ceiling(host, tmp_path, monkeypatch):
    monkeypatch.setattr(ceilings, "INTERVAL", 600)
    rig = await host(Budgets(disk_mb=8))
    _, reached = await set_up(rig, tmp_path, "head -c 30000000 /dev/zero > $TMPDIR/big")
    assert "budgets.diskMb" in reached.cause and (rig.layout.tmp("local:1") / "big").stat().st_size == 8 * disk.MB


async def test_memory_that_processes_share_counts_once_and_a_plain_failure_is_no_ceiling(host, tmp_path):
    forks = "import os, time; x = b'x' * 30_000_000; os.fork(); os.fork(); time.sleep(0.5)"
    (prepared,) = await set_up(
        await host(Budgets(memory_mb=100)), tmp_path, f'{sys.executable} -IS -c "{forks}"; exit 3'
    )
    assert prepared.failed_setup.exit_code == 3


async def test_an_item_that_is_resumed_above_the_disk_ceiling_has_room_to_clear_up_and_little_more(tmp_path):
    async def grown(name, megabytes):
        (tmp_path / name).write_bytes(b"x" * int(megabytes * disk.MB))
        return bool(await disk.DiskGauge(tmp_path).measure(10))

    assert [await grown("a", 12), await grown("b", 0.5), await grown("c", 1), await grown("a", 0)] == [1, 0, 1, 0]
    assert await grown("a", 9)


async def test_only_an_item_that_grows_is_stopped_on_a_disk_that_is_nearly_full(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "RESERVE_MB", 10**12)
    monkeypatch.setattr(disk, "_GROWTH_MB", 1)
    gauge = disk.DiskGauge(tmp_path)
    assert [await gauge.measure(1000), await gauge.measure(1000)] == ["", ""]
    (tmp_path / "more").write_bytes(b"x" * 2 * disk.MB)
    assert "MB free" in await gauge.measure(1000)


async def test_systemd_is_asked_for_limits_a_little_above_the_ceilings(tmp_path):
    (tmp_path / "busctl").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked\n')
    (tmp_path / "busctl").chmod(0o755)
    budgets, environ = Budgets(memory_mb=8, processes=0), {"PATH": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    nobody = 2**22 + 1  # No process can have this number.
    assert await system_limits.enclose(nobody, [nobody], budgets, environ)
    assert (tmp_path / "asked").read_text().partition("StartTransientUnit ")[2].split() == [
        *("ssa(sv)a(sa(sv))", f"the-loop-{nobody}.scope", "fail", "4", "PIDs", "au", "1", str(nobody)),
        *("CollectMode", "s", "inactive-or-failed", "MemoryHigh", "t", "9437184", "MemoryMax", "t", "10485760", "0"),
    ]
