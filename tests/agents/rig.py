"""A host's agents on a real tmux, with a loopback server in the place of the daemon."""

import json
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from tests import scratch
from the_loop.core.model.effects import Deliver, Probe, RunCritic, StartAgent, StopAgent, Sweep, View
from the_loop.core.model.events import Signal
from the_loop.core.model.ports import Attempt
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Checkout, Command, Launch, Message, Repo, Site
from the_loop.core.text import envelope
from the_loop.host.layout import Layout
from the_loop.host.local import LocalHost
from the_loop.host.workspace.preparing import link_private_git_dir

TERMINAL = [sys.executable, "-IS", str(scratch.PROJECT / "tests/fakes/terminal.py")]
REPO = Repo("octo/hello", "https://example.test/octo/hello.git", "main")
NONCE = "n0nce"


class Daemon:
    """The two routes that hooks use. A permission stays undecided until `decision` is set."""

    def __init__(self, tls=None):
        self.signals, self.asked, self.tokens, self.decision, self.down = [], [], set(), None, False
        daemon = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, reply = daemon.answer(self, self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request, body):
        if self.down:
            return 503, {}
        assert request.headers["Idempotency-Key"]
        self.tokens.add(request.headers["Authorization"])
        if request.path == "/api/v1/agent/signals":
            self.signals.append(msgspec.json.decode(body, type=Signal))
            return 202, {}
        assert request.path == "/api/v1/agent/verbs"
        self.asked.append(json.loads(body))
        return (200, self.decision) if self.decision else (202, {})

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def kinds(self):
        return [signal.kind for signal in self.signals]

    def finished(self, number):
        """Whether a turn has ended since this message was confirmed."""
        receipts = [signal.receipt for signal in self.signals]
        return number in receipts and "idle" in self.kinds()[receipts.index(number) :]


class Rig:
    def __init__(self, root, agent, environ):
        self.settings = msgspec.convert({"agent": agent, "state": {"root": str(root / "state")}}, Settings)
        self.layout, self.environ, self.daemon = Layout(root / "state/host"), environ, Daemon()
        self.agents = self._new_agents()

    def _new_agents(self):
        return LocalHost(lambda: self.settings, self.layout.root, self, self.environ)

    async def restart(self):
        """Forget all that a killed daemon would."""
        await self.agents.aclose()
        self.agents = self._new_agents()

    async def api_url(self):
        return self.daemon.url

    async def agent_token(self, item, epoch):
        return f"token-{item}-{epoch}"

    def item(self, name="local:1", files=None, untrusted=False, **launch):
        return Item(self, name, files, untrusted, launch)

    def tmux(self, *command):
        argv = ["tmux", "-S", self.layout.tmux_socket, "-N", *command]
        return subprocess.run(argv, env=self.environ, capture_output=True, text=True).stdout.strip()


class Item:
    def __init__(self, rig, name, files, untrusted, launch):
        self.rig, self.name, self.number = rig, name, 0
        self.site = Site(name, (Checkout(REPO, "work", untrusted=untrusted),))
        self.launch = Launch(rig.settings.agent.harness, 0, 1, NONCE, **launch)
        self.checkout, self.home = rig.layout.checkout(name, REPO.name), rig.layout.home(name)
        self.target = f"={rig.layout.session_name(name)}:"
        scratch.repository(self.checkout, files)
        (private_git_dir := rig.layout.private_git_dir(name, REPO.name)).mkdir(parents=True)
        link_private_git_dir(private_git_dir, self.checkout)
        if not (mirror := rig.layout.mirror(REPO.name)).exists():
            scratch.git(self.checkout, "clone", "-q", "--bare", ".", mirror)

    async def perform(self, effect):
        events = await self.rig.agents.perform(effect, Attempt("key", self.name))
        return events[0] if events else None

    def wrap(self, text):
        self.number += 1
        return envelope.wrap(self.name, NONCE, [Message(self.number, "octocat", text)], self.number)

    def starting(self, text="begin", conversation=""):
        generation, text = self.launch.generation + 1, self.wrap(text)
        self.launch = msgspec.structs.replace(self.launch, generation=generation, conversation=conversation)
        return StartAgent(self.site, self.launch, self.number, self.number, text, "PREAMBLE")

    def message(self, text):
        text = self.wrap(text)
        return Deliver(self.site, self.launch, self.number, self.number, text)

    async def start(self, text="begin", conversation=""):
        return await self.perform(self.starting(text, conversation))

    async def say(self, text):
        return await self.deliver(self.message(text))

    async def deliver(self, message):
        """Try again while it is held, as the rules do."""

        async def sent():
            return (await self.perform(message)).outcome == "sent"

        await scratch.until(sent)
        return message.text

    async def stop(self):
        return await self.perform(StopAgent(self.site, self.launch))

    async def sweep(self):
        return await self.perform(Sweep(self.site, self.launch))

    async def probe(self):
        return await self.perform(Probe(self.site, self.launch))

    async def survey(self):
        return (await self.rig.agents.survey([Probe(self.site, self.launch)])).get(self.name)

    async def screen(self):
        return (await self.perform(View(self.site, "screen"))).texts["screen"]

    async def dead(self):
        return (await self.probe()).liveness == "dead"

    async def criticise(self, test="", setup=""):
        tests = (Command(self.site.checkouts[0].repo.name, test, setup=setup),)
        harness, model = self.launch.harness, self.launch.model
        return await self.perform(RunCritic(self.site, "critic-review", harness, model, "Review this.", tests))

    def pane(self, field):
        return self.rig.tmux("display", "-p", "-t", self.target, f"#{{{field}}}")

    def noted(self, field="text"):
        """What the stand-in terminal has recorded."""
        path = self.home / "heard.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [entry[field] for entry in map(json.loads, lines) if field in entry]


@asynccontextmanager
async def running(root, agent, environ):
    rig = Rig(root, agent, environ)
    try:
        yield rig
    finally:
        for session in rig.tmux("list-sessions", "-F", "#{session_name}").split():
            print(rig.tmux("capture-pane", "-p", "-t", f"={session}:"))  # pytest shows it if the test failed.
        print(rig.daemon.signals)
        rig.tmux("kill-server")
        await rig.agents.aclose()
        rig.daemon.close()
