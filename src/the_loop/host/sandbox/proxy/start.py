"""Forks the proxy, and becomes the sandbox: `start.py FOLDER ROLE COMMAND...`.

The command inherits two descriptors. `inside.py` sends its listeners down one. The other closes when the sandbox ends.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

HANDOVER_FD, LIFELINE_FD = 8, 9


def main(folder: str, role: str, *command: str) -> None:
    ours, theirs = _socket.socketpair()
    lifeline, held = os.pipe()
    if os.fork():
        os.dup2(theirs.fileno(), HANDOVER_FD)
        os.dup2(held, LIFELINE_FD)
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
            _signal.signal(number, _signal.SIG_DFL)
        os.execv(command[0], command)
    theirs.close()
    os.close(held)
    os.setsid()  # Keys that are pressed in the agent's terminal must not stop it.
    os.chdir("/")
    os.environ.clear()  # It names files that the agent can write.
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    sys.path.append(__file__.rsplit("/", 5)[0])
    from the_loop.host.sandbox.proxy import server

    server.serve_sandbox(folder, role, ours.detach(), lifeline)


if __name__ == "__main__":
    main(*sys.argv[1:])
