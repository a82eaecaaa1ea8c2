"""No feed shows that a comment was deleted, so those that approve are looked for."""

from typing import cast

from the_loop.core.model.events import Ignored, Input
from the_loop.core.model.item import Item
from the_loop.core.model.values import Origin
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import OVERLAP, Kind
from the_loop.integrations.shared.service import Gone


async def find(to: Connection, item: Item) -> list[Input]:
    """A webhook can bring a comment before the service's replicas have it, so then a new one is not yet missed."""
    found = []
    for said in item.approving(to.name):
        origin = said.origin
        if await _is_missing(to, origin) and not (to.has_webhooks and to.pace.now() - said.written.at < OVERLAP):
            # The webhook's key may be spent: a deletion can arrive ahead of its comment.
            key = f"{to.name}:missing:{origin.kind}:{origin.id}"
            found.append(Input(key, item.ref, Ignored(origin, "deleted-comment")))
    return found


async def _is_missing(to: Connection, origin: Origin) -> bool:
    """A 404 alone may be a token that lost its access, so the listing, which can be long, must then agree."""
    kind = cast(Kind, origin.kind)
    try:
        if await to.service.comment(origin.place, kind, origin.id):
            return False
        return all(comment.id != origin.id for comment in await to.service.comments(origin.place, kind))
    except Gone:
        return True
