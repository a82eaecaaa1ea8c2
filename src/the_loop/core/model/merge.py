"""What an item holds on its way from an approval to a merge, and what its base branch's queue knows of it."""

from typing import Literal

from msgspec import Struct

from the_loop.core.model.events import Combined
from the_loop.core.model.values import Actor, Change, Moment, Origin, Value


class Hold(Struct, omit_defaults=True):
    """Something that was said about a request, and that no approval has followed."""

    actor: Actor | None  # None for the agent's question.
    origin: Origin
    written: Moment
    pulls: list[str]


class Setback(Struct, omit_defaults=True):
    """Why the last attempt did not merge."""

    # `passing` and `unread` are tried again unasked, `refused` once the pull request changes, `final` on `resume`.
    kind: Literal["passing", "unread", "refused", "final"]
    detail: str
    situation: str = ""  # The pull request's state at the time.
    surface: str = ""  # What could not be read.
    tries: int = 1
    retry_at: float = 0


class Approved(Struct, omit_defaults=True):
    """The last gate has its approvals. Whether its commits merge now is the verdict's to say."""

    by: str
    since: float
    fresh: bool = False  # The next pull request has been read since.
    updated: bool = False  # The daemon has merged the base into it.
    shown_heads: dict[str, str] = {}  # By pull request: its commit before the first such merge.
    overtaken: int = 0  # How often the base moved while it was being tested.
    setback: Setback | None = None
    announced: list[str] = []


class Conflict(Struct, omit_defaults=True):
    """Changes that conflict at the same paths are resolved one at a time, since each would undo the others."""

    paths: tuple[str, ...]
    resolving: bool = False


class Request(Value, frozen=True):
    """What the forge, or the host, has been asked to do with a pull request."""

    kind: Literal["update", "merge", "enqueued"]
    pull: str
    head: str


class Clearance(Value, frozen=True):
    """The first of `batch` may merge onto `base`, since the whole batch ends in a tree that passed."""

    base: str
    batch: tuple[Change, ...]
    proven: bool  # The tree that the first one leaves has passed too, or there is no test.
    tested_now: bool = False
    in_base: bool = False  # Merging the first would change no file.


class QueueEntry(Value, frozen=True):
    """An item as the others of its base branch see it."""

    item: str
    queue: str
    since: float
    change: Change
    ready: bool  # Only its turn is missing. An entry that is not ready is there for its conflict.
    command: str = ""
    passed: tuple[str, ...] = ()  # Trees on which its own claims ran the command.
    alone: bool = False  # It may well not merge, so no batch should depend on it.
    conflict: Conflict | None = None


class QueueRecord(Struct, omit_defaults=True):
    """What a base branch's queue has learnt. Results are by tree and command, oldest first."""

    passed: list[str] = []
    failed: dict[str, str] = {}  # With the end of the output.
    merged_at: float = 0
    under_way: tuple[Change, ...] = ()  # The rest of a batch that has begun to merge.
    excused: tuple[Change, ...] = ()  # They passed twice, and each time others had moved the base.
    unproven: bool = False  # The daemon may have left the base at a tree that has not passed.


class MergeWork(Struct, omit_defaults=True):
    """What is under way for the item's next pull request. It outlives an approval, so that it can be called off."""

    request: Request | None = None
    entry: QueueEntry | None = None
    asked: tuple[Change, ...] = ()  # The host is combining these, or testing some of them.
    asked_of: str = ""  # The worker.
    combined: Combined | None = None
    testing: tuple[Change, ...] | None = None  # Empty for the base by itself.
    clearance: Clearance | None = None
    # A late input must not undo what was written after it.
    last_pause: Hold | None = None
    words_heard_at: float = 0  # The last that came while no request stood.
