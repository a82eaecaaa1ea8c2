"""The facts that open a request: they inform, are filled in later, and never block or void anything."""

import pytest
from msgspec.structs import replace

from tests.core.approving import write
from tests.core.desk import BASE, PULL, Desk
from the_loop.core.model import effects, events
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.proof import Comparison, Names, Scope
from the_loop.core.model.values import Actor, CheckoutState, CommandRun, FailedCheck

A, B, C = PULL.head, "b" * 40, "c" * 40
SCOPE = Scope("octo/hello", "work", A, BASE, "key", 2, 10, 3, code=True, tests=Names(("test_a.py",), 1))
FAILS = Comparison("fails-without", "", "AssertionError: 5 != 6")
HUBOT = Actor("github", "hubot")


def working(**routing):
    desk = Desk(
        repositories=[{"name": "octo/hello", "testCommand": "make test"}],
        routing={"authorizedUsers": ["octocat", "hubot"], **routing},
    )
    desk.give(events.PullOpened("open", replace(PULL, url="https://github.com/octo/hello/pull/2"), "work"))
    return desk


def claim(desk, head=A, **scope):
    request = f"claim-{len(desk.answers)}"
    desk.wait(5)
    desk.give(events.Claim(request))
    asked = desk.done(effects.Inspect)[-1]
    state = CheckoutState("octo/hello", "work", head, {"work": head}, True, base=BASE, up_to_date=True)
    runs = tuple(CommandRun(command, head, 0, "", f"tree-{head}") for command in asked.commands)
    desk.give(events.Inspected(asked.round, (state,), {}, runs, scopes=(replace(SCOPE, commit=head, **scope),)))
    if desk.item.run.pending_check:
        desk.give(events.Published(asked.round, desk.done(effects.Publish)[-1].branches))
    desk.wait(5)
    return desk.answers[request].text


def verdicts(desk):
    return [(fields["verdict"], fields["commit"]) for name, fields in desk.records if name == "tests.compared"]


def requests(desk):
    return [post for post in desk.done(effects.PostComment) if post.tag.startswith("gate-")]


def test_the_request_does_not_wait_and_is_filled_in_with_its_votes_kept():
    desk = working(gates={"review": {"required": 2}})
    claim(desk)
    (first,) = requests(desk)
    assert "being run without the change" in first.text and "2 files changed: 10 lines added, 3 removed" in first.text
    desk.say("approve")
    desk.give(events.TestsCompared("key", FAILS))
    desk.wait(5)
    _, second = requests(desk)
    assert second.tag == first.tag and "fail without the change" in second.text and "5 != 6" in second.text
    assert len(desk.item.gate.votes) == 1 and verdicts(desk) == [("fails-without", A)]


def test_a_merge_does_not_wait_and_the_request_does_not_go_on_saying_that_tests_run():
    desk = working()
    claim(desk)
    desk.say("approve")
    desk.give(events.PullSeen(PULL))
    assert desk.done(effects.Merge)
    desk.give(events.MergeAnswered(PULL.ref, "merged"))
    assert "ended before the comparison did" in requests(desk)[-1].text
    desk.say("the-loop stop")
    assert desk.item.ended and not desk.item.run.proving.running


def test_the_agent_hears_first_and_once_that_its_tests_prove_nothing():
    desk = working()
    claim(desk)
    decision = desk.give(events.TestsCompared("key", Comparison("passes-without")))
    assert "prove nothing" in decision.messages[0].text and len(requests(desk)) == 1
    desk.wait(5)
    assert "pass without the change too" in requests(desk)[-1].text
    assert "prove nothing" not in claim(desk, B) and sum("prove nothing" in text for text in desk.told) == 1


def test_an_agent_is_not_set_to_work_under_an_approval():
    desk = working()
    claim(desk)
    desk.say("approve")
    assert not desk.give(events.TestsCompared("key", Comparison("passes-without"))).messages


@pytest.mark.parametrize(
    ("scope", "verdict", "shown", "warned"),
    [
        ({}, "no-tests", "No tests were changed", True),
        ({"code": False}, "no-tests", "no code was changed", False),
        ({"inline": Names(("lib.rs",), 1)}, "unknown", "inside source files (`lib.rs`)", False),
    ],
)
def test_with_no_test_file_nothing_runs(scope, verdict, shown, warned):
    desk = working()
    answer = claim(desk, tests=Names(), **scope)
    assert verdicts(desk) == [(verdict, A)] and shown in requests(desk)[0].text
    assert ("You changed no test" in answer) == warned and not desk.done(effects.CompareTests)


