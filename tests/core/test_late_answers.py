"""An approval or a forge's answer counts only for the request that it answers."""

import pytest
from msgspec.structs import replace

from tests.core.approving import BOB, OCTOCAT, approved, merges, write
from tests.core.desk import PULL, REF, Desk, at_the_gate, inspected, merging
from the_loop.core.model import effects, events
from the_loop.core.model.values import Actor, Moment, Origin


def asked_again():
    desk = at_the_gate()
    desk.say("the-loop changes: rename it")
    desk.wait(10)
    desk.give(events.Claim("again"))
    inspected(desk)
    return desk


@pytest.mark.parametrize("age", [0, 1])
def test_a_button_approves_only_its_own_request(age):
    desk = at_the_gate()
    version, operator = desk.item.gate.version - age, Actor("operator", "operator")
    desk.give(events.CommentReceived(operator, Origin("operator"), "approve", Moment(desk.now), True, gate=version))
    assert bool(desk.item.approved) != age


def test_an_approval_from_before_the_first_request_is_stale_and_is_not_kept_waiting():
    desk = at_the_gate()
    assert write(desk, "approve", at=desk.now - 5) == "stale-approval"


@pytest.mark.parametrize(("written", "passes"), [(295, False), (305, True)])
def test_on_a_slow_clock_an_approval_waits_for_the_first_request_too(written, passes):
    desk = at_the_gate()
    assert write(desk, "approve", at=desk.now + written) == "approval-held"
    desk.give(events.Posted(desk.item.gate.tag, "github", Moment(desk.now + 300)))
    assert bool(desk.item.approved) == passes


@pytest.mark.parametrize(("posted", "passes"), [(0, True), (5, False)])
def test_an_approval_waits_to_learn_when_its_own_request_was_posted(posted, passes):
    desk = asked_again()
    assert write(desk, "approve", at=desk.now + 2) == "approval-held"
    desk.give(events.Posted("gate-0", "github", Moment(desk.now)))
    assert not desk.item.approved
    desk.give(events.Posted(desk.item.gate.tag, "github", Moment(desk.now + posted)))
    assert bool(desk.item.approved) == passes and not desk.item.gate.early


def test_the_status_says_whose_approvals_a_gate_needs():
    desk = at_the_gate(authorizedUsers=["octocat", "bob"], gates={"review": {"approvers": ["bob"]}})
    assert desk.item.status.reason.endswith("bob, on the ticket or in Slack)")
    assert at_the_gate().item.status.reason == "the change awaits approval"


def test_a_dismissal_takes_back_its_own_review_and_no_other():
    desk = at_the_gate(authorizedUsers=["octocat", "bob", "eve"], gates={"review": {"required": 3}})

    def review(actor, verdict):
        origin = Origin("github", PULL.ref, f"{actor.id} {verdict}", "review", url=f"#{actor.id}")
        desk.give(events.CommentReceived(actor, origin, "", Moment(desk.now), verdict=verdict, commit=PULL.head))

    review(OCTOCAT, "approved")
    assert "2 more" in desk.posted[-1]
    review(BOB, "approved")
    review(BOB, "dismissed")
    assert [vote.by for vote in desk.item.gate.votes] == list(desk.item.gate.ballots) == ["octocat"]


@pytest.mark.parametrize("previous", [PULL.head, "c" * 40])
def test_an_update_carries_the_approval_on_only_from_the_approved_commit(previous):
    desk = approved()
    desk.give(events.BranchUpdated(PULL.ref, previous, "b" * 40))
    assert desk.item.gate.commits[PULL.ref] == ("b" * 40 if previous == PULL.head else PULL.head)


def test_a_merge_is_asked_for_once_and_into_the_pull_requests_own_base():
    desk = approved()
    assert merges(desk) and merges(desk) and len(desk.done(effects.Merge)) == 1
    elsewhere, pull = Desk(), replace(PULL, base="release")
    elsewhere.give(events.PullOpened("open", pull, "work"))
    elsewhere.give(events.Claim("work"))
    inspected(elsewhere)
    elsewhere.say("approve")
    elsewhere.give(events.PullSeen(pull))
    assert elsewhere.done(effects.CombineChanges)[0].repo.base == "release" and not elsewhere.done(effects.Merge)


def test_a_merge_that_is_enqueued_after_it_was_called_off_leaves_the_queue():
    desk = merging()
    desk.say("the-loop pause")
    left = len(desk.done(effects.LeaveQueue))
    desk.give(events.MergeAnswered(PULL.ref, "enqueued"))
    assert len(desk.done(effects.LeaveQueue)) == left + 1


def test_a_fall_from_the_forges_queue_is_looked_for_and_waits_for_a_person():
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "enqueued"))
    desk.wait(60)
    assert desk.done(effects.ReadPull)[-1].enqueued
    desk.give(events.MergeAnswered(PULL.ref, "dequeued"))
    assert not merges(desk, replace(PULL, mergeable="unknown")) and desk.item.status.waits_for == "person"


def test_a_base_that_has_moved_is_combined_before_the_next_try():
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "base-moved"))
    assert desk.done(effects.CombineChanges) and len(desk.done(effects.Merge)) == 1


def test_a_pull_request_that_is_closed_and_reopened_is_asked_about_afresh():
    desk = at_the_gate()
    desk.give(events.Closed(PULL.ref, "pr", desk.now, "webhook", "octocat"))
    desk.give(events.Reopened(PULL.ref, desk.now + 1, "octocat"))
    assert desk.item.gate is None and desk.item.open_pulls


def test_a_persons_merge_is_recorded_as_their_approval_of_the_commit_that_merged():
    desk = at_the_gate()
    desk.give(events.Closed(PULL.ref, "pr", desk.now, "webhook", "octocat", merged=True, head="b" * 40))
    assert [(one.by, one.commits) for one in desk.item.run.approvals] == [("octocat", {PULL.ref: "b" * 40})]
    assert desk.item.pulls[0].pull.head == "b" * 40


def test_a_fault_is_said_once_on_the_ticket():
    desk = Desk()
    for _ in range(2):
        desk.give(events.RuleFailed("KeyError"))
    assert [post.ref for post in desk.done(effects.PostComment) if "KeyError" in post.text] == [REF]
