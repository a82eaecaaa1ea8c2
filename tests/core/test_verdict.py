"""Each test takes an approved pull request whose check still runs, changes one fact, and lets the check pass."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.core.approving import BOB, OCTOCAT, RUNNING, approved, merges, notices, write
from tests.core.desk import PULL, at_the_gate, inspected, merging
from the_loop.core.model import effects, events
from the_loop.core.model.values import Actor, Command, FailedCheck, Moment, Objection, OpenCheck
from the_loop.core.rules.merge import batches


def test_with_nothing_changed_it_merges():
    desk = approved()
    assert desk.item.status.reason == "approved; waiting for checks: `test`"
    assert merges(desk) and not notices(desk)


@pytest.mark.parametrize(
    "text",
    [
        "wait",
        "oops wrong ticket",
        "the-loop do not merge",
        "the-loop cancel",
        "Wait! the-loop pause",
        "Not yet.\nthe-loop status",
        "the-loop do I think it is in parser.py",
        "the-loop resume I pushed a fix",
        "待って",
        "👎",
    ],
)
def test_anything_but_a_courtesy_holds_it_and_reaches_the_agent_until_the_next_approval(text):
    desk = approved()
    write(desk, text)
    write(desk, "and another thing")
    assert not merges(desk) and len(notices(desk)) == 1 and any(text in told for told in desk.told)
    assert desk.item.status.next_command == "the-loop approve octo/hello#1"
    desk.wait(5)
    assert write(desk, "approve") == "approved" and merges(desk)


@pytest.mark.parametrize(
    "text",
    [
        "the-loop pause we found a problem in staging",
        "the-loop stop I will take over",
        "- the-loop pause",
        "“the-loop pause”",
        "ｔｈｅ－ｌｏｏｐ ｐａｕｓｅ",
        "@hubot the-loop pause",
    ],
)
def test_a_keyword_line_stops_it_and_runs_or_is_answered(text):
    desk = approved()
    before = len(desk.posted)
    reason = write(desk, text)
    assert reason in ("paused", "stopped") or any(reply not in notices(desk) for reply in desk.posted[before:])
    assert not merges(desk)


@pytest.mark.parametrize("text", ["Thanks!", "LGTM 👍", "the-loop status", "the-loop help"])
def test_a_courtesy_or_a_question_to_the_daemon_holds_nothing(text):
    desk = approved()
    write(desk, text)
    assert merges(desk)


@pytest.mark.parametrize("can_write", [True, False])
def test_someone_unlisted_holds_it_only_with_write_access_and_until_that_is_known_it_waits(can_write):
    desk = approved()
    write(desk, "Hold on.", BOB)
    assert not merges(desk) and [read.actor for read in desk.done(effects.ReadAccess)] == [BOB]
    desk.give(events.AccessRead(BOB, can_write))
    assert merges(desk) != can_write and len(notices(desk)) == can_write
    assert not any("Hold on." in told for told in desk.told)


def test_access_that_cannot_be_read_counts_as_write_access():
    desk = approved()
    write(desk, "Hold on.", BOB)
    desk.fail(desk.done(effects.ReadAccess)[0])
    assert not merges(desk) and notices(desk)


def test_a_collaborator_holds_it_and_cannot_lift_that():
    desk = at_the_gate()
    desk.say("the-loop add-collaborator bob")
    desk.say("approve")
    write(desk, "Hold on.", BOB, desk.now + 1)
    write(desk, "the-loop approve", BOB, desk.now + 2)
    assert not merges(desk) and not desk.done(effects.ReadAccess)


@pytest.mark.parametrize(
    "actor", [Actor("github", "linter[bot]", bot=True), Actor("github", "other[bot]", bot=True), Actor("slack", "U9")]
)
def test_bots_and_strangers_in_chat_hold_nothing(actor):
    desk = approved(allowedBots=["linter[bot]"])
    write(desk, "Do not merge.", actor)
    assert merges(desk)


def test_the_agents_question_holds_it():
    desk = approved()
    desk.give(events.Question("question", "Should the old table go too?"))
    assert not merges(desk) and len(notices(desk)) == 1
    desk.wait(5)
    desk.say("approve")
    assert merges(desk) and not desk.item.run.question


def test_an_edit_of_the_ticket_holds_it():
    desk = approved()
    desk.give(events.TicketEdited(OCTOCAT, "Greet", "On second thoughts, in French."))
    assert not merges(desk)


@pytest.mark.parametrize("heard_first", [True, False])
@pytest.mark.parametrize("written_after", [True, False])
def test_what_counts_is_the_order_of_writing_and_not_of_arrival(heard_first, written_after):
    desk = at_the_gate()
    desk.wait(10)
    steps = [("wait", desk.now - (1 if written_after else 5)), ("approve", desk.now - 3)]
    for text, at in steps if heard_first else reversed(steps):
        write(desk, text, at=at)
    assert merges(desk) != written_after


def test_an_inline_comment_that_was_drafted_before_the_approval_holds_it_when_it_is_published():
    desk = approved()
    write(desk, "This drops the index.", at=desk.now - 600, kind="inline")
    assert not merges(desk)


def test_words_between_two_required_approvals_are_answered_by_the_second():
    desk = at_the_gate(authorizedUsers=["octocat", "bob"], gates={"review": {"required": 2}})
    write(desk, "approve")
    desk.wait(2)
    write(desk, "One doubt.", at=desk.now - 1)
    write(desk, "approve", BOB)
    assert merges(desk)


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "the-loop approve\n\nPlease wait for Bob's review"},
        {"text": "the-loop approve, espera"},
        {"text": "Do NOT merge until the migration has run", "kind": "review", "verdict": "approved"},
        {"text": "", "kind": "review", "verdict": "approved", "inline_texts": ("Fix this first.",)},
    ],
)
def test_an_approval_with_other_words_passes_nothing_and_says_what_to_type(fields):
    desk = at_the_gate()
    write(desk, **fields)
    assert not desk.item.approved and "`the-loop approve note: TEXT`" in desk.posted[-1]
    assert fields["text"] in desk.told[-1]


def test_a_standing_review_holds_it_until_it_is_waived_on_the_record():
    desk, objected = approved(), replace(PULL, objections=(Objection(BOB, 5),))
    assert not merges(desk, objected)
    desk.give(events.AccessRead(BOB, True))
    desk.say("approve")
    assert not merges(desk, objected) and "bob's request for changes" in desk.item.status.reason
    desk.say("the-loop approve anyway")
    assert merges(desk, objected)
    [waiver] = [fields for name, fields in desk.records if name == "merge.waived"]
    assert waiver["by"] == "octocat" and waiver["commits"] == {PULL.ref: PULL.head}


@pytest.mark.parametrize(("reviewer", "passes"), [("octocat", True), ("bob", False)])
def test_a_request_for_changes_stands_after_the_same_commit_is_claimed_again_unless_its_author_approves(
    reviewer, passes
):
    desk = at_the_gate(authorizedUsers=["octocat", "bob"])
    objected = replace(PULL, objections=(Objection(Actor("github", reviewer), desk.now),))
    write(desk, "No.", Actor("github", reviewer), kind="review", verdict="changes_requested")
    desk.give(events.Claim("again"))
    inspected(desk)
    desk.give(events.Posted(desk.item.gate.tag, "github", Moment(desk.now)))
    desk.wait(5)
    write(desk, "approve")
    assert merges(desk, objected) == passes


@pytest.mark.parametrize("required", [True, False])
def test_only_a_check_that_the_forge_does_not_require_can_be_waived(required):
    desk, red = approved(), replace(PULL, checks="failed", failed=(FailedCheck("lint", required=required),))
    assert not merges(desk, red) and "`lint` failed" in desk.item.status.reason
    desk.say("the-loop approve anyway")
    assert merges(desk, red) != required


def test_a_waiver_covers_nothing_that_goes_wrong_later():
    desk = approved()
    desk.say("the-loop approve anyway")
    assert merges(desk, RUNNING)
    assert not merges(desk, replace(PULL, checks="failed", failed=(FailedCheck("security"),)))
    assert not merges(desk, replace(PULL, checks="failed", failed=(FailedCheck("test"),)))


def test_a_check_that_needs_a_person_is_not_the_agents_failure():
    desk = approved()
    told = len(desk.told)
    assert not merges(desk, replace(RUNNING, unfinished=(OpenCheck("deploy", "needs-person"),)))
    assert desk.item.status.waits_for == "person" and len(notices(desk)) == 1 and len(desk.told) == told


@pytest.mark.parametrize("state", ["running", "missing"])
def test_a_check_that_never_ends_is_named_once_and_never_taken_for_a_pass(state):
    desk = approved()
    desk.give(events.PullSeen(replace(RUNNING, unfinished=(OpenCheck("slow", state),))))
    desk.wait(600)
    assert not notices(desk)
    desk.wait(2 * 3600)
    [notice] = notices(desk)
    assert "`slow`" in notice and desk.item.status.waits_for == "person" and not desk.done(effects.Merge)


def test_checks_that_cannot_be_read_mean_wait_and_cannot_be_waived():
    desk, hidden = approved(), replace(PULL, checks="pending")
    assert not merges(desk, hidden)
    desk.say("the-loop approve anyway")
    assert not merges(desk, hidden) and "cannot be read" in desk.item.status.reason


@pytest.mark.parametrize(("surface", "waivable"), [("slack", True), ("github", False)])
def test_what_could_not_be_read_is_named_and_tried_again_and_only_chat_can_be_waived(surface, waivable):
    desk = merging()
    for tries in (1, 2, 3):
        assert len(desk.done(effects.Merge)) == tries
        desk.give(events.MergeAnswered(PULL.ref, "unread", "It is down.", surface))
        assert "It is down." in desk.item.status.reason and not desk.item.merge.request
        desk.wait(2 ** (tries - 1))
    desk.give(events.MergeAnswered(PULL.ref, "unread", "It is down.", surface))
    desk.say("the-loop approve anyway")
    assert merges(desk) and desk.done(effects.Merge)[-1].without_chat == waivable


def test_the_request_and_the_status_show_the_same_verdict():
    desk = approved()
    write(desk, "wait")
    desk.wait(5)
    request = [post for post in desk.done(effects.PostComment) if post.tag == desk.item.gate.tag][-1]
    assert desk.item.status.reason in request.text and desk.item.status.reason in desk.done(effects.ShowStatus)[-1].text


def test_a_request_with_no_test_command_says_so():
    assert "Nothing tests the result" in at_the_gate().item.gate.text


@given(st.integers(1, batches.MOST_CHANGES).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1)))))
def test_a_batch_merges_all_but_its_culprits_and_ends_in_a_tree_that_passed(case):
    count, bad = case
    base, waiting, results, culprits = frozenset(), list(range(count)), {frozenset(): True}, set()
    while waiting:
        trees = [base | set(waiting[:n]) for n in range(len(waiting) + 1)]
        match batches.next_step(trees, results.get):
            case batches.Test(n):
                assert trees[n] not in results
                results[trees[n]] = not trees[n] & bad
            case batches.Pass():
                base |= {waiting.pop(0)}
            case batches.Fail(1):
                culprits.add(waiting.pop(0))
    assert culprits == bad and results[base]
    assert len(results) - 1 <= 1 + len(bad) * (count.bit_length() + 1)


def test_people_are_told_if_the_base_cannot_be_tested_after_a_merge():
    desk = merging()
    repo = desk.item.workspace.checkouts[0].repo
    desk.fail(effects.TestCombined(desk.item.site, repo, (), "", Command(repo.name, "make test")), "The disk is full.")
    assert "main has not been tested" in desk.posted[-1] and "The disk is full." in desk.posted[-1]


@pytest.mark.parametrize("briefly", [False, True])
def test_a_forge_that_is_only_busy_is_asked_again_in_seconds(briefly):
    desk = merging()
    desk.give(events.MergeAnswered(PULL.ref, "wait", "Busy.", briefly=briefly))
    desk.wait(5)
    assert merges(desk) == briefly
