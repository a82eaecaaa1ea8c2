"""Gitea's JSON, as far as we read it. Its published schema marks nothing nullable, though much is."""

from datetime import datetime

from msgspec import Struct, field

Time = datetime | None


def seconds(*times: Time) -> float:
    """The first that is set. Gitea writes an unset time as null, as 1970 or as the year 1."""
    return next((time.timestamp() for time in times if time and time.year > 1970), 0)


class Wire(Struct, gc=False):
    id: int = 0


class User(Wire):
    login: str = ""


class Rights(Struct):
    push: bool = False


class Repo(Wire):
    full_name: str = ""
    html_url: str = ""
    default_branch: str = ""
    archived: bool = False
    mirror: bool = False
    has_issues: bool = True
    has_pull_requests: bool = True
    permissions: Rights = field(default_factory=Rights)
    allow_squash_merge: bool = False
    allow_merge_commits: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False
    default_delete_branch_after_merge: bool = False


class Label(Wire):
    name: str = ""


class Asset(Wire):
    name: str = ""
    uuid: str = ""
    created_at: Time = None


class Written(Wire):
    user: User | None = None
    original_author: str = ""  # Set on what was imported from another forge. `user` is then whoever imported it.
    body: str = ""
    html_url: str = ""
    created_at: Time = None
    updated_at: Time = None
    assets: list[Asset] | None = None


class Comment(Written):
    issue_url: str = ""
    pull_request_url: str = ""


class TimelineEntry(Written):
    type: str = ""
    review_id: int = 0
    label: Label | None = None  # Put on if `body` is `1`, and otherwise taken off.
    assignee: User | None = None
    removed_assignee: bool = False


class Review(Written):
    state: str = ""
    commit_id: str = ""
    dismissed: bool = False
    official: bool = False  # It counts towards the approvals that the base branch needs.
    comments_count: int = 0


class InlineComment(Written):
    path: str = ""
    position: int = 0  # Despite its name, a line of the new file; 0 if the comment is on the old one.
    original_position: int = 0
    diff_hunk: str = ""
    resolver: User | None = None  # On the first comment of a resolved thread.


class Topic(Written):
    number: int = 0
    title: str = ""
    state: str = ""
    closed_at: Time = None
    labels: list[Label] | None = None
    assignees: list[User] | None = None


class Home(Wire):
    full_name: str = ""


class Issue(Topic):
    repository: Home | None = None
    pull_request: Wire | None = None


class End(Struct):
    label: str = ""
    ref: str = ""  # Becomes `refs/pull/N/head` once the branch is deleted.
    sha: str = ""
    repo_id: int = 0


class Pull(Topic):
    head: End = field(default_factory=End)
    base: End = field(default_factory=End)
    merge_base: str = ""
    draft: bool = False
    mergeable: bool = False
    merged: bool = False
    merged_by: User | None = None


class Status(Wire):
    context: str = ""
    status: str = ""
    description: str = ""
    target_url: str = ""


class Tip(Struct):
    id: str = ""


class Branch(Struct):
    commit: Tip = field(default_factory=Tip)
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None
    required_approvals: int = 0
    user_can_merge: bool = True


class Reference(Struct):
    ref: str = ""
    object: End = field(default_factory=End)


class Signature(Struct):
    name: str = ""
    email: str = ""


class CommitText(Struct):
    message: str = ""
    author: Signature = field(default_factory=Signature)


class Commit(Struct):
    sha: str = ""
    commit: CommitText = field(default_factory=CommitText)
    parents: list[End] | None = None


class Job(Wire):
    run_id: int = 0
    head_sha: str = ""
    html_url: str = ""


class Jobs(Struct):
    jobs: list[Job] | None = None
