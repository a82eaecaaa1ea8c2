"""What polling costs, and that it misses nothing."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.scratch import until
from the_loop.core.model import effects
from the_loop.core.model.events import Closed, CommentReceived, PullSeen
from the_loop.core.model.item import Closing
from the_loop.integrations.github import feeds, wire


def texts(events):
    return [event.text for event in events if isinstance(event, CommentReceived)]


async def test_a_repository_starts_from_now_by_githubs_clock(rig, github, repo):
    github.advance(-3600)
    old = repo.open_issue().comment("the-loop do")
    github.advance(60)
    await rig.restart()
    old.edit("the-loop do it")
    old.topic.comment("right after the start")
    assert texts(await rig.poll()) == ["right after the start"]


async def test_a_comment_made_while_github_was_unreachable_at_first_start_survives_a_restart(
    rig, github, issue, monkeypatch
):
    outage = github.fail(status=502)
    assert await rig.poll() == []
    issue.comment("during the outage")
    outage.end()
    monkeypatch.setattr("time.time", lambda: issue.created + 600.0)
    await rig.restart()
    assert texts(await rig.poll()) == ["during the outage"]


async def test_every_page_is_read_and_comments_arrive_oldest_first(rig, github, issue):
    github.page_limit = 7
    await rig.poll()
    for round_ in range(2):
        sent = [issue.comment(f"{round_} {n}").body for n in range(30)]
        assert texts(await rig.poll()) == sent


async def test_a_comment_that_shows_up_late_is_still_read(rig, github, issue):
    await rig.poll()
    late = issue.comment("late")
    del issue.repo.comments[late.id]
    github.advance(30)
    issue.comment("prompt")
    assert texts(await rig.poll()) == ["prompt"]
    issue.repo.comments[late.id] = late
    issue.touch()
    assert texts(await rig.poll()) == ["late"]


async def test_an_inline_comment_drafted_long_before_its_review_is_read_with_it(rig, github, pull):
    review = pull.start_review()
    review.draft("drafted")
    github.advance(1000)
    pull.comment_on_line("meanwhile")
    await rig.poll()
    review.submit("changes_requested", "see above")
    assert texts(await rig.poll()) == ["drafted", "see above"]


@pytest.mark.parametrize("items", [10, 1000])
async def test_an_idle_poll_is_three_requests_and_no_quota(rig, github, repo, items):
    github.validate = False
    for _ in range(items):
        rig.work_on(issue := repo.open_issue())
        await rig.tracker.poller.track(issue.ref)
    await rig.poll()
    await rig.restart()
    await rig.poll()
    used, github.requests = github.used, []
    await rig.poll()
    assert [request.status for request in github.requests] == [304] * 3
    await rig.tracker.poller.track(issue.ref)
    await rig.tracker.poller.find_deleted()
    assert (len(github.requests), github.used) == (4, used)


async def test_a_long_history_is_left_behind_and_then_polls_are_free_again(rig, github, issue):
    for n in range(40):
        issue.comment(str(n))
    await rig.poll()
    github.advance(1000)
    latest = issue.comment("latest")
    assert texts(await rig.poll()) == ["latest"]
    await rig.poll()
    await rig.poll()
    last = github.calls("/issues/comments")[-1]
    assert (last.status, last.query["since"]) == (304, wire.stamp(latest.updated - 120))


async def test_old_comments_and_reviews_do_not_return_once_the_inbox_has_forgotten_them(rig, github, issue, pull):
    issue.comment("old")
    pull.review("approved", "old too")
    await rig.poll()
    github.advance(90 * 86_400)
    await rig.poll()
    rig.inbox.inputs.clear()
    pull.comment("new")
    await rig.poll()
    assert texts(entry.event for entry in rig.inbox.inputs.values()) == ["new"]


async def test_a_repository_without_items_is_polled_less_often(rig, github, repo):
    for _ in range(60):
        await rig.poll()
    assert len(github.calls("/issues/comments")) < 30
    rig.work_on(issue := repo.open_issue())
    await rig.perform(effects.ReadTicket(issue.ref, 0))
    github.requests.clear()
    for _ in range(15):
        await rig.poll()
    assert len(github.calls("/issues/comments")) == 15


async def test_graphql_is_asked_once_for_an_edit_and_never_for_a_plain_comment(rig, github, issue):
    comment = issue.comment("plain")
    await rig.poll()
    assert not github.calls("graphql")
    github.advance(2)
    comment.edit("edited")
    await rig.poll()
    issue.comment("another")
    await rig.poll()
    assert len(github.calls("graphql")) == 1


async def test_without_graphql_the_editor_is_unknown(rig, github, issue):
    await rig.poll()
    github.fail("graphql", 404)
    comment = issue.comment("plain")
    github.advance(2)
    comment.edit("the-loop approve")
    assert [said.editor.id for said in await rig.poll()] == [""]


async def test_a_failed_commit_moves_no_cursor(rig, issue, monkeypatch):
    async def full_disk(inputs, notes=None):
        raise OSError("No space left on device")

    await rig.poll()
    issue.comment("keep me")
    with monkeypatch.context() as patch:
        patch.setattr(rig.inbox, "submit", full_disk)
        assert await rig.poll() == []
    assert "No space left" in str(rig.inbox.problems)
    assert (texts(await rig.poll()), rig.inbox.problems) == (["keep me"], {})


async def test_a_broken_issues_feed_does_not_hold_up_comments(rig, github, issue):
    broken = github.fail("GET .*/issues$")
    issue.comment("hello")
    issue.close()
    assert [type(event) for event in await rig.poll()] == [CommentReceived]
    broken.end()
    assert [type(event) for event in await rig.poll()] == [Closed]


async def test_github_is_not_asked_about_a_closing_item(rig, github, issue, pull):
    rig.inbox.watched = [pull.ref]
    issue.close()
    (closed,) = await rig.poll()
    rig.inbox.item(issue.ref).life = Closing(closed, 0)
    rig.inbox.item(issue.ref).ticket_state.is_closed = True
    await rig.tracker.poller.track(issue.ref)
    github.requests.clear()
    pull.merge()
    assert await rig.poll() == []
    await rig.tracker.poller.find_deleted()
    assert not github.calls(r"/\d+(/|$)")


async def test_a_watched_pull_is_reported_on_each_change_even_back_to_an_earlier_state(rig, github, issue, pull):
    rig.inbox.watched, linked = [pull.ref], rig.inbox.item(issue.ref).pulls[0]
    assert await rig.poll() == []
    for conclusion, checks in [("success", "green"), (None, "pending"), ("success", "green")]:
        pull.set_check(conclusion=conclusion)
        (seen,) = await rig.poll()
        assert seen == PullSeen(replace(linked.pull, checks=checks, unfinished=seen.pull.unfinished))
        assert len(seen.pull.unfinished) == (checks == "pending")
        linked.pull = seen.pull
    used = github.used
    assert (await rig.poll(), github.used) == ([], used)


async def test_a_watched_pull_whose_close_the_feed_has_passed_is_still_closed(rig, repo, issue):
    pull = repo.open_pull("work")
    await rig.link(issue, pull)
    del rig.inbox.items[pull.ref]
    pull.close()
    await rig.poll()
    rig.inbox.items[pull.ref], rig.inbox.watched = rig.inbox.items[issue.ref], [pull.ref]
    assert [type(event) for event in await rig.poll() + await rig.poll()] == [Closed]


async def test_many_watched_pulls_take_turns(rig, github, repo, issue):
    github.validate = False
    for _ in range(8):
        await rig.link(issue, pull := repo.open_pull("work"))
        rig.inbox.watched.append(pull.ref)
    github.requests.clear()
    await rig.tracker.poller.poll_pulls()
    assert len(github.calls(r"/pulls/\d+$")) == 5
    await rig.tracker.poller.poll_pulls()
    assert len({request.path for request in github.calls(r"/pulls/\d+$")}) == 8


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_renamed_repository_is_followed_even_when_another_takes_its_name(
    rig, github, repo, issue, restarts, monkeypatch
):
    await rig.poll()
    repo.rename("octo/greeting")
    github.create_repo("octo/hello").open_issue().comment("the impostor's")
    issue.comment("ours")
    await rig.restart() if restarts else monkeypatch.setattr(feeds, "TRUSTED_NAME_SECONDS", 0)
    assert texts(await rig.poll()) == ["ours"]


async def test_the_running_poller_takes_up_a_repository_that_is_added(rig, github, issue):
    rig.configure(polling={"intervalSeconds": 0.01})
    running = asyncio.create_task(rig.trackers.run())
    await until(lambda: github.calls("/issues/comments"))
    other = github.create_repo("octo/other")
    rig.configure(repositories=["octo/hello", "Octo/Other"])
    other.open_issue().comment("hello")
    (said,) = await until(rig.news)
    assert said.origin.place == "github:Octo/Other#1"
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
