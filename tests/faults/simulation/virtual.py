"""An event loop that never waits: when nothing is ready, its time moves to the next timer."""

import asyncio
import selectors

from the_loop.engine.clock import Clock

EPOCH = 1_800_000_000.0


class _Skipping(selectors.SelectSelector):
    elapsed = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.elapsed += timeout + 1e-6  # Even a busy loop takes some time.
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipping = _Skipping()
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.elapsed


class VirtualClock(Clock):
    """`slept` is time that the wall clock has seen and timers have not, as after a laptop's sleep."""

    slept = 0.0

    def __init__(self, loop):
        self._loop = loop

    def now(self):
        return EPOCH + self._loop.time() + self.slept
