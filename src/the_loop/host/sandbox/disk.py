"""How much of the disk an item takes."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from the_loop import programs

MB = 1 << 20
RESERVE_MB = 1024  # The database and saved work need room too.
_GROWTH_MB = 100  # On a disk that is nearly full, an item that adds this much is taken for the cause.
_SECONDS = 30
_SLOWNESS = 200  # A walk of a large checkout is repeated no sooner than this many times its length.


class DiskGauge:
    """Walking an item's folders is slow. So it is done seldom, or when the disk has filled by enough to matter."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._excused = folder / "disk-ceiling"  # The size at which it was last stopped.
        self._free = self._free_mb()
        self._filled = 0.0  # Since the last walk.
        self._size: float | None = None
        self._size_with_room: float | None = None
        self._next = time.monotonic() + _SECONDS

    def is_due(self, ceiling: int) -> bool:
        before, self._free = self._free, self._free_mb()
        self._filled += max(0, before - self._free)
        headroom = min(ceiling / 4, RESERVE_MB) if self._size is None else self._allowed(ceiling) - self._size
        headroom = min(headroom, max(self._free - RESERVE_MB, _GROWTH_MB))
        return ceiling > 0 and (self._filled >= headroom or time.monotonic() >= self._next)

    async def after_failure(self, ceiling: int) -> str:
        """Tests fail often, so a large checkout is not walked for it without a reason."""
        return await self.measure(ceiling) if ceiling < RESERVE_MB or self.is_due(ceiling) else ""

    async def measure(self, ceiling: int) -> str:
        """The ceiling that the item has reached, if any."""
        started, self._filled, self._free = time.monotonic(), 0, self._free_mb()
        if not ceiling or (size := await self._walk()) is None:
            return ""
        self._size, self._next = size, started + max(_SECONDS, _SLOWNESS * (time.monotonic() - started))
        if self._free >= RESERVE_MB or self._size_with_room is None:
            self._size_with_room = size
        with suppress(OSError):
            if size < ceiling:
                self._excused.unlink(missing_ok=True)
        if size >= self._allowed(ceiling):
            with suppress(OSError):
                self._excused.write_text(str(size))
            return f"the item's files take {size:,.0f} MB of disk, and the ceiling is {ceiling:,} MB (`budgets.diskMb`)"
        if size - self._size_with_room >= _GROWTH_MB:
            return (
                f"the item's files take {size:,.0f} MB and are growing, on a disk with only {self._free:,.0f} MB free"
            )
        return ""

    def _allowed(self, ceiling: int) -> float:
        """An item that was resumed above its ceiling needs a little room, if only to clear up."""
        with suppress(OSError, ValueError):
            return max(ceiling, float(self._excused.read_text()) + ceiling / 10)
        return ceiling

    async def _walk(self) -> float | None:
        with suppress(OSError, ValueError, IndexError):
            done = await programs.run(["du", "-skx", self._folder], env={"PATH": os.defpath}, timeout=600)
            return int(done.out.split()[0]) / 1024
        return None

    def _free_mb(self) -> float:
        with suppress(OSError):
            return shutil.disk_usage(self._folder).free / MB
        return float(RESERVE_MB)
