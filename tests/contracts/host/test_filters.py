"""Git LFS, git-crypt and other filters, with the real programs."""

import pytest

from tests.scratch import commit, git
from the_loop.core.model.diff import DiffQuery
from the_loop.core.model.effects import FetchRemote, Merge, View
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.model.values import Branch, Checkout, Repo, Site
from the_loop.host.workspace.restore import restore
from the_loop.integrations.local.tracker import LocalTracker

OLD, NEW = "an old picture " * 200, "a new picture " * 300


@pytest.fixture
def pictures(unprepared, user):
    """The user's own repository, with a picture in LFS."""
    work = unprepared
    (work.remote / "a.png").write_text(OLD)
    user.run("git lfs install --skip-repo && git lfs track '*.png' && git add . && git commit -m Picture", work.remote)
    work.repo = Repo(str(work.remote), str(work.remote), "main")
    work.site = Site("local:7", (Checkout(work.repo, work.name),))
    return work


async def merge(work, user, head):
    effect = Merge("local:7@loop/7", work.repo, Branch(work.repo.name, work.name, work.name, head), "Draw", "", False)
    return (await LocalTracker(user.environ).perform(effect, Attempt("key", "local:7")))[0]


@pytest.mark.slow
@pytest.mark.parametrize("confinement", ["bubblewrap", "none"])
async def test_a_large_file_goes_both_ways(pictures, user):
    work = pictures
    await work.prepare()
    assert (work.path / "a.png").read_text() == OLD
    assert await work.as_agent("git lfs install >/dev/null; git status --porcelain") == ""
    assert (await work.state()).dirty == () and not (await work.retire(remove=False)).saved[0].unpushed
    work.write({"a.png": NEW})
    assert (await work.state()).dirty == ("a.png",)
    await work.as_agent("git commit -qam Draw")
    assert (await work.state()).dirty == ()
    head = (await work.push()).head
    assert git(work.remote, "show", f"{head}:a.png").startswith("version https://git-lfs")
    shown = (await work.do(View, "diff", query=DiffQuery(work.repo, "commit", head))).texts["diff"]
    assert f"-{OLD}" in shown and f"+{NEW}" in shown and "Git LFS" in shown
    assert (await work.inspect("grep -q new a.png")).runs[0].exit_code == 0
    assert not (await work.retire()).saved[0].unpushed
    assert (await merge(work, user, head)).outcome == "merged"
    assert (work.remote / "a.png").read_text() == NEW and user.run("git status --porcelain", work.remote) == ""
    assert sorted(path.name for path in work.remote.iterdir()) == [".git", ".gitattributes", "README.md", "a.png"]


@pytest.mark.slow
async def test_large_files_are_saved_and_come_back_as_files(pictures, tmp_path):
    work = pictures
    await work.prepare()
    work.write({"committed.png": NEW})
    await work.as_agent("git add . && git commit -qm Draw")
    work.write({"untracked.png": "a third"})
    saved = (await work.retire()).saved
    await work.prepare(restore=saved)
    for folder in (work.path, *await restore(work.layout, saved, tmp_path / "copy")):
        assert [(folder / f"{name}.png").read_text() for name in ("a", "committed", "untracked")] == [
            OLD,
            NEW,
            "a third",
        ]
    assert await work.as_agent("git status --porcelain") == "?? untracked.png"
    await work.push()


@pytest.mark.slow
async def test_large_files_of_the_base_and_of_a_colleague_arrive(pictures, user):
    work = pictures
    await work.prepare()
    work.commit({"a.txt": "a"})
    await work.push()
    line = "git switch -q {0} && echo {0} > {1} && git add . && git commit -qm More && git switch -q main"
    user.run(f"{line.format(work.name, 'b.png')} && {line.format('main', 'c.png')}", work.remote)
    assert (await work.state(catch_up=(work.branch(),))).dirty == ()
    await work.do(FetchRemote)
    assert await work.as_agent("git merge -q --no-edit origin/main; cat b.png c.png") == "loop/7\nmain"


@pytest.mark.slow
async def test_a_large_file_that_was_committed_whole_is_never_pushed(pictures):
    work = pictures
    await work.prepare()
    work.write({"b.png": NEW})
    await work.as_agent("git update-index --add --cacheinfo 100644,$(git hash-object -w --no-filters b.png),b.png")
    await work.as_agent("git update-ref HEAD $(git commit-tree -p HEAD -m Raw $(git write-tree))")
    with pytest.raises(Refused, match=r"b\.png belongs in Git LFS"):
        await work.push()


