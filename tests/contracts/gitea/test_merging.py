"""Merging under Gitea's rules, and reading its refusals."""

import pytest

from tests.scratch import until
from the_loop.core.model import effects
from the_loop.integrations.gitea import pulls

pytestmark = pytest.mark.gitea


async def test_each_rule_is_named_and_none_is_bypassed_even_with_an_owners_token(rig, gitea, repo, issue, pull):
    rig.environ["GITEA_TOKEN"] = gitea.server.token("octocat")
    repo.push("main", {"other.txt": "meanwhile\n"})
    pull.review("changes_requested", "No.", by="hubot")
    for rule, value, outcome, words in [
        ("required_approvals", 1, "refused", "a comment is not one"),
        ("block_on_rejected_reviews", True, "refused", "requested changes"),
        ("enable_status_check", True, "refused", "status checks"),
        ("enable_merge_whitelist", True, "refused", "not allowed to merge"),
        ("require_signed_commits", True, "refused", "sign"),
        ("block_on_outdated_branch", True, "behind", "behind"),
    ]:
        repo.protect(**{rule: value})
        answer = await rig.merge(issue, pull)
        assert (answer.outcome, words in answer.detail.lower()) == (outcome, True), answer
        repo.protect(**{rule: type(value)()})
    assert (await rig.merge(issue, pull)).outcome == "merged" and issue.closed


async def test_only_the_approved_head_is_merged_and_only_onto_the_tested_base(rig, repo, issue, pull):
    approved, tested = pull.head, repo.git.tip("main")
    pull.push({"more.txt": "more\n"})
    assert (await rig.merge(issue, pull, head=approved)).outcome == "head-moved"
    moved = repo.push("main", {"other.txt": "meanwhile\n"})
    assert (await rig.merge(issue, pull, base=tested)).outcome == "base-moved" and not pull.merged
    assert (await rig.merge(issue, pull, base=moved)).outcome == "merged"


async def test_a_merged_pull_request_keeps_its_head_and_branch_whatever_becomes_of_the_branch(rig, repo, issue, pull):
    merged = pull.head
    await rig.merge(issue, pull)
    late = repo.push(pull.branch, {"late.txt": "late\n"})
    assert repo.call("GET", f"/pulls/{pull.number}")["head"]["sha"] == late
    assert (await rig.read(pull)).head == merged and (await rig.merge(issue, pull, head=merged)).outcome == "merged"
    repo.call("DELETE", f"/branches/{pull.branch}")
    seen = await rig.read(pull)
    assert (seen.state, seen.branch, seen.head, seen.fork) == ("merged", "loop/issue-1", merged, False)


async def test_what_stays_unmergeable_is_a_conflict_and_a_check_in_progress_is_none(
    rig, repo, issue, pull, monkeypatch
):
    pull.push({"more.txt": "more\n"})
    assert {(await rig.read(pull)).mergeable for _ in range(5)} <= {"clean", "unknown"}
    repo.push("main", {"README.md": "quite different\n"})
    await until(lambda: not repo.call("GET", f"/pulls/{pull.number}")["mergeable"])
    monkeypatch.setattr(pulls, "CHECKING_SECONDS", 3600)
    assert (await rig.merge(issue, pull, patient=False)).outcome == "wait"
    monkeypatch.setattr(pulls, "CHECKING_SECONDS", 1)
    assert (await rig.merge(issue, pull)).outcome == (await rig.read(pull)).mergeable == "conflicts"


async def test_a_draft_a_dependency_and_a_close_are_each_refused_in_words(rig, repo, issue, pull):
    pull.edit(title="WIP: Greet")
    assert "in progress" in (await rig.merge(issue, pull)).detail.lower()
    pull.mark_ready()
    pull.block_by(blocker := repo.open_issue())
    answer = await rig.merge(issue, pull)
    assert answer.outcome == "refused" and blocker.url in answer.detail
    blocker.close()
    pull.close()
    assert (await rig.merge(issue, pull)).outcome == "refused" and not pull.merged


async def test_the_method_is_one_that_the_repository_allows(rig, repo, issue, pull):
    repo.merge_methods = set()
    repo.configure(allow_fast_forward_only_merge=True, default_delete_branch_after_merge=True)
    assert "mergeMethod" in (await rig.merge(issue, pull, method="squash")).detail
    other, head = repo.open_pull("other"), pull.head
    assert (await rig.merge(issue, pull)).outcome == "merged"
    assert repo.git.tip("main") == head and not repo.git.tip(pull.branch)
    assert (await rig.merge(issue, other)).outcome == "behind"


async def test_a_squash_keeps_reasons_trailers_and_authors(rig, repo, issue, pull):
    pull.push(
        {"a.txt": "a\n"}, "Drop the old call\n\nIt lied.\n\nBREAKING CHANGE: no hi()\n\nSigned-off-by: A <a@a.test>"
    )
    await rig.merge(issue, pull)
    assert repo.git.run("log", "-1", "--format=%B", "main") == (
        "Greet (#2)\n\n* Greet the world\n\n* Drop the old call\n\nIt lied.\n\nBREAKING CHANGE: no hi()\n\n"
        "Closes #1\n\nSigned-off-by: A <a@a.test>\nCo-authored-by: Test <test@example.test>"
    )


async def test_a_squash_follows_the_repositorys_template(rig, repo, issue, pull):
    template = "${PullRequestTitle} [${PullRequestIndex}]\n\n${PullRequestDescription}\n\n${ReviewedOn}\n${Unknown}"
    repo.push("main", {".gitea/default_merge_message/SQUASH_TEMPLATE.md": template})
    await rig.merge(issue, pull)
    assert repo.git.run("log", "-1", "--format=%B", "main") == (
        f"Greet [2]\n\nAs asked.\n\nCloses #1\n\nReviewed-on: {pull.url}\nCo-authored-by: Test <test@example.test>"
    )


async def test_no_comment_closes_the_ticket_before_its_last_pull_request(rig, issue, pull):
    """Gitea obeys a keyword in a comment as it does one in the description."""
    await rig.perform(effects.SetClosing(pull.ref, issue.ref, closes=False))
    await rig.perform(effects.PostComment(pull.ref, "This fixes #1 in part."))
    theirs = pull.comment("Closes #1, I think.")
    answer = await rig.merge(issue, pull, closes=False)
    assert answer.outcome == "refused" and theirs.url in answer.detail
    theirs.edit("Part of #1.")
    assert (await rig.merge(issue, pull, closes=False)).outcome == "merged" and not issue.closed


async def test_a_keyword_closes_the_ticket_from_any_base(rig, repo, issue, pull):
    repo.push("release", {"other.txt": "meanwhile\n"})
    pull.base = "release"
    assert (await rig.read(pull)).base == "release"
    assert (await rig.merge(issue, pull)).outcome == "merged" and issue.closed


@pytest.mark.parametrize("may_mark", [False, True])
async def test_a_merge_that_gitea_made_and_never_recorded_is_not_made_again(rig, repo, issue, pull, may_mark):
    repo.configure(allow_manual_merge=may_mark)
    changed = repo.git.run("diff", "--name-only", f"main...{pull.head}").split()
    landed = repo.push("main", {name: repo.file(name, pull.head) for name in changed}, f"Greet (#{pull.number})")
    for _ in range(2):
        assert (await rig.merge(issue, pull, base=landed, in_base=True)).outcome == "merged"
    assert repo.git.tip("main") == landed and pull.closed and (await rig.read(pull)).state == "merged"
    assert pull.merged if may_mark else pull.body.count(f"Merged as {landed}") == 1
