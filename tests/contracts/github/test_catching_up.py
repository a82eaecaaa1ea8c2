"""The read before a merge is complete, or it fails."""

import pytest

from tests.contracts.github.rig import merging
from the_loop.core.model.events import Closed, PullSeen, TicketGone
from the_loop.core.model.ports import Retry
from the_loop.integrations.shared import reader

PARTS = ["/issues$", "/issues/1$", "/issues/comments$", "/pulls/comments$", "/pulls/3$", "/pulls/3/reviews$"]


@pytest.fixture
async def second(rig, repo, issue, pull):
    await rig.link(issue, second := repo.open_pull("second"))
    await rig.poll()
    return second


@pytest.mark.parametrize("status", [403, 404, 502])
async def test_any_part_that_cannot_be_read_fails_it(rig, github, issue, second, status):
    for part in PARTS:
        fault = github.fail(f"GET .*{part}", status)
        with pytest.raises(Retry, match="GitHub could not be read"):
            await rig.tracker.poller.catch_up(issue.ref)
        fault.end()
        await rig.tracker.poller.catch_up(issue.ref)


async def test_a_server_that_has_never_had_feeds_is_read_without_them(rig, github, issue, pull):
    github.fail("/issues$|/issues/comments$|/pulls/comments$", 404)
    issue.comment("stop")
    pull.comment("wait")
    await rig.tracker.poller.catch_up(issue.ref)
    assert [said.text for said in rig.news()] == ["stop", "wait"]


async def test_a_server_that_hangs_fails_it(rig, github, issue, monkeypatch):
    monkeypatch.setattr(reader, "CATCH_UP_SECONDS", 0.05)
    hang = github.hold_reply("/issues/comments")
    with pytest.raises(Retry, match="GitHub could not be read within"):
        await rig.tracker.poller.catch_up(issue.ref)
    hang.end()


async def test_a_close_or_a_deletion_that_no_feed_shows_is_found(rig, github, issue, second):
    issue.close(reason="not_planned")
    second.close()
    issue.updated = second.updated = 1
    await rig.tracker.poller.catch_up(issue.ref)
    closed = [(event.ref, event.state_reason) for event in rig.news() if isinstance(event, Closed)]
    assert closed == [(issue.ref, "not_planned"), (second.ref, "")]
    issue.delete()
    await rig.tracker.poller.catch_up(issue.ref)
    assert rig.news() == [TicketGone()]


async def test_every_pull_request_that_differs_is_reported_even_if_it_was_before(rig, issue, second):
    second.set_check(conclusion="failure")
    for _ in range(2):
        await rig.tracker.poller.catch_up(issue.ref)
        assert [(type(seen), seen.pull.ref, seen.pull.checks) for seen in rig.news()] == [
            (PullSeen, second.ref, "failed")
        ]


async def test_nothing_is_merged_into_a_base_that_has_moved_since_the_test(rig, repo, issue, pull):
    tested, tip = repo.git.tip("main"), repo.push("main", {"other": "x"})
    (answer,) = await rig.perform(merging(issue, pull, base=tested))
    assert (answer.outcome, pull.merged) == ("base-moved", False)
    for repeated in (False, True, False):
        assert (await rig.perform(merging(issue, pull, base=tip), repeated=repeated))[0].outcome == "merged"


async def test_a_base_that_moves_during_the_merge_is_no_refusal(rig, github, issue, pull):
    github.fail("PUT", 405, message="Base branch was modified. Review and try the merge again.")
    assert [answer.outcome for answer in await rig.perform(merging(issue, pull))] == ["base-moved"]
