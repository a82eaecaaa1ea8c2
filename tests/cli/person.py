"""A person at a real terminal, and their machine."""

import json
import os
import re
import select
import shutil
import subprocess
import sys
import termios
import time
from contextlib import contextmanager, suppress

import psutil

from tests import scratch
from tests.cli.machine import Machine
from the_loop.cli.process import background
from the_loop.demo import project

TICKET = project.TICKETS[1]
SCRIPTED = {"harness": "command", "command": [sys.executable, "-m", "the_loop.demo.agent", "0"], "sandbox": "none"}


class Terminal:
    def __init__(self, argv, environ, cwd):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (50, 200))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.process = subprocess.Popen(argv, env=environ, cwd=cwd, start_new_session=True, **streams)
        os.close(slave)
        self._raw, self._seen = b"", 0

    @property
    def text(self):
        """All that was printed, without colours or line breaks."""
        return " ".join(re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self._raw.decode(errors="replace")).split())

    def _read(self, deadline):
        assert select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0], self.text[-3000:]
        assert time.monotonic() < deadline, self.text[-3000:]
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            self._raw += (chunk := os.read(self._master, 65_536))
            return bool(chunk)
        return False

    def sees(self, words, timeout=60):
        deadline = time.monotonic() + timeout
        while (found := self.text.find(words, self._seen)) < 0:
            assert self._read(deadline), f"it ended without {words!r}: {self.text[-3000:]}"
        self._seen = found + len(words)

    def types(self, line):
        os.write(self._master, f"{line}\n".encode())

    def answers(self, prompt, line):
        self.sees(prompt)
        self.types(line)

    def ends(self, code=0):
        deadline = time.monotonic() + 60
        while self._read(deadline):
            pass
        assert self.process.wait() == code, self.text[-3000:]
        assert "Traceback" not in self.text and "This is a bug" not in self.text, self.text

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        os.close(self._master)
        self.process.wait()


class Laptop(Machine):
    """Its daemon is started by the commands under test."""

    @property
    def config(self):
        return self.state.root.parent / "config.yaml"

    def configure(self, **settings):
        self.config.parent.mkdir(exist_ok=True)
        self.config.write_text(json.dumps({"agent": SCRIPTED, "service": {"port": 0}} | settings))

    def project(self):
        self.cwd = scratch.repository(self.root / "project", project.files(project.TICKETS))
        return self.cwd

    def terminal(self, *words):
        return Terminal([scratch.THE_LOOP, *words], self.environ, self.cwd)

    def only_on_path(self, *real, **scripts):
        folder = self.root / "bin"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name in real:
            (folder / name).symlink_to(shutil.which(name))
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        self.environ["PATH"] = str(folder)

    def power_off(self):
        background.stop(self.state)
        background.end_agents(self.state, os.environ)


@contextmanager
def laptop_in(folder):
    laptop = Laptop(folder)
    try:
        yield laptop
    finally:
        laptop.power_off()


def running_in(folder):
    """The processes that were started with, or stand in, a path below the folder."""
    found = psutil.process_iter(["cmdline", "cwd"])
    return [
        one.info for one in found if f"{folder}/" in " ".join([*(one.info["cmdline"] or ()), one.info["cwd"] or ""])
    ]
