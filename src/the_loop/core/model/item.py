"""A work item: all that the daemon knows of one ticket."""

from typing import Literal

from msgspec import Struct, field

from the_loop.core.model.background import Background
from the_loop.core.model.events import Claim, Closed, CommentReceived
from the_loop.core.model.merge import Approved, Conflict, Hold, MergeWork
from the_loop.core.model.proof import Fact, LastAnswer, Proof
from the_loop.core.model.values import (
    Branch,
    Checkout,
    CheckoutState,
    CommandRun,
    FailedCheck,
    Finding,
    Launch,
    Moment,
    Origin,
    Pull,
    Repo,
    Room,
    Saved,
    Site,
    Surface,
    Ticket,
    Usage,
)
from the_loop.process.selection import Options
from the_loop.process.state import Approval, Ended, Selections, Transition

# A `placed` agent has its place, and starts once its checkout is ready and there is something to tell it.
AgentState = Literal["off", "queued", "placed", "starting", "idle", "busy", "blocked", "stopping"]
BlockerState = Literal["unread", "open", "done", "cancelled", "unknown"]
Teardown = Literal["stop", "save", "remove", "sweep"]
WaitsFor = Literal["person", "agent", "checks", "place", "daemon", "nobody"]


class Part(Struct, omit_defaults=True):
    pass


class AgentSession(Part):
    """The agent and its mail. Messages up to `read` have arrived, up to `sent` are on their way, the rest wait."""

    state: AgentState = "off"
    since: float = 0
    launch: Launch | None = None
    started: float = 0
    hooks: bool = True
    queued: int = 0
    sent: int = 0
    read: int = 0
    dropped: list[tuple[int, int]] = []  # The first and last of the messages that an earlier run ended without.
    handing: bool = False  # The host has not yet answered for the last handover.
    resends: int = 0
    held: str = ""  # Why mail cannot go in, or what the agent is blocked on.
    crashes: int = 0
    errors: int = 0
    reminders: int = 0
    reminded_at: float = 0
    stalls: int = 0
    trouble: str = ""  # What the agent is backing off from.
    trouble_output: str = ""  # What it showed when it last crashed, met an error or was blocked.
    limit_lifts: float = 0  # When the usage limit that people were last told of ends.
    silent: bool = False  # It has no hooks and has long shown nothing new, so it may have given up.
    launched: bool = False  # The host has confirmed that this generation started.
    epoch: int = 1  # Raising it kills the agent's token.
    prompts: "dict[int, Prompt]" = {}
    granted: "list[Prompt]" = []  # Allowed after their agent was parked; each passes once.

    @property
    def live(self) -> bool:
        """It has been told to start, and not yet to stop."""
        return self.state in ("starting", "idle", "busy", "blocked")

    @property
    def running(self) -> bool:
        return self.launched and self.live

    @property
    def has_unread(self) -> bool:
        return self.read < self.queued


class Spending(Part):
    agent: Usage = Usage()  # As its host last reported it, over all the item's runs.
    by_node: dict[str, Usage] = {}  # Earlier runs' too.
    read_at: float = 0
    forgiven: int = 0  # Tokens that a person has let pass.
    day_waived: int = 0  # The day on which a person let this item pass the daily ceiling.
    turns_alone: int = 0
    remarks: int = 0
    bot_turns: int = 0
    spoke: bool = False  # Whether we have posted or pushed since a bot last did.

    @property
    def total(self) -> Usage:
        return sum(self.by_node.values(), Usage())


class Reruns(Part):
    commit: str
    checks: list[FailedCheck] = []  # The failures that have had theirs.
    wanted: bool = False  # The agent has asked, and other checks still run.


