"""Set-up runs once for a base branch, and each item starts from a copy of what it made."""

import asyncio
import shutil
import subprocess
import time

import pytest

from tests.scratch import commit, git, until
from the_loop.core.model.values import Site
from the_loop.host import leftovers
from the_loop.host.workspace import inputs, templates

pytestmark = pytest.mark.slow

# Its stamp differs with each run. It takes a package from the cache if it is there.
INSTALL = """mkdir -p "$HOME/.m2" libraries
for name in $(cat wanted); do
    test -e "$HOME/.m2/$name" || date +%N%N > "$HOME/.m2/$name"
    cp "$HOME/.m2/$name" libraries/
done
date +%N%N > libraries/stamp
"""


@pytest.fixture
def item(unprepared):
    files = {"install.sh": INSTALL, "wanted": "one\n", "src/code.py": "", ".gitignore": "libraries\n"}
    commit(unprepared.remote, files)

    async def item(number, setup="sh install.sh"):
        work = type(unprepared)(unprepared.host, unprepared.layout, unprepared.remote)
        work.site = Site(f"github:octo/hello#{number}", unprepared.site.checkouts)
        assert not (await work.prepare(setup)).failed_setup
        return work

    return item


def installed(work, name="stamp"):
    return (work.path / "libraries" / name).read_text()


async def test_items_that_start_together_share_one_set_up_and_no_file(item):
    first, second, third = await asyncio.gather(item(1), item(2), item(3))
    stamp = installed(first)
    assert installed(second) == installed(third) == stamp
    assert (await first.state()).dirty == () and not (await third.retire()).saved[0].unpushed
    await first.inspect("echo planted | tee libraries/stamp ~/.m2/one")
    later = await item(4)
    assert installed(first) == "planted\n" and installed(second) == installed(later) == stamp
    assert (await later.inspect("cat ~/.m2/one")).runs[0].tail == installed(later, "one").strip()


async def test_a_sandbox_that_is_slow_to_end_is_not_taken_for_a_service(item, monkeypatch):
    monkeypatch.setattr(leftovers, "end_processes", lambda variable, value: True)
    assert installed(await item(1)) == installed(await item(2))


async def test_the_next_item_takes_a_copy_that_was_made_ahead(item, monkeypatch):
    monkeypatch.setattr(templates, "_SPARE_AFTER_SECONDS", 0)
    first = await item(1)
    (spare,) = await until(lambda: list(first.layout.templates.glob("*/spare/work/*/libraries/stamp")))
    inode = spare.stat().st_ino
    assert ((await item(2)).path / "libraries/stamp").stat().st_ino == inode


async def test_what_set_up_read_or_its_command_is_noticed_and_nothing_else(item):
    first = await item(1)
    commit(first.remote, {"src/code.py": "changed", "src/new.py": "", "NEWS": ""})
    assert installed(await item(2)) == installed(first)
    commit(first.remote, {"wanted": "one two\n"})
    third = await item(3)
    assert installed(third) != installed(first) and installed(third, "one") == installed(first, "one")
    assert installed(await item(4), "two") == installed(third, "two")
    assert len(list(first.layout.templates.iterdir())) == 1
    commit(first.remote, {"web/package-lock.json": "{}"})
    assert installed(fifth := await item(5)) != installed(third)
    assert installed(await item(6, "sh ./install.sh")) != installed(fifth)


async def test_a_set_up_that_builds_from_a_folder_sees_a_new_file_in_it(item):
    setup = "mkdir libraries; ls src > libraries/stamp"
    commit((await item(1, setup)).remote, {"src/new.py": ""})
    assert installed(await item(2, setup)) == "code.py\nnew.py\n"


async def test_in_a_projects_own_folder_only_a_new_file_of_a_kind_that_was_read_counts(item, unprepared):
    commit(unprepared.remote, {"package.json": "{}"})
    setup = "cat package.json *.sh > /dev/null; sh install.sh"
    first = await item(1, setup)
    commit(first.remote, {"notes.txt": ""})
    assert installed(await item(2, setup)) == installed(first)
    commit(first.remote, {"more.sh": ""})
    assert installed(await item(3, setup)) != installed(first)


async def test_where_reads_leave_no_trace_any_change_counts(item, monkeypatch):
    monkeypatch.setattr(inputs, "notes_reads", lambda folder: False)
    first = await item(1)
    assert installed(await item(2)) == installed(first)
    commit(first.remote, {"NEWS": ""})
    assert installed(await item(3)) != installed(first)


