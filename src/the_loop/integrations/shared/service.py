"""What an adapter is: `integrations/NAME/adapter.py` holds a class `Adapter(context)` that subclasses one or both of
`Tickets` and `Forge`. It only translates. Methods that have a body here are optional.

Outages and limits raise `Retry`, and what cannot succeed raises `Refused`. Neither may read as an empty answer.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from typing import Protocol

from the_loop.core.model import refs
from the_loop.core.model.effects import Mark, Merge, SetGateStatus
from the_loop.core.model.events import MergeAnswered
from the_loop.core.model.ports import Diagnosis, Refused
from the_loop.core.model.values import FailedCheck, Origin, Pull, Repo, Stage
from the_loop.errors import LoopError
from the_loop.integrations.shared.closing import KEYWORDS, Keywords, TicketLink
from the_loop.integrations.shared.downloads import Source
from the_loop.integrations.shared.entries import (
    Comment,
    Commit,
    Cursor,
    Entry,
    FileDiff,
    History,
    Kind,
    LineNote,
    Marking,
    News,
    Page,
    Thread,
    Topic,
)
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.projects import Project

Headers = Mapping[bytes, bytes]  # Names are in lower case.


class Missing(Refused):
    """The project is in sight, and has no such thing, or the server has no such listing."""


class Withheld(Missing):
    """The listing exists, and the token may not read it."""


class Gone(Refused):
    """The service says that a ticket was deleted or moved."""

    def __init__(self, ref: str, moved_to: str = "") -> None:
        super().__init__(f"{refs.short(ref)} was {f'moved to {moved_to}' if moved_to else 'deleted'}.")
        self.ref, self.moved_to = ref, moved_to


class Unreadable(LoopError):
    """A webhook's body is not what the service sends, so sending it again will not help."""


