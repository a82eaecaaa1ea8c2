"""Enforces a policy through Anthropic's sandbox-runtime, which uses Seatbelt on macOS and bubblewrap on Linux."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from the_loop.host.sandbox.policy import Files, Gate, Policy

INSTALL = "npm install -g @anthropic-ai/sandbox-runtime"
_START = Path(__file__).resolve().with_name("srt_start.py")
_SHARED_BY_DEFAULT = ("/tmp/claude", "/private/tmp/claude")  # srt lets every sandbox write these.


def command(program: str, path: str, policy: Policy, argv: Sequence[str]) -> list[str]:
    """`path` is where srt finds Node.js."""
    gate, mac = policy.network if isinstance(policy.network, Gate) else None, sys.platform == "darwin"
    orders = {
        "srt": program,
        "path": path,
        "settings": settings(policy, mac=mac),
        "links": policy.files.links,
        "gate": gate and [str(gate.folder), gate.role],
        # No port can be brought in, so one that is listed is reached through the proxy, like any other host.
        "direct": not gate or (mac if gate.whole_loopback else not gate.ports),
    }
    return [sys.executable, "-IS", str(_START), json.dumps(orders), *argv]


def settings(policy: Policy, *, mac: bool) -> dict[str, object]:
    """All but the proxy's port. Hosts are not listed here: our own proxy judges them, as under bubblewrap."""
    files, network = policy.files, policy.network
    changes = {path: access for path, access in files.access.items() if access != files.above(path)}
    writable = [path for path, access in changes.items() if access == "write"]
    hidden = [path for path, access in changes.items() if access == "hidden"]
    shown = [path for path, access in changes.items() if access != "hidden"]
    if mac:
        shown, hidden = [*shown, *_only_on_a_mac(files)], list(map(_as_pattern, hidden))
    else:
        shown = [part for path in shown for part in _around(path, writable, hidden)]
        hidden += [str(path) for path in Path("/").iterdir() if path.is_file()]  # `/` covers only folders.
    return {
        "filesystem": {
            "denyRead": ["/", *hidden],
            "allowRead": shown,
            "allowWrite": writable,
            "denyWrite": [*(path for path in changes if files.above(path) == "write"), *_SHARED_BY_DEFAULT * mac],
        },
        "network": {
            "allowedDomains": [],
            "deniedDomains": [],
            "allowLocalBinding": isinstance(network, Gate) and network.whole_loopback,
            "allowUnixSockets": writable,
            "allowAllUnixSockets": not mac,  # Linux cannot choose among them, and there the others are out of sight.
        },
        "allowPty": network is not None,
    }


def _around(path: str, writable: list[str], hidden: list[str]) -> list[str]:
    """On Linux, srt would mount a readable folder over what is writable in it. So its other parts are listed."""
    if path in hidden:
        return []
    if path in writable or not any(inner.startswith(f"{path}/") for inner in writable):
        return [path]
    parts = (str(part) for part in Path(path).iterdir() if not part.is_symlink())
    return [found for part in parts for found in _around(part, writable, hidden)]


def _only_on_a_mac(files: Files) -> list[str]:
    """Seatbelt makes no /dev of its own, and follows only links that may be read."""
    devices = ("null", "zero", "random", "urandom", "tty", "fd", "stdin", "stdout", "stderr", "dtracehelper")
    return [*(f"/dev/{name}" for name in devices), *map(_as_pattern, files.links)]


def _as_pattern(path: str) -> str:
    """Unlike a plain path, srt does not resolve a pattern, and lets what is shown inside a hidden one be read."""
    return f"{path[:-1]}[{path[-1]}]"
