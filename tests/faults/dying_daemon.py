"""`the-loop daemon run`, which sends itself SIGKILL at the first step of a merge queue that `$DEATHS` does not list.

The steps are: before each kind of effect, after each program that it runs, while the tests run, and once each single
effect is done but not yet on record.
"""

import asyncio
import contextvars
import itertools
import os
import signal
from pathlib import Path

from the_loop import programs
from the_loop.__main__ import main
from the_loop.core.model.effects import Merge, QueueEffect
from the_loop.daemon.assembly import Daemon

DEATHS = Path(os.environ["DEATHS"])
steps = contextvars.ContextVar("steps", default=None)


def die_once(step):
    if step not in DEATHS.read_text().splitlines():
        with DEATHS.open("a") as deaths:
            print(step, file=deaths)
        os.kill(os.getpid(), signal.SIGKILL)


class Mortal:
    def __init__(self, performer):
        self.performer = performer

    async def perform(self, effect, attempt):
        kind = type(effect).__name__
        steps.set(f"{kind} after {count} programs" for count in itertools.count())
        die_once(next(steps.get()))
        results = await self.performer.perform(effect, attempt)
        steps.set(None)
        die_once(f"{kind} done {attempt.key}")
        return results


async def run(argv, *arguments, real=programs.run, **options):
    if steps.get() and "sleep" in str(argv[-1]):
        asyncio.get_running_loop().call_later(0.1, die_once, "while the tests run")
    done = await real(argv, *arguments, **options)
    if steps.get():
        die_once(next(steps.get()))
    return done


def performer(daemon, effect, real=Daemon._performer):
    return Mortal(real(daemon, effect)) if isinstance(effect, QueueEffect | Merge) else real(daemon, effect)


if __name__ == "__main__":
    programs.run, Daemon._performer = run, performer
    main()
