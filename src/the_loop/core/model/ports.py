"""What the engine and its adapters promise each other."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

from msgspec import Struct

from the_loop.core.model.effects import HostEffect, Probe
from the_loop.core.model.events import Event, Input, Probed
from the_loop.core.model.item import Item
from the_loop.errors import LoopError

E_contra = TypeVar("E_contra", contravariant=True)

Diagnosis = tuple[str, bool, str]  # For `doctor`: what was checked, whether it is in order, and a detail or the fix.


class Retry(LoopError):
    """The effect may succeed later, and is retried for as long as it takes."""

    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Refused(LoopError):
    """The effect cannot succeed. People read the message, so it names the cause and the next step."""


class Attempt(Struct, frozen=True):
    key: str  # The same on every attempt at one effect, and never used for another.
    item: str
    repeated: bool = False  # An earlier attempt may have taken effect.


class Performer(Protocol[E_contra]):
    async def perform(self, effect: E_contra, attempt: Attempt) -> Sequence[Event]:
        """Carry the effect out and return its results. Any error but `Retry` or `Refused` is retried a few times."""


class Host(Performer[HostEffect], Protocol):
    async def survey(self, expected: Sequence[Probe]) -> Mapping[str, Probed]:
        """Check cheaply on agents that should be running. Reports, by item, the dead and those with missed signals."""


class Keys(Protocol):
    """Secrets are fetched when they are needed, so that no effect holds one."""

    async def api_url(self) -> str:
        """Where agents reach the daemon."""

    async def agent_token(self, item: str, epoch: int) -> str: ...

    async def git_token(self, repo: str) -> str:
        """A token that is valid now, or nothing for a local repository."""


class Inbox(Protocol):
    """An adapter's way into the daemon."""

    async def submit(self, inputs: Sequence[Input], notes: Mapping[str, str | None] | None = None) -> None:
        """Return once the inputs and notes are on disk, in one commit. A note of None is deleted."""

    def note(self, key: str) -> str | None:
        """Read one of the adapter's own notes, such as a cursor or a posted comment's id."""

    def notes(self, prefix: str) -> dict[str, str]: ...

    def seen(self, key: str) -> bool:
        """Whether an input with this key is stored already."""

    def item(self, subject: str) -> Item | None:
        """The item that the subject belongs to, ended or not. It must not be changed."""

    def watched_pulls(self) -> list[str]:
        """The pull requests that await reviews or checks."""

    def report(self, component: str, problem: str | None) -> None:
        """Show a standing problem, with its fix, in `status`; None clears it."""
