"""Tells a text that was edited back to earlier words from a second copy of those words.

Services number no revisions and date them to the second at best, so the last one heard of each text is kept.
"""

import time
from collections import OrderedDict

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.model.ports import Inbox
from the_loop.store.lenient import decoded

IN_MEMORY = 2000
REMEMBERED = 20  # Webhooks of one second.


class Notice(Struct, frozen=True):
    """What a webhook adds to a text."""

    delivery: str = ""  # The same on a redelivery.
    before: str = ""  # The digest of the text that an edit replaced, if it says.
    skips: bool = False  # `before` was never heard.


class Sighting(Struct, frozen=True):
    digest: str
    at: float  # By the service's clock; 0 for a text that it does not date.
    edited: bool
    notice: Notice | None = None
    read_at: float = 0  # When the poll began, by our clock.


class Last(Struct, frozen=True, omit_defaults=True):
    digest: str
    at: float
    edited: bool
    heard_at: float
    count: int = 0  # Edits after the first one heard. Until then, the words alone tell revisions apart.
    deliveries: tuple[str, ...] = ()
    awaited: tuple[str, ...] = ()  # Revisions that are dealt with, and whose webhooks may yet come.


class Revisions:
    """A text is named by its note's key. Only edited texts get a note, to be committed with their inputs."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._recent: OrderedDict[str, Last] = OrderedDict()

    def last(self, name: str) -> Last | None:
        if name in self._recent:
            return self._recent[name]
        return decoded(name, self._inbox.note(name), Last)

    def hear(self, name: str, seen: Sighting) -> int | None:
        """The revision's count, which is the same for every copy of it. None if a later one has been heard."""
        last, is_current = _heard(self.last(name), seen)
        self._recent[name] = last
        self._recent.move_to_end(name)
        if len(self._recent) > IN_MEMORY:
            self._recent.popitem(last=False)
        return last.count if is_current else None

    def notes(self, name: str) -> dict[str, str]:
        last = self._recent.get(name)
        note = msgspec.json.encode(last).decode() if last and last.edited else None
        return {name: note} if note and note != self._inbox.note(name) else {}


def _heard(last: Last | None, seen: Sighting) -> tuple[Last, bool]:
    if last is None:
        return _noted(Last(seen.digest, seen.at, seen.edited, time.time()), seen, is_new=True), True
    if seen.at < last.at:
        return last, False
    same_second, same_words = seen.at == last.at, seen.digest == last.digest
    if not same_second:
        last = replace(last, at=seen.at, deliveries=(), awaited=())
    if same_words:
        return _noted(replace(last, edited=last.edited or seen.edited), seen, is_new=False), True
    if same_second and _is_overtaken(last, seen):
        return _noted(last, seen, is_new=False), False
    awaited = () if seen.notice else last.awaited
    now = Last(seen.digest, seen.at, True, time.time(), last.count + last.edited, last.deliveries, awaited)
    return _noted(now, seen, is_new=True), True


def _is_overtaken(last: Last, seen: Sighting) -> bool:
    """A webhook that is wrongly taken for a late one costs little, since a poll shows the text as it stands."""
    notice = seen.notice
    if not notice:
        return seen.read_at < last.heard_at
    if not seen.edited or _delivery(notice, seen) in last.deliveries or seen.digest in last.awaited:
        return True
    return last.digest in last.awaited and notice.before not in ("", last.digest)


def _noted(last: Last, seen: Sighting, is_new: bool) -> Last:
    notice = seen.notice
    if not notice:
        return replace(last, awaited=(*last.awaited, seen.digest)[-REMEMBERED:]) if is_new else last
    if (delivery := _delivery(notice, seen)) in last.deliveries:
        return last
    awaited = list(last.awaited)
    if seen.digest in awaited:
        awaited.remove(seen.digest)
    if notice.skips:
        awaited.append(notice.before)
    return replace(last, deliveries=(*last.deliveries, delivery)[-REMEMBERED:], awaited=tuple(awaited[-REMEMBERED:]))


def _delivery(notice: Notice, seen: Sighting) -> str:
    return notice.delivery or f"{notice.before}>{seen.digest}"
