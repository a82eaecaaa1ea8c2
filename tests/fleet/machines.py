"""A real Temporal server and real workers, each a process on loopback, and cables between them that can be cut."""

import asyncio
import contextlib
import shutil
import signal
import subprocess

import yaml
from temporalio.client import Client

from tests import scratch
from tests.scratch import until
from the_loop.host.layout import Layout


class Process:
    """Started and ended by the test, with its output in `log`."""

    def __init__(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.log, self.process = root, root / "output.log", None

    def spawn(self, argv, environ):
        with self.log.open("ab") as log:
            argv = list(map(str, argv))
            self.process = subprocess.Popen(argv, env=environ, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    @property
    def output(self):
        return self.log.read_text() if self.log.exists() else ""

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    async def stop(self):
        """Returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        await until(lambda: self.process.poll() is not None)
        return self.process.returncode


class TemporalServer(Process):
    def __init__(self, root):
        super().__init__(root)
        self.port = scratch.free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.program = shutil.which("temporal") or shutil.which(
            "temporal", path=scratch.PROJECT / ".tools/temporal/bin"
        )
        assert self.program, "Run: micromamba create -y -p .tools/temporal -c conda-forge temporalio-cli"

    def start(self):
        options = ["--headless", "--ip", "127.0.0.1", "--port", self.port, "--db-filename", self.root / "temporal.db"]
        options += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
        self.spawn([self.program, "server", "start-dev", *options], scratch.environment(self.root / "home"))
        return self

    async def ready(self):
        """An open port says nothing: the server first opens and closes it, to see that it is free."""

        async def answers():
            assert self.process.poll() is None, self.output
            with contextlib.suppress(RuntimeError):
                return await Client.connect(self.address)
            await asyncio.sleep(0.1)

        await until(answers, 90)
        return self


class Cable:
    """Passes TCP on to a port, ending TLS if it is given a context."""

    def __init__(self, to, tls=None):
        self.port, self._to, self._tls, self._ends, self._server = scratch.free_port(), to, tls, set(), None

    async def mend(self):
        self._server = await asyncio.start_server(self._carry, "127.0.0.1", self.port, ssl=self._tls)
        return self

    def cut(self):
        self._server.close()
        for end in self._ends:
            end.transport.abort()

    async def _carry(self, reader, writer):
        async def pump(source, sink):
            self._ends.add(sink)
            with contextlib.suppress(OSError):
                while data := await source.read(1 << 16):
                    sink.write(data)
                    await sink.drain()
            self._ends.discard(sink)
            sink.close()

        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._to)
        except OSError:
            return writer.transport.abort()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))


class Worker(Process):
    """`the-loop worker`, with a home, a state directory and so a tmux server of its own."""

    def __init__(self, root, token, url, temporal, agent, options=(), environ=None):
        super().__init__(root)
        self.name, self.token, self.url, self.options = root.name, token, url, options
        self.environ = scratch.environment(root / "home", THE_LOOP_WORKER_TOKEN=token, **environ or {})
        self.state = root / "home/.the-loop/state"
        self.layout = Layout(self.state / "workers" / self.name / "host")
        self.state.parent.mkdir(exist_ok=True)
        self.state.with_name("config.yaml").write_text(
            yaml.safe_dump({"fleet": {"temporal": temporal}, "agent": agent})
        )

    def start(self):
        self.spawn([scratch.THE_LOOP, "worker", "--coordinator", self.url, *self.options], self.environ)
        return self

    def close(self):
        self.kill()
        subprocess.run(["tmux", "-S", self.layout.tmux_socket, "kill-server"], env=self.environ, capture_output=True)
