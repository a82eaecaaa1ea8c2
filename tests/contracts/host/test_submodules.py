import pytest

from tests.scratch import commit, git, repository
from the_loop.core.model.effects import FetchRemote
from the_loop.core.model.ports import Refused


def add(parent, url, path):
    git(parent, "-c", "protocol.file.allow=always", "submodule", "add", url, path)
    git(parent, "commit", "-m", f"Add {path}")


@pytest.fixture
def library(unprepared, tmp_path):
    """`lib`, at a URL beside the repository's, has a submodule of its own."""
    repository(tmp_path / "inner", {"inner.txt": "inner"})
    add(repository(tmp_path / "lib.git", {"lib.txt": "one"}), "../inner", "deep/inner")
    add(unprepared.remote, "../lib.git", "lib")
    git(unprepared.remote, "submodule", "deinit", "--all")
    return tmp_path / "lib.git"


@pytest.mark.slow
async def test_submodules_are_checked_out_and_follow_the_base(unprepared, library):
    work = unprepared
    await work.prepare()
    assert await work.as_agent("cat lib/lib.txt lib/deep/inner/inner.txt; git status --porcelain") == "oneinner"
    assert (await work.inspect("test -f lib/deep/inner/inner.txt")).runs[0].exit_code == 0
    assert not (await work.retire(remove=False)).saved[0].unpushed

    newer = commit(library, {"lib.txt": "two"})
    git(work.remote, "update-index", "--cacheinfo", f"160000,{newer},lib")
    git(work.remote, "commit", "-m", "Newer")
    await work.do(FetchRemote)
    line = "git merge -q origin/main && git submodule -q update --init --recursive 2>/dev/null; cat lib/lib.txt"
    assert await work.as_agent(line) == "two" and (await work.state()).dirty == ()


@pytest.mark.slow
async def test_work_in_a_submodule_is_seen_saved_and_never_pushed_as_a_dangling_pointer(unprepared, library):
    work = unprepared
    await work.prepare()
    work.write({"lib/lib.txt": "edited"})
    assert (await work.state()).dirty == ("lib",)
    await work.as_agent("git -C lib commit -qam Edit && git commit -qam Point")
    await work.prepare(restore=(await work.retire()).saved)
    assert await work.as_agent("git -C lib log -1 --format=%s; git status --porcelain") == "Edit"
    with pytest.raises(Refused, match="nobody could check it out"):
        await work.push()

    published = commit(library, {"lib.txt": "published"})
    work.git("update-index", "--cacheinfo", f"160000,{published},lib")
    work.git("commit", "--amend", "-m", "Point at a published commit")
    assert (await work.push()).head == work.on_remote()


@pytest.mark.slow
async def test_only_the_base_says_where_a_submodule_comes_from(unprepared, library, tmp_path):
    work, private = unprepared, repository(tmp_path / "private", {"secret.txt": "secret"})
    git(work.remote, "switch", "-c", work.name)
    add(work.remote, "../private", "theirs")
    git(work.remote, "config", "-f", ".gitmodules", "submodule.lib.url", "../private")
    git(work.remote, "update-index", "--cacheinfo", f"160000,{git(private, 'rev-parse', 'HEAD')},lib", ".gitmodules")
    git(work.remote, "commit", "-m", "Elsewhere")
    await work.prepare()
    assert (work.path / "theirs").is_dir() and not list(work.path.rglob("secret.txt"))


@pytest.mark.slow
async def test_a_submodule_that_is_gone_holds_nothing_up_and_is_named(unprepared, library):
    library.rename(library.with_name("gone"))
    (missing,) = (await unprepared.prepare()).missing
    assert (await unprepared.state()).dirty == () and "The submodule 'lib' is empty" in missing
