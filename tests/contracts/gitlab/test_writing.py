"""What is written on GitLab, and how a merge request is judged and merged."""

import pytest
from msgspec.structs import replace

from the_loop.core.model import effects
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Branch

pytestmark = pytest.mark.slow

ACTIONS = "/merge\nText\n/\rclose\r\n```\n/approve\n```\n/LABEL ~x"


async def read(site, pull):
    return (await site.perform(effects.ReadPull(pull.ref)))[0].pull


async def try_merge(site, issue, pull, closes=True, **more):
    branch = Branch(site.repo.name, pull.branch, pull.branch, pull.head)
    return (await site.perform(effects.Merge(pull.ref, site.repo, branch, "Greet", issue.ref, closes, **more)))[0]


async def test_nothing_that_we_write_runs_as_a_quick_action(site, repo, proposal):
    issue, pull, page = proposal
    page.comment_on_line("Why?")
    (said,) = await site.poll(CommentReceived)
    await site.perform(effects.PostComment(pull.ref, ACTIONS, thread=said.origin.thread))
    for text in (ACTIONS, f"{ACTIONS}\n/close"):
        await site.perform(effects.PostComment(pull.ref, text, "tag"))
    await site.perform(replace(site.opening, body=ACTIONS))
    await site.perform(effects.OpenTicket(issue.ref, "Greet", ACTIONS, said))
    assert repo.quick_actions == [] and "\\/merge" in page.body
    page.comment(ACTIONS)
    assert len(repo.quick_actions) == 4


async def test_a_repeated_reaction_and_a_second_merge_request_are_told_from_failures(site, proposal):
    issue, pull, _ = proposal
    note = issue.comment("Hello")
    (said,) = await site.poll(CommentReceived)
    for _ in range(2):
        await site.perform(effects.React(issue.ref, said.origin, "seen"))
    assert note.reactions == [("loop-bot", "eyes")]
    with pytest.raises(Refused, match="already exists for this source branch: !1"):
        await site.adapter.create_pull(site.tracker.to.projects.of(pull.ref), pull.branch, "main", "Again", "", False)


async def test_offering_a_draft_makes_it_ready_and_keeps_its_reviewers(site, proposal):
    _, pull, page = proposal
    page.draft, page.reviewers = True, ["octocat"]
    await site.perform(effects.OfferPull(pull.ref, ("hubot",)))
    assert (page.draft, page.title, page.reviewers) == (False, "Greet", ["octocat", "hubot"])


async def test_our_gate_neither_holds_up_a_pipeline_nor_passes_for_one(site, repo, proposal):
    issue, pull, _ = proposal
    repo.required_checks = ["any"]
    for passed in (False, False, True):
        await site.perform(effects.SetGateStatus(pull.ref, pull.head, passed, "Gates."))
    assert repo.pipelines == [] and (await read(site, pull)).checks == "pending"
    assert "only after a pipeline has passed" in (await try_merge(site, issue, pull)).detail


async def test_a_failed_job_comes_with_its_log_and_optional_jobs_hold_nothing(site, repo, proposal):
    _, pull, _ = proposal
    for name, status in (("lint", "failed"), ("preview", "manual")):
        repo.set_job(pull.head, name, status, allow_failure=True)
    assert (await read(site, pull)).checks == "green"
    repo.set_job(pull.head, "deploy", "manual")
    assert [(one.name, one.state) for one in (await read(site, pull)).unfinished] == [("deploy", "needs-person")]
    log = "section_start:1:step_script\r\x1b[0K\x1b[31mboom\x1b[0m\nsection_start:2:cleanup_file_variables\rCleaning"
    below = repo.set_job("c" * 40, "unit", "failed", log).pipeline
    repo.set_job(pull.head, "child", "failed", downstream=below)
    assert [(one.name, one.log_tail) for one in (await read(site, pull)).failed] == [("child", "boom")]


async def test_a_pipeline_that_fails_without_a_job_says_why(site, repo, proposal):
    repo.start_pipeline(proposal[1].head, errors="jobs:test config is invalid")
    assert [one.log_tail for one in (await read(site, proposal[1])).failed] == ["jobs:test config is invalid"]


async def test_a_merged_results_pipeline_counts_for_its_own_head_and_no_status_displaces_it(site, repo, proposal):
    _, pull, page = proposal
    page.run_on_merged_result("test", "success")
    assert (await read(site, pull)).checks == "green"
    page.push({"more.txt": "untested\n"})
    assert (await read(site, pull)).checks != "green"
    page.run_on_merged_result("test", "failed")
    page.set_status("scanner")
    assert [one.name for one in (await read(site, pull)).failed] == ["test"]


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        *((status, "wait") for status in ("checking", "preparing", "approvals_syncing", "ci_still_running")),
        *((status, "refused") for status in ("not_approved", "discussions_not_resolved", "something_new")),
        ("need_rebase", "behind"),
    ],
)
async def test_a_405_is_explained_by_the_merge_status(site, proposal, status, outcome):
    issue, pull, page = proposal
    page.status = status
    assert (await try_merge(site, issue, pull)).outcome == outcome and not page.merged


async def test_a_401_to_a_merge_is_no_dead_token_but_a_dead_token_is_waited_for(site, gitlab, repo, proposal):
    issue, pull, _ = proposal
    repo.access[gitlab.login] = "write"
    assert "may not merge into main" in (await try_merge(site, issue, pull)).detail and not site.inbox.problems
    gitlab.tokens.clear()
    with pytest.raises(Retry, match="rejects GITLAB_TOKEN"):
        await try_merge(site, issue, pull)


async def test_the_method_is_one_that_the_project_allows(site, repo, proposal):
    issue, pull, page = proposal
    repo.merge_methods = {"merge"}
    assert "mergeMethod" in (await try_merge(site, issue, pull, method="squash")).detail
    assert (await try_merge(site, issue, pull)).outcome == "merged" and page.merge_method == "merge"


async def test_a_keyword_in_a_list_in_a_squashed_commit_would_close_the_ticket_early(site, proposal):
    issue, pull, page = proposal
    head = page.push({"more.txt": "more\n"}, "Implementing #9, #8 and #1")
    answer = await try_merge(site, issue, replace(pull, head=head), closes=False)
    assert answer.outcome == "refused" and head[:7] in answer.detail


async def test_a_trains_pipeline_is_no_check_and_only_a_merged_state_is_a_merge(site, repo, proposal):
    issue, pull, page = proposal
    repo.merge_queue = True
    page.set_check()
    assert (await try_merge(site, issue, pull)).outcome == "enqueued"
    (seen,) = await site.perform(effects.ReadPull(pull.ref, enqueued=True))
    assert (seen.pull.state, seen.pull.checks, seen.pull.merge_queue) == ("open", "green", True)
    await site.perform(effects.LeaveQueue(pull.ref))
    assert (await site.perform(effects.ReadPull(pull.ref, enqueued=True)))[1].outcome == "dequeued"


async def test_a_429_stops_every_request_for_as_long_as_it_asks(site, gitlab):
    issue = site.ticket()
    gitlab.fail(status=429, times=1, retry_after=30)
    asked = len(gitlab.requests)
    for _ in range(2):
        with pytest.raises(Retry) as raised:
            await site.perform(effects.PostComment(issue.ref, "Hello"))
    assert 0 < raised.value.after <= 30 and len(gitlab.requests) == asked + 1


async def test_a_head_whose_pipeline_has_yet_to_start_is_waited_for(site, proposal):
    _, pull, page = proposal
    page.set_check()
    page.push({"more.txt": "untested\n"})
    assert (await read(site, pull)).checks == "pending"
