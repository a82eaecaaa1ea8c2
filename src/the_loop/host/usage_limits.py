"""Shares one agent's news that its login's allowance is used up with the others that work on it."""

import time

from the_loop.core.model.values import Launch, UsageLimit

_LONGEST_SECONDS = 32 * 86_400  # No allowance is for more than a month. The agent can write what we read.


class UsageLimits:
    """A host has one login for each harness. A limit may be on one model only."""

    def __init__(self) -> None:
        self._lifts: dict[tuple[str, str], float] = {}

    def of(self, launch: Launch, stated: float, *, busy: bool) -> UsageLimit | None:
        """`stated` is the time that this agent was given, if any. One that only waits is not affected yet."""
        key, now = (launch.harness, launch.model), time.time()
        if now < stated < now + _LONGEST_SECONDS:
            self._lifts[key] = stated
            return UsageLimit(stated, met=True)
        return UsageLimit(self._lifts[key], met=False) if busy and self._lifts.get(key, 0) > now else None

    def forget(self, launch: Launch) -> None:
        """An agent that starts finds out for itself, since the user may have bought more or changed their login."""
        self._lifts.pop((launch.harness, launch.model), None)
