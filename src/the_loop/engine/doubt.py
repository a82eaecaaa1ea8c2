"""What people say while the config is half saved or unreadable is neither lost nor obeyed on a guess."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from the_loop.core.commands import assent, people, reading
from the_loop.core.model import codec, refs
from the_loop.core.model.events import CommentReceived, Event
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor
from the_loop.store.held import Held
from the_loop.store.writer import Store, Waiting


class Doubt(NamedTuple):
    """The last good config is in use, and not the file."""

    reason: str
    cut_short: Settings | None = None  # The file, if it can be read. Whoever it lacks may have been removed.


class DoubtfulInputs:
    def __init__(self, store: Store) -> None:
        self._store, self._held = store, Held(store)

    def reconsider(self, settings: Settings, doubt: Doubt | None) -> None:
        """After the config, or the doubt about it, has changed."""
        welcome = [row for row in self._held.decided() if not _from_stranger(settings, _event(row))]
        self._held.decide_again(welcome)
        if doubt is None:
            self._held.forget()

    @contextmanager
    def screening(self, settings: Settings, doubt: Doubt | None, limit: int) -> Iterator[None]:
        """Around the deciding of `limit` rows. A stranger may turn out to be someone whom the edit adds."""
        rows = self._set_aside(settings, doubt.cut_short, limit) if doubt else []
        yield
        for row in rows:
            if row.key and _from_stranger(settings, _event(row)):
                self._held.keep_decided(row)

    def unheard(self, ref: str) -> bool:
        """Whether more than a courtesy has been set aside for the item, and no approval was written after it."""
        item = self._store.item(ref)
        ballots = item.gate.ballots.values() if item and item.gate else ()
        approved = max((said.written.at for said in ballots), default=0) // 1  # Some services give whole seconds.
        events = map(_event, self._held.aside_for(ref))
        return any(not isinstance(said, CommentReceived) or _could_object(said, approved) for said in events)

    def _set_aside(self, settings: Settings, cut_short: Settings | None, limit: int) -> list[Waiting]:
        """Returns the rows that are then next to be decided."""
        while True:
            rows = self._store.waiting(limit)
            doubtful = [row for row in rows if cut_short and row.key and self._differs(row, settings, cut_short)]
            if not doubtful:
                return rows
            for row in doubtful:
                origin = getattr(_event(row), "origin", None)
                self._held.set_aside(
                    row, next(iter(self._store.owners(row.subject)), None), origin.url if origin else ""
                )

    def _differs(self, row: Waiting, last_good: Settings, cut_short: Settings) -> bool:
        event = _event(row)
        if not _speakers(event) or _from_stranger(last_good, event):
            return False
        project = refs.project_of(row.subject)
        unlisted = project in last_good.projects() and project not in cut_short.projects()
        return _from_stranger(cut_short, event) or (unlisted and not self._store.owners(row.subject))


def _event(row: Waiting) -> Event | None:
    with suppress(ValueError):  # The step parks what cannot be read.
        return codec.decode_event(row.event)
    return None


def _speakers(event: Event | None) -> list[Actor]:
    actors = (getattr(event, field, None) for field in ("actor", "editor"))
    return [actor for actor in actors if isinstance(actor, Actor) and actor.surface != "operator"]


def _from_stranger(settings: Settings, event: Event | None) -> bool:
    return any(people.identify(settings, actor).role == "stranger" for actor in _speakers(event))


def _could_object(said: CommentReceived, approved: float) -> bool:
    if said.editor or said.verdict in ("changes_requested", "dismissed"):
        return True
    is_courtesy = len(said.text) <= reading.LONGEST_TEXT and assent.is_courtesy(reading.text_of(said))
    return said.written.at >= approved and not is_courtesy
