"""A work item: all that the daemon knows of one ticket."""

from typing import Literal

from msgspec import Struct, field

from the_loop.core.events import Claim, Closed, PermissionAsked, Said
from the_loop.core.values import (
    Branch,
    Checkout,
    CommandRun,
    Finding,
    Launch,
    Moment,
    Pull,
    Room,
    Saved,
    Site,
    Ticket,
    Usage,
)
from the_loop.process.state import Approval, Ended, Selections, Transition

AgentState = Literal["off", "queued", "starting", "idle", "busy", "blocked", "stopping"]
WaitsFor = Literal["person", "agent", "checks", "place", "daemon", "nobody"]


class Part(Struct, omit_defaults=True):
    pass


class Session(Part):
    """The agent and its mail. Messages up to `read` have arrived, up to `sent` are on their way, the rest wait."""

    state: AgentState = "off"
    since: float = 0
    launch: Launch | None = None
    hooks: bool = True
    queued: int = 0
    sent: int = 0
    read: int = 0
    resends: int = 0
    held: str = ""  # Why mail cannot go in, or what the agent is blocked on.
    crashes: int = 0
    errors: int = 0
    reminders: int = 0
    stalls: int = 0
    trouble: str = ""  # What the agent is backing off from.


class Spending(Part):
    agent: Usage = Usage()  # As its harness last reported.
    by_node: dict[str, Usage] = {}
    forgiven: int = 0  # Tokens that a person has let pass.
    day_waived: int = 0  # The day on which a person let this item pass the daily ceiling.
    turns_alone: int = 0
    bot_turns: int = 0

    @property
    def total(self) -> Usage:
        return sum(self.by_node.values(), Usage())


class LinkedPull(Part):
    pull: Pull
    linked_by: Literal["created", "keyword", "link-pr", "self"]
    local_branch: str = ""  # Empty for someone else's branch.
    pushed: str = ""  # The last commit that the checkout and the remote agreed on.
    former_heads: list[str] = []  # A late read may still show one of these.
    head_since: float = 0
    briefed: bool = False
    reported: str = ""  # The last trouble that was passed on, so that it is passed on once.
    failed_commits: int = 0
    delegated: Literal["", "working", "done"] = ""


class Judging(Part):
    """A claim, or the daemon's own second look, on its way to a verdict."""

    round: int
    node: str
    began: float
    claims: list[Claim] = []


class Gate(Part):
    """What people are being asked to approve."""

    node: str
    version: int
    opened: float = 0  # Zero until its commits are published.
    heads: list[str] = []  # The checkouts' commits that were judged.
    commits: dict[str, str] = {}  # By pull request.
    documents: dict[str, str] = {}  # Hashes by path.
    digests: dict[str, str] = {}
    branches: list[Branch] = []
    summary: str = ""
    stat: str = ""
    text: str = ""
    shown: dict[str, Moment] = {}  # By surface.
    early: list[Said] = []  # Approvals that wait to be compared with `shown`.
    votes: list[Approval] = []
    hinted: bool = False


class Landing(Part):
    """Approved commits on their way to being merged."""

    commits: dict[str, str]
    approver: str
    step: Literal["checking", "updating", "merging", "enqueued", "waiting", "refused", "manual"] = "checking"
    detail: str = ""


class Critique(Part):
    node: str
    rounds: int = 0
    running: bool = True
    findings: tuple[Finding, ...] = ()
    head: str = ""  # The commit that the last round was asked about.


class Selecting(Part):
    version: int
    ticks: dict[str, bool] = {}  # Changes made in chat.
    execute: Said | None = None  # Waits for the checklist to be read.


class Escalation(Part):
    node: str
    cause: str
    over_findings: bool = False


class Closing(Part):
    """A close that waits for the agent's summary."""

    event: Closed
    since: float


class Standing(Part):
    """Whom the item waits for, in the words of every board."""

    waits_for: WaitsFor = "daemon"
    reason: str = ""
    next_command: str = ""
    since: float = 0


class Item(Part):
    ref: str
    created: float
    verb: Literal["do", "start", "review", "contribute", "delegate"]
    goal: str = ""
    started_by: str = ""
    parent: str = ""
    ticket: Ticket | None = None
    standing: Standing = field(default_factory=Standing)
    status_shown: str = ""
    deadlines: dict[str, float] = {}
    counter: int = 0  # Numbers gates, prompts and judgings, so that no two share a version.
    paused: str = ""  # The reason.
    commands_run: list[str] = []

    graph: str = ""  # The digest of the graph that it started with.
    loop: str = ""
    node: str = ""
    selecting: Selecting | None = None
    selections: Selections = field(default_factory=Selections)
    transitions: list[Transition] = []
    approvals: list[Approval] = []
    test_runs: tuple[CommandRun, ...] = ()
    blocks: int = 0
    judging: Judging | None = None
    gates_opened: int = 0
    gate: Gate | None = None
    landing: Landing | None = None
    critique: Critique | None = None
    critic_reports: dict[str, str] = {}
    escalation: Escalation | None = None
    question: str = ""
    prompts: dict[int, PermissionAsked] = {}
    summarised: bool = False
    completed_at: float = 0

    checkouts: tuple[Checkout, ...] = ()
    workspace: Literal["none", "preparing", "ready", "retiring", "kept"] = "none"
    paths: tuple[str, ...] = ()
    worker: str = ""
    epoch: int = 1  # Raising it kills the agent's token.
    session: Session = field(default_factory=Session)
    spending: Spending = field(default_factory=Spending)
    pulls: list[LinkedPull] = []
    threads: dict[str, str] = {}  # The pull request of each inline thread that the agent has heard from.

    room: Room | None = None
    roster: list[str] = []

    closing: Closing | None = None
    closed_at: float = 0  # By the tracker's clock, as is `reopened_at`.
    reopened_at: float = 0
    ended: Ended | None = None
    teardown: list[Literal["stop", "save", "remove", "sweep"]] = []
    saved: tuple[Saved, ...] = ()
    unsaved: str = ""  # Why a checkout could not be saved, and so is still there.
    swept: bool = False

    @property
    def title(self) -> str:
        return self.ticket.title if self.ticket else self.goal

    @property
    def site(self) -> Site:
        return Site(self.ref, self.checkouts, self.worker)

    @property
    def open_pulls(self) -> list[LinkedPull]:
        return [linked for linked in self.pulls if linked.pull.state == "open"]

    def linked(self, ref: str) -> LinkedPull | None:
        return next((linked for linked in self.pulls if linked.pull.ref == ref), None)

    def next_version(self) -> int:
        self.counter += 1
        return self.counter
