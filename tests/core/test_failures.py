"""What a failed rule or a refused comment leaves behind."""

import pytest

from tests.core.desk import PULL, REF, Desk, at_the_gate
from the_loop.core.model import effects, events


def refuse_last_post(desk):
    desk.fail(desk.done(effects.PostComment)[-1], "The conversation is locked.")


def unconfirmed():
    desk = Desk()
    desk.signal("idle")
    desk.say("Are you there?")
    desk.take_messages(confirm=False)
    return desk, "receipt"


def backing_off():
    desk = Desk()
    desk.signal("rate-limited")
    return desk, "backoff"


def finished():
    desk = at_the_gate()
    desk.give(events.Closed(PULL.ref, "pr", desk.now, "webhook", "octocat", merged=True, head=PULL.head))
    desk.give(events.Closed(REF, "issue", desk.now, "webhook", "octocat"))
    return desk, "finish"


def confirming():
    desk = at_the_gate()
    desk.give(events.Closed(REF, "issue", desk.now, "webhook", "octocat"))
    return desk, "confirm"


@pytest.mark.parametrize("state", [unconfirmed, finished, confirming])
def test_resume_after_faults_brings_back_the_deadlines(state):
    desk, name = state()
    due = desk.item.deadlines[name]
    desk.give(events.RuleFailed("KeyError"))
    desk.give(events.RuleFailed("KeyError"))
    assert not desk.item.deadlines and desk.item.status.waits_for == "person"
    desk.say("the-loop resume")
    assert desk.item.deadlines[name] == due


@pytest.mark.parametrize("meanwhile", [0, 3600])
def test_a_message_that_was_unconfirmed_at_a_fault_is_sent_again_after_resume(meanwhile):
    desk, _ = unconfirmed()
    desk.give(events.RuleFailed("KeyError"))
    desk.wait(meanwhile)
    desk.say("the-loop resume")
    desk.wait(61)
    assert desk.done(effects.Deliver)[-1].again == 1


def test_an_agent_that_was_backing_off_at_a_fault_is_told_to_go_on():
    desk, _ = backing_off()
    sent = len(desk.done(effects.Deliver))
    desk.give(events.RuleFailed("KeyError"))
    desk.say("the-loop resume")
    assert len(desk.done(effects.Deliver)) == sent + 1


@pytest.mark.parametrize(
    "verb", [events.Remark("agent:1", "Half way."), events.Question("agent:1", "Half way, or all of it?")]
)
def test_the_agent_hears_that_its_comment_was_refused_and_people_are_asked_to_step_in(verb):
    desk = Desk()
    desk.give(verb)
    refuse_last_post(desk)
    assert "locked" in desk.told[-1] and "Half way" in desk.told[-1]
    assert desk.item.status.waits_for == "person" and not desk.item.run.question


def test_a_refused_briefing_does_not_count_and_its_words_go_on_the_ticket():
    desk = Desk()
    desk.give(events.PullOpened("open", PULL, "work"))
    desk.give(events.Brief("agent:1", "Start with greeting.txt."))
    refuse_last_post(desk)
    post = desk.done(effects.PostComment)[-1]
    assert post.ref == REF and "greeting.txt" in post.text and "locked" in desk.told[-1]
    assert not desk.item.pulls[0].briefed and not desk.item.run.escalation


def test_the_operators_refused_comment_is_reported_to_people_and_not_to_the_agent():
    desk = Desk()
    desk.give(events.Remark("operator:1", "From the command line."))
    refuse_last_post(desk)
    assert desk.item.status.waits_for == "person" and not any("command line" in text for text in desk.told)


def test_a_refused_report_of_a_refusal_ends_the_matter():
    desk = Desk()
    desk.give(events.Remark("agent:1", "Half way."))
    refuse_last_post(desk)
    posts = len(desk.posted)
    refuse_last_post(desk)
    assert len(desk.posted) == posts


def test_people_and_the_agent_are_told_once_what_a_checkout_lacks():
    desk = Desk()
    for _ in range(2):
        desk.item.workspace.state = "preparing"
        desk.give(events.Prepared(("/checkout",), missing=("The submodule 'lib' is empty.",)))
    assert [sum("'lib' is empty" in text for text in texts) for texts in (desk.posted, desk.told)] == [1, 1]
