"""What a poll shows, as inputs. Unlike a webhook, a listing says neither what changed nor who changed it."""

from collections.abc import Sequence
from enum import IntEnum

from the_loop.core.model.events import Input
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Inbox
from the_loop.core.model.values import Actor, Ticket
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.github import history, inputs, markup, reviews, tickets, wire
from the_loop.integrations.github.edits import Edits
from the_loop.integrations.github.feeds import DAY
from the_loop.integrations.github.notes import as_note, recall
from the_loop.integrations.github.repos import UNAVAILABLE, Repositories, Repository

# Pull requests that the feed shows, by number and time of update, and whether their reviews are read for good.
UpdatedPulls = dict[tuple[int, float], bool]


class Rank(IntEnum):
    """The order of things that GitHub dates to the same second."""

    REOPENED = 0
    EDITED = 1
    INLINE = 2
    REVIEW = 3
    COMMENT = 4
    PULL_CLOSED = 5
    ISSUE_CLOSED = 6


class Findings:
    """Gathers one poll's inputs and notes, which are then committed together."""

    def __init__(self, repos: Repositories, inbox: Inbox, repo: Repository, complete: bool = False) -> None:
        self.complete = complete  # A listing that GitHub withholds is then an error, and not an empty one.
        self.notes: dict[str, str] = {}
        self.stirred: UpdatedPulls | None = None
        self._repos = repos
        self._inbox = inbox
        self._repo = repo
        self._edits = Edits(inbox, repo)
        self._said: dict[str, tuple[inputs.Kind, wire.Entry]] = {}
        self._found: dict[str, tuple[float, Rank, int, Input]] = {}

    def add(self, at: float, rank: Rank, found: Input, order: int = 0) -> None:
        if not self._known(found.key):
            self._found[found.key] = at, rank, order, found

    async def submit(self, last: Sequence[Input] = ()) -> bool:
        """Whether there was any news."""
        for key, said in self._said.items():
            if self._edits.differs(*said):  # A webhook has brought a later revision meanwhile.
                self._found.pop(key, None)
        self.notes |= self._edits.notes()
        oldest_first = [entry[-1] for entry in sorted(self._found.values(), key=lambda entry: entry[:-1])]
        if oldest_first or last or self.notes:
            await self._inbox.submit([*oldest_first, *last], self.notes)
        return bool(oldest_first)

    def is_news(self, kind: inputs.Kind, entry: wire.Comment) -> bool:
        return self._unheard(kind, entry) is not None

    def _unheard(self, kind: inputs.Kind, entry: wire.Comment) -> int | None:
        """The count of its revision, if that is news."""
        if entry.created < self._repo.identity.start or not entry.number:
            return None
        count = 0 if _is_ours(entry) else self._edits.said(kind, entry, entry.updated_at != entry.created_at)
        return None if count is None or self._known(inputs.key(kind, entry, count)) else count

    async def comment(self, kind: inputs.Kind, entry: wire.Comment) -> None:
        if (count := self._unheard(kind, entry)) is None:
            return
        if _is_ours(entry):
            editor: Actor | None = wire.NOBODY
        else:
            editor = await history.editor(self._repo, entry, self._edits.was_edited(kind, entry))
        self._repos.accounts.vet(entry.user)
        found = inputs.comment(self._repo.ref(entry.number), kind, entry, editor, count)
        self._said[found.key] = kind, entry
        self.add(entry.created, Rank.INLINE if kind == "inline" else Rank.COMMENT, found, entry.id)

    async def conversation(self, number: int) -> None:
        """For a server with no feed of comments."""
        for entry in await self._repo.entries(f"/issues/{number}/comments", list[wire.Comment]):
            if entry.updated > self._repo.api.pace.now() - DAY:  # The inbox forgets old keys.
                await self.comment("comment", entry)

    async def topic(self, entry: wire.Issue) -> None:
        ref = self._repo.ref(entry.number)
        item = self._inbox.item(ref)
        if item:
            await self.state(item, entry.number, entry.state == "open")
        if item and item.closing:
            return
        if held := inputs.ticket_held(item, ref):
            await self._edit(ref, held, entry)
        if entry.pull_request:
            await self._proposals(entry)

    async def state(self, item: Item, number: int, is_open: bool) -> None:
        """Where a listing and our record disagree, the issue itself decides, since the listing may be the older."""
        ref = self._repo.ref(number)
        if ref == item.ref:
            held_open = not item.ticket_state.is_closed
        elif (linked := item.linked(ref)) and linked.pull.state != "merged" and not item.closing:
            held_open = linked.pull.state == "open"
        else:
            return
        if is_open == held_open:
            return
        current = await tickets.issue(self._repo, number)
        if is_open and current.state == "open":
            reopened = await tickets.reopening(self._repo, current)
            key = f"github:reopened:poll:{ref}:{reopened.at}:{item.ticket_state.closed_at}"
            self.add(reopened.at, Rank.REOPENED, Input(key, ref, reopened))
        elif not is_open and current.state != "open":
            closed = await tickets.closure(self._repo, current, "poll")
            key = f"github:closed:poll:{ref}:{closed.at}:{item.ticket_state.reopened_at}:{closed.merged}"
            self.add(closed.at, Rank.PULL_CLOSED if closed.kind == "pr" else Rank.ISSUE_CLOSED, Input(key, ref, closed))

    async def reviews(self, number: int) -> list[wire.Review]:
        """Reviews have no feed and no time of editing, so the versions that were read are noted."""
        repo, ref = self._repo, self._repo.ref(number)
        if (item := self._inbox.item(ref)) and item.closing:
            return []
        listed = await reviews.listed(repo, number, self.complete)
        recent = [entry for entry in listed if wire.seconds(entry.submitted_at) >= repo.identity.start]
        note = f"github/reviews/{ref}"
        read = recall(self._inbox, note, dict[int, str]) or {}
        fresh = {
            entry.id: entry
            for entry in recent
            if read.get(entry.id) != inputs.key("review", entry) or self._edits.differs("review", entry)
        }
        if not fresh:
            return listed
        for entry in fresh.values():
            await self._review(ref, entry, read_before=entry.id in read)
        # A comment that was drafted in a review keeps the draft's time, which the feed may have passed.
        withheld = repo.if_lacking("/pulls/comments") if self.complete else UNAVAILABLE
        for comment in await repo.entries(f"/pulls/{number}/comments", list[wire.Comment], withheld):
            if comment.pull_request_review_id in fresh and comment.pull_request_review_id not in read:
                await self.comment("inline", comment)
        self.notes[note] = as_note({entry.id: inputs.key("review", entry) for entry in recent})
        return listed

    async def _review(self, ref: str, entry: wire.Review, read_before: bool) -> None:
        count = self._edits.said("review", entry, read_before)
        if count is None or not inputs.says_something(entry) or self._known(inputs.key("review", entry, count)):
            return
        self._repos.accounts.vet(entry.user)
        past = await history.read(self._repo, entry, history.LAST_EDIT) if entry.body else None
        unnamed = entry.body and self._edits.was_edited("review", entry) and entry.state.lower() != "dismissed"
        editor = past.editor_of(entry.body) if past else wire.NOBODY if unnamed else None
        found = inputs.review(ref, entry, editor, wire.seconds(past.last_edited_at) if past else 0, count)
        self._said[found.key] = "review", entry
        self.add(wire.seconds(entry.submitted_at), Rank.REVIEW, found, entry.id)

    async def _edit(self, ref: str, held: Ticket, entry: wire.Issue) -> None:
        """Title and body can have different editors, and each vouches only for their own change."""
        words = plain(entry.title), visible(entry.body or "")
        title = self._edits.wording(entry, "title", words[0], edited=words[0] != held.title)
        body = self._edits.wording(entry, "body", words[1], edited=words[1] != held.body)
        new_title = title and title.text != held.title and not self._known(inputs.edit_key(ref, held, title, None))
        new_body = body and body.text != held.body and not self._known(inputs.edit_key(ref, held, None, body))
        if not (new_title or new_body) or self._known(inputs.edit_key(ref, held, title, body)):
            return
        past = await history.read(self._repo, entry, history.EDITS_AND_TITLES) or history.History()
        writer = past.editor_of(entry.body) or wire.NOBODY
        renamed = next((rename for rename in reversed(past.renames) if rename.current_title == entry.title), None)
        namer = history.actor(renamed.actor) if renamed else wire.NOBODY
        if new_body:
            edit = inputs.edited(ref, held, writer, title if new_title and namer == writer else None, body)
        else:
            edit = inputs.edited(ref, held, namer, title, None)
        self.add(wire.seconds(past.last_edited_at) if new_body else entry.updated, Rank.EDITED, edit)

    async def _proposals(self, entry: wire.Issue) -> None:
        if (count := self._edits.description(entry)) is None:
            return
        for key, ticket in inputs.proposals(self._repos, self._inbox, self._repo, entry, count):
            if not self._known(key):
                found = await self._repo.get(f"/pulls/{entry.number}", wire.Pull)
                pull = inputs.pull(self._repo, found)
                author = await history.editor(self._repo, entry, edited=count > 0) or wire.actor(entry.user)
                self.add(wire.seconds(entry.created_at), Rank.EDITED, inputs.proposed(key, ticket, author, pull))

    def _known(self, key: str) -> bool:
        return key in self._found or self._inbox.seen(key)


def _is_ours(entry: wire.Comment) -> bool:
    return markup.is_ours(entry.body or "", edited=entry.updated_at != entry.created_at)
