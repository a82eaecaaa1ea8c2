"""The simulation's merge queue: a crash at each of its steps, and proof that invariants 9 to 11 are really watched."""

import asyncio

import pytest

from tests.faults.simulation import merge_invariants as held
from tests.faults.simulation.run import Broken, Simulation
from tests.faults.simulation.script import staged
from the_loop.core.model import effects as f
from the_loop.core.model import events as e
from the_loop.core.rules.merge import batches, holds, queue, verdict
from the_loop.daemon.pre_merge_sync import PreMergeSync


async def at_their_gates(sim, count, kind="do"):
    for _ in range(count):
        sim.people.open_ticket(kind, "do")
    await sim.people.reach_gates(count)
    return [sim.tracker.topics[sim.items[ref].pulls[0].pull.ref] for ref in sorted(sim.items)]


def edit_of(sim, pull):
    return min(sim.history.commits[sim.tracker.head(pull)].work - sim.history.base(pull.repo).work)


async def approve_in_turn(sim, pulls):
    for pull in pulls:
        await sim.ask(sim.people.write(pull.ticket, "the-loop approve", surface="operator"), 1000)


async def two_that_break_together(sim):
    pulls = await at_their_gates(sim, 4)
    sim.history.clash(edit_of(sim, pulls[1]), edit_of(sim, pulls[2]))
    sim.history.push_to_base(pulls[0].repo)
    sim.counts["points before the queue"] = sim.counts["crash points"]
    await approve_in_turn(sim, pulls)
    await sim.until(lambda: sum(pull.merged for pull in pulls) == 3)
    sim.counts["points within the queue"] = sim.counts["crash points"]


@pytest.mark.slow
def test_after_a_crash_anywhere_in_a_queue_all_merge_and_the_base_is_green(stride=7):
    counts = Simulation(0, script=two_that_break_together).run().counts
    points = range(counts["points before the queue"] + 1, counts["points within the queue"], stride)
    assert len(points) * stride > 200
    for point in points:
        sim = Simulation(0, script=two_that_break_together, crash_at=point).run()
        assert [sim.counts[name] for name in ("crashes", "queue.failed", "pr.merged")] == [1, 1, 4], point
        assert not any(sim.history.fixes_for(tip.work) for tip in sim.history.bases["octo/hello", "main"]), point


async def words_whose_webhook_is_lost(sim):
    [pull] = await at_their_gates(sim, 1)
    sim.history.push_to_base(pull.repo)
    await approve_in_turn(sim, [pull])
    await sim.hold(f.TestCombined)
    sim.people.write(pull.ticket, "Wait.", "wanda", "github", "words")
    sim.held.clear()
    await asyncio.sleep(120)


async def a_rewritten_base(sim):
    sim.history.push_to_base("octo/hello")
    [pull] = await at_their_gates(sim, 1)
    sim.history.rewrite_base(pull.repo)
    await approve_in_turn(sim, [pull])
    await asyncio.sleep(120)


async def a_batch_that_is_called_off_half_way(sim):
    """The first two break together, and the third mends that."""
    pulls = await at_their_gates(sim, 3, "local")
    first, second, third = (edit_of(sim, pull) for pull in pulls)
    sim.history.clashes[third] = frozenset({first, second})
    sim.history.push_to_base(pulls[0].repo)
    await approve_in_turn(sim, pulls)
    await sim.until(lambda: pulls[1].merged)
    await sim.hold(f.CombineChanges)
    sim.people.say(pulls[2].ticket, "the-loop stop", surface="operator")
    await asyncio.sleep(2)
    sim.held.clear()


def merge_without_reading(patch):
    patch(PreMergeSync, "perform", lambda self, effect, attempt: self._forge.perform(effect, attempt))


def forget_what_is_said(patch):
    patch(holds, "note_words", lambda draft, said: None)


def hear_only_those_listed(patch):
    patch(verdict, "has_a_say", lambda snapshot, actor: actor.id in ("octocat", "hubot"))


def pass_every_batch(patch):
    patch(batches, "next_step", lambda trees, result: batches.Pass(1))


def leave_half_a_batch_untested(patch):
    patch(queue, "_test_what_was_left", lambda draft, entry: None)


