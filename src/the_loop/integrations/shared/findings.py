"""What a poll shows, as inputs. Unlike a webhook, a listing says neither what changed nor who changed it."""

from collections.abc import Sequence
from enum import IntEnum

from msgspec.structs import replace

from the_loop.core.model.events import CommentReceived, FileAttached, Input, PullProposed, Reopened
from the_loop.core.model.item import Item
from the_loop.core.model.values import Actor, Ticket
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.shared import edits, inputs, pulls, tickets
from the_loop.integrations.shared.backlog import Backlog
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, History, Topic
from the_loop.integrations.shared.feeds import DAY
from the_loop.integrations.shared.notes import as_note, recall
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.sightings import Sightings


class Rank(IntEnum):
    """The order of things that are dated to the same second."""

    REOPENED = 0
    EDITED = 1
    INLINE = 2
    REVIEW = 3
    COMMENT = 4
    FILE = 5
    PULL_CLOSED = 6
    ISSUE_CLOSED = 7


class Findings:
    """Gathers one poll's inputs and notes, which are then committed together."""

    def __init__(self, to: Connection, project: Project, complete: bool = False) -> None:
        self.complete = complete  # A listing that the service withholds is then an error, and not an empty one.
        self.notes: dict[str, str] = {}
        self._to, self._inbox, self._project = to, to.inbox, project
        self._seen = Sightings(to)
        self._said: dict[str, Comment] = {}
        self._found: dict[str, tuple[float, Rank, int, Input]] = {}

    def add(self, at: float, rank: Rank, found: Input, order: int = 0) -> None:
        if not self._known(found.key):
            self._found[found.key] = at, rank, order, found

    async def submit(self, last: Sequence[Input] = ()) -> bool:
        """Whether there was any news."""
        for key, entry in self._said.items():
            if self._seen.differs(entry):  # A webhook has brought a later revision meanwhile.
                self._found.pop(key, None)
        self.notes |= self._seen.notes()
        oldest_first = [entry[-1] for entry in sorted(self._found.values(), key=lambda entry: entry[:-1])]
        if oldest_first or last or self.notes:
            await self._inbox.submit([*oldest_first, *last], self.notes)
        return bool(oldest_first)

    def is_news(self, entry: Comment) -> bool:
        return self._unheard(entry) is not None

    def _unheard(self, entry: Comment) -> int | None:
        """The count of its revision, if that is news."""
        if entry.created < self._project.identity.start:
            return None
        count = 0 if _is_ours(entry) else self._seen.said(entry, entry.updated != entry.created)
        return None if count is None or self._known(inputs.key(entry, count)) else count

    async def comment(self, entry: Comment) -> None:
        if (count := self._unheard(entry)) is None or not inputs.says_something(entry):
            return
        nobody, edited = self._to.context.nobody, self._seen.was_edited(entry)
        self._add_said(entry, nobody if _is_ours(entry) else await edits.editor(self._to, entry, edited), count)

    def _add_said(self, entry: Comment, editor: Actor | None, count: int) -> None:
        found = inputs.spoken(entry, editor, count)
        self._said[found.key] = entry
        self.add(entry.created, Rank[entry.kind.upper()], found, entry.order)

    async def conversation(self, ref: str) -> None:
        """Where no feed shows all that happens to comments."""
        if self._project.lacks(self._to.service.feeds[-1]) or not self._to.service.feed_has_edits:
            for entry in await self._to.service.comments(ref, "comment"):
                if entry.updated > self._to.pace.now() - DAY:  # The inbox forgets old keys.
                    await self.comment(entry)

    async def topic(self, entry: Topic) -> None:
        item = self._inbox.item(entry.ref)
        if item:
            await self.state(item, entry.ref, entry.open)
        await self.backlog(entry)
        if item and item.closing:
            return
        if item and (held := inputs.ticket_held(item, entry.ref)):
            await self._edit(held, entry)
            self._files(item, entry)
        if entry.is_pull:
            await self._proposals(entry)

    async def backlog(self, entry: Topic) -> None:
        backlog = Backlog(self._to, entry)
        for order, found in enumerate(await backlog.news()):
            at = found.event.written.at if isinstance(found.event, CommentReceived) else entry.updated
            self.add(at, Rank.EDITED, found, order)
        self.notes |= backlog.notes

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
        start = self._project.identity.start
        recent = [entry for entry in listed if entry.created >= start]
        note = f"{self._to.name}/reviews/{ref}"
        read = recall(self._inbox, note, dict[str, str]) or {}
        # A reply can join a review from before the start, too.
        versions = {one.id: _version(one) for one in listed if one.replies or one.created >= start}
        fresh = {id for id, version in versions.items() if read.get(id) != version}
        fresh |= {entry.id for entry in recent if self._seen.differs(entry)}
        fresh |= {entry.id for entry in listed if entry.replies and self.complete}  # One of them may be edited.
        if not fresh:
            return listed
        for entry in recent:
            if entry.id in fresh:
                await self._review(entry, entry.id in read and not read[entry.id].startswith(inputs.key(entry)))
        # A comment that was drafted in a review keeps the draft's time, which a feed may have passed.
        for comment in await pulls.listed(self._to, ref, "inline", self.complete):
            if comment.review in fresh:
                await self.comment(comment)
        self.notes[note] = as_note(versions)
        return listed

    async def _review(self, entry: Comment, changed: bool) -> None:
        count = self._seen.said(entry, changed)
        if count is None or not inputs.says_something(entry) or self._known(inputs.key(entry, count)):
            return
        editor = entry.editor
        if entry.text and not editor:
            if past := await self._to.service.history(entry, whole=False):
                editor, entry = edits.editor_of(past, entry), replace(entry, updated=past.last.at if past.last else 0)
            elif entry.updated > entry.created or (self._seen.was_edited(entry) and entry.verdict != "dismissed"):
                editor, entry = self._to.context.nobody, replace(entry, updated=0)
        self._add_said(entry, editor, count)

    async def _edit(self, held: Ticket, entry: Topic) -> None:
        """Title and body can have different editors, and each vouches only for their own change."""
        ref, words, nobody = entry.ref, (plain(entry.title), visible(entry.text)), self._to.context.nobody
        title = self._seen.wording(entry, "title", words[0], edited=words[0] != held.title)
        body = self._seen.wording(entry, "body", words[1], edited=words[1] != held.body)
        new_title = title and title.text != held.title and not self._known(inputs.edit_key(ref, held, title, None))
        new_body = body and body.text != held.body and not self._known(inputs.edit_key(ref, held, None, body))
        if not (new_title or new_body) or self._known(inputs.edit_key(ref, held, title, body)):
            return
        past = await self._to.service.history(entry, whole=True) or History()
        writer = edits.editor_of(past, entry) or entry.editor or nobody
        namer = next((rename.editor for rename in reversed(past.renames) if rename.after == entry.title), nobody)
        if new_body:
            edit = inputs.edited(ref, held, writer, title if new_title and namer == writer else None, body)
        else:
            edit = inputs.edited(ref, held, namer, title, None)
        self.add(past.last.at if new_body and past.last else entry.updated, Rank.EDITED, edit)

    def _files(self, item: Item, entry: Topic) -> None:
        """They follow the comments, since a ticket may list the files of those too."""
        for file in entry.files:
            if file.url not in item.background.listed:
                key = inputs.named(entry.ref, "file", entry.ref, file.url)
                self.add(entry.updated, Rank.FILE, Input(key, entry.ref, FileAttached(file, entry.updated)))

    async def _proposals(self, entry: Topic) -> None:
        if (count := self._seen.description(entry)) is None:
            return
        forge = self._to.forge
        for key, ticket in inputs.proposals(forge.keywords, self._to.projects, self._inbox, entry, count):
            if not self._known(key):
                pull = (await forge.pull(entry.ref)).as_pull
                author = await edits.editor(self._to, entry, edited=count > 0) or entry.author
                key = key if author.id else inputs.unattributed(entry.ref, key)
                self.add(entry.created, Rank.EDITED, Input(key, ticket, PullProposed(author, pull)))

    def _known(self, key: str) -> bool:
        return key in self._found or self._inbox.seen(key)


def _is_ours(entry: Comment) -> bool:
    return inputs.is_ours(entry, edited=entry.updated != entry.created)


def _version(review: Comment) -> str:
    return inputs.key(review) + (f":{review.replies}" if review.replies else "")
