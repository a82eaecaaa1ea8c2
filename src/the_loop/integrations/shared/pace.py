"""When a service may be called: its pauses, its quota and its limits on writes."""

import time
from collections import deque
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum

from msgspec import Struct

from the_loop.core.model.ports import Retry

LONGEST_WINDOW = 3600
LONGEST_BACKOFF = 30
LONGEST_PAUSE = 3700  # No service's limit lasts more than an hour.
TOLERATED_FAILURES = 2  # One broken endpoint must not stop the calls to all the others.


class Priority(Enum):
    """The share of each write limit that may be spent already for a write still to go ahead."""

    NEEDED = 1.0
    STATUS = 0.75
    REACTION = 0.5


class WriteBudgetLow(Retry):
    """Too few writes are left for one of this priority."""


class Quota(Struct, frozen=True):
    limit: float
    left: float
    reset: float  # In seconds, by the service's clock.


class RateState(Struct, frozen=True):
    """What a service holds against us after a restart. Times are by the wall clock, which outlives a process."""

    writes: tuple[float, ...] = ()
    paused_until: float = 0
    limits_hit: int = 0


class Pace:
    def __init__(self, title: str, saved: RateState | None = None) -> None:
        saved, now, wall = saved or RateState(), time.monotonic(), time.time()
        self.skew = 0.0  # The service's clock minus ours.
        self.write_limits: Mapping[int, int] = {}  # Writes allowed, by window in seconds.
        self.limits_in_doubt = False  # The server has yet to be asked whether it has them, so a next try is soon.
        self.stretch = 1  # Lengthens the poll interval, where projects share a small quota.
        self.unsaved = False  # Whether `state` has changed.
        # A clock that was set back must not date anything further ahead than it can have been.
        self._writes = deque(now - max(0, wall - at) for at in saved.writes)
        self._until = self._asked_until = now + min(saved.paused_until - wall, LONGEST_PAUSE)
        self._title = title
        self._reason = self._pause_asked = f"{title} asked for a pause in requests."
        self._failures = 0
        self._limits_hit = saved.limits_hit
        self._spare_interval = 0.0

    def state(self) -> RateState:
        now, wall = time.monotonic(), time.time()
        writes = (round(at + wall - now, 2) for at in self._writes if now - at < LONGEST_WINDOW)
        return RateState(tuple(writes), self._asked_until + wall - now, self._limits_hit)

    def now(self) -> float:
        """By the service's clock."""
        return time.time() + self.skew

    def wait(self) -> float:
        return max(0, self._until - time.monotonic())

    def asked_wait(self) -> float:
        """What is left of a pause that the service asked for."""
        return max(0, self._asked_until - time.monotonic())

    def check(self) -> None:
        if wait := self.wait():
            raise Retry(self._reason, after=wait)

    def write_wait(self, priority: Priority) -> float:
        """Sliding windows, so that a burst goes at once and yet no window holds more than its limit."""
        now, writes = time.monotonic(), self._writes
        shares = ((window, int(limit * priority.value)) for window, limit in self.write_limits.items())
        return max([0, *(writes[-share] + window - now for window, share in shares if len(writes) >= share)])

    def check_write(self, priority: Priority) -> None:
        if wait := self.write_wait(priority):
            reason = f"{self._title}'s limit on writes is nearly reached."
            raise WriteBudgetLow(reason, after=None if self.limits_in_doubt else wait)

    def spend(self, priority: Priority) -> None:
        self.check_write(priority)
        if self.write_limits:
            self._writes.append(time.monotonic())
            while len(self._writes) > max(self.write_limits.values()):
                self._writes.popleft()
            self.unsaved = True

    def poll_interval(self, wanted: float) -> float:
        """Polls thin out when the quota is nearly gone, which leaves the rest of it for comments and merges."""
        return max(wanted * self.stretch, self._spare_interval)

    def observe(self, headers: Mapping[str, str], sent: float, quota: Quota | None) -> None:
        if date := _date(headers.get("date", "")):
            # The header is cut to the second, so our clock is the finer one wherever they agree.
            self.skew = 0 if int(sent) <= date <= time.time() else date - time.time()
        if quota:
            to_reset = quota.reset - self.now()
            self._spare_interval = min(60, 6 * to_reset / max(quota.left, 1)) if quota.left < quota.limit / 10 else 0
            if quota.limit and not quota.left and to_reset > 0:
                self._obey(f"{self._title}'s quota of requests is spent.", to_reset + 1)

    def succeeded(self, write: bool) -> None:
        self._failures = 0
        if write:
            self._limits_hit = 0

    def failed(self, reason: str) -> Retry:
        self._failures += not self.wait()  # Requests that were in flight together met one outage, not many.
        if self._failures <= TOLERATED_FAILURES:
            return Retry(reason)
        return self._pause(reason, min(LONGEST_BACKOFF, 2 ** min(self._failures - TOLERATED_FAILURES - 1, 10)))

    def limited(self, headers: Mapping[str, str], quota: Quota | None) -> Retry:
        asked = number(headers, "retry-after")
        if asked is None and (date := _date(headers.get("retry-after", ""))):
            asked = date - self.now()
        if asked is None and quota and not quota.left:
            asked = (quota.reset or self.now() + 60) - self.now() + 1
        if asked is None and not (asked := self.wait()):
            asked = 60 * 2 ** min(self._limits_hit, 4)
            self._limits_hit += 1
        return self._obey(self._pause_asked, max(asked, 1))

    def _obey(self, reason: str, seconds: float) -> Retry:
        """Unlike our own backing off, a pause that the service asks for outlives a restart."""
        retry = self._pause(reason, seconds)
        self._asked_until, self.unsaved = self._until, True
        return retry

    def _pause(self, reason: str, seconds: float) -> Retry:
        self._until = max(self._until, time.monotonic() + min(seconds, LONGEST_PAUSE))
        self._reason = reason
        return Retry(reason, after=self.wait())


def number(headers: Mapping[str, str], name: str) -> float | None:
    try:
        return float(headers[name])
    except (KeyError, ValueError):
        return None


def _date(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError:
        return None
