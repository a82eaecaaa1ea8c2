"""Tells the operator when an item begins to need a person. A service tells nobody of comments under their own name."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence

from the_loop import notifiers, programs
from the_loop.core.model import refs
from the_loop.core.model.settings import Settings
from the_loop.core.text.visible import plain
from the_loop.engine.engine import Engine
from the_loop.store.reader import Card

log = logging.getLogger("the_loop")

SETTLE_SECONDS = 1  # Waits that begin together share one notice.
_MOST_LINES, _LONGEST_LINE = 5, 200


async def keep_notifying(engine: Engine, settings: Callable[[], Settings], environ: Mapping[str, str]) -> None:
    if not (ways := notifiers.available(environ)):
        return
    known = {_wait_of(card) for card in engine.store.cards_for_people()}
    while True:
        decided = engine.next_decision()
        cards = engine.store.cards_for_people()
        new, known = [card for card in cards if _wait_of(card) not in known], set(map(_wait_of, cards))
        for name, command in ways.items() if new else ():
            if name != "desktop" or settings().service.notify_desktop:
                await _run(name, command(*_notice(new)), environ)
        await decided.wait()
        await asyncio.sleep(SETTLE_SECONDS)


def _wait_of(card: Card) -> tuple[str, float, str]:
    return card.ref, card.since, card.reason


def _notice(cards: Sequence[Card]) -> tuple[str, str]:
    lines = (plain(f"{refs.short(card.ref)} {card.title[:80]}: {card.reason}") for card in cards[:_MOST_LINES])
    who = f"{len(cards)} items need" if cards[1:] else f"{refs.short(cards[0].ref)} needs"
    return f"the-loop: {who} you", "\n".join(line[:_LONGEST_LINE] for line in lines)


async def _run(name: str, command: Sequence[str], environ: Mapping[str, str]) -> None:
    """Its output is not logged, since it may show a URL that holds a token."""
    try:
        failure = (await programs.run(command, env=environ, timeout=30)).code
    except OSError as error:
        failure = error.errno or 1
    if failure:
        log.warning("A notification to your %s failed with code %s. See docs/operations.md.", name, failure)
