"""The merged commit keeps its reasons, its trailers and its authors."""

import pytest

from tests.contracts.github.rig import merging
from the_loop.integrations.shared import markup

ANN, BOB = "Ann <ann@example.test>", "Bob <bob@example.test>"
FIRST = (
    f"Drop the flag\n\nNobody used it. Fixes #1\n\nBREAKING CHANGE: --old is gone,\nuse --new.\nSigned-off-by: {ANN}"
)
SECOND = f"Mend the docs\r\n\r\nSigned-off-by: {ANN}\r\nco-authored-by: A. <ANN@example.test>\r\nChange-Id: I1\r\n"
TRAILERS = f"Signed-off-by: {ANN}\nco-authored-by: A. <ANN@example.test>\nChange-Id: I1\nCo-authored-by: {BOB}"
BREAKING = "BREAKING CHANGE: --old is gone,\nuse --new."


def merged(repo, field="%B"):
    return repo.git.run("log", "-1", f"--format={field}", "main")


def opened(repo, body, *messages):
    for n, (message, author) in enumerate(zip(messages, (ANN, BOB), strict=False)):
        repo.push("work", {f"{n}.txt": "x"}, message, author=author)
    return repo.open_pull("work", body=markup.marked(f"{body}\n\nCloses #1", "a" * 20))


@pytest.mark.parametrize(
    ("setting", "prose"),
    [
        ("COMMIT_MESSAGES", "* Drop the flag\n\nNobody used it. Refs #1\n\n* Mend the docs\n\n"),
        ("PR_BODY", "It confused people.\n\n"),
        ("BLANK", ""),
    ],
)
async def test_a_squash_follows_the_setting_and_always_keeps_trailers(rig, repo, issue, setting, prose):
    repo.commit_settings = {"squash_merge_commit_message": setting, "squash_merge_commit_title": "COMMIT_OR_PR_TITLE"}
    await rig.perform(merging(issue, opened(repo, "It confused people.<!-- hidden -->", FIRST, SECOND)))
    assert merged(repo) == f"Greet (#2)\n\n{prose}{BREAKING}\n\nCloses #1\n\n{TRAILERS}"
    assert merged(repo, "%(trailers:only)") == TRAILERS


@pytest.mark.parametrize(
    ("setting", "start"), [("PR_TITLE", "Greet (#2)\n\nDrop the flag"), ("COMMIT_OR_PR_TITLE", "Drop the flag (#2)")]
)
async def test_a_lone_commit_may_give_the_title_and_closes_nothing_early(rig, repo, issue, setting, start):
    repo.commit_settings = {"squash_merge_commit_title": setting}
    pull = opened(repo, "", FIRST)
    pull.edit(body="Refs #1")
    await rig.perform(merging(issue, pull, closes=False))
    assert merged(repo).startswith(f"{start}\n\nNobody used it. Refs #1\n\n{BREAKING}\n\nRefs #1\n\n")
    assert not issue.closed


async def test_a_description_keeps_its_trailers_and_closes_nothing_else_from_the_commit(rig, repo, issue):
    repo.commit_settings = {"squash_merge_commit_message": "PR_BODY"}
    await rig.perform(merging(issue, opened(repo, f"`Fixes #7`\n\nReviewed-by: {BOB}", "Work"), title="Fixes #8"))
    assert merged(repo) == f"Refs #8 (#2)\n\n`Refs #7`\n\nCloses #1\n\nReviewed-by: {BOB}\nCo-authored-by: {ANN}"


async def test_a_strangers_edit_cannot_close_other_tickets_unnoticed(rig, github, repo, issue):
    other, pull = repo.open_issue(), repo.open_pull("work", by="stranger")
    github.advance(2)
    pull.edit(body="Fixes #1, fixes #2")
    (answer,) = await rig.perform(merging(issue, pull))
    assert (answer.outcome, other.closed) == ("refused", False) and "also close #2" in answer.detail
    pull.edit(body="Fixes #1 and fixes #2", by="octocat")
    assert (await rig.perform(merging(issue, pull)))[0].outcome == "merged"


async def test_a_long_message_loses_prose_and_nothing_else(rig, repo, issue):
    await rig.perform(merging(issue, opened(repo, "", FIRST.replace("Nobody", "word " * 20_000), SECOND)))
    assert len(merged(repo)) < 65_536 and merged(repo).endswith(f"rest.)\n\n{BREAKING}\n\nCloses #1\n\n{TRAILERS}")


@pytest.mark.parametrize(
    ("title", "body", "start"),
    [
        ("MERGE_MESSAGE", "PR_TITLE", "Merge pull request #2 from octo/work\n\nGreet"),
        ("PR_TITLE", "PR_BODY", "Greet (#2)\n\nWhy."),
    ],
)
async def test_a_merge_commit_follows_its_own_settings(rig, repo, issue, title, body, start):
    repo.commit_settings = {"merge_commit_title": title, "merge_commit_message": body}
    pull = opened(repo, "Why.", FIRST)
    await rig.perform(merging(issue, pull, method="merge"))
    assert (pull.merge_method, merged(repo)) == ("merge", f"{start}\n\nCloses #1")


@pytest.mark.parametrize("by_ruleset", [False, True])
async def test_a_method_that_is_not_allowed_is_refused_with_the_fix(rig, github, repo, issue, pull, by_ruleset):
    if by_ruleset:
        github.fail("PUT", 405, times=1, message="Rebase merges are not allowed on this repository.")
    else:
        repo.merge_methods = {"squash"}
    (answer,) = await rig.perform(merging(issue, pull, method="rebase"))
    assert (answer.outcome, pull.merged) == ("refused", False) and "change `mergeMethod`" in answer.detail
