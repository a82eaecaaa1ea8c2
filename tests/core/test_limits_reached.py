"""A login whose allowance is used up, and an item that takes too much of its machine."""

import pytest

from tests.core.desk import Desk
from the_loop.core.model import effects, events
from the_loop.core.model.values import UsageLimit

DAY = 86_400


@pytest.fixture
def desk():
    return Desk()


def starts(desk):
    return len(desk.done(effects.StartAgent))


def test_a_usage_limit_is_said_once_and_the_agent_is_parked_until_it_lifts(desk):
    limit, before = UsageLimit(desk.now + 3 * DAY, met=True), starts(desk)
    desk.signal("rate-limited", detail="You've hit your weekly limit")
    for _ in range(2):
        desk.probed(usage_limit=limit)
    desk.stopped()
    desk.wait(3 * DAY - 1)
    assert len(desk.posted) == 1 and "usage limit" in desk.posted[0] and "UTC" in desk.posted[0]
    assert desk.session.state == "off" and desk.item.status.reason.endswith("UTC")
    desk.wait(1)
    desk.launch()
    assert starts(desk) == before + 1 and "Go on" in desk.told[-1] and not desk.item.run.escalation


def test_another_agents_word_parks_this_one_for_an_hour_at_most(desk):
    lifts = desk.now + 3 * DAY
    desk.probed(usage_limit=UsageLimit(lifts, met=False))
    desk.stopped()
    desk.wait(3600)
    desk.launch()
    desk.probed(usage_limit=UsageLimit(lifts + 30, met=True))
    desk.stopped()
    desk.wait(2 * DAY)
    assert len(desk.posted) == 1 and desk.session.state == "off"


@pytest.mark.parametrize("words", ["I have bought more.", "the-loop resume"])
def test_a_persons_word_has_the_agent_try_at_once(desk, words):
    desk.probed(usage_limit=UsageLimit(desk.now + DAY, met=True))
    desk.stopped()
    assert desk.say(words) != "not-paused"
    assert desk.session.state == "queued" and desk.session.has_unread


def test_a_menu_at_a_limit_with_no_time_is_closed_by_a_new_start(desk):
    desk.signal("rate-limited", detail="You've hit your monthly spend limit")
    desk.wait(60)
    desk.give(events.Delivered(desk.session.launch.generation, desk.session.sent, "held", "a dialog is open"))
    desk.stopped()
    desk.wait(5)
    desk.launch()
    assert desk.session.state == "busy" and not desk.session.has_unread


def test_an_agent_at_a_ceiling_pauses_the_item_and_learns_why_when_it_goes_on(desk):
    desk.probed("dead", ceiling="more than 64 MB of memory was in use")
    desk.wait(DAY)
    assert len(desk.posted) == 1 and "Paused" in desk.posted[0] and "64 MB of memory" in desk.posted[0]
    assert desk.session.state == "off" and "64 MB of memory" in desk.item.status.reason
    desk.say("the-loop resume")
    desk.launch()
    assert "64 MB of memory" in desk.told[-1]


def test_a_command_at_a_ceiling_pauses_the_item(desk):
    desk.give(events.CeilingReached("more than 10 processes ran at once"))
    assert "10 processes" in desk.item.paused and "10 processes" in desk.posted[-1]
