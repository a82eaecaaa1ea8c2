"""Plain values that items, events and effects share. Times are seconds since the epoch."""

from typing import Literal

from msgspec import Struct

from the_loop.core.model import refs

Surface = str  # The name of a hosted service, `slack` or `operator`.
Liveness = Literal["alive", "dead", "unknown"]
Stage = Literal["", "working", "review", "done", "ended"]  # For tickets with states. `ended` is short of done.
Side = Literal["", "old", "new"]  # Of a diff.
Listen = Literal["mentions", "all"]
MergeMethod = Literal["squash", "merge", "rebase"]
# `behind` only where the repository requires an up-to-date branch.
Mergeable = Literal["unknown", "clean", "behind", "conflicts", "blocked"]
NORMAL_PRIORITY = 3


class Value(Struct, frozen=True, omit_defaults=True):
    pass


class Actor(Value, frozen=True):
    """Who did something: a login on a service, a Slack member id, or whoever holds the operator's token."""

    surface: Surface
    id: str
    bot: bool = False


class Origin(Value, frozen=True):
    """Where something was typed, so that it can be answered there."""

    surface: Surface
    place: str = ""  # The or pull request's ref, or the Slack channel's id.
    id: str = ""  # The comment's or review's id, the Slack `ts`, or the API request's key.
    kind: Literal["comment", "review", "inline", "button", "ticket"] = "comment"  # A label is the ticket's.
    thread: str = ""  # The Slack `thread_ts`, or the id of an inline thread's first comment.
    url: str = ""

    @property
    def on_service(self) -> bool:
        """Typed on the page of a ticket or a pull request, in Markdown."""
        return self.surface not in ("slack", "operator")


class Moment(Value, frozen=True, order=True):
    """When a surface says that something was written. Comment ids order one second's comments."""

    at: float
    order: int = 0


class Inline(Value, frozen=True):
    """Where in a diff a comment is. A range ends at `line`."""

    path: str
    line: int | None
    hunk: str
    first_line: int | None = None
    side: Side = ""
    first_side: Side = ""
    outdated: bool = False  # The lines are numbered as in an earlier commit.


class Repo(Value, frozen=True):
    name: str  # As configured, with its service: `owner/repo`, `gitea:owner/repo`, or a local absolute path.
    url: str  # What git clones. Never holds a credential.
    base: str  # The branch that pull requests target.
    web: str = ""  # Its page.


class FailedCheck(Value, frozen=True):
    name: str
    url: str = ""
    log_tail: str = ""
    required: bool = False  # The forge's rules are known to demand it.


class OpenCheck(Value, frozen=True):
    """A check with no result. `missing` has not reported, though it is required or the repository usually gets it."""

    name: str  # Empty where some check is missing and its name is not known.
    state: Literal["running", "needs-person", "missing"] = "running"
    url: str = ""
    required: bool = False


class Objection(Value, frozen=True):
    """A review that asks for changes, and that has been neither dismissed nor followed by its author's approval."""

    actor: Actor
    written: float
    url: str = ""


class Pull(Value, frozen=True):
    """A pull request as its tracker showed it. The `the-loop/gates` status is never among its checks."""

    ref: str
    url: str
    branch: str
    head: str
    base: str = ""
    title: str = ""
    author: str = ""
    state: Literal["open", "closed", "merged"] = "open"
    draft: bool = False
    fork: bool = False
    checks: Literal["unread", "none", "pending", "green", "failed"] = "unread"
    failed: tuple[FailedCheck, ...] = ()
    mergeable: Mergeable = "unknown"
    unfinished: tuple[OpenCheck, ...] = ()  # While `checks` is pending and this is empty, they cannot be read.
    objections: tuple[Objection, ...] = ()
    merge_queue: bool = False  # The base branch has a merge queue of the forge's own.
    base_commit: str = ""  # One that the base has been at. Some forges note it only when the pull request changes.


class Ticket(Value, frozen=True):
    """Title and body hold only what a reader of the page can see."""

    title: str
    body: str
    repo: Repo
    url: str = ""
    author: str = ""
    open: bool = True
    pull: Pull | None = None  # Set where the ticket is itself a pull request.
    test_command: str = ""  # A local ticket may bring its own, and its own set-up.
    setup_command: str = ""
    created: float = 0
    priority: int = NORMAL_PRIORITY  # From 1, urgent, to 5.
    blockers: tuple[str, ...] = ()  # By its service's own links.


class Conventions(Value, frozen=True):
    """How an item's commits and files fit its repository. They are fixed when a run starts."""

    spec_folder: str = "docs/specs"
    record_message: str = "docs: record the work"
    amends_record: bool = True
    trailers: tuple[str, ...] = ()
    sign_off: bool = False