def overlook_a_rewrite(patch):
    patch(queue, "CombineChanges", lambda site, repo, changes, *shown: f.CombineChanges(site, repo, changes))


@pytest.mark.parametrize(
    ("script", "sabotage", "invariant"),
    [
        (words_whose_webhook_is_lost, merge_without_reading, held.LAST_WORD),
        (words_whose_webhook_is_lost, forget_what_is_said, held.LAST_WORD),
        (words_whose_webhook_is_lost, hear_only_those_listed, held.LAST_WORD),
        (two_that_break_together, pass_every_batch, held.TESTED),
        (a_batch_that_is_called_off_half_way, leave_half_a_batch_untested, held.TESTED),
        (a_rewritten_base, overlook_a_rewrite, held.SHOWN),
    ],
)
def test_an_invariant_holds_until_it_is_broken_on_purpose(monkeypatch, script, sabotage, invariant):
    assert Simulation(0, script=script).run().counts["merges judged"]
    sabotage(monkeypatch.setattr)
    with pytest.raises(Broken, match=rf"seed 0 breaks {invariant} "):
        Simulation(0, script=script).run()


def test_ten_changes_to_the_same_lines_take_at_most_nineteen_approvals():
    async def script(sim):
        pulls = await at_their_gates(sim, 10, "local")
        edits = [edit_of(sim, pull) for pull in pulls]
        for index, edit in enumerate(edits):
            for other in edits[:index]:
                sim.history.overlap(edit, other)

    counts = Simulation(0, script=script).run().counts
    assert counts["pr.merged"] == 10 and counts["pr.conflicts"] >= 9 and counts["gate.approved"] <= 19


@staged()
async def test_a_local_ticket_that_is_started_again_merges_again(stage):
    await stage.open("local")
    for run in (1, 2):
        await stage.reach(lambda: stage.item.ended and not stage.item.workspace.teardown)
        assert stage.sim.counts["pr.merged"] == run
        await stage.say("the-loop do", "operator")


@staged()
async def test_what_a_base_drops_after_the_branch_was_updated_from_it_is_asked_about(stage):
    stage.tracker.strict, history = True, stage.sim.history
    [pull] = await at_their_gates(stage.sim, 1)
    history.push_to_base(pull.repo)
    await approve_in_turn(stage.sim, [pull])
    await stage.hold(f.UpdateBranch, "after")
    history.rewrite_base(pull.repo)
    stage.release()
    await stage.until(lambda: stage.sim.items[pull.ticket].review.gates_opened == 2)


@staged()
async def test_a_resume_that_arrives_after_a_later_pause_undoes_nothing(stage):
    await stage.open()
    await stage.reach(lambda: stage.item.gate)
    await stage.say("the-loop pause")
    await stage.say("the-loop approve")
    late = stage.sim.people.write(stage.ref, "the-loop resume", surface="github")
    await asyncio.sleep(2)
    await stage.say("the-loop pause we found a problem")
    stage.sim.deliver(late)
    await asyncio.sleep(120)
    assert stage.item.paused and not stage.pull.merged


@staged()
async def test_a_review_that_is_heard_late_does_not_outweigh_what_was_said_after_it_before_the_request(stage):
    await stage.open()
    await stage.hold(f.Inspect)
    head = stage.tracker.head(stage.pull)
    late = stage.sim.people.write(stage.pull.ref, "", "octocat", "github", "approve", verdict="approved", commit=head)
    await asyncio.sleep(2)
    stage.sim.people.talk(stage.ref, "hubot", "github")
    await asyncio.sleep(2)
    stage.release()
    await stage.until(lambda: stage.item.gate)
    stage.sim.deliver(late)
    await asyncio.sleep(120)
    assert not stage.pull.merged


@staged()
async def test_a_conflict_that_is_seen_once_the_merge_is_cleared_goes_to_the_agent(stage):
    sim = stage.sim
    [pull] = await at_their_gates(sim, 1)
    await approve_in_turn(sim, [pull])
    await stage.hold(f.Merge)
    sim.history.overlap(edit_of(sim, pull), sim.history.push_to_base(pull.repo))
    sim.deliver(e.Input("seen", pull.ref, e.PullSeen(sim.tracker.shown(pull))))
    await stage.until(lambda: sim.counts["pr.conflicts"])
