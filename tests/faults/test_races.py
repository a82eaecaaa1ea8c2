"""Races that the simulation has found, each staged on purpose."""

import asyncio
import sqlite3
from contextlib import closing

import msgspec

from tests.faults.simulation.daemon import INJECTED
from tests.faults.simulation.people import MEMBERS
from tests.faults.simulation.script import staged
from the_loop.core.model import effects as f
from the_loop.core.model import events as e
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Actor, Origin
from the_loop.core.text import for_people


def answer(stage, request):
    with closing(sqlite3.connect(stage.sim.database)) as db:
        [stored] = db.execute("SELECT answer FROM inbox WHERE key = ?", (request,)).fetchone()
    return stored and msgspec.json.decode(stored, type=e.Answer)


async def delegating(stage):
    await stage.open("start")
    await stage.until(lambda: stage.item.run.selecting)
    ticks = {"sessionPerPr=always": True, "sessionPerPr=never": False}
    stage.sim.deliver(e.Input("tick", stage.ref, e.Ticked(Actor("slack", MEMBERS["hubot"]), Origin("slack"), ticks)))
    await stage.reach(lambda: len(stage.sim.items) == 2)


@staged()
async def test_what_an_ended_delegate_hears_from_its_host_never_reaches_its_parent(stage):
    await delegating(stage)
    await stage.until(lambda: (delegate := stage.sim.items[stage.pull.ref]).ended and not delegate.workspace.teardown)
    assert stage.item.agent.launch.generation == 1


@staged()
async def test_a_message_that_its_run_ended_without_never_counts_as_read(stage):
    await stage.open()
    await stage.reach(lambda: stage.item.gate)
    for text in ("the-loop pause", "Rename it.", "the-loop stop"):
        await stage.say(text)
    message = stage.item.agent.queued
    await stage.say("the-loop do")
    assert not stage.item.ended and stage.item.fate_of(message).startswith("not delivered")


@staged()
async def test_a_push_that_a_stop_abandons_is_answered(stage):
    await stage.open()
    await stage.hold(f.Push)
    [request] = stage.item.workspace.pushes
    await stage.say("the-loop stop")
    assert answer(stage, request) == e.Answer(False, for_people.ENDED, stage.ref)


@staged()
async def test_a_pull_request_that_opens_after_the_end_is_in_the_archive(stage):
    await stage.open()
    await stage.hold(f.OpenPull, "after")
    await stage.say("the-loop stop")
    stage.release()
    await stage.until(lambda: stage.item.ended.terminal.pull_requests)


@staged()
async def test_an_execute_that_a_stop_overtakes_is_refused_where_it_was_typed(stage):
    await stage.open("start")
    reading = stage.hold(f.ReadChecklist)
    await stage.until(lambda: stage.item.run.selecting)
    execute = stage.sim.people.say(stage.ref, "the-loop execute", surface="operator")
    await reading
    await stage.say("the-loop stop")
    assert answer(stage, execute.key) == e.Answer(False, for_people.ENDED, stage.ref)


@staged()
async def test_a_start_during_the_teardown_goes_on_once_that_is_over(stage):
    await stage.open()
    await stage.reach(lambda: stage.item.gate)
    retiring = stage.hold(f.Retire)
    await stage.say("the-loop stop")
    await retiring
    await stage.say("the-loop do")
    await asyncio.sleep(60)
    assert stage.item.agent.state == "off"
    stage.release()
    await stage.until(lambda: stage.item.agent.running)


@staged()
async def test_stopping_a_second_start_keeps_the_record_of_the_first_run(stage):
    await stage.open()
    await stage.reach(lambda: stage.item.ended and not stage.item.workspace.teardown)
    record, reading = stage.item.ended, stage.hold(f.ReadTicket)
    await stage.say("the-loop do")
    await reading
    await stage.say("the-loop stop")
    assert stage.item.ended == record


@staged(mergeOnApproval=False)
async def test_a_local_branch_that_a_person_merges_completes_its_ticket(stage):
    await stage.open("local")
    await stage.reach(lambda: stage.item.ended)
    assert stage.item.merged and stage.item.ended.outcome == "completed"


@staged()
async def test_a_commit_of_the_users_on_an_approved_local_branch_is_asked_about_afresh(stage):
    await stage.open("local")
    await stage.reach(lambda: stage.item.gate)
    stage.sim.people.push(stage.pull)
    await stage.reach(lambda: stage.item.review.gates_opened == 2)
    assert list(stage.item.gate.commits.values()) == [stage.tracker.head(stage.pull)]


