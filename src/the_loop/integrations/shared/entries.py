"""What adapters translate a service's objects into. Texts are Markdown, and times are seconds by its clock."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from the_loop.core.model.background import Attachment
from the_loop.core.model.events import Verdict
from the_loop.core.model.values import Actor, Inline, Origin, Pull

OVERLAP = 120  # Replicas and search indexes lag, so an entry can appear after newer ones.

Kind = Literal["comment", "review", "inline"]


class Entry(Struct, kw_only=True, gc=False):
    ref: str  # The ticket or pull request that it is, or is on.
    author: Actor
    text: str = ""
    url: str = ""
    created: float = 0
    updated: float = 0  # A comment counts as edited if this is not `created`.
    marker: str = ""  # Ours, where the service keeps it outside the text.
    editor: Actor | None = None  # Set on an edit whose editor comes with it.
    handle: str = ""  # For the adapter's own use.
    files: Sequence[Attachment] = ()  # Those that the service lists beside the text.


class Comment(Entry, kw_only=True):
    """Or a submitted review."""

    id: str
    kind: Kind = "comment"
    order: int = 0  # Orders one second's comments.
    thread: str = ""  # Where a reply to an inline comment goes.
    inline: Inline | None = None
    review: str = ""  # The id of the review that an inline comment is part of.
    resolved: bool = False  # Its thread is, where the listing says.
    verdict: Verdict = ""
    commit: str = ""  # What a review was of.
    replies: int = 0  # How many inline comments a review has, where they come in no feed.


class Topic(Entry, kw_only=True):
    """A ticket or a pull request."""

    title: str = ""
    open: bool = True
    is_pull: bool = False
    pull: Pull | None = None  # With its checks unread. Only `Forge` methods and webhooks must set it.
    has_unpassed_check: bool = False  # By the forge's own summary, which covers checks that we may not read.
    closed_at: float = 0
    closed_by: str = ""  # Or who merged it.
    state_reason: str = ""  # `completed`, `not_planned` or `duplicate`, where the service tells.
    labels: Sequence[str] = ()
    assignees: Sequence[Actor] = ()  # And whoever it is delegated to.
    priority: int = 0  # From 1, urgent, to 5, where the service has such a field. 3 is normal.
    blocker_count: int | None = None  # Of its links to blockers, open or not, where the ticket says that itself.

    @property
    def as_pull(self) -> Pull:
        assert self.pull, "the adapter left the pull request out"
        return self.pull


class Cursor(Struct, frozen=True):
    since: float  # Held still for as long as there is an ETag, because a new query has a new one and so costs quota.
    newest: float
    etag: str = ""

    @property
    def horizon(self) -> float:
        """A listing that is newest first need not be read beyond it."""
        return self.newest - OVERLAP

    @property
    def floor(self) -> float:
        """Where a listing begins that has no ETags, and gives `settled` in their place."""
        return max(self.since, self.horizon, float(self.etag or 0))

    def settled(self, now: float) -> str:
        """Once nothing more can appear behind the newest entry, idle polls need not list the overlap again."""
        return f"{self.newest + 0.001:.3f}" if now - OVERLAP > self.newest else self.etag


class Page(Struct):
    entries: Sequence[Comment | Topic]
    etag: str = ""  # On the first page, if that stays the same only while the whole listing does.


class Edit(Struct):
    at: float
    editor: Actor
    text: str | None  # After the edit. None if that version was deleted.


class Rename(Struct):
    at: float
    editor: Actor
    before: str
    after: str


class History(Struct):
    last: Edit | None = None  # None if it was never edited. Here a text of None is one that was not told.
    edits: Sequence[Edit] = ()  # Oldest first, beginning with the text as it was posted.
    renames: Sequence[Rename] = ()


class Marking(Struct):
    """A label was put on a ticket, or it was assigned."""

    id: str
    value: str  # The label, or `@` and the assignee's login.
    by: Actor
    at: float
    guessed: bool = False  # It is taken for the author's, but someone else may have put it on.


class Thread(Struct):
    handle: str  # The forge's own name for it, which is the same whichever comment it was found by.
    resolved: bool
    comments: Sequence[Comment]  # Oldest first.


class FileDiff(Struct):
    path: str
    patch: str  # Its hunks.
    old_path: str = ""


class LineNote(Struct):
    """A finding on lines of the new text, which are all in one hunk."""

    file: FileDiff
    first_line: int
    line: int
    old_line: int | None  # Of `line`, if that is unchanged.
    text: str
    marker: str = ""


class Commit(Struct):
    sha: str
    message: str


# What a webhook can say.


class Spoken(Struct):
    comment: Comment  # An edit has its `editor`, whose id is empty if the delivery does not say.
    before: str | None = None  # What an edited comment said.


class Deleted(Struct):
    comment: Comment


class Changed(Struct):
    topic: Topic
    action: Literal["opened", "edited", "closed", "reopened", "labelled", "other"]
    sender: Actor
    title_edited: bool = False
    text_edited: bool = False
    title_before: str | None = None
    text_before: str | None = None


class Removed(Struct):
    ref: str
    moved_to: str = ""


class Checked(Struct):
    commit: str
    pulls: Sequence[str] = ()


class Nudge(Struct):
    """Something happened here, and the delivery does not say enough. It is polled at once."""

    ref: str


class Unusable(Struct):
    origin: Origin
    reason: str = "malformed-payload"


News = Spoken | Deleted | Changed | Removed | Checked | Nudge | Unusable


def reviewers_and_teams(names: Sequence[str]) -> dict[str, list[str]]:
    """As the forges that share GitHub's API take a request for reviews."""
    teams = [name.partition("/")[2] for name in names if "/" in name]
    return {"reviewers": [name for name in names if "/" not in name], "team_reviewers": teams}
