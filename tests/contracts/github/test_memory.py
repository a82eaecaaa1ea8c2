"""What the tracker keeps in memory does not grow with the work that it has done."""

import gc
import sys
from types import FunctionType, ModuleType, SimpleNamespace

import pytest

from the_loop.core import effects
from the_loop.trackers.github import comments, recent, repos
from the_loop.trackers.github.recent import Recent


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
        await rig.tracker.aclose()  # Its connection leads to the event loop, and so to the fake.
        return weight(rig.tracker, without=[rig.inbox])

    github.validate = False
    monkeypatch.setattr(repos, "CACHE_BYTES", 4000)
    monkeypatch.setattr(comments, "LABELS_BYTES", 4000)
    await rig.restart()
    warm = await weight_after(40)
    assert await weight_after(40) < warm + 1000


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
