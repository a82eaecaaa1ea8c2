"""A cache whose memory stays flat however long the daemon runs."""

import time
from collections import OrderedDict

IDLE_SECONDS = 3600
ENTRY_BYTES = 300  # What Python spends on an entry besides its key and value.


class Recent:
    """Forgets what has not been used for an hour, and beyond `most_bytes`, what was used longest ago."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._entries: OrderedDict[str, tuple[bytes, float]] = OrderedDict()

    def get(self, key: str) -> bytes | None:
        if (value := self.pop(key)) is not None:
            self.put(key, value)
        return value

    def pop(self, key: str) -> bytes | None:
        if key not in self._entries:
            return None
        value, _ = self._entries.pop(key)
        self._room += _size(key, value)
        return value

    def put(self, key: str, value: bytes) -> None:
        self.pop(key)
        now = time.monotonic()
        self._entries[key] = value, now
        self._room -= _size(key, value)
        while self._entries:
            oldest, (_, used) = next(iter(self._entries.items()))
            if self._room >= 0 and now - used < IDLE_SECONDS:
                break
            self.pop(oldest)


def _size(key: str, value: bytes) -> int:
    return len(key) + len(value) + ENTRY_BYTES