@staged(harness="command")
async def test_resuming_wakes_an_agent_that_has_no_hooks(stage):
    await stage.open()
    await stage.hold(f.OpenPull)
    await stage.say("the-loop pause")
    stage.release()
    await asyncio.sleep(30)
    assert stage.item.node == "work" and not stage.item.agent.has_unread
    told = stage.item.agent.queued
    await stage.say("the-loop resume")
    assert stage.item.agent.queued > told
    await stage.until(lambda: stage.item.gate)


def refusing_a_merge_that_an_outage_has_held_up(command):
    @staged()
    async def test(stage):
        await stage.open()
        stage.sim.held[f.Merge, "before"] = False
        await stage.reach(lambda: stage.sim.held[f.Merge, "before"])
        stage.sim.outages[stage.tracker] = stage.sim.now + 60
        stage.release()
        await stage.say(command, "operator")
        await asyncio.sleep(120)
        assert not stage.pull.merged

    return test


test_a_stop_calls_off_a_merge_that_waits = refusing_a_merge_that_an_outage_has_held_up("stop")
test_a_pause_holds_a_merge_that_waits = refusing_a_merge_that_an_outage_has_held_up("pause")
test_changes_call_off_a_merge_that_waits = refusing_a_merge_that_an_outage_has_held_up("changes: rename it")


@staged()
async def test_a_merge_that_is_called_off_during_a_failing_attempt_is_not_tried_again(stage):
    await stage.open()
    stage.sim.held[f.Merge, "before"] = False
    await stage.reach(lambda: stage.sim.held[f.Merge, "before"])
    await stage.say("pause", "operator")
    stage.sim.outages[stage.tracker] = stage.sim.now + 0.3
    stage.release()
    await asyncio.sleep(120)
    assert not stage.pull.merged


@staged()
async def test_a_local_merge_that_a_stop_came_too_late_for_is_in_the_archive(stage):
    await stage.open("local")
    stage.sim.held[f.Merge, "after"] = False
    await stage.reach(lambda: stage.sim.held[f.Merge, "after"])
    await stage.say("stop", "operator")
    stage.release()
    await stage.until(lambda: stage.item.ended.terminal.pull_requests[0].state == "merged")


@staged()
async def test_a_close_that_was_refused_is_tried_again_on_resume(stage):
    def refuse(effect, attempt):
        raise Refused("The token may not close issues.")

    await stage.open()
    await stage.reach(lambda: stage.item.gate)
    stage.tracker.on_CloseTicket, stage.pull.closes = refuse, False
    stage.tracker.merge(stage.pull, "octocat")
    await stage.until(lambda: stage.item.paused)
    del stage.tracker.on_CloseTicket
    await stage.say("the-loop resume")
    await asyncio.sleep(10)
    assert stage.item.ended.outcome == "completed"


@staged()
async def test_a_judging_that_fails_during_a_pause_is_over(stage):
    def refuse(effect, attempt):
        raise Refused("The checkout is locked.")

    await stage.open()
    await stage.hold(f.Inspect)
    await stage.say("the-loop pause")
    stage.sim.host.on_Inspect = refuse
    stage.release()
    await stage.until(lambda: not stage.item.run.pending_check)
    del stage.sim.host.on_Inspect


async def push_during_rework(stage, *changes):
    inspecting = stage.hold(f.Inspect)
    await stage.say(*changes)
    await inspecting
    stage.sim.people.push(stage.pull)
    stage.release()
    await stage.until(lambda: stage.item.gate or stage.item.run.escalation)


@staged()
async def test_a_commit_of_the_users_on_a_local_branch_under_rework_is_merged_in_by_the_agent(stage):
    await stage.open("local")
    await stage.reach(lambda: stage.item.gate)
    await push_during_rework(stage, "changes: rename it", "operator")
    assert stage.item.gate


@staged()
async def test_a_start_that_is_stopped_does_not_bring_back_a_close_that_was_undone_meanwhile(stage):
    await stage.open()
    await stage.reach(lambda: stage.item.gate)
    stage.tracker.close(stage.ticket, "octocat")
    await stage.until(lambda: stage.item.ended)
    reading = stage.hold(f.ReadTicket)
    await stage.say("the-loop do")
    await reading
    stage.tracker.reopen(stage.ticket, "octocat")
    await stage.until(lambda: not stage.item.ticket_state.is_closed)
    await stage.say("the-loop stop")
    assert stage.item.ended.reason == "stopped"


