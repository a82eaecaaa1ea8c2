"""What a poll shows, as inputs. Unlike a webhook, a listing says neither what changed nor who changed it."""

from collections.abc import Sequence
from enum import IntEnum

from the_loop.core.model.events import Input, PullProposed, Reopened
from the_loop.core.model.item import Item
from the_loop.core.model.values import Actor, Ticket
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.shared import edits, inputs, pulls, tickets
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, History, Topic
from the_loop.integrations.shared.notes import as_note, recall
from the_loop.integrations.shared.projects import Project


class Rank(IntEnum):
    """The order of things that are dated to the same second."""

    REOPENED = 0
    EDITED = 1
    INLINE = 2
    REVIEW = 3
    COMMENT = 4
    PULL_CLOSED = 5
    ISSUE_CLOSED = 6


class Findings:
    """Gathers one poll's inputs and notes, which are then committed together."""

    def __init__(self, to: Connection, project: Project, complete: bool = False) -> None:
        self.complete = complete  # A listing that the service withholds is then an error, and not an empty one.
        self.notes: dict[str, str] = {}
        self._to, self._inbox, self._project = to, to.inbox, project
        self._found: dict[str, tuple[float, Rank, int, Input]] = {}

    def add(self, at: float, rank: Rank, found: Input, order: int = 0) -> None:
        if not self._known(found.key):
            self._found[found.key] = at, rank, order, found

    async def submit(self, last: Sequence[Input] = ()) -> bool:
        """Whether there was any news."""
        oldest_first = [entry[-1] for entry in sorted(self._found.values(), key=lambda entry: entry[:-1])]
        if oldest_first or last or self.notes:
            await self._inbox.submit([*oldest_first, *last], self.notes)
        return bool(oldest_first)

    def is_news(self, entry: Comment) -> bool:
        return entry.created >= self._project.identity.start and not self._known(inputs.key(entry))

    async def comment(self, entry: Comment) -> None:
        if not (self.is_news(entry) and inputs.says_something(entry)):
            return
        ours = inputs.is_ours(entry, edited=entry.updated != entry.created)
        editor = self._to.context.nobody if ours else await edits.editor(self._to, entry)
        self.add(entry.created, Rank[entry.kind.upper()], inputs.spoken(entry, editor), entry.order)

    async def topic(self, entry: Topic) -> None:
        item = self._inbox.item(entry.ref)
        if item:
            await self.state(item, entry.ref, entry.open)
        if item and item.closing:
            return
        if held := inputs.ticket_held(item, entry.ref):
            await self._edit(held, entry)
        if entry.is_pull:
            await self._proposals(entry)

    async def state(self, item: Item, ref: str, is_open: bool) -> None:
        """Where a listing and our record disagree, the issue itself decides, since the listing may be the older."""
        if ref == item.ref:
            held_open = not item.ticket_state.is_closed
        elif (linked := item.linked(ref)) and linked.pull.state != "merged" and not item.closing:
            held_open = linked.pull.state == "open"
        else:
            return
        if is_open == held_open:
            return
        current = await self._to.service.topic(ref)
        if is_open and current.open:
            reopened = Reopened(ref, *await self._to.service.reopening(current))
            key = inputs.named(ref, "reopened:poll", ref, reopened.at, item.ticket_state.closed_at)
            self.add(reopened.at, Rank.REOPENED, Input(key, ref, reopened))
        elif not is_open and not current.open:
            closed = await tickets.closure(self._to, current, "poll")
            key = inputs.named(ref, "closed:poll", ref, closed.at, item.ticket_state.reopened_at, closed.merged)
            self.add(closed.at, Rank.PULL_CLOSED if closed.kind == "pr" else Rank.ISSUE_CLOSED, Input(key, ref, closed))

    async def reviews(self, ref: str) -> Sequence[Comment]:
        """Reviews have no feed and no time of editing, so the versions that were read are noted."""
        if (item := self._inbox.item(ref)) and item.closing:
            return ()
        listed = await pulls.listed(self._to, ref, "review", self.complete)
        recent = [entry for entry in listed if entry.created >= self._project.identity.start]
        note = f"{self._to.name}/reviews/{ref}"
        read = recall(self._inbox, note, dict[str, str]) or {}
        # A reply can join a review from before the start, too.
        versions = {one.id: _version(one) for one in listed if one.replies or one in recent}
        fresh = {id for id, version in versions.items() if read.get(id) != version}
        if not fresh:
            return listed
        for entry in recent:
            if entry.id in fresh and inputs.says_something(entry) and not self._known(inputs.key(entry)):
                editor = await self._review_editor(entry, changed=entry.id in read)
                self.add(entry.created, Rank.REVIEW, inputs.spoken(entry, editor), entry.order)
        # A comment that was drafted in a review keeps the draft's time, which a feed may have passed.
        for comment in await pulls.listed(self._to, ref, "inline", self.complete):
            if comment.review in fresh:
                await self.comment(comment)
        self.notes[note] = as_note(versions)
        return listed

    async def _review_editor(self, entry: Comment, changed: bool) -> Actor | None:
        if entry.editor or not entry.text:
            return entry.editor
        if past := await self._to.service.history(entry, whole=False):
            return edits.editor_of(past, entry)
        return self._to.context.nobody if changed and entry.verdict != "dismissed" else None

    async def _edit(self, held: Ticket, entry: Topic) -> None:
        """Title and body can have different editors, and each vouches only for their own change."""
        ref, title, body, nobody = entry.ref, plain(entry.title), visible(entry.text), self._to.context.nobody
        new_title = title != held.title and not self._known(inputs.edit_key(ref, held, title, held.body))
        new_body = body != held.body and not self._known(inputs.edit_key(ref, held, held.title, body))
        if not (new_title or new_body) or self._known(inputs.edit_key(ref, held, title, body)):
            return
        past = await self._to.service.history(entry, whole=True) or History()
        writer = edits.editor_of(past, entry) or nobody
        namer = next((rename.editor for rename in reversed(past.renames) if rename.after == entry.title), nobody)
        if new_body:
            edit = inputs.edited(ref, held, writer, title if new_title and namer == writer else held.title, body)
        else:
            edit = inputs.edited(ref, held, namer, title, held.body)
        self.add(past.last.at if new_body and past.last else entry.updated, Rank.EDITED, edit)

    async def _proposals(self, entry: Topic) -> None:
        forge = self._to.forge
        for key, ticket in inputs.proposals(forge.keywords, self._to.projects, self._inbox, entry):
            if not self._known(key):
                pull = (await forge.pull(entry.ref)).as_pull
                author = await edits.editor(self._to, entry) or entry.author
                key = key if author.id else inputs.unattributed(entry.ref, key)
                self.add(entry.created, Rank.EDITED, Input(key, ticket, PullProposed(author, pull)))

    def _known(self, key: str) -> bool:
        return key in self._found or self._inbox.seen(key)


def _version(review: Comment) -> str:
    return inputs.key(review) + (f":{review.replies}" if review.replies else "")
