"""What an agent may do to its pull request's threads, wording and checks."""

import pytest
from msgspec.structs import replace

from tests.core.approving import BOB, approved, merges, write
from tests.core.desk import PULL, Desk, at_the_gate, inspected
from the_loop.core.model import effects, events
from the_loop.core.model.values import Branch, FailedCheck, Inline, Objection, OpenCheck

TEST = FailedCheck("test", "https://ci.test/1")
FAILED = replace(PULL, checks="failed", failed=(TEST,))
BRANCH = Branch("octo/hello", "work", PULL.branch, PULL.head)


def ask(desk, kind, *arguments, **fields):
    request = f"agent:{len(desk.records)}:{len(desk.answers)}:{len(desk.effects)}"
    desk.give(kind(request, *arguments, **fields))
    return desk.answers.get(request)


def on_a_line(desk, **fields):
    write(desk, "Rename this.", kind="inline", inline=Inline("a.txt", 1, ""), **fields)
    return [*desk.item.conversation.threads][-1]


def test_a_comment_counts_as_heard_only_once_the_agent_has_it():
    desk = at_the_gate()
    thread = on_a_line(desk)
    ask(desk, events.ResolveThread, thread, "Renamed.")
    desk.take_messages()
    ask(desk, events.ResolveThread, thread)
    assert [effect.heard for effect in desk.done(effects.MarkResolved)] == [(), (thread,)]
    assert [(one.text, one.ref) for one in desk.done(effects.PostComment) if one.thread] == [("Renamed.", PULL.ref)]
    assert "No inline thread" in ask(desk, events.ResolveThread, "999").text


def test_resolving_lifts_no_objection():
    desk = at_the_gate(authorizedUsers=["octocat", "bob"])
    ask(desk, events.ResolveThread, on_a_line(desk, actor=BOB), "Renamed.")
    desk.give(events.ThreadResolved("asked", "T1", ""))
    assert [hold.actor for hold in desk.item.gate.holds.values()] == [BOB]
    desk.wait(5)
    desk.say("approve")
    assert desk.item.approved and not merges(desk, replace(PULL, objections=(Objection(BOB, desk.now - 5),)))


def test_no_thread_is_resolved_under_an_approval():
    desk = approved()
    answer = ask(desk, events.ResolveThread, on_a_line(desk), "Fine as it is.")
    assert not answer.ok and "only a person" in answer.text
    assert not desk.done(effects.MarkResolved) and not merges(desk)


@pytest.mark.parametrize("required", [1, 2])
@pytest.mark.parametrize("way", ["edit", "create"])
def test_the_wording_stays_as_it_was_approved(way, required):
    desk = approved(authorizedUsers=["octocat", "bob"], gates={"review": {"required": required}})
    if way == "edit":
        desk.give(events.EditPull("asked", body="Something else."))
    else:
        desk.give(events.Pushed(events.CreatePull("asked", "Something else", ""), BRANCH))
    assert not desk.answers["asked"].ok and "was approved with" in desk.answers["asked"].text
    assert not desk.done(effects.Reword | effects.OpenPull) and desk.item.gate.votes


def test_an_edit_that_lands_after_an_approval_voids_it():
    desk = approved()
    desk.give(events.Reworded("asked", PULL.ref, "Something else", "Something else"))
    assert not desk.item.approved and not merges(desk)


def test_an_edit_while_people_are_asked_asks_them_again_and_a_repeat_does_not():
    desk = at_the_gate()
    before, written = desk.item.gate.version, desk.now
    desk.wait(10)
    ask(desk, events.EditPull, "Greet\nwarmly")
    desk.give(events.Reworded("asked", PULL.ref, "Greet warmly", "Greet warmly"))
    inspected(desk)
    again = desk.item.gate.version
    desk.give(events.Posted(desk.item.gate.tag, "github", events.Moment(desk.now)))
    desk.say("approve", written + 5)
    assert again > before and not desk.item.approved
    assert ask(desk, events.EditPull, "Greet\nwarmly").ok and desk.item.gate.version == again
    assert [effect.title for effect in desk.done(effects.Reword)] == [desk.item.pulls[0].pull.title]


@pytest.mark.parametrize("fields", [{}, {"title": " "}, {"title": "x" * 257}, {"body": "x" * 60_001}])
def test_an_edit_needs_something_that_fits(fields):
    desk = at_the_gate()
    assert "Give a `--title`" in ask(desk, events.EditPull, **fields).text and desk.item.gate


@pytest.mark.parametrize("verb", [events.RerunChecks("asked"), events.EditPull("asked", "Mine")])
def test_only_the_items_own_pull_request_is_touched(verb):
    desk = Desk()
    assert "no pull request yet" in desk.give(verb).answers["asked"].text
    desk.give(events.PullProposed(events.Actor("github", "octocat"), replace(FAILED, branch="theirs")))
    assert "whose branch you work on" in desk.give(verb).answers["asked"].text
    assert "Name one of" in desk.give(replace(verb, pull="other/repo#9")).answers["asked"].text


def rerun(desk, refused=None):
    ask(desk, events.RerunChecks)
    request = desk.done(effects.RequestRerun)[-1].request
    desk.give(events.RerunRequested(request, PULL.ref, PULL.head, () if refused else ("test",), refused or {}))
    return desk.answers[request]


def failures(desk):
    return [text for text in desk.told if text.startswith("Checks failed")]


def test_a_check_is_run_again_once_and_its_second_failure_is_heard():
    desk = at_the_gate()
    assert not ask(desk, events.RerunChecks).ok
    desk.give(events.PullSeen(FAILED))
    assert "the-loop pr rerun" in failures(desk)[0] and rerun(desk).ok
    assert any("had `test` run again" in text for text in desk.posted)
    desk.give(events.PullSeen(FAILED))
    assert len(failures(desk)) == 1, "a read that lags is no second failure"
    desk.give(events.PullSeen(replace(FAILED, failed=(replace(TEST, url="https://ci.test/2"),))))
    assert "failed again" in failures(desk)[1] and desk.item.pulls[0].failed_commits == 1
    assert "has had its one rerun" in ask(desk, events.RerunChecks).text


def test_a_second_failure_at_the_same_address_is_heard_after_the_lag():
    desk = at_the_gate()
    desk.give(events.PullSeen(FAILED))
    rerun(desk)
    reads = len(desk.done(effects.ReadPull))
    desk.wait(31)
    assert len(desk.done(effects.ReadPull)) > reads
    desk.give(events.PullSeen(FAILED))
    assert len(failures(desk)) == 2


def test_a_rerun_that_the_forge_refuses_is_not_spent():
    desk = at_the_gate()
    desk.give(events.PullSeen(FAILED))
    answer = rerun(desk, {"test": "no"})
    assert not answer.ok and "Not run again: `test`: no." in answer.text and rerun(desk).ok


def test_a_rerun_waits_for_the_other_checks():
    desk = at_the_gate()
    desk.give(events.PullSeen(replace(FAILED, unfinished=(OpenCheck("lint"),))))
    assert ask(desk, events.RerunChecks).ok and not desk.done(effects.RequestRerun)
    for _ in range(2):
        desk.give(events.PullSeen(FAILED))
    (effect,) = desk.done(effects.RequestRerun)
    desk.fail(effect, "It is locked.")
    assert "Not run again: `test`: It is locked." in desk.told[-1]
