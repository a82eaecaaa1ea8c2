"""Whole processes: the daemon's start, the reading commands and an agent's hook."""

import asyncio
import json
import shlex
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks import stores
from benchmarks.figures import Figure, at_most, together, versus
from benchmarks.peer import HOST
from benchmarks.rig import REMARK, Ours
from tests.process import samples
from tests.scratch import until

STARTS, TURNS, LOG_ROWS = 5, 21, 200_000


async def daemon(bench):
    """The peer is ready sooner without its gateway, and needs it to lose nothing."""

    async def idle_memory(side):
        await side.kill()
        await side.start()
        await asyncio.sleep(3)
        return [side.memory()]

    async with together(bench.sides(gateway=False)) as sides:
        starts = [[] for _ in sides]
        for _ in range(STARTS + 1):
            for side, times in zip(sides, starts, strict=True):
                times.append(await side.start() * 1000)
                await side.kill()
    [memory] = await bench.each(idle_memory)
    return [
        versus("Daemon ready", "ms", *(statistics.median(times[1:]) for times in starts), times=2),
        versus("Idle memory", "MiB", *memory, times=2),
        at_most(70, "Idle memory, outright", "MiB", memory[0]),
    ]


async def commands(bench):
    async with together(bench.sides()) as sides:
        cases = [await _reading_commands(side) for side in sides]
        figures = []
        for name in cases[0]:
            ms = [[] for _ in sides]
            for _ in range(TURNS):  # In turns, so that a slow spell of the machine falls on both sides.
                for side, case, times in zip(sides, cases, ms, strict=True):
                    times.append((await side.time(*case[name], runs=1, cwd=case.cwd, codes=(0, 1))).ms)
            figures.append(versus(name, "ms", *map(statistics.median, ms), times=3))
        return figures


class _Commands(dict):
    cwd: Path


async def _reading_commands(side):
    """Ten agents, a ticket that waits for its phases, one that has ended, and a finished spec folder."""
    await side.start()
    ended, *_ = await side.agents(11)
    ended.close()
    await side.send(side.webhook("issues", "closed", ended.payload()))
    waiting = side.open_issue()
    await side.command(waiting, "the-loop start")
    await until(lambda: len(waiting.comments) > 1, 60)
    ref = ended.ref if isinstance(side, Ours) else ended.ref.replace(":", f":{HOST}/")

    async def archived():
        return "ARCHIVED" in await side.cli("check", ref, codes=(0, 1))

    await until(archived, 60)
    item = f"issue-{waiting.number}"
    found = _Commands(
        {
            "`check`": ["check", item],
            "`graph status`": ["graph", "status", item],
            "`sessions list`": ["sessions", "list"],
            "`check` on an ended item": ["check", ref],
            "`check` on a finished spec folder": ["check", "issue-3"],
        }
    )
    found.cwd = side.root if isinstance(side, Ours) else Path(side.events("workspace.prepared")[-1]["checkout"])
    samples.write_item(found.cwd, _finished() if isinstance(side, Ours) else None)
    for name in ("`check`", "`graph status`"):
        assert "phase-selection" in await side.cli(*found[name], cwd=found.cwd, codes=(0, 1))
    await asyncio.sleep(2)
    return found


def _finished():
    return samples.state_at("complete")


async def check_all(bench):
    async with Ours() as side:
        first, ms = samples.write_item(side.root / "sample", _finished()), {}
        for count in (1, 100, 1000):
            for number in range(1, count + 1):
                folder = shutil.copytree(first, side.root / f"docs/specs/issue-{number}", dirs_exist_ok=True)
                state = folder / "work-item-state.json"
                state.write_text(state.read_text().replace("issue-3", folder.name).replace("#3", f"#{number}"))
            ms[count] = (await side.time("check", "--all", "--fail-on", "block", runs=3)).ms
    each = {count: (ms[count] - ms[1]) / (count - 1) for count in (100, 1000)}
    linear = each[1000] <= 1.25 * each[100]
    return [
        Figure("`check --all`, 1,000 finished items", "ms", ms[1000]),
        Figure("For each further item, up to 100", "ms", each[100]),
        Figure("For each further item, up to 1,000", "ms", each[1000], target="linear: within 25%", met=linear),
    ]


async def events(bench):
    async with together(bench.sides()) as (ours, *peers):
        await stores.fill(ours, items=1000, events=LOG_ROWS)
        timings = [await ours.time("events")]
        for peer in peers:
            await peer.start()
            await peer.agents(3)
            real = peer.log.read_text().splitlines(keepends=True)
            peer.log.write_text("".join(real[i % len(real)] for i in range(LOG_ROWS)))
            timings.append(await peer.time("events", runs=3))
    ms, mib = zip(*timings, strict=True)
    return [
        versus(f"`events` over {LOG_ROWS:,} rows", "ms", *ms, times=25),
        at_most(50, "Its peak memory", "MiB", *mib),
    ]


async def hook(bench):
    """The command that an agent's CLI is given, run with that agent's environment."""
    async with Ours() as side:
        await side.start()
        await side.agents(1)
        agent = next(process for process in side.processes() if process.name() == "claude")
        settings = next(word for word in agent.cmdline() if word.startswith("--settings=")).partition("=")[2]
        line = json.loads(Path(settings).read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
        program, *arguments = shlex.split(line.removeprefix("exec "))
        event = side.root / "event.json"
        event.write_text(json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": REMARK}))
        whole, bare = [], []
        for _ in range(5):
            whole.append((await side.time(*arguments, program=program, stdin=event, env=agent.environ())).ms)
            bare.append((await side.time("-IS", "-c", "pass", program=sys.executable)).ms)
        with side.reader() as reader:
            [(stored,)] = reader.db.execute("SELECT count(*) FROM inbox WHERE key LIKE 'signal:%'")
        assert stored >= 40, "The hook did not reach the daemon."
    ours, base = statistics.median(whole), statistics.median(bare)
    return [
        Figure("An agent's hook, whole process", "ms", ours, target="within 3× of a bare start", met=ours <= 3 * base),
        Figure("A bare start: `python -IS -c pass`", "ms", base),
    ]
