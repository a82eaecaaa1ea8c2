"""Whatever works in a fresh `git clone` of the user's works in a checkout, and the daemon agrees on what changed."""

import os
import shutil

import pytest

from tests.contracts.host.conftest import MadeUpKeys, Work
from tests.scratch import commit, git
from the_loop.core.model.effects import FetchRemote, Publish, ReadGraphs, UpdateBranch
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Checkout, Repo, Site
from the_loop.host.layout import Layout
from the_loop.host.local import LocalHost
from the_loop.host.workspace import bare


def picture(folder):
    files = (path for path in folder.rglob("*") if ".git" not in path.parts and not path.is_dir())
    return {
        str(path.relative_to(folder)): path.readlink()
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK))
        for path in files
    }


@pytest.mark.parametrize("confinement", ["bubblewrap", "none"])
async def test_files_tags_and_ignores_are_those_of_a_plain_clone(unprepared, user):
    work = unprepared
    attributes = "*.bat eol=crlf\n*.c ident\n*.ps1 working-tree-encoding=UTF-16\n"
    (work.remote / "a.ps1").write_bytes("hello\n".encode("utf-16"))
    (work.remote / "link").symlink_to("README.md")
    commit(work.remote, {".gitattributes": attributes, "a.bat": "a\n", "a.c": "$Id$\n", "a.sh": "a\n", "a.txt": "a\n"})
    (work.remote / "a.sh").chmod(0o755)
    git(work.remote, "add", ".")
    git(work.remote, "commit", "-m", "More")
    git(work.remote, "tag", "-am", "One", "v1")
    user.configure("[core]\nautocrlf = true\nexcludesFile = ~/ignore\n")
    user.write({"ignore": "*.swp\n", ".config/git/attributes": "*.sh eol=lf\n"})
    await work.prepare()
    user.run(f"git clone -q {work.remote} plain")
    assert picture(work.path) == picture(user.home / "plain") and (work.path / "a.txt").read_bytes() == b"a\r\n"
    assert await work.as_agent("git describe; git rev-parse --abbrev-ref origin/HEAD") == "v1\norigin/main"

    assert await work.as_agent("touch * a.swp; git status --porcelain") == "" and (await work.state()).dirty == ()
    assert not (await work.retire(remove=False)).saved[0].unpushed
    await work.as_agent(r"printf 'b\r\n' >> a.txt; git commit -qam More")
    assert (await work.state()).dirty == () and work.git("cat-file", "-s", "HEAD:a.txt") == "4"


async def test_the_daemon_sees_no_change_where_the_agents_git_sees_none(unprepared):
    work = unprepared
    commit(work.remote, {"old.txt": "committed before the rule\r\n"})
    commit(work.remote, {".gitattributes": "old.txt text\n"})
    await work.prepare()
    line = "git config core.autocrlf true; git config core.fileMode false; rm README.md; git checkout -q README.md"
    await work.as_agent(f"{line}; chmod +x README.md; touch old.txt")
    assert (work.path / "README.md").read_bytes() == b"hello\r\n" and (await work.state()).dirty == ()
    work.write({"README.md": "edited\r\n"})
    assert (await work.state()).dirty == ("README.md",)


@pytest.mark.slow
async def test_the_projects_hooks_and_the_users_merge_driver_run_for_the_agent(unprepared, user):
    work = unprepared
    commit(
        work.remote, {".gitattributes": "README.md merge=ours\n", "hooks/commit-msg": '#!/bin/sh\ngrep -q ^fix: "$1"\n'}
    )
    (work.remote / "hooks/commit-msg").chmod(0o755)
    git(work.remote, "commit", "-qam", "Run it")
    user.configure('[merge "ours"]\ndriver = true\n')
    await work.prepare("git config core.hooksPath hooks")
    assert await work.as_agent("echo ours > README.md; git commit -qam Bad || echo refused") == "refused"
    commit(work.remote, {"README.md": "theirs\n"})
    await work.do(FetchRemote)
    merged = "git commit -qam 'fix: it' && git merge -qm 'fix: merge' origin/main >/dev/null; cat README.md"
    assert await work.as_agent(merged) == "ours"


@pytest.mark.slow
async def test_the_daemons_merge_honours_a_union_attribute(work):
    commit(work.remote, {".gitattributes": "README.md merge=union\n"})
    await work.do(FetchRemote)
    work.git("merge", "origin/main")
    commit(work.remote, {"README.md": "hello\ntheirs\n"})
    head = work.commit({"README.md": "hello\nours\n"})
    await work.push()
    updated = await work.do(UpdateBranch, "pull", work.branch(head))
    assert updated.head and work.on_remote(work.name) == updated.head


async def test_an_item_reads_neither_other_items_work_nor_the_users_unpushed_branches(unprepared):
    work = unprepared
    git(work.remote, "branch", "private")
    private = work.someone_commits("private", {"plan.txt": "secret"})
    git(work.remote, "tag", "private-tag", private)
    git(work.remote, "tag", "v1")
    work.repo = Repo(str(work.remote), str(work.remote), "main")
    work.site = Site("local:1", (Checkout(work.repo, "loop/1"),))
    await work.prepare()
    pushed = work.commit({"a.txt": "secret"})
    await work.push()
    work.write({"b.txt": "secret"})
    (saved,) = (await work.retire()).saved

    work.site = Site("local:2", (Checkout(work.repo, "loop/2"),))
    await work.prepare()
    await work.do(FetchRemote)
    objects = await work.as_agent("git fetch -q; git cat-file --batch-all-objects --batch-check")
    assert work.on_remote("main") in objects and not any(sha in objects for sha in (private, pushed, saved.commit))
    assert await work.as_agent(f"ls {work.layout.mirror(work.repo.name)}; git tag") == "published\nv1"


