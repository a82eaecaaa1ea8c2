"""What tests share lives in a conftest or in a module that holds no tests."""

import re

from tests.scratch import PROJECT

IMPORTS_A_TEST = re.compile(r"^\s*(?:from|import) (?:tests\b|\.).*\btest_\w+", re.MULTILINE)


def test_no_module_imports_a_test_module():
    folders = [path for path in (PROJECT / "tests").iterdir() if path.name != "npm"] + [PROJECT / "benchmarks"]
    files = [*PROJECT.glob("tests/*.py"), *(file for folder in folders for file in folder.rglob("*.py"))]
    assert len(files) > 100
    assert not [(file.name, line) for file in files for line in IMPORTS_A_TEST.findall(file.read_text())]
