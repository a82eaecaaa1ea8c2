import subprocess

import pytest

from tests.scratch import commit, environment, git, repository
from the_loop.core.model import effects
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.model.values import Branch, Repo
from the_loop.integrations.local.tracker import LocalTracker


class Project:
    """The user's repository, where `loop/1` edits a.txt and adds new.txt."""

    def __init__(self, root):
        self.env = environment(root / "home")
        self.tracker = LocalTracker(self.env)
        self.path = repository(root / "project", {"a.txt": "a\n", "b.txt": "b\n"})
        self.repo = Repo(str(self.path), str(self.path), "main")
        self.git("switch", "-c", "loop/1")
        self.head = commit(self.path, {"a.txt": "agent\n", "new.txt": "new\n"})
        self.git("switch", "main")
        self.branch = Branch(self.repo.name, "loop/1", "loop/1", self.head)

    def git(self, *arguments):
        return git(self.path, *arguments)

    async def do(self, effect):
        return await self.tracker.perform(effect, Attempt("key", "local:1"))

    async def merge(self, closes=False, **fields):
        branch = Branch(self.repo.name, "loop/1", "loop/1", self.head)
        return await self.do(effects.Merge("local:1@loop/1", self.repo, branch, "Fix it", "local:1", closes, **fields))

    def add_to_branch(self, files, message, author="Test <test@example.test>"):
        self.git("switch", "loop/1")
        commit(self.path, files, message)
        self.git("commit", "--amend", "--no-edit", f"--author={author}")
        self.head = self.git("rev-parse", "HEAD")
        self.git("switch", "main")

    def picture(self):
        files = {path.name: path.read_text() for path in self.path.glob("*.txt")}
        return files, self.git("show-ref", "--head"), self.git("ls-files", "--stage")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


async def test_talk_goes_nowhere_and_a_pull_request_is_a_branch(project):
    assert await project.do(effects.PostComment("local:1", "Hello")) == []
    assert await project.do(effects.ShowStatus("local:1", "Working", "loop:work")) == []
    assert (await project.do(effects.PostComment("local:1", "Hello", "gate")))[0].surface == "operator"
    assert (await project.do(effects.ReadChecklist("local:1", "phases")))[0].revisions == ()
    assert (await project.do(effects.CloseTicket("local:1")))[0].source == "daemon"
    (opened,) = await project.do(effects.OpenPull("local:1", "r", project.repo, project.branch, "Fix it", "", True))
    assert (opened.pull.ref, opened.pull.head, opened.pull.checks) == ("local:1@loop/1", project.head, "none")
    with pytest.raises(Refused, match="local ticket"):
        await project.do(effects.ReadRepos("local:1", ("octo/hello",)))


@pytest.mark.parametrize("base_moved", [False, True])
async def test_a_merge_keeps_unrelated_work_and_can_be_repeated(project, base_moved):
    if base_moved:
        commit(project.path, {"c.txt": "c\n"})
    (project.path / "b.txt").write_text("staged\n")
    project.git("add", "b.txt")
    (project.path / "b.txt").write_text("edited\n")
    answer, closed = await project.merge(closes=True)
    assert (answer.outcome, closed.ref) == ("merged", "local:1")
    assert project.git("rev-parse", "main^2" if base_moved else "main") == project.head
    assert project.git("status", "--porcelain") == "MM b.txt" and project.git("branch", "--list", "loop/1") == ""
    after = project.picture()
    assert await project.merge() == [answer] and project.picture() == after


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("echo mine > a.txt; git config merge.autoStash true", "a.txt"),
        ("echo mine > a.txt; git add a.txt", "a.txt"),
        ("rm a.txt", "a.txt"),
        ("echo mine > new.txt", "new.txt"),
        ("echo mine > new.txt; echo new.txt >> .git/info/exclude", "new.txt"),
        ("git merge --no-ff --no-commit loop/1", "merge is under way"),
        ("git rebase --root --exec false", "rebase is under way"),
    ],
)
async def test_a_merge_waits_rather_than_disturb_the_users_work(project, line, why):
    subprocess.run(line, shell=True, cwd=project.path, env=project.env, capture_output=True)
    before = project.picture()
    (answer,) = await project.merge(closes=True)
    assert answer.outcome == "wait" and why in answer.detail
    assert project.picture() == before


async def test_a_conflict_leaves_the_checkout_untouched(project):
    commit(project.path, {"a.txt": "user\n"})
    before = project.picture()
    (answer,) = await project.merge()
    assert (answer.outcome, project.picture()) == ("conflicts", before) and "a.txt" in answer.detail


async def test_only_the_approved_commit_is_merged(project):
    project.git("branch", "-f", "loop/1", project.git("commit-tree", "-p", "loop/1", "-m", "More", "loop/1^{tree}"))
    before = project.picture()
    assert ((await project.merge())[0].outcome, project.picture()) == ("head-moved", before)


