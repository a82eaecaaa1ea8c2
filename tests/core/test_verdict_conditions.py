"""Each condition of the verdict holds a merge by itself, even where another rule would have held it too."""

import pytest
from msgspec.structs import replace

from tests.core.approving import BOB, OCTOCAT, approved, merges, notices, write
from tests.core.desk import PULL, REF, at_the_gate, inspected, merging
from the_loop.core.model import effects, events
from the_loop.core.model.item import Pause
from the_loop.core.model.merge import Clearance, Conflict, QueueEntry, Request
from the_loop.core.model.values import Actor, Change, FailedCheck, Moment, Objection, Origin
from the_loop.core.rules.merge import verdict
from the_loop.core.text import about_merging as say

OTHER = Change("github:octo/hello#9", "b" * 40, "refs/heads/other")


def judged(desk, *queue):
    item = desk.item
    return verdict.verdict(verdict.Snapshot(item, item.gate, item.next_pull, desk.settings, desk.now, queue))


def reads(**facts):
    def change(item):
        item.next_pull.pull = replace(PULL, **facts)

    return change


CHANGES = {
    "paused": lambda item: setattr(item, "pause", Pause("person", "octocat paused it")),
    "ticket closed": lambda item: setattr(item.ticket_state, "is_closed", True),
    "not read since": lambda item: setattr(item.approved, "fresh", False),
    "conflicts": reads(mergeable="conflicts"),
    "no checks yet": reads(checks="none"),
    "another commit than the cleared one": reads(head=OTHER.head),
    "another commit than the approved one": lambda item: item.gate.commits.update({PULL.ref: OTHER.head}),
    "another's clearance": lambda item: setattr(item.merge, "clearance", Clearance("", (OTHER,), True)),
    "being updated": lambda item: setattr(item.merge, "request", Request("update", PULL.ref, PULL.head)),
    "in the forge's queue": lambda item: setattr(item.merge, "request", Request("enqueued", PULL.ref, PULL.head)),
}


@pytest.mark.parametrize("fact", CHANGES)
def test_one_fact_is_enough_to_hold_it(fact):
    desk = merging()
    assert judged(desk) == verdict.Merge()
    CHANGES[fact](desk.item)
    assert judged(desk) != verdict.Merge()


def test_an_approval_marks_its_commit_and_has_the_pull_request_read_again():
    desk = at_the_gate()
    desk.effects.clear()
    write(desk, "approve")
    assert [(mark.commit, mark.passed) for mark in desk.done(effects.SetGateStatus)] == [(PULL.head, True)]
    assert desk.done(effects.ReadPull) and not desk.done(effects.Merge)


def test_without_merge_on_approval_a_person_is_told_to_merge():
    desk = at_the_gate(mergeOnApproval=False)
    posts = len(desk.posted)
    desk.say("approve")
    assert len(desk.posted) > posts and not merges(desk) and "a person merges" in desk.item.status.reason


@pytest.mark.parametrize("had_checks", [True, False])
def test_no_checks_means_a_short_wait_unless_there_have_been_some(had_checks):
    desk = approved() if had_checks else at_the_gate()
    desk.say("approve")
    assert not merges(desk, replace(PULL, checks="none"))
    desk.wait(verdict.FIRST_CHECKS_WAIT)
    assert bool(desk.done(effects.Merge)) != had_checks


def test_a_refusal_stands_until_the_pull_request_changes_and_a_wait_until_its_time():
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "refused", "A review is required."))
    assert not merges(desk) and judged(desk).verb == "resume"
    assert merges(desk, replace(PULL, mergeable="unknown"))
    desk.give(events.MergeAnswered(PULL.ref, "wait", "Not now."))
    assert not merges(desk) and judged(desk).advice == say.TRIED_AGAIN
    desk.wait(60)
    assert desk.item.merge.request


@pytest.mark.parametrize(("pull", "stays"), [({"checks": "unread"}, True), ({"failed": (FailedCheck("x"),)}, False)])
def test_only_trouble_takes_it_out_of_the_forges_queue(pull, stays):
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "enqueued"))
    desk.give(events.PullSeen(replace(PULL, **pull)))
    assert bool(desk.done(effects.LeaveQueue)) != stays


@pytest.mark.parametrize(("state", "waits_for"), [("busy", verdict.Wait), ("idle", verdict.Ask)])
def test_a_failed_check_is_the_agents_while_it_works_and_then_a_persons(state, waits_for):
    desk = merging()
    reads(checks="failed", failed=(FailedCheck("lint"),))(desk.item)
    desk.session.state, desk.session.read = state, desk.session.queued
    assert isinstance(judged(desk), waits_for)


@pytest.mark.parametrize(
    ("theirs", "waits"),
    [(Conflict(("a",), True), True), (Conflict(("a",)), False), (Conflict(("b",), True), False), (None, False)],
)
def test_a_conflict_waits_only_for_one_at_the_same_paths_that_is_being_resolved(theirs, waits):
    desk = merging()
    reads(mergeable="conflicts")(desk.item)
    desk.item.next_pull.conflict = Conflict(("a",))
    other = QueueEntry("github:octo/hello#8", "", 0, OTHER, False, conflict=theirs)
    assert ("octo/hello#8" in judged(desk, other).reason) == waits


