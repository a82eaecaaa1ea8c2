"""Where the demo plays: a scratch repository, with a daemon and a tmux server of its own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from the_loop import last_good_config, wire
from the_loop.cli.process import background
from the_loop.client import Client
from the_loop.demo.project import Ticket, files
from the_loop.errors import LoopError
from the_loop.gitcli import NO_USER_CONFIG
from the_loop.host import safe_fs
from the_loop.paths import StateDir
from the_loop.store.reader import Reader

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TEARDOWN_SECONDS = 20


class Stage:
    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.root, self.config, self.repository = root, root / "config.yaml", root / "textkit"
        self.state = StateDir(root / "state")
        self.client = Client.for_state(self.state)
        theirs = {key: value for key, value in environ.items() if not key.startswith(("THE_LOOP_", "GIT_"))}
        path = f"{Path(sys.executable).parent}{os.pathsep}{environ.get('PATH', os.defpath)}"  # For `python3`.
        self.environ = theirs | {"PATH": path}

    def configure(self, agent: Mapping[str, object]) -> None:
        settings = {"agent": agent, "service": {"port": 0}, "state": {"root": str(self.state.root)}}
        self.config.write_text(json.dumps(settings, ensure_ascii=False), encoding="utf-8")

    def write_project(self, tickets: tuple[Ticket, ...]) -> None:
        self.repository.mkdir()
        for name, text in files(tickets).items():
            (self.repository / name).write_text(text)
        self.run("git", "init", "--quiet", "--initial-branch=main")
        self.run("git", "add", "--all")
        self.run("git", "-c", "user.name=the-loop", "-c", "user.email=the-loop@localhost", "commit", "-qm", "Begin")

    def run(self, *argv: str) -> subprocess.CompletedProcess[str]:
        env = self.environ | NO_USER_CONFIG | {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1"}
        return subprocess.run(argv, cwd=self.repository, env=env, capture_output=True, text=True, errors="replace")

    def open(self, ticket: Ticket, full: bool) -> str:
        place = str(self.repository), "main"
        new = wire.LocalTicket(ticket.title, ticket.body, *place, "start" if full else "do", ticket.test_command)
        answer = self.client.open_local(new)
        if not answer.ok:
            raise LoopError(answer.text)
        return answer.ref

    def _stop_items(self) -> None:
        """The daemon stops agents with all that they started, and hands back a login that one has refreshed."""
        cards = self.client.board().items
        for card in cards:
            self.client.command(card.ref, "stop")
        deadline, reader = time.monotonic() + _TEARDOWN_SECONDS, Reader.open(self.state.database)
        with closing(reader.db):
            for card in cards:
                while (item := reader.item(card.ref)) and item.workspace.teardown and time.monotonic() < deadline:
                    time.sleep(0.02)

    def teardown(self) -> None:
        with suppress(LoopError):
            self._stop_items()
        background.stop(self.state)
        background.end_agents(self.state, self.environ)
        last_good_config.forget(self.config, self.environ)
        safe_fs.remove_tree(self.root)


@contextmanager
def staged(environ: Mapping[str, str]) -> Iterator[Stage]:
    """However the demo ends, nothing of it is left."""
    for number in _ENDINGS:
        signal.signal(number, signal.default_int_handler)
    stage = Stage(Path(tempfile.mkdtemp(prefix="the-loop-demo-")).resolve(), environ)
    try:
        yield stage
    finally:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_IGN)
        stage.teardown()