class LinkedPull(Part):
    pull: Pull
    linked_by: Literal["created", "keyword", "link-pr", "self"]
    local_branch: str = ""  # Empty for someone else's branch.
    pushed: str = ""  # The last commit that the checkout and the remote agreed on.
    former_heads: list[str] = []  # A late read may still show one of these.
    head_since: float = 0
    shown_bases: dict[str, str] = {}  # By commit: its base's, when a request first showed it.
    doubted: bool = False  # The last read showed a former head, and another has been asked for.
    closed_at: float = 0
    reopened_at: float = 0
    own_title: str = ""  # The last that the daemon gave it.
    reruns: Reruns | None = None
    held_as_draft: bool = False  # The agent is done with it, and the repository wants a draft until it is reviewed.
    offered: bool = False
    briefed: bool = False
    briefing: str = ""  # Its opening.
    briefing_url: str = ""
    reported: str = ""  # The last trouble that was passed on, so that it is passed on once.
    closing_commit: str = ""  # The last commit that was found to close the ticket too early.
    had_checks: bool = False
    failed_commits: int = 0
    repo: Repo | None = None  # Where the item has no checkout of it.
    conflict: Conflict | None = None
    broke_base: str = ""  # The commit that failed the tests once it was merged with its base.
    restores: tuple[str, ...] = ()  # Commits that its base has dropped, for the next request to show.
    rewritten_base: str = ""  # The base's commit when that was found.
    delegated: Literal["", "working", "done"] = ""


class PendingCheck(Part):
    """A claim, or the daemon's own second look, on its way to a verdict."""

    round: int
    began: float
    claims: list[Claim] = []
    summary: str = ""
    destination: str = ""  # Set once the work has passed, while it is being published.
    documents: dict[str, str] = {}
    digests: dict[str, str] = {}
    branches: list[Branch] = []
    states: tuple[CheckoutState, ...] = ()
    notes: list[str] = []  # For the request that it leads to.
    passed: list[str] = []  # The nodes that its claims have passed on the way here.
    goes_on: bool = False  # They are to be judged at `destination` too.
    ahead: list[str] = []  # If not, what `destination` plainly lacks.


class Gate(Part):
    """What people are being asked to approve."""

    node: str
    version: int
    opened: float
    branches: list[Branch] = []  # The checkouts' branches as they were judged and pushed.
    commits: dict[str, str] = {}  # By pull request.
    documents: dict[str, str] = {}  # Hashes by path.
    text: str = ""
    first: bool = False  # No earlier request of this item exists that an approval could have been meant for.
    shown: dict[str, Moment] = {}  # By surface.
    ahead: dict[str, float] = {}  # By surface: its clock is at least this far ahead of ours.
    early: list[CommentReceived] = []  # Approvals that wait to be compared with `shown`.
    votes: list[Approval] = []
    ballots: dict[str, CommentReceived] = {}  # What cast each vote.
    bases: dict[str, str] = {}  # By pull request: its base's commit when people were asked.
    proven: list[str] = []  # Commits that hold that base, and passed their tests.
    moved: list[str] = []  # Pull requests whose base is known to have moved since.
    holds: dict[str, Hold] = {}  # By who spoke.
    writers: dict[str, bool | None] = {}  # Whether those who are not listed may write; None until that is read.
    waived: list[str] = []
    approved: Approved | None = None
    verdict: str = ""  # As the request shows it.
    proofs: dict[str, Proof] = {}  # By pull request.
    answers: list[LastAnswer] = []  # To earlier requests at this gate.
    facts: list[Fact] = []
    prose: str = ""  # `text` without the facts. Empty in a request that was made before there were any.
    outdated: bool = False  # The facts have changed since the request was last posted.

    @property
    def tag(self) -> str:
        return f"gate-{self.version}"

    @property
    def shown_text(self) -> str:
        """What is known not to merge is not called ready."""
        parts = self.text.split("\n\n", 2)
        if self.verdict and not self.approved:
            parts[1:2] = ["This cannot merge as it stands, for the reasons at the end."]
        return "\n\n".join([*parts, self.verdict]).strip()


