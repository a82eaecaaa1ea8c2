"""When GitHub may be called: its pauses, its quota and its limits on writes."""

import time
from bisect import bisect_right
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum

from the_loop.core.ports import Retry

WRITE_LIMITS = {60: 80, 3600: 500}  # Writes allowed, by window in seconds.
LONGEST_BACKOFF = 30
LONGEST_PAUSE = 3700  # No limit of GitHub's lasts more than an hour.
TOLERATED_FAILURES = 2  # One broken endpoint must not stop the calls to all the others.


class Priority(Enum):
    """The share of each write limit that may be spent already for a write still to go ahead."""

    NEEDED = 1.0
    STATUS = 0.75
    REACTION = 0.5


class Scarce(Retry):
    """Too few writes are left for one of this priority."""


class WriteBudget:
    """Sliding windows, so that a burst goes at once and yet no minute or hour holds more than its limit."""

    def __init__(self) -> None:
        self._spent: list[float] = []

    def wait(self, priority: Priority, now: float) -> float:
        del self._spent[: bisect_right(self._spent, now - max(WRITE_LIMITS))]
        shares = ((window, int(limit * priority.value)) for window, limit in WRITE_LIMITS.items())
        return max([0, *(self._spent[-share] + window - now for window, share in shares if len(self._spent) >= share)])

    def spend(self, now: float) -> None:
        self._spent.append(now)


class Pace:
    def __init__(self) -> None:
        self.skew = 0.0  # GitHub's clock minus ours.
        self._until = 0.0
        self._reason = ""
        self._failures = 0
        self._limits_hit = 0
        self._spare_interval = 0.0

    def now(self) -> float:
        """By GitHub's clock."""
        return time.time() + self.skew

    def wait(self) -> float:
        return max(0, self._until - time.monotonic())

    def check(self) -> None:
        if wait := self.wait():
            raise Retry(self._reason, after=wait)

    def poll_interval(self, wanted: float) -> float:
        """Polls thin out when the quota is nearly gone, which leaves the rest of it for comments and merges."""
        return max(wanted, self._spare_interval)

    def observe(self, headers: Mapping[str, str], sent: float) -> None:
        if date := _date(headers.get("date", "")):
            # The header is cut to the second, so our clock is the finer one wherever they agree.
            self.skew = 0 if int(sent) <= date <= time.time() else date - time.time()
        if headers.get("x-ratelimit-resource", "core") != "core":
            return
        limit, left = _number(headers, "x-ratelimit-limit"), _number(headers, "x-ratelimit-remaining")
        if limit and left is not None:
            to_reset = (_number(headers, "x-ratelimit-reset") or 0) - self.now()
            self._spare_interval = min(60, 6 * to_reset / max(left, 1)) if left < limit / 10 else 0
            if not left and to_reset > 0:
                self._pause("GitHub's hourly quota is spent.", to_reset + 1)

    def succeeded(self, write: bool) -> None:
        self._failures = 0
        if write:
            self._limits_hit = 0

    def failed(self, reason: str) -> Retry:
        self._failures += not self.wait()  # Requests that were in flight together met one outage, not many.
        if self._failures <= TOLERATED_FAILURES:
            return Retry(reason)
        return self._pause(reason, min(LONGEST_BACKOFF, 2 ** min(self._failures - TOLERATED_FAILURES - 1, 10)))

    def limited(self, headers: Mapping[str, str]) -> Retry:
        asked = _number(headers, "retry-after")
        if asked is None and (date := _date(headers.get("retry-after", ""))):
            asked = date - self.now()
        if asked is None and _number(headers, "x-ratelimit-remaining") == 0:
            asked = (_number(headers, "x-ratelimit-reset") or self.now() + 60) - self.now() + 1
        if asked is None and not (asked := self.wait()):
            asked = 60 * 2 ** min(self._limits_hit, 4)
            self._limits_hit += 1
        return self._pause("GitHub asked for a pause in requests.", max(asked, 1))

    def _pause(self, reason: str, seconds: float) -> Retry:
        self._until = max(self._until, time.monotonic() + min(seconds, LONGEST_PAUSE))
        self._reason = reason
        return Retry(reason, after=self.wait())


def _number(headers: Mapping[str, str], name: str) -> float | None:
    try:
        return float(headers[name])
    except (KeyError, ValueError):
        return None


def _date(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError:
        return None
