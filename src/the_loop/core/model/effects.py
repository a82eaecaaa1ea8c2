"""Everything that the rules can ask for. Each effect is safe to repeat, and names the event that it yields."""

from typing import ClassVar, Literal

from msgspec import Struct

from the_loop.core.model import refs
from the_loop.core.model.background import Attachment, Download
from the_loop.core.model.diff import DiffQuery
from the_loop.core.model.events import CommentReceived, CreatePull, PushPull
from the_loop.core.model.proof import Scope, ScopeQuery
from the_loop.core.model.services import SERVICES
from the_loop.core.model.values import (
    Actor,
    Branch,
    Change,
    Command,
    CommandRun,
    FailedCheck,
    Launch,
    MergeMethod,
    Origin,
    Repo,
    Room,
    Saved,
    Site,
    Stage,
)
from the_loop.process.selection import Row

Lane = Literal["agent", "workspace", "queue", "proof", "tracker", "status", "reactions", "reading", "files", "chat"]
Mark = Literal["seen", "done", "refused"]
MERGE_SLOT = "merge"


class Effect(Struct, frozen=True, omit_defaults=True, tag=True):
    """One item's effects run in order within a lane, and lanes never wait for each other."""

    lane: ClassVar[Lane]

    @property
    def slot(self) -> str | None:
        """A queued effect is dropped when a later one of its item has the same slot."""
        return None


# The host.


class HostEffect(Effect, frozen=True):
    lane: ClassVar[Lane] = "workspace"
    site: Site


class ReadGraphs(HostEffect, frozen=True):
    """Fetch the first repository and read `.the-loop/graphs/` on its base branch. Yields `GraphsRead`."""


class Prepare(HostEffect, frozen=True):
    """Make each missing checkout, from `restore` where that holds its work, and set it up. Yields `Prepared`."""

    setup: tuple[Command, ...] = ()
    restore: tuple[Saved, ...] = ()


class Inspect(HostEffect, frozen=True):
    """Judge the checkouts as they stand. Yields `Inspected`.

    In order: fast-forward each of `catch_up` to its remote branch, commit the agent's edits under `spec_dir`,
    read the state, and run the commands. They are left out if a checkout is dirty, or if every checkout's HEAD
    is among `settled`.
    """

    round: int
    spec_dir: str = ""
    commands: tuple[Command, ...] = ()
    catch_up: tuple[Branch, ...] = ()
    settled: tuple[str, ...] = ()
    tested: tuple[str, ...] = ()  # Commits that need no run in a copy.
    passed: tuple[CommandRun, ...] = ()  # A test that has passed on a tree is reported again, and not run again.
    scopes: tuple[ScopeQuery, ...] = ()
    since: dict[str, str] = {}  # By repository: the commit from which to count changed lines.
    proofs: tuple[str, ...] = ()  # Documents that may name only tests that exist.


class ReadScope(HostEffect, frozen=True):
    """Fetch a pull request that is not the agent's, and read what it changes. Yields `ScopeRead`."""

    query: ScopeQuery
    change: Change


class CompareTests(HostEffect, frozen=True):
    """Run the command on the change's base with only its test files. Nothing waits for it. Yields `TestsCompared`."""

    lane: ClassVar[Lane] = "proof"
    scope: Scope
    command: Command
    test_files: tuple[str, ...] = ()
    setups: dict[str, str] = {}  # By repository.


class Export(HostEffect, frozen=True):
    """Write the daemon's files, by path, into the first checkout. They never count as the agent's work."""

    files: dict[str, str]

    @property
    def slot(self) -> str:
        return "export"


class Publish(HostEffect, frozen=True):
    """Push exactly the commits given, with `exports` committed on top of the first. Yields `Published`."""

    round: int
    branches: tuple[Branch, ...]
    exports: dict[str, str] = {}
    scopes: tuple[ScopeQuery, ...] = ()


class Push(HostEffect, frozen=True):
    """Push the agent's branch to `refs.remote_branch`, never over a commit of someone else's. Yields `Pushed`."""

    verb: CreatePull | PushPull


class UpdateBranch(HostEffect, frozen=True):
    """Merge the base into the branch's `head` in the mirror, and push that. Yields `BranchUpdated`."""

    ref: str
    branch: Branch


