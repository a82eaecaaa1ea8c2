"""What the coordinator and its workers say to each other. Quick to import."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from the_loop.core.model.effects import Probe
from the_loop.core.model.events import Probed
from the_loop.core.model.ports import Attempt
from the_loop.core.model.settings import Settings
from the_loop.errors import UsageError

PREFIX = "/fleet/v1"
TOKEN_PREFIX = "loop_worker_"
BUNDLE_BYTES = 64 << 20
COORDINATOR_QUEUE = "the-loop"
_SHARED = "the-loop/new/"

Line = Annotated[str, Meta(max_length=300, pattern=r"\A[^\x00-\x1f\x7f]*\Z")]
Taking = Literal["taken", "declined", "moot"]


class Profile(Struct, frozen=True):
    """What a worker says of itself when it joins."""

    machine: Line = ""  # Tells one state directory from another.
    version: Line = ""
    places: Annotated[int, Meta(ge=0, le=10_000)] = 0
    labels: Annotated[tuple[Line, ...], Meta(max_length=100)] = ()
    ssh: Line = ""
    tmux_socket: Line = ""


class Job(Struct, frozen=True):
    effect: Raw
    attempt: Attempt


class Outcome(Struct, frozen=True):
    events: list[Raw] = []
    refusal: str = ""


class Round(Struct, frozen=True):
    """Asks after a worker and its agents. `heard` is the key of the last round whose report is stored."""

    expected: list[Probe]
    queues: list[str]
    heard: str


class Report(Struct, frozen=True):
    found: dict[str, Probed]
    troubles: list[str]


def own_queue(worker: str) -> str:
    return f"the-loop/worker/{worker}"


def shared_queue(labels: Iterable[str]) -> str:
    """Where new items wait for a worker that has all of these labels."""
    return _SHARED + ",".join(sorted(labels))


def name_in(token: str) -> str:
    return token.removeprefix(TOKEN_PREFIX).partition(".")[0]


def worker_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name := text.strip().lower()):
        raise UsageError(f"{text[:50]!r} cannot name a worker. Use up to 40 letters, digits and hyphens.")
    return name


def labels_of(texts: Iterable[str]) -> frozenset[str]:
    """As people type them: in any case, and perhaps several to a line."""
    return frozenset(label for text in texts for label in re.split(r"[\s,]+", text.lower()) if label)


def labels_foreseen(settings: Settings) -> dict[str, frozenset[str]]:
    """What an item of each repository needs of a worker, unless it chooses another harness."""
    harness, names = settings.agent.harness or "claude", settings.hosted_repositories()
    return {name: labels_of([harness, *settings.repository(name).worker_labels]) for name in names}
