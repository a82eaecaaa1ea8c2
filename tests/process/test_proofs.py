"""The tests that proofs name, and the results of a testing plan."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.process.samples import DOCUMENTS, GRAPH
from the_loop.process import artifacts, proofs


@pytest.mark.parametrize(
    ("proof", "names"),
    [
        ("test_empty passes.", ["test_empty"]),
        ("**test\\_empty**", ["test_empty"]),
        ("`pytest tests/test_io.py::TestRead::test_empty[a-b]`", ["test_io.py", "TestRead", "test_empty"]),
        ("`pytest -k test_emp`, `test_read_*`", ["test_emp*", "test_read_*"]),
        ("`go test ./... -run TestRead`; TestWrite/empty_file", ["TestRead*", "TestWrite"]),
        ("`ReaderTest.testEmpty` in src/ReaderTest.java", ["ReaderTest", "testEmpty", "ReaderTest.java"]),
        ("`reader::tests::test_empty`, `tests::reads_nothing`", ["test_empty", "reads_nothing"]),
        ("`it('reads nothing')` in read.test.ts", ["reads nothing", "read.test.ts"]),
        ("`npm test` and `testCommand` pass on test_data/empty.csv and test_input.json; latest_run too", []),
        ("`node test/parse.js`, crates/a/tests/io.rs; tests/*.py, /tmp/test/a.py, src/b.py", ["parse.js", "io.rs"]),
        ("https://ci.example.test/test_run shows it", []),
    ],
)
def test_names_are_read_as_each_ecosystem_writes_them(proof, names):
    assert proofs.named_tests(f"| Criterion | Proof |\n|-|-|\n| AC1: test_mode is gone | {proof} |") == names
    assert proofs.named_tests(f"- AC1: {proof}\n\n```\ntest_generated_7 PASSED\n```") == names


@given(
    st.lists(
        st.sampled_from(
            [*["test_", "Test", "A", "x", "::", "/", ".", "*", "(", "'", "-k", "|", "\n", "-", "`"], " ", "it("]
        )
    ).map("".join)
)
def test_any_text_gives_names_that_stand_in_it(text):
    assert all(name.removesuffix("*").strip() and "\n" not in name for name in proofs.named_tests(text))


@pytest.mark.parametrize(
    ("old", "new", "recorded"),
    [
        ("", "", False),
        ("file | |", "file | TBD |", False),
        ("file | |", "file | ✅ |", True),
        ("lts\n", "lts\nOK", True),
    ],
)
def test_results_count_in_a_column_or_a_section(old, new, recorded):
    assert artifacts.has_results(DOCUMENTS["testing-plan.md"].replace(old, new)) == recorded
    assert not artifacts.has_results(GRAPH.node("test-planning").documents[0].template)
