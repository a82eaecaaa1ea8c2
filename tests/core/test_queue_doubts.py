"""What the merge queue does with news that comes early, or that proves less than it seems to."""

from functools import partial

import pytest
from msgspec.structs import replace

from tests.core import desk as desks
from tests.core.desk import PULL, REF, Desk, inspected, merging
from the_loop.core.decision import Facts
from the_loop.core.model import effects, events
from the_loop.core.model.merge import QueueRecord
from the_loop.core.model.values import CommandRun


def approved(pull=PULL, **settings):
    desk = Desk(**settings)
    desk.give(events.PullOpened("open", pull, "work"))
    desk.give(events.Claim("work"))
    inspected(desk)
    desk.say("approve")
    desk.give(events.PullSeen(pull))
    return desk


def test_a_close_that_outruns_the_merges_answer_does_not_have_the_tree_tested_again():
    desk = merging()
    desk.give(events.Closed(REF, "issue", desk.now, "webhook", "octocat"))
    assert desk.item.merge.entry.ready and len(desk.done(effects.Merge)) == 1 and not desk.item.merge.request
    decision = desk.give(events.MergeAnswered(PULL.ref, "merged"))
    assert not desk.item.merge.entry and not decision.queue_records["octo/hello main"].unproven


def test_a_close_that_was_no_merge_ends_the_items_turn():
    desk = merging()
    desk.give(events.Closed(REF, "issue", desk.now, "webhook", "octocat"))
    desk.give(events.Reopened(PULL.ref, desk.now, confirmed=True))
    assert desk.item.ended and not desk.item.merge.entry and len(desk.done(effects.Merge)) == 1


def test_a_rewritten_base_is_noticed_where_no_checkout_has_that_base():
    pull = replace(PULL, base="release", base_commit="1" * 40)
    desk = approved(pull)
    (combine,) = desk.done(effects.CombineChanges)
    assert combine.shown_base == pull.base_commit
    desk.give(events.Combined("2" * 40, "t0", combine.changes, ("t1",), (), ("1111111 Add a secret",)))
    inspected(desk)
    assert "Add a secret" in desk.item.gate.text and not desk.done(effects.Merge)
    assert desk.item.gate.bases == {pull.ref: "2" * 40}


@pytest.mark.parametrize("doubtful", [False, True])
def test_a_base_that_may_only_lack_its_dependencies_is_not_blamed(doubtful, monkeypatch):
    record = QueueRecord()
    monkeypatch.setattr(desks, "Facts", partial(Facts, queue_record=lambda name: record))
    desk = Desk(repositories=[{"name": "octo/hello", "testCommand": "make test"}])
    desk.give(events.PullOpened("open", PULL, "work"))
    desk.give(events.Claim("work"))
    inspected(desk)
    desk.say("approve")
    desk.give(events.PullSeen(PULL))
    desk.wait(5)
    desk.give(events.Combined("2" * 40, "base", desk.done(effects.CombineChanges)[0].changes, ("merged",)))
    for tree in ("merged", "base"):
        asked = desk.done(effects.TestCombined)[-1]
        failed = CommandRun(asked.command, asked.base, 1, "No module named left_pad", tree)
        desk.give(events.CombinedTested(asked.repo, asked.changes, failed, doubtful and tree == "base"))
    assert desk.item.node == ("work" if doubtful else "review") and ("by itself" in desk.item.status.reason) != doubtful
