"""A tmux client that is started before it is needed. Starting one is most of a message's way to its pane."""

import re
import select
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

_SPECIAL = re.compile(rb"[^A-Za-z0-9 .,:/#{}=@?&!_-]")


def script(buffer: str, text: str, command: Sequence[str]) -> bytes:
    """In tmux's own syntax: put the text in a buffer, then run the command."""
    words = (b";" if word == ";" else _quoted(word) for word in command)
    return b"set-buffer -b %s -- %s ; %s\n" % (_quoted(buffer), _quoted(text), b" ".join(words))


def _quoted(word: str) -> bytes:
    """Every byte that could mean something inside quotes is given by its number."""
    return b'"%s"' % _SPECIAL.sub(lambda found: b"\\%03o" % found[0][0], word.encode())


def printed(client: subprocess.Popen[bytes], timeout: float) -> str | None:
    """What the commands printed. None means that they may not have run, so they must be safe to repeat."""
    with client:
        try:
            output, complaint = client.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            client.kill()
            return None
    return None if client.returncode or complaint else output.decode(errors="replace") or None


class Standby:
    """Holds at most one client. Any thread may `prepare` it, and only the event loop's takes it."""

    def __init__(self) -> None:
        self._starting = threading.Lock()
        self._waiting: subprocess.Popen[bytes] | None = None
        self._closed = False

    def prepare(self, client: Sequence[str]) -> None:
        with self._starting, suppress(OSError):
            if not self._waiting and not self._closed:
                self._waiting = subprocess.Popen(
                    [*client, "source-file", "-"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    env={"LANG": "C.UTF-8"},
                    cwd="/",
                    start_new_session=True,
                )

    def send(self, commands: bytes) -> subprocess.Popen[bytes] | None:
        """Give the commands to the waiting client, if there is one. It never blocks."""
        # Only a write this short is all or nothing, should the daemon be killed.
        if len(commands) > select.PIPE_BUF or not (client := self._take()):
            return None
        assert client.stdin is not None
        with suppress(BrokenPipeError), client.stdin:
            client.stdin.write(commands)
        client.stdin = None
        return client

    def close(self) -> None:
        with self._starting:
            self._closed = True
        if client := self._take():
            with client:
                client.kill()

    def _take(self) -> subprocess.Popen[bytes] | None:
        client = self._waiting
        if client:
            self._waiting = None
        return client
