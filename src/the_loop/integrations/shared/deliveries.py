"""A webhook's news as inputs. Nothing here calls the service, so a delivery is answered as soon as it is stored."""

import hashlib
import time
from collections.abc import Callable, Iterator

from the_loop.core.model.events import Input, PullProposed, PullTouched, Reopened
from the_loop.core.model.values import Actor
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.shared import edits, inputs
from the_loop.integrations.shared.backlog import Backlog
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Changed, Checked, Deleted, Nudge, Removed, Spoken, Topic, Unusable
from the_loop.integrations.shared.service import Headers
from the_loop.integrations.shared.sightings import Sightings


class Deliveries:
    def __init__(self, to: Connection, nudge: Callable[[str], None], look_at: Callable[[str], None]) -> None:
        self._to, self._inbox, self._nudge = to, to.inbox, nudge
        self._look_at = look_at

    async def receive(self, headers: Headers, body: bytes) -> None:
        """Store what a verified delivery says."""
        found: list[Input] = []
        notes: dict[str, str] = {}
        seen = Sightings(self._to, headers.get(self._to.service.delivery_header, b"").decode("latin-1"))
        for news in self._to.service.webhook(headers, body):
            match news:
                case Spoken():
                    found += self._spoken(news, seen, notes)
                case Changed():
                    found += self._changed(news, seen, body)
                    if Backlog(self._to, news.topic).is_of_interest():
                        self._look_at(news.topic.ref)
                case Deleted(comment):
                    name = f"deleted:{comment.kind}:{comment.id}"
                    found.append(inputs.ignored(name, inputs.origin(comment), "deleted-comment"))
                case Removed(ref, moved_to):
                    found.append(inputs.gone(ref, moved_to))
                case Checked(commit, pulls):
                    subjects = reversed([f"commit:{commit}", *pulls])
                    by_item = {item.ref: subject for subject in subjects if (item := self._inbox.item(subject))}
                    found += [self._touched(subject, body) for subject in by_item.values()]
                case Nudge(ref):
                    self._nudge(ref)
                case Unusable(origin, reason):
                    found.append(inputs.ignored(_fingerprint(body), origin, reason))
        notes |= seen.notes()
        if found or notes:
            await self._inbox.submit(found, notes)

    def _spoken(self, news: Spoken, seen: Sightings, notes: dict[str, str]) -> list[Input]:
        entry = news.comment
        if entry.editor and entry.kind != "review":
            item = self._inbox.item(entry.ref)
            if item and item.run.selecting and "- [" in entry.text and inputs.is_ours(entry, edited=True):
                notes |= edits.announce(self._inbox, entry, news.before)
            if not item and 0 < entry.created < int(self._to.projects.of(entry.ref).identity.start):
                return [inputs.ignored(f"old:{entry.kind}:{entry.id}", inputs.origin(entry), "old-comment")]
        edited = entry.editor is not None or entry.verdict == "dismissed"
        count = 0 if inputs.is_ours(entry, edited) else seen.said(entry, edited, news.before)
        return [inputs.spoken(entry, entry.editor, count)] if count is not None and inputs.says_something(entry) else []

    def _changed(self, news: Changed, seen: Sightings, body: bytes) -> Iterator[Input]:
        topic, ref, action = news.topic, news.topic.ref, news.action
        if action == "closed":
            yield from self._proposed(topic, topic.author, seen)  # Its opening may be missed, or yet to come.
            closed = inputs.closed(topic, "webhook")
            yield Input(inputs.named(ref, "closed:webhook", ref, closed.at, closed.merged), ref, closed)
            return
        if action == "reopened":
            at = topic.updated or int(time.time())
            yield Input(inputs.named(ref, "reopened:webhook", ref, at), ref, Reopened(ref, at, news.sender.id))
        item = self._inbox.item(ref)
        if action == "edited" and (held := inputs.ticket_held(item, ref)):
            # The sender vouches only for the part that they changed.
            title = text = None
            if news.title_edited:
                before = news.title_before
                title = seen.wording(topic, "title", plain(topic.title), True, before and plain(before))
            if news.text_edited:
                before = news.text_before
                text = seen.wording(topic, "body", visible(topic.text), True, before and visible(before))
            # An edit that is undone at once may find us still holding the first words.
            if any(part and (part.count or part.text != was) for part, was in ((title, held.title), (text, held.body))):
                yield inputs.edited(ref, held, news.sender, title, text)
        if action == "opened":
            yield from self._proposed(topic, topic.author, seen)
        if action == "edited" and news.text_edited:
            yield from self._proposed(topic, news.sender, seen, True, news.text_before)
        if item and topic.pull and action != "labelled":
            yield self._touched(ref, body)

    def _proposed(
        self, topic: Topic, author: Actor, seen: Sightings, edited: bool = False, before: str | None = None
    ) -> Iterator[Input]:
        if (pull := topic.pull) and (count := seen.description(topic, edited, before)) is not None:
            for key, ticket in inputs.proposals(self._to.forge.keywords, self._to.projects, self._inbox, topic, count):
                yield Input(key, ticket, PullProposed(author, pull))

    def _touched(self, subject: str, body: bytes) -> Input:
        return Input(f"{self._to.name}:touched:{subject}:{_fingerprint(body)}", subject, PullTouched())


def _fingerprint(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:20]
