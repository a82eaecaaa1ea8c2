"""Approvals that come late or out of order, and merges that must not outlive theirs."""

import pytest
from msgspec.structs import replace

from tests.core.desk import PULL, Desk, at_the_gate, inspected, merging
from the_loop.core.model import effects, events
from the_loop.core.model.values import Actor, FailedCheck, Moment, Origin

SECOND = replace(PULL, ref="github:octo/hello#3", branch="theirs", head="b" * 40)
OCTOCAT = Actor("github", "octocat")


def review(written, verdict="approved"):
    origin = Origin("github", PULL.ref, "77", "review", url="https://github.test/#pullrequestreview-77")
    return events.CommentReceived(OCTOCAT, origin, "", Moment(written), verdict=verdict, commit=PULL.head)


def close(desk, pull, merged=False):
    return desk.give(events.Closed(pull.ref, "pr", desk.now, "webhook", "octocat", merged, pull.head))


def merging_the_first_of_two():
    desk = at_the_gate()
    desk.give(events.PullProposed(OCTOCAT, SECOND))
    inspected(desk)
    desk.give(events.Posted(desk.item.gate.tag, "github", Moment(desk.now)))
    desk.say("approve")
    desk.give(events.PullSeen(PULL))
    assert [merge.ref for merge in desk.done(effects.Merge)] == [PULL.ref]
    return desk


def ask_for_changes(desk):
    desk.say("the-loop changes: explain it")
    desk.give(events.Claim("again"))


def retarget(desk):
    desk.give(events.PullSeen(replace(PULL, base="main")))
    desk.give(events.PullSeen(replace(PULL, base="release")))


@pytest.mark.parametrize("overtake", [ask_for_changes, retarget])
def test_a_late_review_does_not_carry_over_to_a_new_request_for_the_same_commit(overtake):
    desk = at_the_gate()
    late = review(desk.now + 1)
    desk.wait(5)
    overtake(desk)
    inspected(desk)
    assert desk.item.gate.commits == {PULL.ref: PULL.head}
    assert desk.give(late).reason == "stale-approval" and not desk.item.approved
    assert desk.give(replace(review(desk.now + 1), origin=replace(late.origin, id="78"))).reason == "approved"


def test_a_review_approves_nothing_if_its_dismissal_came_first():
    desk = at_the_gate()
    desk.give(review(desk.now, "dismissed"))
    assert desk.give(review(desk.now)).reason == "dismissed-review" and not desk.item.approved


def test_an_approval_that_was_held_does_not_count_once_its_author_is_no_longer_authorised():
    desk = at_the_gate()
    ask_for_changes(desk)
    inspected(desk)
    assert desk.say("approve") == "approval-held"
    desk.settings = replace(desk.settings, routing=replace(desk.settings.routing, authorized_users=("hubot",)))
    desk.give(events.Posted(desk.item.gate.tag, "github", Moment(desk.now)))
    assert not desk.item.approved


def test_a_waiting_merge_is_called_off_when_its_pull_request_is_closed():
    desk = merging()
    assert close(desk, PULL).withdrawn == [effects.MERGE_SLOT]
    assert not desk.done(effects.SetGateStatus)[-1].passed


@pytest.mark.parametrize("merged", [False, True])
def test_a_stop_calls_off_a_merge_even_after_another_pull_request_has_closed(merged):
    desk = merging_the_first_of_two()
    withdrawn = close(desk, SECOND, merged).withdrawn
    stop = events.CommentReceived(OCTOCAT, Origin("github", id="stop"), "the-loop stop", Moment(desk.now))
    assert effects.MERGE_SLOT in withdrawn + desk.give(stop).withdrawn


def test_the_refusal_of_a_closed_pull_request_does_not_hold_up_the_next():
    desk = merging_the_first_of_two()
    close(desk, PULL)
    desk.give(events.MergeAnswered(PULL.ref, "refused", "It is closed."))
    desk.give(events.PullSeen(SECOND))
    assert desk.done(effects.Merge)[-1].ref == SECOND.ref


