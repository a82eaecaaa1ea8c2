"""No feed shows that a comment was deleted, so those that approve are looked for."""

from the_loop.core.model import refs
from the_loop.core.model.events import Ignored, Input
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Inbox
from the_loop.core.model.values import Origin
from the_loop.integrations.github import inputs, wire
from the_loop.integrations.github.feeds import OVERLAP
from the_loop.integrations.github.findings import Findings
from the_loop.integrations.github.repos import Gone, Repositories, Repository


async def find(repos: Repositories, inbox: Inbox, item: Item, webhooks: bool) -> list[Input]:
    """A webhook can bring a comment before GitHub's replicas have it, so then a new one is not yet missed."""
    found = []
    for said in item.approving("github"):
        origin, repo = said.origin, repos.of(said.origin.place)
        kind: inputs.Kind = "inline" if origin.kind == "inline" else "comment"
        findings = Findings(repos, inbox, repo)
        section = "pulls" if origin.kind == "inline" else "issues"
        if comment := await repo.find(f"/{section}/comments/{origin.id}", wire.Comment, (404, 410)):
            # An edit that is undone within the second leaves the feed as it was.
            if comment.body != said.text:
                await findings.comment(kind, comment)
                await findings.submit()
        elif await _is_unlisted(repo, section, origin) and not (
            webhooks and repo.api.pace.now() - said.written.at < OVERLAP
        ):
            # The webhook's key may be spent: a deletion can arrive ahead of its comment.
            found.append(
                Input(f"github:missing:{origin.kind}:{origin.id}", item.ref, Ignored(origin, "deleted-comment"))
            )
    return found


async def _is_unlisted(repo: Repository, section: str, origin: Origin) -> bool:
    """A 404 alone may be a token that lost its access, so the listing, which can be long, must then agree."""
    try:
        listed = await repo.entries(f"/{section}/{refs.number_of(origin.place)}/comments", list[wire.Comment])
    except Gone:
        return True
    return all(str(comment.id) != origin.id for comment in listed)
