"""Tokens, limits, outages and the doctor."""

import asyncio
import sys
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.contracts.github.rig import Rig
from tests.fakes.github import FakeGitHub, bare, contract, shapes
from tests.scratch import free_port, until
from the_loop.core.model import effects
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Origin
from the_loop.errors import LoopError
from the_loop.integrations.diagnose import diagnose, login
from the_loop.integrations.github.api import WRITE_LIMITS
from the_loop.integrations.shared import pace
from the_loop.integrations.shared.pace import Priority


@pytest.fixture
def wait(monkeypatch, github):
    """Lets time pass for GitHub and for the tracker's pauses."""
    clock = SimpleNamespace(passed=0, time=time.time, monotonic=lambda: time.monotonic() + clock.passed)
    monkeypatch.setattr(pace, "time", clock)

    def wait(seconds):
        clock.passed += seconds
        github.advance(seconds)

    return wait


async def say(rig, issue, text="hello"):
    await rig.perform(effects.PostComment(issue.ref, text))


@pytest.mark.parametrize(
    ("fault", "pause"),
    [
        ({"status": 403, "retry_after": 40}, 40),
        ({"status": 429}, 60),
        ({"status": 403, "message": "You have exceeded a secondary rate limit"}, 60),
        ({"status": 503, "retry_after": 120}, 120),
    ],
)
async def test_no_call_is_made_before_it_is_allowed(rig, github, issue, wait, fault, pause):
    await rig.poll()
    github.requests.clear()
    github.fail(times=1, **fault)
    failures = await asyncio.gather(*(say(rig, issue) for _ in range(5)), return_exceptions=True)
    assert all(pause - 20 < failure.after <= pause for failure in failures)
    await rig.poll()
    assert len(github.requests) == 1
    wait(pause)
    await say(rig, issue)
    assert len(issue.comments) == 1


@pytest.mark.parametrize("limit", ["retry-after", "quota"])
async def test_a_pause_that_github_asked_for_outlives_a_restart(rig, github, issue, wait, limit):
    await rig.poll()
    github.used = github.quota if limit == "quota" else 0
    github.fail(status=403, retry_after=900, times=int(limit == "retry-after"))
    with pytest.raises(Retry) as asked:
        await say(rig, issue)
    assert "Work waits until" in rig.inbox.problems.pop("github")  # A daemon clears these as it starts.
    github.requests.clear()
    await rig.restart()
    await rig.poll()
    assert "Work waits until" in rig.inbox.problems["github"]
    with pytest.raises(Retry, match="pause") as remembered:
        await say(rig, issue)
    assert github.requests == [] and 600 < remembered.value.after <= asked.value.after + 1
    wait(remembered.value.after)
    await say(rig, issue)
    assert (len(issue.comments), rig.inbox.problems) == (1, {})


async def test_a_restart_ends_the_backing_off_from_an_outage(rig, github, issue, wait):
    outage = github.fail()
    for _ in range(9):
        wait(30)
        with pytest.raises(Retry):
            await say(rig, issue)
    outage.end()
    await rig.restart()
    await say(rig, issue)
    assert len(issue.comments) == 1


async def test_writes_count_across_restarts_even_if_their_reply_never_came(rig, github, issue):
    github.validate = False
    for n in range(79):
        await say(rig, issue)
        if n % 20 == 0:
            await rig.restart()
    held = github.hold_reply("POST")
    killed = asyncio.create_task(say(rig, issue))
    await until(lambda: len(issue.comments) == 80)
    killed.cancel()
    held.end()
    await rig.restart()
    with pytest.raises(Retry, match="limit on writes"):
        await say(rig, issue)
    assert len(github.calls("POST")) == 80