class Proving(Part):
    """What the daemon has seen of the work that last passed."""

    proofs: list[Proof] = []
    running: list[str] = []  # The keys of the comparisons that are under way.
    warned: list[str] = []  # The keys of those that the agent has heard of.


class Critique(Part):
    node: str
    rounds: int = 0
    running: bool = True
    spared: bool = False  # The change since its last look was small.
    findings: tuple[Finding, ...] = ()


class Prompt(Part):
    """The agent's request to use a tool. `request` is empty once the agent that asked is gone."""

    request: str
    tool: str
    detail: str
    asked: float
    shown: dict[str, float] = {}  # By surface, and by its clock.


class Hosts(Part):
    """The network hosts that the sandbox refused in this run, and what people said."""

    refused: list[str] = []
    announced: int = 0
    asked: dict[int, Prompt] = {}  # The host is its `detail`.
    granted: list[str] = []


class Selecting(Part):
    version: int
    options: Options  # As they were offered, whatever the config says later.
    ticks: dict[str, bool] = {}  # Changes made in chat.
    execute: Origin | None = None  # Waits, with `by` and `clause`, for the checklist to be read.
    by: str = ""
    clause: str = ""
    told_to_type: bool = False  # Ticks that did not count have been offered as words.

    @property
    def tag(self) -> str:
        return f"checklist-{self.version}"


class Escalation(Part):
    node: str
    cause: str
    over_findings: bool = False
    in_setup: bool = False


class ResumePrompt(Part):
    """The message that offers to resume a paused or escalated item."""

    version: int
    text: str
    detail: str = ""  # The output or the findings behind it, as Markdown.

    @property
    def tag(self) -> str:
        return f"halt-{self.version}"


class WorkerAssignment(Part):
    """The item's time on fleet workers."""

    unreachable: bool = False
    finished: int = 0  # The last message whose turn has ended.
    covered: int = 0  # The last one whose turn is in a checkpoint.
    checkpointed_at: float = 0
    last: str = ""  # The worker that it left, until another takes it.
    awaited: bool = False  # It goes on only once `last` has handed its work over.
    generation: int = 0  # Of the last agent that was left behind.
    # Workers that have yet to let it go, and the commits that it left with; None if it had no checkout there.
    fenced: dict[str, list[str] | None] = {}
    # Work that the item went on without, by the worker that handed it in late, or by commit if a new run left it.
    late: dict[str, tuple[Saved, ...]] = {}


class Status(Part):
    """Whom the item waits for, in the words of every board."""

    waits_for: WaitsFor = "daemon"
    reason: str = ""
    next_command: str = ""
    since: float = 0
    interrupted: "Status | None" = None  # By a pause, after which that wait goes on.


class Backlog(Part):
    """What a run waits for before its agent's first turn."""

    since: float
    marked: bool = False  # A label or an assignment started it, so the removal of that takes it out.
    blockers: dict[str, BlockerState] = {}  # As their services last showed them.
    waits_for: list[str] = []
    waived: list[str] = []
    trouble: str = ""


class PhaseClock(Part):
    """The visit to the current node. What is neither `for_people` nor `queued` was work."""

    started: float
    read: float
    for_people: float = 0
    queued: float = 0
    counted: bool = False  # An ending has counted this visit already.


