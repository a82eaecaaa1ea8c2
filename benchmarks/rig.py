"""A scratch installation: its own HOME, state, tmux server, fake GitHub and stand-in agent.

async with Ours(settings={"routing": {"maxSessions": 8}}) as side:
    await side.start()
    issues = await side.agents(20)
"""

import asyncio
import contextlib
import ctypes
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from benchmarks import load
from tests import scratch
from tests.fakes.github import FakeGitHub, shapes
from tests.fakes.github.model import PERSON, Comment
from tests.fakes.github.webhooks import signed
from tests.scratch import until
from the_loop.paths import StateDir
from the_loop.store.reader import Reader

HERE = Path(__file__).parent
SECRET = "made-up-webhook-secret"
TICKET = "The importer loses the last row of a file that does not end in a newline. " * 24
REMARK = "Could the tests also cover a file that holds nothing but its header? " * 5
MIB = 1 << 20
_SET_CHILD_SUBREAPER = 36


class Note(NamedTuple):
    """A comment that only its webhook tells of."""

    mark: str
    number: int
    request: bytes


class Timing(NamedTuple):
    ms: float
    mib: float


class Side:
    """What the two sides share. A subclass says how to configure and start its daemon."""

    executable: Path
    webhook_port: int
    GitHub = FakeGitHub

    def __init__(self, settings=None, environ=None):
        self.settings, self._extra = settings or {}, environ or {}
        self._heard = defaultdict(list)

    async def __aenter__(self):
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)  # Daemons that detach stay our descendants.
        self.root = Path(tempfile.mkdtemp(prefix="bench-"))
        for folder in ("bin", "panes", "tmp"):
            (self.root / folder).mkdir()
        (self.root / "bin/claude").write_text(f"#!{sys.executable} -IS\n{(HERE / 'agent.py').read_text()}")
        (self.root / "bin/claude").chmod(0o755)
        (self.root / "bin/the-loop").symlink_to(self.executable)
        self._journal = (self.root / "panes/heard").open("w+")
        self.github = await self.GitHub(self.root / "github", limits=False).start()
        self.repo = self.github.create_repo()
        for _ in range(9):  # The peer mixes up the panes of #2 and #20, so every ticket gets two digits.
            self.repo.open_issue().close()
        self.environ = scratch.environment(
            self.root / "home",
            PATH=f"{self.root}/bin:/usr/local/bin:/usr/bin:/bin",
            TMUX_TMPDIR=str(self.root / "tmp"),
            GH_TOKEN=self.github.token,
            THE_LOOP_GH_WEBHOOK_SECRET=SECRET,
            ANTHROPIC_API_KEY="made-up-model-key",
            **self._extra,
        )
        (self.root / "home/.the-loop").mkdir()
        self.configure()
        return self

    async def __aexit__(self, *_):
        await self._kill(self.processes)
        await self.github.stop()
        self._journal.close()
        shutil.rmtree(self.root, ignore_errors=True)

    def processes(self):
        """Those of our descendants that belong to this installation, with all below them."""
        found = []
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                if child.status() != psutil.STATUS_ZOMBIE and self.root.name in str([child.cmdline(), child.environ()]):
                    found += [child, *child.children(recursive=True)]
        return found

    def daemons(self):
        """The product's own long-lived processes: not tmux, and not agents."""
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                if process.ppid() == os.getpid() and not process.name().startswith("tmux"):
                    found.append(process)
        return found

    def memory(self):
        return sum(process.memory_info().rss for process in self.daemons()) / MIB

    async def kill(self):
        await self._kill(self.daemons)

    async def _kill(self, find):
        while found := find():
            for process in found:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            await asyncio.to_thread(psutil.wait_procs, found, 0.5)

    def write_config(self, name, settings):
        (self.root / "home/.the-loop" / name).write_text(yaml.safe_dump(settings))

    async def launch(self, command, *doors):
        """Run a command that starts a daemon. Returns the seconds until every (port, path) answers."""

        async def answered():
            replies = [await load.exchange(port, load.request("GET", path)) for port, path in doors]
            return all(map(load.status, replies)) or (starting.done() and starting.result() is None)

        began = time.monotonic()
        starting = asyncio.create_task(self.cli(*command))
        await until(answered, 120)
        ready = time.monotonic() - began
        await starting
        return ready

    async def cli(self, *arguments, cwd=None, codes=(0,)):
        return await self._run([self.executable, *arguments], cwd, codes)

    async def time(self, *arguments, program=None, runs=7, cwd=None, codes=(0,), stdin=os.devnull, env=None):
        """The median of a whole process's time and peak memory, after a run that warms the caches.

        With no `runs`, that first run is the one that counts.
        """
        command = [sys.executable, "-IS", HERE / "timer.py", runs + 1, stdin, program or self.executable, *arguments]
        rows = [line.split() for line in (await self._run(command, cwd, env=env)).splitlines()[bool(runs) :]]
        seconds, mib, exits = zip(*rows, strict=True)
        assert set(map(int, exits)) <= set(codes), f"{arguments} exited with {exits}"
        return Timing(statistics.median(map(float, seconds)) * 1000, statistics.median(map(float, mib)))

    async def _run(self, command, cwd, codes=(0,), env=None):
        done = await asyncio.to_thread(
            subprocess.run,
            list(map(str, command)),
            cwd=cwd or self.root,
            env=self.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode in codes, f"{command} exited with {done.returncode}: {done.stdout}{done.stderr}"
        return done.stdout

    def open_issue(self, body=TICKET):
        return self.repo.open_issue(body=body)

    def webhook(self, event, action, payload):
        common = {"action": action, "repository": shapes.repository(self.repo), "sender": shapes.user(PERSON)}
        body, headers = signed(event, payload | common, SECRET)
        return load.request("POST", "/gh-webhook", headers, body)

    def note(self, issue):
        comment = Comment(issue, "", PERSON)
        comment.body = f"MARK-{comment.id} {REMARK}"
        return Note(f"MARK-{comment.id}", issue.number, self.webhook("issue_comment", "created", comment.payload()))

    async def send(self, request):
        reply = await load.exchange(self.webhook_port, request)
        assert 200 <= load.status(reply) < 300, reply

    async def command(self, issue, text):
        await self.send(self.webhook("issue_comment", "created", issue.comment(text).payload()))

    async def agents(self, count):
        """Tickets whose agents are running and have had one comment."""
        issues = [self.open_issue() for _ in range(count)]
        for issue in issues:
            await self.command(issue, "the-loop do")
            await self.arrival(f"READY-{issue.number}")
        for note in map(self.note, issues):
            await self.send(note.request)
            await self.arrival(note.mark)
        await asyncio.sleep(1)
        return issues

    def heard(self):
        """By mark: the ticket of each pane that it was submitted in, and when."""
        for line in self._journal.readlines():
            mark, number, at = line.split()
            self._heard[mark].append((int(number), float(at)))
        return self._heard

    async def arrival(self, mark, timeout=90):
        return (await until(lambda: self.heard().get(mark), timeout, f"{mark} in a pane"))[0][1]


class Ours(Side):
    """The defaults, sandbox included, with webhooks on and room for 20 agents."""

    executable = scratch.THE_LOOP

    def configure(self):
        self.state = StateDir(self.root / "home/.the-loop/state")
        self.webhook_port, self.port = scratch.free_port(), scratch.free_port()
        defaults = {
            "repositories": [self.repo.name],
            "routing": {"authorizedUsers": [PERSON], "maxSessions": 20},
            "agent": {"harness": "claude", "writePaths": [str(self.root / "panes")]},
            "github": {"apiUrl": self.github.url},
            "webhooks": {"ghWebhook": {"enabled": True, "port": self.webhook_port}},
            "service": {"port": self.port},
        }
        self.config = merged(defaults, self.settings)
        self.write_config("config.yaml", self.config)

    async def start(self):
        doors = [(self.webhook_port, "/gh-webhook")] * self.config["webhooks"]["ghWebhook"]["enabled"]
        return await self.launch(["daemon", "start"], (self.port, "/api/v1/health"), *doors)

    @contextlib.contextmanager
    def reader(self):
        reader = Reader.open(self.state.database)
        with contextlib.closing(reader.db):
            yield reader


def merged(base, patch):
    return base | {key: merged(base[key], v) if isinstance(base.get(key), dict) else v for key, v in patch.items()}
