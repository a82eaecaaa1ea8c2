"""What a row is given, and what it finds."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from benchmarks.peer import Peer
from benchmarks.rig import Ours


class Figure(Struct, tag=True, omit_defaults=True):
    measure: str
    unit: str
    ours: float
    peer: float | None = None
    target: str = ""
    met: bool | None = None  # None if there is no target, or it needs the peer.
    lead: float | None = None  # How many times better than the peer's figure ours is.
    wanted: float | None = None  # The lead that the target asks for.


class Sized(Struct, tag=True, omit_defaults=True):
    """Milliseconds with an empty store, one of the usual size, and one of ten times that."""

    measure: str
    ms: list[float | None]
    target: str = ""
    met: bool | None = None


def versus(measure, unit, ours, peer=None, times=None):
    """More is better for a rate, and less for all else."""
    lead = peer and (ours / peer if "/" in unit else peer / ours)
    return Figure(
        measure, unit, ours, peer, f"{times}×" if times else "", lead and times and lead >= times, lead, times
    )


def at_most(limit, measure, unit, ours, peer=None):
    return Figure(measure, unit, ours, peer, f"at most {limit:g} {unit}".strip(), ours <= limit)


class Bench(NamedTuple):
    peer: Path | None
    cache: Path
    earlier: Path | None = None  # An earlier release of the-loop.

    def sides(self, settings=None, peers_settings=None, **peers_options):
        theirs = [Peer(self.peer, self.cache, peers_settings, **peers_options)] if self.peer else []
        return [Ours(settings), *theirs]

    async def each(self, measure):
        """Measure one side after the other. Returns, for each value that `measure` returns, the sides' values."""
        found = []
        for side in self.sides():
            async with side:
                await side.start()
                found.append(await measure(side))
        return list(zip(*found, strict=True))


@contextlib.asynccontextmanager
async def together(sides):
    async with contextlib.AsyncExitStack() as stack:
        yield [await stack.enter_async_context(side) for side in sides]
