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


class Standby:
    """Holds at most one client, and is used from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: subprocess.Popen[bytes] | None = None
        self._closed = False

    def prepare(self, client: Sequence[str]) -> None:
        with self._lock, suppress(OSError):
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

    def run(self, commands: bytes, timeout: float) -> str | None:
        """What the commands printed. None means that they may not have run, so they must be safe to repeat."""
        # Only a write this short is all or nothing, should the daemon be killed.
        if len(commands) > select.PIPE_BUF or not (client := self._take()):
            return None
        with client:
            try:
                printed, complaint = client.communicate(commands, timeout)
            except subprocess.TimeoutExpired:
                client.kill()
                return None
        return None if client.returncode or complaint else printed.decode(errors="replace") or None

    def close(self) -> None:
        self._closed = True
        if client := self._take():
            with client:
                client.kill()

    def _take(self) -> subprocess.Popen[bytes] | None:
        with self._lock:
            client, self._waiting = self._waiting, None
        return client