class Checkout(Value, frozen=True):
    """One clone of one item. The host derives its path from the item and the repository's name."""

    repo: Repo
    branch: str
    source: str = ""  # The remote ref to start from, such as `refs/pull/7/head`; the base branch if empty.
    untrusted: bool = False  # A fork's code: its hooks and agent settings are never loaded.
    conventions: Conventions = Conventions()


class Site(Value, frozen=True):
    """Which item a host effect is for, and where that item lives. The first checkout is the agent's directory."""

    item: str
    checkouts: tuple[Checkout, ...]
    worker: str = ""
    listed_hosts: tuple[str, ...] = ()  # The `allowHosts` of its repositories.
    granted_hosts: tuple[str, ...] = ()  # Those that people have allowed when asked.

    @property
    def spec_dir(self) -> str:
        conventions = self.checkouts[0].conventions if self.checkouts else Conventions()
        return f"{conventions.spec_folder}/{refs.item_id(self.item)}"


class RefusedHost(Value, frozen=True):
    host: str
    private: bool = False  # Its address is, so only the config can allow it.
    unneeded: bool = False  # The agent's CLI tries it by itself, so nobody is asked about it.


class Launch(Value, frozen=True):
    """One start of an agent."""

    harness: str
    generation: int  # Counts the item's starts, so that word from an earlier process can be told apart.
    epoch: int  # Names the agent's token.
    nonce: str  # A delivery's last line carries it; see `core.envelope`.
    model: str = ""
    effort: str = ""
    conversation: str = ""  # Resumed if set.


class UsageLimit(Value, frozen=True):
    """A login's allowance is used up."""

    lifts: float
    met: bool  # By this agent. Otherwise another on the same login has reported it.


class Usage(Value, frozen=True):
    """Cache reads are counted apart, because they cost little and would swamp a budget."""

    tokens: int = 0
    cached: int = 0
    cost_usd: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.tokens + other.tokens, self.cached + other.cached, self.cost_usd + other.cost_usd)

    def beyond(self, earlier: "Usage") -> "Usage":
        return Usage(
            max(0, self.tokens - earlier.tokens),
            max(0, self.cached - earlier.cached),
            max(0.0, self.cost_usd - earlier.cost_usd),
        )


class Command(Value, frozen=True):
    repo: str
    line: str
    branch: str = ""  # Runs in a fresh copy of this local branch, after `setup`, unless the checkout is on it.
    setup: str = ""
    test: bool = False  # It sees the commit's files and installed dependencies, and nothing else.
    timeout: float = 3600
    kept_bytes: int = 8000  # Of the end of its output.


class CommandRun(Value, frozen=True):
    command: Command
    commit: str
    exit_code: int
    tail: str
    tree: str = ""
    cut_short: Literal["", "setup", "time", "ceiling"] = ""  # Why it did not come to its own end.


class CheckoutState(Value, frozen=True):
    repo: str
    branch: str  # Empty if HEAD is detached.
    head: str
    branches: dict[str, str]  # Every local branch's commit.
    changed: bool  # HEAD's tree differs from where it left the base, the exports aside.
    dirty: tuple[str, ...] = ()  # The first few edited or untracked paths.
    diverged: tuple[str, ...] = ()  # Local branches that lack commits of their remote one and could not catch up.
    stat: str = ""  # As `git diff --shortstat` puts it.
    base: str = ""  # The base branch's commit, as last fetched.
    up_to_date: bool = False  # HEAD holds `base`.


class Change(Value, frozen=True):
    """An approved commit, as a merge queue knows it."""

    pull: str
    head: str
    source: str  # The remote ref that holds it.


class Branch(Value, frozen=True):
    repo: str
    local: str
    remote: str
    head: str = ""


class Saved(Value, frozen=True):
    """Work that a git ref in the mirror is confirmed to hold."""

    repo: str
    git_ref: str
    commit: str
    unpushed: bool  # False if the remote already had all of it.
    size: int = 0  # The bytes that it takes beyond the remote's branches.


class Finding(Value, frozen=True):
    blocking: bool
    title: str
    detail: str = ""
    where: str = ""


class Revision(Value, frozen=True):
    editor: str  # Empty if the service does not say.
    text: str


class Room(Value, frozen=True):
    channel: str
    listen: Listen = "mentions"


class Message(Value, frozen=True):
    """Something for the agent to read. An item's messages are numbered from 1 and delivered in that order."""

    number: int
    sender: str
    text: str
    url: str = ""
