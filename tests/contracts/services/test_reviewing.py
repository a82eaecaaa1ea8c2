"""An agent's part in a review, on every forge."""

import re
from types import SimpleNamespace

import pytest

from tests.gitea.runner import WORKFLOW, Runner
from tests.scratch import until
from the_loop.core.model import effects
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.ports import Refused, Retry
from the_loop.integrations.gitea.api import Api
from the_loop.integrations.shared import markup

OLD = "".join(f"line {number}\n" for number in range(1, 41))
REVIEW = """\
Two things must change.

### `my list é.txt:5-6` Off by one
It skips a row.
/merge

### `my list é.txt:8` Unchanged, but shown
approve

### `my list é.txt:20` Far from the diff
Still worth saying.

### gone.txt:1 No such file
Also worth saying."""


async def changed_list(forge):
    forge.people.push("main", {"my list é.txt": OLD})
    pull = await forge.propose(forge.ticket())
    page = forge.people.pulls[-1]
    head = page.push({"my list é.txt": OLD.replace("line 5\nline 6\n", "five\nsix\n")})

    async def noticed():
        return (await forge.perform(effects.ReadPull(pull.ref)))[0].pull.head == head

    await until(noticed)
    return pull, page, head


def summaries(forge, page):
    return [one.text for one in (*page.comments, *page.reviews) if "Two things" in one.text]


async def test_a_review_is_posted_once_with_its_findings_on_their_lines_and_is_nobodys_word(forge):
    pull, page, head = await changed_list(forge)
    for repeated in (False, True):
        await forge.perform(effects.PostReview(pull.ref, REVIEW, head), "review", repeated)
    (summary,) = summaries(forge, page)
    assert "Still worth saying." in summary and "Also worth saying." in summary and "skips a row" not in summary
    found = await forge.trackers.of(forge.service).to.service.comments(pull.ref, "inline")
    assert [(one.inline.path, one.inline.line) for one in found] == [("my list é.txt", 6), ("my list é.txt", 8)]
    assert "It skips a row." in found[0].text and not getattr(forge.people, "quick_actions", ())
    assert [one.state for one in page.reviews] in (["COMMENTED"], ["COMMENT"], [])
    assert await forge.poll(CommentReceived) == []


async def test_no_finding_on_an_old_commit_is_lost(forge):
    await post_review_through(forge, "an old commit")


@pytest.mark.parametrize("trouble", ["a refusal", "a lost reply"])
async def test_no_finding_is_lost_or_doubled_when_the_forge_fails(faked_forge, trouble):
    await post_review_through(faked_forge, trouble)


async def post_review_through(forge, trouble):
    pull, page, head = await changed_list(forge)
    effect = effects.PostReview(pull.ref, REVIEW, pull.head if trouble == "an old commit" else head)
    posting = r"POST .*/(reviews|discussions)$"
    if trouble == "a refusal":
        forge.people.github.fail(posting, 422)
    if trouble == "a lost reply":
        forge.people.github.lose_reply(posting)
        with pytest.raises(Retry):
            await forge.perform(effect, "review")
        await forge.restart()
    await forge.perform(effect, "review", repeated=True)
    (summary,) = summaries(forge, page)
    everything = "\n".join([summary, *(one.text for one in forge.people.inline_comments.values())])
    assert everything.count("It skips a row.") == everything.count("Still worth saying.") == 1
    assert ("no longer the latest commit" in summary) == (trouble == "an old commit")


async def test_a_thread_is_resolved_only_when_its_last_word_is_ours_and_only_once(forge):
    pull = await forge.propose(forge.ticket())
    page = forge.people.pulls[-1]
    page.review("changes_requested", "No.", by="hubot")
    first = page.comment_on_line("Why?", "greeting.txt", by="hubot")
    (thread,) = (said.origin.thread for said in await forge.poll(CommentReceived) if said.inline)

    async def resolve(heard=(thread,), before=()):
        return (await forge.perform(effects.MarkResolved(pull.ref, "asked", thread, heard, before)))[0]

    with pytest.raises(Refused, match="Answer it first"):
        await resolve()
    await forge.perform(effects.PostComment(pull.ref, "Fixed.", thread=thread))
    with pytest.raises(Refused, match="hubot wrote something there that you have not been given"):
        await resolve(heard=())
    if forge.service == "gitea":
        with pytest.raises(Refused, match=r"that takes Gitea 1\.26 or later"):
            await resolve()
        return
    handle = (await resolve()).handle
    assert first.resolved and (await resolve(before=(handle,))).handle == handle
    assert await forge.poll(CommentReceived) == []
    assert len((await forge.perform(effects.ReadPull(pull.ref)))[0].pull.objections) == 1
    first.resolved = False
    with pytest.raises(Refused, match="A person reopened it"):
        await resolve(before=(handle,))
    assert not first.resolved


