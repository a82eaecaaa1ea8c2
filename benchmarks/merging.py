"""From approvals to merges, through the queue of one base branch."""

import asyncio
import statistics
import time

from benchmarks.figures import Figure, at_most, together
from benchmarks.rig import SECRET, TICKET, Ours
from tests import scratch
from tests.scratch import until
from the_loop import wire
from the_loop.client import Client
from the_loop.core.text.for_people import HOW_TO_ANSWER

TICKETS, TEST_SECONDS, LONE_RUNS = 10, 5, 7
PEOPLES_PAUSE = 3  # People take longer to answer than the daemon takes to come to rest.
# The stand-in agent adds `change-N.txt`. A file on the base that names it makes that change a bad one.
VERDICT = 'test ! -e "$(cat forbidden 2>/dev/null)"'


class OnGitHub:
    """Tickets are named by their numbers."""

    name = "on GitHub"

    def __init__(self, side, test_command, **more):
        self.side, self.issues = side, {}
        entry = {"name": side.repo.name, "testCommand": test_command, **more}
        side.write_config("config.yaml", side.config | {"repositories": [entry]})
        side.github.webhooks.connect(f"http://127.0.0.1:{side.webhook_port}/gh-webhook", SECRET)

    async def open(self):
        issue = self.side.open_issue(f"SCRIPTED {TICKET}")
        self.issues[issue.number] = issue
        issue.comment("the-loop do")
        return issue.number

    async def asked(self, number):
        await until(lambda: any(HOW_TO_ANSWER in said.body for said in self.issues[number].comments), 300)
        self._pull(number).set_check()
        await self.side.github.webhooks.flush()

    async def approve(self, number):
        self.issues[number].comment("approve")

    def merged(self, number):
        return self._pull(number).merged

    def commit(self, files):
        self.side.repo.push("main", files)

    def _pull(self, number):
        return next(pull for pull in self.side.repo.pulls if pull.branch.endswith(f"-{number}"))


class Locally:
    name = "on local tickets"

    def __init__(self, side, test_command):
        self.side, self.repository = side, scratch.repository(side.root / "project")
        self._new = wire.LocalTicket("A change", f"SCRIPTED {TICKET}", str(self.repository), "main", "do", test_command)
        self._client = Client.for_state(side.state)

    async def open(self):
        return int((await asyncio.to_thread(self._client.open_local, self._new)).ref.partition(":")[2])

    async def asked(self, number):
        for _ in range(1500):
            if (await asyncio.to_thread(self._client.item, f"local:{number}")).gate:
                return
            await asyncio.sleep(0.2)
        raise TimeoutError(await self.side.cli("status"))

    async def approve(self, number):
        await asyncio.to_thread(self._client.command, f"local:{number}", "approve")

    def merged(self, number):
        return (self.repository / f"change-{number}.txt").exists()

    def commit(self, files):
        scratch.commit(self.repository, files)


async def at_their_gates(project, count):
    numbers = [await project.open() for _ in range(count)]
    for number in numbers:
        await project.asked(number)
    await asyncio.sleep(PEOPLES_PAUSE)
    return numbers


async def seconds_to_merge(project, numbers, bad=None):
    began = time.monotonic()
    for number in numbers:
        await project.approve(number)
    await until(lambda: all(project.merged(number) for number in numbers if number != bad), 300, every=0.001)
    assert bad is None or not project.merged(bad)
    return time.monotonic() - began


async def queue(bench):
    figures = []
    for kind in (Locally, OnGitHub):
        async with Ours() as side:
            project = kind(side, f"sleep {TEST_SECONDS}; {VERDICT}")
            await side.start()
            good = await seconds_to_merge(project, await at_their_gates(project, TICKETS))
            numbers = await at_their_gates(project, TICKETS)
            bad = numbers[-2]  # No place takes more halving, and there is still a change behind it.
            project.commit({"forbidden": f"change-{bad}.txt"})
            mixed = await seconds_to_merge(project, numbers, bad)
        measure = f"{TICKETS} approved tickets merge {kind.name}, in test runs of {TEST_SECONDS} s"
        figures += [
            at_most(2.5, measure, "", good / TEST_SECONDS),
            at_most(8, f"The same {kind.name}, with one that breaks the base", "", mixed / TEST_SECONDS),
        ]
    return figures


async def lone_merge(bench):
    figures = []
    for kind in (Locally, OnGitHub):
        sides = [Ours(), Ours()][: 1 + bool(bench.earlier)]
        for side in sides[1:]:
            side.executable = bench.earlier
        async with together(sides):
            times = {kind(side, f"sleep 1; {VERDICT}"): [] for side in sides}
            await asyncio.gather(*(side.start() for side in sides))
            for _ in range(LONE_RUNS):
                waiting = await asyncio.gather(*(at_their_gates(project, 1) for project in times))
                for project, numbers in zip(times, waiting, strict=True):
                    times[project].append(await seconds_to_merge(project, numbers) * 1000)
                    await asyncio.sleep(1)  # Its agent writes a summary.
        ours, *earlier = map(statistics.median, times.values())
        figures.append(Figure(f"A lone ticket {kind.name}, from approval to merge", "ms", ours))
        figures += [at_most(1.1, f"That time {kind.name}, over the earlier release's", "", ours / ms) for ms in earlier]
    return figures
