"""A save on a disk that is really full: a small one, in a namespace of the test's own."""

import subprocess
import sys

import pytest

from tests.scratch import PROJECT, repository

SAVE = """
import asyncio, os, shutil, sys
from pathlib import Path
from tests.contracts.host.conftest import MadeUpKeys, Work
from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Agent, Settings
from the_loop.host.local import LocalHost

async def main(disk, remote, megabytes):
    host = LocalHost(lambda: Settings(agent=Agent(sandbox="none")), Path(disk), MadeUpKeys(), os.environ)
    work = Work(host, host.layout, Path(remote))
    await work.prepare()
    work.write({"big.bin": os.urandom(int(megabytes) << 20), "small.txt": "mine"})
    before = shutil.disk_usage(disk).used
    try:
        await work.retire()
    except Refused as error:
        print(error)
    print("grew by", (shutil.disk_usage(disk).used - before) >> 18)
    (work.path / "big.bin").unlink()
    print("then saved:", (await work.retire()).saved[0].unpushed)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", [6, 4], ids=["in the checkout", "in the mirror"])
def test_a_save_that_fills_the_disk_leaves_nothing_behind(tmp_path, user, megabytes):
    (disk := tmp_path / "disk").mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(10 << 20), "--tmpfs", disk]
    argv = [*small, sys.executable, "-c", SAVE, disk, repository(tmp_path / "remote"), str(megabytes)]
    done = subprocess.run(argv, cwd=PROJECT, env=user.environ, text=True, capture_output=True)
    assert "The disk is full" in done.stdout, done.stdout + done.stderr
    assert done.stdout.endswith("grew by 0\nthen saved: True\n"), done.stdout + done.stderr
