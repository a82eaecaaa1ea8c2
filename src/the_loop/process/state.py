"""The records that outlive a run: `work-item-state.json` and the `ended` stamp. Times are ISO 8601."""

from typing import Literal

from msgspec import Struct

from the_loop.process.graph import Graph

STATE_FILE = "work-item-state.json"
LOG_FILE = "execution-log.md"
FORMAT_VERSION = 1

How = Literal["started", "passed", "approved", "changes", "voided", "escalated", "resumed", "forced"]
Outcome = Literal["completed", "cancelled", "closed-externally", "unknown"]


class Record(Struct, frozen=True, rename="camel"):
    pass


class Selections(Record, frozen=True):
    """`skipped` holds every node that will not run, opt-in ones aside."""

    skipped: tuple[str, ...] = ()
    opted_in: tuple[str, ...] = ()
    surface: str = ""
    harness: str = ""
    model: str = ""
    effort: str = ""
    session_per_pr: str = ""
    repos: tuple[str, ...] = ()


class Transition(Record, frozen=True):
    """The item entered `node`. `how` says why it left the one before."""

    node: str
    at: str
    how: How
    by: str = ""
    note: str = ""


class Approval(Record, frozen=True):
    node: str
    by: str
    at: str
    documents: dict[str, str] = {}  # Hashes by path inside the spec folder.
    commits: dict[str, str] = {}  # By pull request.
    url: str = ""


class PullRecord(Record, frozen=True):
    ref: str
    url: str
    state: str


class PullEntry(PullRecord, frozen=True):
    scope: str = ""
    linked_by: str = ""
    briefed: bool = False


class TestRun(Record, frozen=True):
    __test__ = False
    command: str
    commit: str
    passed: bool


class WorkItemState(Record, frozen=True):
    """An export for people and CI. The daemon never reads it back."""

    version: int
    work_item: str
    ref: str
    graph: Graph  # Without its prompts, so that `check` needs nothing else.
    current_node: str
    selections: Selections = Selections()
    transitions: tuple[Transition, ...] = ()
    approvals: tuple[Approval, ...] = ()  # Those of gates that have passed.
    pull_requests: tuple[PullEntry, ...] = ()
    test_runs: tuple[TestRun, ...] = ()
    parked: str | None = None  # What only a person can resolve.


class Terminal(Record, frozen=True):
    work_item: str
    loop: str
    node: str
    phase: str
    completed: bool
    completed_at: str
    selections: Selections
    pull_requests: tuple[PullRecord, ...]
    spec_dir: str
    evidence: tuple[str, ...]
    recorded_at: str


class Ended(Record, frozen=True):
    state: Literal["closed", "merged"]
    kind: str
    reason: str
    source: str
    actor: str
    at: str
    outcome: Outcome
    terminal: Terminal | None = None
