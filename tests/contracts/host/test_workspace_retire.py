import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.contracts.host.conftest import MadeUpKeys
from tests.scratch import commit, environment, git, repository
from the_loop.core.model.effects import Checkpoint, Prepare
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Saved
from the_loop.errors import LoopError
from the_loop.host.local import LocalHost
from the_loop.host.workspace import dropping, saved_work
from the_loop.host.workspace.restore import restore


def leave_a_mess(work):
    work.git("switch", "-c", "side")
    work.commit({"side.txt": "side"})
    work.git("tag", "milestone")
    work.git("switch", work.name)
    work.commit({"unpushed.txt": "unpushed", "doomed.txt": "doomed"})
    for text in ("older stash", "newer stash"):
        work.write({"README.md": text})
        work.git("stash")
    work.write({"README.md": "staged"})
    work.git("add", "README.md")
    work.write({"README.md": "edited", "new dir/é\n.txt": "untracked", os.fsdecode(b"latin-\xe9"): "bytes"})
    (work.path / "doomed.txt").unlink()
    (work.path / "link").symlink_to("nowhere")


def picture(path):
    questions = ("status --porcelain -uall", "diff", "diff --cached", "show-ref --head --heads --tags")
    return [git(path, *question.split()) for question in (*questions, "branch --show-current", "rev-list -g stash")]


async def test_all_unsaved_work_comes_back_as_it_was(work, tmp_path):
    leave_a_mess(work)
    before = picture(work.path)
    retired = await work.retire()
    (saved,) = retired.saved
    assert retired.removed and saved.unpushed and not work.path.exists()
    assert git(work.mirror, "show", f"{saved.git_ref}:README.md") == "edited"
    assert await work.retire() == retired

    await work.prepare(restore=retired.saved)
    assert picture(work.path) == before
    (copy,) = await restore(work.layout, retired.saved, tmp_path / "copy")
    shutil.rmtree(work.mirror)
    assert picture(copy) == before and (copy / "new dir/é\n.txt").read_text() == "untracked"
    with pytest.raises(LoopError, match="not an empty folder"):
        await restore(work.layout, retired.saved, copy)


async def test_saving_disturbs_nothing_and_never_replaces_an_earlier_save(work):
    leave_a_mess(work)
    before = picture(work.path)
    first = await work.retire(remove=False)
    assert not first.removed and picture(work.path) == before
    assert await work.retire(remove=False) == first
    work.write({"README.md": "later"})
    second = await work.retire()
    texts = [git(work.mirror, "show", f"{one.saved[0].git_ref}:README.md") for one in (first, second)]
    assert texts == ["edited", "later"]


async def test_work_that_was_pushed_is_not_unsaved_even_once_its_branch_is_deleted(work):
    work.commit({"a.txt": "a"})
    assert (await work.retire(remove=False)).saved[0].unpushed
    await work.push()
    git(work.remote, "branch", "-D", work.name)
    await work.inspect(catch_up=(work.branch(),))
    assert not (await work.retire()).saved[0].unpushed


@pytest.mark.parametrize("operation", ["merge", "rebase"])
async def test_a_half_resolved_conflict_is_saved_with_both_sides(work, tmp_path, operation):
    work.git("switch", "-c", "side")
    theirs = work.commit({"README.md": "theirs", "clean.txt": "merges cleanly"})
    work.git("switch", work.name)
    ours = work.commit({"README.md": "ours"})
    subprocess.run(["git", operation, "side"], cwd=work.path, env=environment(tmp_path / "home"), capture_output=True)
    assert "UU README.md" in work.git("status", "--porcelain")
    work.write({"README.md": "half resolved"})
    (saved,) = (await work.retire()).saved
    assert {ours, theirs} <= set(git(work.mirror, "rev-list", saved.git_ref).split())
    await work.prepare(restore=(saved,))
    assert (work.path / "README.md").read_text() == "half resolved"


async def test_commits_on_a_detached_head_are_saved(work):
    work.git("switch", "--detach")
    head = work.commit({"a.txt": "a"})
    await work.prepare(restore=(await work.retire()).saved)
    assert work.git("rev-parse", "HEAD") == head