def test_the_same_tests_on_the_same_base_are_compared_once():
    desk = working()
    claim(desk)
    claim(desk, B)
    desk.give(events.TestsCompared("key", FAILS))
    claim(desk, C)
    assert len(desk.done(effects.CompareTests)) == 1 and "5 != 6" in requests(desk)[-1].text
    assert verdicts(desk) == [("fails-without", B), ("fails-without", C)]


def test_a_result_for_other_tests_is_never_shown():
    desk = working()
    claim(desk)
    claim(desk, B, key="other")
    assert desk.give(events.TestsCompared("key", FAILS)).reason == "overtaken"
    assert desk.item.gate.facts[0].tone == "pending" and not verdicts(desk)


def test_a_comparison_that_cannot_run_holds_nothing_up_and_is_tried_at_the_next_claim():
    desk = working()
    claim(desk)
    desk.fail(desk.done(effects.CompareTests)[0])
    assert verdicts(desk) == [("unknown", A)] and desk.item.gate and not desk.item.paused
    claim(desk, B)
    assert len(desk.done(effects.CompareTests)) == 2


def test_the_checks_are_kept_up_to_date():
    desk = working()
    claim(desk)
    assert "Checks passed" in requests(desk)[-1].text
    desk.give(events.PullSeen(replace(PULL, checks="failed", failed=(FailedCheck("lint"),))))
    desk.wait(5)
    assert "**Checks failed:** `lint`" in requests(desk)[-1].text


def test_names_stay_text_and_are_counted_past_the_first_few():
    desk = working()
    claim(desk, ci=Names(("a` @all [x](y) `b", *"cdefgh"), 30))
    assert "**Changes CI:** `a' @all [x](y) 'b`, `c`, `d`, `e`, `f` and 25 more" in requests(desk)[0].text


def since(desk):
    return [fact.text for fact in desk.item.gate.facts if fact.kind == "since"]


def test_each_reviewer_is_shown_what_changed_since_their_own_last_answer():
    desk = working()
    claim(desk)
    assert not since(desk)
    desk.say("the-loop changes be kinder")
    claim(desk, B)
    write(desk, "the-loop changes be briefer", HUBOT)
    claim(desk, C, since={A: Names(("a.py", "b.py"), 2), B: Names(("b.py",), 1)})
    octocat, hubot = since(desk)
    assert f"/compare/{A}...{C})" in octocat and octocat.endswith("when octocat last answered: `a.py`, `b.py`")
    assert f"/compare/{B}...{C})" in hubot and hubot.endswith("when hubot last answered: `b.py`")
    assert desk.done(effects.Inspect)[-1].scopes[0].since == (A, B)
    desk.say("approve")
    assert since(desk) == [octocat, hubot]


@pytest.mark.parametrize(("text", "late"), [("I will look tomorrow", False), ("the-loop changes more", True)])
def test_a_remark_or_an_answer_to_an_earlier_request_skips_no_commit(text, late):
    desk = working()
    claim(desk)
    desk.say("the-loop changes be kinder")
    answered = desk.now
    claim(desk, B)
    desk.say(text, written=answered if late else None)
    claim(desk, C)
    assert f"/compare/{A}...{C})" in since(desk)[0]


def test_a_pull_request_that_is_not_the_agents_is_read_afterwards():
    desk, theirs = working(), replace(PULL, ref="github:octo/hello#3", branch="theirs", head=B)
    desk.item.run.pulls.append(LinkedPull(theirs, "link-pr"))
    claim(desk)
    assert "octo/hello#3: The daemon has not read this change" in requests(desk)[0].text
    assert desk.done(effects.ReadScope)[0].change.head == B
    desk.give(events.ScopeRead(theirs.ref, replace(SCOPE, commit=B, agent=Names(("CLAUDE.md",), 1))))
    desk.wait(5)
    text = requests(desk)[-1].text
    assert "octo/hello#3: The daemon ran no tests" in text and "octo/hello#3: **Changes agent settings" in text
