"""Forks the proxy, and becomes srt: `srt_start.py ORDERS COMMAND...`.

srt runs unconfined, so it gets nothing that an agent can write: not the item's home, folder or environment.
It also write-protects files such as `.vscode/` and `.git/config` in the folder that it starts in.
"""

import json
import os
import re
import shutil
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

_PORT_ON_LINUX = 3128  # There, srt bridges this port of a network of its own to the proxy.


def main(orders: dict[str, Any], command: list[str]) -> None:
    sys.path.append(str(Path(__file__).parents[3]))
    from the_loop.host.sandbox.proxy import PORT

    # Without a gate nothing answers here. Given no port, srt would open a proxy of its own.
    listener, closed = socket.create_server(("127.0.0.1", 0), backlog=1024), socket.socket()
    closed.bind(("127.0.0.1", 0))
    port = (listener if orders["gate"] else closed).getsockname()[1]
    inner_port = port if sys.platform == "darwin" else _PORT_ON_LINUX
    folder = Path(tempfile.mkdtemp(prefix="the-loop-srt-", dir="/tmp")).resolve()  # srt makes sockets in it.
    handover, sockets, empty = (folder / name for name in ("handover", "sockets", "empty"))
    for part in (handover, sockets, empty):
        part.mkdir()

    def readdressed(text: str) -> str:
        return re.sub(rf"(127\.0\.0\.1:|[Pp]ort=){PORT}\b", rf"\g<1>{inner_port}", text)

    env = {name: readdressed(value) for name, value in os.environ.items()}
    env |= {} if orders["direct"] else {"NO_PROXY": "", "no_proxy": ""}
    inside = {"command": list(map(readdressed, command)), "env": env, "cwd": str(Path.cwd()), "links": orders["links"]}
    (handover / "orders.json").write_text(json.dumps(inside))
    settings = orders["settings"]
    settings["network"] |= {"httpProxyPort": port, "socksProxyPort": port}
    settings["filesystem"]["allowRead"] += [str(handover), str(sockets)]
    settings["filesystem"]["allowWrite"].append(str(handover))
    (folder / "settings.json").write_text(json.dumps(settings))

    lifeline, held = os.pipe()
    if not os.fork():
        os.close(held)
        _attend(orders["gate"], listener, inner_port, lifeline, folder)
    os.set_inheritable(held, True)
    os.chdir(empty)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    first = [os.path.realpath(sys.executable), "-IS", str(Path(__file__).with_name("srt_inside.py"))]
    argv = [orders["srt"], "--settings", str(folder / "settings.json"), "--", *first, str(handover / "orders.json")]
    os.execve(argv[0], argv, {"PATH": orders["path"], "HOME": str(empty), "TMPDIR": str(sockets)})


def _attend(gate: list[str] | None, listener: socket.socket, inner_port: int, lifeline: int, folder: Path) -> None:
    """Serve the sandbox for as long as it lives, and clear up after it."""
    os.setsid()
    os.chdir("/")
    os.environ.clear()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    try:
        if gate:
            from the_loop.host.sandbox.proxy import server

            proxy = server.Proxy(Path(gate[0]), gate[1], port=inner_port)
            threading.Thread(target=proxy.serve, args=(listener,), daemon=True).start()
        os.read(lifeline, 1)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2:])
