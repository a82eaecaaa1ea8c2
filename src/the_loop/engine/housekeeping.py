"""Reclaims what ended items have left behind."""

import secrets

from msgspec import Struct

from the_loop.core.model.events import CommentReceived, Input
from the_loop.core.model.values import Actor, Moment, Origin
from the_loop.engine.engine import Engine


class Reclaimed(Struct, frozen=True, rename="camel"):
    items: list[str]  # Their panes and checkouts go, each after its work is saved.
    log_rows: int


async def collect(engine: Engine, older_than: float, dry_run: bool) -> Reclaimed:
    now = engine.clock.now()
    items = engine.store.with_leftovers(now - older_than)
    rows = engine.store.prune(now - older_than, dry_run=True)
    if not dry_run:
        await engine.commit(lambda: engine.store.prune(now - older_than, dry_run=False))
        cleanup = CommentReceived(Actor("operator", "gc"), Origin("operator"), "cleanup", Moment(now), addressed=True)
        await engine.submit([Input(f"gc:{secrets.token_hex(12)}", ref, cleanup) for ref in items])
    return Reclaimed(items, rows)
