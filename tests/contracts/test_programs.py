import asyncio
import os
import resource

import psutil
import pytest

from tests.scratch import until
from the_loop.programs import run

ENV = {"PATH": os.defpath}


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_input_goes_in_and_the_tail_of_the_output_comes_back():
    done = await run(["sh", "-c", "cat; echo bad >&2; exit 3"], env=ENV, stdin=b"x" * 1_000_000 + b"end", limit=5)
    assert (done.code, done.out, done.err, done.truncated, done.timed_out) == (3, "xxend", "bad", True, False)


async def test_a_program_that_overruns_is_killed():
    done = await run(["sleep", "600"], env=ENV, timeout=0.01)
    assert (done.timed_out, done.code) == (True, -9)


@pytest.mark.parametrize("ending", ["exit", "wait"], ids=["it exits", "it is cancelled"])
async def test_no_child_outlives_a_program(tmp_path, ending):
    line = f"sleep 600 & echo $! > draft; mv draft pid; {ending}"
    running = asyncio.create_task(run(["sh", "-c", line], env=ENV, cwd=tmp_path))
    await until((tmp_path / "pid").exists)
    if ending == "wait":
        running.cancel()
    await asyncio.wait([running])
    assert await until(lambda: gone(int((tmp_path / "pid").read_text())))


async def test_a_program_never_gets_half_of_its_input_from_a_full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 24, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            await run(["wc", "-c"], env=ENV, stdin=bytes((1 << 24) + 1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
