"""A file that holds disk space back, so that on a full disk the commands that free space can still be stored."""

import os
from contextlib import suppress
from pathlib import Path

BYTES = 4 << 20
FULL = 1 << 20  # With less than this free, a commit may not fit.
_NAME = "reserve"


def free_bytes(folder: Path) -> int:
    found = os.statvfs(folder)
    return found.f_bavail * found.f_frsize


def keep(state: Path) -> None:
    """Put it aside again, once there is room to spare."""
    file = state / _NAME
    with suppress(OSError):
        if not file.exists() and free_bytes(state) > 3 * BYTES:
            file.write_bytes(os.urandom(BYTES))  # Zeros take no space on a disk that compresses.


def draw_on(state: Path) -> None:
    """Give it up if the disk is full."""
    with suppress(OSError):
        if free_bytes(state) < FULL:
            (state / _NAME).unlink()


def problem(state: Path) -> str:
    """It is asked of the disk, since a full one could not store a report."""
    with suppress(OSError):
        if (free := free_bytes(state)) < FULL + BYTES * (not (state / _NAME).exists()):
            return (
                f"The disk of {state} is full ({free / 1e6:.1f} MB free), so work may not be saved nor messages taken. "
                "Free some space: `the-loop gc --older-than 0` says what holds it, and removes what it can."
            )
    return ""
