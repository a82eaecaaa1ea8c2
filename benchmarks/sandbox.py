"""What the closed sandbox costs. Each side takes its turn in every round, and the other side has no sandbox at all."""

import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.figures import Figure, at_most
from tests import scratch
from tests.agents.rig import TERMINAL, running
from tests.contracts.host.machine import Machine, put
from tests.fakes import registries
from tests.fakes.web import Website, company_tls

SIDES = ("bubblewrap", "none")
STARTS, INSTALLS = 21, 7
PACKAGES, FILES, FILE_BYTES = 60, 30, 20_000


async def sandbox(_bench):
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):  # The rigs print for a failed test.
        return [*await _starts(Path(folder, "starts")), *_installs(Path(folder, "installs"))]


async def _starts(root):
    """From the order to start until the agent's first hook has reached the daemon."""

    def side(name):
        agent = {"harness": "claude", "command": TERMINAL, "sandbox": name}
        return running(root / name, agent, scratch.environment(root / name / "home"))

    async with side(SIDES[0]) as one, side(SIDES[1]) as other:
        times = {one: [], other: []}
        items = {rig: rig.item() for rig in times}
        for _ in range(STARTS):
            for rig, item in items.items():
                began = time.perf_counter()
                await item.start()
                await scratch.until(lambda rig=rig: rig.daemon.signals)
                times[rig].append((time.perf_counter() - began) * 1000)
                await scratch.until(lambda rig=rig, item=item: rig.daemon.finished(item.number))
                await item.stop()
                rig.daemon.signals.clear()
    confined, bare = map(statistics.median, times.values())
    return [
        Figure("An agent's start, to its first hook, in the sandbox", "ms", confined),
        at_most(100, "Slower than with no sandbox by", "ms", confined - bare),
    ]


def _installs(root):
    """With empty caches, from an HTTPS registry on loopback, so that no network hides the proxy's share."""
    machine, (tls, authority), noise = Machine(root), company_tls(root / "tls"), random.Random(0)
    names = [f"parcel{number}" for number in range(PACKAGES)]
    lines = {
        "npm": "npm install --no-save --no-audit --no-update-notifier --cache out/cache --prefix out",
        "pip": f"{sys.base_prefix}/bin/python3 -m pip install --no-cache-dir --disable-pip-version-check --prefix out",
    }
    with Website(tls) as site:
        for name in names:
            files = {f"{number}.txt": noise.randbytes(FILE_BYTES // 2).hex().encode() for number in range(FILES)}
            site.pages |= registries.npm_package(name, site.url, files) | registries.wheel(name, files)
        put(machine.home / ".npmrc", f"registry={site.url}/npm/\ncafile={authority}\n")
        machine.environ |= {"PIP_INDEX_URL": f"{site.url}/pypi/simple", "PIP_CERT": str(authority)}
        for tool, line in lines.items():
            times = {side: [] for side in SIDES}
            for side in SIDES * INSTALLS:
                began = time.perf_counter()
                assert machine.shell(f"{line} {' '.join(names)} >/dev/null && echo done", sandbox=side) == "done"
                times[side].append(time.perf_counter() - began)
                shutil.rmtree(machine.checkout / "out")
            proxied, direct = map(statistics.median, times.values())
            yield Figure(f"`{tool} install` of {PACKAGES} packages, through the proxy", "s", proxied)
            yield at_most(10, f"Slower than a direct `{tool} install` by", "%", (proxied / direct - 1) * 100)
