"""The parts of Jira's objects that are read."""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

Document = dict[str, Any] | str | None  # Atlassian Document Format.


class Shape(Struct, rename="camel", gc=False):
    pass


class User(Shape):
    account_id: str = ""
    account_type: str = ""


class Named(Shape):
    id: str = ""
    name: str = ""


class Category(Shape):
    key: str = ""  # `new`, `indeterminate` or `done`.


class Status(Named):
    status_category: Category = field(default_factory=Category)


class Reference(Shape):
    key: str


class Link(Shape):
    type: Named
    inward_issue: Reference | None = None


class File(Shape):
    id: str | int
    filename: str = ""
    author: User | None = None
    created: str = ""


class Fields(Shape):
    summary: str = ""
    description: Document = None
    creator: User | None = None  # Unlike the reporter, nobody can set it.
    assignee: User | None = None
    created: str = ""
    updated: str = ""
    status: Status = field(default_factory=Status)
    statuscategorychangedate: str | None = None
    resolution: Named | None = None
    priority: Named | None = None
    labels: list[str] | None = None
    issuelinks: list[Link] | None = None
    attachment: list[File] | None = None


class Issue(Reference):
    fields: Fields
    properties: dict[str, Any] | None = None


class Found(Shape):
    issues: list[Issue]
    next_page_token: str | None = None


class Property(Shape):
    key: str
    value: Any = None


class Comment(Shape):
    id: str
    body: Document = None
    author: User | None = None
    update_author: User | None = None
    created: str = ""
    updated: str = ""
    properties: list[Property] | None = None


class Comments(Shape):
    comments: list[Comment]
    total: int = 0


class Change(Shape):
    field: str = ""
    to: str | None = None
    from_string: str | None = None
    to_string: str | None = None


class Changes(Shape):
    id: str
    created: str
    author: User | None = None
    items: list[Change] = []


class Changelog(Shape):
    values: list[Changes]
    total: int = 0


class ScreenField(Shape):
    name: str = ""
    required: bool = False
    has_default_value: bool = False
    allowed_values: list[Any] = []


class Transition(Shape):
    id: str
    to: Status
    fields: dict[str, ScreenField] = {}


class Transitions(Shape):
    transitions: list[Transition]


class Project(Named):
    key: str = ""


class IssueType(Named):
    statuses: list[Status] = []


class Permission(Shape):
    have_permission: bool = False


class Permissions(Shape):
    permissions: dict[str, Permission] = {}


class Server(Shape):
    base_url: str = ""


class Failure(Shape):
    error_messages: list[str] = []
    errors: dict[str, str] = {}
    message: str = ""


class Delivery(Shape):
    webhook_event: str
    issue: Reference | None = None
    comment: Named | None = None


def seconds(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0
