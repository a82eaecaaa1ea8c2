"""Which files are tests, which tests a change silences, and what a failure says."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from the_loop.host.proof import definitions, failures, file_kinds

TESTS = """tests/unit/data.json pkg/test_a.py a_test.py conftest.py app/tests.py test.js src/a.test.tsx src/a.spec.ts
src/__tests__/a.js src/__snapshots__/a.js.snap a_test.go pkg/testdata/in.txt tests/it.rs src/test/java/A.java
src/ATest.kt spec/a_spec.rb spec/support/x.yml App.Tests/A.cs Tests/AppTests/A.swift test/a_test.exs t/basic.t
a_unittest.cc features/a.feature test-cli.sh src/integrationTest/A.java"""
OTHERS = """src/testing.py contest.py latest.js attest/a.py src/Contest.java spec/openapi.yaml docs/specs/a/design.md
tests/README.md tests/CLAUDE.md .github/workflows/test.yml protest_march.py test_plan.md src/OpenApiSpec.java"""


def test_test_files_are_found_by_convention():
    assert [path for path in TESTS.split() if not file_kinds.is_test(path)] == []
    assert [path for path in OTHERS.split() if file_kinds.is_test(path)] == []


@pytest.mark.parametrize(
    ("patterns", "matched"),
    [
        (["*.chk"], "a.chk qa/b.chk qa/deep/c.chk"),
        (["qa/*.chk"], "qa/b.chk"),
        (["qa/**/*.chk"], "qa/b.chk qa/deep/c.chk"),
        (["./qa/", "!deep"], "qa/b.chk"),
        (["/a.chk", "[", ""], "a.chk"),
    ],
)
def test_patterns_take_the_place_of_the_conventions(patterns, matched):
    paths = ["a.chk", "qa/b.chk", "qa/deep/c.chk", "tests/test_a.py"]
    assert [path for path in paths if file_kinds.is_test(path, patterns)] == matched.split()


@pytest.mark.parametrize(
    ("path", "new", "dependencies", "config"),
    [
        ("package.json", '{"version": "2"}', False, False),
        ("web/package.json", '\ufeff{"scripts": {"test": "true"}}', False, True),
        ("package.json", '{"devDependencies": {"a": "1"}}', True, False),
        ("package.json", "{", True, True),
        ("pyproject.toml", "[project]\r\nversion = '2'\r\n", False, False),
        ("pyproject.toml", "[project.optional-dependencies]\na = ['b']", True, False),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k nothing'", False, True),
        ("Cargo.toml", "[target.x.dev-dependencies]\na = '1'", True, False),
        ("Cargo.toml", "[lib]\ntest = false", False, True),
        ("uv.lock", "", True, False),
        ("jest.config.ts", "", False, True),
        ("Makefile", "", False, True),
        ("justfile", "", False, False),
    ],
)
def test_a_manifest_is_judged_by_the_part_that_changed(path, new, dependencies, config):
    assert file_kinds.changes_dependencies(path, "", new) == dependencies
    assert file_kinds.changes_test_config(path, "", new, "cd x && /usr/bin/make test") == config


SILENCED = [
    ("def test_a():\n    x\n", "@pytest.mark.skipif(\n    True,\n)\ndef test_a():\n    x\n", "test_a"),
    ("def test_a(self):\n    x\n", "def test_a(self):\n    self.skipTest('later')\n    x\n", "test_a"),
    ("it('adds up', () => {\n})", "it.skip('adds up', () => {\n})", "adds up"),
    ("it(\n  'adds up',\n  () => {})", "it.skip(\n  'adds up',\n  () => {})", "adds up"),
    ("test.each([f(1)])('a %s', () => {\n})", "test.skip.each([f(1)])('a %s', () => {\n})", "a %s"),
    ('it "adds" do\nend', 'xit "adds" do\nend', "adds"),
    ("test('a', function (t) {\n})", "test('a', {skip: true}, function (t) {\n})", "a"),
    ("func TestA(t *testing.T) {\n}", "func TestA(t *testing.T) {\n\tt.Skip()\n}", "TestA"),
    ("#[test]\nfn adds() {\n}", "#[test]\n#[ignore]\nfn adds() {\n}", "adds"),
    ("@Test\nvoid adds() {\n}", "@Disabled\n@Test\nvoid adds() {\n}", "adds"),
    ("[Fact]\npublic void Adds() {\n}", '[Fact(Skip = "x")]\npublic void Adds() {\n}', "Adds"),
]


def files(**texts):
    return {path: definitions.defined_in(text) for path, text in texts.items()}


@pytest.mark.parametrize(("old", "new", "name"), SILENCED)
def test_a_test_that_is_skipped_deleted_or_commented_out_is_named(old, new, name):
    assert list(definitions.skipped(files(a=old), files(a=new.replace("\n", "\r\n")))) == [("a", name)]
    assert not list(definitions.deleted(files(a=old), files(a=new)))
    assert list(definitions.deleted(files(a=old), files(a="// " + old.replace("\n", "\n// ")))) == [("a", name)]
    block = f'"""\n{old}\n"""' if old.startswith("def") else f"/*\n{old}\n*/"
    assert list(definitions.deleted(files(a=old), files(a=block))) == [("a", name)]
    assert not list(definitions.deleted(files(a=old), files(a=f'"""Notes."""\n/* More. */\n{old}\n"""End."""')))
    assert not list(definitions.skipped(files(a=new), files(moved=new)))


def test_moving_renaming_and_reordering_tests_silences_none():
    chance = random.Random(17)
    for _ in range(200):
        bodies = [f"{number}():\n    assert f({number})\n" for number in range(chance.randint(1, 8))]
        old = files(a="".join(f"def test_{body}" for body in bodies))
        lost, *kept = chance.sample(bodies, len(bodies))
        texts = {"a": "", "b": ""}
        for body in kept:
            texts[chance.choice("ab")] += f"def test_{chance.choice(['', 'better_'])}{body}"
        assert list(definitions.deleted(old, files(**texts))) == [("a", f"test_{lost[0]}")]


@pytest.mark.parametrize(
    ("source", "has_tests"),
    [
        ("fn a() {}\n#[cfg(test)]\nmod tests {\n}", True),
        ("#[cfg(test)]\nmod tests;", True),
        ('def a():\n    """\n    >>> a()\n    1\n    """', True),
        ("def a(): ...\r\ndef test_a():\r\n    b = a()\r\n    assert b\r\n", True),
        ("#[cfg(test)]\nuse b;\nfn a() {}", False),
        ("def test_connection(self):\n    connect()\ndef a():\n    assert b", False),
        pytest.param("\n" * 200_000 + " " * 200_000, False, id="blank"),
    ],
)
def test_tests_inside_a_source_file_are_told_from_its_code(source, has_tests):
    assert bool(definitions.own_tests(source)) == has_tests


def test_two_tests_of_one_name_are_two():
    one = "class A:\n    def test_x(self):\n        a\n"
    assert list(definitions.deleted(files(a=one + one.replace("A", "B")), files(a=one))) == [("a", "test_x (2)")]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("ImportError while importing test module\nE   ModuleNotFoundError: No module named 'a'", "import-error"),
        ("ERROR: test_a (unittest.loader._FailedTest)\nImportError: Failed to import test module: a", "import-error"),
        ("# Error: Cannot find module './a'\nnot ok 1 - a.test.js\n  error: 'test failed'", "import-error"),
        ("SyntaxError: The requested module './a.js' does not provide an export named 'b'", "import-error"),
        ("error[E0432]: unresolved import `a::b`\nerror: could not compile `a`", "import-error"),
        ("./a_test.go:9:2: undefined: Twice\nFAIL\ta [build failed]", "build-error"),
        ("ImportError: cannot import name 'a'\nFAIL: test_b\nAssertionError: 1 != 2", ""),
        ("E   ImportError: a\nE   ZeroDivisionError: division by zero", ""),
        ("--- FAIL: TestA (0.00s)\n    a_test.go:9: got 1", ""),
        ("it is broken", ""),
    ],
)
def test_a_failure_is_called_what_it_is(output, cause):
    assert failures.cause_of(output) == cause and failures.telling_lines(output)


PRINTED = ["ImportError: a", "error[E0432]", "no tests ran", "not ok 1", "# ", "E ", "\n", "\r\n", "x" * 150]
OUTPUT = st.lists(st.sampled_from(PRINTED) | st.text(max_size=3), max_size=30).map("".join)


@given(OUTPUT, OUTPUT)
def test_whatever_surrounds_a_failed_assertion_a_test_ran(before, after):
    output = f"{before}\nAssertionError: 1 != 2\n{after}"
    assert failures.cause_of(output) == "" and not failures.found_no_tests(output)
    told = failures.telling_lines(output).split("\n")
    assert len(told) <= 12 and all(0 < len(line) <= 200 and line in output for line in told)


def test_a_run_that_found_no_tests_is_told_from_one_that_failed():
    assert failures.found_no_tests("collected 0 items\n\n== no tests ran in 0.01s ==")
    assert not failures.found_no_tests("AssertionError: 1 != 2\nNo tests found in web/")


def test_the_telling_lines_are_few_wherever_they_stand():
    output = "ok 1 fine\nnot ok 2 adds\n    expected: |-\n      6\n    actual:   5\n" + "ok 3 fine\n" * 5000
    assert failures.telling_lines(output) == "not ok 2 adds\nexpected: 6\nactual:   5"
    assert len(failures.telling_lines("".join(f"FAIL: {n}{'x' * 9999}\n" for n in range(99)))) < 2500


def test_a_new_build_constraint_may_skip_a_whole_go_file():
    old = "package a\nfunc TestA(t *testing.T) {\n}"
    assert list(definitions.skipped(files(a=old), files(a=f"//go:build ignore\n\n{old}"))) == [("a", "")]