@staged()
async def test_work_that_a_new_review_leaves_behind_can_be_restored_after_that_review_too(stage):
    async def stop():
        await stage.until(lambda: stage.item.agent.running)
        stage.sim.host.agents[stage.ref].clone.dirty.add(stage.sim.key("edit"))
        await stage.say("the-loop stop")
        await stage.until(lambda: stage.item.ended and not stage.item.workspace.teardown)
        return stage.item.workspace.saved

    await stage.open("pull")
    first = await stop()
    await stage.say("the-loop review")
    assert await stop() != first and stage.item.workspace.assignment.late == {first[0].commit[:7]: first}


@staged()
async def test_a_push_that_no_poll_saw_is_merged_in_by_the_agent_without_troubling_anyone(stage):
    stage.tracker.webhooks, stage.tracker.has_checks = False, True
    await stage.open()
    await stage.reach(lambda: stage.item.gate)
    await stage.until(lambda: stage.item.pulls[0].pull.checks == "green")
    await push_during_rework(stage, "the-loop changes: rename it")
    assert stage.item.gate


@staged()
async def test_reopening_takes_back_a_close_that_overtook_the_start(stage):
    stage.tracker.webhooks, stage.sim.held[f.ReadTicket, "before"] = True, False
    await stage.open()
    stage.tracker.close(stage.ticket, "octocat", reason="not_planned")
    await stage.until(lambda: stage.item.ticket_state.is_closed)
    stage.release()
    stage.tracker.reopen(stage.ticket, "octocat")
    await stage.until(lambda: not stage.item.ticket_state.is_closed)
    assert (stage.item.ended.reason, stage.item.ended.outcome) == ("start-failed", "unknown")


@staged()
async def test_an_execute_behind_one_that_is_still_being_read_is_told_so(stage):
    await stage.open("start")
    reading = stage.hold(f.ReadChecklist)
    await stage.until(lambda: stage.item.run.selecting)
    await stage.say("the-loop execute without nonsense")
    await reading
    second = stage.sim.people.write(stage.ref, "the-loop execute", surface="operator")
    assert "still being read" in (await stage.sim.ask(second, 10)).text


@staged()
async def test_an_outage_does_not_use_up_the_tries_that_an_unexpected_error_is_given(stage):
    def surprise(effect, attempt):
        del stage.sim.host.on_StopAgent
        raise RuntimeError(INJECTED)

    await stage.open()
    await stage.reach(lambda: stage.item.gate)
    stage.sim.outages[stage.sim.host], stage.sim.host.on_StopAgent = stage.sim.now + 60, surprise
    await stage.say("the-loop stop")
    await stage.until(lambda: not stage.item.workspace.teardown)
    assert not stage.item.workspace.unsaved


@staged()
async def test_words_in_the_slack_thread_of_an_ended_delegate_hold_its_parents_merge(stage):
    await delegating(stage)
    merging = asyncio.ensure_future(stage.hold(f.CombineChanges))
    await stage.reach(lambda: stage.item.gate and stage.item.gate.commits and stage.sim.items[stage.pull.ref].ended)
    stage.sim.history.push_to_base(stage.pull.repo)
    await stage.reach(merging.done)
    stage.sim.people.write(stage.pull.ref, "Wait.", "hubot", "slack", "words", literal=True)
    stage.release()
    await asyncio.sleep(120)
    assert not stage.pull.merged and stage.sim.counts["merge.held"]


@staged()
async def test_a_repository_that_is_chosen_while_the_agent_runs_gets_its_checkout(stage):
    await stage.open("start")
    await stage.reach(lambda: stage.item.gate and stage.item.agent.running)
    operator = Actor("operator", "operator"), Origin("operator", id="back")
    stage.sim.deliver(e.Input("back", stage.ref, e.Forced(*operator, "phase-selection", "Another repository too.")))
    await stage.until(lambda: stage.item.run.selecting)
    tick = e.Ticked(Actor("slack", MEMBERS["hubot"]), Origin("slack"), {"repos=octo/other": True})
    stage.sim.deliver(e.Input("tick", stage.ref, tick))
    await asyncio.sleep(2)
    await stage.say("the-loop execute")
    await stage.until(lambda: len(stage.item.workspace.checkouts) == 2 and stage.item.workspace.state == "ready")
