"""The ending rule, under every order and duplication of what can reach it."""

import copy
from itertools import permutations

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.desk import PULL, REF, Desk, at_the_gate, merging
from the_loop.core.model import codec, effects, events
from the_loop.core.model.item import Item

GRACE = 300
STEPS = ("merge", "close", "reopen", "claim", "deadline", "restart")


def closed(at, reason=""):
    return events.Closed(REF, "issue", at, "webhook", "octocat", state_reason=reason)


class Run:
    """GitHub merged, then closed the ticket, and may have reopened it. The news comes in any order, or twice."""

    def __init__(self, desk):
        self.desk, self.at, self.log = copy.deepcopy(desk), desk.now, []
        self.desk.effects.clear()
        self.merged = self.closed = self.reopened = self.claimed = False

    def count(self, name):
        return sum(event == name for event, _ in self.log)

    def step(self, step):
        desk, before, done, logged = self.desk, self.desk.item, len(self.desk.effects), len(self.desk.records)
        match step:
            case "merge":
                self.merged = True
                desk.give(events.Closed(PULL.ref, "pr", self.at, "webhook", "octocat", merged=True, head=PULL.head))
            case "close":
                self.closed = True
                desk.give(closed(self.at + 1))
            case "reopen":
                self.reopened = True
                desk.give(events.Reopened(REF, self.at + 2, "octocat"))
            case "claim":
                desk.give(events.Claim(f"claim-{done}-{logged}", "complete"))
                self.claimed |= bool(desk.item.run.completed_at)
            case "deadline":
                desk.wait(GRACE)
            case "restart":
                desk.item = msgspec.json.decode(msgspec.json.encode(desk.item), type=Item)
                assert desk.item == before
        self.log += desk.records[logged:]
        self.check(step, before, desk.effects[done:])

    def check(self, step, before, fresh):
        item = self.desk.item
        assert not (item.ended or item.closing) or (self.closed and not self.reopened)
        assert self.count("session.autoclosed") <= 1 and self.count("session.closing") <= 1
        assert not self.desk.done(effects.Merge) and not self.desk.done(effects.StartAgent)
        assert step != "close" or item.agent.queued == before.agent.queued
        if item.closing:
            assert not any(isinstance(effect, effects.StopAgent | effects.Retire) for effect in fresh)
            assert {"finish", "confirm"} & item.deadlines.keys()
        if item.ended and not before.ended:
            [ending] = [fields for event, fields in self.log if event == "session.autoclosed"]
            assert step in ("deadline", "claim") or self.claimed, "the summary was cut short"
            assert ending["finished"] == self.claimed and ending["merged"] == self.merged
            assert item.ended.outcome == ("completed" if self.claimed else "closed-externally")
            assert item.workspace.teardown[:2] == ["stop", "remove"] or not item.agent.launched
        if before.closing and before.closing.held and step == "reopen":
            assert self.count("session.closing_cancelled") == 1

    def play(self, steps):
        for step in (*steps, "deadline", "deadline"):
            self.step(step)
        assert bool(self.desk.item.ended) == (self.closed and not self.reopened)


STARTS = {"the daemon merges": merging, "a person merges": at_the_gate}


@pytest.mark.parametrize("start", STARTS)
def test_every_order_of_the_endings_events_holds_the_invariants(start):
    desk = STARTS[start]()
    for steps in permutations(STEPS):
        Run(desk).play(steps)


@settings(max_examples=150)
@given(st.sampled_from(list(STARTS)), st.lists(st.sampled_from(STEPS), max_size=14))
def test_any_repetition_or_loss_of_them_does_too(start, steps):
    Run(STARTS[start]()).play(steps)


@pytest.mark.parametrize(
    ("claimed", "reason", "outcome"),
    [
        (True, "completed", "completed"),
        (True, "not_planned", "completed"),
        (False, "not_planned", "cancelled"),
        (False, "duplicate", "cancelled"),
        (False, "completed", "closed-externally"),
        (False, "a reason of the future", "closed-externally"),
    ],
)
def test_the_first_outcome_that_fits_wins_and_a_second_close_keeps_it(claimed, reason, outcome):
    desk = merging(tmux={"finishGraceSeconds": 0})
    desk.give(events.MergeAnswered(PULL.ref, "merged"))
    if claimed:
        desk.give(events.Claim("done"))
    desk.give(closed(desk.now, reason))
    stamp = desk.item.ended
    assert (stamp.outcome, stamp.terminal.completed, stamp.terminal.node) == (outcome, claimed, "complete")
    assert desk.give(closed(desk.now + 5, "completed")).reason == "already-closed" and desk.item.ended == stamp


