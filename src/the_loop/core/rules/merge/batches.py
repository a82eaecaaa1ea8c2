"""What the first change of a merge queue does next, given the trees that its batch would make.

The batch is tested whole, and halved while it fails. Results are remembered by tree, so each change that comes to the
front finds the same answer again with no new test, also after a restart.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

MOST_CHANGES = 20


class Test(Struct, frozen=True):
    count: int  # The base with so many changes.


class Pass(Struct, frozen=True):
    count: int  # The first change may merge, as this many end in a tree that passed.


class Fail(Struct, frozen=True):
    count: int  # 1 if the first change breaks the base, and 0 if the base fails by itself.


def next_step(trees: Sequence[str], result: Callable[[str], bool | None]) -> Test | Pass | Fail:
    """`trees` starts with the base's own. `result` is None for a tree that has not been tested."""
    results = list(map(result, trees))
    changed = range(1, len(trees))
    if passing := next((count for count in changed if results[count]), 0):
        return Pass(passing)
    failing = next((count for count in changed if results[count] is False), 0)
    if not failing:
        return Test(len(trees) - 1)
    if failing > 1:
        return Test(failing // 2)
    return Test(0) if results[0] is None else Fail(int(results[0]))