@pytest.mark.parametrize(("clock_moved", "longest"), [(4000, 0), (-86_400, pace.LONGEST_PAUSE)])
def test_what_is_owed_lapses_in_time_and_a_clock_set_back_cannot_prolong_it(clock_moved, longest):
    then = int(time.time()) - clock_moved
    restarted = pace.Pace("GitHub", pace.RateState(writes=(then,) * 500, paused_until=then + 60))
    restarted.write_limits = WRITE_LIMITS
    assert max(restarted.wait(), restarted.write_wait(Priority.NEEDED)) <= longest


async def test_a_spent_quota_is_waited_out_without_asking(rig, github, issue, wait):
    await rig.poll()
    github.used = github.quota - 1
    await say(rig, issue)
    with pytest.raises(Retry, match="quota") as spent:
        await say(rig, issue)
    wait(spent.value.after)
    await say(rig, issue)
    assert len(issue.comments) == 2 and all(request.status != 403 for request in github.requests)


async def test_an_outage_backs_off_shows_in_status_and_clears(rig, github, issue, wait):
    outage, pauses = github.fail(), []
    for _ in range(9):
        with pytest.raises(Retry) as failure:
            await say(rig, issue)
        pauses.append(failure.value.after or 0)
        wait(pauses[-1])
    assert pauses[0] == 0 < pauses[2] < pauses[-1] <= 30
    assert "GitHub answers 500" in rig.inbox.problems["github"]
    outage.end()
    await say(rig, issue)
    assert (len(issue.comments), rig.inbox.problems) == (1, {})


@pytest.mark.parametrize("github", [{"limits": False}], indirect=True)
async def test_a_burst_does_not_wait_out_a_limit_that_the_server_may_not_have(rig, github, issue):
    github.validate = False
    await say(rig, issue)
    outcomes = await asyncio.gather(*(say(rig, issue) for _ in range(85)), return_exceptions=True)
    assert {outcome.after for outcome in outcomes if outcome} == {None}
    await say(rig, issue)


async def test_writes_that_a_pause_turns_back_leave_the_budget_alone(rig, github, issue, wait):
    await say(rig, issue)
    github.fail(status=403, retry_after=1, times=1)
    await asyncio.gather(*(say(rig, issue) for _ in range(100)), return_exceptions=True)
    wait(1)
    await say(rig, issue)
    assert len(issue.comments) == 2


async def test_a_problem_from_an_earlier_run_is_cleared(rig):
    rig.inbox.problems = {"github": "GitHub rejects the token."}
    await rig.poll()
    assert rig.inbox.problems == {}


async def test_an_unreachable_server_is_retried(github):
    rig = Rig(github, f"http://127.0.0.1:{free_port()}")
    with pytest.raises(Retry, match="cannot be reached"):
        await rig.perform(effects.ReadRepos("", ("octo/hello",)))
    await rig.trackers.aclose()


async def test_reactions_then_statuses_then_comments_give_way_as_writes_run_out(rig, github, issue):
    github.validate = False
    command = issue.comment("approve")
    react = effects.React(issue.ref, Origin("github", issue.ref, str(command.id)), "seen")
    for _ in range(45):
        await rig.perform(react)
    assert len(command.reactions) == 40
    with pytest.raises(Retry, match="limit on writes"):
        for n in range(21):
            await rig.perform(effects.ShowStatus(issue.ref, f"status {n}", ""))
    for _ in range(20):
        await say(rig, issue)
    with pytest.raises(Retry, match="limit on writes"):
        await say(rig, issue)
    assert len(github.calls("POST|PATCH")) == 80


@pytest.mark.parametrize("github", [{"limits": False}], indirect=True)
async def test_a_server_whose_limits_are_off_is_not_rationed(rig, github, issue):
    github.validate = False
    for _ in range(90):
        await say(rig, issue)
    assert len(issue.comments) == 90


