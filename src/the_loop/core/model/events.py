"""Everything that can happen to a work item. Every surface translates its input into these."""

from typing import Literal

from msgspec import Struct

from the_loop.core.model.background import Attachment, Discussion, Download
from the_loop.core.model.proof import Comparison, Scope
from the_loop.core.model.values import (
    Actor,
    Branch,
    Change,
    CheckoutState,
    CommandRun,
    Finding,
    Inline,
    Listen,
    Liveness,
    Moment,
    Origin,
    Pull,
    RefusedHost,
    Repo,
    Revision,
    Saved,
    Surface,
    Ticket,
    Usage,
    UsageLimit,
)

Verdict = Literal["", "approved", "changes_requested", "dismissed"]
Source = Literal["webhook", "poll", "daemon"]


class Event(Struct, frozen=True, omit_defaults=True, tag=True):
    """Stored under its class's name, so a class that is renamed keeps the old one as its `tag`."""


# What people do.


class CommentReceived(Event, frozen=True, tag="Said"):
    """A comment, review, chat message, button or command line. The rules remove what a reader cannot see."""

    actor: Actor
    origin: Origin
    text: str  # Markdown from a service; readable text from Slack, without the bot's mention.
    written: Moment  # When it was first written, even if this is an edit.
    addressed: bool = False  # Said to the-loop by a mention, a button or the CLI, so it needs no keyword.
    literal: bool = False  # For the agent, whatever it says.
    editor: Actor | None = None  # Set on an edit. An empty id means that the editor is not known.
    edited_at: float = 0  # By the same clock as `written`, where it is known.
    verdict: Verdict = ""  # A review's state.
    commit: str = ""  # The commit, or its prefix, that a review or an approval names.
    gate: int | None = None  # The version of the gate, prompt or question that this answers.
    aside: bool = False  # It is no answer to the agent's question, which stays open.
    inline: Inline | None = None
    ticket: Ticket | None = None  # A new local ticket comes with its first command.
    inline_texts: tuple[str, ...] | None = None  # An approving review's inline comments, once they have been read.
    files: tuple[Attachment, ...] = ()  # Those that come beside the text.


class Ticked(Event, frozen=True):
    """Checkboxes of the phase checklist were changed in chat."""

    actor: Actor
    origin: Origin
    ticks: dict[str, bool]


class Forced(Event, frozen=True):
    """An operator moves the item to a node."""

    actor: Actor
    origin: Origin
    node: str
    reason: str


class Ignored(Event, frozen=True):
    """An input that its adapter could make nothing of. It is kept for the record."""

    origin: Origin
    reason: str


# What happens on the tracker.


class Closed(Event, frozen=True):
    ref: str
    kind: Literal["issue", "pr"]
    at: float
    source: Source
    actor: str = ""
    merged: bool = False
    head: str = ""  # A pull request's last commit.
    state_reason: str = ""
    confirmed: bool = False  # The answer to `ConfirmState`: it is closed now, whatever the times say.


class Reopened(Event, frozen=True):
    ref: str
    at: float
    actor: str = ""
    confirmed: bool = False


class TicketGone(Event, frozen=True):
    """The issue was deleted, or transferred to the ref or URL given."""

    moved_to: str = ""


class TicketEdited(Event, frozen=True):
    editor: Actor
    title: str
    body: str


class FileAttached(Event, frozen=True):
    """To the ticket itself, at or before `at`."""

    file: Attachment
    at: float


class Unmarked(Event, frozen=True):
    """The label or the assignment that can start the ticket is gone."""


class TicketRanked(Event, frozen=True):
    priority: int
    blockers: tuple[str, ...]


class BlockerSeen(Event, frozen=True):
    ref: str
    state: Literal["open", "done", "cancelled", "unknown"]


class PullProposed(Event, frozen=True):
    """A pull request's body has a closing keyword for the ticket. `actor` is who wrote that body."""

    actor: Actor
    pull: Pull
    said: CommentReceived | None = None  # The `link-pr` that asked for it, if any.


