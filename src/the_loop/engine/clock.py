"""The engine's only source of time."""

import asyncio
import time


class Clock:
    def now(self) -> float:
        return time.time()

    def call_later(self, seconds: float, alarm: asyncio.Event) -> asyncio.Handle:
        return asyncio.get_running_loop().call_later(seconds, alarm.set)

    async def wait(self, alarm: asyncio.Event, seconds: float) -> None:
        """Return when the alarm is set or the time has passed, whichever comes first."""
        timer = self.call_later(seconds, alarm)
        try:
            await alarm.wait()
        finally:
            timer.cancel()

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), seconds)
