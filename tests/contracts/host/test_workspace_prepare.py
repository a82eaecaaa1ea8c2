import subprocess

import pytest

from tests.scratch import commit, git, repository
from the_loop.core.model.effects import FetchRemote, ReadGraphs
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Checkout, Repo, Site


def aim(work, *checkouts):
    work.site = Site(work.site.item, checkouts)


async def test_a_checkout_starts_from_the_base_and_is_kept_when_prepared_again(work):
    assert work.git("rev-parse", "HEAD", "origin/main").split() == [work.on_remote("main")] * 2
    assert (work.git("branch", "--show-current"), work.git("status", "--porcelain")) == (work.name, "")
    work.write({"draft.txt": "mine"})
    await work.prepare()
    assert (work.path / "draft.txt").read_text() == "mine"


async def test_graphs_are_read_from_the_base_branch_only(unprepared):
    commit(unprepared.remote, {".the-loop/graphs/a.yaml": "\ufeffid: a\n", ".the-loop/graphs/notes.txt": "no"})
    git(unprepared.remote, "branch", unprepared.name)
    unprepared.someone_commits(unprepared.name, {".the-loop/graphs/b.yaml": "id: b\n"})
    assert (await unprepared.do(ReadGraphs)).files == {"a.yaml": "id: a\n"}


@pytest.mark.parametrize("squashed", [False, True])
async def test_an_earlier_remote_branch_is_continued_unless_it_was_merged(unprepared, squashed):
    work = unprepared
    git(work.remote, "branch", work.name)
    earlier = work.someone_commits(work.name, {"a.txt": "a"})
    start = commit(work.remote, {"a.txt": "a"}, "Squashed") if squashed else earlier
    await work.prepare()
    assert work.git("rev-parse", "HEAD") == start
    head = work.commit({"b.txt": "b"})
    assert (await work.push()).head == head == work.on_remote()


async def test_a_forks_pull_request_is_checked_out_from_its_ref_and_never_pushed(unprepared):
    work = unprepared
    theirs = git(work.remote, "commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}")
    git(work.remote, "update-ref", "refs/pull/7/head", theirs)
    aim(work, Checkout(work.repo, "patch-1", "refs/pull/7/head", untrusted=True))
    await work.prepare()
    assert work.git("rev-parse", "HEAD") == theirs
    with pytest.raises(Refused, match="fork"):
        await work.push()
    assert not (await work.retire()).saved[0].unpushed


async def test_an_empty_repository_is_refused_in_plain_words(unprepared, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "empty")
    aim(unprepared, Checkout(Repo("octo/empty", str(tmp_path / "empty"), "main"), "loop/7"))
    for step in (unprepared.do(ReadGraphs), unprepared.prepare()):
        with pytest.raises(Refused, match="no commits yet"):
            await step


async def test_a_shallow_repository_can_be_worked_in(unprepared, tmp_path):
    work = unprepared
    commit(work.remote, {"second.txt": "2"})
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{work.remote}", "shallow")
    aim(work, Checkout(Repo("octo/hello", str(tmp_path / "shallow"), "main"), work.name))
    await work.prepare()
    head = work.commit({"a.txt": "a"})
    await work.push()
    assert git(tmp_path / "shallow", "rev-parse", work.name) == head


async def test_each_repository_gets_a_checkout(unprepared, tmp_path):
    other = Repo("octo/other", str(repository(tmp_path / "other")), "main")
    aim(unprepared, *unprepared.site.checkouts, Checkout(other, "loop/7"))
    assert len(set((await unprepared.prepare()).paths)) == 2
    assert [state.repo for state in (await unprepared.inspect()).checkouts] == ["octo/hello", "octo/other"]


async def test_a_failed_setup_runs_again_and_one_that_passed_does_not(unprepared):
    work, setup = unprepared, "echo ran >> runs.txt; echo oops > /dev/stderr; test $(wc -l < runs.txt) -ge 2"
    failed = (await work.prepare(setup)).failed_setup
    assert (failed.exit_code, failed.tail) == (1, "oops")
    assert (await work.prepare(setup)).failed_setup is None
    await work.prepare(setup)
    assert (work.path / "runs.txt").read_text() == "ran\nran\n"
    assert (await work.state()).dirty == () and work.git("status", "--porcelain") == ""
    assert not (await work.retire()).saved[0].unpushed


async def test_the_agent_can_fetch_but_is_told_how_to_push(work):
    newer = commit(work.remote, {"new.txt": "new"})
    await work.do(FetchRemote)
    assert work.git("rev-parse", "origin/main") == newer
    assert (await work.inspect("git fetch origin && git merge origin/main")).runs[0].exit_code == 0
    pushed = subprocess.run(["git", "push"], cwd=work.path, capture_output=True, text=True)
    assert pushed.returncode and "the-loop pr push" in pushed.stderr


async def test_a_branch_that_the_remote_deleted_leaves_origin(unprepared):
    git(unprepared.remote, "branch", "old")
    await unprepared.prepare()
    git(unprepared.remote, "branch", "-m", "old", "old/renamed")
    await unprepared.do(FetchRemote)
    names = unprepared.git("branch", "--remotes", "--format=%(refname:lstrip=3)")
    assert names.split() == ["HEAD", "main", "old/renamed"]


async def test_commits_have_an_author_where_the_user_has_none(unprepared, tmp_path):
    (tmp_path / "home/.gitconfig").unlink()
    assert not (await unprepared.prepare("git commit --allow-empty -m Empty")).failed_setup
    assert unprepared.git("log", "-1", "--format=%an") == "the-loop"


async def test_what_a_killed_daemon_left_half_made_is_made_again(unprepared):
    work = unprepared
    (work.mirror / "refs/heads").mkdir(parents=True)
    (work.mirror / "refs/heads/main.lock").touch()
    abandoned = work.layout.private_git_dir(work.site.item, work.repo.name) / "draft-1"
    (abandoned / ".git").mkdir(parents=True)
    await work.prepare()
    assert (work.path / "README.md").exists() and not abandoned.exists()
