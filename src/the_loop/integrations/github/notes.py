"""Values kept in the inbox's notes, as JSON."""

from typing import TypeVar

import msgspec

from the_loop.core.model.ports import Inbox

T = TypeVar("T")


def recall(inbox: Inbox, key: str, shape: type[T]) -> T | None:
    note = inbox.note(key)
    return msgspec.json.decode(note, type=shape) if note else None


def as_note(value: object) -> str:
    return msgspec.json.encode(value).decode()