@pytest.mark.slow
async def test_a_checkout_that_borrows_from_the_whole_mirror_goes_on_working(work):
    """As version 0.1 left it."""
    head = work.commit({"a.txt": "a"})
    shutil.copytree(work.mirror / "published/objects", work.mirror / "objects", dirs_exist_ok=True)
    shutil.rmtree(work.mirror / "published")
    (work.mirror / "objects/info/alternates").unlink()
    (work.layout.private_git_dir(work.site.item, work.repo.name) / "borrows-published").unlink()
    work.write({".git/objects/info/alternates": f"{work.mirror}/objects\n"})
    work.host = LocalHost(Settings, work.layout.root, MadeUpKeys(), {"PATH": os.environ["PATH"], "HOME": "/nowhere"})
    assert (await work.push()).head == head and await work.as_agent("git log --format=%s -1 HEAD^") == "Begin"
    await work.do(FetchRemote)
    await work.host.aclose()


@pytest.mark.slow
async def test_a_moved_state_folder_works(work, user, tmp_path):
    work.git("worktree", "add", "second")
    work.write({".git/info/exclude": "/second\n"})
    head = work.commit({"a.txt": "a"})
    work.layout.root.parent.rename(tmp_path / "moved")
    host = LocalHost(Settings, tmp_path / "moved/host", MadeUpKeys(), user.environ)
    work = Work(host, Layout(tmp_path / "moved/host"), work.remote)
    await work.prepare()
    assert work.git("status", "--porcelain") == work.git("fetch") == "" and git(work.path / "second", "status")
    assert (await work.push()).head == head
    await host.aclose()


@pytest.mark.parametrize(("blocker", "early"), [("loop", True), ("loop", False), ("loop/7/old", True)])
@pytest.mark.slow
async def test_a_branch_that_stands_in_the_way_gets_the_work_another_name(unprepared, blocker, early):
    work = unprepared
    if not early:
        await work.prepare()
    git(work.remote, "branch", blocker)
    await work.prepare()
    head = work.commit({"a.txt": "a"})
    assert (await work.push()).remote == "loop--7" and work.on_remote("loop--7") == head
    git(work.remote, "branch", "-D", blocker)
    await work.do(FetchRemote)
    head = work.commit({"b.txt": "b"})
    (branch,) = (await work.do(Publish, 1, (work.branch(head),))).branches
    assert (branch.remote, work.on_remote("loop--7")) == ("loop--7", head)


@pytest.mark.slow
async def test_a_push_that_keeps_failing_is_not_retried_for_ever(work):
    work.commit({"a.txt": "a"})
    (work.remote / ".git/refs/heads/loop").mkdir()
    (work.remote / ".git/refs/heads/loop/7.lock").touch()
    for _ in range(3):
        with pytest.raises(Retry):
            await work.push()
    with pytest.raises(Refused, match="cannot lock"):
        await work.push()


@pytest.mark.parametrize("kind", ["blobless", "sha256"])
@pytest.mark.slow
async def test_a_repository_that_cannot_be_worked_in_gets_one_sentence_with_the_fix(unprepared, tmp_path, kind):
    work, source = unprepared, tmp_path / "source"
    if kind == "sha256":
        git(tmp_path, "init", "-qb", "main", "--object-format=sha256", source)
        commit(source, {"a.txt": "a"})
    else:
        commit(work.remote, {"README.md": "second"})
        git(work.remote, "config", "uploadpack.allowFilter", "true")
        git(tmp_path, "clone", "-q", "--filter=blob:none", f"file://{work.remote}", source)
    work.site = Site("local:1", (Checkout(Repo(str(source), str(source), "main"), "loop/1"),))
    with pytest.raises(Refused, match="SHA-256" if kind == "sha256" else "git fetch --refetch --no-filter"):
        await work.do(ReadGraphs)
    if kind == "blobless":
        git(source, "fetch", "--refetch", "--no-filter")
        await work.prepare()


async def test_a_disk_that_ignores_case_gets_one_of_two_branches_that_differ_in_it(unprepared, monkeypatch):
    monkeypatch.setattr(bare, "ignores_case", lambda _: True)
    for name in ("fix/CI", "fix/ci", "Main"):
        git(unprepared.remote, "branch", name)
    await unprepared.prepare()
    assert unprepared.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes").split() == [
        "HEAD",
        "fix/CI",
        "main",
    ]


@pytest.mark.slow
async def test_a_sparse_clone_of_the_users_gives_a_whole_checkout(unprepared):
    commit(unprepared.remote, {"a/a.txt": "a", "b/b.txt": "b"})
    git(unprepared.remote, "sparse-checkout", "set", "a")
    await unprepared.prepare()
    assert (unprepared.path / "b/b.txt").exists()
