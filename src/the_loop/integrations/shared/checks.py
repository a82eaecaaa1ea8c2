"""What a commit's checks add up to, on any forge."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.model.values import FailedCheck, OpenCheck, Pull

GATES = "the-loop/gates"

State = Literal["passed", "failed", "running", "needs-person"]


class Check(Struct, frozen=True):
    """The latest attempt of one run. Two runs may share a name, and then both count."""

    name: str
    state: State
    url: str = ""
    detail: str = ""  # Why it failed.


class Expected(Struct, frozen=True):
    """The checks that a commit should get."""

    required: frozenset[str] = frozenset()
    usual: frozenset[str] = frozenset()
    some: bool = False  # Checks usually come, whatever their names.


def judged(pull: Pull, checks: Iterable[Check], expected: Expected, complete: bool = True) -> Pull:
    """Unless `complete`, some checks are hidden from us, so none is known to be missing and nothing is green."""
    shown = [check for check in checks if check.name != GATES]
    required = expected.required - {GATES}
    failed = [FailedCheck(c.name, c.url, c.detail, c.name in required) for c in shown if c.state == "failed"]
    unfinished = [
        OpenCheck(c.name, c.state, c.url, c.name in required)
        for c in shown
        if c.state == "running" or c.state == "needs-person"
    ]
    missing = (required | expected.usual) - {GATES, *(check.name for check in shown)}
    unfinished += [OpenCheck(name, "missing", required=name in required) for name in sorted(missing)]
    if expected.some and not (shown or missing):
        unfinished.append(OpenCheck("", "missing"))
    pull = replace(pull, failed=tuple(failed), unfinished=tuple(unfinished) if complete else ())
    if failed:
        return replace(pull, checks="failed")
    return replace(pull, checks="pending" if unfinished or not complete else "green" if shown else "none")


def usual(commits: Sequence[Collection[str]]) -> Expected:
    """From the names of the checks on some recent commits. A commit that skipped them all is no evidence of a name."""
    checked = [names for commit in commits if (names := frozenset(commit) - {GATES})]
    if not checked or 2 * len(checked) < len(commits):
        return Expected()
    return Expected(usual=frozenset.intersection(*checked), some=True)
