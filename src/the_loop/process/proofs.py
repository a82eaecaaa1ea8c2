"""The tests that a document of proofs names."""

import re

from the_loop.process.outline import outline

MOST_NAMES = 100

_TOKEN = re.compile(r"[\w./*@-]+(?:::[\w.*-]+)*", re.ASCII)
_FUNCTION = re.compile(r"test_\w+|[Tt]est[A-Z]\w+|Test_\w+|[A-Z]\w+Tests?", re.ASCII)
_ENDING = r"\.(?:py|go|rb|rs|exs|[cm]?[jt]sx?|java|kt|cs|php|sh)"
_FILE = re.compile(rf"(?:test_[\w-]+|[\w.-]+[._](?:test|spec)|[A-Z]\w+(?:Tests?|Spec)){_ENDING}")
_IN_TEST_FOLDER = re.compile(rf"(?:\w[\w.-]*/)*(?:tests?|spec|__tests__)/[\w./-]+{_ENDING}")
_TITLE = re.compile(r"""\b(?:it|test)\(\s*(["'])([^"'\n]{3,200})\1""")
_ADDRESS = re.compile(r"\w+://\S+")
_SELECTED = re.compile(r"(?:-k|-run|-t|--filter|cargo test)[ =][\"']?$")
_NOT_TESTS = {"testCommand", "testTimeoutSeconds", "TestCase", "TestPyPI", "TestFlight", "TestNG", "CTest", "XCTest"}


def named_tests(markdown: str) -> list[str]:
    """Names of functions and files, and titles. One that ends in `*` is only a name's start.

    Code blocks hold output, in which runners make up names of their own, so they are not read.
    """
    names: list[str] = []
    for block in outline(markdown).blocks:
        if block.kind in ("code", "html", "header"):
            continue
        for cell in block.cells[1:] or [block.source]:  # A row's first cell is the criterion.
            names += _names(_ADDRESS.sub(" ", cell[:2000].replace("\\_", "_")))
    return list(dict.fromkeys(names))[:MOST_NAMES]


def _names(text: str) -> list[str]:
    names = [found[2] for found in _TITLE.finditer(text) if found[2].strip("* ")]
    for token in _TOKEN.finditer(text.replace("**", "  ")):
        partial = token[0].endswith("_*") or _SELECTED.search(text[: token.start()])
        first, *members = token[0].strip(".*").split("::")
        file = first.rpartition("/")[2]
        if _FILE.fullmatch(file) or _IN_TEST_FOLDER.fullmatch(first):
            names.append(file)
        elif "/" in first:  # A path, unless it is a subtest of Go's, whose own name is made at run time.
            members += [first.partition("/")[0]] * first.startswith("Test")
        elif not re.search(r"\.[a-z0-9]{1,4}$", first):
            members = [*first.split("."), *members]
        in_module = members[-1:] if "::" in token[0] and first.lower() in ("test", "tests") else []
        named = [name for name in members if _FUNCTION.fullmatch(name) or name in in_module]
        names += [name + "*" * bool(partial) for name in named if name not in _NOT_TESTS]
    return names
