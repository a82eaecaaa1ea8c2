"""Giving up what is otherwise kept for ever: an item's saved work, or an item whose record cannot be read."""

import asyncio
import os
import secrets
import tempfile
import time
from pathlib import Path

from the_loop import wire
from the_loop.api.backend import VIEW_SECONDS, Backend
from the_loop.core.model import refs
from the_loop.core.model.effects import StopAgent, Sweep
from the_loop.core.model.events import Answer, Discarded, Input
from the_loop.core.model.ports import Attempt, Retry
from the_loop.core.model.values import Launch, Site
from the_loop.core.text.sizes import size
from the_loop.engine import set_aside
from the_loop.errors import LoopError, NotFound
from the_loop.host.workspace import dropping, saved_work


async def saved(backend: Backend, ref: str, commit: str) -> Answer:
    engine, layout, name = backend.engine, backend.disk.layout, refs.short(ref)
    if engine.store.is_set_aside(ref):
        raise LoopError(f"{name} is set aside. Give the item up first, with `the-loop discard {name}`.")
    found = await saved_work.listed(layout, os.environ, ref)
    if not (work := [one for one in found if one.commit.startswith(commit)]):
        raise NotFound(f"{name} has no such saved work. `the-loop restore --list` shows what there is.")
    if engine.store.card(ref):  # A store from a backup may never have heard of it.
        key = f"discard:{secrets.token_hex(12)}"
        asked = Input(key, ref, Discarded(key, tuple(one.commit for one in work)))
        if not (answer := await engine.ask(asked, wire.LONGEST_WAIT)):
            raise Retry("The daemon is busy, and nothing was deleted. Try again.")
        if not answer.ok:
            return answer
    item = engine.store.item(ref)
    named = (item.workspace.saved, *item.workspace.assignment.late.values()) if item else ()
    freed = await dropping.drop(layout, work, {one.commit for saves in named for one in saves}, os.environ)
    return Answer(True, f"Deleted that work of {name}, which frees {size(freed)}. Earlier backups still hold it.", ref)


async def unreadable(backend: Backend, ref: str) -> Answer:
    """Its agent is stopped first, since a new item of that ticket would accept the same token."""
    engine, name = backend.engine, refs.short(ref)
    if not (engine.store.is_set_aside(ref) and (card := engine.store.card(ref))):
        raise LoopError(f"{name} is not set aside. `the-loop stop {name}` ends an item.")
    site, launch = Site(ref, (), card.worker), Launch("command", 0, 0, "")
    try:
        async with asyncio.timeout(VIEW_SECONDS):
            for effect in (StopAgent(site, launch), Sweep(site, launch)):
                await backend.host.perform(effect, Attempt(secrets.token_hex(12), ref))
    except TimeoutError:
        raise LoopError("Its agent could not be stopped, so nothing was discarded. Try again.") from None
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("discarded-%Y-%m-%d-"), dir=backend.disk.state.root))
    (kept / "record").write_bytes(set_aside.raw_record(engine.store, ref))
    if (folder := backend.disk.layout.item_dir(ref)).exists():
        folder.replace(kept / folder.name)
    await engine.commit(lambda: set_aside.forget(engine.store, ref, engine.clock.now()))
    where = f"Its checkout stays on {card.worker}, and its record" if card.worker else "What is left of it"
    return Answer(True, f"Discarded {name}. {where} is in {kept}. Its ticket can be started again.", ref)
