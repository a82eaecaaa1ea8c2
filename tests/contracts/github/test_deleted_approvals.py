"""No feed shows a deletion, so an approving comment is looked for."""

import pytest

from the_loop.core.model.events import CommentReceived, Ignored
from the_loop.core.model.item import Gate
from the_loop.core.model.ports import Retry
from the_loop.integrations.shared.entries import OVERLAP
from the_loop.process.state import Approval


@pytest.fixture(params=["ticket", "pull request", "line"])
async def approval(request, rig, issue, pull):
    await rig.poll()
    write = {"ticket": issue.comment, "pull request": pull.comment, "line": pull.comment_on_line}[request.param]
    comment = write("the-loop approve")
    [said] = [event for event in await rig.poll() if isinstance(event, CommentReceived)]
    vote = Approval("review", "octocat", "", url=said.origin.url)
    rig.inbox.item(issue.ref).gate = Gate("review", 1, 0, votes=[vote], ballots={"octocat": said})
    return comment


def deleted(rig):
    return [
        event.origin.url for event in rig.news() if isinstance(event, Ignored) and event.reason == "deleted-comment"
    ]


async def test_a_deletion_is_found_once_while_the_pull_request_waits(rig, github, pull, approval):
    rig.inbox.watched = [pull.ref]
    await rig.tracker.poller.poll_pulls()
    used = github.used
    await rig.tracker.poller.poll_pulls()
    assert not deleted(rig) and github.used == used
    approval.delete()
    await rig.tracker.poller.poll_pulls()
    await rig.tracker.poller.poll_pulls()
    assert deleted(rig) == [approval.url]


async def test_a_token_that_lost_its_access_deletes_nothing_and_holds_the_merge(rig, github, issue, approval):
    github.fail("GET /repos", 404)
    with pytest.raises(Retry):
        await rig.tracker.poller.catch_up(issue.ref)
    assert not deleted(rig)


async def test_an_approval_that_stands_is_read_without_the_rest_of_its_conversation(rig, github, issue, approval):
    github.requests.clear()
    await rig.tracker.poller.catch_up(issue.ref)
    assert github.calls(f"/comments/{approval.id}") and not github.calls(r"/\d+/comments")
    assert not deleted(rig)


async def test_a_comment_that_is_not_found_but_still_listed_is_not_deleted(rig, github, issue, approval):
    github.fail(f"GET .*/comments/{approval.id}", 404)
    await rig.tracker.poller.catch_up(issue.ref)
    assert not deleted(rig)


async def test_a_comment_that_a_webhook_may_have_brought_gets_time_to_be_listed(rig, github, issue, approval):
    rig.configure(webhooks={"ghWebhook": {"enabled": True}})
    approval.delete()
    await rig.tracker.poller.catch_up(issue.ref)
    assert not deleted(rig)
    github.advance(2 * OVERLAP)
    await rig.tracker.poller.catch_up(issue.ref)
    assert deleted(rig) == [approval.url]


async def test_one_that_was_listed_once_is_missed_at_once_though_its_webhook_is_lost(rig, issue, approval):
    rig.configure(webhooks={"ghWebhook": {"enabled": True}})
    await rig.tracker.poller.catch_up(issue.ref)
    approval.delete()
    await rig.tracker.poller.catch_up(issue.ref)
    assert deleted(rig) == [approval.url]
