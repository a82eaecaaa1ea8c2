"""Who stands against a pull request, what a review says on its lines, and whose word carries weight."""

from collections.abc import Sequence
from urllib.parse import quote

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import ReadAccess, ReadReview
from the_loop.core.model.events import AccessRead, Event, ReviewRead
from the_loop.core.model.values import Actor, Objection
from the_loop.core.text.visible import visible
from the_loop.integrations.github import wire
from the_loop.integrations.github.repos import UNAVAILABLE, Repository


class Access(wire.Wire):
    permission: str = ""


async def listed(repo: Repository, number: int, complete: bool = False) -> list[wire.Review]:
    allow = repo.if_lacking("reviews") if complete else UNAVAILABLE
    pages = await repo.pages(f"/pulls/{number}/reviews", list[wire.Review], allow)
    if isinstance(pages, int):
        return []
    await repo.note_offered("reviews")
    return [review for page in pages for review in page]


def objections(repo: Repository, reviews: Sequence[wire.Review]) -> tuple[Objection, ...]:
    """Each person's last verdict stands, and a review that only comments is none."""
    last: dict[object, wire.Review] = {}
    for review in sorted(reviews, key=lambda review: (wire.seconds(review.submitted_at), review.id)):
        if review.state.lower() in ("approved", "changes_requested", "dismissed"):
            last[(review.user.id or review.user.login) if review.user else None] = review
    against = [review for review in last.values() if review.state.lower() == "changes_requested"]
    repo.accounts.vet(*(review.user for review in against))
    found = (Objection(wire.actor(one.user), wire.seconds(one.submitted_at), one.html_url) for one in against)
    return tuple(objection for objection in found if not objection.actor.bot)


async def read_review(repo: Repository, effect: ReadReview) -> Sequence[Event]:
    comments = await repo.entries(f"/pulls/{refs.number_of(effect.ref)}/comments", list[wire.Comment])
    texts = (visible(one.body or "") for one in comments if str(one.pull_request_review_id) == effect.said.origin.id)
    return [ReviewRead(replace(effect.said, inline_texts=tuple(text for text in texts if text.strip())))]


async def read_access(repo: Repository, effect: ReadAccess) -> Sequence[Event]:
    return [AccessRead(effect.actor, not await is_stranger(repo, effect.actor))]


async def is_stranger(repo: Repository, actor: Actor) -> bool:
    """Only if GitHub says that they may not write."""
    if not (login := actor.id.partition(" ")[0]):  # Without what `Accounts.name` adds.
        return False
    reply = await repo.call("GET", f"/collaborators/{quote(login, safe='')}/permission", allow=UNAVAILABLE)
    if reply.status == 404:
        await repo.identify()  # Lost access must not make everyone a stranger.
    return reply.status == 404 or (reply.ok and reply.read(Access).permission in ("none", "read", "triage"))
