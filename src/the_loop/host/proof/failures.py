"""Reading the output of tests that failed, whichever program ran them."""

import re

from the_loop.core.model.proof import Cause

_LINES, _LINE_CHARACTERS = 12, 200
_IMPORT = re.compile(
    r"ImportError|ModuleNotFoundError|AttributeError: module '[\w.]+' has no attribute|Cannot find (module|package)"
    r"|MODULE_NOT_FOUND|does not provide an export named|Named export '.*' not found"
    r"|Failed to (resolve import|load url)"
    r"|LoadError|uninitialized constant|unresolved import|has no exported member|no required module provides"
)
_BUILD = re.compile(
    r"\[(build|setup) failed\]|^error\[E\d+\]|could not compile|cannot find symbol|COMPILATION ERROR|Compilation failed"
    r"|error (TS|CS)\d+|undefined reference to|^\S+\.(c|cc|cpp|h|swift):\d+:\d+: (fatal )?error|^\S+\.go:\d+:\d+: "
)
# A test ran, and met something other than it expected.
_ASSERTION = re.compile(
    r"^(E|FAILED \S+ -) +(assert|Failed)\b|^FAIL: |^--- FAIL|panicked at|^panic: |^expect\("
    r"|^(expected|actual|Expected):"
    r"|^(E +|FAILED \S+ - )?[\w.]*(Error|Exception)( \[\w+\])?(: |$)"
)
# These name a failure, and say nothing of its kind.
_DETAIL = re.compile(
    r"^(E +\S|(FAILED|ERROR:?|FAIL) \S|not ok\b|[✖✕✘×●] (?!failing tests)|\d+\) \S|\S+_test\.go:\d+: "
    r"|assertion .*failed"
    r"|(left|right|Received|Failure/Error|got|error): |test .* FAILED$|\d+ (failing|tests? failed))"
)
_YAML_BLOCK = re.compile(r": \|-?\r?\n[ #]*")  # In TAP, a value may stand below its name.
_NO_TESTS = re.compile(r"(?i)no tests (ran|found|were found)|no test files found|could not find any test")


def cause_of(output: str) -> Cause:
    """Empty where a test may really have run and failed."""
    lines = _lines(output)
    if any(_ASSERTION.search(line) and not _IMPORT.search(line) for line in lines):
        return ""
    if any(map(_IMPORT.search, lines)):
        return "import-error"
    return "build-error" if any(map(_BUILD.search, lines)) else ""


def telling_lines(output: str) -> str:
    """The first lines that say what failed and how, or else the last ones."""
    lines = _lines(_YAML_BLOCK.sub(": ", output))
    telling = [line for line in lines if any(kind.search(line) for kind in (_ASSERTION, _DETAIL, _IMPORT, _BUILD))]
    return "\n".join(list(dict.fromkeys(telling))[:_LINES] or lines[-_LINES:])


def found_no_tests(output: str) -> bool:
    """Of several suites, one may have found none while another failed."""
    return bool(_NO_TESTS.search(output[-_LINES * _LINE_CHARACTERS :])) and not any(
        map(_ASSERTION.search, _lines(output))
    )


def _lines(output: str) -> list[str]:
    lines = (line.strip().removeprefix("# ")[:_LINE_CHARACTERS] for line in output.splitlines())
    return [line for line in lines if any(map(str.isalnum, line))]
