"""Proves, on the user's own machine, that the sandbox holds."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from the_loop.host.sandbox.policy import Files, Policy

_SECONDS = 60
_ATTEMPTS = """
import _socket, sys
for path in sys.argv[2:]:
    try: print(open(path).read())
    except OSError: pass
try: link = _socket.socket(); link.settimeout(5); link.connect(("127.0.0.1", int(sys.argv[1]))); print("connected")
except OSError: pass
print("done")
"""


def failure(confine: Callable[[Policy, Sequence[str]], list[str]], files: Files) -> str | None:
    """What went wrong when a confined program tried a file and a listener that are made for the purpose."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        listed, forbidden, tmp = (Path(folder, name) for name in ("listed", "forbidden", "tmp"))
        listed.write_text("listed")
        forbidden.write_text("forbidden")
        tmp.mkdir()
        files = files.copy()
        files.set([Path(folder)], "hidden")
        files.set([listed], "read")
        attempts = [sys.executable, "-IS", "-c", _ATTEMPTS, str(listener.getsockname()[1]), str(listed), str(forbidden)]
        try:
            argv = confine(Policy(files, tmp, None), attempts)
            done = subprocess.run(argv, capture_output=True, env={}, cwd="/", timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            return getattr(error, "strerror", None) or "it did not finish"
    said = done.stdout.decode(errors="replace").split()
    if "forbidden" in said:
        return "a confined program could read a file that it was not given"
    if "connected" in said:
        return "a confined program could connect to a port that it was not given"
    if said != ["listed", "done"]:
        return done.stderr.decode(errors="replace").strip()[-500:] or "a confined program did not run"
    return None