def test_a_queued_pull_request_whose_check_fails_does_not_stay_in_the_queue_past_a_stop():
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "enqueued"))
    desk.give(events.PullSeen(replace(PULL, checks="failed", failed=(FailedCheck("lint"),))))
    desk.say("the-loop stop")
    assert desk.done(effects.LeaveQueue) == [effects.LeaveQueue(PULL.ref)]


def test_a_stop_empties_the_queue_of_a_merge_whose_reply_was_lost():
    desk = merging()
    desk.say("the-loop stop")
    assert desk.done(effects.LeaveQueue) == [effects.LeaveQueue(PULL.ref)]


def test_a_fault_in_the_rules_holds_a_waiting_merge_since_the_event_may_have_been_a_stop():
    assert merging().give(events.RuleFailed("Said: KeyError")).withdrawn == [effects.MERGE_SLOT]


def test_the_note_of_a_second_approval_reaches_the_agent():
    desk = merging()
    assert desk.say("the-loop approve note: mention the migration") == "already-approved"
    desk.give(events.MergeAnswered(PULL.ref, "merged"))
    assert "mention the migration" in desk.told[-1]


def test_an_approvals_note_waits_for_the_agent_through_a_gate_that_follows():
    desk = at_the_gate()
    desk.item.run.return_to = {"review": "review"}
    desk.say("the-loop approve note: mention the migration")
    inspected(desk)
    desk.say("the-loop changes: rename it")
    assert "mention the migration" in desk.told[-1]


def test_asking_for_changes_answers_the_agents_question():
    desk = Desk()
    desk.give(events.Question("question", "Which colour?"))
    desk.say("the-loop changes: make it blue")
    assert desk.item.status.waits_for == "agent"


def test_one_late_read_of_a_former_head_is_not_taken_for_a_rewind():
    desk, newer = at_the_gate(), replace(PULL, head="c" * 40)
    desk.give(events.PullSeen(newer))
    desk.wait(120)
    assert desk.give(events.PullSeen(PULL)).effects == [effects.ReadPull(PULL.ref)]
    desk.give(events.PullSeen(newer))
    assert desk.item.node == "review" and desk.item.pulls[0].pull.head == newer.head


def press(verb, version, posted):
    origin = Origin("slack", "C1", f"{posted:.6f}", "button")
    return events.CommentReceived(Actor("slack", "U1"), origin, verb, Moment(posted), addressed=True, gate=version)


IN_SLACK = {"authorizedUsers": [{"github": "octocat", "slack": "U1"}]}


def test_a_button_that_is_older_than_its_gate_approves_nothing_while_the_gate_is_yet_to_be_posted():
    """A restored store uses versions again."""
    desk = at_the_gate(**IN_SLACK)
    version = desk.item.gate.version
    assert desk.give(press("approve", version, desk.now - 60)).reason == "stale-approval"
    assert desk.give(press("approve", version, desk.now)).reason == "approved"


@pytest.mark.parametrize("their_clock", [None, -300, 300])
@pytest.mark.parametrize("surface", ["slack", "github"])
def test_an_answer_that_is_older_than_its_prompt_allows_nothing(surface, their_clock):
    desk = Desk(routing=IN_SLACK)
    desk.give(events.PermissionAsked("request", "Bash", "rm -r data"))
    [number], posted = desk.item.agent.prompts, desk.now + (their_clock or 0)
    if their_clock:
        desk.give(events.Posted(f"prompt-{number}", surface, Moment(posted)))

    def allow(at):
        if surface == "github":
            return desk.say(f"the-loop allow {number}", at)
        return desk.give(press("allow", number, at)).reason

    assert allow(posted - 60) == "no-prompt" and "request" not in desk.answers
    assert allow(posted) == "permission-answered" and desk.answers["request"].ok


def test_an_approval_that_is_deleted_while_it_is_held_never_counts():
    desk = at_the_gate()
    ask_for_changes(desk)
    inspected(desk)
    origin = Origin("github", desk.item.ref, "78", url="https://github.test/#issuecomment-78")
    assert desk.give(events.CommentReceived(OCTOCAT, origin, "approve", Moment(desk.now))).reason == "approval-held"
    desk.give(events.Ignored(origin, "deleted-comment"))
    desk.give(events.Posted(desk.item.gate.tag, "github", Moment(desk.now)))
    assert not desk.item.approved
