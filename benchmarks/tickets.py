"""Scripted tickets, from `the-loop do` to merged."""

import asyncio
import contextlib
import time

import psutil

from benchmarks.figures import Figure
from benchmarks.orphans import reaper
from benchmarks.rig import MIB, SECRET, TICKET, Ours
from the_loop.core.text.for_people import HOW_TO_ANSWER

TICKETS, PLACES = 200, 8


async def merge_all(side, count, timeout=900):
    """Open the tickets at once, and play CI and the reviewer. Returns the seconds until all are merged and closed."""
    side.github.webhooks.connect(f"http://127.0.0.1:{side.webhook_port}/gh-webhook", SECRET)
    began, earlier = time.monotonic(), len(side.repo.pulls)
    issues = [side.open_issue(f"SCRIPTED {TICKET}") for _ in range(count)]
    for issue in issues:
        issue.comment("the-loop do")
    checked, unapproved = earlier, list(issues)
    while not all(issue.closed for issue in issues):
        assert time.monotonic() - began < timeout, await side.cli("status")
        pulls = side.repo.pulls
        for pull in pulls[checked:]:
            pull.set_check()
        checked = len(pulls)
        for issue in [one for one in unapproved if any(HOW_TO_ANSWER in said.body for said in one.comments)]:
            unapproved.remove(issue)
            issue.comment("approve")
        await asyncio.sleep(0.1)
    assert sum(pull.merged for pull in side.repo.pulls[earlier:]) == count
    return time.monotonic() - began


async def tickets(bench):
    async with Ours({"routing": {"maxSessions": PLACES}}) as side:
        await side.start()
        began, fakes_cpu, peaks = time.monotonic(), _own_cpu(), [(0, 0)]
        watching = asyncio.create_task(_watch_memory(side, peaks))
        await merge_all(side, TICKETS)
        with side.reader() as reader:
            while len(ended := reader.ended_cards(TICKETS)) < TICKETS:
                assert time.monotonic() - began < 900, await side.cli("status")
                await asyncio.sleep(0.1)
        seconds, fakes_cpu = time.monotonic() - began, _own_cpu() - fakes_cpu
        watching.cancel()
        completed = sum(card.outcome == "completed" for card in ended)
        [daemon] = side.daemons()
        daemons_cpu = sum(daemon.cpu_times()[:2])
    return [
        Figure(f"{TICKETS} scripted tickets through {PLACES} places, in the sandbox", "/min", TICKETS / seconds * 60),
        Figure("Of those, merged and completed", "", completed, target="all", met=completed == TICKETS),
        Figure("The daemon's peak memory meanwhile", "MiB", max(own for own, _ in peaks)),
        Figure("With tmux, git, sandboxes and stand-in agents (PSS)", "MiB", max(whole for _, whole in peaks)),
        Figure("The daemon's own processor time for a ticket", "ms", daemons_cpu / TICKETS * 1000),
        Figure("The fake GitHub's and the benchmark's", "ms", fakes_cpu / TICKETS * 1000),
    ]


def _own_cpu():
    return sum(psutil.Process().cpu_times()[:4]) - reaper.cpu_seconds


async def _watch_memory(side, peaks):
    def sample():
        whole = 0
        for process in side.processes():
            with contextlib.suppress(psutil.Error):
                whole += process.memory_full_info().pss
        return max(map(_high_water, side.daemons())), whole / MIB

    while True:
        peaks.append(await asyncio.to_thread(sample))
        await asyncio.sleep(2)


def _high_water(process):
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
