"""GitLab's JSON, as far as we read it."""

from datetime import datetime

from msgspec import Struct, field

Time = datetime | None


def seconds(*times: Time) -> int:
    """The first that is set. It is cut to the second, as webhooks have it, so that theirs and a poll's compare."""
    return next((int(time.timestamp()) for time in times if time), 0)


class Wire(Struct, gc=False):
    id: int = 0


class User(Wire):
    username: str = ""
    access_level: int = 0  # Of a member.


class Project(Wire):
    path_with_namespace: str = ""
    web_url: str = ""
    default_branch: str | None = None
    archived: bool = False
    issues_enabled: bool | None = True
    merge_requests_enabled: bool | None = True
    jobs_enabled: bool | None = True
    merge_method: str = "merge"
    squash_option: str = "default_off"
    squash_commit_template: str | None = None
    remove_source_branch_after_merge: bool | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    merge_pipelines_enabled: bool | None = None
    merge_trains_enabled: bool | None = None

    @property
    def has_trains(self) -> bool:
        return bool(self.merge_pipelines_enabled and self.merge_trains_enabled)


class Written(Wire):
    author: User | None = None
    imported: bool | None = None
    created_at: Time = None
    updated_at: Time = None


class Line(Struct):
    new_line: int | None = None
    old_line: int | None = None
    type: str | None = None


class LineRange(Struct):
    start: Line | None = None


class Position(Line):
    new_path: str | None = None
    old_path: str | None = None
    line_range: LineRange | None = None


class Note(Written):
    body: str | None = None
    type: str | None = None
    system: bool = False
    noteable_type: str | None = None
    noteable_iid: int | None = None
    position: Position | None = None
    resolved: bool | None = None


class Discussion(Struct):
    id: str = ""
    notes: list[Note] = []


class Event(Wire):
    created_at: Time = None
    note: Note | None = None


class References(Struct):
    full: str = ""


class Links(Struct):
    closed_as_duplicate_of: str | None = None


class Topic(Written):
    iid: int = 0
    project_id: int = 0
    title: str = ""
    description: str | None = None
    state: str = ""
    web_url: str = ""
    labels: list[str] = []
    assignees: list[User] | None = None
    closed_at: Time = None
    closed_by: User | None = None
    user_notes_count: int | None = None


class Issue(Topic):
    moved_to_id: int | None = None
    links: Links | None = field(name="_links", default=None)
    references: References | None = None
    link_type: str = ""  # In a listing of another issue's links.


class Pipeline(Wire):
    project_id: int = 0
    sha: str = ""
    ref: str = ""
    status: str = ""
    source: str | None = None
    web_url: str = ""
    yaml_errors: str | None = None
    updated_at: Time = None


class DiffRefs(Wire):
    start_sha: str | None = None


class MergeRequest(Topic):
    sha: str | None = None
    source_branch: str = ""
    target_branch: str = ""
    source_project_id: int | None = None
    target_project_id: int = 0
    draft: bool = False
    has_conflicts: bool = False
    merge_status: str = ""
    detailed_merge_status: str = ""
    merge_when_pipeline_succeeds: bool = False
    merged_at: Time = None
    merged_by: User | None = None
    merge_user: User | None = None
    reviewers: list[User] | None = None
    head_pipeline: Pipeline | None = None
    diff_refs: DiffRefs | None = None


class Version(Wire):
    head_commit_sha: str | None = None
    created_at: Time = None


class Job(Wire):
    """Or a bridge to another pipeline, or a commit's status."""

    name: str = ""
    status: str = ""
    allow_failure: bool | None = None
    web_url: str | None = None
    target_url: str | None = None
    description: str | None = None
    failure_reason: str | None = None
    downstream_pipeline: Pipeline | None = None


class Commit(Struct):
    id: str = ""
    message: str = ""
    author_name: str = ""
    author_email: str = ""
    parent_ids: list[str] | None = None


class Branch(Struct):
    commit: Commit = field(default_factory=Commit)
    protected: bool = False
    developers_can_merge: bool = False
    developers_can_push: bool = False


class Label(Struct):
    name: str = ""


class Change(Wire):
    """Of a label, or of the state."""

    user: User | None = None
    created_at: Time = None
    label: Label | None = None
    action: str = ""
    state: str = ""


class TrainCar(Struct):
    status: str = ""
