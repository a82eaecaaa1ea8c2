"""The tests that a file defines, and which of them it skips. It goes by the look of each line, in any language."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_LONGEST_LINE = 500
_DEFINES = re.compile(
    r"(?:(?:async|public|static|export|local)\s+)*(?:def|function|func|sub)\s+(?:\([^)]*\)\s*)?(?P<named>[tT]est\w*)"
    r"|(?P<shell>test\w+)\s*\(\)\s*\{"
    r"|(?:@|(?:t|Deno)\.)?[xf]?(?:it|test|specify|scenario)(?:\.\w+)*(?:(?<=\.each)\(.*?\))?[\s(]+"
    r"(?P<quote>['\"`])(?P<titled>(?:\\.|[^\\])+?)(?P=quote)"
    r"|TEST(?:_[FP]|_CASE)?\((?P<macro>[^)]+)\)"
)
_MARKS_NEXT = re.compile(r"#\[(\w+::)?(rs)?test\b|@(Parameterized)?Test\b|\[(Fact|Theory|Test|TestMethod)\b")
_FUNCTION = re.compile(r"\b(?:fn|void|fun|func|Task)\s+(`[^`]+`|\w+)")
_ANNOTATION = ("@", "#[", "[")
_COMMENT = re.compile(r"//(?!go:build)|#(?!\[)|/?\*")
# One that is never closed runs to the end, so that the text is read only once.
_BLOCK = re.compile(r"^[ \t]*/\*.*?(?:(?P<comment>\*/)|\Z)|\"{3}.*?(?:(?P<string>\"{3})|\Z)", re.MULTILINE | re.DOTALL)
_TITLE_BELOW = re.compile(r"\b(it|test)((?:\.\w+){0,3})\(\s+(?=['\"`])")
_SKIPS = re.compile(
    r"@(unittest\.)?(skip\w*|expectedFailure)\b|\bmark\.(skip(if)?|xfail)\b|\bpytest\.(skip|xfail|importorskip)\("
    r"|\bskipTest\(|\braise\s+(unittest\.)?SkipTest|\b__test__\s*=\s*False|^collect_ignore"
    r"|\b(it|test|describe|context|suite)(\.\w+)?\.(skip(If)?|only|todo|failing|fixme)\b|^x(it|test|describe|context)\b"
    r"|^f(it|describe)\s*\(?\s*['\"`]|\b(t|this)\.(skip|todo)\(|[{,]\s*(skip|todo):\s*(true|['\"])|\.Skip(f|Now)?\("
    r"|#\[ignore\b|@(Disabled\w*|Ignore)\b|\[Ignore\b|\bSkip\s*=\s*\"|^(skip|pending)(\s*$|[\s(]+['\"])"
    r"|\bmarkTest(Skipped|Incomplete)\(|@tag\s+:skip|\bGTEST_SKIP\b|\bDISABLED_\w|\bXCTSkip|^//go:build\b"
)
# The tests inside a source file: all from where they begin, or single examples and functions.
_OWN_TESTS = re.compile(
    r"^[ \t]*(#\[cfg\(test\)\]\s*mod \w+ \{|#\[(\w+::)?test\b|test \".*\" \{|unittest ?\{|if \(import\.meta\.vitest\))",
    re.MULTILINE,
)
_OWN_TEST = re.compile(
    r"^([ \t]*)(?:(?:>>>|iex>) .*\n.*|//[/!] +assert.*|#\[cfg\(test\)\]\s*mod \w+;"
    r"|def test_\w*\((?:self)?\).*(?:\n\1[ \t].*){0,100}assert.*)",
    re.MULTILINE,
)


class Defined(NamedTuple):
    bodies: dict[str, str]  # By the test's name.
    skips: Counter[str]  # Likewise. Those of the whole file have no name.


def defined_in(text: str) -> Defined:
    bodies: dict[str, list[str]] = {}
    skips, seen = Counter[str](), Counter[str]()
    current, marked, skips_next = "", False, 0
    for line in (line.strip()[:_LONGEST_LINE] for line in _live(text).splitlines()):
        if not line or _COMMENT.match(line):
            continue
        marked = marked or bool(_MARKS_NEXT.match(line))
        skipping = bool(_SKIPS.search(line))
        if name := _name_in(line, marked):
            seen[name] += 1
            current, marked = name + f" ({seen[name]})" * (seen[name] > 1), False
            bodies[current] = []
            skips[current] += skips_next + skipping
            skips_next = 0
        elif line.startswith(_ANNOTATION) or re.match(r"\W*x?f?(describe|context|suite)\b", line):
            skips_next += skipping
        elif current:
            bodies[current].append(line)
            skips[current] += skipping
        else:
            skips[""] += skipping
    skips[""] += skips_next
    return Defined({name: "\n".join(lines) for name, lines in bodies.items()}, +skips)


def _live(text: str) -> str:
    """Without the blocks that put tests out of action, and with each title on its test's line."""

    def kept(block: re.Match[str]) -> str:
        return "" if block["comment"] or (block["string"] and "def test" in block[0]) else block[0]

    return _TITLE_BELOW.sub(r"\1\2(", _BLOCK.sub(kept, text.removeprefix("\ufeff")))


def _name_in(line: str, marked: bool) -> str:
    if marked and (function := _FUNCTION.search(line)):
        return function[1].strip("`")
    found = _DEFINES.match(line)
    return (found["named"] or found["shell"] or found["titled"] or found["macro"]) if found else ""


def own_tests(text: str) -> list[str]:
    """The parts of a source file that are tests."""
    start = _OWN_TESTS.search(text)
    lines = text[start.start() :].splitlines() if start else []
    singles = (found[0] for found in _OWN_TEST.finditer(text))
    return [" ".join(part.split()) for part in (*singles, *lines) if part.strip()]


def deleted(old: Mapping[str, Defined], new: Mapping[str, Defined]) -> Iterator[tuple[str, str]]:
    """The file and name of each test that is gone. One that has only moved, or has another name, is not."""
    arrived = [
        (name, body)
        for path, defined in new.items()
        for name, body in defined.bodies.items()
        if path not in old or name not in old[path].bodies
    ]
    names, bodies = Counter(name for name, _ in arrived), Counter(body for _, body in arrived if body)
    for path, defined in old.items():
        for name, body in defined.bodies.items():
            if path in new and name in new[path].bodies:
                continue
            if names[name] > 0 or bodies[body] > 0:
                names[name], bodies[body] = names[name] - 1, bodies[body] - 1
            else:
                yield path, name


def skipped(old: Mapping[str, Defined], new: Mapping[str, Defined]) -> Iterator[tuple[str, str]]:
    """The file and name of each test that has gained a reason not to run."""
    left = sum((defined.skips for path, defined in old.items() if path not in new), Counter[str]())
    for path, defined in new.items():
        yield from ((path, name) for name in defined.skips - (old[path].skips if path in old else left))
