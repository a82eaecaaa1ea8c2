"""Slack as a place to run work items from. It only translates; the rules decide."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence

from the_loop.core.model import refs
from the_loop.core.model.effects import ChatAdopt, ChatEffect, ChatPost, ChatReact, ChatReply, ChatStatus, JoinRoom
from the_loop.core.model.events import Event, Posted, RoomJoined
from the_loop.core.model.ports import Attempt, Inbox, Refused, Retry
from the_loop.core.model.settings import Settings, Slack
from the_loop.core.model.values import Moment
from the_loop.integrations.slack import blocks
from the_loop.integrations.slack.api import LOST_CHANNEL, LOST_MESSAGE, Api, Failure
from the_loop.integrations.slack.backfill import Backfill
from the_loop.integrations.slack.blocks import Part
from the_loop.integrations.slack.intake import Batch
from the_loop.integrations.slack.listener import Listener
from the_loop.integrations.slack.names import Names
from the_loop.integrations.slack.posts import Post, Posts
from the_loop.integrations.slack.threads import Thread, Threads
from the_loop.integrations.slack.troubles import Troubles

_EMOJI = {"seen": "eyes", "done": "white_check_mark", "refused": "warning"}
CATCH_UP_SECONDS = 10
_LOST = LOST_CHANNEL | LOST_MESSAGE
_THREAD_STATUS, _ROOM_STATUS = "status in thread", "status in room"


async def _rendered(text: str, controls: Sequence[blocks.Block] = ()) -> list[Part]:
    """The longest post can take a second to render, and acknowledgements cannot wait for it."""
    return await asyncio.to_thread(blocks.parts, text, controls)


class SlackChat:
    def __init__(self, settings: Callable[[], Settings], inbox: Inbox, environ: Mapping[str, str]) -> None:
        self._inbox = inbox
        self._api = Api((settings().slack or Slack()).api_url, environ, inbox)
        self.sources = self._api.sources
        self._troubles = Troubles(inbox)
        self._names = Names(self._api)
        self._places = Threads(settings, inbox, self._api)
        self._posts = Posts(inbox, self._api, self._places)
        self._backfill = Backfill(inbox, self._api, self._places, self._batch)

    async def run(self) -> None:
        """Listen until cancelled, through any outage."""
        await Listener(self._api, self._backfill, self._batch, self._troubles).run(self._names.learn)

    async def catch_up(self, item: str) -> None:
        """Read what the socket may have missed for one item. Raises `Retry` if any of it is unread."""
        try:
            async with asyncio.timeout(CATCH_UP_SECONDS):
                await self._backfill.item(item)
        except TimeoutError:
            raise Retry(f"Slack could not be read within {CATCH_UP_SECONDS} s.") from None
        except Failure as failure:
            raise Retry(f"Slack could not be read: {failure}", failure.after) from None

    async def aclose(self) -> None:
        await self._api.aclose()

    async def perform(self, effect: ChatEffect, attempt: Attempt) -> Sequence[Event]:
        source = f"effects of {attempt.item}"
        try:
            results = await self._perform(effect, attempt)
        except Failure as failure:
            nowhere_to_reply = isinstance(effect, ChatReply) and failure.code in _LOST
            if failure.hopeless or nowhere_to_reply or (isinstance(effect, JoinRoom) and not failure.passing):
                self._troubles.clear(source)
                raise Refused(str(failure)) from None
            self._troubles.add(source, failure)
            raise Retry(str(failure), failure.after) from None
        self._troubles.clear(source)
        return results

    async def _batch(self) -> Batch:
        return Batch(self._inbox, self._places, self._names, await self._api.identity())

    async def _perform(self, effect: ChatEffect, attempt: Attempt) -> Sequence[Event]:
        match effect:
            case ChatPost():
                return await self._post(effect, attempt)
            case JoinRoom():
                return [await self._join(effect, attempt)]
            case ChatStatus():
                await self._show_status(effect, attempt)
            case ChatReply(origin=origin):
                thread = Thread(attempt.item, origin.place, origin.thread or origin.id)
                await self._posts.send(thread, await _rendered(effect.text), attempt)
            case ChatReact():
                await self._react(effect)
            case ChatAdopt():
                await self._adopt(effect)
        return []

    async def _post(self, effect: ChatPost, attempt: Attempt) -> Sequence[Event]:
        controls = blocks.controls(effect.item, attempt.key, effect.checklist, effect.buttons)
        parts = await _rendered(effect.text, controls)
        post = self._posts.tagged(effect.item, effect.tag) if effect.tag else None
        if post is None:
            post = await self._send(effect, parts, attempt)
        elif post.key != attempt.key and effect.move:
            await self._posts.replace(post, blocks.parts("_This has moved with its item._"), attempt, effect.tag)
            post = await self._send(effect, parts, attempt)
        elif post.key != attempt.key:
            if not await self._posts.replace(post, parts, attempt, effect.tag):
                await self._send(effect, parts, attempt)
            return []
        if post is None or not effect.tag:
            return []
        place, ts = post.place, post.stamps[-1]
        url = (await self._api.identity()).permalink(place.channel, ts, place.root)
        return [Posted(effect.tag, "slack", Moment(float(ts)), url)]

    async def _send(self, effect: ChatPost, parts: list[Part], attempt: Attempt) -> Post | None:
        """Post in the first place that still exists: the room, the item's thread, a new thread."""
        room = Thread(effect.item, effect.room.channel) if effect.room else None
        thread = self._places.thread_of(effect.item)
        for place in filter(None, (room, thread)):
            if post := await self._send_unless_lost(place, parts, attempt, effect.tag):
                return post
        item = self._inbox.item(effect.item)
        heading = (await _rendered(f"**{refs.short(effect.item)}** {item.title if item else ''}"))[:1]
        if thread := await self._open_thread(effect.item, heading, attempt):
            return await self._posts.send(thread, parts, attempt, effect.tag)
        if room:
            raise Refused("The item's Slack room is out of the bot's reach. Invite the bot back, or set slack.channel.")
        return None

    async def _send_unless_lost(self, place: Thread, parts: list[Part], attempt: Attempt, tag: str) -> Post | None:
        try:
            return await self._posts.send(place, parts, attempt, tag)
        except Failure as failure:
            # A new thread would be in the same channel, so the item waits for that one to come back.
            at_home = failure.code in LOST_CHANNEL and place.root and place.channel == await self._places.home()
            if failure.code not in _LOST or at_home:
                raise
            return None

    async def _open_thread(self, item: str, status: list[Part], attempt: Attempt) -> Thread | None:
        if not (home := await self._places.home()):
            return None
        [root] = (await self._posts.send(Thread(item, home), status, attempt, _THREAD_STATUS)).stamps
        if former := self._places.thread_of(item):
            await self._places.unsettle(former)
        thread = Thread(item, home, root, float(root))
        await self._places.settle(thread)
        return thread

    async def _show_status(self, effect: ChatStatus, attempt: Attempt) -> None:
        """An item that moved into a room has a status there and one on its thread. Neither is left stale."""
        item, status = effect.item, (await _rendered(effect.text))[:1]
        shown: dict[str, Post] = {}
        for tag in (_THREAD_STATUS, _ROOM_STATUS):
            post = self._posts.tagged(item, tag)
            if post and await self._posts.replace(post, status, attempt, tag):
                shown[tag] = post
        thread = self._places.thread_of(item)
        if _THREAD_STATUS in shown and not self._places.has_ended(item):
            # A crash may have come between the post and its note, and a reopened item is watched again.
            post = shown[_THREAD_STATUS]
            await self._places.settle(thread or Thread(item, post.place.channel, post.stamps[0], float(post.stamps[0])))
        if effect.room:
            room = Thread(item, effect.room.channel)
            in_room = _ROOM_STATUS in shown and shown[_ROOM_STATUS].place == room
            if in_room or await self._send_unless_lost(room, status, attempt, _ROOM_STATUS):
                return
        # Ending clears the room, which is no reason to begin a thread.
        if _THREAD_STATUS in shown or (shown and self._places.has_ended(item)):
            return
        if not (thread and thread.adopted and await self._send_unless_lost(thread, status, attempt, _THREAD_STATUS)):
            await self._open_thread(item, status, attempt)

    async def _adopt(self, effect: ChatAdopt) -> None:
        origin = effect.origin
        thread = Thread(effect.item, origin.place, origin.thread or origin.id, float(origin.id), adopted=True)
        former = self._places.thread_of(effect.item)
        if former and (former.channel, former.root) != (thread.channel, thread.root):
            await self._posts.forget(effect.item, _THREAD_STATUS)  # A second run has a status of its own.
        await self._places.settle(thread)
        try:
            await self._backfill.thread(thread)  # What was added while the ticket was being opened.
        except Failure as failure:
            if failure.code not in _LOST:
                raise

    async def _react(self, effect: ChatReact) -> None:
        origin = effect.origin
        if origin.kind == "button":
            return
        try:
            await self._api.call("reactions.add", channel=origin.place, timestamp=origin.id, name=_EMOJI[effect.mark])
        except Failure as failure:
            # Such as a mark that is there already, or a message that is not.
            if not failure.hopeless and failure.code not in _LOST:
                raise

    async def _join(self, effect: JoinRoom, attempt: Attempt) -> RoomJoined:
        await self._api.identity()  # Advice to invite the bot gives its name.
        channel = await self._api.joined(effect.room.channel)
        if self._places.is_home(channel.id, channel.name):
            raise Refused(f"#{channel.name} holds every item's thread, so it cannot be one item's room. Name another.")
        await self._places.enter(attempt.item, channel.id, time.time())
        return RoomJoined(channel.id, effect.said, effect.room.listen)
