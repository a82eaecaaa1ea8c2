"""What the API takes and gives. Times are seconds since the epoch."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from the_loop.core.model.diff import Section
from the_loop.core.model.proof import Fact, LastAnswer, Proof
from the_loop.store.reader import Card

PREFIX = "/api/v1"
MAX_BODY_BYTES = 1 << 20
MAX_PAGE = 1000
LONGEST_WAIT = 25.0
LONGEST_TEXT = 200_000

Text = Annotated[str, Meta(min_length=1, max_length=LONGEST_TEXT)]
Name = Annotated[str, Meta(min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f]+$")]
ItemState = Literal["open", "ended"]
Viewable = Literal["diff", "screen", "documents"]
# One row of the log: `id`, `ts` (ISO 8601), `event`, `work_item`, and the fields of its kind.
LogEvent = dict[str, Any]


class Body(Struct, frozen=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    pass


class Command(Body, frozen=True):
    """Words for an item, as after a mention. `gate` and `commit` pin the request or question that they answer."""

    text: Text
    literal: Annotated[bool, Meta(description="For the agent, whatever it says.")] = False
    gate: Annotated[int, Meta(ge=0, le=2**31)] | None = None
    commit: Annotated[str, Meta(pattern=r"^([0-9a-fA-F]{7,64})?$")] = ""
    aside: Annotated[bool, Meta(description="No answer to the agent's question, which stays open.")] = False


class Force(Body, frozen=True):
    node: Name
    reason: Text


class LocalTicket(Body, frozen=True):
    """`repository` is an absolute path on the daemon's machine, and `base` the branch to merge into."""

    title: Name
    body: Annotated[str, Meta(max_length=LONGEST_TEXT)]
    repository: Name
    base: Name
    command: Literal["do", "start"] = "do"
    test_command: Annotated[str, Meta(max_length=10_000)] = ""
    setup_command: Annotated[str, Meta(max_length=10_000)] = ""
    after: Annotated[tuple[Name, ...], Meta(max_length=50)] = ()  # Tickets that must be done first.


class NewTicket(Body, frozen=True):
    """`project` is one in the config. `repository` is needed only where its tickets are worked in several."""

    title: Name
    body: Annotated[str, Meta(max_length=LONGEST_TEXT)]
    project: Name
    command: Literal["do", "start"] = "do"
    repository: Annotated[str, Meta(max_length=1000)] = ""


class PauseAll(Body, frozen=True):
    paused: bool


class Discard(Body, frozen=True):
    commit: Annotated[str, Meta(pattern="^[0-9a-f]{0,40}$")] = ""  # Of one save. All of them, if empty.
    set_aside: bool = False


class Collect(Body, frozen=True):
    older_than_days: Annotated[float, Meta(ge=0, le=36_500)] = 14
    dry_run: bool = False


class Reply(Struct, frozen=True, rename="camel"):
    pass


class Health(Reply, frozen=True):
    status: Literal["ok"]
    version: str


class Failure(Reply, frozen=True):
    error: str


class Stored(Reply, frozen=True):
    """The request is on disk. Repeat it with the same key to get its answer."""

    stored: bool = True


class Board(Reply, frozen=True):
    items: list[Card]
    total: int
    problems: dict[str, str]


class PullView(Reply, frozen=True):
    ref: str
    url: str
    title: str
    branch: str
    head: str
    state: str
    checks: str
    linked_by: str


class GateView(Reply, frozen=True):
    node: str
    version: int
    text: str
    commits: dict[str, str]
    documents: dict[str, str]
    approved_by: list[str]
    verdict: str = ""  # What stands between the request and its merge.
    facts: list[Fact] = []  # The lines that `text` opens with.
    proofs: dict[str, Proof] = {}  # What those are made from, by pull request.
    answers: list[LastAnswer] = []  # What each person last answered on at this gate.


class Spent(Reply, frozen=True):
    tokens: int
    cached: int
    cost_usd: float


class SavedView(Reply, frozen=True):
    repo: str
    git_ref: str  # In the daemon's mirror of the repository.
    commit: str
    unpushed: bool  # False if the remote already had all of it.
    size: int = 0  # The bytes that it takes beyond the remote's branches.


class ItemDetail(Reply, frozen=True):
    card: Card
    gate: GateView | None
    question: str
    paused: str
    summary: str
    pulls: list[PullView]
    usage: dict[str, Spent]  # By phase.
    unread: int  # Messages that the agent has not yet confirmed.
    retries: list[str]
    checkouts: list[str]
    saved: list[SavedView]
    unsaved: str  # Why a checkout could not be saved.
    question_version: int = 0  # For `gate` in its answer.


class EventPage(Reply, frozen=True):
    events: list[LogEvent]


class Verdict(Reply, frozen=True):
    at: float
    work_item: str
    reason: str
    text: str


class Why(Reply, frozen=True):
    summary: str
    fates: list[Verdict]


class Day(Reply, frozen=True):
    day: str
    tokens: int
    cached: int
    cost_usd: float


class PhaseTime(Reply, frozen=True):
    node: str
    visits: int
    seconds: float
    for_people: float = 0  # Of `seconds`, as is `queued`. The rest was work.
    queued: float = 0  # For a slot, another ticket, checks or the merge queue.


class UsageReport(Reply, frozen=True):
    days: list[Day]
    phases: list[PhaseTime]


class Texts(Reply, frozen=True):
    texts: dict[str, str]


class Diff(Texts, frozen=True):
    """`texts` has a unified diff for each repository, and `sections` the same by pull request and file."""

    sections: list[Section]


class Collected(Reply, frozen=True):
    items: list[str]
    log_rows: int
    used_bytes: dict[str, int] = {}  # All of the state folder beforehand, by kind.
    freed_bytes: int = 0
