"""GitHub's objects as our events. Webhooks and polls both come through here, so their keys collide."""

import time
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from the_loop.core.model.events import (
    Closed,
    CommentReceived,
    Ignored,
    Input,
    PullProposed,
    Source,
    TicketEdited,
    Verdict,
)
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Inbox
from the_loop.core.model.values import Actor, Inline, Mergeable, Moment, Origin, Pull, Ticket
from the_loop.core.text.visible import plain
from the_loop.integrations.github import markup, wire
from the_loop.integrations.github.repos import Repositories, Repository

Kind = Literal["comment", "review", "inline"]

_VERDICTS: dict[str, Verdict] = {name: name for name in ("approved", "changes_requested", "dismissed")}
_MERGEABLE: dict[str | None, Mergeable] = {
    "dirty": "conflicts",
    "behind": "behind",
    "blocked": "blocked",
    "draft": "blocked",
}


class Wording(Struct, frozen=True):
    """A ticket's title or body, and the count of that revision."""

    text: str
    count: int


def origin(ref: str, kind: Kind, entry: wire.Entry) -> Origin:
    thread = str(entry.in_reply_to_id or entry.id) if kind == "inline" and isinstance(entry, wire.Comment) else ""
    return Origin("github", ref, str(entry.id), kind, thread, entry.html_url)


def written(kind: Kind, comment: wire.Comment) -> Moment:
    return Moment(wire.seconds(comment.created_at) or int(time.time()), comment.id if kind == "comment" else 0)


def digest(entry: wire.Entry, body: str | None) -> str:
    return markup.digest(body or "", entry.state.lower() if isinstance(entry, wire.Review) else "")


def key(kind: Kind, entry: wire.Entry, count: int = 0) -> str:
    return counted(f"github:{kind}:{entry.id}:{digest(entry, entry.body)}", count)


def counted(name: str, count: int) -> str:
    return f"{name}:{count}" if count else name


def ignored(name: str, where: Origin, reason: str) -> Input:
    return Input(f"github:ignored:{name}", where.place, Ignored(where, reason))


def comment(ref: str, kind: Kind, entry: wire.Comment, editor: Actor | None, count: int = 0) -> Input:
    where, text = origin(ref, kind, entry), entry.body or ""
    if markup.is_ours(text, edited=editor is not None):
        return ignored(f"own:{kind}:{entry.id}", where, "own-comment")
    inline = Inline(entry.path, entry.line or entry.original_line, entry.diff_hunk) if kind == "inline" else None
    actor, edited_at = wire.actor(entry.user), entry.updated if editor else 0
    said = CommentReceived(actor, where, text, written(kind, entry), editor=editor, edited_at=edited_at, inline=inline)
    return Input(key(kind, entry, count), ref, said)


def says_something(entry: wire.Review) -> bool:
    """Every inline comment comes wrapped in an empty review, and a pending review is only a draft."""
    state = entry.state.lower()
    return state in _VERDICTS or (state != "pending" and bool((entry.body or "").strip()))


def review(ref: str, entry: wire.Review, editor: Actor | None, edited_at: float, count: int) -> Input:
    said = CommentReceived(
        wire.actor(entry.user),
        origin(ref, "review", entry),
        entry.body or "",
        Moment(wire.seconds(entry.submitted_at) or int(time.time())),
        editor=editor,
        edited_at=edited_at if editor else 0,
        verdict=_VERDICTS.get(entry.state.lower(), ""),
        commit=entry.commit_id or "",
    )
    return Input(key("review", entry, count), ref, said)


def pull(repo: Repository, entry: wire.Pull) -> Pull:
    """Its checks are still unread."""
    repo.accounts.vet(entry.user)
    head, base = entry.head or wire.End(), entry.base or wire.End()
    home = base.repo or wire.RepoId(repo.identity.id, repo.identity.name)
    # A deleted fork leaves no repository on the head.
    same = head.repo.full_name.lower() == home.full_name.lower() if head.repo else not base.repo
    known: Mergeable = "unknown" if entry.mergeable is None else "clean" if entry.mergeable else "conflicts"
    return Pull(
        ref=repo.ref(entry.number),
        url=entry.html_url,
        branch=head.ref,
        head=head.sha,
        base=base.ref,
        title=plain(entry.title),
        author=wire.login(entry.user),
        state="merged" if entry.merged or entry.merged_at else "open" if entry.state == "open" else "closed",
        draft=entry.draft,
        fork=not same,
        mergeable=_MERGEABLE.get(entry.mergeable_state, known),
    )


def closed(
    repo: Repository, ref: str, topic: wire.Issue | wire.Pull, source: Source, closer: wire.User | None
) -> Closed:
    at = wire.seconds(topic.closed_at, topic.updated_at) or int(time.time())
    closer = topic.merged_by if isinstance(topic, wire.Pull) and topic.merged_by else closer
    repo.accounts.vet(closer)
    if isinstance(topic, wire.Issue):
        return Closed(ref, "issue", at, source, wire.login(closer), state_reason=topic.state_reason or "")
    merged, head = bool(topic.merged or topic.merged_at), topic.head.sha if topic.head else ""
    return Closed(ref, "pr", at, source, wire.login(closer), merged, head)


def edit_key(ref: str, held: Ticket, title: Wording | None, body: Wording | None) -> str:
    """Of a change to the parts that are given."""
    if any(part and part.count for part in (title, body)):
        return f"github:edited:{ref}:{markup.digest(*(part and (part.text, part.count) for part in (title, body)))}"
    texts = title.text if title else held.title, body.text if body else held.body
    return f"github:edited:{ref}:{markup.digest(held.title, held.body, *texts)}"


def edited(ref: str, held: Ticket, editor: Actor, title: Wording | None, body: Wording | None) -> Input:
    edit = TicketEdited(editor, title.text if title else held.title, body.text if body else held.body)
    return Input(edit_key(ref, held, title, body), ref, edit)


def ticket_held(item: Item | None, ref: str) -> Ticket | None:
    """Our copy of the ticket, if this ref is one that is being worked on."""
    return item.ticket if item and item.ref == ref and not item.ended else None


def proposals(
    repos: Repositories, inbox: Inbox, repo: Repository, topic: wire.Topic, count: int
) -> Iterator[tuple[str, str]]:
    """The key and ticket of each item that the pull request's body would close and that has not linked it."""
    ref, body = repo.ref(topic.number), topic.body or ""
    if markup.is_ours(body, edited=True):
        return
    closed_at = wire.seconds(topic.closed_at) if topic.state != "open" else 0
    for name, number in markup.closing_targets(body):
        home = repos.find(name) if name else repo
        ticket = home.ref(number) if home else ""
        item = inbox.item(ticket) if ticket else None
        if (
            item
            and item.ref == ticket != ref
            and not (item.ended or item.linked(ref) or 0 < closed_at < int(item.created))
        ):
            yield counted(f"github:proposed:{ref}:{ticket}:{markup.digest(body)}", count), ticket


def proposed(name: str, ticket: str, author: Actor, proposal: Pull) -> Input:
    return Input(name, ticket, PullProposed(author, proposal))