class Run(Part):
    """One walk through a graph. The rest of an item, its work and its numbering above all, outlives a run."""

    verb: str = ""
    goal: str = ""
    started_by: str = ""
    parent: str = ""
    graph: str = ""  # The digest of the graph that it started with.
    loop: str = ""
    node: str = ""
    node_since: float = 0
    clock: PhaseClock | None = None
    selecting: Selecting | None = None
    selections: Selections = field(default_factory=Selections)
    transitions: list[Transition] = []
    approvals: list[Approval] = []
    approval_notes: list[str] = []  # For the agent, with its next assignment.
    test_runs: tuple[CommandRun, ...] = ()
    proving: Proving = field(default_factory=Proving)
    summary: str = ""
    return_to: dict[str, str] = {}  # By gate: where the item was when that gate's approval became void.
    blocks: int = 0
    pending_check: PendingCheck | None = None
    critique: Critique | None = None
    critic_reports: dict[str, str] = {}
    criticised: dict[str, dict[str, str]] = {}  # By node and repository: the commit that last got past its critic.
    escalation: Escalation | None = None
    question: str = ""
    question_version: int = 0
    summarised: bool = False
    closing_words: str = ""  # All that the agent posted once the work was done. They outlive the log.
    completed_at: float = 0
    pulls: list[LinkedPull] = []
    wordings: dict[str, str] = {}  # By branch: a digest of what the agent last asked its pull request to say.
    backlog: Backlog | None = None
    spared_by_pause: str = ""  # The pause of all work from which it alone was resumed.
    awaits_delegates: bool = False
    hosts: Hosts = field(default_factory=Hosts)
    spending: Spending = field(default_factory=Spending)


class Pause(Part):
    """Nothing is delivered, judged or merged until a person resumes the item."""

    kind: Literal["person", "budget", "trouble", "reopened", "all", "fault"]
    cause: str
    deadlines: dict[str, float] = {}  # Set aside by a fault, since the rule of one may be what failed.


class Over(Part, tag="ended"):
    record: Ended
    at: float


class Starting(Part, tag="starting"):
    """A run has been asked for, and has not yet entered its graph."""

    said: CommentReceived | None = None  # Answered once it has.
    previous: tuple[Run, Over] | None = None  # Comes back if it never does.


class Running(Part, tag="running"):
    pass


class Closing(Part, tag="closing"):
    """The ticket has closed, and the ending waits for news of a merge or for the agent's summary."""

    event: Closed
    since: float
    asking: list[str] = []  # Pull requests whose merge the close may have overtaken.
    held: bool = False
    starting: Starting | None = None  # The start that it overtook.


Lifecycle = Starting | Running | Closing | Over


class Workspace(Part):
    """The item's checkouts, where they are, and what has been saved of them."""

    state: Literal["none", "preparing", "ready", "kept"] = "none"
    checkouts: tuple[Checkout, ...] = ()
    paths: tuple[str, ...] = ()
    starts_afresh: bool = False  # The next checkout is not made from `saved`.
    pushes: list[str] = []  # The agent's requests that wait for the host.
    worker: str = ""
    assignment: WorkerAssignment = field(default_factory=WorkerAssignment)
    teardown: list[Teardown] = []
    tearing: bool = False  # The first step of `teardown` is under way.
    saved: tuple[Saved, ...] = ()
    unsaved: str = ""  # Why a checkout could not be saved, and so is still there.
    swept: bool = True
    missing: tuple[str, ...] = ()  # What the checkouts lack, as people were last told.


class ReviewHistory(Part):
    """What earlier requests leave behind, so that a late answer to one is not taken for an answer to the next."""

    gates_opened: int = 0
    answers: list[LastAnswer] = []  # One for each person and gate, the latest last.
    gate_closed_at: float = 0
    dismissed: list[str] = []  # The latest dismissed reviews, by URL, since one's approval may still be on its way.


class Conversation(Part):
    commands_run: list[str] = []
    threads: dict[str, str] = {}  # The pull request of each inline thread that the agent has heard from.
    heard: dict[str, int] = {}  # By a comment in one of those: the message that carried it.
    resolved: list[str] = []  # Those that the agent has resolved, by the forge's name for them.
    room: Room | None = None
    in_chat: bool = False
    roster: list[str] = []


class TicketState(Part):
    """Times are by the tracker's clock."""

    is_closed: bool = False
    closed_at: float = 0
    reopened_at: float = 0


