"""What the daemon posts, labels, opens and closes."""

import asyncio

import pytest

from tests.contracts.gitea.rig import Rig, only
from the_loop.core.model import effects
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Actor

pytestmark = pytest.mark.gitea


async def test_a_phases_label_is_made_once_and_replaces_only_our_own(rig, repo, issue):
    other = repo.open_issue()
    issue.label("bug")
    for phase in ("work", "review"):
        await asyncio.gather(*(rig.perform(effects.ShowStatus(one.ref, "", phase)) for one in (issue, other)))
    assert issue.labels == ["bug", "loop:review"] and other.labels == ["loop:review"]
    assert [label["name"] for label in repo.call("GET", "/labels")] == ["bug", "loop:review", "loop:work"]


async def test_reactions_may_repeat_and_reach_inline_comments(rig, pull):
    written = [pull.comment_on_line("Here."), pull.comment("Hello.")]
    for said in only(await rig.poll(), CommentReceived) * 2:
        await rig.perform(effects.React(pull.ref, said.origin, "seen"))
    assert [one.reactions for one in written] == [[("loop-bot", "eyes")]] * 2


async def test_a_reply_goes_on_its_line_once_or_else_on_the_page(rig, pull):
    remark = pull.comment_on_line("Why the comma?")
    for repeated in (False, True):
        await rig.perform(effects.PostComment(pull.ref, "For a pause.", thread=str(remark.id)), "same", repeated)
    assert [(one.path, one.line, one.text) for one in pull.inline_comments[1:]] == [("README.md", 1, "For a pause.")]
    assert [one.text for one in only(await rig.poll(), CommentReceived)] == ["Why the comma?"]
    remark.delete()
    await rig.perform(effects.PostComment(pull.ref, "Too late.", thread=str(remark.id)))
    assert [one.text for one in pull.comments] == ["Too late."]


async def test_a_reply_never_submits_the_review_that_its_accounts_owner_is_drafting(rig, gitea, pull):
    remark = pull.comment_on_line("Why the comma?")
    pull.draft_on_page("Not ready to say this.", by=gitea.login)
    await rig.perform(effects.PostComment(pull.ref, "For a pause.", thread=str(remark.id)))
    assert [one.text for one in pull.comments] == ["For a pause."]
    assert "Not ready to say this." not in [one.text for one in await rig.adapter.comments(pull.ref, "inline")]


async def test_a_draft_is_a_title_and_the_agents_own_wip_makes_none(rig, repo, issue):
    repo.push("loop/issue-1", {"a.txt": "a\n"})
    draft = await rig.open_pull(issue, "loop/issue-1", "Greet", draft=True)
    assert (draft.draft, draft.title, draft.mergeable, repo.pulls[0].title) == (True, "Greet", "blocked", "WIP: Greet")
    assert (await rig.open_pull(issue, "loop/issue-1", "Greet all", draft=True)).draft and repo.pulls[0].draft
    ready = await rig.open_pull(issue, "loop/issue-1", "[wip] Greet everyone")
    assert not ready.draft and [(one.title, one.draft) for one in repo.pulls] == [("Greet everyone", False)]


async def test_the_open_pull_request_of_a_branch_is_neither_a_closed_one_nor_a_forks(rig, repo, issue, pull):
    pull.close()
    fork = repo.fork(repo.admit("stranger", "read"))
    theirs = repo.open_pull("loop/issue-1", by="stranger", fork=fork)
    opened = [await rig.open_pull(issue, "loop/issue-1") for _ in range(2)]
    assert opened[0].ref == opened[1].ref == repo.pulls[2].ref and (await rig.read(theirs)).fork


async def test_a_ticket_that_depends_on_an_open_one_is_not_closed_and_says_why(rig, repo, issue):
    issue.block_by(blocker := repo.open_issue())
    with pytest.raises(Refused, match="depends on"):
        await rig.perform(effects.CloseTicket(issue.ref))
    blocker.close()
    assert (await rig.perform(effects.CloseTicket(issue.ref)))[0].actor == "loop-bot" and issue.closed


async def test_people_who_were_given_access_count_as_writers(rig, gitea, repo, issue):
    """A writer is refused others' rights, and is told that its own, which come from a team, are `none`."""
    for login in ("hubot", "stranger"):
        gitea.server.token(login)
    asked = [effects.ReadAccess(issue.ref, Actor("gitea", login)) for login in ("octocat", "Hubot", "stranger", "")]
    assert [(await rig.perform(effect))[0].can_write for effect in asked] == [True, True, False, True]


async def test_git_goes_to_the_configured_address_and_not_to_the_servers_public_one(gitea, repo):
    inside = gitea.url.replace("127.0.0.1", "localhost")
    rig = Rig(inside, gitea.token)
    described = await rig.trackers.describe("gitea:octo/hello")
    await rig.trackers.aclose()
    assert (described.url, described.web) == (f"{inside}/octo/hello.git", repo.web)