class PullTouched(Event, frozen=True):
    """Something changed on a pull request or a commit's checks; the rules ask for a fresh read."""


class PullSeen(Event, frozen=True):
    pull: Pull


# What agents do. `request` is the key that their answer is filed under.


class Verb(Event, frozen=True):
    request: str


class Claim(Verb, frozen=True):
    node: str = ""
    summary: str = ""


class Remark(Verb, frozen=True):
    text: str
    reply_to: str = ""  # An inline thread's id.
    pull: str = ""  # Posts on this pull request of the item instead of the ticket.


class Question(Verb, frozen=True):
    text: str


class CreatePull(Verb, frozen=True):
    title: str
    body: str
    repo: str = ""
    branch: str = ""  # The checkout's current one if empty.


class PushPull(Verb, frozen=True):
    repo: str = ""
    branch: str = ""


class Brief(Verb, frozen=True):
    """The reviewer's briefing for one pull request, or for the only one."""

    text: str
    pull: str = ""


class EditPull(Verb, frozen=True):
    """What is None stays as it is."""

    title: str | None = None
    body: str | None = None
    pull: str = ""


class ResolveThread(Verb, frozen=True):
    thread: str
    text: str = ""  # Posted in it first.


class RerunChecks(Verb, frozen=True):
    pull: str = ""


class ShowTicket(Verb, frozen=True):
    ref: str = ""  # As it was typed: any ticket or pull request of the item's repositories. The item's own if empty.


class CloseOwnTicket(Verb, frozen=True):
    pass


class PermissionAsked(Verb, frozen=True):
    """Answered with `ok` for allow, and the reason for a denial, once a person has decided."""

    tool: str
    detail: str


class Signal(Event, frozen=True):
    """What an agent's hook, or its host, says of its state."""

    generation: int
    kind: Literal["ready", "busy", "idle", "blocked", "api-error", "rate-limited", "exited"]
    conversation: str = ""
    receipt: int = 0  # The last message of the prompt that was just submitted.
    detail: str = ""


# Results of effects.


class TicketRead(Event, frozen=True):
    ticket: Ticket
    discussion: Discussion = Discussion()


class OtherTicketRead(Event, frozen=True):
    request: str
    ref: str
    ticket: Ticket
    discussion: Discussion


class FilesFetched(Event, frozen=True):
    first: int
    downloads: tuple[Download, ...]
    origin: Origin | None = None


class ReposRead(Event, frozen=True):
    repos: tuple[Repo, ...]


class TicketWanted(Event, frozen=True):
    """The operator asks for a new ticket in the project that is the subject. `said` then starts it."""

    title: str
    body: str
    said: CommentReceived


class TicketOpened(Event, frozen=True):
    ref: str
    url: str
    said: CommentReceived


class Posted(Event, frozen=True):
    tag: str
    surface: Surface
    written: Moment
    url: str = ""


class ChecklistRead(Event, frozen=True):
    """The checklist as posted, then after each edit. Empty if it cannot be read."""

    revisions: tuple[Revision, ...]


class PullOpened(Event, frozen=True):
    request: str
    pull: Pull
    local_branch: str
    retitled: bool = False  # It kept the title that a person gave it.


class Reworded(Event, frozen=True):
    request: str
    ref: str
    title: str
    own_title: str
    retitled: bool = False  # It kept the title that a person gave it.


class ThreadResolved(Event, frozen=True):
    request: str
    handle: str
    url: str


class RerunRequested(Event, frozen=True):
    request: str
    ref: str
    commit: str
    started: tuple[str, ...]
    refused: dict[str, str]  # The reason, by the check's name.


class ClosesEarly(Event, frozen=True):
    """A commit's message has the ticket's closing keyword, in a pull request that is not the item's last."""

    ref: str
    commit: str


