"""Tests see a commit's files and installed dependencies, and nothing else."""

import asyncio
import sys

import pytest

from tests.scratch import commit, repository, until
from the_loop.core.model import effects
from the_loop.core.model.values import Change, Checkout, Command, Repo, Site
from the_loop.host.workspace import untracked

SETUP = "mkdir anything && cp wanted anything/installed && date +%N%N > anything/stamp"
PYTHON = getattr(sys, "_base_executable", sys.executable)


async def claim(work, line, setup=""):
    return await work.do(effects.Inspect, 1, work.spec, (Command(work.repo.name, line, setup=setup, test=True),))


async def claimed(work, line, setup=""):
    (run,) = (await claim(work, line, setup)).runs
    return run


async def queued(work, line, setup="", by=None):
    changes = tuple([Change("github:octo/hello#9", (await one.push()).head, "refs/heads/x") for one in by or [work]])
    command = Command(work.repo.name, line, setup=setup, test=True)
    return (await work.do(effects.TestCombined, work.repo, changes, "", command)).run


@pytest.mark.parametrize("confinement", ["bubblewrap", "none"])
async def test_an_ignored_file_is_not_seen_and_the_agent_is_told(work):
    work.commit({".gitignore": "lib/\nbuild/\n__pycache__/\n", "app/main.py": ""})
    work.write({"app/lib/util.py": "", "app/build/a.py": "", "app/__pycache__/a.pyc": ""})
    run = await claimed(work, "test -e app/lib/util.py || test -e app/build")
    assert run.exit_code == 1 and "which git ignores: app/lib/util.py, app/build/. If" in run.tail
    work.git("add", "-f", "app/lib")
    work.git("commit", "-m", "Add it")
    run = await claimed(work, "test -e app/lib/util.py && touch made")
    assert (run.exit_code, run.tail, run.tree) == (0, "", work.git("rev-parse", "HEAD^{tree}"))
    assert not (work.path / "made").exists() and not list(work.layout.test_runs.iterdir())


@pytest.mark.slow
async def test_tests_have_what_set_up_makes_of_the_commit_and_not_what_the_agent_made_of_that(unprepared):
    work = unprepared
    commit(work.remote, {".gitignore": "anything\n", "wanted": "one"})
    await work.prepare(SETUP)
    stamp = (work.path / "anything/stamp").read_text().strip()
    work.commit({"code.py": ""})
    work.write({"anything/installed": "patched"})
    for run in (await claimed(work, "cat anything/*", SETUP), await queued(work, "cat anything/*", SETUP)):
        assert run.tail == f"one{stamp}"
    work.commit({"wanted": "two"})
    for run in (await claimed(work, "cat anything/i*", SETUP), await queued(work, "cat anything/i*", SETUP)):
        assert run.tail == "two"
    work.git("rm", "wanted")
    work.git("commit", "-m", "Break the set-up")
    assert "sets a fresh copy up" in (await claimed(work, "true", SETUP)).tail


@pytest.mark.parametrize("confinement", ["bubblewrap", "none"])
@pytest.mark.slow
async def test_what_the_agent_installed_serves_and_an_editable_install_leads_to_the_commit(work):
    work.commit({".gitignore": "lib/\nnode_modules\n/my-env\n", "src/app/__init__.py": "", "web/a.js": ""})
    install = f"""{PYTHON} -m venv --without-pip my-env && echo "$PWD/src" > "$(echo my-env/lib/*/site*)/app.pth"
    mkdir -p web/node_modules/x"""
    assert (await work.inspect(install)).runs[0].exit_code == 0
    work.write({"src/app/lib/__init__.py": ""})
    line = "test -d web/node_modules/x && my-env/bin/python -c 'import app; print(1); import app.lib'"
    for run in (await claimed(work, line), await queued(work, line)):
        assert "1" in run.tail.splitlines() and "No module named 'app.lib'" in run.tail


@pytest.mark.slow
async def test_what_the_agent_installed_in_its_home_serves_but_its_login_does_not(work):
    await work.inspect("mkdir ~/.m2 ~/.claude $XDG_CACHE_HOME; touch ~/.m2/a ~/.claude/login $XDG_CACHE_HOME/b")
    assert (await claimed(work, "ls ~/.m2/a $XDG_CACHE_HOME/b && test ! -e ~/.claude")).exit_code == 0


@pytest.mark.slow
async def test_the_queue_takes_the_dependencies_of_the_change_that_edits_them(work):
    other = type(work)(work.host, work.layout, work.remote)
    other.site = Site("github:octo/hello#8", (Checkout(work.repo, "loop/8"),))
    await other.prepare()
    work.commit({"a.js": ""})
    other.commit({"package.json": "{}"})
    work.write({"node_modules/old": ""})
    other.write({"node_modules/new": ""})
    assert (await queued(work, "ls node_modules", by=[work, other])).tail == "new"


@pytest.mark.slow
async def test_an_items_other_repositories_lie_beside_the_copy(unprepared, tmp_path):
    work, other = unprepared, Repo("octo/other", str(repository(tmp_path / "other")), "main")
    work.site = Site(work.site.item, (*work.site.checkouts, Checkout(other, work.name)))
    await work.prepare()
    commit(work.layout.checkout(work.site.item, other.name), {"api": "new"})
    work.commit({"a": ""})
    for run in (await claimed(work, "cat ../octo-other-*/api"), await queued(work, "cat ../octo-other-*/api")):
        assert run.tail == "new"


async def test_a_run_ends_when_its_commit_is_superseded(work):
    running = asyncio.create_task(claim(work, "touch started; sleep 600"))
    await until(lambda: list(work.layout.test_runs.glob("*/work/*/started")))
    work.commit({"a": ""})
    seen = await running
    assert seen.runs == () and "HEAD moved" in seen.problems[0] and not list(work.layout.test_runs.iterdir())


async def test_the_agents_ignored_files_are_saved_and_come_back_ignored(unprepared):
    work, setup = unprepared, "mkdir -p made && echo x > made/by-set-up && echo x > made/edited"
    commit(work.remote, {".gitignore": "lib/\nmade\nnode_modules\ndist\n*.pyc\n*.bin\n"})
    await work.prepare(setup)
    assert not (await work.retire(remove=False)).saved[0].unpushed
    own = {"app/lib/util.py": "mine", "made/edited": "mine", "large.bin": "x" * (untracked.LIGHT_FILE_BYTES + 1)}
    work.write(own | {"app/lib/node_modules/x": "", "dist/x": "", "a.pyc": ""})
    for _ in range(2):
        saved = (await work.retire()).saved
        assert saved[0].unpushed
        await work.prepare(restore=saved)
        listed = work.git("ls-files", "--others", "--ignored", "--exclude-standard").split()
        assert {name: (work.path / name).read_text() for name in listed} == own
        assert work.git("status", "--porcelain") == ""