class Item(Part):
    ref: str
    created: float
    ticket: Ticket | None = None
    ticket_state: TicketState = field(default_factory=TicketState)
    life: Lifecycle = field(default_factory=Starting)
    pause: Pause | None = None
    resume_prompt: ResumePrompt | None = None
    run: Run = field(default_factory=Run)
    workspace: Workspace = field(default_factory=Workspace)
    agent: AgentSession = field(default_factory=AgentSession)
    gate: Gate | None = None
    review: ReviewHistory = field(default_factory=ReviewHistory)
    merge: MergeWork = field(default_factory=MergeWork)
    conversation: Conversation = field(default_factory=Conversation)
    background: Background = field(default_factory=Background)
    status: Status = field(default_factory=Status)
    status_shown: str = ""
    deadlines: dict[str, float] = {}
    counter: int = 0  # Numbers gates, prompts and checks, so that no two share a version.

    @property
    def starting(self) -> Starting | None:
        life = self.life.starting if isinstance(self.life, Closing) else self.life
        return life if isinstance(life, Starting) else None

    @property
    def closing(self) -> Closing | None:
        return self.life if isinstance(self.life, Closing) else None

    @property
    def ended(self) -> Ended | None:
        return self.life.record if isinstance(self.life, Over) else None

    @property
    def ended_at(self) -> float | None:
        return self.life.at if isinstance(self.life, Over) else None

    @property
    def paused(self) -> str:
        """Why, if it is."""
        return self.pause.cause if self.pause else ""

    @property
    def node(self) -> str:
        return self.run.node

    @property
    def approved(self) -> Approved | None:
        return self.gate.approved if self.gate else None

    @property
    def pulls(self) -> list[LinkedPull]:
        return self.run.pulls

    @property
    def title(self) -> str:
        return self.ticket.title if self.ticket else self.run.goal

    @property
    def summary(self) -> str:
        return self.run.closing_words or self.run.summary

    @property
    def is_pull(self) -> bool:
        """Whether the ticket is itself a pull request."""
        return self.ticket is not None and self.ticket.pull is not None

    def needs_host(self, host: str) -> bool:
        """Whether the item stands still, as far as can be told for want of this host."""
        return self.run.escalation.in_setup if self.run.escalation else host in self.run.question.lower()

    @property
    def needed_host(self) -> int | None:
        """The number of the request for such a host."""
        return next((number for number, one in self.run.hosts.asked.items() if self.needs_host(one.detail)), None)

    @property
    def requests(self) -> dict[int, Prompt]:
        """All that `allow` and `deny` can answer."""
        return self.agent.prompts | self.run.hosts.asked

    @property
    def site(self) -> Site:
        return Site(self.ref, self.workspace.checkouts, self.workspace.worker, (), tuple(self.run.hosts.granted))

    @property
    def open_pulls(self) -> list[LinkedPull]:
        return [linked for linked in self.pulls if linked.pull.state == "open"]

    @property
    def next_pull(self) -> LinkedPull | None:
        """Pull requests merge in the order that they were linked."""
        return next(iter(self.open_pulls), None)

    @property
    def merged(self) -> bool:
        return any(linked.pull.state == "merged" for linked in self.pulls)

    def linked(self, ref: str) -> LinkedPull | None:
        return next((linked for linked in self.pulls if linked.pull.ref.lower() == ref.lower()), None)

    def approving(self, surface: Surface, reviews: bool = False) -> list[CommentReceived]:
        """The gate's approvals that their authors could delete there, as they cannot a press."""
        cast = self.gate.ballots.values() if self.gate else ()
        kinds = ("comment", "inline", "review") if reviews else ("comment", "inline")
        return [said for said in cast if said.origin.surface == surface and said.origin.kind in kinds]

    def fate_of(self, message: int) -> str:
        session = self.agent
        dropped = any(first <= message <= last for first, last in session.dropped)
        if message <= session.read and not dropped:
            return "read" if session.hooks else "sent"
        if self.ended or dropped:
            return "not delivered: the item ended first"
        if message <= session.sent:
            return "sent, not yet confirmed"
        return f"waiting: {self.paused or session.held or self.status.reason}"

    def next_version(self) -> int:
        self.counter += 1
        return self.counter