class MergeAnswered(Event, frozen=True):
    """`enqueued` is not a merge. `wait` is a refusal that may pass by itself, such as a dirty local checkout."""

    ref: str
    outcome: Literal[
        "merged", "enqueued", "dequeued", "head-moved", "base-moved", "behind", "conflicts", "wait", "refused", "unread"
    ]
    detail: str = ""
    surface: str = ""  # With `unread`: what could not be read, so that nothing was tried.
    briefly: bool = False  # With `wait`: the forge is only busy with it.


class ReviewRead(Event, frozen=True):
    said: CommentReceived


class AccessRead(Event, frozen=True):
    actor: Actor
    can_write: bool


class Combined(Event, frozen=True):
    """What the base branch would become. A change that conflicts, or is gone, has no tree and is left out."""

    base: str
    base_tree: str
    changes: tuple[Change, ...]
    trees: tuple[str, ...]  # After each change, with all those before it.
    conflicts: tuple[str, ...] = ()  # The paths at which the first change conflicts with the base.
    restored: tuple[str, ...] = ()  # Commits that the base has dropped and the first change holds, as `hash subject`.


class CombinedTested(Event, frozen=True):
    """`run.commit` is the base's commit, and `run.tree` the tree that was tested."""

    repo: Repo
    changes: tuple[Change, ...]
    run: CommandRun
    doubtful: bool = False  # The base alone failed, but not with dependencies that were installed for it.


class RoomJoined(Event, frozen=True):
    channel: str
    said: CommentReceived
    listen: Listen


class GraphsRead(Event, frozen=True):
    files: dict[str, str]  # Text by file name.


class Prepared(Event, frozen=True):
    paths: tuple[str, ...]  # One for each checkout.
    worker: str = ""
    failed_setup: CommandRun | None = None
    missing: tuple[str, ...] = ()  # A sentence for each part of the repositories that could not be fetched.


class Discarded(Event, frozen=True):
    """The operator gives up these commits of saved work. The answer says whether they may be deleted."""

    request: str
    commits: tuple[str, ...]


class Inspected(Event, frozen=True):
    round: int
    checkouts: tuple[CheckoutState, ...]
    files: dict[str, str]  # The Markdown files of the spec folder at HEAD, by path inside it.
    runs: tuple[CommandRun, ...] = ()
    problems: tuple[str, ...] = ()  # What kept a file from being read or a result from counting.
    scopes: tuple[Scope, ...] = ()
    changes_code: bool = False  # Something outside the spec folder differs from the base.
    lines_since: int | None = None  # Changed since `Inspect.since`, if they could be counted.


class ScopeRead(Event, frozen=True):
    pull: str
    scope: Scope


class TestsCompared(Event, frozen=True):
    key: str  # The scope's.
    comparison: Comparison


class Published(Event, frozen=True):
    """`moved` means that a branch was no longer at the judged commit, so nothing was done."""

    round: int
    branches: tuple[Branch, ...] = ()
    moved: bool = False
    scopes: tuple[Scope, ...] = ()  # Of the commits that are not the ones that were judged.


class Pushed(Event, frozen=True):
    verb: CreatePull | PushPull
    branch: Branch


class BranchUpdated(Event, frozen=True):
    """The daemon merged the base into `previous`. `head` is empty if that conflicted."""

    ref: str
    previous: str
    head: str


class CriticReported(Event, frozen=True):
    node: str
    findings: tuple[Finding, ...]
    usage: Usage = Usage()


class Retired(Event, frozen=True):
    saved: tuple[Saved, ...]
    evidence: tuple[str, ...] | None  # None if the listing could not be read.
    removed: bool


class AgentStarted(Event, frozen=True):
    """An agent with no hooks is ready at once, and its messages count as sent."""

    generation: int
    through: int
    hooks: bool
    conversation: str = ""
    resumed: bool = False


