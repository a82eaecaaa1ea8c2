"""The background daemon's log, which is private and bounded."""

import io
import os
from contextlib import suppress
from pathlib import Path

LOG_BYTES = 5 << 20


def older(log: Path) -> Path:
    return log.with_name(f"{log.name}.1")


class Log(io.TextIOWrapper):
    """Takes over standard output and error. A full file becomes the one older file that is kept."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open()
        super().__init__(io.FileIO(2, "w", closefd=False), "utf-8", "replace", write_through=True)

    def write(self, text: str) -> int:
        with suppress(OSError):  # A full disk must not stop the daemon through its log.
            if os.fstat(2).st_size >= LOG_BYTES:
                with suppress(FileNotFoundError):
                    self._path.replace(older(self._path))
                self._open()
            super().write(text)
        return len(text)

    def _open(self) -> None:
        with open(self._path, "ab", opener=privately) as file:
            for descriptor in (1, 2):
                os.dup2(file.fileno(), descriptor)


def privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def read(path: Path, place: tuple[int, int]) -> tuple[list[str], tuple[int, int]]:
    """The whole lines after a place, which is a file's inode and an offset in it, and the place after them."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        inode = os.fstat(file.fileno()).st_ino
        offset = file.seek(place[1] if inode == place[0] else 0)
        whole, newline, _ = file.read().rpartition(b"\n")
        return whole.decode(errors="replace").splitlines(), (inode, offset + len(whole + newline))
    return [], place
