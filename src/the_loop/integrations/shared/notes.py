"""Values kept in the inbox's notes, as JSON."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

import msgspec

from the_loop.core.model.events import Input
from the_loop.store.lenient import decoded

T = TypeVar("T")


class Notes(Protocol):
    """The part of the `Inbox` that an adapter's context has. It shows no item."""

    async def submit(self, inputs: Sequence[Input], notes: Mapping[str, str | None] | None = None) -> None: ...

    def note(self, key: str) -> str | None: ...

    def notes(self, prefix: str) -> dict[str, str]: ...

    def report(self, component: str, problem: str | None) -> None: ...


class Forgetful:
    """For `doctor` and `init`, which change nothing."""

    async def submit(self, inputs: Sequence[Input], notes: Mapping[str, str | None] | None = None) -> None:
        pass

    def note(self, key: str) -> str | None:
        return None

    def notes(self, prefix: str) -> dict[str, str]:
        return {}

    def report(self, component: str, problem: str | None) -> None:
        pass


def recall(notes: Notes, key: str, shape: type[T]) -> T | None:
    return decoded(key, notes.note(key), shape)


def as_note(value: object) -> str:
    return msgspec.json.encode(value).decode()
