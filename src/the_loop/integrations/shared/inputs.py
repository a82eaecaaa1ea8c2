"""A service's entries as our events. Webhooks and polls both come through here, so their keys collide."""

import time
from collections.abc import Iterator

from msgspec import Struct

from the_loop.core.model import refs
from the_loop.core.model.events import Closed, CommentReceived, Ignored, Input, Source, TicketEdited, TicketGone
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Inbox
from the_loop.core.model.values import Actor, Moment, Origin, Ticket
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.closing import Keywords
from the_loop.integrations.shared.entries import Comment, Entry, Topic
from the_loop.integrations.shared.projects import Projects


class Wording(Struct, frozen=True):
    """A title or a body, and the count of its revision."""

    text: str
    count: int


def named(subject: str, *parts: object) -> str:
    """An input's key."""
    return ":".join(map(str, [refs.service_of(subject), *parts]))


def origin(entry: Comment) -> Origin:
    return Origin(refs.service_of(entry.ref), entry.ref, entry.id, entry.kind, entry.thread, entry.url)


def written(entry: Comment) -> Moment:
    return Moment(entry.created or int(time.time()), entry.order if entry.kind == "comment" else 0)


def marker_of(entry: Entry) -> str:
    return entry.marker or markup.marker_of(entry.text)


def is_ours(entry: Entry, edited: bool) -> bool:
    return bool(entry.marker) or markup.is_ours(entry.text, edited)


def digest(entry: Comment, text: str) -> str:
    return markup.digest(text, (entry.verdict or "commented") if entry.kind == "review" else "")


def key(entry: Comment, count: int = 0) -> str:
    return _counted(named(entry.ref, entry.kind, entry.id, digest(entry, entry.text)), count)


def _counted(name: str, count: int) -> str:
    return f"{name}:{count}" if count else name


def unattributed(ref: str, key: str) -> str:
    """Where only a webhook names an editor, a poll that saw the edit first must not spend the webhook's key."""
    return key if refs.can(ref).edit_history else f"{key}:unattributed"


def _by(editor: Actor | None, ref: str, key: str) -> str:
    return unattributed(ref, key) if editor and not editor.id else key


def ignored(name: str, where: Origin, reason: str) -> Input:
    return Input(f"{where.surface}:ignored:{name}", where.place, Ignored(where, reason))


def says_something(entry: Comment) -> bool:
    """Inline comments come wrapped in an empty review."""
    return entry.kind != "review" or bool(entry.verdict or entry.text.strip())


def spoken(entry: Comment, editor: Actor | None, count: int = 0) -> Input:
    where = origin(entry)
    if is_ours(entry, edited=editor is not None):
        return ignored(f"own:{entry.kind}:{entry.id}", where, "own-comment")
    said = CommentReceived(
        entry.author,
        where,
        entry.text,
        written(entry),
        editor=editor,
        edited_at=entry.updated if editor else 0,
        verdict=entry.verdict,
        commit=entry.commit,
        inline=entry.inline,
        files=tuple(entry.files),
    )
    return Input(_by(editor, entry.ref, key(entry, count)), entry.ref, said)


def closed(topic: Topic, source: Source) -> Closed:
    at = topic.closed_at or topic.updated or int(time.time())
    if pull := topic.pull:
        return Closed(topic.ref, "pr", at, source, topic.closed_by, pull.state == "merged", pull.head)
    return Closed(topic.ref, "issue", at, source, topic.closed_by, state_reason=topic.state_reason)


def gone(ref: str, moved_to: str) -> Input:
    return Input(named(ref, "gone", ref), ref, TicketGone(moved_to))


def edit_key(ref: str, held: Ticket, title: Wording | None, body: Wording | None) -> str:
    """Of a change to the parts that are given."""
    if any(part and part.count for part in (title, body)):
        return named(ref, "edited", ref, markup.digest(*(part and (part.text, part.count) for part in (title, body))))
    texts = title.text if title else held.title, body.text if body else held.body
    return named(ref, "edited", ref, markup.digest(held.title, held.body, *texts))


def edited(ref: str, held: Ticket, editor: Actor, title: Wording | None, body: Wording | None) -> Input:
    edit = TicketEdited(editor, title.text if title else held.title, body.text if body else held.body)
    return Input(_by(editor, ref, edit_key(ref, held, title, body)), ref, edit)


def ticket_held(item: Item | None, ref: str) -> Ticket | None:
    """Our copy of the ticket, if this ref is one that is being worked on."""
    return item.ticket if item and item.ref == ref and not item.ended else None


def proposals(
    keywords: Keywords, projects: Projects, inbox: Inbox, topic: Topic, count: int
) -> Iterator[tuple[str, str]]:
    """The key and ticket of each item that the pull request's body would close and that has not linked it."""
    if is_ours(topic, edited=True):
        return
    ref, closed_at = topic.ref, 0 if topic.open else topic.closed_at
    for path, number in keywords.targets(topic.text):
        home = projects.find(path) if path else projects.of(ref)
        ticket = home.issue(number) if home else ""
        item = inbox.item(ticket) if ticket else None
        if (
            item
            and item.ref == ticket != ref
            and not (item.ended or item.linked(ref) or 0 < closed_at < int(item.created))
        ):
            yield _counted(named(ref, "proposed", ref, ticket, markup.digest(topic.text)), count), ticket