async def test_a_branch_with_another_lock_file_is_set_up_for_itself_and_shares_nothing(item, unprepared):
    git(unprepared.remote, "branch", unprepared.name)
    unprepared.someone_commits(unprepared.name, {"wanted": "one two\n"})
    assert installed(await item(1), "two")
    git(unprepared.remote, "branch", "-D", unprepared.name)
    assert (await (await item(2)).inspect("ls libraries ~/.m2 | grep two")).runs[0].exit_code == 1


@pytest.mark.parametrize("confinement", ["bubblewrap", "none"])
async def test_absolute_paths_lead_into_the_items_own_checkout(item):
    setup = """mkdir libraries; ln -s "$PWD/src" libraries/link; printf "%s/src" "$PWD" > libraries/text
    printf '\\0%s/src' "$PWD" > libraries/binary; chmod 555 libraries/text; echo "$PWD" > .git/hooks/pre-commit
    git config core.hooksPath "$PWD/hooks"; git config 'merge.a.b.driver' 'say "x"'"""
    await item(1, setup)
    work = await item(1234, setup)
    assert (work.path / "libraries/link").readlink() == work.path / "src"
    assert installed(work, "text") == f"{work.path}/src" and (work.path / "libraries/text").stat().st_mode == 0o100555
    (kept,) = work.layout.templates.glob("*/files/work/*/libraries/binary")
    assert len(installed(work, "binary")) == kept.stat().st_size
    assert (work.path / installed(work, "binary")[1:]).samefile(work.path / "src")
    assert (work.path / ".git/hooks/pre-commit").read_text() == f"{work.path}\n"
    assert (work.git("config", "core.hooksPath"), work.git("config", "merge.a.b.driver")) == (
        f"{work.path}/hooks",
        'say "x"',
    )


@pytest.mark.parametrize(
    "more", ["echo $THE_LOOP_WORK_ITEM > libraries/item", "sh name.sh", "cat pyproject.toml", "echo x >> README.md"]
)
async def test_a_set_up_that_no_copy_can_stand_for_runs_in_each_item_with_the_caches(item, unprepared, more):
    commit(unprepared.remote, {"name.sh": "echo $THE_LOOP_WORK_ITEM > libraries/item", "pyproject.toml": "[tool]"})
    first, second = await item(1, f"sh install.sh; {more}"), await item(2, f"sh install.sh; {more}")
    assert installed(first) != installed(second) and installed(first, "one") == installed(second, "one")


async def test_a_file_and_its_twin_in_the_cache_are_stored_once_in_each_item(item):
    setup = "mkdir libraries; seq 9999 | tee ~/twin libraries/a > libraries/b; ln ~/twin ~/as-uv-does"
    first, second = await item(1, setup), await item(2, setup)
    a, b, twin = (
        [(work.path / name).stat().st_ino for work in (first, second)]
        for name in ("libraries/a", "libraries/b", "../../home/twin")
    )
    assert twin in (a, b) and len({*a, *b}) == 4


async def test_an_old_or_half_made_template_is_dropped(item, monkeypatch):
    first = await item(1)
    (first.layout.templates / "half-made/work").mkdir(parents=True)
    later = time.time() + templates.LIFE_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert installed(await item(2), "one") != installed(first, "one")
    assert len(list(first.layout.templates.iterdir())) == 1


async def test_a_kept_checkout_gets_its_caches_back(item):
    work = await item(1)
    for folder in (work.layout.home, work.layout.scratch):
        shutil.rmtree(folder(work.site.item))
    work.write({"libraries/stamp": "mine"})
    assert (await (await item(1)).inspect("test -e ~/.m2/one")).runs[0].exit_code == 0 and installed(work) == "mine"


@pytest.mark.parametrize("confinement", ["none"])
async def test_an_item_that_is_removed_leaves_no_process_file_or_cache_but_its_conversation(item):
    work = await item(
        1, "setsid sleep 600 > /dev/null 2>&1 & echo $! > pid; until test $(ps -o sid= -p $!) = $!; do :; done"
    )
    home, pid = work.layout.home(work.site.item), (work.path / "pid").read_text().strip()
    for name in (".claude/projects/a.jsonl", ".local/share/opencode/db", ".local/share/pnpm/store/x", ".gradle/x"):
        (home / name).parent.mkdir(parents=True)
        (home / name).touch()

    def state():
        return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()

    assert state().startswith("S")
    await work.retire()
    await until(lambda: state()[:1] in ("", "Z") and not list(work.layout.trash.iterdir()))
    assert sorted(path.name for path in home.rglob("*") if path.is_file()) == ["a.jsonl", "db"]
    assert not work.layout.scratch(work.site.item).exists()
