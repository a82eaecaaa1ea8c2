"""What a read of a pull request says of its checks, its reviews and its base branch."""

import pytest

from tests.contracts.github.rig import read
from the_loop.core.model import effects
from the_loop.core.model.events import AccessRead, CommentReceived
from the_loop.core.model.ports import Retry
from the_loop.core.model.values import Actor


def unfinished(pull):
    return [(check.name, check.state, check.required) for check in pull.unfinished]


def merged_with(repo, *names):
    pull = repo.open_pull(f"earlier-{len(repo.issues)}")
    for name in names:
        pull.set_status(name)
    pull.merge()
    return pull


@pytest.mark.parametrize("hidden", ["nothing", "/check-runs", "/actions"])
@pytest.mark.parametrize(("first", "verdict"), [("failure", "failed"), (None, "pending")])
async def test_only_a_rerun_replaces_a_run_and_never_its_twin(rig, github, pull, hidden, first, verdict):
    github.fail(hidden, 403)
    pull.set_check(conclusion=first, event="push")
    pull.set_check(conclusion="cancelled", event="pull_request")
    pull.set_check(event="pull_request")
    seen = await read(rig, pull)
    assert (seen.checks, len(seen.failed) + len(seen.unfinished)) == (verdict, 1)
    pull.set_check(event="push")
    assert (await read(rig, pull)).checks == "green"


async def test_a_workflow_that_its_trigger_starts_again_replaces_the_finished_run(rig, repo, pull):
    pull.set_check("title", "failure")
    repo.suites = {"earlier": repo.suites.popitem()[1]}
    pull.set_check("title")
    assert (await read(rig, pull)).checks == "green"


async def test_what_waits_for_a_person_is_no_failure_and_shows_beside_one(rig, repo, pull):
    pull.set_check("licence", "action_required", app="cla")
    pull.set_check("deploy", "waiting", workflow="Deploy")
    repo.set_workflow(pull.head, "action_required", "Forks")
    seen = await read(rig, pull)
    assert seen.checks == "pending"
    assert unfinished(seen) == [(name, "needs-person", False) for name in ("licence", "deploy", "Forks")]
    pull.set_check("test", "failure")
    after = await read(rig, pull)
    assert (after.checks, after.unfinished) == ("failed", seen.unfinished)


@pytest.mark.parametrize("rulesets", [False, True])
async def test_the_branchs_rules_say_what_is_required_and_whether_it_has_a_queue(rig, repo, pull, rulesets):
    assert not (await read(rig, pull)).merge_queue
    repo.rulesets, repo.merge_queue, repo.required_checks = rulesets, True, ["test", "ci", "slow", "the-loop/gates"]
    pull.set_check("test", "failure")
    pull.set_check("lint", "failure")
    pull.set_status("ci", "pending")
    seen = await read(rig, pull)
    assert [(check.name, check.required) for check in seen.failed] == [("test", True), ("lint", False)]
    assert (unfinished(seen), seen.merge_queue) == ([("ci", "running", True), ("slow", "missing", True)], True)


async def test_a_required_job_that_the_token_cannot_see_is_not_missing(rig, github, repo, pull):
    github.fail("/check-runs", 403)
    repo.required_checks = [pull.set_check("test").name]
    assert (await read(rig, pull)).checks == "green"


async def test_a_check_that_merged_pull_requests_always_get_is_waited_for_at_no_cost(rig, github, repo, pull):
    merged_with(repo, "fast", "slow", "the-loop/gates")
    merged_with(repo)
    last = merged_with(repo, "fast", "slow", "docs", "the-loop/gates")
    pull.set_status("fast")
    seen = await read(rig, pull)
    assert (seen.checks, unfinished(seen)) == ("pending", [("slow", "missing", False)])
    used, github.requests = github.used, []
    rig.inbox.watched = [pull.ref]
    await rig.tracker.poller.poll_pulls()
    assert (github.used, len(github.requests), github.calls(last.head)) == (used, 5, [])
    pull.set_status("slow")
    assert (await read(rig, pull)).checks == "green"


async def test_a_job_that_runs_on_merging_is_not_usual(rig, github, repo, pull):
    earlier = merged_with(repo, "ci")
    github.advance(5)
    earlier.set_check("backport")
    assert unfinished(await read(rig, pull)) == [("ci", "missing", False)]


async def test_checks_on_the_base_alone_promise_some_check_but_no_name(rig, repo, pull):
    repo.set_check(repo.push("main", {"a": "b"}), "deploy")
    assert unfinished(await read(rig, pull)) == [("", "missing", False)]
    pull.set_check("test")
    assert (await read(rig, pull)).checks == "green"


async def test_checks_on_the_base_promise_nothing_where_pull_requests_get_none(rig, repo, pull):
    repo.set_check(merged_with(repo).merge_commit, "deploy")
    assert (await read(rig, pull)).checks == "none"


async def test_a_request_for_changes_stands_until_its_author_approves_or_it_is_dismissed(rig, pull):
    reviews = {by: pull.review("changes_requested", by=by) for by in ("ann", "bob", "cy", "linter[bot]")}
    pull.review("commented", "fine now?", by="ann")
    pull.review("approved", by="bob")
    reviews["cy"].dismiss()
    pull.push({"later": "x"})
    (objection,) = (await read(rig, pull)).objections
    assert (objection.actor, objection.url) == (Actor("github", "ann"), reviews["ann"].url)


async def test_a_review_is_read_with_its_own_visible_inline_comments(rig, pull):
    await rig.poll()
    pull.comment_on_line("another review's")
    review = pull.start_review()
    review.draft("Wait for Bob.<!-- hidden -->")
    review.draft("<!-- only hidden -->")
    review.submit("approved")
    (said,) = [event for event in await rig.poll() if isinstance(event, CommentReceived) and event.verdict]
    (answer,) = await rig.perform(effects.ReadReview(pull.ref, said))
    assert (answer.said.inline_texts, answer.said.origin) == (("Wait for Bob.",), said.origin)


async def test_only_githubs_word_makes_someone_a_stranger(rig, github, repo, issue):
    async def can_write(login):
        (answer,) = await rig.perform(effects.ReadAccess(issue.ref, Actor("github", login)))
        assert answer == AccessRead(Actor("github", login), answer.can_write)
        return answer.can_write

    repo.access |= {"ann": "write", "bob": "read"}
    logins = ("octocat", "ann", "bob", "cy", "linter[bot]")
    assert [await can_write(login) for login in logins] == [True, True, False, False, False]
    github.fail("/permission", 403, times=1)
    assert await can_write("cy")
    repo.visible = False
    with pytest.raises(Retry):
        await can_write("ann")
