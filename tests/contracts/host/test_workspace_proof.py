"""What a change touches, and how its tests fare without it: with real git, in the sandbox."""

import sys

import pytest

from tests.scratch import commit, git, repository
from the_loop.core.model import effects
from the_loop.core.model.proof import Comparison, ScopeQuery
from the_loop.core.model.values import Change, Checkout, Command, Repo, Site

PYTHON = getattr(sys, "_base_executable", sys.executable)
UNITTEST = f"{PYTHON} -m unittest"
FAULTY, FIXED = "def double(n):\n    return n + 2\n", "def double(n):\n    return n * 2\n"


def checking(number, name="double", module="maths"):
    case = f"def test_{number}(self):\n        self.assertEqual({name}({number}), {2 * number})\n"
    return f"import unittest\nfrom {module} import {name}\nclass Test(unittest.TestCase):\n    {case}"


@pytest.fixture
async def work(unprepared):
    commit(unprepared.remote, {"maths.py": FAULTY, "test_two.py": checking(2), ".gitignore": "env\n__pycache__\n"})
    await unprepared.prepare()
    return unprepared


async def scope(work, line=UNITTEST, **fields):
    (found,) = (await work.inspect(scopes=(ScopeQuery(work.repo.name, "", "main", line, **fields),))).scopes
    return found


async def compared(work, line=UNITTEST, setup="", timeout=600, test_files=()):
    command = Command(work.repo.name, line, setup=setup, test=True, timeout=timeout)
    change = await scope(work, line, test_files=test_files)
    return (await work.do(effects.CompareTests, change, command, test_files)).comparison


async def test_a_test_that_needs_the_change_fails_on_the_base_and_the_checkout_is_left_alone(work):
    work.commit({"maths.py": FIXED, "test_three.py": checking(3)})
    work.someone_commits("main", {"maths.py": FIXED})  # Not the base that the change was made on.
    await work.do(effects.FetchRemote)
    work.write({"maths.py": "half a thought"})
    before = work.git("status", "--porcelain"), work.git("for-each-ref"), work.git("count-objects")
    found = await compared(work)
    assert (found.verdict, found.cause) == ("fails-without", "")
    assert "test_3" in found.lines.splitlines()[0] and "AssertionError: 5 != 6" in found.lines
    assert before == (work.git("status", "--porcelain"), work.git("for-each-ref"), work.git("count-objects"))
    assert not list(work.layout.test_runs.iterdir())


async def test_a_test_that_never_meets_the_change_passes_without_it(work):
    work.commit({"maths.py": FIXED, "tests/__init__.py": "", "tests/test_again.py": checking(2)})
    assert await compared(work) == Comparison("passes-without")


@pytest.mark.slow
async def test_a_base_that_fails_by_itself_proves_nothing(unprepared):
    commit(unprepared.remote, {"maths.py": FAULTY, "test_three.py": checking(3)})
    await unprepared.prepare()
    unprepared.commit({"maths.py": FIXED, "test_four.py": checking(4)})
    found = await compared(unprepared)
    assert (found.verdict, found.cause) == ("unknown", "base-fails") and "5 != 6" in found.lines


@pytest.mark.slow
async def test_an_import_error_is_called_one_and_names_no_path_of_the_copy(work):
    work.commit({"maths.py": f"{FAULTY}twice = lambda n: n * 2\n", "test_twice.py": checking(3, "twice")})
    found = await compared(work)
    assert (found.verdict, found.cause) == ("fails-without", "import-error")
    assert "cannot import name 'twice' from 'maths' (maths.py)" in found.lines


@pytest.mark.slow
async def test_a_base_is_not_red_for_lacking_the_file_that_the_command_names(work):
    work.commit({"maths.py": FIXED, "test_three.py": checking(3)})
    assert (await compared(work, f"{UNITTEST} test_three")).verdict == "fails-without"


@pytest.mark.slow
async def test_configured_patterns_say_which_files_go_on_the_base(work):
    work.commit({"maths.py": FIXED, "checks/star.sh": "grep -qF '*' maths.py", "test_three.py": ""})
    line = "for one in checks/*.sh; do test ! -e $one || sh $one || exit 1; done; test ! -e test_three.py"
    assert (await scope(work, test_files=("checks/",))).tests.first == ("checks/star.sh",)
    assert (await compared(work, line, test_files=("checks/",))).verdict == "fails-without"
    assert (await compared(work, "test ! -e test_three.py", test_files=("checks/",))).verdict == "passes-without"


@pytest.mark.slow
async def test_a_hang_and_a_set_up_that_fails_are_reported_for_what_they_are(work):
    work.commit({"maths.py": FIXED, "tests/hang": "", "needed": ""})
    assert (await compared(work, "test ! -e tests/hang || sleep 600", timeout=5)).cause == "timeout"
    found = await compared(work, setup="cat needed")
    assert (found.verdict, found.cause) == ("unknown", "setup-fails")


