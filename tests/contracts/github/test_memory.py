"""What the tracker keeps in memory does not grow with the work that it has done."""

import gc
import sys
import weakref
from types import FunctionType, ModuleType, SimpleNamespace

import httpx
import pytest

from the_loop.core.model import effects
from the_loop.integrations.github import repos
from the_loop.integrations.shared import comments, recent
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.response import Response


class Body(str):
    """Unlike a plain string, it can be watched through a weak reference."""


def weight(root, without):
    """The bytes of all that the object holds."""
    seen, waiting, total = {id(one) for one in without}, [root], 0
    while waiting:
        if id(one := waiting.pop()) not in seen and not isinstance(one, type | ModuleType | FunctionType):
            seen.add(id(one))
            total += sys.getsizeof(one)
            waiting += gc.get_referents(one)
    return total


@pytest.mark.parametrize("github", [{"limits": False}], indirect=True)
async def test_more_tickets_and_writes_take_no_more_memory(rig, github, repo, monkeypatch):
    async def weight_after(tickets):
        for _ in range(tickets):
            await rig.perform(effects.ShowStatus(repo.open_issue().ref, "Working.", "work"))
        await rig.trackers.aclose()  # Its connection leads to the event loop, and so to the fake.
        return weight(rig.tracker, without=[rig.inbox])

    github.validate = False
    monkeypatch.setattr(repos, "CACHE_BYTES", 4000)
    monkeypatch.setattr(comments, "PHASES_BYTES", 4000)
    await rig.restart()
    warm = await weight_after(40)
    assert await weight_after(40) < warm + 1000


async def test_a_poll_does_not_hold_the_comments_that_it_knows_already(rig, github, issue, monkeypatch):
    def read_and_count(reply, shape):
        alive.append(sum(ref() is not None for ref in bodies))
        page = read(reply, shape)
        for entry in page:
            entry.body = Body(entry.body or "")
            bodies.append(weakref.ref(entry.body))
        return page

    github.page_limit, bodies, alive, read = 5, [], [], Response.read
    await rig.poll()
    for number in range(40):
        issue.comment(f"known {number}")
    await rig.poll()
    issue.comment("new")
    monkeypatch.setattr(Response, "read", read_and_count)
    assert [said.text for said in await rig.poll()] == ["new"]
    assert len(bodies) > 40 and max(alive) <= 10


async def test_a_reply_is_freed_without_waiting_for_the_garbage_collector(rig):
    def responses():
        return sum(type(one) is httpx.Response for one in gc.get_objects())

    gc.disable()
    try:
        before = responses()
        await rig.poll()
        assert responses() <= before
    finally:
        gc.enable()


def test_the_cache_forgets_what_was_used_longest_ago_and_what_lay_idle(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(recent, "time", clock)
    cache = Recent(25_000)
    for key in "aba":
        cache.put(key, bytes(10_000))
    cache.put("c", bytes(10_000))
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
    clock.now += recent.IDLE_SECONDS
    cache.get("a")
    assert [key for key in "abc" if cache.get(key)] == ["a"]