@given(st.lists(st.tuples(st.integers(0, 90), st.integers(1, 100)), max_size=15))
def test_no_minute_or_hour_holds_more_writes_than_github_allows(bursts):
    clock, sent = SimpleNamespace(now=0, time=time.time, monotonic=lambda: clock.now), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pace, "time", clock)
        budget = pace.Pace("GitHub")
        budget.write_limits = WRITE_LIMITS
        for gap, size in bursts:
            clock.now += gap
            for _ in range(size):
                clock.now += budget.write_wait(Priority.NEEDED)
                budget.spend(Priority.NEEDED)
                sent.append(clock.now)
    for window, most in WRITE_LIMITS.items():
        assert all(later - earlier >= window for earlier, later in zip(sent, sent[most:], strict=False))


@pytest.mark.parametrize(
    ("spoil", "fix"),
    [
        (lambda github, repo, ok: github.expiries.update({github.token: 1e12 if ok else 0}), "gh auth login"),
        (lambda github, repo, ok: setattr(repo, "visible", ok), "give the token access"),
        (lambda github, repo, ok: setattr(repo, "writable", ok), "write access"),
    ],
)
async def test_lost_access_is_reported_with_its_fix_and_nothing_is_dropped(rig, github, repo, issue, wait, spoil, fix):
    await rig.perform(effects.PostComment(issue.ref, "one", "gate"))
    spoil(github, repo, False)
    with pytest.raises(Retry, match=fix):
        await rig.perform(effects.PostComment(issue.ref, "two", "gate"))
    assert fix in str(rig.inbox.problems) and github.token not in str(rig.inbox.problems)
    spoil(github, repo, True)
    await rig.perform(effects.PostComment(issue.ref, "two", "gate"))
    assert ([comment.text for comment in issue.comments], rig.inbox.problems) == (["two"], {})


async def test_the_token_follows_no_redirect_to_another_host(rig, github, repo, issue, tmp_path):
    async with FakeGitHub(tmp_path / "elsewhere") as elsewhere:
        repo.rename("octo/greeting")
        github.origin = elsewhere.origin  # Its redirects now point there.
        with pytest.raises(Refused, match="gets no token"):
            await say(rig, issue)
        assert elsewhere.requests == []


async def test_without_gh_token_the_gh_command_is_asked_for_this_host(rig, github, issue, tmp_path):
    rig.environ.clear()
    with pytest.raises(Retry, match="no GitHub token"):
        await say(rig, issue)
    gh = tmp_path / "gh"
    gh.write_text(f'#!/bin/sh\n[ "$*" = "auth token --hostname {github.origin[7:]}" ] && echo {github.token}\n')
    gh.chmod(0o755)
    rig.environ["PATH"] = str(tmp_path)
    await say(rig, issue)
    assert github.token in rig.trackers.secrets()


@pytest.mark.parametrize("github", [{"git_over_http": True}], indirect=True)
async def test_comments_and_git_go_on_after_an_apps_token_expires(rig, github, repo, issue, wait):
    async def can_fetch(token):
        url = repo.clone_url.replace("//", f"//x-access-token:{token}@")
        quiet = {"stdout": asyncio.subprocess.DEVNULL, "stderr": asyncio.subprocess.DEVNULL}
        return await (await asyncio.create_subprocess_exec("git", "ls-remote", url, env=bare.ENV, **quiet)).wait() == 0

    rig.configure(github={"apiUrl": github.url, "app": github.create_app()})
    await say(rig, issue)
    first = await rig.trackers.git_token("octo/hello")
    wait(3000)
    await say(rig, issue)
    wait(400)
    await rig.poll()
    second = await rig.trackers.git_token("octo/hello")
    wait(300)
    assert (await can_fetch(first), await can_fetch(second)) == (False, True)
    del github.tokens[second]  # Revoked early.
    await say(rig, issue)
    assert [comment.author for comment in issue.comments] == ["the-loop[bot]"] * 3
    assert {second, await rig.trackers.git_token("octo/hello")} <= set(rig.trackers.secrets())
    github.advance(-3700)
    assert await login("github", rig.settings, {}) == "the-loop[bot]"


