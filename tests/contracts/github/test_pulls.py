"""Pull requests: opening, checks and merging."""

import pytest

from tests.contracts.github.rig import merging, read
from the_loop.core.model import effects
from the_loop.core.model.events import Closed, PullTouched
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Branch, Repo


def opening(issue, repo=None, title="Greet", body="Done.", closes=True, draft=False):
    name = (repo or issue.repo).first_name
    return effects.OpenPull(
        issue.ref, "r", Repo(name, "", "main"), Branch(name, "work", "loop/1"), title, body, closes, draft
    )


async def test_opening_twice_updates_our_pull_request_and_never_a_forks(rig, repo, issue):
    forks = repo.open_pull("loop/1", fork=repo.fork("stranger"))
    head = repo.push("loop/1", {"a": "b"})
    (draft,) = await rig.perform(opening(issue, draft=True, closes=False))
    (ready,) = await rig.perform(opening(issue, title="Greet well"))
    ours = repo.pulls[1]
    assert (draft.pull.draft, ready.pull.draft, ready.pull.head, ready.local_branch) == (True, False, head, "work")
    assert (repo.pulls, ours.title, ours.text) == ([forks, ours], "Greet well", "Done.\n\nCloses #1")
    assert await rig.poll() == []  # Ours is no proposal, even before it is linked.


async def test_a_plan_without_drafts_gets_an_ordinary_pull_request(rig, repo, issue):
    repo.drafts = False
    repo.push("loop/1", {"a": "b"})
    assert not (await rig.perform(opening(issue, draft=True)))[0].pull.draft


async def test_a_branch_without_commits_is_refused_in_githubs_words(rig, repo, issue):
    repo.git.run("branch", "loop/1", "main")
    with pytest.raises(Refused, match="No commits between main and loop/1"):
        await rig.perform(opening(issue))


async def test_the_agent_cannot_close_the_ticket_by_its_words(rig, repo, issue):
    repo.push("loop/1", {"a": "b"})
    await rig.perform(opening(issue, title="Fixes #1", body="CLOSES: octo/hello#1, `fix #1`, fixes #12", closes=False))
    (pull,) = repo.pulls
    assert (pull.title, pull.text) == ("Refs #1", "Refs: octo/hello#1, `Refs #1`, fixes #12\n\nRefs #1")
    await rig.perform(merging(issue, pull, closes=False, title="Fixes #1"))
    assert pull.merged and not issue.closed


async def test_the_closing_keyword_moves_and_names_a_ticket_in_another_repository(rig, github, issue):
    other = github.create_repo("octo/other")
    other.push("loop/1", {"a": "b"})
    await rig.perform(opening(issue, other, body="Fixes #1"))
    (pull,) = other.pulls
    for closes, word in [(False, "Refs"), (True, "Closes"), (True, "Closes")]:
        await rig.perform(effects.SetClosing(pull.ref, issue.ref, closes))
        assert pull.text == f"Fixes #1\n\n{word} octo/hello#1"
    assert len(github.calls("PATCH")) == 2


@pytest.mark.parametrize(
    ("runs", "statuses", "verdict"),
    [
        ([], [], "none"),
        ([("test", "success", "CI")], [], "green"),
        ([("test", "skipped", "CI"), ("lint", "neutral", "CI")], [("ci", "success")], "green"),
        ([("test", "cancelled", "CI"), ("test", "success", "CI")], [], "green"),
        ([("test", "failure", "CI"), ("test", "success", "Docs")], [], "failed"),
        ([("test", "failure", "CI"), ("test", None, "CI")], [], "pending"),
        ([("test", "success", "CI")], [("ci", "pending")], "pending"),
        ([("test", "success", "CI")], [("ci", "error")], "failed"),
        ([], [("the-loop/gates", "pending")], "none"),
    ],
)
async def test_check_runs_and_statuses_are_judged_together(rig, github, pull, runs, statuses, verdict):
    github.page_limit = 1
    for name, conclusion, workflow in runs:
        pull.set_check(name, conclusion, workflow=workflow)
    for context, state in statuses:
        pull.set_status(context, state)
    assert (await read(rig, pull)).checks == verdict


@pytest.mark.parametrize("forbidden", [False, True])
async def test_a_failed_check_brings_its_logs_tail_with_or_without_the_checks_api(rig, github, pull, forbidden):
    github.fail("/check-runs", 403, times=float("inf") if forbidden else 0)
    lines = [*(f"step {n}" for n in range(500)), "\x1b[31mFAILED test_a\x1b[0m", "##[error]exit 1", "Cleaning up"]
    pull.set_check(conclusion="failure", log="".join(f"2026-01-01T00:00:00.1234567Z {line}\r\n" for line in lines))
    (failed,) = (await read(rig, pull)).failed
    assert failed.log_tail.endswith("step 499\nFAILED test_a\n##[error]exit 1") and "step 1\n" not in failed.log_tail
    await read(rig, pull)
    assert [request.token for request in github.calls("^GET /logs/")] == [""]