def test_a_request_for_changes_after_its_authors_approval_stands():
    desk = at_the_gate()
    write(desk, "approve")
    assert not merges(desk, replace(PULL, objections=(Objection(OCTOCAT, desk.now + 1),)))


@pytest.mark.parametrize("objector", [BOB, Actor("github", "linter[bot]", bot=True)])
def test_a_request_for_changes_by_a_bot_or_an_outsider_holds_nothing(objector):
    desk, objected = approved(), replace(PULL, objections=(Objection(objector, 5),))
    desk.give(events.PullSeen(objected))
    for read in desk.done(effects.ReadAccess):
        desk.give(events.AccessRead(read.actor, False))
    assert merges(desk, objected) and not notices(desk) and len(desk.done(effects.ReadAccess)) == (objector == BOB)


@pytest.mark.parametrize(("heard_first", "lead"), [(True, -2), (True, 2), (False, -600), (False, -2)])
def test_words_in_chat_are_put_in_order_with_an_approval_only_where_the_clocks_allow(heard_first, lead):
    desk = at_the_gate(authorizedUsers=[{"github": "octocat", "slack": "U1"}])
    desk.wait(1000)
    steps = [("wait", Actor("slack", "U1"), desk.now + lead), ("approve", OCTOCAT, desk.now)]
    for step in steps if heard_first else reversed(steps):
        write(desk, *step)
    assert merges(desk) == ((heard_first, lead) in ((True, -2), (False, -600)))


@pytest.mark.parametrize("order", [1, 3])
def test_within_one_second_the_comments_ids_give_the_order(order):
    desk = at_the_gate()
    for text, id in (("wait", order), ("approve", 2)):
        desk.give(events.CommentReceived(OCTOCAT, Origin("github", REF, str(id)), text, Moment(desk.now, id)))
    assert merges(desk) == (order < 2)


@pytest.mark.parametrize("edited_at", [0, 1])
def test_an_edit_after_the_approval_holds_it_however_old_the_comment_is(edited_at):
    desk = approved()
    write(desk, "No.", at=desk.now - 600, editor=OCTOCAT, edited_at=edited_at and desk.now)
    assert not merges(desk)


@pytest.mark.parametrize(("later", "passes"), [("approved", True), ("dismissed", False)])
def test_an_unlisted_reviewers_words_are_taken_back_by_their_approval_and_not_by_anothers_dismissal(later, passes):
    desk = approved()
    write(desk, "No.", BOB, kind="review", verdict="changes_requested")
    desk.give(events.AccessRead(BOB, True))
    write(desk, "", BOB, desk.now + 1, kind="review", verdict=later)
    assert merges(desk) == passes


@pytest.mark.parametrize("written", [-1, 1])
def test_a_resume_that_was_written_before_the_pause_lifts_nothing(written):
    desk = approved()
    write(desk, "the-loop pause", at=desk.now - 3)
    write(desk, "the-loop pause")
    write(desk, "the-loop resume", at=desk.now + written)
    assert merges(desk) == (written > 0)


@pytest.mark.parametrize("spoke", [True, False])
def test_a_review_from_before_the_request_counts_only_if_nothing_was_said_after_it(spoke):
    desk = at_the_gate()
    desk.say("the-loop changes: rename it")
    desk.wait(10)
    if spoke:
        write(desk, "One more doubt.")
    desk.give(events.Claim("again"))
    inspected(desk)
    desk.give(events.Posted(desk.item.gate.tag, "github", Moment(desk.now)))
    write(desk, "", at=desk.now - 5, kind="review", verdict="approved", commit=PULL.head)
    assert merges(desk) != spoke


@pytest.mark.parametrize(
    ("kind", "change", "passes"),
    [
        ("review", {"verdict": "dismissed", "origin": Origin("github", PULL.ref, "1", "review", url="#1")}, True),
        ("review", {"written": Moment(1)}, False),
        ("review", {"editor": BOB}, False),
        ("review", {"origin": Origin("github", OTHER.pull, "2", "review", url="#2")}, False),
        ("comment", {}, False),
    ],
    ids=["dismissed", "an older approval", "an edited one", "one of another pull request", "words in a comment"],
)
def test_only_its_dismissal_or_a_later_approval_there_takes_a_review_back(kind, change, passes):
    desk = approved()
    first, second = Origin("github", PULL.ref, "1", kind, url="#1"), Origin("github", PULL.ref, "2", "review", url="#2")
    desk.give(
        events.CommentReceived(BOB, first, "No.", Moment(desk.now), verdict="changes_requested" * (kind == "review"))
    )
    desk.give(events.AccessRead(BOB, True))
    desk.give(replace(events.CommentReceived(BOB, second, "", Moment(desk.now + 1), verdict="approved"), **change))
    assert merges(desk) == passes


def test_approving_one_pull_request_leaves_its_authors_objection_to_another_standing():
    desk = merging()
    desk.item.gate.votes = [replace(vote, commits={OTHER.pull: OTHER.head}) for vote in desk.item.gate.votes]
    reads(objections=(Objection(OCTOCAT, 5),))(desk.item)
    assert "request for changes" in judged(desk).reason