async def test_an_edit_keeps_the_marker_the_closing_keyword_and_a_persons_title(forge):
    issue = forge.ticket()
    pull = await forge.propose(issue)

    async def edit(title, body, last_title):
        effect = effects.Reword(pull.ref, "asked", issue.ref, pull.branch, title, body, True, last_title)
        (done,) = await forge.perform(effect)
        return done, await forge.trackers.of(forge.service).to.forge.pull(pull.ref)

    marker = markup.marker_of((await edit(None, None, "Greet"))[1].text)
    for _ in range(2):
        done, shown = await edit("Greet warmly", "Fixes #1.\n```\nopen", "Greet")
    assert (shown.title, done.own_title, done.retitled) == ("Greet warmly", "Greet warmly", False)
    assert marker and shown.text == markup.marked("Refs #1.\n```\nopen\n```\n\nCloses #1", marker)
    forge.people.pulls[-1].edit(title="Mine", by="octocat")
    done, later = await edit("Greet coldly", None, "Greet warmly")
    assert (later.title, later.text, done.retitled) == ("Mine", shown.text, True)


async def test_the_forges_own_failed_jobs_are_run_again_once_and_other_checks_are_named(forge):
    pull = await forge.propose(forge.ticket())
    page = forge.people.pulls[-1]
    if forge.service == "gitea":
        page.push({".gitea/workflows/ci.yml": WORKFLOW.format(events="pull_request")})
        await Runner(forge.people).run_job("failure")
    else:
        page.set_check("test", "failure")
        page.set_check("lint", "failure")
    page.set_status("elsewhere", "failure")
    seen = (await forge.perform(effects.ReadPull(pull.ref)))[0].pull
    effect = effects.RequestRerun(pull.ref, "asked", seen.head, seen.failed)
    for repeated in (False, True):
        (done,) = await forge.perform(effect, repeated=repeated)
        assert "only the jobs of its own CI" in done.refused.pop("elsewhere")
        if forge.service == "gitea":
            assert not done.started and [*done.refused.values()] == ["that takes Gitea 1.26 or later"]
            return
        assert sorted(done.started) == ["lint", "test"] and not done.refused
    assert len(forge.people.github.calls("POST .*(rerun-failed-jobs|retry)")) == 1 + (forge.service == "gitlab")
    seen = (await forge.perform(effects.ReadPull(pull.ref)))[0].pull
    assert sorted(check.name for check in seen.unfinished) == ["lint", "test"]


async def test_a_token_that_may_not_rerun_is_refused_at_once(github_site, github):
    pull = await github_site.propose(github_site.ticket())
    github_site.people.pulls[-1].set_check("test", "failure")
    seen = (await github_site.perform(effects.ReadPull(pull.ref)))[0].pull
    github.fail("POST .*rerun", 403, message="Resource not accessible by personal access token")
    (done,) = await github_site.perform(effects.RequestRerun(pull.ref, "asked", seen.head, seen.failed))
    assert "write access to Actions" in done.refused["test"]


async def test_our_review_leaves_standing_the_objection_of_a_person_who_shares_the_account(forge):
    forge.people.push("idea", {"idea.txt": "one\n"})
    page = forge.people.open_pull("idea", by="hubot")
    page.review("changes_requested", "No.", by=await forge.trackers.of(forge.service).to.own_login())
    await forge.perform(effects.PostReview(page.ref, "Fine.\n\n- idea.txt:1 approve", page.head))
    assert len(forge.people.inline_comments) == 1
    assert len((await forge.perform(effects.ReadPull(page.ref)))[0].pull.objections) == 1


@pytest.mark.gitea
async def test_a_newer_gitea_is_asked_to_resolve_and_to_rerun_only_a_job_of_this_commit(gitea_site, monkeypatch):
    """The server is real but for the endpoints that came with 1.26."""
    site, asked, real = gitea_site, [], Api.call
    pull = await site.propose(site.ticket())

    async def call(api, project, method, path, *more, **named):
        if job := re.fullmatch(r"/actions/jobs/(\d+)", path):
            found = {"run_id": int(job[1]) // 10, "head_sha": pull.head if job[1] < "80" else "another"}
            return SimpleNamespace(ok=True, read=lambda shape: shape(**found))
        if path.endswith(("/resolve", "/rerun-failed-jobs")):
            asked.append(f"{method} {path}")
            return SimpleNamespace(ok=True, status=201)
        return await real(api, project, method, path, *more, **named)

    monkeypatch.setattr(Api, "call", call)
    thread = str(site.people.pulls[-1].comment_on_line("Why?", "greeting.txt").id)
    await site.perform(effects.PostComment(pull.ref, "Fixed.", thread=thread))
    await site.perform(effects.MarkResolved(pull.ref, "asked", thread, (thread,), ()))
    for job in (71, 72, 81):
        page = f"{site.people.web}/actions/runs/{job // 10}/jobs/{job}"
        site.people.call(
            "POST", f"/statuses/{pull.head}", {"state": "failure", "context": str(job), "target_url": page}
        )
    seen = (await site.perform(effects.ReadPull(pull.ref)))[0].pull
    (done,) = await site.perform(effects.RequestRerun(pull.ref, "asked", pull.head, seen.failed))
    assert (done.started, [*done.refused]) == (("71", "72"), ["81"])
    assert asked == [f"POST /pulls/comments/{thread}/resolve", "POST /actions/runs/7/rerun-failed-jobs"]