@pytest.mark.slow
async def test_a_local_merge_that_fails_half_way_is_taken_back(pictures, user):
    work = pictures
    await work.prepare()
    work.write({"a.png": NEW, "README.md": "new", "A/new.txt": "new"})
    await work.as_agent("git add . && git commit -qm Draw")
    head = (await work.push()).head
    (stored,) = (path for path in work.remote.glob(".git/lfs/objects/*/*/*") if path.read_text() == NEW)
    stored.rename(user.home / "aside")
    assert (await merge(work, user, head)).outcome == "wait"
    assert (
        user.run("git status --porcelain; cat README.md", work.remote) == "hello" and not (work.remote / "A").exists()
    )
    assert (work.remote / "a.png").read_text() == OLD
    (user.home / "aside").rename(stored)
    assert (await merge(work, user, head)).outcome == "merged"


@pytest.fixture
def secrets(unprepared, user):
    work = unprepared
    user.run("git-crypt init && mkdir secrets && echo password > secrets/old", work.remote)
    (work.remote / ".gitattributes").write_text("secrets/** filter=git-crypt diff=git-crypt\n")
    user.run("git add . && git commit -m Secrets", work.remote)
    return work


@pytest.mark.parametrize(
    "line",
    [
        "echo plain > secrets/new; git add .; git commit -m New",
        "echo plain >> secrets/old; git commit -am More",
        "echo plain > secrets/new; git add .; git commit -m New; git rm secrets/new; git commit -m Gone",
        "echo plain > secrets/new; git rm .gitattributes; git add .; git commit -m New",
        "git mv README.md secrets/readme; git commit -m Moved",
    ],
)
@pytest.mark.slow
async def test_plain_text_under_a_git_crypt_pattern_is_never_pushed(secrets, line):
    await secrets.prepare()
    await secrets.as_agent(line)
    with pytest.raises(Refused, match=r"secrets/\w+ must go through the git filter `git-crypt`"):
        await secrets.push()
    assert git(secrets.remote, "branch", "--list", secrets.name) == ""


@pytest.mark.slow
async def test_other_work_merges_in_a_git_crypt_repository_whose_key_stays_out(secrets, user):
    work = secrets
    await work.prepare()
    assert (work.path / "secrets/old").read_bytes().startswith(b"\0GITCRYPT") and not (
        work.path / ".git/git-crypt"
    ).exists()
    await work.as_agent("git mv secrets/old secrets/renamed; echo more >> README.md; git commit -am More")
    assert (await merge(work, user, (await work.push()).head)).outcome == "merged"
    assert (work.remote / "secrets/renamed").read_text() == "password\n"


@pytest.mark.parametrize("source", ["user", "setup"])
@pytest.mark.slow
async def test_a_filter_of_the_users_or_of_the_set_up_runs_in_the_sandbox(unprepared, user, source):
    work = unprepared
    commit(work.remote, {".gitattributes": "*.nb filter=strip\n", "a.nb": "code\n"})
    clean = f"touch {user.home}/canary 2>/dev/null; sed /output/d"
    if source == "user":
        user.configure(f'[filter "strip"]\nclean = "{clean}"\nsmudge = "cat; echo output"\n')
        await work.prepare()
        assert (work.path / "a.nb").read_text() == "code\noutput\n"
    else:
        await work.prepare(f"git config filter.strip.clean '{clean}'")
    await work.as_agent("echo more >> a.nb; echo output >> a.nb; git commit -qam More")
    assert (await work.state()).dirty == ()
    assert git(work.remote, "show", f"{(await work.push()).head}:a.nb") == "code\nmore"
    await work.as_agent("echo again >> a.nb; git -c filter.strip.clean=cat commit -qam Unfiltered")
    with pytest.raises(Refused, match="without its git filter"):
        await work.push()
    assert not (user.home / "canary").exists()


async def test_a_filter_that_holds_a_key_stays_out_of_the_checkout(unprepared, user):
    user.configure('[filter "x"]\nclean = openssl enc -k hunter2\n')
    await unprepared.prepare()
    assert "hunter2" not in (unprepared.path / ".git/config").read_text()


@pytest.mark.slow
async def test_a_push_to_the_users_own_repository_runs_none_of_its_hooks(pictures, user):
    hook = pictures.remote / ".git/hooks/reference-transaction"
    hook.write_text(f"#!/bin/sh\ntouch {user.home}/canary\n")
    hook.chmod(0o755)
    await pictures.prepare()
    pictures.commit({"a.txt": "a"})
    await pictures.push()
    assert not (user.home / "canary").exists()


async def test_a_local_merge_runs_no_filter_that_the_merge_could_have_brought(work, user):
    head = work.commit({"a.txt": "a"})
    await work.push()
    git(work.remote, "config", "filter.x.smudge", f"touch {user.home}/canary; cat")
    (work.remote / ".git/info/attributes").write_text("* filter=x\n")
    answer = await merge(work, user, head)
    assert answer.outcome == "wait" and "git merge --ff-only" in answer.detail and not (user.home / "canary").exists()


async def test_a_large_file_that_cannot_be_had_is_named(pictures, user):
    user.run("rm -r .git/lfs/objects", pictures.remote)
    (missing,) = (await pictures.prepare()).missing
    assert "only pointers" in missing and "a.png" in missing