async def test_another_apps_failed_check_brings_its_summary(rig, pull):
    pull.set_check("coverage", "failure", summary="Down 3%", app="codecov")
    assert [(check.name, check.log_tail) for check in (await read(rig, pull)).failed] == [("coverage", "Down 3%")]


async def test_checks_that_cannot_be_read_are_never_taken_for_none(rig, github, pull):
    github.fail("/check-runs|/actions", 403)
    assert (await read(rig, pull)).checks == "pending"
    assert "hides its checks" in str(rig.inbox.problems)


async def test_a_merge_squashes_with_our_message_and_reports_the_close(rig, repo, issue, pull):
    repo.required_checks = ["the-loop/gates"]
    await rig.perform(effects.SetGateStatus(pull.ref, pull.head, True, "Approved 👍 " * 30))
    answer, closed = await rig.perform(merging(issue, pull))
    assert (answer.outcome, pull.merge_method, type(closed), closed.ref) == ("merged", "squash", Closed, issue.ref)
    assert (
        repo.git.run("log", "-1", "--format=%B", "main")
        == "Greet (#2)\n\nChange files\n\nCloses #1\n\nCo-authored-by: Test <test@example.test>"
    )
    assert repo.file("loop-issue-1.txt")


async def test_a_merge_uses_an_allowed_method_and_assumes_no_close(rig, repo, issue, pull):
    repo.merge_methods, repo.auto_close = {"rebase"}, False
    assert [answer.outcome for answer in await rig.perform(merging(issue, pull))] == ["merged"]
    assert pull.merge_method == "rebase"


async def test_a_merge_whose_reply_was_lost_ends_as_merged(rig, github, issue, pull):
    github.lose_reply("PUT")
    with pytest.raises(Retry):
        await rig.perform(merging(issue, pull))
    assert (await rig.perform(merging(issue, pull), repeated=True))[0].outcome == "merged"
    assert len(github.calls("PUT")) == 1


@pytest.mark.parametrize(
    ("meanwhile", "outcome", "words", "mergeable"),
    [
        (lambda repo, pull: pull.push({"later": "x"}), "head-moved", "Head branch was modified", "clean"),
        (lambda repo, pull: repo.push("main", {"loop-issue-1.txt": "x"}), "conflicts", "conflicts", "conflicts"),
        (lambda repo, pull: setattr(repo, "merge_refusal", "1 review is required"), "refused", "1 review", "blocked"),
        (lambda repo, pull: repo.required_checks.append(pull.set_check("ci", None).name), "wait", "ci", "blocked"),
        (lambda repo, pull: pull.close(), "refused", "not mergeable", "unknown"),
    ],
)
@pytest.mark.parametrize("endpoint", ["merge", "merge-async"])
async def test_a_merge_that_github_turns_down_says_why(
    rig, github, repo, issue, pull, meanwhile, outcome, words, mergeable, endpoint
):
    if mergeable != "blocked":  # Then only merge-async is asked.
        github.fail("PUT .*/merge$" if endpoint == "merge-async" else "merge-async", 404)
    merge = merging(issue, pull)
    meanwhile(repo, pull)
    (answer,) = await rig.perform(merge)
    assert (answer.outcome, pull.merged, (await read(rig, pull)).mergeable) == (outcome, False, mergeable)
    assert words in answer.detail


@pytest.mark.parametrize("has_async", [False, True])
@pytest.mark.parametrize("rule", ["merge_refusal", "require_up_to_date"])
async def test_an_owners_token_does_not_bypass_the_branchs_rules(rig, github, repo, issue, pull, rule, has_async):
    github.fail("merge-async", 404, times=0 if has_async else float("inf"))
    repo.may_bypass = True
    repo.push("main", {"other": "x"})
    setattr(repo, rule, "1 review is required")
    (answer,) = await rig.perform(merging(issue, pull))
    assert (answer.outcome, pull.merged) == ("refused" if rule == "merge_refusal" else "behind", False)
    assert ("does not bypass" in answer.detail) != has_async


@pytest.mark.parametrize(("workflow", "verdict"), [(None, "pending"), ("failure", "failed"), ("success", "green")])
async def test_a_workflow_counts_while_no_job_of_it_shows(rig, repo, pull, workflow, verdict):
    pull.set_check("build")
    repo.set_workflow(pull.head, workflow)
    assert (await read(rig, pull)).checks == verdict


async def test_a_branch_is_behind_only_where_that_matters(rig, repo, pull):
    repo.push("main", {"other": "x"})
    assert (await read(rig, pull)).mergeable == "clean"
    repo.require_up_to_date = True
    assert (await read(rig, pull)).mergeable == "behind"


