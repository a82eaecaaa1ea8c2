"""Input that is malformed, or that cannot be stored, stops nothing but itself."""

import asyncio
import contextlib
import copy
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.faults.simulation.script import staged
from the_loop.core.model import effects as f
from the_loop.core.model import events as e
from the_loop.core.model import refs
from the_loop.core.model.ports import Retry
from the_loop.errors import UsageError
from the_loop.integrations.shared.service import Unreadable

PIECES = ["github:", "local:", "local-", "issue-", "octo/hello", "#", "@", "/", "7", "0", "9" * 30, "٧", "²", " ", "\n"]
PIECES += ["https://github.com/", "/issues/", "/pull/", "?", "\udc80", "\x00"]
ODD = [
    None,
    True,
    -1,
    0,
    2**63,
    10**30,
    1.5,
    "",
    "x",
    "\x00",
    "\ud83d",
    "a#b@c:d",
    "0001-01-01T00:00:00Z",
    [],
    [None],
    {},
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_any_text_is_a_ref_that_reads_back_as_itself_or_a_usage_error(text):
    with contextlib.suppress(UsageError):
        ref = refs.resolve(text, ["octo/hello"], ["local:7"])
        assert refs.qualified(ref) == refs.qualified(refs.short(ref)) == ref and 0 < refs.number_of(ref) < 2**63


@pytest.mark.parametrize(
    "text", ["<https://github.com/octo/hello/issues/7>", "github.com/octo/hello/pull/7.", "`octo/hello#7`", "(#7)"]
)
def test_a_ref_is_read_as_it_is_copied(text):
    assert refs.resolve(text, ["octo/hello"]) == "github:octo/hello#7"


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        if not str(key).endswith("_url") or key == "html_url":
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("count", [1500, pytest.param(30_000, marks=pytest.mark.slow)])
async def test_no_mangled_payload_makes_an_error_or_stops_the_engine(world, count):
    ticket, chosen = await world.ticket_at("review"), random.Random(1)
    await ticket.fate(ticket.pull.comment_on_line("Why?"))
    await ticket.fate(ticket.pull.review("COMMENTED", "Nearly."))
    ticket.issue.edit(body="Say it louder.")
    ticket.pull.set_check("tests", "failure")
    for topic in (ticket.pull, ticket.issue):
        topic.close()
        topic.reopen()
    await world.settle()
    samples = list({(one.event, one.action): one for one in world.github.webhooks.deliveries}.values())
    assert len(samples) >= 10

    async def deliver(sample):
        payload = copy.deepcopy(sample.payload)
        near = [(parent, key) for parent, key in places(payload) if key in ("number", "id", "body", "closed_at")]
        for parent, key in [*chosen.sample(list(places(payload)), 2), *chosen.sample(near, chosen.randrange(2))]:
            parent[key] = copy.copy(chosen.choice(ODD))
        body = json.dumps(payload).encode()
        with contextlib.suppress(Unreadable):
            broken = body.replace(b'"body": "', b'"body": "\xff\xfe') if chosen.random() < 0.05 else body
            await world.daemon.trackers.of("github").receive({b"x-github-event": sample.event.encode()}, broken)

    for _ in range(count // 50):
        await asyncio.gather(*map(deliver, chosen.choices(samples, k=50)))
    assert (await world.ticket()).item.node == "work"


@staged()
async def test_half_a_surrogate_pair_is_stored_as_a_question_mark(stage):
    await stage.open()
    await stage.say("Rename caf\udce9.txt")
    assert "Rename caf?.txt" in stage.sim.invariants.messages[stage.ref].values()


@staged()
async def test_a_failure_whose_reason_is_not_utf8_is_retried_like_any_other(stage):
    def fail_once(effect, attempt):
        del stage.sim.host.on_Prepare
        raise Retry("caf\udce9.txt is locked.")

    stage.sim.host.on_Prepare = fail_once
    await stage.open()


@staged()
async def test_a_change_that_cannot_be_stored_fails_alone_and_leaves_nothing_behind(stage):
    engine, stage.sim.expected = stage.sim.life.engine, "A change to the store failed"
    good, bad = engine.submit([], {"good": "1"}), engine.submit([], {"half": "1", "bad": "\udc80"})
    assert [bool(error) for error in await asyncio.gather(bad, good, return_exceptions=True)] == [True, False]
    assert engine.notes("") == {"good": "1"}


@staged()
async def test_a_decision_that_cannot_be_stored_parks_its_item_and_is_made_again_on_resume(stage):
    await stage.open()
    await stage.hold(f.Push)
    db, stage.sim.expected = stage.sim.life.store.db, "The rules failed"
    db.execute("CREATE TEMP TRIGGER fault BEFORE INSERT ON messages BEGIN SELECT raise(ABORT, 'no'); END")
    said = stage.sim.people.write(stage.ref, "Rename it.", surface="operator")
    answer = await stage.sim.ask(said, 5)
    assert not answer.ok and "fault of its own" in stage.item.paused
    db.execute("DROP TRIGGER fault")
    await stage.say("the-loop resume")
    assert [letter.text for letter in stage.sim.life.store.messages(stage.ref, 2, 1)] == ["Rename it."]


@staged()
async def test_an_event_that_cannot_be_read_is_set_aside_and_the_next_is_decided(stage):
    life, stage.sim.expected = stage.sim.life, "cannot be read"
    await life.engine.commit(lambda: life.store.receive("odd", "local:9", b'{"type": "OfTheFuture"}', 0))
    await life.engine.submit([e.Input("next", "local:9", e.PullTouched())])
    assert life.store.db.execute("SELECT fate FROM inbox").fetchall() == [("unreadable",), ("no-item",)]


async def test_a_comment_with_half_a_surrogate_pair_does_not_stop_the_polling(make_world):
    world = await make_world(ingress="poll")
    ticket = await world.ticket()
    ticket.issue.comment("Cut short \ud83d")
    await ticket.agent.hears("Cut short ?")
