"""No feed shows that a comment was deleted, so those that approve are looked for."""

from the_loop.core.model import refs
from the_loop.core.model.events import Ignored, Input
from the_loop.core.model.item import Item
from the_loop.core.model.values import Origin
from the_loop.integrations.github import wire
from the_loop.integrations.github.feeds import OVERLAP
from the_loop.integrations.github.repos import Gone, Repositories, Repository


async def find(repos: Repositories, item: Item, webhooks: bool) -> list[Input]:
    """A webhook can bring a comment before GitHub's replicas have it, so then a new one is not yet missed."""
    found = []
    for said in item.approving("github"):
        origin, repo = said.origin, repos.of(said.origin.place)
        if await _is_missing(repo, origin) and not (webhooks and repo.api.pace.now() - said.written.at < OVERLAP):
            # The webhook's key may be spent: a deletion can arrive ahead of its comment.
            found.append(
                Input(f"github:missing:{origin.kind}:{origin.id}", item.ref, Ignored(origin, "deleted-comment"))
            )
    return found


async def _is_missing(repo: Repository, origin: Origin) -> bool:
    """A 404 alone may be a token that lost its access, so the listing, which can be long, must then agree."""
    section = "pulls" if origin.kind == "inline" else "issues"
    if await repo.find(f"/{section}/comments/{origin.id}", wire.Comment, (404, 410)):
        return False
    try:
        listed = await repo.entries(f"/{section}/{refs.number_of(origin.place)}/comments", list[wire.Comment])
    except Gone:
        return True
    return all(str(comment.id) != origin.id for comment in listed)
