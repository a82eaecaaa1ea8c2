"""An agent's conversation with its model, the same for every harness."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Entry(Struct, omit_defaults=True):
    kind: Literal["start", "prompt", "reply", "thought", "tool", "error"]  # A `start` begins a new conversation.
    text: str = ""  # A tool's input.
    id: str = ""
    at: Annotated[float, Meta(ge=0, le=1e12)] = 0
    tool: str = ""
    output: str | None = None  # None until the tool has returned.
    failed: bool = False


class Dialogue(Struct):
    """One page, oldest first. `older` is the `before` of the page that precedes it, or 0 if none does."""

    entries: list[Entry] = []
    older: int = 0
