"""As much of HTTP/1.1 as it takes to pass a message on, and to know where it ends."""

import re
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress

_HEAD_BYTES, _CHUNK_BYTES = 1 << 17, 1 << 18
_FIELD = re.compile(r"([!-9;-~]+):([^\r\0]*)")


class Malformed(OSError):
    pass


class Peer:
    def __init__(self, link: socket.socket) -> None:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.link, self.reader, self.send = link, link.makefile("rb"), link.sendall

    def close(self) -> None:
        self.reader.close()
        self.link.close()

    def line(self) -> str:
        line = self.reader.readline(_HEAD_BYTES)
        if not line.endswith(b"\n"):
            raise Malformed("the connection ended, or a line was too long")
        return line.decode("latin-1").removesuffix("\n").removesuffix("\r")

    def copy(self, to: "Peer", count: float) -> None:
        """As the bytes come, so that a stream is not held back."""
        while count and (data := self.reader.read1(int(min(count, _CHUNK_BYTES)))):
            to.send(data)
            count -= len(data)
        if 0 < count < float("inf"):
            raise Malformed("a body was cut short")


class Head:
    """A request's or a response's first line and headers."""

    def __init__(self, peer: Peer) -> None:
        self.words = peer.line().split(" ", 2)
        self.fields: list[tuple[str, str]] = []
        size = 0
        while line := peer.line():
            size += len(line)
            if size > _HEAD_BYTES or not (field := _FIELD.fullmatch(line)):
                raise Malformed("the headers are not valid")
            self.fields.append((field[1], field[2].strip(" \t")))
        if len(self.words) < 2 or "\r" in "".join(self.words):
            raise Malformed("this is not HTTP")
        length, coding = self["content-length"], self["transfer-encoding"].lower()
        # Where the next server could see another end of the body than we do, it would read a request that we did not.
        if not re.fullmatch(r"[0-9]{0,18}", length) or coding not in ("", "chunked") or (length and coding):
            raise Malformed("the body's length is unclear")

    def __getitem__(self, name: str) -> str:
        return ", ".join(value for field, value in self.fields if field.lower() == name)

    def replace(self, fields: Mapping[str, str]) -> None:
        """An empty value removes a header."""
        names = {name.lower() for name in fields}
        self.fields = [field for field in self.fields if field[0].lower() not in names]
        self.fields += [field for field in fields.items() if field[1]]

    @property
    def closes(self) -> bool:
        return "close" in self["connection"].lower() or "HTTP/1.0" in (self.words[0], self.words[-1])

    @property
    def is_framed(self) -> bool:
        return bool(self["content-length"] or self["transfer-encoding"])

    def __bytes__(self) -> bytes:
        lines = [" ".join(self.words), *(f"{name}: {value}" for name, value in self.fields), "", ""]
        return "\r\n".join(lines).encode("latin-1", "replace")

    def copy_body(self, source: Peer, to: Peer) -> None:
        if not self["transfer-encoding"]:
            return source.copy(to, int(self["content-length"] or 0))
        while size := _chunk_size(source.line()):
            to.send(b"%x\r\n" % size)
            source.copy(to, size)
            if source.line():
                raise Malformed("a chunk is longer than it says")
            to.send(b"\r\n")
        while source.line():  # Trailers.
            pass
        to.send(b"0\r\n\r\n")


def _chunk_size(line: str) -> int:
    if not (size := re.match(r"[0-9a-fA-F]{1,15}(?=[ \t;]|$)", line)):
        raise Malformed("a chunk has no size")
    return int(size[0], 16)


def tunnel(one: Peer, other: Peer) -> None:
    """Pass bytes both ways until both sides have finished."""
    back = threading.Thread(target=_pour, args=(other, one), daemon=True)
    back.start()
    _pour(one, other)
    back.join()


def _pour(source: Peer, to: Peer) -> None:
    how = socket.SHUT_RDWR
    with suppress(OSError):
        source.copy(to, float("inf"))
        how = socket.SHUT_WR
    with suppress(OSError):
        socket.socket.shutdown(to.link, how)  # TLS's own method would drop its state under the other thread.