class Delivered(Event, frozen=True):
    """`held` means that no key was sent, and `detail` says why. `read` is a receipt from the agent's own API."""

    generation: int
    through: int
    outcome: Literal["sent", "read", "held", "dead"]
    detail: str = ""


class AgentStopped(Event, frozen=True):
    generation: int


class Probed(Event, frozen=True):
    generation: int
    liveness: Liveness
    usage: Usage | None = None  # The whole of the item's agent work so far, over all its conversations.
    quiet_seconds: float = 0  # Since the agent last made progress.
    missed: tuple[Signal, ...] = ()  # What its hooks could not report at the time, oldest first.
    screen_tail: str = ""  # The last lines of a dead pane.
    checkout_lost: bool = False
    usage_limit: UsageLimit | None = None
    ceiling: str = ""  # Why the host ended a dead agent.
    refused: tuple[RefusedHost, ...] = ()


class HostsRefused(Event, frozen=True):
    """What the sandbox refused while an effect ran. It follows the effect's own result."""

    refused: tuple[RefusedHost, ...]


class CeilingReached(Event, frozen=True):
    """The host ended a command that took too much of the machine. It follows the effect's own result."""

    cause: str


class Shown(Event, frozen=True):
    """The answer to a question that only a viewer asks. It never enters the inbox."""

    texts: dict[str, str]


# What happens in a fleet.


class Assigned(Event, frozen=True):
    """A worker with room has taken the item from the shared queue."""

    origin: Origin
    worker: str


class WorkerSeen(Event, frozen=True):
    worker: str
    reachable: bool


class Moved(Event, frozen=True):
    """An operator sends the item to another worker. `reachable` is said of the one that it is on."""

    actor: Actor
    origin: Origin
    reachable: bool


class Checkpointed(Event, frozen=True):
    worker: str
    through: int
    saved: tuple[Saved, ...]


class Evicted(Event, frozen=True):
    worker: str
    saved: tuple[Saved, ...]


# What the engine and other items say.


class EffectFailed(Event, frozen=True):
    effect: bytes  # As `core.codec` wrote it.
    reason: str


class EffectStalled(Event, frozen=True):
    """Work on a checkout or its remote has failed for this long, and is still being retried."""

    reason: str
    seconds: float


class CheckoutsMoved(Event, frozen=True):
    """With the state folder. What was installed in them may hold the old paths."""


class BaseRenamed(Event, frozen=True):
    """Comes before the result of whichever effect found it out."""

    repo: str
    old: str
    new: str


class RuleFailed(Event, frozen=True):
    """The rules could not handle one of the item's events, which has been set aside."""

    reason: str


class DeadlinePassed(Event, frozen=True):
    name: str


class SlotOffered(Event, frozen=True, tag="PlaceOffered"):
    """The item is first in line and an agent may start."""


class SlotNeeded(Event, frozen=True, tag="PlaceNeeded"):
    """Another item waits for the place that this item's idle agent holds."""


class QueueChanged(Event, frozen=True):
    """Another item has joined or left the merge queue that this one is in."""


class BlockerChanged(Event, frozen=True):
    """An item that blocks this one has begun, merged or ended."""


class AllPausedChanged(Event, frozen=True):
    pass


class Delegated(Event, frozen=True):
    """A parent item gives one of its pull requests an agent of its own."""

    parent: str
    ticket: Ticket
    harness: str
    model: str
    effort: str


class DelegateDone(Event, frozen=True):
    ref: str
    head: str


class ParentEnded(Event, frozen=True):
    pass


class Input(Struct, frozen=True):
    """An event on its way in. Two inputs with one key are the same input.

    `subject` finds the item: its own ref, one of its pull requests, `commit:SHA` or `slack:CHANNEL`.
    """

    key: str
    subject: str
    event: Event


class Answer(Struct, frozen=True):
    """What a caller of the API is told."""

    ok: bool
    text: str
    ref: str = ""
