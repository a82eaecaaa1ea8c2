"""Statuses, Actions and what a protected branch asks for."""

import pytest

from tests.contracts.gitea.rig import only
from tests.gitea.runner import WORKFLOW, Runner
from tests.scratch import until
from the_loop.core.model import effects
from the_loop.core.model.events import PullTouched
from the_loop.core.model.values import OpenCheck

pytestmark = pytest.mark.gitea


async def test_the_latest_status_of_each_name_counts_and_ours_never_does(rig, pull):
    rig.listen()
    await rig.perform(effects.SetGateStatus(pull.ref, pull.head, False, "Waiting for review"))
    assert (await rig.read(pull)).checks == "none" and not only(await rig.deliver(), PullTouched)
    assert pull.repo.result_of(pull.head, "the-loop/gates") == "pending"
    for state, checks in [("pending",) * 2, ("error", "failed"), ("warning", "green"), ("skipped", "green")]:
        pull.set_status("ci", state)
        assert (await rig.read(pull)).checks == checks and only(await rig.deliver(), PullTouched)


async def test_a_failure_behind_fifty_successes_is_seen(rig, repo, pull):
    head = pull.head
    repo.set_status(head, "first", "failure", "It broke.")
    for number in range(50):
        repo.set_status(head, f"job {number}")
    assert repo.call("GET", f"/commits/{head}/status?limit=50")["state"] == "success"
    assert [(one.name, one.log_tail) for one in (await rig.read(pull)).failed] == [("first", "It broke.")]


async def test_required_checks_are_patterns(rig, repo, pull):
    repo.required_checks = ["ci/*", "lint", "the-loop/*"]
    assert [one.name for one in (await rig.read(pull)).unfinished] == ["ci/*", "lint"]
    pull.set_status("ci/test", "failure")
    pull.set_status("coverage", "failure")
    seen = await rig.read(pull)
    assert seen.unfinished == (OpenCheck("lint", "missing", required=True),)
    assert {one.name: one.required for one in seen.failed} == {"ci/test": True, "coverage": False}


async def test_a_check_that_merged_pull_requests_got_is_waited_for(rig, repo, pull):
    earlier = repo.open_pull("earlier")
    earlier.set_status("slow")
    earlier.merge()
    assert (await rig.read(pull)).unfinished == (OpenCheck("slow", "missing"),)


async def test_a_green_job_does_not_hide_its_red_twin(rig, repo):
    repo.push("work", {".gitea/workflows/ci.yml": WORKFLOW.format(events="[push, pull_request]")})
    pull, runner = repo.open_pull("work"), Runner(repo)

    async def both_wait():
        return len((await rig.read(pull)).unfinished) == 2

    await until(both_wait)
    await runner.run_job("failure")
    await runner.run_job("success")
    seen = await rig.read(pull)
    assert seen.checks == "failed" and len(seen.failed) == 1 and not seen.unfinished


@pytest.mark.parametrize("way", ["as the owner", "by webhook", "in public", None])
async def test_a_jobs_log_is_read_in_whichever_way_is_open(rig, gitea, repo, way):
    if way == "as the owner":
        rig.environ["GITEA_TOKEN"] = gitea.server.token("octocat")
    repo.configure(private=way != "in public")
    rig.listen()
    repo.push("work", {".gitea/workflows/ci.yml": WORKFLOW.format(events="pull_request")})
    pull = repo.open_pull("work")
    await Runner(repo).run_job("failure", "collecting\n\x1b[31massert 1 == 2\x1b[0m")
    if way == "by webhook":
        await rig.deliver()
    [failed] = (await rig.read(pull)).failed
    assert failed.url == f"{repo.web}/actions/runs/1/jobs/0"
    assert failed.log_tail == "collecting\nassert 1 == 2" if way else failed.log_tail.startswith("Failing after")