class QueueEffect(HostEffect, frozen=True):
    """Work for the merge queue of `repo.base`. It needs none of the item's checkouts, and waits for none."""

    lane: ClassVar[Lane] = "queue"
    repo: Repo
    changes: tuple[Change, ...]


class CombineChanges(QueueEffect, frozen=True):
    """Fetch, and merge the changes into the base in order, moving no branch. Yields `Combined`.

    The item's checkout, if it has one, then has this base as its `origin/`, for the agent to merge from.
    """

    shown_base: str = ""  # The base's commit when people were asked about the first change.
    shown_head: str = ""  # That change's commit then, if the daemon has merged the base into it since.


class TestCombined(QueueEffect, frozen=True):
    """Run the command on `base` with the changes merged in. Yields `CombinedTested`."""

    base: str  # The base branch as it is now, if empty.
    command: Command


class FetchRemote(HostEffect, frozen=True):
    """Bring `origin/*` of each checkout up to date, so that the agent can merge from it."""


class RunCritic(HostEffect, frozen=True):
    """Run a one-shot agent in a throw-away copy of the checkouts. Yields `CriticReported`."""

    node: str
    harness: str
    model: str
    prompt: str
    tests: tuple[Command, ...] = ()  # By repository, with its set-up. The line may be empty.


class Retire(HostEffect, frozen=True):
    """Save each checkout's work to a ref, list the evidence, and only then remove what is asked. Yields `Retired`."""

    spec_dir: str
    remove: bool


class Checkpoint(HostEffect, frozen=True):
    """Save the work as it stands, answering messages up to `through`, and disturb nothing. Yields `Checkpointed`."""

    through: int = 0

    @property
    def slot(self) -> str:
        return "checkpoint"


class Evict(HostEffect, frozen=True):
    """On a worker that the item has left: stop the agent, save the work, remove the rest. Yields `Evicted`."""

    spec_dir: str
    launch: Launch | None

    @property
    def lane(self) -> str:  # type: ignore[override]
        """A worker that never returns must hold up nothing else."""
        return f"evict {self.site.worker}"


class AgentEffect(HostEffect, frozen=True):
    lane: ClassVar[Lane] = "agent"
    launch: Launch


class Handover(AgentEffect, frozen=True):
    """Carries messages `first` to `through`. The engine fills in `text`, and lowers `through` if they are long."""

    first: int
    through: int
    text: str = ""


class StartAgent(Handover, frozen=True):
    """Start the agent, or adopt this generation if it runs. Yields `AgentStarted`.

    `preamble` goes before the text when the conversation is a new one.
    """

    preamble: str = ""


class Deliver(Handover, frozen=True):
    """Submit the text whole and once; with `again`, even though it was sent before. Yields `Delivered`."""

    again: int = 0


class StopAgent(AgentEffect, frozen=True):
    """SIGTERM, then SIGKILL for its whole process group. The dead pane stays. Yields `AgentStopped`."""


class Probe(AgentEffect, frozen=True):
    """Yields `Probed`."""

    @property
    def slot(self) -> str:
        return "probe"


class Sweep(AgentEffect, frozen=True):
    """Remove a stopped agent's pane, caches and temporary files. Its transcript and conversation stay."""


class View(HostEffect, frozen=True):
    """Asked directly by a viewer. Yields `Shown`.

    `screen` gives the pane, or its saved transcript, under that name; `documents` gives the spec folder by path;
    `diff` gives the `Diff` that answers `query`, as JSON.
    `terminal` gives the `screen` in its colours and what came `earlier`; `conversation` gives a `Dialogue` as JSON.
    """

    what: Literal["screen", "terminal", "conversation", "documents", "picture", "diff"]
    spec_dir: str = ""
    commits: tuple[Branch, ...] = ()
    before: int = 0  # Where a page of the conversation ends.
    query: DiffQuery | None = None
    path: str = ""  # Of the `picture`, which is given in Base64.


# The tracker.


