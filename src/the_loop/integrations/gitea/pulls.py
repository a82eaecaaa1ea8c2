"""Reading a pull request. Gitea's `mergeable` is false both for a conflict and while it looks for one."""

import asyncio
import time

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.integrations.gitea import translate, wire
from the_loop.integrations.gitea.api import Api
from the_loop.integrations.shared.entries import Topic
from the_loop.integrations.shared.recent import Recent

SECOND_LOOKS = (0.2, 0.3, 0.5, 1)  # Most checks take less than a second.
CHECKING_SECONDS = 60  # What stays unmergeable for longer, at the same head and base, is taken for a conflict.
MEMORY_BYTES = 64 << 10


class Pulls:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._unmergeable_since = Recent(MEMORY_BYTES)

    async def read(self, ref: str) -> tuple[wire.Pull, Topic]:
        context = self._api.context
        project = context.projects.of(ref)
        for wait in (*SECOND_LOOKS, 0):
            entry = await self._api.read(project, f"/pulls/{refs.key_of(ref)}", wire.Pull)
            topic = translate.topic(context, project, entry)
            lasted = self._time_unmergeable(entry, topic.open and topic.as_pull.mergeable == "unknown")
            if lasted is None or lasted > sum(SECOND_LOOKS):
                break
            await asyncio.sleep(wait)
        if lasted and lasted > CHECKING_SECONDS and entry.merge_base != entry.base.sha:
            topic.pull = replace(topic.as_pull, mergeable="conflicts")
        if not topic.open:
            topic.pull = replace(topic.as_pull, head=await self._last_head(ref) or entry.head.sha)
        return entry, topic

    async def commits(self, ref: str) -> list[wire.Commit]:
        """Oldest first."""
        path = f"/pulls/{refs.key_of(ref)}/commits?verification=false&files=false"
        return (await self._api.entries(self._api.context.projects.of(ref), path, list[wire.Commit]))[::-1]

    async def _last_head(self, ref: str) -> str:
        """A merged pull request's `head` goes on following its branch."""
        source = refs.pull_source(ref)
        reply = await self._api.call(self._api.context.projects.of(ref), "GET", f"/git/{source}", allow=(404,))
        if not reply.ok:
            return ""
        found = reply.read(list[wire.Reference]) if reply.body.startswith(b"[") else [reply.read(wire.Reference)]
        return next((one.object.sha for one in found if one.ref == source), "")

    def _time_unmergeable(self, entry: wire.Pull, is_unmergeable: bool) -> float | None:
        key, now = f"{entry.id} {entry.head.sha} {entry.base.sha}", time.monotonic()
        if not is_unmergeable:
            self._unmergeable_since.pop(key)
            return None
        since = self._unmergeable_since.get(key) or str(now).encode()
        self._unmergeable_since.put(key, since)
        return now - float(since)
