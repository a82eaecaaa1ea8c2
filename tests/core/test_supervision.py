"""Agents that stop, stall, crash, meet errors, ask for permission or spend too much."""

import copy

import pytest

from tests.core.desk import Desk
from the_loop.core.model import codec, effects, events
from the_loop.core.model.values import Usage


@pytest.fixture
def desk():
    return Desk()


def test_deciding_leaves_the_item_that_was_passed_in_as_it_was(desk):
    before, copied = desk.item, copy.deepcopy(desk.item)
    desk.say("the-loop stop")
    assert before == copied and desk.item.ended


def test_an_agent_that_stops_without_claiming_is_reminded_three_times_and_then_escalated(desk):
    for _ in range(3):
        desk.signal("idle")
        desk.wait(20)
        assert "without a claim" in desk.told[-1]
        desk.take_messages()
    desk.signal("idle")
    desk.wait(86_400)
    assert desk.item.node == "escalated" and len(desk.posted) == 1


def test_an_agent_that_asked_is_not_reminded_but_parked_and_resumed_by_the_answer(desk):
    desk.give(events.Question("q", "Which colour?"))
    desk.signal("idle")
    desk.wait(600)
    assert desk.done(effects.StopAgent) and len(desk.told) == 1 and "Which colour?" in desk.item.status.reason
    desk.stopped()
    desk.say("Blue.")
    desk.launch()
    assert desk.done(effects.StartAgent)[-1].launch.conversation == "talk" and desk.told[-1] == "Blue."


def test_no_key_is_sent_while_a_dialog_is_open(desk):
    desk.signal("blocked", detail="Allow this?")
    desk.say("Any news?")
    desk.probed(quiet_seconds=9999)
    desk.wait(7200)
    assert not desk.done(effects.Deliver) and desk.item.status.waits_for == "person"
    desk.signal("busy")
    assert desk.done(effects.Deliver)


def test_an_agent_that_hangs_at_start_is_never_shown_as_working(desk):
    desk.probed("dead")
    desk.give(events.SlotOffered())
    desk.give(events.AgentStarted(2, desk.session.sent, hooks=True))
    assert desk.item.status.waits_for != "agent"
    desk.wait(90)
    assert "the-loop attach octo/hello#1" in desk.posted[-1] and desk.item.status.waits_for == "person"


def test_a_start_that_is_reported_after_the_end_is_recorded_and_revives_nothing(desk):
    desk.probed("dead")
    desk.give(events.SlotOffered())
    desk.say("the-loop stop")
    assert not desk.give(events.AgentStarted(1, desk.session.sent, hooks=True)).records
    late = desk.give(events.AgentStarted(2, desk.session.sent, hooks=True, resumed=True))
    assert [kind for kind, _ in late.records] == ["session.spawned"]
    assert desk.session.state == "stopping" and not late.effects and not desk.item.deadlines


def test_an_unknown_liveness_permits_nothing(desk):
    desk.wait(7200)
    desk.probed("unknown", quiet_seconds=9999)
    assert desk.session.state == "busy" and not desk.done(effects.StopAgent)


def test_an_unconfirmed_message_is_sent_again_under_its_own_number(desk):
    desk.signal("idle")
    desk.say("Hello?")
    desk.take_messages(confirm=False)
    desk.say("Later.")
    desk.wait(30)
    assert [(one.first, one.through, one.again) for one in desk.done(effects.Deliver)] == [(2, 2, 0), (2, 2, 1)]


def test_a_crash_loop_backs_off_and_escalates_once_with_the_screen(desk):
    for _ in range(4):
        desk.probed("dead", screen_tail="Segmentation fault")
        desk.wait(60)
        desk.launch()
    desk.probed("dead", screen_tail="Segmentation fault")
    desk.wait(86_400)
    [post] = desk.posted
    assert "keeps exiting" in post and "Segmentation fault" in post and desk.session.state == "off"
    desk.say("the-loop resume")
    assert desk.session.state == "queued" and desk.item.node == "work"


def test_a_stalled_agent_is_restarted_twice_and_then_escalated(desk):
    for stall in range(3):
        desk.wait(1300)
        desk.probed(quiet_seconds=1300)
        desk.stopped()
        if stall < 2:
            desk.launch()
    assert len(desk.done(effects.StartAgent)) == 3 and "stalling" in desk.item.run.escalation.cause


@pytest.mark.parametrize(
    ("kind", "cause", "least"), [("api-error", "errors", 600), ("rate-limited", "limiting", 18_000)]
)
def test_provider_trouble_is_waited_out_and_then_escalated_with_its_cause(desk, kind, cause, least):
    began = desk.now
    desk.signal(kind, detail="HTTP trouble")
    while not desk.item.run.escalation:
        assert not desk.posted
        desk.wait(desk.item.deadlines["backoff"] - desk.now)
        if desk.session.state == "stopping":
            desk.stopped()
            desk.launch()
        else:
            desk.take_messages()
        desk.signal(kind, detail="HTTP trouble")
    assert cause in desk.item.run.escalation.cause and desk.now - began > least and "HTTP trouble" in desk.posted[0]


def test_a_permission_is_answered_through_the_hook_and_only_by_a_later_word(desk):
    desk.give(events.PermissionAsked("first", "Bash", "rm -r build"))
    assert "rm -r build" in desk.posted[-1] and "rm -r build" in desk.item.status.reason
    assert desk.say("the-loop allow", written=desk.now - 5) == "no-prompt"
    desk.give(events.PermissionAsked("second", "Bash", "curl example.test"))
    assert desk.say("the-loop allow") == "no-prompt" and not desk.answers

    desk.say(f"the-loop deny {max(desk.item.agent.prompts)} not on this network")
    desk.say("the-loop allow")
    assert desk.answers["first"].ok and not desk.answers["second"].ok
    assert "not on this network" in desk.answers["second"].text and not desk.done(effects.Deliver)


