"""A whole daemon in the test's own process, with a fake GitHub and real git, tmux and SQLite.

The agent's pane holds a program that records what it hears. The test does the agent's part: it edits the checkout
and calls the verbs with the agent's token.
"""

import asyncio
import fcntl
import json
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import yaml

from tests import scratch
from tests.fakes.clock import MovableClock
from tests.fakes.github import FakeGitHub
from tests.process.samples import DOCUMENTS
from tests.scratch import until
from the_loop import wire
from the_loop.client import Client, new_key
from the_loop.core.model import events, refs, values
from the_loop.core.rules.merge.verdict import FIRST_CHECKS_WAIT
from the_loop.daemon.assembly import Daemon
from the_loop.daemon.live_config import LiveConfig

TERMINAL = [sys.executable, "-IS", str(scratch.PROJECT / "tests/fakes/terminal.py")]
SECRET = "made-up-webhook-secret"


def merged(base, patch):
    both = {key: merged(base[key], value) for key, value in patch.items() if isinstance(base.get(key), dict)}
    return {**base, **patch, **both}


class World(logging.Handler):
    """`ingress` is `webhook` or `poll`. Anything that the daemon logs as an error fails the test."""

    def __init__(self, root, settings=None, environ=None, ingress="webhook", **github):
        super().__init__(logging.ERROR)
        self.root, self.ingress, self.errors = root, ingress, []
        self.clock = MovableClock()
        self.github = FakeGitHub(root / "github", **{"limits": False, **github})
        self.config = root / "config.yaml"
        secrets = {"GH_TOKEN": self.github.token, "THE_LOOP_GH_WEBHOOK_SECRET": SECRET}
        self.environ = scratch.environment(root / "home", THE_LOOP_CONFIG=str(self.config), **secrets, **environ or {})
        self.settings = settings or {}

    def emit(self, record):
        # A fake's server complains of a client that hangs up, as a stopping daemon does.
        hung_up = record.exc_info and isinstance(record.exc_info[1], ConnectionError)
        if not (hung_up and record.name == "aiohttp.server"):
            self.errors.append(self.format(record))

    async def __aenter__(self):
        logging.getLogger().addHandler(self)
        await self.github.start()
        self.repo = self.github.create_repo("octo/hello")
        port = scratch.free_port()
        defaults = {
            "repositories": ["octo/hello"],
            "routing": {"authorizedUsers": ["octocat", "hubot"]},
            "agent": {"harness": "command", "command": TERMINAL, "sandbox": "none"},
            "github": {"apiUrl": self.github.url},
            "polling": {"intervalSeconds": 0.05 if self.ingress == "poll" else 3600},
            "webhooks": {"ghWebhook": {"enabled": self.ingress == "webhook", "port": port}},
            "service": {"port": 0},
            "state": {"root": str(self.root / "state")},
        }
        self.settings = merged(defaults, self.settings)
        self.config.write_text(yaml.safe_dump(self.settings))
        if self.ingress == "webhook":
            self.github.webhooks.connect(f"http://127.0.0.1:{port}/gh-webhook", SECRET)
        await self.start()
        return self

    async def __aexit__(self, *_):
        if not self._running.done():  # pytest shows this only for a test that failed.
            print(*(f"{row.work_item} {row.event} {row.fields}"[:400] for row in self.store.events(60)), sep="\n")
            print("outbox:", self.store.db.execute("SELECT item, lane, error, effect FROM outbox").fetchall())
        await self.stop()
        self.kill_tmux()
        await self.github.stop()
        logging.getLogger().removeHandler(self)
        assert not self.errors, "\n".join(self.errors)

    async def start(self):
        self.daemon = Daemon(LiveConfig(self.config, self.environ), self.environ, self.clock)
        self.store, self.layout, self._stop = self.daemon.engine.store, self.daemon.host.layout, asyncio.Event()
        self.daemon.state.address.unlink(missing_ok=True)
        self._running = asyncio.create_task(self.daemon.run(self._stop))
        await until(lambda: self._running.done() or self.daemon.state.address.exists())
        if self._running.done():
            await self._running
        # The installed command asks whether the pid in the lock holds it.
        self._lock = self.daemon.state.lock.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        print(os.getpid(), file=self._lock, flush=True)

    async def stop(self):
        self._stop.set()
        await self._running
        self._lock.close()

    async def restart(self):
        await self.stop()
        await self.start()

    async def configure(self, patch):
        self.settings = merged(self.settings, patch)
        self.config.write_text(yaml.safe_dump(self.settings))
        await self.restart()

    def tmux(self, *arguments):
        command = ["tmux", "-S", str(self.layout.tmux_socket), *arguments]
        return subprocess.run(command, env=self.environ, capture_output=True, text=True).stdout

    def kill_tmux(self):
        self.tmux("kill-server")

    async def settle(self):
        """Wait until nothing is in flight, but for effects that are backing off."""
        stuck = "SELECT item, lane FROM outbox WHERE error IS NOT NULL"
        busy = f"SELECT 1 FROM outbox WHERE (item, lane) NOT IN ({stuck})"

        async def quiet():
            await self.github.webhooks.flush()
            due = self.store.due(self.clock.now(), 1)
            return not (due or self.store.waiting(1) or self.store.db.execute(busy).fetchone())

        await until(quiet)

    async def advance(self, seconds):
        await self.settle()
        self.github.advance(seconds)
        self.clock.advance(seconds)
        await self.daemon.engine.submit([])
        await self.settle()

    async def cli(self, *arguments, cwd=None, env=None):
        """Run the installed command as the operator."""
        return await asyncio.to_thread(
            subprocess.run,
            [scratch.THE_LOOP, *map(str, arguments)],
            cwd=cwd or self.root,
            env={**self.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    async def operator(self, method, *arguments, **options):
        client = Client(self.daemon.url, self.daemon.tokens.operator)
        answer = await asyncio.to_thread(getattr(client, method), *arguments, **options)
        await self.settle()
        return answer

    def typed(self, ref, text):
        """The operator's command, as an input."""
        key, written = new_key(), values.Moment(self.clock.now())
        said = events.CommentReceived(
            values.Actor("operator", "operator"), values.Origin("operator", id=key), text, written, addressed=True
        )
        return events.Input(key, ref, said)

    def named(self, repository):
        """As the config and the daemon call a repository of this world's forge."""
        return repository

    def mention(self, number):
        """As people write a ticket's name in another's text."""
        return f"#{number}"

    def events(self, name="", ref=""):
        return [row.fields for row in self.store.events(10_000, ref, name)]

    def issue(self, *arguments, **options):
        return Ticket(self, self.repo.open_issue(*arguments, **options))

    async def ticket(self, command="the-loop do", **options):
        """A started ticket. After `do`, its agent is running."""
        ticket = self.issue(**options)
        await ticket.comment(command)
        await until(lambda: ticket.item.node)
        if ticket.item.node != "phase-selection":
            await ticket.agent.hears("graph complete")
        await self.settle()
        return ticket

    async def local_ticket(self, repository, command="do", **options):
        new = wire.LocalTicket("Fix the greeting", "", str(repository), "main", command, **options)
        return Ticket(self, None, (await self.operator("open_local", new)).ref)

    async def ticket_at(self, node, execute="the-loop execute"):
        """A ticket whose agent and reviewer have done their parts up to this node, in the shortest graph with it."""
        ticket = await self.ticket("the-loop do" if node in ("work", "review", "complete") else "the-loop start")
        if ticket.item.node == "phase-selection" != node:
            await ticket.comment(execute)
        await ticket.walk_to(node)
        return ticket


class Ticket:
    def __init__(self, world, issue, ref=""):
        self.world, self.issue, self.ref = world, issue, ref or issue.ref
        self.agent = Agent(world, self.ref)

    @property
    def item(self):
        return self.world.store.item(self.ref)

    @property
    def pulls(self):
        def fake(ref):
            repo = self.world.github.find_repo(refs.repo_of(ref))
            return next(pull for pull in repo.pulls if pull.ref == ref)

        return [fake(linked.pull.ref) for linked in self.item.pulls]

    @property
    def pull(self):
        return self.pulls[-1]

    @property
    def said(self):
        """What the daemon has posted on the ticket, but for its status comment."""
        ours = (comment.text for comment in self.issue.comments if "<!-- the-loop" in comment.body)
        return [text for text in ours if not text.startswith("**the-loop** ·")]

    def events(self, name):
        return self.world.events(name, self.ref)

    async def fate(self, written):
        """Wait until a comment or review has been decided, and return the reason."""
        await until(lambda: (fates := self.world.store.fates(written.url)) and fates[-1].reason)
        await self.world.settle()
        return self.world.store.fates(written.url)[-1].reason

    async def comment(self, text, by="octocat"):
        if self.issue is None:
            return await self.world.operator("command", self.ref, text)
        return await self.fate(self.issue.comment(text, by))

    async def approve(self):
        """Approve, and let the wait for checks that never come run out."""
        await self.comment("approve")
        if self.item.approved and self.issue:
            await self.world.advance(FIRST_CHECKS_WAIT)

    async def reaches(self, node):
        await until(lambda: self.item.node == node, what=f"{node}, from {self.item.node}: {self.item.status}")
        await self.world.settle()

    async def ends(self):
        await until(lambda: self.item.ended and not self.item.workspace.teardown)
        await self.world.settle()
        return self.item.ended

    async def walk_to(self, node):
        while self.item.node != node:
            here = self.item.node
            if self.item.gate:
                await self.approve()
            else:
                answer = await self.agent.do_the_phase()
                assert answer.ok, answer.text
            await until(lambda here=here: self.item.node != here)
        await self.world.settle()


class Agent:
    def __init__(self, world, ref):
        self.world, self.ref = world, ref

    @property
    def item(self):
        return self.world.store.item(self.ref)

    @property
    def checkout(self):
        return Path(self.item.workspace.paths[0])

    @property
    def journal(self):
        path = self.world.layout.home(self.ref) / "heard.jsonl"
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        return [json.loads(line) for line in lines if line.endswith("\n")]

    @property
    def heard(self):
        return "\n".join(entry["text"] for entry in self.journal if "text" in entry)

    @property
    def starts(self):
        return [entry for entry in self.journal if "pid" in entry]

    @property
    def alive(self):
        return bool(self.starts) and scratch.runs(self.starts[-1]["pid"], "terminal.py")

    async def hears(self, text):
        await until(lambda: text in self.heard, what=f"the agent to hear {text!r}")

    async def kill(self):
        assert self.alive, "its pid is another's by now, or counts only inside its sandbox"
        os.kill(self.starts[-1]["pid"], signal.SIGKILL)
        await until(lambda: not self.alive)

    async def verb(self, kind, *arguments, **fields):
        daemon = self.world.daemon
        client = Client(daemon.url, daemon.tokens.for_agent(self.ref, self.item.agent.epoch))
        answer = await asyncio.to_thread(client.verb, kind(new_key(), *arguments, **fields))
        await self.world.settle()
        return answer

    def commit(self, files=None, message="Change files"):
        return scratch.commit(self.checkout, files or {"greeting.txt": f"hello {new_key()}\n"}, message)

    def write(self, documents):
        for name, text in documents.items():
            path = self.checkout / self.item.site.spec_dir / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    async def claim(self, node="", summary=""):
        return await self.verb(events.Claim, node, summary)

    async def say(self, text, **options):
        return await self.verb(events.Remark, text, **options)

    async def open_pull(self, title="Say hello", body="As asked.", **options):
        answer = await self.verb(events.CreatePull, title, body, **options)
        assert answer.ok, answer.text

    async def push(self):
        return await self.verb(events.PushPull)

    async def finish(self, summary="Shipped."):
        await self.say(summary)
        return await self.claim("complete")

    async def do_the_phase(self):
        await until(lambda: self.item.agent.running and not (self.item.run.critique and self.item.run.critique.running))
        node = self.world.store.graph(self.item.run.graph).node(self.item.node)
        self.write({document.path: DOCUMENTS[document.path] for document in node.documents})
        if node.pull_request:
            self.commit()
            await self.open_pull()
        for linked in self.item.open_pulls if node.briefing else ():
            await self.verb(events.Brief, "Start with greeting.txt.", linked.pull.ref)
        return await self.claim(node.id)
