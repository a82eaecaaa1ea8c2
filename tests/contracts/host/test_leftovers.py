"""What an ended item leaves, and what `gc` finds."""

import subprocess

from tests import scratch
from tests.agents.rig import running
from tests.scratch import runs, until
from the_loop.host.local import LocalHost
from the_loop.host.space import Disk
from the_loop.paths import StateDir

MIB = 1 << 20


async def test_without_a_sandbox_what_the_agent_detached_ends_with_it_and_another_items_does_not(tmp_path):
    script = "setsid sh -c 'echo $$ > pid; exec sleep 600' & exec cat"
    agent = {"harness": "command", "command": ["sh", "-c", script], "sandbox": "none"}
    async with running(tmp_path, agent, scratch.environment(tmp_path / "user")) as rig:
        one, other = rig.item("local:1"), rig.item("local:2")
        pids = []
        for item in (one, other):
            await item.start()
            file = item.checkout / "pid"
            pids.append(int(await until(lambda file=file: file.exists() and file.read_text())))
            await until(lambda: runs(pids[-1], "sleep"))
        await one.stop()
        await until(lambda: not runs(pids[0], "sleep"))
        assert runs(pids[1], "sleep")
        await other.stop()


async def test_all_the_space_is_accounted_for_and_only_what_is_done_with_is_freed(unprepared, host, host_root):
    work, layout = unprepared, unprepared.layout
    await work.prepare("head -c 1048576 /dev/urandom > installed")
    await host.templates.aclose()
    swept = layout.home("local:1")
    for file in (swept / ".m2/jar", swept / ".claude/projects/a.jsonl", host_root.parent / "replaced-1/loop.db"):
        file.parent.mkdir(parents=True)
        file.write_bytes(b"x" * MIB)
    await until(lambda: not list(layout.trash.iterdir()))
    disk, working = Disk(StateDir(host_root.parent), layout, host.templates), [work.site.item]
    space = await disk.measure(working, [], older_than=0)
    whole = int(subprocess.check_output(["du", "-sk", host_root.parent]).split()[0]) * 1024
    assert 0 <= whole - sum(space.used.values()) <= 3 * 4096  # The three folders that hold the rest.
    assert [space.used[kind] // MIB for kind in ("open items", "ended items", "logs and other files")] == [1, 2, 1]
    assert space.freed // MIB == 1 + space.used["shared set-up"] // MIB >= 2
    assert (await disk.measure(working, [], older_than=600)).freed // MIB == 1
    await disk.reclaim(lambda: working, older_than=0)
    assert [path.name for path in swept.iterdir()] == [".claude"] and not list(layout.templates.iterdir())
    assert (work.path / "installed").exists()


async def test_a_test_run_that_outlived_its_daemon_is_ended_by_the_next(unprepared, host_root):
    (folder := unprepared.layout.test_runs / "0a1b2c3d").mkdir(parents=True)
    with subprocess.Popen(["sleep", "600"], env={"THE_LOOP_FOLDER": str(folder)}) as orphan:
        await LocalHost(lambda: None, host_root, None, {}).aclose()
        assert orphan.wait(30) == -9 and not folder.exists()
