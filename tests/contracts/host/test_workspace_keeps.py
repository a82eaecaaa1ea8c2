"""Work in the less usual places of a checkout is neither lost nor disturbed."""

import asyncio
import os
import shutil
import subprocess

import pytest

from tests.scratch import commit, environment, git, repository, until
from the_loop.core.model.diff import DiffQuery
from the_loop.core.model.effects import Checkpoint, FetchRemote, View
from the_loop.core.model.ports import Refused


@pytest.mark.parametrize("place", ["ignored", "untracked", "temporary"])
async def test_the_edits_in_a_second_working_tree_come_back_as_a_branch(work, place):
    work.commit({".gitignore": "/ignored/\n*.log\n"})
    await work.push()
    tree = (work.layout.scratch(work.site.item) / "tmp" if place == "temporary" else work.path / place) / "try"
    work.git("worktree", "add", "--detach", tree)
    head = commit(tree, {"committed.txt": "committed"})
    for name in ("README.md", "new.txt", "build.log"):
        (tree / name).write_text("edited")
    (saved,) = (await work.retire()).saved
    await work.prepare(restore=(saved,))
    assert saved.unpushed and work.git("status", "--porcelain") == ""
    assert work.git("rev-parse", "saved-worktree-try^") == head
    assert work.git("diff", "--name-only", head, "saved-worktree-try").split() == ["README.md", "new.txt"]


async def test_a_second_working_tree_that_is_clean_or_gone_is_no_unsaved_work(work):
    for name in ("clean", "gone"):
        work.git("worktree", "add", name)
    shutil.rmtree(work.path / "gone")
    assert not (await work.retire()).saved[0].unpushed


async def test_a_checkout_stays_if_a_second_working_tree_holds_a_repository(work):
    work.git("worktree", "add", "try")
    repository(work.path / "try/inner")
    with pytest.raises(Refused, match="inner/"):
        await work.retire()


async def test_a_folder_that_became_a_link_is_saved(work):
    work.commit({"lib/a.txt": "a"})
    (work.path / "lib").rename(work.path / "moved")
    (work.path / "lib").symlink_to("moved")
    await work.prepare(restore=(await work.retire()).saved)
    assert (work.path / "lib").is_symlink() and (work.path / "moved/a.txt").read_text() == "a"


async def test_the_commits_that_a_rebase_of_no_branch_has_yet_to_replay_are_saved(work, tmp_path):
    work.git("switch", "--detach")
    work.commit({"a.txt": "a"})
    last = work.commit({"b.txt": "b"})
    rebase = ["git", "rebase", "--exec", "false", "origin/main"]
    subprocess.run(rebase, cwd=work.path, env=environment(tmp_path / "home"), capture_output=True)
    assert work.git("rev-parse", "HEAD") != last
    (saved,) = (await work.retire()).saved
    assert last in git(work.mirror, "rev-list", saved.git_ref)


async def test_large_files_that_git_lfs_holds_are_saved(work):
    work.write({".git/lfs/objects/ab/cd/abcd": "the only copy"})
    (saved,) = (await work.retire()).saved
    await work.prepare(restore=(saved,))
    assert (work.path / ".git/lfs/objects/ab/cd/abcd").read_text() == "the only copy"
    assert saved.unpushed and work.git("status", "--porcelain") == ""


async def test_edits_in_a_submodule_are_not_taken_for_those_of_a_setup_command_that_came_later(work, tmp_path):
    work.git("-c", "protocol.file.allow=always", "submodule", "add", repository(tmp_path / "lib"), "lib")
    work.git("commit", "-m", "Add the library")
    work.write({"lib/README.md": "edited"})
    await work.prepare("true")
    (saved,) = (await work.retire()).saved
    assert git(work.mirror, "show", f"{saved.git_ref}:lib/README.md") == "edited"


@pytest.mark.slow
async def test_what_the_agent_wrote_after_a_test_run_was_cut_short_is_its_own(work):
    run = asyncio.create_task(work.inspect("touch report; sleep 600", key="one"))
    await until((work.path / "report").exists)
    run.cancel()
    await asyncio.wait([run])

    def written_later():
        work.write({"feature.py": "the agent's"})
        return (work.path / "feature.py").stat().st_ctime > (work.path / "report").stat().st_ctime + 4

    await until(written_later)
    assert (await work.inspect(key="one")).checkouts[0].dirty == ("feature.py",)
    assert work.git("status", "--porcelain") == "?? feature.py"


async def test_looking_at_a_checkout_leaves_the_lock_of_a_slow_commit_alone(work):
    work.write({".git/index.lock": ""})
    os.utime(work.path / ".git/index.lock", (0, 0))
    await work.do(View, "diff", query=DiffQuery(work.repo))
    await work.do(Checkpoint)
    await work.do(FetchRemote)
    assert (work.path / ".git/index.lock").exists()


async def test_a_folder_beside_the_checkout_cannot_be_made_since_it_would_not_last(work):
    (run,) = (await work.inspect("mkdir ../beside")).runs
    assert "Read-only" in run.tail