class TrackerEffect(Effect, frozen=True):
    track: ClassVar[Lane] = "tracker"
    ref: str  # The issue or pull request that it acts on.

    @property
    def service(self) -> str:
        return refs.service_of(self.ref)

    @property
    def lane(self) -> str:  # type: ignore[override]
        """Each service has lanes of its own, so that an outage of one holds up nothing on another."""
        return refs.project(self.service, self.track) if SERVICES[self.service].can.hosted else self.track


class ReadTicket(TrackerEffect, frozen=True):
    """Read the ticket as it stood at `as_of`, when a person vouched for it. Yields `TicketRead`."""

    as_of: float
    repo: str = ""  # Where it is to be worked, if its ref does not say.
    start: CommentReceived | None = None  # What was said before this is read too.


class ReadOtherTicket(TrackerEffect, frozen=True):
    """With its discussion, for an agent that asks. Yields `OtherTicketRead`."""

    track: ClassVar[Lane] = "reading"
    request: str


class ReadBlocker(TrackerEffect, frozen=True):
    """Yields `BlockerSeen`."""


class ReadRepos(TrackerEffect, frozen=True):
    """Yields `ReposRead`."""

    names: tuple[str, ...]

    @property
    def service(self) -> str:
        return refs.service_of(self.names[0] if self.names else self.ref)


class OpenTicket(TrackerEffect, frozen=True):
    """`ref` is a project with its service, such as `gitea:owner/repo`. Yields `TicketOpened`."""

    title: str
    body: str
    said: CommentReceived


class PostComment(TrackerEffect, frozen=True):
    """With a `tag`, a later comment of that tag edits this one, and the first yields `Posted`."""

    text: str
    tag: str = ""
    thread: str = ""  # Replies in this inline thread.
    of_agent: bool = False  # The agent wrote it, and has been told that it is posted.


class ReadChecklist(TrackerEffect, frozen=True):
    """Read the edit history of the comment with this tag. Yields `ChecklistRead`."""

    tag: str


class OpenPull(TrackerEffect, frozen=True):
    """Open a pull request for the ticket, or update the open one of this branch. Yields `PullOpened`.

    The ticket's closing keyword is in the title or body only if `closes` is set, whatever the agent wrote.
    """

    request: str
    repo: Repo
    branch: Branch
    title: str
    body: str
    closes: bool
    draft: bool = False
    last_title: str = ""  # If it has another by now, a person gave it that, and it stays.

    @property
    def service(self) -> str:
        return refs.service_of(self.repo.name)


class Reword(TrackerEffect, frozen=True):
    """Change the title or description, keeping our marker and the line that names the ticket. Yields `Reworded`."""

    request: str
    ticket: str
    branch: str
    title: str | None
    body: str | None
    closes: bool
    last_title: str  # As for `OpenPull`.


class PostReview(TrackerEffect, frozen=True):
    """Post one review of the commit, with no verdict. Findings that name lines of the diff go on those."""

    text: str
    commit: str


class MarkResolved(TrackerEffect, frozen=True):
    """Resolve a thread whose last word is ours. Yields `ThreadResolved`."""

    request: str
    thread: str
    heard: tuple[str, ...]  # A thread with any other comment of a person's stays open.
    resolved_before: tuple[str, ...]  # So does one of these, by its handle: a person has reopened it.


class RequestRerun(TrackerEffect, frozen=True):
    """Yields `RerunRequested`."""

    request: str  # Empty if the agent has had its answer.
    commit: str
    checks: tuple[FailedCheck, ...]


class OfferPull(TrackerEffect, frozen=True):
    """Make it ready for review, and request that of these people."""

    reviewers: tuple[str, ...]


class SetClosing(TrackerEffect, frozen=True):
    """Make the pull request's body close the ticket, or only mention it. The latter may yield `ClosesEarly`."""

    ticket: str
    closes: bool


class ReadPull(TrackerEffect, frozen=True):
    """Read the pull request and its checks. Yields `PullSeen`; with `proposed_by`, `PullProposed`."""

    proposed_by: CommentReceived | None = None
    enqueued: bool = False  # Also yield `MergeAnswered` if it has left the merge queue unmerged.

    @property
    def slot(self) -> str | None:
        return None if self.proposed_by else f"read {self.ref}"


class ReadReview(TrackerEffect, frozen=True):
    """Yields `ReviewRead`, with the review's `inline_texts` filled in."""

    said: CommentReceived


