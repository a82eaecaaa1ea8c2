"""Posting exactly once, and editing in place."""

from collections.abc import Sequence

import msgspec

from the_loop.core.model.ports import Attempt, Inbox
from the_loop.integrations.slack.api import LOST_CHANNEL, LOST_MESSAGE, NO_THREADS, Api, Failure
from the_loop.integrations.slack.blocks import Part
from the_loop.integrations.slack.threads import Notes, Thread, Threads, encoded

_EVENT_TYPE = "the_loop_post"
_FROZEN = LOST_CHANNEL | LOST_MESSAGE | {"cant_delete_message", "cant_update_message", "edit_window_closed"}


class Post(msgspec.Struct, frozen=True):
    """The messages of one post, and the effect that first made them."""

    place: Thread
    stamps: tuple[str, ...]
    key: str


class Posts:
    def __init__(self, inbox: Inbox, api: Api, places: Threads) -> None:
        self._inbox = inbox
        self._api = api
        self._places = places

    def tagged(self, item: str, tag: str) -> Post | None:
        return self._places.read(f"slack:post:{item}:{tag}", Post)

    async def forget(self, item: str, tag: str) -> None:
        await self._inbox.submit([], {f"slack:post:{item}:{tag}": None})

    async def send(self, place: Thread, parts: Sequence[Part], attempt: Attempt, tag: str = "") -> Post:
        post = Post(place, await self._send(place, parts, attempt, tag), attempt.key)
        await self._keep(post, tag)
        return post

    async def replace(self, post: Post, parts: Sequence[Part], attempt: Attempt, tag: str) -> bool:
        """False if the post can no longer be edited, such as when someone deleted it."""
        channel, kept = post.place.channel, post.stamps[: len(parts)]
        try:
            for ts, part in zip(kept, parts, strict=False):
                await self._api.call("chat.update", channel=channel, ts=ts, parse="none", **part._asdict())
        except Failure as failure:
            if failure.code not in _FROZEN:
                raise
            return False
        for ts in post.stamps[len(parts) :]:
            try:
                await self._api.call("chat.delete", channel=channel, ts=ts)
            except Failure as failure:
                if failure.code not in _FROZEN:
                    raise
        if len(parts) != len(post.stamps):
            added = await self._send(post.place, parts[len(kept) :], attempt, tag)
            await self._keep(Post(post.place, kept + added, post.key), tag)
        return True

    async def _send(self, place: Thread, parts: Sequence[Part], attempt: Attempt, tag: str) -> tuple[str, ...]:
        try:
            found = await self._already_there(place) if attempt.repeated and parts else {}
        except Failure as failure:
            if failure.code != NO_THREADS:
                raise
            found = {}  # Twice is better than never.
        stamps = []
        for number, part in enumerate(parts):
            key = f"{attempt.key}/{tag}/{number}"
            if key not in found:
                reply = await self._api.call(
                    "chat.postMessage",
                    channel=place.channel,
                    thread_ts=place.root,
                    metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": key}},
                    unfurl_links=False,
                    unfurl_media=False,
                    **part._asdict(),
                )
                found[key] = reply["ts"]
            stamps.append(found[key])
        return tuple(stamps)

    async def _already_there(self, place: Thread) -> dict[str, str]:
        """Our messages by key: a whole thread's, or those of a channel's newest page."""
        me, found = await self._api.identity(), {}
        async for page in self._api.messages(place.channel, place.root):
            for message in page:
                if (message.bot_id == me.bot_id or message.user == me.user_id) and message.metadata:
                    found[message.metadata.get("event_payload", {}).get("key", "")] = message.ts
            if not place.root:
                break
        return found

    async def _keep(self, post: Post, tag: str) -> None:
        place = post.place
        notes: Notes = {f"slack:post:{place.item}:{tag}": encoded(post)} if tag else {}
        if not place.root:
            # A room may pass to another item. An answer under this message must still be for this one.
            for ts in post.stamps:
                notes |= self._places.owning(Thread(place.item, place.channel, ts, float(ts)))
        if notes:
            await self._inbox.submit([], notes)
