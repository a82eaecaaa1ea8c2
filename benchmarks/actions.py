"""The commands that change something or keep running, at the same three sizes as `scale`."""

import asyncio
import contextlib
import json
import os
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks import load, scale
from benchmarks.figures import Sized
from tests import scratch
from tests.scratch import until

ROUNDS = 3
_KEEP_CHECKOUTS = {"routing": {"workspace": {"keepCheckoutOnClose": True}}}  # So that `cleanup` has one to remove.
_FULL_SCREEN = b"\x1b[?1049h"  # With this, tmux takes the terminal over.


async def actions(bench):
    async with scale.at_each_size(_KEEP_CHECKOUTS) as sides:
        watches = [_Stopwatch(side) for side in sides]
        for _ in range(ROUNDS):
            for part in (_with_a_pull_request, _with_nothing_to_change, _with_phases, _on_this_machine):
                for watch in watches:
                    await part(watch)
        demo = await sides[0].time("demo", runs=0)
    figures = [Sized(name, [statistics.median(watch.ms[name]) for watch in watches]) for name in watches[0].ms]
    return [*figures, Sized("`demo`, whole; it has its own store", [demo.ms, *[None] * len(scale.SIZES)])]


class _Stopwatch:
    """A command can be given only once in an item's life, so each round has items of its own."""

    def __init__(self, side):
        self.side, self.ms = side, defaultdict(list)

    async def command(self, name, *arguments, note="", **options):
        timing = await self.side.time(*name.split(), *arguments, runs=0, **options)
        self.ms[f"`{name}`{note}"].append(timing.ms)

    def since(self, began, name):
        self.ms[name].append((time.perf_counter() - began) * 1000)

    async def wait(self, ref, condition):
        with self.side.reader() as reader:
            await until(lambda: (item := reader.item(ref)) and condition(item), 60)

    async def agent(self, issue):
        """The ticket's agent, and the folder and environment in which it gives its commands."""
        await self.side.arrival(f"READY-{issue.number}")
        for process in self.side.processes():
            with contextlib.suppress(psutil.Error):
                if process.name() == "claude" and process.environ().get("THE_LOOP_WORK_ITEM") == issue.ref:
                    return process, {"cwd": Path(process.cwd()), "env": process.environ()}
        raise AssertionError(f"{issue.ref} has no agent.")


async def _with_a_pull_request(watch):
    issue = watch.side.open_issue()
    ref = issue.ref
    await watch.command("do", ref)
    _, agent = await watch.agent(issue)
    await _attach(watch, ref)
    await _mcp(watch, ref)
    await watch.command("ask", "Should an empty file be an error?", **agent)
    await _stream(watch, issue)
    scratch.commit(agent["cwd"], {"change.txt": f"{ref}\n"})
    await watch.command("pr create", "--title", "Make a change", "--body", "As asked.", **agent)
    scratch.commit(agent["cwd"], {"change.txt": f"{ref}, again\n"})
    await watch.command("pr push", **agent)
    await watch.command("graph complete", **agent)
    await watch.command("changes", ref, "Look at it once more.")
    await watch.command("graph complete", **agent)
    await watch.command("approve", ref)
    await watch.command("stop", ref)
    await watch.wait(ref, lambda item: not item.workspace.teardown)
    await watch.command("cleanup", ref)
    await watch.wait(ref, lambda item: item.workspace.saved and not item.workspace.teardown)
    await watch.command("restore", ref)


async def _with_nothing_to_change(watch):
    """No merge closes this ticket, so its agent does."""
    issue = watch.side.open_issue()
    await watch.command("do", issue.ref)
    process, agent = await watch.agent(issue)
    await watch.side.time("graph", "complete", "--summary", "It works as it is.", runs=0, **agent)
    process.suspend()  # It would claim and end its turn, and then the daemon closes the ticket itself.
    await watch.command("approve", issue.ref)
    await watch.wait(issue.ref, lambda item: item.node == "complete")
    await watch.side.time("graph", "complete", "--node", "complete", runs=0, **agent)
    await watch.command("ticket close", **agent)
    with contextlib.suppress(psutil.NoSuchProcess):
        process.resume()
    await watch.wait(issue.ref, lambda item: item.ended and not item.workspace.teardown)


async def _with_phases(watch):
    issue = watch.side.open_issue()
    await watch.command("start", issue.ref)
    await watch.command("execute", issue.ref)
    await watch.agent(issue)
    await watch.command("sessions close", issue.ref)
    await watch.wait(issue.ref, lambda item: not item.workspace.teardown)


async def _on_this_machine(watch):
    side = watch.side
    mine = scratch.repository(side.root / f"mine-{time.time_ns()}")
    place = ("--repository", side.repo.name, "--api-url", side.github.url, "--config", mine / "config.yaml")
    await watch.command("init", *place, note=", with its `doctor`")
    await watch.command("install")
    await watch.command("run", "SCRIPTED", cwd=mine, note=", until the scripted agent's diff is shown")
    await side.cli("stop", ref := f"local:{len(watch.ms['`install`'])}")
    await watch.wait(ref, lambda item: not item.workspace.teardown)


async def _attach(watch, ref):
    def until_shown():
        shown = b""
        while _FULL_SCREEN not in shown:
            shown += os.read(terminal, 65_536)

    terminal, theirs = os.openpty()
    began = time.perf_counter()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([watch.side.executable, "attach", ref], env=watch.side.environ, **streams) as client:
        os.close(theirs)
        await asyncio.to_thread(until_shown)
        watch.since(began, "`attach`, until tmux draws")
        client.terminate()
    os.close(terminal)


async def _mcp(watch, ref):
    async def call(number, method, **params):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode())
        server.stdin.write(b"\n")
        return json.loads(await server.stdout.readline())["result"]

    began, pipes = time.perf_counter(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = await asyncio.create_subprocess_exec(watch.side.executable, "mcp", env=watch.side.environ, **pipes)
    client = {"name": "benchmarks", "version": "1"}
    await call(0, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    watch.since(began, "`mcp`, until its first answer")
    server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
    for number in range(1, 6):
        began = time.perf_counter()
        result = await call(number, "tools/call", name="status", arguments={"ref": ref})
        watch.since(began, "`mcp`, a call of `status`")
        assert ref in result["content"][0]["text"] and not result.get("isError"), result
    server.stdin.close()
    await server.wait()


async def _stream(watch, issue):
    side = watch.side
    headers = {"Authorization": f"Bearer {side.state.operator_token.read_text().strip()}"}
    began = time.perf_counter()
    events, connection = await asyncio.open_connection("127.0.0.1", side.port)
    connection.write(load.request("GET", "/api/v1/events/stream?type=message.queued", headers))
    await asyncio.wait_for(events.readuntil(b"id:"), load.PATIENCE)
    watch.since(began, "`GET /api/v1/events/stream`, until it is open")
    note = side.note(issue)
    began = time.perf_counter()
    await side.send(note.request)
    await asyncio.wait_for(events.readuntil(b"message.queued"), load.PATIENCE)
    watch.since(began, "A webhook, until its event is on that stream")
    connection.close()
    await side.arrival(note.mark)