@pytest.mark.parametrize("in_worktree", [False, True])
async def test_the_base_need_not_be_the_branch_that_is_checked_out(project, tmp_path, in_worktree):
    project.git("switch", "-c", "feature")
    if in_worktree:
        project.git("worktree", "add", tmp_path / "other", "main")
    assert (await project.merge())[0].outcome == "merged"
    assert project.git("rev-parse", "main") == project.head and not (project.path / "new.txt").exists()
    assert (tmp_path / "other/new.txt").exists() == in_worktree


async def test_a_branch_that_the_user_is_trying_out_is_not_deleted(project):
    project.git("switch", "loop/1")
    assert (await project.merge())[0].outcome == "merged"
    assert project.git("rev-parse", "HEAD", "main").split() == [project.head] * 2


async def test_no_hook_runs_because_the_merge_may_have_brought_it(project):
    hook = project.path / ".git/hooks/post-merge"
    hook.write_text("#!/bin/sh\ntouch canary\n")
    hook.chmod(0o755)
    assert (await project.merge())[0].outcome == "merged" and not (project.path / "canary").exists()


@pytest.mark.parametrize(
    ("commands", "merged"),
    [
        (["merge loop/1"], True),
        (["merge --squash loop/1", "commit -m Squash", "branch -D loop/1"], True),
        (["branch -D loop/1"], False),
    ],
)
async def test_a_branch_that_a_person_merges_or_deletes_is_found_closed(project, commands, merged):
    find = effects.FindMerge("local:1@loop/1", project.repo, project.branch)
    assert await project.do(find) == []
    for command in commands:
        project.git(*command.split())
    assert [closed.merged for closed in await project.do(find)] == [merged]


@pytest.mark.parametrize("method", [None, "merge", "squash", "rebase"])
async def test_only_the_tested_tree_lands_and_a_repeat_changes_nothing(project, method):
    project.add_to_branch({"a.txt": "agent again\n"}, "Second")
    stale, base = project.git("rev-parse", "main"), commit(project.path, {"c.txt": "c\n"})
    before, tested = project.picture(), project.git("merge-tree", "--write-tree", base, project.head)
    assert ((await project.merge(method=method, base=stale))[0].outcome, project.picture()) == ("base-moved", before)

    assert (await project.merge(method=method, base=base))[0].outcome == "merged"
    assert project.git("rev-parse", "main^{tree}") == tested and project.git("status", "--porcelain") == ""
    added = project.git("rev-list", "--count", f"{base}..main")
    assert added == {"squash": "1", "rebase": "2"}.get(method, "3")

    commit(project.path, {"a.txt": "changed since\n"})
    after = project.picture()
    assert ((await project.merge(method=method, base=base))[0].outcome, project.picture()) == ("merged", after)


async def test_a_squash_keeps_reasons_trailers_and_authors(project):
    message = "Drop v1\n\nNobody calls it.\n\nSigned-off-by: Ada <ada@example.test>"
    project.add_to_branch({"d.txt": "d\n"}, message, "Ada <ada@example.test>")
    await project.merge(method="squash")
    assert project.git("log", "-1", "--format=%s") == "Fix it" and "Nobody calls it." in project.git("log", "-1")
    trailers = project.git("log", "-1", "--format=%(trailers)").splitlines()
    assert {"Signed-off-by: Ada <ada@example.test>", "Co-authored-by: Ada <ada@example.test>"} <= set(trailers)


async def test_a_rebase_keeps_authors_and_messages(project):
    project.add_to_branch({"d.txt": "d\n"}, "Second\n\nWhy.", "Ada <ada@example.test>")
    commit(project.path, {"c.txt": "c\n"})
    await project.merge(method="rebase")
    assert project.git("log", "-1", "--format=%an %B") == "Ada Second\n\nWhy."


async def test_a_rebase_that_would_lose_a_resolved_conflict_is_squashed(project):
    base = commit(project.path, {"a.txt": "user\n"})
    project.git("switch", "loop/1")
    project.git("merge", "-X", "ours", "main")
    project.head = project.git("rev-parse", "HEAD")
    project.git("switch", "main")
    assert (await project.merge(method="rebase"))[0].outcome == "merged"
    assert project.git("rev-parse", "main^@") == base and project.git("diff", "main", project.head) == ""


async def test_a_merge_into_a_sparse_checkout_leaves_it_sparse(project):
    project.add_to_branch({"far/away.txt": "far\n"}, "Far")
    project.git("sparse-checkout", "set", "near")
    assert (await project.merge())[0].outcome == "merged"
    assert project.git("status", "--porcelain") == "" and not (project.path / "far").exists()
