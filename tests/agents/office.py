"""The installed daemon as a process of its own, with a real agent CLI, a scripted model and a fake GitHub."""

import asyncio
import json
import subprocess
from contextlib import suppress

import psutil

from tests import scratch
from tests.agents import clis
from tests.agents.colleague import Team
from tests.fakes.model import Model
from tests.scenarios.world import World, merged
from the_loop.host.layout import Layout
from the_loop.paths import StateDir
from the_loop.store.reader import Reader


def until(condition):
    return scratch.until(condition, timeout=120)


class Office(World):
    """The clock is the real one, and the daemon must log no traceback."""

    def __init__(self, root, harness, settings=None, **options):
        self.team, self.state, self.process = Team(), StateDir(root / "state"), None
        self.model = Model(self.team)
        setup = clis.setup(harness, self.model.url)
        setup.install(root / "home")
        defaults = {"agent": {**setup.agent, "sandbox": "bubblewrap"}}
        if options.get("ingress") == "poll":
            defaults["polling"] = {"intervalSeconds": 0.5}
        super().__init__(root, merged(defaults, settings or {}), setup.env, **options)
        self.layout, self.log = Layout(self.state.host), root / "daemon.log"

    async def __aenter__(self):
        self.model.__enter__()
        return await super().__aenter__()

    async def __aexit__(self, *_):
        try:
            self._recount()
        finally:
            await self.stop()
            self.kill_tmux()
            await self.github.stop()
            self.model.__exit__()
        assert "Traceback" not in self.log.read_text()

    def _recount(self):
        """pytest shows this for a test that failed, and with `-rP` it is a way to read all that was said."""
        for colleague in self.team.colleagues.values():
            print(*colleague.transcript, sep="\n")
        for topic in self.repo.issues.values():
            print(*(f"=== {topic.ref}, {one.author}\n{one.text}" for one in topic.comments), sep="\n")
        print(*(f"{row.event} {row.fields}"[:200] for row in self.store.events(60)), self.log.read_text(), sep="\n")
        for session in self.tmux("list-sessions", "-F", "#{session_name}").split():
            print(self.tmux("capture-pane", "-p", "-t", f"={session}:").rstrip()[-1500:])

    async def start(self):
        self.state.address.unlink(missing_ok=True)
        with self.log.open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen([scratch.THE_LOOP, "daemon", "run"], env=self.environ, **streams)
        await until(lambda: self.state.address.exists() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.store = Reader.open(self.state.database)

    async def stop(self, kill=False):
        self.process.kill() if kill else self.process.terminate()
        await asyncio.to_thread(self.process.wait)

    async def settle(self):
        await self.github.webhooks.flush()

    async def json(self, *words):
        done = await self.cli(*words, "--format", "json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    @staticmethod
    def runs(agent, argument):
        with suppress(psutil.NoSuchProcess):
            return any(argument in child.cmdline() for child in agent.children(recursive=True))

    def cli_process(self, ticket):
        """The pane's process, if it runs."""
        pane = self.tmux("display", "-p", "-t", f"={self.layout.session_name(ticket.ref)}:", "#{pane_dead}#{pane_pid}")
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(int(pane[1:])) if pane.startswith("0") else None
