"""The first program in a sandbox: `inside.py FD PORTS COMMAND...`.

It listens on the sandbox's own loopback, hands the listeners to the proxy outside, and becomes the command.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys


def main(descriptor: str, ports: str, *command: str) -> None:
    handover = _socket.socket(fileno=int(descriptor))
    for port in map(int, ports.split(",")):
        for family, address in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")):
            try:
                listener = _socket.socket(family)
                listener.bind((address, port))
                listener.listen(1024)
            except OSError as error:
                if family == _socket.AF_INET:  # Many machines have no IPv6.
                    print(f"the-loop could not bring port {port} into the sandbox: {error.strerror}", file=sys.stderr)
                continue
            number = listener.fileno().to_bytes(4, sys.byteorder)
            handover.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
    handover.close()
    for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored, _signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"the-loop could not run {command[0]} in the sandbox: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(*sys.argv[1:])
