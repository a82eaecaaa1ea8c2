"""Follows the records that agent CLIs keep, for usage and for errors that no hook reports."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

from the_loop.core.model.values import Usage
from the_loop.host import safe_fs
from the_loop.host.harnesses import HARNESSES, base
from the_loop.host.harnesses.base import Harness

_FILE_LIMIT = 2000
_LINE_BYTES = 4 << 20  # A longer record is skipped.
_PASS_BYTES = 64 << 20  # The rest of a file waits for the next pass.
_COUNT_LIMIT = 10**12


class Transcripts:
    """One item's, from every harness that it has used. The agent can write them."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._offsets: dict[str, int] = {}
        self._counted: dict[str, Usage] = {}
        self._failure: tuple[str, float] = ("", 0)
        self._limit = (0.0, 0.0)  # When it lifts, and when it was met.
        self._behind = False
        self.written = 0.0  # When the last record was.

    def read(self) -> Usage | None:
        """Catch up, and return the sum, unless part of a file must wait for the next pass. It blocks."""
        with self._lock:
            self._behind = False
            for harness in HARNESSES.values():
                names = base.files(self._home, harness.transcripts) if harness.transcripts else ()
                for name in sorted(islice(names, _FILE_LIMIT)):
                    for line in self._new_lines(name):
                        with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
                            self._note(harness, name, base.record(line))
            # A sum that is too low would be taken for the new total, and the rest be counted again.
            return None if self._behind else sum(self._counted.values(), Usage())

    def take_failure(self, since: float) -> str:
        """The error that ended the latest turn, once, if it was written after `since`."""
        (error, written), self._failure = self._failure, ("", 0)
        return error if written >= since else ""

    def limit_lifts(self, since: float) -> float:
        """When the login's allowance returns, if the agent has been told so after `since`."""
        return self._limit[0] if self._limit[1] >= since else 0

    def _note(self, harness: Harness, name: str, record: base.Json) -> None:
        if (error := harness.failure(record)) is not None:
            self._failure = (error, self.written)
        if lifts := harness.resets_at(record):
            self._limit = (lifts, datetime.fromisoformat(record["timestamp"]).timestamp())
        if found := harness.usage(record):
            key, usage = found
            if all(0 <= count < _COUNT_LIMIT for count in (usage.tokens, usage.cached, usage.cost_usd)):
                self._counted[key or name] = usage

    def _new_lines(self, name: str) -> Iterator[bytes]:
        start = self._offsets.get(name, 0)
        with suppress(OSError), os.fdopen(safe_fs.open_for_reading(self._home, name), "rb") as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISREG(found.st_mode):
                return
            self.written = max(self.written, found.st_mtime)
            start = file.seek(start if start <= found.st_size else 0)
            while file.tell() < start + _PASS_BYTES and (line := file.readline(_LINE_BYTES)):
                if len(line) < _LINE_BYTES and not line.endswith(b"\n"):
                    return  # It is still being written.
                self._offsets[name] = file.tell()
                yield line
            self._behind |= file.tell() < found.st_size
