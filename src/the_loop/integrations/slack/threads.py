"""Which channels and threads belong to which items, kept in the inbox's notes."""

import math
from collections.abc import Callable
from typing import TypeVar

import msgspec

from the_loop.core.model.ports import Inbox
from the_loop.core.model.settings import Settings
from the_loop.integrations.slack.api import Api
from the_loop.store.lenient import decoded

T = TypeVar("T")
Notes = dict[str, str | None]


class Thread(msgspec.Struct, frozen=True):
    """A thread, or without a `root` a whole room. What was said there up to `since` is not the item's."""

    item: str
    channel: str
    root: str = ""
    since: float = 0
    adopted: bool = False  # A person began this thread, so the status is a reply in it.


def encoded(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Threads:
    def __init__(self, settings: Callable[[], Settings], inbox: Inbox, api: Api) -> None:
        self._settings = settings
        self._inbox = inbox
        self._api = api
        self._channel_ids: dict[str, str] = {}

    def read(self, key: str, kind: type[T]) -> T | None:
        return decoded(key, self._inbox.note(key), kind)

    async def home(self) -> str:
        """The id of `slack.channel`, or nothing if there is none."""
        slack = self._settings().slack
        if slack is None or not slack.channel:
            return ""
        if slack.channel not in self._channel_ids:
            self._channel_ids[slack.channel] = (await self._api.joined(slack.channel)).id
        return self._channel_ids[slack.channel]

    def is_home(self, channel_id: str, name: str) -> bool:
        slack = self._settings().slack
        return slack is not None and slack.channel.strip().removeprefix("#").lower() in (channel_id.lower(), name)

    def thread_of(self, item: str) -> Thread | None:
        return self.read(f"slack:item:{item}", Thread)

    def owner(self, channel: str, root: str, ts: str) -> str:
        """The item whose thread holds this reply."""
        thread = self.read(f"slack:thread:{channel}:{root}", Thread)
        return thread.item if thread and float(ts) > thread.since else ""

    def is_room(self, channel: str, at: float = math.inf) -> bool:
        item = self._inbox.item(f"slack:{channel}")
        if item is None or item.conversation.room is None or item.conversation.room.channel != channel:
            return False
        joined = self.read(f"slack:watch:{channel}:", Thread)
        return joined is None or at > joined.since

    def wants_mentions(self, channel: str) -> bool:
        item = self._inbox.item(f"slack:{channel}")
        return bool(item and item.conversation.room and item.conversation.room.listen == "mentions")

    def has_ended(self, ref: str) -> bool:
        item = self._inbox.item(ref)
        return item is not None and item.ended is not None

    def owning(self, thread: Thread) -> Notes:
        """Notes that send a thread's replies to its item."""
        return {f"slack:thread:{thread.channel}:{thread.root}": encoded(thread)}

    async def settle(self, thread: Thread) -> None:
        """Make this the item's own thread, and watch it."""
        notes = self.owning(thread) | self._watching(thread) | {f"slack:item:{thread.item}": encoded(thread)}
        if any(self._inbox.note(key) != value for key, value in notes.items()):
            await self._inbox.submit([], notes)

    async def unsettle(self, thread: Thread) -> None:
        await self._inbox.submit([], {f"slack:item:{thread.item}": None} | dict.fromkeys(self._watching(thread)))

    async def enter(self, item: str, channel: str, since: float) -> None:
        """Watch a room, unless it is one already: asking again must not skip what was said since."""
        if not self.is_room(channel):
            await self._inbox.submit([], self._watching(Thread(item, channel, since=since)))

    async def watched(self) -> list[Thread]:
        """The threads and rooms of open items. Those of ended ones are forgotten."""
        places, ended = [], Notes()
        for key, note in self._inbox.notes("slack:watch:").items():
            place = decoded(key, note, Thread)
            if place is None or self.has_ended(place.item):
                ended[key] = None
            elif place.root or self.is_room(place.channel):
                places.append(place)
        if ended:
            await self._inbox.submit([], ended)
        return places

    def _watching(self, place: Thread) -> Notes:
        return {f"slack:watch:{place.channel}:{place.root}": encoded(place)}