class Service(Protocol):
    feeds: Sequence[str]  # A project's listings, each with its own cursor. In order: tickets first, comments last.
    feed_has_edits: bool = True  # If not, an item's own comments are read before its merge.
    signature_headers: Collection[bytes]  # A delivery with none of them is turned away unread.
    delivery_header: bytes = b""  # Holds an id that stays the same on a redelivery.
    stored_status: int = 202  # The answer to a delivery.
    longest_post: int = 0  # Where a text grows as it is translated, the most that is sure to fit.

    async def identify(self, project: Project) -> tuple[int | str, str]:
        """The project's lasting id and its present path. Raises `context.trouble` if it is out of sight."""

    async def account_id(self, login: str) -> str:
        """The id that outlasts a rename, or nothing."""

    def changes(self, project: Project, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
        """All that was updated at or after `cursor.since`, in any order. No page at all if `cursor.etag` holds."""

    async def topic(self, ref: str) -> Topic: ...

    async def check_present(self, ref: str) -> None:
        """Raises `Gone` if it is. Asked often, so as cheaply as the service allows."""
        await self.topic(ref)

    async def reopening(self, topic: Topic) -> tuple[float, str]:
        """When it was last reopened, and by whom."""
        return topic.updated, ""

    async def history(self, entry: Entry, whole: bool) -> History | None:
        """With `can.edit_history`. Only `last` is read unless `whole` is set. None where the service will not say."""
        return None

    async def comments(self, ref: str, kind: Kind) -> Sequence[Comment]:
        """All of one kind, oldest first."""

    async def comment(self, ref: str, kind: Kind, id: str) -> Comment | None:
        return next((one for one in await self.comments(ref, kind) if one.id == id), None)

    async def post(self, ref: str, text: str, marker: str, thread: str, priority: Priority) -> Comment:
        """The marker must come back with the comment, by `markup.marked` or as `Entry.marker`.

        If the thread is gone, the text still belongs on the page.
        """

    async def edit(self, ref: str, kind: Kind, id: str, text: str, marker: str, priority: Priority) -> bool:
        """False if the comment is not there."""

    async def sources(self, ref: str, url: str) -> AsyncIterator[Source]:
        """Ways to download what a text on this page links, best first. None unless the service holds it."""
        for source in list[Source]():
            yield source

    async def afford(self, priority: Priority) -> None:
        """Raises `WriteBudgetLow` if a write would, which saves the reads before it."""

    async def react(self, origin: Origin, mark: Mark) -> None:
        """With `can.reactions`."""

    async def set_phase(self, ref: str, label: str, stage: Stage) -> None:
        """Make this its only `loop:` label (see `markup.relabel`), or move it to the state that the stage means."""

    def is_signed(self, secret: bytes, headers: Headers, body: bytes) -> bool: ...

    def webhook(self, headers: Headers, body: bytes) -> Iterable[News]:
        """It calls nothing, so that a delivery is answered as soon as it is stored. May raise `Unreadable`."""

    async def login(self) -> str:
        """Whom the-loop posts as, as an actor's id. Raises `LoopError`, with the fix, if nobody."""

    async def diagnose(self, project: Project) -> Sequence[Diagnosis]:
        """For `doctor`. It changes nothing."""

    def secrets(self) -> Collection[str]:
        """Those that are not in the environment."""
        return ()

    async def aclose(self) -> None: ...


class Tickets(Service, Protocol):
    async def create(self, project: Project, title: str, text: str, marker: str) -> Topic: ...

    async def created_since(self, project: Project, since: float) -> Sequence[Topic]:
        """Where a ticket is looked for whose creation went unanswered."""

    async def close(self, topic: Topic) -> Topic:
        """As completed."""

    async def markings(self, topic: Topic) -> Sequence[Marking]:
        """Oldest first, with those that it was opened with."""
        return ()

    async def blockers(self, topic: Topic) -> Sequence[str]:
        """The tickets, open or not, that the service's own links say it is blocked by."""
        return ()

    async def link_pull(self, ref: str, pull: Pull) -> None:
        """Without `can.code`: show it among the ticket's links, once however often this is called."""


class Forge(Service, Protocol):
    keywords: Keywords = KEYWORDS

    async def repo(self, project: Project) -> Repo: ...

    async def git_token(self, project: Project) -> str:
        """The password for git over HTTP, valid now."""

    async def pull(self, ref: str) -> Topic: ...

    async def checks(self, topic: Topic, fresh: bool) -> Pull:
        """Its pull, through `checks.judged`. Unless `fresh`, the base branch's rules may be a minute old."""

    async def commits(self, ref: str) -> Sequence[Commit]:
        """Oldest first."""

    async def resolved_threads(self, topic: Topic) -> Collection[str]:
        """Where `Comment.resolved` does not say. None, if the service will not."""
        return ()

    async def open_pulls(self, project: Project, branch: str) -> Sequence[Topic]:
        """At least the open ones from this branch."""

    async def create_pull(self, project: Project, branch: str, base: str, title: str, text: str, draft: bool) -> Topic:
        """Raises `Refused` if there is one already."""

    async def edit_pull(self, topic: Topic, title: str, text: str) -> None:
        """A draft stays one."""

    async def mark_ready(self, topic: Topic) -> Topic: ...

    async def request_reviews(self, topic: Topic, reviewers: Sequence[str]) -> None:
        """Each is a login, or `org/team`."""

    async def diffs(self, ref: str) -> Sequence[FileDiff]:
        return ()

    async def post_review(self, topic: Topic, text: str, marker: str, notes: Sequence[LineNote]) -> bool:
        """With no verdict. False if it is not taken. Where that is several posts, the text is last and none repeats."""
        return False

    async def thread(self, ref: str, id: str) -> Thread | None:
        """`id` is a comment's `thread`."""
        return None

    async def resolve(self, ref: str, thread: Thread) -> str:
        """Why it could not, or nothing."""

    async def rerun(self, topic: Topic, checks: Sequence[FailedCheck]) -> Mapping[FailedCheck, str]:
        """For each that is a job of its own CI on this head: why it could not, or nothing."""
        return {}

    async def set_status(self, status: SetGateStatus) -> None: ...

    async def can_write(self, project: Project, login: str) -> bool:
        """Where the service will not say, they can."""

    async def merge(self, request: Merge, link: TicketLink) -> MergeAnswered:
        """Merge exactly that head, bypassing no rule. `link` words the commit; see also `merging.explain`."""

    async def is_queued(self, topic: Topic) -> bool | None:
        """With `can.merge_queue`. None once it is merged or closed, and where the service will not say."""
        return None

    async def leave_queue(self, topic: Topic) -> None:
        """With `can.merge_queue`."""
