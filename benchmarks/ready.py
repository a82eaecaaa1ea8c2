"""From `the-loop do` to a started agent on real projects, beside a worktree and an install with a warm cache.

The projects come from their registries, so these rows need a network.
"""

import asyncio
import os
import shutil
import statistics
import subprocess
import tarfile
import time
from contextlib import asynccontextmanager
from typing import NamedTuple

from benchmarks.figures import Figure, at_most
from benchmarks.rig import MIB, Ours
from tests import scratch
from tests.scratch import git, until
from the_loop.host.layout import Layout
from the_loop.host.sandbox import toolchains

AT_ONCE, TURNS, FILES = 10, 3, 50_000
UV = shutil.which("uv") or scratch.PROJECT / ".tools/uv/bin/uv"


class Project(NamedTuple):
    name: str
    download: str
    lock: str
    setup: str
    installed: str
    check: str  # Passes only if the install works where it is.
    times: int


NPM, PYTHON = (
    Project(
        "npm, commander 12.1.0",
        "npm pack commander@12.1.0",
        "npm install --package-lock-only --before=2024-06-01",
        "npm ci",
        "node_modules",
        "npx --offline jest --version",
        10,
    ),
    Project(
        "uv, Flask 3.1.2",
        "uv tool run pip download --no-deps --no-binary flask flask==3.1.2",
        "test -e uv.lock",
        "uv sync --frozen",
        ".venv",
        '.venv/bin/flask --version && .venv/bin/python -c "import flask; print(flask.__file__)" | grep "^$PWD/src"',
        1,
    ),
)


async def ready_npm(bench):
    return await _measure(NPM)


async def ready_uv(bench):
    return await _measure(PYTHON)


@asynccontextmanager
async def online(settings):
    """With this machine's way to the package registries."""
    network = {
        name: value for name, value in os.environ.items() if name in toolchains.LOCATIONS or "PROXY" in name.upper()
    }
    async with Ours(settings, network) as side:
        (side.root / "bin/uv").symlink_to(UV)
        yield side


async def has_spare(side):
    await until(lambda: list(Layout(side.state.host).templates.glob("*/spare")), 120)


async def _measure(project):
    stamp = f"{project.installed}/.stamp"
    entry = {"name": "octo/hello", "setupCommand": f"{project.setup} && date +%N > {stamp}"}
    async with online({"repositories": [entry]}) as side:
        layout, source = Layout(side.state.host), await fetch(side, project)
        theirs = [await _worktree(side, source, project, number) for number in range(TURNS + 1)][1:]
        await side.start()
        together = await asyncio.gather(*(_start(side) for _ in range(AT_ONCE)))
        set_ups = {path.read_text() for path in layout.root.glob(f"items/*/work/*/{stamp}")}
        ours = []
        for _ in range(TURNS):
            await has_spare(side)
            ours.append(await _start(side))
        hurried = await _start(side)
        ref = f"github:{side.repo.name}#{hurried.number}"
        checkout = layout.checkout(ref, side.repo.name)
        await shell(side, project.check, checkout)
        size = int(await shell(side, "du -sk . | cut -f1", layout.item_dir(ref))) * 1024 / MIB
        cleanup = await _clean_up(side, ref, checkout / project.installed)
    warm, usual = statistics.median(one.ms for one in ours), statistics.median(theirs)
    lead = usual / warm
    return [
        Figure(f"A worktree and an install with a warm cache: {project.name}", "ms", usual),
        Figure("Command to a started agent, from the second ticket on", "ms", warm),
        Figure("How many times quicker that is", "", lead, target=f"{project.times}×", met=lead >= project.times),
        Figure("Straight after another ticket, with no copy made ahead", "ms", hurried.ms),
        Figure(f"The first {AT_ONCE} tickets at once, with nothing cached", "ms", max(one.ms for one in together)),
        at_most(1, "Set-ups that ran for those", "", len(set_ups)),
        Figure("One item on disk, with its caches", "MiB", size),
        Figure(f"`stop` to a checkout of over {FILES:,} files saved and gone", "ms", cleanup),
    ]


class Start(NamedTuple):
    number: int
    ms: float


async def _start(side):
    issue, began = side.open_issue(), time.monotonic()
    await side.command(issue, "the-loop do")
    return Start(issue.number, (await side.arrival(f"READY-{issue.number}", 600) - began) * 1000)


async def fetch(side, project):
    (folder := side.root / "project").mkdir()
    await shell(side, project.download, folder)
    with tarfile.open(next(folder.iterdir())) as archive:
        archive.extractall(folder, filter="data")
    source = next(path for path in folder.iterdir() if path.is_dir())
    await shell(side, project.lock, source)
    (source / ".gitignore").write_text(f"{project.installed}\n")
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Begin"]):
        git(source, *words)
    git(source, "push", "-qf", side.repo.git.path, "main")
    return source


async def _worktree(side, source, project, number):
    began = time.monotonic()
    await shell(side, f"git worktree add -q ../tree-{number} && cd ../tree-{number} && {project.setup}", source)
    return (time.monotonic() - began) * 1000


async def _clean_up(side, ref, installed):
    for number in range(FILES):
        (folder := installed / f"more/{number // 50}").mkdir(parents=True, exist_ok=True)
        (folder / str(number)).write_text("x")
    began = time.monotonic()
    await side.cli("stop", ref)
    with side.reader() as reader:
        await until(lambda: reader.item(ref).workspace.state == "none", 120)
    return (time.monotonic() - began) * 1000


async def shell(side, line, folder):
    done = await asyncio.to_thread(
        subprocess.run, line, shell=True, cwd=folder, env=side.environ, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{line}: {done.stdout}{done.stderr}"
    return done.stdout
