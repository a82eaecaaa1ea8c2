"""The released version, installed from this repository's history, and a world whose first daemon is that."""

import asyncio
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

from tests import scratch
from tests.scratch import until
from the_loop.api.tokens import Tokens
from the_loop.host.layout import Layout
from the_loop.paths import StateDir
from the_loop.store.database import open_for_reading
from the_loop.store.reader import Reader
from the_loop.store.writer import Store

RELEASE = "4ad5d0e"


class Installation:
    """A virtual environment with the release in it. It borrows the libraries of the one that runs the tests."""

    def __init__(self, root):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", root], check=True)
        self.python, self.command, libraries = (
            root / "bin/python",
            root / "bin/the-loop",
            next(root.glob("lib/*/site*")),
        )
        self.package = libraries / "the_loop"
        (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        self.command.write_text(f"#!{self.python}\nfrom the_loop.__main__ import main\nmain()\n")
        self.command.chmod(0o755)
        scratch.git(scratch.PROJECT, "archive", f"--output={root}/release.tar", f"{RELEASE}:src")
        subprocess.run(["tar", "-xf", root / "release.tar", "-C", libraries], check=True)

    def upgrade(self):
        """In place, under the agents that run."""
        shutil.rmtree(self.package)
        shutil.copytree(scratch.PROJECT / "src/the_loop", self.package)


class Onlooker(Reader):
    """What a `World` asks of the store, for one that another process writes."""

    due, waiting, _column = Store.due, Store.waiting, Store._column


class StartsReleased:
    """Mixed into a `World`. Its daemon is the release, as a process, until `upgrade`."""

    installation, released = None, True

    async def start(self):
        if not self.released:
            return await super().start()
        self.installation = self.installation or Installation(self.root / "installed")
        state = StateDir(self.root / "state")
        with Path(self.root, "released.log").open("a") as log:
            self._process = await asyncio.create_subprocess_exec(
                self.installation.command, "daemon", "run", env=self.environ, stdout=log, stderr=log
            )
        self._running = asyncio.create_task(self._process.wait())
        await until(lambda: self._running.done() or state.address.exists(), 90)
        assert not self._running.done(), (self.root / "released.log").read_text()
        self.store, self.layout = Onlooker(open_for_reading(state.database)), Layout(state.host)
        self.daemon = SimpleNamespace(state=state, url=state.address.read_text(), tokens=Tokens(state, None))

    async def stop(self):
        if not self.released:
            return await super().stop()
        if not self._running.done():
            self._process.kill()
        await self._running
        self.daemon.state.address.unlink(missing_ok=True)

    async def as_released(self, *arguments, codes=(0,)):
        """Run the release's Python, and return what it prints."""
        command = [self.installation.python, *arguments]
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=self.root, env=self.environ, capture_output=True, text=True
        )
        assert done.returncode in codes, done.stderr
        return done.stdout

    async def upgrade(self):
        await self.stop()
        self.store.db.close()
        self.installation.upgrade()
        self.released = False
        await self.start()
