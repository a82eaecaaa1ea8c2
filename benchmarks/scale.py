"""Every command, endpoint and page, with an empty store, a usual one and one of ten times that."""

import asyncio
import contextlib
import itertools
import json
import re
import statistics
import time
from urllib.parse import quote, urlsplit

from benchmarks import load, stores
from benchmarks.figures import Sized, together
from benchmarks.rig import Ours

SIZES = ((1000, 100_000), (10_000, 1_000_000))  # Items and log rows.
ROUNDS, REQUESTS = 3, 15
# REF has a running agent, and ENDED was merged. What names either is not run on the empty store.
AGAINST_EMPTY = ("status", "events")
COMMANDS = (
    *("status REF", "events REF", "events --type pr.merged", "why REF", "check REF", "check ENDED"),
    *("graph status REF", "graph show", "sessions list", "ticket show REF", "say REF hello", "pause REF", "resume REF"),
    *("comment --item REF hello", "ui --print", "gc --dry-run", "daemon logs", "config check", "config schema"),
    *("slack manifest", "completion bash", "--help", "restore --list"),
)
SLOW_COMMANDS = ("doctor", "backup FILE")
LISTS = (
    *("items", "items?state=ended", "items?state=ended&offset=800", "items/REF", "items/ENDED", "items/REF/graph"),
    *("items/ENDED/check", "events", "events?ref=REF", "events?type=pr.merged", "why?subject=REF", "usage", "metrics"),
)
OTHER_READS = ("items/REF/check", "items/REF/diff", "items/REF/screen", "items/REF/documents", "openapi.json")
WRITES = {"items/REF/commands": {"text": "status"}, "gc": {"dryRun": True}}
PAGES = (
    *("", "waiting", "phases/phase-selection", "archive", "insights", "items/REF", "items/ENDED"),
    *("archive?q=ENDED", "archive?q=completed+loop"),
)

_serial = itertools.count()


@contextlib.asynccontextmanager
async def at_each_size(settings=None):
    """Three running installations, of which the first has an empty store."""
    async with together([Ours(settings) for _ in range(1 + len(SIZES))]) as sides:
        empty, *filled = sides
        empty.names, empty.ready = {}, await empty.start()
        for side, size in zip(filled, SIZES, strict=True):
            ended, _ = await stores.fill(side, *size)
            side.names = {"REF": (await side.agents(1))[0].ref, "ENDED": ended}
        await asyncio.sleep(6)  # The first poll reads every open ticket.
        yield sides


async def scale(bench):
    async with at_each_size() as sides:
        ready = Sized("`daemon start`", [side.ready * 1000 for side in sides])
        return [ready, *await _requests(sides), *await _commands(sides)]


async def _in_turns(sides, text, measure, rounds):
    """Each side's median. They take turns, so that a busy moment on the machine falls on all alike."""
    able = [side for side in sides if side.names or not re.search("REF|ENDED", text)]
    samples = [[await measure(side) for side in able] for _ in range(rounds)]
    return [None] * (len(sides) - len(able)) + [statistics.median(one) for one in zip(*samples, strict=True)]


async def _commands(sides):
    found = []
    for line in (*AGAINST_EMPTY, *COMMANDS, *SLOW_COMMANDS):

        async def measure(side, line=line):
            words = side.names | {"FILE": side.root / f"backup-{next(_serial)}"}
            arguments = [words.get(word, word) for word in line.split()]
            # `check` exits 1 for an item that is not done, as `doctor` does for a stand-in agent.
            codes = (0, 1) if line.startswith(("check", "doctor", "resume", "pause")) else (0,)
            runs = 0 if line in SLOW_COMMANDS else ROUNDS
            return (await side.time(*arguments, runs=runs, codes=codes)).ms

        ms = await _in_turns(sides, line, measure, 3 if line in AGAINST_EMPTY else 1)
        judged = ("within 1.5× of empty", ms[-1] <= 1.5 * ms[0]) if line in AGAINST_EMPTY else ()
        found.append(Sized(f"`{line}`", ms, *judged))
    return found


async def _requests(sides):
    homes = {side: await _sign_in(side) for side in sides}

    async def timed(method, path, body=None):
        async def measure(side):
            home, cookie = homes[side]
            target = re.sub("REF|ENDED", lambda name: quote(side.names[name[0]], safe=""), path.replace("/ui/", home))
            began = time.perf_counter()
            await _call(side, method, target, body, Cookie=cookie)
            return (time.perf_counter() - began) * 1000

        return Sized(f"`{method} {path}`", await _in_turns(sides, path, measure, REQUESTS))

    health = await timed("GET", "/api/v1/health")
    limit = max(50, 10 * health.ms[-1])
    judged = [await timed("GET", path) for path in [*(f"/api/v1/{x}" for x in LISTS), *(f"/ui/{x}" for x in PAGES)]]
    for one in judged:
        one.target, one.met = f"under {limit:.0f} ms", one.ms[-1] < limit
    others = [await timed("GET", f"/api/v1/{path}") for path in OTHER_READS]
    return [health, *judged, *others, *[await timed("POST", f"/api/v1/{path}", body) for path, body in WRITES.items()]]


async def _call(side, method, path, body=None, **headers):
    headers["Authorization"] = f"Bearer {side.state.operator_token.read_text().strip()}"
    headers |= {"Content-Type": "application/json", "Idempotency-Key": f"benchmark-{next(_serial)}"}
    data = load.request(method, path, headers, b"" if body is None else json.dumps(body).encode())
    reply = await load.exchange(side.port, data, whole=True)
    assert load.status(reply) in (200, 303), f"{method} {path}: {reply[:600]}"
    return reply.decode()


async def _sign_in(side):
    """The dashboard's address and cookie."""
    reply = await _call(side, "GET", urlsplit((await side.cli("ui", "--print")).strip()).path)
    return re.search(r"location: (\S+)", reply)[1], re.search(r"set-cookie: ([^;]+)", reply)[1]