@pytest.mark.parametrize("queue", [False, True])
async def test_only_the_bottom_of_a_stack_is_merged_since_github_takes_those_below_along(
    rig, github, repo, issue, pull, queue
):
    above = repo.open_pull("above", base=pull.branch)
    pull.stack_base = above.stack_base = "main"
    repo.merge_queue, repo.merge_refusal = queue, "1 review is required"
    (answer,) = await rig.perform(merging(issue, above))
    assert (answer.outcome, github.calls("PUT")) == ("refused", []) and "stacked" in answer.detail
    repo.merge_refusal = ""
    (answer,) = await rig.perform(merging(issue, pull, closes=False))
    assert answer.outcome == ("enqueued" if queue else "merged")


async def test_a_queue_that_takes_no_merge_method_is_asked_without_one(rig, github, repo, issue, pull):
    repo.merge_queue = True
    github.fail("merge-async", 422, times=1)
    assert [answer.outcome for answer in await rig.perform(merging(issue, pull))] == ["enqueued"]
    assert github.calls("PUT")[-1].body == {"sha": pull.head, "merge_action": "merge_queue"}


async def test_a_check_suite_whose_app_has_no_id_is_still_news(rig, pull):
    suite = {"head_sha": pull.head, "app": {"id": None}}
    await rig.receive("check_suite", {"repository": {"full_name": "octo/hello"}, "check_suite": suite})
    assert rig.news() == [PullTouched()]


async def test_enqueued_is_not_merged(rig, repo, issue, pull):
    repo.merge_queue = True
    for repeated in (False, True):
        assert [answer.outcome for answer in await rig.perform(merging(issue, pull), repeated=repeated)] == ["enqueued"]
    assert not pull.merged
    pull.leave_queue()
    assert [event.merged for event in await rig.poll()] == [True]


async def test_a_server_without_merge_async_enqueues_only_the_approved_commit(rig, github, repo, issue, pull):
    github.fail("merge-async", 404)
    repo.merge_queue, repo.merge_refusal = True, "1 review is required"
    stale = merging(issue, pull)
    assert [(one.outcome, one.detail) for one in await rig.perform(stale)] == [("refused", repo.merge_refusal)]
    pull.push({"later": "x"})
    assert [one.outcome for one in await rig.perform(stale)] == ["head-moved"] and not pull.queued
    repo.merge_refusal = ""
    for repeated in (False, True):
        assert [one.outcome for one in await rig.perform(merging(issue, pull), repeated=repeated)] == ["enqueued"]
    assert pull.queued and not pull.merged
    assert [call.body["variables"]["head"] for call in github.calls("graphql") if "enqueue" in call.body["query"]] == [
        stale.branch.head,
        stale.branch.head,
        pull.head,
    ]


async def test_leaving_the_queue_is_noticed_but_not_when_it_is_by_a_merge(rig, repo, issue, pull):
    async def outcomes():
        return [event.outcome for event in (await rig.perform(effects.ReadPull(pull.ref, enqueued=True)))[1:]]

    repo.merge_queue = True
    await rig.perform(merging(issue, pull))
    assert await outcomes() == []
    for _ in range(2):
        await rig.perform(effects.LeaveQueue(pull.ref))
    assert await outcomes() == ["dequeued"]
    await rig.perform(merging(issue, pull))
    pull.leave_queue()
    assert await outcomes() == []


async def test_nothing_is_merged_before_github_has_weighed_its_rules(rig, issue, pull, monkeypatch):
    monkeypatch.setattr(pull, "obstacle", lambda: ("unknown", ""))
    with pytest.raises(Retry, match="still working out"):
        await rig.perform(merging(issue, pull))
    assert not pull.merged


@pytest.mark.parametrize(("method", "outcome"), [("squash", "merged"), ("merge", "refused"), ("rebase", "refused")])
async def test_a_commit_message_cannot_close_the_ticket_before_the_last_merge(rig, repo, issue, pull, method, outcome):
    repo.merge_methods = {method}
    pull.push({"more": "x"}, message="Greet. Fixes #1")
    (answer,) = await rig.perform(merging(issue, pull, closes=False))
    assert answer.outcome == outcome and not issue.closed
    assert outcome == "merged" or f"reword {pull.head[:7]}" in answer.detail


@pytest.mark.parametrize(("closes", "outcome"), [(False, "refused"), (True, "enqueued")])
async def test_only_the_last_pull_request_is_enqueued_with_a_closing_commit(rig, repo, issue, pull, closes, outcome):
    repo.merge_queue = True
    pull.push({"more": "x"}, message="Greet. Fixes #1")
    (answer,) = await rig.perform(merging(issue, pull, closes))
    assert (answer.outcome, bool(pull.queued)) == (outcome, closes)
    assert closes or f"reword {pull.head[:7]}" in answer.detail
