"""Who edited a comment. Only a webhook's sender says, and only at the time."""

import asyncio
from collections.abc import Iterable

import msgspec

from the_loop.core.model.values import Actor
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import Comment
from the_loop.integrations.shared.recent import Recent

WEBHOOK_DELAY = 3  # Seconds within which a delivery can be expected.
MEMORY_BYTES = 256 << 10


class Editors:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._told = Recent(MEMORY_BYTES)

    def hear(self, edited: Comment, editor: Actor) -> None:
        self._told.put(_version(edited), msgspec.json.encode(editor))

    async def name(self, comments: Iterable[Comment]) -> None:
        """Give each edited comment its editor, or nobody. A poll that outruns an edit's webhook waits for it."""
        for comment in comments:
            version, edited = _version(comment), comment.updated != comment.created
            if comment.verdict == "dismissed" or markup.is_ours(comment.text, edited):
                continue
            while edited and not self._told.get(version) and self._may_yet_be_told(comment):
                await asyncio.sleep(0.05)
            if told := self._told.get(version):
                comment.editor = msgspec.json.decode(told, type=Actor)
            elif edited:
                comment.editor = self._context.nobody

    def _may_yet_be_told(self, comment: Comment) -> bool:
        context = self._context
        is_recent = abs(context.pace.now() - comment.updated) < WEBHOOK_DELAY
        return is_recent and context.settings().webhook(context.name).enabled


def _version(comment: Comment) -> str:
    return markup.digest(comment.id, comment.updated, comment.text)
