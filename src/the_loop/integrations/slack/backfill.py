"""Reads from history what the socket may have missed."""

import time
from collections.abc import Awaitable, Callable

from the_loop.core.model.events import CommentReceived
from the_loop.core.model.ports import Inbox
from the_loop.integrations.slack.api import LOST_MESSAGE, NO_THREADS, Api, Failure
from the_loop.integrations.slack.intake import Batch
from the_loop.integrations.slack.threads import Thread, Threads
from the_loop.integrations.slack.wire import Message
from the_loop.store.lenient import decoded

# A mention in a thread that is not an item's is found if that thread began this long before the gap.
LOOK_BACK_SECONDS = 86_400


class Backfill:
    """Only this moves a channel's cursor, so a message that arrives live never hides an earlier one that did not."""

    def __init__(self, inbox: Inbox, api: Api, places: Threads, batch: Callable[[], Awaitable[Batch]]) -> None:
        self._inbox = inbox
        self._api = api
        self._places = places
        self._batch = batch
        self._started = time.time()

    async def everything(self) -> list[Failure]:
        """One channel's failure keeps no other from being read."""
        failures, home = [], ""
        try:
            home = await self._places.home()
        except Failure as failure:
            failures.append(failure)
        watched = await self._places.watched()
        for channel in dict.fromkeys(filter(None, [home, *(place.channel for place in watched)])):
            try:
                await self._channel(channel, [place for place in watched if place.channel == channel], channel == home)
            except Failure as failure:
                failures.append(failure)
        return failures

    async def item(self, ref: str) -> None:
        """The home channel, the item's thread and room, and whether its approvals still stand as written."""
        home, watched = await self._places.home(), await self._places.watched()
        for channel in {home, *(place.channel for place in watched if place.item == ref)} - {""}:
            await self._channel(channel, [place for place in watched if place.channel == channel], channel == home, ref)
        item, batch = self._inbox.item(ref), await self._batch()
        for said in item.approving("slack") if item else ():
            await self._reread(batch, ref, said)
        await batch.store()

    async def thread(self, thread: Thread) -> None:
        batch = await self._batch()
        for message in await self._replies(thread.channel, thread.root, thread.since):
            batch.add_message(thread.channel, message)
        await batch.store()

    async def _channel(self, channel: str, watched: list[Thread], is_home: bool, item: str = "") -> None:
        """History says when each thread was last answered, so only threads with news cost a call.

        No thread of `item` may stay unread. The cursor passes those that Slack withholds, so its own is read again.
        That also finds the edits that the socket missed.
        """
        own = {place.root for place in watched if place.item == item}  # Its room has no root.
        key = f"slack:cursor:{channel}"
        note = self._inbox.note(key)
        if decoded(key, note, float) is None:
            note = None
        if is_home and note is None:
            note = f"{self._started:.6f}"
            await self._inbox.submit([], {key: note})
        cursor = max(float(note or 0), 0 if is_home else min(place.since for place in watched))
        oldest = min([cursor - LOOK_BACK_SECONDS, *(float(place.root or place.since) - 1 for place in watched)])
        news: list[Message] = []
        edited: list[Message] = []
        read_through = 0.0
        async for page in self._api.messages(channel, after=oldest):
            # Later calls see later replies, while the first page may have changed again.
            read_through = read_through or max([cursor, *(float(seen.latest_reply or seen.ts) for seen in page)])
            news += [message for message in page if float(message.ts) > cursor]
            edited += [message for message in page if message.edited and own & {"", message.ts}]
            for message in page:
                after = 0 if message.ts in own else max(0, cursor - LOOK_BACK_SECONDS) if "" in own else cursor
                if float(message.latest_reply or 0) > after and self._is_open(channel, message):
                    replies = await self._replies(channel, message.ts, after, complete=bool(own & {"", message.ts}))
                    news += [one for one in replies if float(one.ts) > cursor or self._is_owned(channel, one)]
                    edited += [one for one in replies if one.edited and own & {"", message.ts}]
        batch = await self._batch()
        if edited and (merging := self._inbox.item(item)):
            for message in edited:
                batch.add_missed_edit(merging, channel, message)
        for message in sorted(news, key=lambda message: float(message.ts)):
            batch.add_message(channel, message)
        if read_through > float(note or 0):
            batch.notes[key] = f"{read_through:.6f}"
        await batch.store()

    async def _reread(self, batch: Batch, item: str, approval: CommentReceived) -> None:
        """Any message can be asked for as a thread. A deleted one with replies leaves a tombstone."""
        origin = approval.origin
        try:
            pages = self._api.messages(origin.place, origin.thread or origin.id)
            found = [message async for page in pages for message in page if message.ts == origin.id]
        except Failure as failure:
            if failure.code != "thread_not_found":
                raise
            found = []
        if found and found[0].subtype != "tombstone":
            batch.add_edit(item, approval, found[0])
        else:
            batch.add_deletion(item, approval)

    def _is_owned(self, channel: str, reply: Message) -> bool:
        return bool(self._places.owner(channel, reply.root, reply.ts))

    def _is_open(self, channel: str, root: Message) -> bool:
        item = self._places.owner(channel, root.ts, root.latest_reply or root.ts)
        return not (item and self._places.has_ended(item))

    async def _replies(self, channel: str, root: str, after: float, complete: bool = False) -> list[Message]:
        try:
            pages = self._api.messages(channel, root, after)
            replies = [message async for page in pages for message in page if float(message.ts) > after]
        except Failure as failure:
            if failure.code == NO_THREADS:
                self._inbox.report("slack threads", str(failure))
            if failure.code not in LOST_MESSAGE and (complete or failure.code != NO_THREADS):
                raise
            return []
        self._inbox.report("slack threads", None)
        return replies
