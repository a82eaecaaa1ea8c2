"""Scratch homes, repositories and waiting, for tests that run real programs."""

import asyncio
import inspect
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

PROJECT = Path(__file__).parent.parent
NODE_MODULES = PROJECT / "tests/npm/node_modules"
THE_LOOP = Path(sys.executable).with_name("the-loop")


def environment(home, **extra):
    """An environment built from nothing but the search path."""
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n")
    path = f"{THE_LOOP.parent}{os.pathsep}{os.environ['PATH']}"
    return {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8", "TERM": "xterm-256color", **extra}


def with_srt(path):
    assert (NODE_MODULES / ".bin/srt").exists(), "srt is missing: run `npm install --ignore-scripts` in tests/npm"
    return f"{path}{os.pathsep}{NODE_MODULES / '.bin'}"


def git(directory, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *identity, *arguments], cwd=directory, env=env, text=True, capture_output=True)
    assert done.returncode == 0, f"git {' '.join(map(str, arguments))}: {done.stderr}"
    return done.stdout.strip()


def commit(directory, files, message="Change files"):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    git(directory, "add", "--", *files)
    git(directory, "commit", "-qm", message)
    return git(directory, "rev-parse", "HEAD")


def repository(directory, files=None):
    directory.mkdir(parents=True)
    git(directory, "init", "-qb", "main")
    commit(directory, files or {"README.md": "hello\n"}, "Begin")
    return directory


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def until(condition, timeout=30, what=None, every=0.01):
    """Wait for a condition, plain or async, and return its value."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"timed out waiting for {what or inspect.getsource(condition).strip()}"
        await asyncio.sleep(every)


def runs(pid, program):
    """Whether the process still runs that program. A dead one may be unreaped, and its pid may be another's by now."""
    try:
        return any(word.endswith(program) for word in psutil.Process(pid).cmdline())
    except psutil.NoSuchProcess:
        return False
