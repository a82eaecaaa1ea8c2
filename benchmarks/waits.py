"""What people wait for, on a real project with its own tests. The agent's thinking and CI take no time here."""

import asyncio
import statistics
import time

from benchmarks import ready
from benchmarks.figures import Figure
from benchmarks.merging import PEOPLES_PAUSE, OnGitHub, at_their_gates, seconds_to_merge
from benchmarks.tickets import merge_all
from tests.scratch import until
from the_loop.core.text.for_people import HOW_TO_ANSWER

PROJECT, TEST = ready.PYTHON, ".venv/bin/pytest -q -p no:cacheprovider"
LONE, BACKLOG = 5, 20


async def waits(_bench):
    async with ready.online({}) as side:
        source = await ready.fetch(side, PROJECT)
        await ready.shell(side, f"{PROJECT.setup} && {TEST}", source)
        began = time.monotonic()
        await ready.shell(side, TEST, source)
        suite = time.monotonic() - began
        project = OnGitHub(side, TEST, setupCommand=PROJECT.setup)
        await side.start()
        await seconds_to_merge(project, await at_their_gates(project, 1))  # The first ticket installs.
        timed = [await _one_ticket(side, project) for _ in range(LONE)]
        seconds = await merge_all(side, BACKLOG)
    started, asked, merged = (statistics.median(times) * 1000 for times in zip(*timed, strict=True))
    return [
        Figure(f"Command to a started agent: {PROJECT.name}", "ms", started),
        Figure("Claim to the request for approval, with a run of its tests", "ms", asked),
        Figure("That run of its tests, by hand", "ms", suite * 1000),
        Figure("Approval to merge", "ms", merged),
        Figure(f"Tickets an hour, with {BACKLOG} started at once", "", BACKLOG / seconds * 3600),
    ]


async def _one_ticket(side, project):
    await ready.has_spare(side)
    began, number = time.monotonic(), await project.open()
    started, claimed = [await side.arrival(f"{mark}-{number}") for mark in ("STARTED", "CLAIM")]
    await until(lambda: any(HOW_TO_ANSWER in said.body for said in project.issues[number].comments), 300)
    asked = time.monotonic()
    await project.asked(number)
    await asyncio.sleep(PEOPLES_PAUSE)
    return started - began, asked - claimed, await seconds_to_merge(project, [number])
