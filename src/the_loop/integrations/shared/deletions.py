"""No feed shows that a comment was deleted, so those that approve are looked for."""

from typing import cast

from the_loop.core.model.events import Ignored, Input
from the_loop.core.model.item import Item
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import OVERLAP, Kind
from the_loop.integrations.shared.findings import Findings
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.service import Gone


async def find(to: Connection, item: Item, seen: Recent) -> list[Input]:
    """A webhook can bring a comment before a service's replicas have it, so a new one is missed only once `seen`."""
    found = []
    for said in item.approving(to.name, to.can.delete_reviews):
        origin, kind = said.origin, cast(Kind, said.origin.kind)
        try:
            if comment := await to.service.comment(origin.place, kind, origin.id):
                seen.put(origin.url, b"1")
                if comment.text != said.text:  # An edit that is undone within the second leaves a feed as it was.
                    findings = Findings(to, to.projects.of(origin.place))
                    await findings.comment(comment)
                    await findings.submit()
                continue
            # A 404 alone may be a token that lost its access, so the listing, which can be long, must agree.
            missing = all(one.id != origin.id for one in await to.service.comments(origin.place, kind))
        except Gone:
            missing = True
        is_new = to.pace.now() - said.written.at < OVERLAP and not seen.get(origin.url)
        may_lag = is_new and kind != "review" and to.has_webhooks and to.can.lag
        if missing and not may_lag:
            # The webhook's key may be spent: a deletion can arrive ahead of its comment.
            key = f"{to.name}:missing:{origin.kind}:{origin.id}"
            found.append(Input(key, item.ref, Ignored(origin, "deleted-comment")))
    return found