@pytest.mark.parametrize("kind", ["untracked", "committed", "submodule"])
async def test_a_nested_repository_is_saved_with_its_history(work, tmp_path, kind):
    nested = work.path / "vendor/lib"
    if kind == "submodule":
        work.git("-c", "protocol.file.allow=always", "submodule", "add", repository(tmp_path / "lib"), "vendor/lib")
    else:
        repository(nested)
    if kind != "untracked":
        work.git("add", "vendor/lib")
        work.git("commit", "-m", "Add the library")
    inner = commit(nested, {"inner.txt": "committed"})
    (nested / "inner.txt").write_text("edited")
    saved = (await work.retire()).saved
    await work.prepare(restore=saved)
    assert (git(nested, "rev-parse", "HEAD"), (nested / "inner.txt").read_text()) == (inner, "edited")
    (copy,) = await restore(work.layout, saved, tmp_path / "copy")
    assert (copy / "vendor/lib/.git.saved").exists() and not (copy / "vendor/lib/.git").exists()


async def test_a_file_that_appeared_while_tests_ran_is_kept_without_counting_as_unsaved(work):
    await work.inspect("echo report > report.txt")
    (saved,) = (await work.retire(remove=False)).saved
    assert not saved.unpushed and git(work.mirror, "show", f"{saved.git_ref}^2:report.txt") == "report"
    await work.inspect()
    work.write({"report.txt": "the agent's own"})
    (saved,) = (await work.retire()).saved
    assert saved.unpushed and git(work.mirror, "show", f"{saved.git_ref}:report.txt") == "the agent's own"


async def test_a_checkout_that_cannot_be_saved_stays(work):
    work.commit({"a.txt": "a"})
    blob = work.git("rev-parse", "HEAD:a.txt")
    (work.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(Refused, match="could not be saved"):
        await work.retire()
    assert (work.path / "a.txt").read_text() == "a"


async def test_a_checkout_with_a_folder_that_cannot_be_read_stays(work):
    work.write({"locked/work.txt": "work"})
    (work.path / "locked").chmod(0)
    with pytest.raises(Refused, match="locked/ cannot be read"):
        await work.retire()
    (work.path / "locked").chmod(0o500)
    assert (await work.retire()).removed


async def test_an_item_that_never_had_a_checkout_retires_with_nothing(unprepared):
    retired = await unprepared.retire()
    assert (retired.saved, retired.evidence, retired.removed) == ((), None, True)


async def test_evidence_lists_at_most_fifty_plain_names_and_no_links(work):
    names = ["a/verification.md", "\x1b[31m.md", "a b.md", "a..b", *(f"z{number:02}.md" for number in range(60))]
    work.write({f"{work.spec}/evidence/{name}": "x" for name in names})
    (work.path / work.spec / "evidence/link").symlink_to(work.remote)
    assert (await work.retire()).evidence == ("a/verification.md", *(f"z{number:02}.md" for number in range(49)))


async def test_a_checkpoint_carries_the_work_to_another_host(work, tmp_path):
    leave_a_mess(work)
    before = picture(work.path)
    saved = (await work.do(Checkpoint)).saved
    bundle = await work.host.bundle(work.site, saved[0])
    assert picture(work.path) == before and f"\n-{work.on_remote('main')}".encode() in bundle

    other = LocalHost(Settings, tmp_path / "other/host", MadeUpKeys(), environment(tmp_path / "other/home"))
    with pytest.raises(Refused, match="not saved work"):
        await other.adopt(work.site, Saved("octo/hello", "refs/heads/main", saved[0].commit, True), bundle)
    await other.adopt(work.site, saved[0], bundle)
    (prepared,) = await other.perform(Prepare(work.site, restore=saved), Attempt("key", work.site.item))
    await other.aclose()
    assert picture(Path(prepared.paths[0])) == before


async def test_dropping_saved_work_spares_a_checkpoint_that_is_still_wanted(work, user):
    work.write({"first.txt": "first"})
    (older,) = (await work.retire(remove=False)).saved
    work.write({"second.txt": "second"})
    (newer,) = (await work.do(Checkpoint, 0)).saved
    found = await saved_work.listed(work.layout, user.environ)
    await dropping.drop(work.layout, found, {newer.commit}, user.environ)
    listed = git(work.mirror, "for-each-ref", "--format=%(refname) %(objectname)", "refs/the-loop")
    left = dict(map(str.split, listed.splitlines()))  # A worker also names the commit that it last sent.
    assert newer.git_ref in left and older.git_ref not in left and set(left.values()) == {newer.commit}
    assert git(work.mirror, "show", f"{newer.commit}:first.txt") == "first"
