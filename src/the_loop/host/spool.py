"""What hooks leave in an item's `signals` folder. The agent can write there, so nothing in it is trusted."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from the_loop.core.model.events import Signal
from the_loop.host import safe_fs

LIMIT = 100
_SIGNAL_BYTES = 8192


def state(folder: Path, generation: int) -> str:
    """What this generation's hook said last, or nothing if it has not run."""
    return _said(folder, "state", generation)


def note_ready(folder: Path, generation: int) -> None:
    """For a CLI whose first hook runs only with its first prompt."""
    safe_fs.write(folder, "state", f"{generation} ready".encode())


def receipt(folder: Path, generation: int) -> int:
    """The number of the last message that this generation took, or 0."""
    number = _said(folder, "receipt", generation)
    return int(number) if number.isdecimal() else 0


def _said(folder: Path, name: str, generation: int) -> str:
    said_by, _, word = (safe_fs.read(folder, name, 64) or b"").decode(errors="replace").partition(" ")
    return word if said_by == str(generation) else ""


def last_word(folder: Path) -> float:
    """When a hook last ran."""
    try:
        return (folder / "state").lstat().st_mtime
    except OSError:
        return 0


class Spool:
    """A signal stays on disk until the read after the one that returned it, by when the daemon has stored it."""

    def __init__(self) -> None:
        self._handed: dict[Path, list[str]] = {}

    def take(self, folder: Path) -> tuple[Signal, ...]:
        """Oldest first. Past the limit, the newest are kept: they hold the state and the highest receipt."""
        for name in self._handed.pop(folder, ()):
            with suppress(OSError):
                (folder / name).unlink()
        try:
            names = sorted(name for name in os.listdir(folder) if name.endswith(".json"))  # noqa: PTH208
        except OSError:
            return ()
        if names:
            self._handed[folder] = names
        signals = []
        for name in names[-LIMIT:]:
            with suppress(msgspec.MsgspecError, ValueError, RecursionError):
                signals.append(msgspec.json.decode(safe_fs.read(folder, name, _SIGNAL_BYTES) or b"", type=Signal))
        return tuple(signals)
