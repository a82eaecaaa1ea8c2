"""A user's machine: a scratch home, the installed command, and a real daemon whose agents the tests play."""

import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from tests import scratch
from the_loop import wire
from the_loop.client import Client
from the_loop.host.layout import Layout
from the_loop.paths import StateDir
from the_loop.store.writer import Store

# Leaves its environment for the test, then keeps all that it is told.
AGENT = """
import json, os, pathlib, sys, tty
stem = pathlib.Path(sys.argv[1], os.environ["THE_LOOP_WORK_ITEM"])
tty.setraw(0)
with stem.with_suffix(".heard").open("ab", buffering=0) as heard:
    heard.write(sys.argv[-1].encode())
    stem.write_text(json.dumps({"environ": dict(os.environ), "checkout": os.getcwd()}))
    stem.rename(stem.with_suffix(".json"))
    while chunk := os.read(0, 65536):
        heard.write(chunk)
"""


def wait(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out at line {condition.__code__.co_firstlineno}"
        time.sleep(0.01)
    return value


class Shell:
    def __init__(self, environ, cwd):
        self.environ, self.cwd = environ, cwd

    def start(self, *words, cwd=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen([scratch.THE_LOOP, *words], env=self.environ, cwd=cwd or self.cwd, **options)

    def run(self, *words, code=0, stdin=b"", cwd=None):
        """All that the command printed, once its exit code is as expected."""
        process = self.start(*words, cwd=cwd, stdin=subprocess.PIPE, stderr=subprocess.STDOUT)
        printed = process.communicate(stdin)[0].decode()
        assert process.returncode == code, printed
        assert "Traceback" not in printed and "This is a bug" not in printed, printed
        return printed

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--format", "json", **options))

    def events(self, *words):
        return [json.loads(line) for line in self.run("events", *words, "--format", "json").splitlines()]


class Agent(Shell):
    def __init__(self, ref, stem, repository):
        wait(stem.with_suffix(".json").exists)
        left = json.loads(stem.with_suffix(".json").read_text())
        super().__init__(left["environ"], Path(left["checkout"]))
        self.ref, self.id, self.repository, self._stem = ref, ref.replace(":", "-"), repository, stem
        self.token, self.client = self.environ["THE_LOOP_TOKEN"], Client.discover(self.environ)

    def heard(self):
        return self._stem.with_suffix(".heard").read_text(errors="replace")


class Machine(Shell):
    def __init__(self, root):
        super().__init__(scratch.environment(root / "home"), root / "home")
        self.root, self.state = root, StateDir(root / "home/.the-loop/state")
        self.client, self._daemon, self._repositories = Client.for_state(self.state), None, 0

    @contextmanager
    def store(self):
        """For laying down a history while no daemon runs."""
        self.state.create()
        store = Store(self.state.database)
        with closing(store.db), store.transaction():
            yield store

    @contextmanager
    def running(self):
        self.state.create()
        agent = {"harness": "command", "command": [sys.executable, "-c", AGENT, str(self.root)], "sandbox": "none"}
        routing = {"maxSessions": 50, "tmux": {"finishGraceSeconds": 0}}
        config = {"agent": agent, "service": {"port": 0}, "routing": routing}
        (self.state.root.parent / "config.yaml").write_text(json.dumps(config))
        try:
            self.start_daemon()
            yield self
        finally:
            self.stop_daemon()
            socket = Layout(self.state.host).tmux_socket
            subprocess.run(["tmux", "-S", socket, "kill-server"], capture_output=True)

    def start_daemon(self):
        self.state.address.unlink(missing_ok=True)
        with self.state.log.open("a") as log:
            self._daemon = self.start("daemon", "run", stdout=log, stderr=log)
        wait(lambda: self.state.address.exists() or self._daemon.poll() is not None)
        assert self._daemon.poll() is None, self.state.log.read_text()
        self.url, self.token = wait(self.state.address.read_text).strip(), self.state.operator_token.read_text()

    def stop_daemon(self, kill=False):
        self._daemon.kill() if kill else self._daemon.terminate()
        self._daemon.wait()

    def ticket(self, title="Greet the world", **options):
        self._repositories += 1
        repository = scratch.repository(self.root / f"repository-{self._repositories}")
        return wire.LocalTicket(title, "Say hello.", str(repository), "main", **options)

    def agent(self, **options):
        """A new item, once its agent runs."""
        ticket = self.ticket(**options)
        answer = self.client.open_local(ticket)
        assert answer.ok, answer
        return Agent(answer.ref, self.root / answer.ref, Path(ticket.repository))

    def at_gate(self):
        agent = self.agent()
        agent.commit = scratch.commit(agent.cwd, {"hello.txt": "hello, world\n"})
        agent.run("pr", "create", "--title", "Greet", "--body", "-", stdin=b"Says hello.")
        agent.run("graph", "complete", agent.id)
        wait(lambda: self.client.item(agent.ref).gate)
        return agent