def test_the_first_message_that_waits_behind_a_permission_request_is_told_so(desk):
    desk.give(events.PermissionAsked("first", "Bash", "make deploy"))
    desk.say("yes")
    desk.say("go on")
    assert len(desk.posted) == 2 and "`the-loop allow`" in desk.posted[1] and not desk.answers


def test_a_permission_given_after_the_agent_was_parked_passes_once(desk):
    desk.give(events.PermissionAsked("before", "Bash", "make deploy"))
    desk.wait(600)
    desk.stopped()
    desk.say("the-loop allow")
    desk.launch()
    for request in ("after", "again"):
        desk.give(events.PermissionAsked(request, "Bash", "make deploy"))
    assert desk.answers["after"].ok and "again" not in desk.answers


def test_an_items_ceiling_pauses_it_and_resuming_grants_as_much_again():
    desk = Desk(budgets={"tokensPerItem": 1000})
    desk.probed(usage=Usage(1200, cached=99_999, cost_usd=0.5))
    assert "tokensPerItem" in desk.posted[-1] and "resume" in desk.posted[-1] and desk.done(effects.StopAgent)
    assert desk.item.run.spending.by_node["work"].cost_usd == 0.5
    desk.stopped()
    desk.say("the-loop resume")
    desk.launch()
    desk.probed(usage=Usage(2100))
    assert not desk.item.paused
    desk.probed(usage=Usage(2200))
    assert desk.item.paused


def test_the_days_ceiling_and_the_one_on_turns_pause_the_item():
    desk = Desk(budgets={"tokensPerDay": 500, "turnsWithoutPerson": 2})
    desk.signal("idle")
    desk.say("Keep going.")
    desk.take_messages()
    desk.signal("idle")
    assert not desk.item.paused
    desk.signal("idle")
    assert "turnsWithoutPerson" in desk.item.paused
    desk.stopped()
    desk.say("the-loop resume")
    desk.tokens_today = 500
    desk.give(events.SlotOffered())
    assert "tokensPerDay" in desk.item.paused and len(desk.done(effects.StartAgent)) == 1


def test_a_start_that_fails_stops_whatever_an_earlier_attempt_started(desk):
    desk.probed("dead")
    desk.give(events.SlotOffered())
    desk.give(events.EffectFailed(codec.encode(desk.done(effects.StartAgent)[-1]), "tmux hung."))
    assert desk.done(effects.StopAgent)[-1].launch.generation == 2 and desk.item.run.escalation


def test_the_request_of_an_agent_that_is_gone_is_answered_while_people_are_still_asked():
    desk = Desk()
    desk.give(events.PermissionAsked("tool", "Bash", "make deploy"))
    desk.give(events.SlotNeeded())
    desk.stopped()
    assert not desk.answers["tool"].ok and desk.item.agent.prompts


def test_an_answer_that_comes_while_the_agent_is_being_parked_is_kept_for_the_next():
    desk = Desk()
    desk.give(events.PermissionAsked("tool", "Bash", "make deploy"))
    desk.give(events.SlotNeeded())
    desk.say("the-loop deny use the staging target")
    assert "use the staging target" in desk.told[-1]


def test_an_agent_without_hooks_that_falls_silent_is_named_once_and_left_alone(desk):
    desk.give(events.AgentStarted(1, desk.session.sent, hooks=False))
    desk.wait(1300)
    for _ in range(2):
        desk.probed(quiet_seconds=1300)
    assert desk.item.status.waits_for == "person" and "nothing new" in desk.item.status.reason
    assert len(desk.posted) == 1 and not desk.done(effects.StopAgent) and not desk.done(effects.Deliver)
    desk.say("Still there?")
    desk.take_messages(confirm=False)
    assert desk.item.status.waits_for == "agent"


def test_an_agent_that_cannot_be_stopped_at_the_end_loses_its_token(desk):
    desk.say("the-loop stop")
    desk.give(events.EffectFailed(codec.encode(desk.done(effects.StopAgent)[0]), "tmux fails."))
    assert desk.item.agent.epoch != desk.session.launch.epoch and not desk.done(effects.Retire)


def test_resume_restarts_an_agent_that_takes_no_mail_unless_it_only_ends_a_pause(desk):
    desk.say("Any news?")
    desk.give(events.Delivered(1, desk.session.sent, "held", "a dialog is open"))
    desk.say("the-loop pause")
    assert desk.say("the-loop resume") == "resumed" and not desk.done(effects.StopAgent)
    assert desk.say("the-loop resume") == "resumed" and desk.done(effects.StopAgent)
    desk.stopped()
    desk.launch()
    assert desk.item.fate_of(desk.told.index("Any news?") + 1) == "read"


def test_a_judging_that_fails_before_the_start_is_confirmed_leaves_the_agent_able_to_claim(desk):
    desk.probed("dead")
    desk.give(events.SlotOffered())
    desk.give(events.Claim("first"))
    desk.give(events.EffectFailed(codec.encode(desk.done(effects.Inspect)[0]), "It is locked."))
    desk.launch()
    desk.say("the-loop resume")
    assert desk.give(events.Claim("second")).reason == "judging"


def test_a_start_on_a_ticket_that_is_held_to_be_closed_asks_whether_it_was_reopened(desk):
    desk.give(events.Closed(desk.item.ref, "issue", desk.now, "poll"))
    desk.say("the-loop do")
    desk.give(events.TicketRead(desk.item.ticket))
    assert desk.done(effects.ConfirmState) == [effects.ConfirmState(desk.item.ref)]