async def test_an_unusable_app_key_names_itself(rig, github, tmp_path):
    (tmp_path / "key.pem").write_text("not a key")
    rig.configure(github={"apiUrl": github.url, "app": {"id": 1, "privateKeyPath": str(tmp_path / "key.pem")}})
    with pytest.raises(LoopError, match=r"key\.pem cannot be used"):
        await login("github", rig.settings, {})


async def test_the_doctor_names_what_a_fine_grained_token_may_not_write(rig, github):
    github.tokens[token := "github_pat_madeup"] = github.login
    github.fail("POST .*/(refs|issues)$", 403)
    github.fail("POST .*/pulls$", 422)
    rows = await diagnose("github", rig.settings, {"GH_TOKEN": token})
    assert rows[1] == ("octo/hello", False, "Give the token write permission for: Contents, Issues.")
    assert [request.body for request in github.calls("POST")] == [{}] * 3


async def test_the_doctor_names_the_upstream_of_a_fork_with_issues_off(rig, github, monkeypatch):
    upstream, shape = github.create_repo("acme/hello"), shapes.repository
    monkeypatch.setattr(
        shapes, "repository", lambda repo: shape(repo) | {"has_issues": False, "parent": shape(upstream)}
    )
    assert "init --repository acme/hello" in (await diagnose("github", rig.settings, rig.environ))[1][2]


@pytest.mark.parametrize(("scopes", "ok"), [("", False), ("read:org, repo:status", False), ("gist, repo", True)])
async def test_the_doctor_reads_a_classic_tokens_scopes(rig, github, scopes, ok):
    github.more_headers["X-OAuth-Scopes"] = scopes
    assert (await diagnose("github", rig.settings, rig.environ))[1][1] == ok


async def test_the_doctor_passes_a_good_set_up_and_writes_nothing(rig, github):
    github.webhooks.connect("https://loop.example/gh-webhook", "secret")
    rig.configure(webhooks={"ghWebhook": {"enabled": True}})
    rows = await diagnose("github", rig.settings, {**rig.environ, "THE_LOOP_GH_WEBHOOK_SECRET": "secret"})
    assert rows[0] == ("GitHub login", True, "loop-bot") and [ok for _, ok, _ in rows] == [True] * 6
    assert {request.method for request in github.requests} == {"GET"}


async def test_the_doctor_gives_a_fix_for_each_failure(rig, github, repo):
    repo.writable = False
    github.fail("/check-runs|/actions", 403)
    rig.configure(repositories=["octo/hello", "octo/missing"], webhooks={"ghWebhook": {"enabled": True}})
    failed = {what: fix for what, ok, fix in await diagnose("github", rig.settings, rig.environ) if not ok}
    assert list(failed) == ["octo/hello", "octo/hello checks", "octo/hello webhook", "octo/missing", "GitHub webhooks"]
    assert "write access" in failed["octo/hello"] and "Actions" in failed["octo/hello checks"]
    assert "gh auth login" in (await diagnose("github", rig.settings, {"GH_TOKEN": "wrong"}))[0][2]


async def test_nothing_heavy_is_imported_before_it_is_needed():
    heavy = "{'httpx', 'jwt', 'cryptography'}"
    code = f"import sys, the_loop.integrations.github.adapter; sys.exit(bool({heavy} & set(sys.modules)))"
    assert await (await asyncio.create_subprocess_exec(sys.executable, "-c", code)).wait() == 0


@pytest.mark.slow
def test_the_contract_notices_a_wrong_request_and_a_wrong_reply():
    labels = "/repos/{owner}/{repo}/issues/{issue_number}/labels"
    assert list(contract.judge_request("GET", "/repos/{owner}/{repo}/issues", {"sort": "newest"}, None))
    assert list(contract.judge_request("PUT", "/repos/{owner}/{repo}/pulls/{pull_number}/merge", {}, {"head": "x"}))
    assert list(contract.judge_reply("GET", labels, 200, [{**shapes.label("bug"), "id": "one"}]))
    assert contract.judge_query("{ viewer { nickname } }")
