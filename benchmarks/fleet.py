"""Measure a fleet on this one machine, and put the figures into docs/fleet.md: `python -m benchmarks.fleet`."""

import asyncio
import compileall
import contextlib
import json
import signal
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import uvloop
from temporalio.client import Client

import the_loop
from benchmarks import messages, report
from benchmarks.rig import MIB, Ours
from benchmarks.tickets import merge_all
from tests import scratch
from tests.fakes.github import FakeGitHub
from tests.fleet.machines import TemporalServer, Worker
from tests.scratch import until
from the_loop.fleet import roster

RESULTS, PAGE = Path(__file__).with_name("fleet.json"), scratch.PROJECT / "docs/fleet.md"
PARTS = ("coordinator", "Temporal", "workers")
SIZES, PLACES, TICKETS, TEST_SECONDS, IDLE_SECONDS = (1, 2, 4), 4, 24, 15, 15


class Fleet(Ours):
    GitHub = partial(FakeGitHub, git_over_http=True)

    @contextlib.asynccontextmanager
    async def running(self, count, places, test_command=""):
        async with self:
            self.server, port = await TemporalServer(self.root / "temporal").start().ready(), scratch.free_port()
            temporal, shared = {"address": self.server.address}, ("PATH", "ANTHROPIC_API_KEY")
            repositories = [{"name": self.repo.name, "testCommand": test_command}]
            fleet = {"temporal": temporal, "port": port}
            self.write_config("config.yaml", self.config | {"fleet": fleet, "repositories": repositories})
            await self.start()
            self.workers = []
            for name in (f"w{number}" for number in range(count)):
                token, url = (await self.cli("workers", "add", name)).strip(), f"http://127.0.0.1:{port}"
                options, environ = ("--places", places), {key: self.environ[key] for key in shared}
                worker = Worker(self.root / name, token, url, temporal, self.config["agent"], options, environ)
                self.workers.append(worker.start())
            with self.reader() as reader:
                await until(lambda: all(one.state == "ready" for one in roster.views(reader)), 120)
            yield self

    def parts(self):
        pids = ([self.state.daemon_pid()], [self.server.process.pid], [one.process.pid for one in self.workers])
        return {part: list(map(psutil.Process, found)) for part, found in zip(PARTS, pids, strict=True)}

    def cpu_ms(self, since=None, over=1):
        """Each part's processor time, with that of the programs that it ran. Agents are tmux's, so not in it."""
        now = {part: sum(sum(one.cpu_times()[:4]) for one in found) * 1000 for part, found in self.parts().items()}
        return {part: (ms - since[part]) / over for part, ms in now.items()} if since else now

    async def effects(self):
        client = await Client.connect(self.server.address)
        return sum([not one.id.startswith("round-") async for one in client.list_workflows()])


async def latency():
    async with Fleet().running(1, messages.AGENTS) as fleet:
        issues = await fleet.agents(messages.AGENTS)
        await asyncio.sleep(3)
        before, delays = fleet.cpu_ms(), []
        for sample in range(messages.SAMPLES):
            note, began = fleet.note(issues[sample % len(issues)]), time.monotonic()
            await fleet.send(note.request)
            delays.append((await fleet.arrival(note.mark) - began) * 1000)
            await asyncio.sleep(2 * messages.GAP)
        await asyncio.sleep(2)
        turn = fleet.cpu_ms(before, messages.SAMPLES)
        memory = {part: found[0].memory_info().rss / MIB for part, found in fleet.parts().items()}
        return {"median": statistics.median(delays), "p95": statistics.quantiles(delays, n=20)[-1]}, turn, memory


async def throughput(count, test_seconds):
    tickets = 2 * PLACES * count if test_seconds else TICKETS
    async with Fleet().running(count, PLACES, f"sleep {test_seconds}" * bool(test_seconds)) as fleet:
        before, began = fleet.cpu_ms(), time.monotonic()
        await merge_all(fleet, tickets)
        with fleet.reader() as reader:
            await until(lambda: reader.count_ended() == tickets, 300)
            seconds = time.monotonic() - began
            assert {card.outcome for card in reader.ended_cards(tickets)} == {"completed"}
            await until(lambda: not reader.db.execute("SELECT 1 FROM outbox WHERE lane != 'status'").fetchone(), 300)
        found = {"rate": tickets / seconds * 60, "cpu": fleet.cpu_ms(before, tickets)}
        found["workflows"] = await fleet.effects() / tickets
        if count == SIZES[-1] and not test_seconds:
            before = fleet.cpu_ms()
            await asyncio.sleep(IDLE_SECONDS)
            found["idle"] = fleet.cpu_ms(before, IDLE_SECONDS)
        return found


def table(head, rows):
    lines = [
        head,
        ["---", *["---:"] * (len(head) - 1)],
        *([name, *(f"{x:,.0f}" for x in rest)] for name, *rest in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def written(found):
    quick, slow, most = found["quick"], found["slow"], found["quick"][-1]
    rates = [
        ["Tickets a minute, with no waiting", *(run["rate"] for run in quick)],
        [f"Tickets a minute, with tests that wait {TEST_SECONDS} s", *(run["rate"] for run in slow)],
    ]
    costs = [
        ["Processor time for a turn (a message, its probe and its checkpoint), ms", *found["turn"].values()],
        [f"Processor time for a ticket ({most['workflows']:.0f} workflows), ms", *most["cpu"].values()],
        [f"Processor time at rest with {SIZES[-1]} workers, ms a second", *most["idle"].values()],
        [f"Memory with {messages.AGENTS} agents on one worker, MiB", *found["memory"].values()],
    ]
    share = {part: found["turn"][part] * 1000 / 60 + most["cpu"][part] * 100 / 3600 for part in PARTS}
    thousand = (share[part] + most["idle"][part] / SIZES[-1] * 40 for part in PARTS)
    costs.append(["**Worked out for 1,000 agents, as below: % of one core**", *(ms / 10 for ms in thousand)])
    return "\n\n".join(
        [
            f"Measured on {found['day']}, on {found['machine']}. Other programs used {found['others']:.0%} of it.",
            f"From a comment's webhook to the pane on a worker: **{found['latency']['median']:.0f} ms** at the median, "
            f"and {found['latency']['p95']:.0f} ms at the 95th percentile, over {messages.SAMPLES} comments.",
            table([f"Workers, with {PLACES} places each", *map(str, SIZES)], rates),
            table(["", "Coordinator", "Temporal", "Workers"], costs),
        ]
    )


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that what was started is stopped.
    compileall.compile_dir(Path(the_loop.__file__).parent, quiet=1)
    machine = report.Machine()
    found = dict(zip(("latency", "turn", "memory"), uvloop.run(latency()), strict=True))
    for name, test_seconds in (("quick", 0), ("slow", TEST_SECONDS)):
        found[name] = [uvloop.run(throughput(count, test_seconds)) for count in SIZES]
    conditions = machine.outcome([], sys.executable)
    found |= {"day": conditions.day, "machine": conditions.machine, "others": conditions.others}
    print(text := written(found))
    RESULTS.write_text(
        json.dumps(json.loads(json.dumps(found), parse_float=lambda x: round(float(x), 2)), indent=1) + "\n"
    )
    before, opening, rest = PAGE.read_text().partition("<!-- figures -->\n")
    PAGE.write_text(f"{before}{opening}{text}\n{rest[rest.index('<!-- /figures -->') :]}")


if __name__ == "__main__":
    main()
