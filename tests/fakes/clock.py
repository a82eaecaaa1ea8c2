"""A clock that runs with the real one and can be pushed ahead."""

import time

from the_loop.engine.clock import Clock


class MovableClock(Clock):
    def __init__(self):
        self.offset = 0.0
        self._alarms = {}

    def now(self):
        return time.time() + self.offset

    async def wait(self, alarm, seconds):
        self._alarms[alarm] = self.now() + seconds
        try:
            await super().wait(alarm, seconds)
        finally:
            del self._alarms[alarm]

    def advance(self, seconds):
        self.offset += seconds
        for alarm, due in self._alarms.items():
            if due <= self.now():
                alarm.set()