def test_an_escalated_item_is_not_held():
    desk = Desk()
    desk.give(events.EffectFailed(codec.encode(desk.done(effects.Prepare)[0]), "No disk."))
    assert desk.item.node == "escalated"
    desk.give(closed(desk.now))
    assert desk.item.ended.terminal.node == "escalated" and not desk.item.ended.terminal.completed


@pytest.mark.parametrize("command", ["stop", "cleanup"])
def test_an_operator_can_cut_the_hold_short_and_the_record_is_whole(command):
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "merged"))
    desk.give(closed(desk.now))
    assert desk.item.closing.held
    desk.say(f"the-loop {command}")
    ended = desk.item.ended
    assert (ended.reason, ended.terminal.node) == ("issue-closed", "complete")
    assert [pull.state for pull in ended.terminal.pull_requests] == ["merged"]
    assert (desk.item.run.transitions[-1].node == "cleanup") == (command == "cleanup")


def test_a_reopening_wins_over_a_cleanup_that_is_under_way():
    desk = Desk(routing={"authorizedUsers": ["octocat"], "workspace": {"keepCheckoutOnClose": True}})
    desk.give(closed(desk.now))
    desk.stopped()
    desk.give(events.Retired((), None, removed=False))
    desk.say("the-loop cleanup")
    desk.give(events.Reopened(REF, desk.now + 1, "octocat"))
    desk.give(events.Retired((), ("proof.md",), removed=True))
    assert desk.item.ended is None and desk.item.node == "work"


@pytest.mark.parametrize("command", ["resume", "do", "start"])
def test_a_reopened_item_goes_on_where_it_was(command):
    desk = at_the_gate()
    desk.give(closed(desk.now, "not_planned"))
    desk.give(events.Reopened(REF, desk.now + 1, "stranger"))
    assert desk.item.paused
    assert desk.say(f"the-loop {command}") == "resumed" and not desk.item.paused and desk.item.node == "review"


def test_a_close_for_no_item_starts_nothing():
    desk = Desk()
    desk.item = None
    for close in (closed(desk.now), events.Closed(REF, "pr", desk.now, "webhook", "octocat", merged=True)):
        decision = desk.give(close)
        assert decision.item is None and not decision.effects and not decision.messages


def cleaned_up_during_removal():
    desk = Desk()
    desk.say("the-loop stop")
    desk.stopped()
    desk.say("the-loop cleanup")
    desk.give(events.Retired((), (), removed=True))
    return desk


def test_a_cleanup_while_the_checkout_is_being_removed_does_not_remove_it_again():
    desk = cleaned_up_during_removal()
    desk.stopped()
    assert len(desk.done(effects.Retire)) == 1 and not desk.item.workspace.teardown


def test_a_cleanup_ends_the_wait_that_a_failed_step_left_once_the_checkout_is_gone():
    desk = cleaned_up_during_removal()
    desk.give(events.EffectFailed(codec.encode(desk.done(effects.StopAgent)[-1]), "tmux hangs."))
    assert desk.item.status.waits_for == "person"
    desk.say("the-loop cleanup")
    desk.stopped()
    assert desk.item.status.waits_for != "person"


@pytest.mark.parametrize("merged", [True, False])
def test_a_close_before_the_last_gate_records_whether_a_merge_by_hand_caused_it(merged):
    desk = Desk()
    desk.give(events.PullOpened("open", PULL, "work"))
    desk.give(closed(desk.now))
    assert desk.done(effects.ConfirmState) == [effects.ConfirmState(PULL.ref)]
    merge = events.Closed(PULL.ref, "pr", desk.now, "poll", "octocat", True, PULL.head, confirmed=True)
    desk.give(merge if merged else events.Reopened(PULL.ref, desk.now, confirmed=True))
    assert [fields["merged"] for event, fields in desk.records if event == "session.autoclosed"] == [merged]
    assert desk.item.ended.outcome == "closed-externally" and not desk.item.run.approvals


@pytest.mark.parametrize("is_open", [True, False])
def test_a_close_that_overtakes_a_start_is_checked_with_the_tracker(is_open):
    desk = Desk()
    desk.item, close = None, closed(desk.now)
    desk.say("the-loop do")
    desk.give(close)
    desk.give(events.Reopened(REF, 0, confirmed=True) if is_open else msgspec.structs.replace(close, confirmed=True))
    assert desk.done(effects.ConfirmState) == [effects.ConfirmState(REF)]
    assert (desk.item.ticket_state.is_closed, desk.item.ended.reason) == (
        not is_open,
        "start-failed" if is_open else "issue-closed",
    )
