"""An answer, a resume and a withdrawal count only for what their author was shown, and trouble names its cause."""

import pytest

from tests.core.approving import approved, merges
from tests.core.desk import BASE, PULL, Desk, at_the_gate, inspected
from the_loop.core.model import effects, events
from the_loop.core.model.values import Actor, CheckoutState, Command, CommandRun, Moment, Origin


def operator(desk, text, **fields):
    origin = Origin("operator", id=str(len(desk.answers)))
    said = events.CommentReceived(Actor("operator", "operator"), origin, text, Moment(desk.now), True, **fields)
    return desk.give(said).reason


def ask(desk, text):
    desk.give(events.Question(text, text))
    return desk.item.run.question_version


def test_an_answer_counts_only_for_its_own_question():
    desk = Desk()
    first, second = ask(desk, "Keep the table?"), ask(desk, "Drop the database?")
    assert operator(desk, "yes", literal=True, gate=first) == "stale-button" and "yes" not in desk.told
    assert ask(desk, "Drop the database?") == second
    assert operator(desk, "no", literal=True, gate=second) == "for-the-agent" and not desk.item.run.question
    assert operator(desk, "no", literal=True, gate=second) == "stale-button"


def test_an_aside_leaves_the_question_open_and_the_agent_is_told_so():
    desk = Desk()
    ask(desk, "Keep the table?")
    operator(desk, "Mind the typo.", literal=True, aside=True)
    assert desk.item.run.question and "Mind the typo." in desk.told[-2] and "still open" in desk.told[-1]
    desk.say("Keep it.")
    assert not desk.item.run.question


def test_a_withdrawn_approval_merges_nothing_and_the_request_is_made_again():
    desk = approved()
    first = desk.item.gate.version
    assert operator(desk, "the-loop withdraw", gate=first + 1) == "stale-button" and desk.item.approved
    assert desk.say("the-loop withdraw") == "approval-withdrawn"
    inspected(desk)
    assert not merges(desk) and not desk.item.run.approvals and not desk.done(effects.SetGateStatus)[-1].passed
    assert operator(desk, "the-loop approve", gate=first) == "stale-approval"
    assert desk.say("the-loop withdraw") == "no-approval"
    desk.wait(1)
    operator(desk, "the-loop approve", gate=desk.item.gate.version)
    assert merges(desk)


def test_a_withdrawal_calls_off_a_merge_that_waits_to_be_tried():
    desk = approved()
    assert merges(desk)
    desk.say("the-loop withdraw")
    assert desk.item.merge.request is None and any("may still go through" in text for text in desk.posted)


def test_before_a_gate_has_passed_only_ones_own_vote_is_withdrawn():
    desk = at_the_gate(gates={"review": {"required": 2}})
    desk.say("approve")
    assert operator(desk, "the-loop withdraw") == "no-approval" and desk.item.gate.votes
    desk.say("the-loop withdraw")
    assert not desk.item.gate.votes and not desk.item.gate.ballots


def crash_until_escalated(desk):
    while not desk.item.run.escalation:
        desk.probed("dead", screen_tail="starting\nKeyError: `@team`\n---")
        if not desk.item.run.escalation:
            desk.wait(60)
            desk.launch()


def test_a_resume_that_was_shown_a_plain_pause_does_not_lift_later_trouble():
    desk = Desk()
    crash_until_escalated(desk)
    assert desk.item.status.reason == "the agent keeps exiting: `KeyError: '@team'`"
    assert operator(desk, "the-loop resume", gate=0) == "stale-button"
    assert operator(desk, "the-loop resume", gate=desk.item.resume_prompt.version) == "resumed"


@pytest.mark.parametrize(("fails", "cause"), [(True, "`make test` still fails after 5"), (False, "after 5 tries: ")])
def test_work_that_keeps_falling_short_is_escalated_with_what_is_wrong(fails, cause):
    desk = Desk()
    state = CheckoutState("octo/hello", "work", PULL.head, {"work": PULL.head}, True, base=BASE)
    runs = (CommandRun(Command("octo/hello", "make test"), PULL.head, 2, "1 != 2"),) * fails
    for _ in range(5):
        desk.give(events.Claim("work"))
        desk.give(events.Inspected(desk.item.run.pending_check.round, (state,), {}, runs=runs))
    assert cause in desk.item.status.reason and ("1 != 2" in desk.item.resume_prompt.detail) == fails
    assert "claim again" not in desk.posted[-1]


def test_a_pause_does_not_reset_a_wait():
    desk = at_the_gate()
    since = desk.item.status.since
    for words in ("the-loop pause", "the-loop resume") * 2:
        desk.wait(600)
        desk.say(words)
        assert desk.item.status.since == since
    desk.say("the-loop changes: shorter")
    assert desk.item.status.since == desk.now and desk.item.status.interrupted is None
