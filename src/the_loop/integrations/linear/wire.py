"""The parts of Linear's objects that are read, each with the fields that a query asks for it."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")

USER = "{ id displayName app }"
STATE = "{ id name type position }"
PAGING = "pageInfo { hasNextPage endCursor }"
ISSUE = f"""{{
  id identifier title description url createdAt updatedAt completedAt canceledAt trashed priority state {STATE}
  creator {USER} assignee {USER} delegate {USER} labels(first: 30) {{ nodes {{ id name }} }}
}}"""
COMMENT = f"{{ id body url createdAt editedAt user {USER} issue {{ identifier }} }}"
CHANGE = f"""{{
  id createdAt updatedAt actor {USER} addedLabelIds toAssignee {USER} toDelegate {USER} toStateId fromTitle toTitle
  updatedDescription descriptionUpdatedBy {USER}
}}"""
RELATION = "{ type issue { identifier } }"


class Shape(Struct, rename="camel", gc=False):
    pass


class Paging(Shape):
    has_next_page: bool = False
    end_cursor: str | None = None


class Listing(Shape, Generic[T]):
    nodes: list[T]
    page_info: Paging = field(default_factory=Paging)


class User(Shape):
    id: str
    display_name: str = ""  # The user name, which is unique in a workspace.
    app: bool | None = False


class Label(Shape):
    id: str
    name: str


class State(Label):
    type: str
    position: float = 0


class Team(Shape):
    id: str
    key: str


class Reference(Shape):
    identifier: str


class Issue(Reference):
    id: str
    title: str
    url: str
    created_at: str
    updated_at: str
    state: State
    labels: Listing[Label]
    description: str | None = None
    completed_at: str | None = None
    canceled_at: str | None = None
    trashed: bool | None = None
    priority: float = 0
    creator: User | None = None
    assignee: User | None = None
    delegate: User | None = None


class Comment(Shape):
    id: str
    body: str
    url: str
    created_at: str
    edited_at: str | None = None
    user: User | None = None
    issue: Reference | None = None


class Change(Shape):
    id: str
    created_at: str
    updated_at: str
    actor: User | None = None
    added_label_ids: list[str] | None = None
    to_assignee: User | None = None
    to_delegate: User | None = None
    to_state_id: str | None = None
    from_title: str | None = None
    to_title: str | None = None
    updated_description: bool | None = None
    description_updated_by: list[User] | None = None


class Relation(Shape):
    type: str
    issue: Reference


class Error(Shape):
    message: str = ""
    extensions: dict[str, Any] = {}


class Answer(Shape):
    data: dict[str, Any] | None = None
    errors: list[Error] = []


class Subject(Shape):
    """An issue or a comment in a webhook."""

    id: str = ""
    identifier: str = ""
    issue: Reference | None = None


class Stamp(Shape):
    webhook_timestamp: float  # In milliseconds.


class Delivery(Shape):
    type: str
    action: str = ""
    data: Subject = field(default_factory=Subject)


def seconds(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0
