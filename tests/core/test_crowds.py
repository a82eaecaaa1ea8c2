"""Many inputs at once: they share commits, and cannot keep each other from being decided."""

import asyncio
import itertools

import pytest

from tests.core.desk import REF, Desk
from tests.scratch import until
from the_loop.core.decision import Decision
from the_loop.core.model import codec
from the_loop.core.model.effects import Deliver
from the_loop.core.model.events import CommentReceived, Ignored, Input
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor, Moment, Origin
from the_loop.engine.clock import Clock
from the_loop.engine.engine import CROWD, LULL, Engine
from the_loop.engine.step import Step
from the_loop.store.writer import Store

serial = itertools.count()


class StillClock(Clock):
    time = 1000.0

    def now(self):
        return self.time


@pytest.fixture
async def engine(tmp_path):
    engine = Engine(Store(tmp_path / "loop.db"), Settings, StillClock())
    running = asyncio.create_task(engine.run())
    await engine.submit([])
    yield engine
    running.cancel()
    await asyncio.wait([running])
    engine.store.db.close()


def submit(engine):
    one = Input(f"input:{next(serial)}", "github:octo/hello#1", Ignored(Origin("github"), "own-comment"))
    return asyncio.create_task(engine.submit([one]))


async def test_inputs_that_arrive_a_turn_of_the_loop_apart_share_one_commit(engine):
    statements, tasks = [], []
    engine.store.db.set_trace_callback(statements.append)
    for _ in range(32):
        tasks.append(submit(engine))
        await asyncio.sleep(0)
    await asyncio.gather(*tasks)
    inserts = [i for i, statement in enumerate(statements) if "INTO inbox" in statement]
    assert len(inserts) == 32 and "COMMIT" not in statements[inserts[0] : inserts[-1]]


async def test_a_crowd_is_acknowledged_first_and_decided_after_a_lull(engine):
    await asyncio.gather(*(submit(engine) for _ in range(CROWD)))
    assert len(engine.store.waiting(100)) == CROWD

    engine.clock.time += 2 * LULL
    await until(lambda: not engine.store.waiting(1))


async def test_a_crowd_that_never_leaves_holds_decisions_for_only_a_second(engine):
    while engine.clock.time < 1001.1:
        await asyncio.gather(*(submit(engine) for _ in range(CROWD)))
        engine.clock.time += LULL / 2
    assert engine.store.waiting(1)[0].id > 1


@pytest.mark.parametrize(("gap", "held"), [(LULL / 2, 3), (2 * LULL, 0)])
async def test_comments_that_follow_each_other_closely_are_decided_together(engine, gap, held):
    said = CommentReceived(Actor("github", "octocat"), Origin("github"), "A note.", Moment(0))
    for number in range(CROWD + 2):
        engine.clock.time += gap
        await engine.submit([Input(f"comment:{number}", "github:octo/hello#1", said)])
    assert len(engine.store.waiting(100)) == held


@pytest.mark.parametrize("last", ["A third note.", "the-loop status"])
async def test_comments_that_are_decided_together_reach_the_agent_in_one_turn(tmp_path, last):
    desk, store = Desk(), Store(tmp_path / "loop.db")
    store.save(desk.item, None)
    store.record(REF, Decision(desk.item, graph=desk.graph), desk.now)
    for number, text in enumerate(["A note.", "Another note.", last]):
        said = CommentReceived(Actor("github", "octocat"), Origin("github", REF, str(number)), text, Moment(desk.now))
        store.receive(f"comment:{number}", REF, codec.encode(said), desk.now)
    step = Step(store, desk.settings, {}, desk.now)
    step.decide_waiting(100)
    while store.due(desk.now, 1):
        step.pass_deadlines(100)
    handed = [effect for _, decision in step.decisions for effect in decision.effects if isinstance(effect, Deliver)]
    assert [(effect.first, effect.through) for effect in handed] == [(2, 4 if "note" in last else 3)]
    store.db.close()


async def test_a_problem_that_ends_before_it_is_stored_does_not_stay_and_is_logged_once(engine, caplog):
    for problem in ("It is down.", "It is down.", None):
        engine.report("slack", problem)
    await engine.submit([])
    assert engine.store.problems() == {} and caplog.text.count("It is down.") == 1
