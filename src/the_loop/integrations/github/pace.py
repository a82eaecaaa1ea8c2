"""When GitHub may be called: its pauses, its quota and its limits on writes."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from enum import Enum

from msgspec import Struct

from the_loop.core.model.ports import Retry

WRITE_LIMITS = {60: 80, 3600: 500}  # Writes allowed, by window in seconds.
LONGEST_BACKOFF = 30
LONGEST_PAUSE = 3700  # No limit of GitHub's lasts more than an hour.
TOLERATED_FAILURES = 2  # One broken endpoint must not stop the calls to all the others.
PAUSE_ASKED = "GitHub asked for a pause in requests."


class Priority(Enum):
    """The share of each write limit that may be spent already for a write still to go ahead."""

    NEEDED = 1.0
    STATUS = 0.75
    REACTION = 0.5


class WriteBudgetLow(Retry):
    """Too few writes are left for one of this priority."""


class WriteBudget:
    """Sliding windows, so that a burst goes at once and yet no minute or hour holds more than its limit."""

    def __init__(self, spent: Iterable[float] = ()) -> None:
        self.spent = deque(spent, maxlen=max(WRITE_LIMITS.values()))

    def wait(self, priority: Priority, now: float) -> float:
        shares = ((window, int(limit * priority.value)) for window, limit in WRITE_LIMITS.items())
        return max([0, *(self.spent[-share] + window - now for window, share in shares if len(self.spent) >= share)])

    def spend(self, now: float) -> None:
        self.spent.append(now)


class RateState(Struct, frozen=True):
    """What GitHub still holds against us after a restart. Times are by the wall clock, which outlives a process."""

    writes: tuple[float, ...] = ()
    paused_until: float = 0
    limits_hit: int = 0


class Pace:
    def __init__(self, owed: RateState | None = None) -> None:
        owed, now, wall = owed or RateState(), time.monotonic(), time.time()
        self.skew = 0.0  # GitHub's clock minus ours.
        self.writes_limited: bool | None = None  # None until the server has been asked.
        self.unsaved = False  # Whether `owed` has changed.
        # A clock that was set back must not date anything further ahead than it can have been.
        self._budget = WriteBudget(now - max(0, wall - at) for at in owed.writes)
        self._until = self._asked_until = now + min(owed.paused_until - wall, LONGEST_PAUSE)
        self._reason = PAUSE_ASKED
        self._failures = 0
        self._limits_hit = owed.limits_hit
        self._spare_interval = 0.0

    def owed(self) -> RateState:
        now, wall = time.monotonic(), time.time()
        writes = (round(at + wall - now, 2) for at in self._budget.spent if now - at < max(WRITE_LIMITS))
        return RateState(tuple(writes), self._asked_until + wall - now, self._limits_hit)

    def now(self) -> float:
        """By GitHub's clock."""
        return time.time() + self.skew

    def wait(self) -> float:
        return max(0, self._until - time.monotonic())

    def asked_wait(self) -> float:
        """What is left of a pause that GitHub asked for."""
        return max(0, self._asked_until - time.monotonic())

    def check(self) -> None:
        if wait := self.wait():
            raise Retry(self._reason, after=wait)

    def write_wait(self, priority: Priority) -> float:
        return 0 if self.writes_limited is False else self._budget.wait(priority, time.monotonic())

    def check_write(self, priority: Priority) -> None:
        if wait := self.write_wait(priority):
            # Until the server has been asked whether it has limits at all, the next try is soon.
            raise WriteBudgetLow(
                "GitHub's limit on writes is nearly reached.", after=wait if self.writes_limited else None
            )

    def spend(self, priority: Priority) -> None:
        self.check_write(priority)
        if self.writes_limited is not False:
            self._budget.spend(time.monotonic())
            self.unsaved = True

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
                self._obey("GitHub's hourly quota is spent.", to_reset + 1)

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
        return self._obey(PAUSE_ASKED, max(asked, 1))

    def _obey(self, reason: str, seconds: float) -> Retry:
        """Unlike our own backing off, a pause that GitHub asks for outlives a restart."""
        retry = self._pause(reason, seconds)
        self._asked_until, self.unsaved = self._until, True
        return retry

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
