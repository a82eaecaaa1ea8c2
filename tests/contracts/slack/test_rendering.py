"""Rendering a long post holds up nothing else."""

import asyncio
import threading

import pytest

from tests.scratch import until
from the_loop.core.model.effects import ChatPost, ChatReply, ChatStatus
from the_loop.core.model.values import Origin
from the_loop.integrations.slack import blocks


@pytest.mark.parametrize("kind", [ChatPost, ChatStatus, ChatReply])
async def test_messages_are_acknowledged_while_a_post_is_being_rendered(live, monkeypatch, kind):
    def held(markdown, controls=()):
        assert threading.current_thread() is not threading.main_thread()
        began.set()
        go_on.wait()
        return render(markdown, controls)

    root = await live.thread()
    began, go_on, render = threading.Event(), threading.Event(), blocks.parts
    monkeypatch.setattr(blocks, "parts", held)
    where = Origin("slack", live.home.id, root.ts) if kind is ChatReply else live.ref
    posting = asyncio.create_task(live.once(kind(where, "A long report")))
    try:
        await until(lambda: began.is_set() or posting.done())
        await live.settled()
        assert not posting.done()
    finally:
        go_on.set()
        await posting