@pytest.mark.parametrize("confinement", ["bubblewrap", "none"])
@pytest.mark.parametrize("by_setup", [False, True])
@pytest.mark.slow
async def test_an_editable_install_never_leads_to_the_changed_code(unprepared, by_setup):
    work = unprepared
    commit(work.remote, {"src/maths.py": FAULTY, "test_two.py": checking(2), ".gitignore": "env\n__pycache__\n"})
    install = f'{PYTHON} -m venv --without-pip env && echo "$PWD/src" > "$(echo env/lib/*/site*)/maths.pth"'
    await work.prepare(*[install] * by_setup)
    await work.as_agent("true" if by_setup else install)
    work.commit({"src/maths.py": FIXED, "test_three.py": checking(3)})
    await work.as_agent("env/bin/python -m unittest")
    found = await compared(work, "env/bin/python -m unittest", setup=install * by_setup)
    assert (found.verdict, found.cause) == ("fails-without", "")


@pytest.mark.slow
async def test_a_plain_install_of_the_changed_code_is_not_taken_for_the_base(work):
    work.commit({"maths.py": FIXED, "test_three.py": checking(3)})
    site = "env/lib/python3.12/site-packages"
    record = f'{{"dir_info": {{}}, "url": "{work.path.as_uri()}"}}'
    work.write({"env/pyvenv.cfg": "", f"{site}/maths.py": FIXED, f"{site}/maths-1.dist-info/direct_url.json": record})
    assert await compared(work, f"cp {site}/maths.py . && {UNITTEST}") == Comparison("unknown", "installed-copy")


@pytest.mark.parametrize("confinement", ["none"])
@pytest.mark.slow
async def test_an_environment_outside_the_item_that_leads_to_its_checkout_is_noticed(work, tmp_path):
    work.commit({"src/sums.py": FIXED, "test_three.py": checking(3, module="sums")})
    env = tmp_path / "shared"
    await work.as_agent(f'{PYTHON} -m venv --without-pip {env} && echo "$PWD/src" > "$(echo {env}/lib/*/site*)/a.pth"')
    assert await compared(work, f"{env}/bin/python -m unittest") == Comparison("unknown", "installed-copy")


@pytest.mark.slow
async def test_an_items_other_repositories_are_without_the_change_too(unprepared, tmp_path):
    work, other = unprepared, Repo("octo/other", str(repository(tmp_path / "other")), "main")
    work.site = Site(work.site.item, (*work.site.checkouts, Checkout(other, work.name)))
    await work.prepare()
    commit(work.layout.checkout(work.site.item, other.name), {"api": "new"})
    work.commit({"tests/api": ""})
    assert (await compared(work, "test ! -e tests/api || cat ../octo-other-*/api")).verdict == "fails-without"


async def test_a_scope_counts_truly_and_names_what_a_reviewer_must_not_miss(unprepared):
    work, two = unprepared, "def test_a():\n    assert a\n\ndef test_b():\n    assert b\n"
    before = {"tests/test_x.py": two, "tests/test_y.py": "def test_c(): ...\n", "old.txt": "1\n2\n3\n"}
    commit(work.remote, before | {"package.json": '{"version": "1"}', "lib.rs": "fn a() {}\n"})
    await work.prepare()
    work.git("mv", "old.txt", "new.txt")
    work.git("rm", "tests/test_y.py")
    work.write({"logo.png": b"\0\1", "odd\nname`": "x\n"})
    work.git("add", "-A")
    work.commit(
        {
            "tests/test_x.py": "@pytest.mark.skip\ndef test_a():\n    assert a\n",
            "package.json": '{"version": "2", "dependencies": {"left-pad": "1"}}',
            "lib.rs": "fn a() {}\n#[test]\nfn works() {}\n",
            ".gitattributes": "* -diff\n",
            **dict.fromkeys([".github/workflows/ci.yml", "Makefile", ".claude/settings.json"], "x\n"),
        }
    )
    found = await scope(work, "make test")
    assert (found.files, found.added, found.removed, found.binary) == (11, 9, 5, 1)
    assert found.deleted.first == ("tests/test_x.py: test_b", "tests/test_y.py")
    assert (found.skipped.first, found.inline.first) == (("tests/test_x.py: test_a",), ("lib.rs",))
    kinds = (found.ci, found.config, found.dependencies, found.agent)
    assert [one for kind in kinds for one in kind.first] == [
        ".github/workflows/ci.yml",
        "Makefile",
        "package.json",
        ".claude/settings.json",
    ]


async def test_what_the_base_brought_in_is_not_changed_since_and_needs_no_other_tests(work):
    first = work.commit({"maths.py": FIXED, "test_three.py": checking(3), "a": ""})
    key = (await scope(work)).key
    work.commit({"a": "more"})
    assert (await scope(work)).key == key
    work.someone_commits("main", {"theirs": ""})
    await work.do(effects.FetchRemote)
    work.git("merge", "--no-edit", "origin/main")
    found = await scope(work, since=(first, "f" * 40))
    assert {commit: names.first for commit, names in found.since.items()} == {first: ("a",)}
    assert found.files == 3 and found.key != key


async def test_someone_elses_pull_request_is_fetched_and_read(work):
    git(work.remote, "branch", "theirs")
    change = Change("github:octo/hello#9", work.someone_commits("theirs", {"AGENTS.md": ""}), "refs/heads/theirs")
    read = await work.do(effects.ReadScope, ScopeQuery(work.repo.name, "", "main"), change)
    assert (read.pull, read.scope.agent.first, read.scope.code) == (change.pull, ("AGENTS.md",), False)
