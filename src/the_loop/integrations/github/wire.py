"""The few fields that we read of GitHub's JSON. All have defaults, because servers differ in what they leave out."""

from datetime import UTC, datetime

from msgspec import Struct, field

Time = datetime | None


def seconds(*times: datetime | None) -> float:
    """The first of the times that is known, or 0."""
    return next((time.timestamp() for time in times if time), 0)


def stamp(at: float) -> str:
    return datetime.fromtimestamp(max(at, 0), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Wire(Struct, gc=False):
    pass


class User(Wire):
    login: str = ""
    type: str = ""
    id: int = 0
    html_url: str | None = None


class RepoId(Wire):
    id: int = 0
    full_name: str = ""


class Repo(RepoId):
    clone_url: str = ""
    html_url: str = ""
    default_branch: str = "main"
    archived: bool = False
    has_issues: bool = True
    parent: RepoId | None = None
    permissions: dict[str, bool] | None = None
    allow_squash_merge: bool | None = None
    allow_merge_commit: bool | None = None
    allow_rebase_merge: bool | None = None
    squash_merge_commit_title: str | None = None
    squash_merge_commit_message: str | None = None
    merge_commit_title: str | None = None
    merge_commit_message: str | None = None


class Entry(Wire):
    """What issues, pull requests, comments and reviews have in common."""

    id: int = 0
    node_id: str = ""
    user: User | None = None
    body: str | None = None
    html_url: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def created(self) -> float:
        return seconds(self.created_at, self.updated_at)

    @property
    def updated(self) -> float:
        return seconds(self.updated_at, self.created_at)


class Comment(Entry):
    issue_url: str = ""
    pull_request_url: str = ""
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    path: str = ""
    line: int | None = None
    original_line: int | None = None
    start_line: int | None = None
    original_start_line: int | None = None
    side: str | None = None
    start_side: str | None = None
    subject_type: str | None = None
    diff_hunk: str = ""

    @property
    def number(self) -> int:
        """Of the issue or pull request that it is on."""
        last = (self.issue_url or self.pull_request_url or self.html_url).partition("#")[0].rpartition("/")[2]
        return int(last) if last.isdecimal() else 0


class Review(Comment):
    """As a `Comment`, it can also stand for an entry of either of a pull request's listings."""

    state: str = ""
    commit_id: str | None = None
    submitted_at: datetime | None = None


class Topic(Entry):
    """An issue or a pull request."""

    number: int = 0
    title: str = ""
    state: str = "open"
    closed_at: datetime | None = None


class Label(Wire):
    name: str = ""


class Dependencies(Wire):
    total_blocked_by: int = 0


class Issue(Topic):
    labels: tuple[Label | str, ...] = ()
    assignees: tuple[User, ...] | None = None
    issue_dependencies_summary: Dependencies | None = None
    repository_url: str = ""
    state_reason: str | None = None
    closed_by: User | None = None
    pull_request: Wire | None = None


class End(Wire):
    ref: str = ""
    sha: str = ""
    repo: RepoId | None = None


class Stack(Wire):
    base: End = field(default_factory=End)


class Pull(Topic):
    head: End | None = None
    base: End | None = None
    draft: bool = False
    merged: bool | None = None
    merged_at: datetime | None = None
    merged_by: User | None = None
    mergeable: bool | None = None
    mergeable_state: str | None = None
    stack: Stack | None = None


class Message(Wire):
    message: str = ""


class Author(Wire):
    name: str | None = None
    email: str | None = None


class GitCommit(Message):
    author: Author | None = None


class Commit(Wire):
    sha: str = ""
    commit: GitCommit = field(default_factory=GitCommit)
    parents: tuple[End, ...] = ()


class IssueEvent(Wire):
    id: int = 0
    event: str = ""
    actor: User | None = None
    created_at: datetime | None = None
    label: Label | None = None
    assignee: User | None = None
    assigner: User | None = None  # For an assignment, `actor` may be the assignee.


class Output(Wire):
    title: str | None = None
    summary: str | None = None


class Numbered(Wire):
    id: int = 0
    number: int = 0


class App(Wire):
    id: int | None = None
    slug: str = ""


class Run(Wire):
    """A check run, a check suite, a workflow run or one of its jobs."""

    id: int = 0
    name: str | None = None
    head_sha: str = ""
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    output: Output | None = None
    app: App | None = None
    check_suite: Numbered | None = None
    check_suite_id: int = 0
    workflow_id: int = 0
    event: str = ""
    head_branch: str | None = None
    started_at: datetime | None = None
    run_started_at: datetime | None = None
    pull_requests: list[Numbered | None] | None = None

    @property
    def suite(self) -> int:
        return self.check_suite.id if self.check_suite else self.check_suite_id


class Status(Wire):
    id: int = 0
    context: str = ""
    state: str = ""
    description: str | None = None
    target_url: str | None = None


class Checks(Wire):
    """One page of any of the listings of a commit's checks."""

    check_runs: list[Run] = []
    workflow_runs: list[Run] = []
    jobs: list[Run] = []
    statuses: list[Status] = []


class Complaint(Wire):
    message: str = ""
    type: str = ""
    field: str = ""
    code: str = ""


class Failure(Wire):
    message: str = ""
    errors: list[Complaint | str] | None = None
