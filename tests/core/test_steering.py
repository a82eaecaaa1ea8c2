"""Buttons, notes and comments of the people who steer an item."""

import pytest

from tests.core.desk import PULL, Desk, at_the_gate, merging
from the_loop.core.model import effects, events
from the_loop.core.model.values import Actor, Moment, Origin

IN_SLACK = {"slack": {"channel": "C1"}, "routing": {"authorizedUsers": [{"github": "octocat", "slack": "U1"}]}}


def operator(desk, text):
    return desk.give(
        events.CommentReceived(Actor("operator", "me"), Origin("operator"), text, Moment(desk.now), addressed=True)
    )


def press(desk, post):
    button, origin = post.buttons[0], Origin("slack", "C1", "1.0", "button")
    said = events.CommentReceived(
        Actor("slack", "U1"), origin, button.says, Moment(desk.now), addressed=True, gate=button.gate
    )
    return desk.give(said).reason


def overspend(desk):
    desk.tokens_today, desk.now = 10**9, desk.now + 86_400
    desk.say("Go on.")
    assert desk.item.paused
    return desk.done(effects.ChatPost)[-1]


def test_a_resume_button_answers_only_its_own_pause_and_then_goes():
    desk = Desk(**IN_SLACK)
    first = overspend(desk)
    assert press(desk, first) == "resumed"
    assert [post.buttons for post in desk.done(effects.ChatPost) if post.tag == first.tag] == [first.buttons, ()]

    desk.say("the-loop pause")
    assert press(desk, first) == "stale-button" and desk.item.paused
    desk.say("the-loop resume")
    second = overspend(desk)
    assert press(desk, first) == "stale-button" and press(desk, second) == "resumed"


def test_all_that_waits_for_a_person_follows_the_item_into_its_room():
    desk = Desk(**IN_SLACK)
    desk.give(events.PermissionAsked("tool", "Bash", "make deploy"))
    desk.give(events.Question("question", "Which colour?"))
    desk.effects.clear()
    said = events.CommentReceived(Actor("github", "octocat"), Origin("github"), "", Moment(desk.now))
    desk.give(events.RoomJoined("C2", said, "mentions"))
    question, prompt = desk.done(effects.ChatPost)
    assert "Which colour?" in question.text and question.room.channel == prompt.room.channel == "C2"
    assert prompt.move and press(desk, prompt) == "permission-answered" and desk.answers["tool"].ok


def test_an_offer_to_resume_moves_into_the_room_and_works_there():
    desk = Desk(**IN_SLACK)
    offer = overspend(desk)
    said = events.CommentReceived(Actor("github", "octocat"), Origin("github"), "", Moment(desk.now))
    desk.give(events.RoomJoined("C2", said, "mentions"))
    moved = desk.done(effects.ChatPost)[-1]
    assert (moved.tag, moved.text, moved.move, moved.room.channel) == (offer.tag, offer.text, True, "C2")
    assert press(desk, moved) == "resumed" and not desk.item.paused
    closed = desk.done(effects.ChatPost)[-1]
    assert (closed.tag, closed.buttons, closed.room.channel) == (offer.tag, (), "C2")


def test_a_stopped_item_says_so_though_its_outcome_is_one_of_the_archives_four():
    desk = Desk()
    desk.say("the-loop stop")
    assert (desk.item.ended.outcome, desk.item.ended.reason) == ("closed-externally", "stopped")
    assert "ended: stopped" in desk.done(effects.ShowStatus)[-1].text


@pytest.mark.parametrize("note", ["no problems at all", "it wasn't easy, was it?", "fine, but do not merge yet"])
def test_an_operators_approval_takes_any_note(note):
    desk = at_the_gate()
    operator(desk, f"the-loop approve note: {note}")
    assert desk.item.approved


def test_an_operators_comment_is_neither_the_agents_nor_its_summary():
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "merged"))
    decision = desk.give(events.Remark("operator:1", "Deployed."))
    assert decision.records[0] == ("comment.posted", {"by": "operator", "text": "Deployed."})
    desk.give(events.Claim("agent:1", summary="Shipped."))
    assert desk.posted[-2:] == ["Deployed.", "Shipped."]