class ReadAccess(TrackerEffect, frozen=True):
    """Whether someone may write to the repository. Yields `AccessRead`; where the service will not say, they may."""

    actor: Actor


class SetGateStatus(TrackerEffect, frozen=True):
    """Set the `the-loop/gates` status of a commit."""

    commit: str
    passed: bool
    description: str


class Merge(TrackerEffect, frozen=True):
    """Merge exactly `branch.head`. Yields `MergeAnswered`, and for a local ticket that it closes, `Closed`."""

    repo: Repo
    branch: Branch
    title: str
    ticket: str
    closes: bool
    method: MergeMethod | None = None  # The first that the repository allows, if unset.
    base: str = ""  # If the base branch is at any other commit, nothing is merged and the answer is `base-moved`.
    along_with: tuple[str, ...] = ()  # Other items, whose people must be heard first too.
    without_chat: bool = False  # A person has waived the reading of chat.
    in_base: bool = False  # `base` holds all of the change already.

    @property
    def slot(self) -> str:
        return MERGE_SLOT


class LeaveQueue(TrackerEffect, frozen=True):
    """Take the pull request out of the merge queue, if it is there."""


class FindMerge(TrackerEffect, frozen=True):
    """For a local branch, of which nothing sends news. Yields `Closed` if a person has merged or deleted it."""

    repo: Repo
    branch: Branch


class CloseTicket(TrackerEffect, frozen=True):
    """Close as completed. Yields `Closed`."""


class ConfirmState(TrackerEffect, frozen=True):
    """Yields a confirmed `Closed` or `Reopened`, whichever is true now."""


class ShowStatus(TrackerEffect, frozen=True):
    """Keep the one status comment, and `label` as the only `loop:` label of the ticket and its pull requests."""

    track: ClassVar[Lane] = "status"
    text: str
    label: str
    pulls: tuple[str, ...] = ()  # On the same service as `ref`.
    stage: Stage = ""

    @property
    def slot(self) -> str:
        return self.lane


class React(TrackerEffect, frozen=True):
    track: ClassVar[Lane] = "reactions"
    origin: Origin
    mark: Mark


# An item's files, on the daemon's machine.


class FetchFiles(Effect, frozen=True):
    """Write the texts, by name, and download what is wanted, numbered from `first`. Yields `FilesFetched`."""

    lane: ClassVar[Lane] = "files"
    first: int
    wanted: tuple[Attachment, ...]
    beyond: tuple[Download, ...] = ()  # Past a limit, and reported with the rest.
    origin: Origin | None = None
    texts: dict[str, str] = {}


class DropFiles(Effect, frozen=True):
    lane: ClassVar[Lane] = "files"


# Chat.


class ChatEffect(Effect, frozen=True):
    lane: ClassVar[Lane] = "chat"


class Button(Struct, frozen=True):
    """Pressing it says `says`, addressed to the-loop, for version `gate`. With `asks`, it collects a note first."""

    label: str
    says: str
    gate: int
    asks: str = ""


class ChatPost(ChatEffect, frozen=True):
    """Post Markdown in the item's room, or else in its thread.

    With a `tag`, a later post of that tag replaces this one, buttons and all, and the first yields `Posted`.
    """

    item: str
    text: str
    room: Room | None = None
    tag: str = ""
    buttons: tuple[Button, ...] = ()
    checklist: tuple[Row, ...] = ()
    move: bool = False  # The tag's earlier post is taken down, and this one is made afresh where the item now lives.


class ChatStatus(ChatEffect, frozen=True):
    """Keep the item's one status message, which is also the root of its thread."""

    item: str
    text: str
    room: Room | None = None


class ChatReply(ChatEffect, frozen=True):
    origin: Origin
    text: str


class ChatReact(ChatEffect, frozen=True):
    origin: Origin
    mark: Mark


class ChatAdopt(ChatEffect, frozen=True):
    """The thread where the item was asked for becomes the item's thread."""

    item: str
    origin: Origin


class JoinRoom(ChatEffect, frozen=True):
    """Find the channel by id or name and make sure that the bot is in it. Yields `RoomJoined`."""

    room: Room
    said: CommentReceived
