"""Opening and reading pull requests, and keeping the ticket's closing keyword where it belongs."""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.model.effects import OfferPull, OpenPull, ReadPull, ReadReview, Reword, SetClosing
from the_loop.core.model.events import (
    ClosesEarly,
    Event,
    MergeAnswered,
    PullOpened,
    PullProposed,
    PullSeen,
    ReviewRead,
    Reworded,
)
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Objection, Pull
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.shared import inputs, markup, merging
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, Kind, Topic
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Missing, Withheld


async def open_pull(to: Connection, effect: OpenPull, marker: str) -> Sequence[Event]:
    forge, repo, branch = to.forge, to.projects.named(effect.repo.name), effect.branch
    await to.identify(repo)
    link = to.link(repo, effect.ref)
    title, text = link.title(effect.title), markup.marked(link.body(effect.body, effect.closes), marker)
    _check_length(to, text)
    if not (found := await _open_on(to, repo, branch.remote)):
        try:
            found = await forge.create_pull(repo, branch.remote, effect.repo.base, title, text, effect.draft)
        except Refused:
            if not (found := await _open_on(to, repo, branch.remote)):
                raise
    retitled = _is_retitled(found, effect.last_title, title)
    title = found.title if retitled else title
    if found.title and (found.title, found.text) != (title, text):
        await forge.edit_pull(found, title, text)
    found.title, found.text = title, text
    if found.as_pull.draft and not effect.draft:
        found = await forge.mark_ready(found)
    pull = found.as_pull
    pull = replace(pull, title=plain(title), branch=pull.branch or branch.remote, head=pull.head or branch.head)
    return [PullOpened(effect.request, pull, branch.local, retitled)]


async def reword(to: Connection, effect: Reword, marker: str) -> Sequence[Event]:
    found, link = await to.forge.pull(effect.ref), to.link(to.projects.of(effect.ref), effect.ticket)
    if not found.open:
        raise Refused(f"{found.url} is no longer open, so it stays as it is.")
    title, text = link.title(effect.title or ""), found.text
    retitled = bool(title) and _is_retitled(found, effect.last_title, title)
    own_title, title = (plain(title), title) if title and not retitled else (effect.last_title, found.title)
    if effect.body is not None:
        body = link.body(markup.unmarked(effect.body), effect.closes)
        _check_length(to, text := markup.marked(body, marker))
    if (found.title, found.text) != (title, text):
        await to.forge.edit_pull(found, title, text)
    return [Reworded(effect.request, effect.ref, plain(title), own_title, retitled)]


def _check_length(to: Connection, text: str) -> None:
    if len(text) > to.can.longest_text:
        raise Refused(f"{to.title} takes a description of at most {to.can.longest_text:,} characters. Shorten it.")


def _is_retitled(found: Topic, last_title: str, wanted: str) -> bool:
    return bool(last_title) and plain(found.title) not in ("", last_title, wanted)


async def offer(to: Connection, effect: OfferPull) -> Sequence[Event]:
    found = await to.forge.pull(effect.ref)
    if found.open and found.as_pull.draft:
        await to.forge.mark_ready(found)
    # A forge refuses the whole request if its author is among them.
    if found.open and (others := [name for name in effect.reviewers if name.lower() != found.author.id.lower()]):
        await to.forge.request_reviews(found, others)
    return []


async def _open_on(to: Connection, repo: Project, branch: str) -> Topic | None:
    """A fork's branch of the same name is never ours."""
    listed = await to.forge.open_pulls(repo, branch)
    return next((one for one in listed if one.open and one.as_pull.branch == branch and not one.as_pull.fork), None)


async def set_closing(to: Connection, effect: SetClosing) -> Sequence[Event]:
    link = to.link(to.projects.of(effect.ref), effect.ticket)
    if not link.can_close:
        return []
    found = await to.forge.pull(effect.ref)
    if effect.closes:
        in_order = any(map(link.names, to.forge.keywords.targets(found.text)))
    else:
        in_order = not any(map(link.is_closed_by, (found.text, found.title)))
    if not in_order:
        body, marker = link.body(markup.unmarked(found.text), effect.closes), markup.marker_of(found.text)
        await to.forge.edit_pull(found, link.title(found.title), markup.marked(body, marker) if marker else body)
    commit = "" if effect.closes else await merging.closing_commit(to.forge, effect.ref, link)
    return [ClosesEarly(effect.ref, commit)] if commit else []


async def read(to: Connection, effect: ReadPull) -> Sequence[Event]:
    found = await to.forge.pull(effect.ref)
    pull = await judged(to, found, await listed(to, effect.ref, "review", complete=False), fresh=True)
    if said := effect.proposed_by:
        return [PullProposed(said.editor or said.actor, pull, said)]
    if effect.enqueued and await to.forge.is_queued(found) is False:
        # A queue tests a commit of its own, so a failure there changes nothing on the pull request.
        why = f"It has left the merge queue unmerged. Its page on {to.title} says why."
        return [PullSeen(pull), MergeAnswered(effect.ref, "dequeued", why)]
    return [PullSeen(pull)]


async def listed(to: Connection, ref: str, kind: Kind, complete: bool) -> Sequence[Comment]:
    """A listing that fails to come is empty, unless it must be `complete` and the server is known to have it."""
    project, listing = to.projects.of(ref), f"{kind}s"
    try:
        found = await to.service.comments(ref, kind)
    except Missing as error:
        if complete and (isinstance(error, Withheld) or not project.lacks(listing)):
            raise
        return ()
    await project.note_offered(listing)
    return found


async def judged(to: Connection, found: Topic, reviews: Sequence[Comment], fresh: bool) -> Pull:
    """Each person's last verdict stands, and a review that only comments is none."""
    in_order = sorted(reviews, key=lambda review: (review.created, review.order))
    last = {review.author: review for review in in_order if review.verdict}
    against = (review for review in last.values() if review.verdict == "changes_requested" and not review.author.bot)
    objections = tuple(Objection(review.author, review.created, review.url) for review in against)
    return replace(await to.forge.checks(found, fresh), objections=objections)


async def read_review(to: Connection, effect: ReadReview) -> Sequence[Event]:
    comments = await to.service.comments(effect.ref, "inline")
    # Others' replies can join a review.
    own = (one for one in comments if (one.review, one.author) == (effect.said.origin.id, effect.said.actor))
    texts = (visible(one.text) for one in own if not inputs.is_ours(one, edited=False))
    return [ReviewRead(replace(effect.said, inline_texts=tuple(text for text in texts if text.strip())))]
