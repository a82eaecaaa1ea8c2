"""Pausing all work at once."""

import secrets

from the_loop.core.model.events import AllPausedChanged
from the_loop.engine.engine import Engine
from the_loop.store.reader import ALL_PAUSED


async def pause_all(engine: Engine, paused: bool) -> int:
    """Returns how many items are open."""

    def change() -> None:
        store = engine.store
        store.write_notes({ALL_PAUSED: secrets.token_hex(6) if paused else None})
        for card in store.open_cards(-1):
            engine.receive(None, card.ref, AllPausedChanged())

    await engine.commit(change)
    return engine.store.count_open()
