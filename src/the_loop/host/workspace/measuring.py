"""What a commit holds besides the item's own documents. It is read from the mirror."""

import re
from collections.abc import Mapping

from the_loop.gitcli import EVERY_SUBMODULE
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.mirror import HEADS
from the_loop.process import proofs


async def changes_code(heads: Mapping[Clone, str], spec_dir: str) -> bool:
    """Whether heads that change something do so outside the spec folder."""
    for clone, head in heads.items() if spec_dir else ():
        span = f"{HEADS}{clone.repo.base}...{head}"
        if (await clone.mirror.git.attempt("diff", EVERY_SUBMODULE, "--quiet", span, *_outside(spec_dir))).code:
            return True
    return not spec_dir


async def lines_since(heads: Mapping[Clone, str], earlier: Mapping[str, str], spec_dir: str) -> int | None:
    """Lines added and removed. None if an earlier commit is unknown or gone, or a binary file changed."""
    total = 0
    for clone, head in heads.items():
        commit = earlier.get(clone.repo.name)
        if not commit or (lines := await _lines_between(clone, commit, head, spec_dir)) is None:
            return None
        total += lines
    return total


async def _lines_between(clone: Clone, earlier: str, head: str, spec_dir: str) -> int | None:
    """In the branch's own files, so not those that a merge of the base brought elsewhere."""
    if earlier == head:
        return 0
    base = HEADS + clone.repo.base
    counts: list[dict[str, list[str]]] = []
    for span in (f"{earlier}..{head}", f"{base}...{earlier}", f"{base}...{head}"):
        done = await clone.mirror.git.attempt(
            "diff", EVERY_SUBMODULE, "--numstat", "-z", "--no-renames", span, *_outside(spec_dir)
        )
        if done.code:
            return None
        rows = (record.split("\t", 2) for record in done.stdout.decode(errors="replace").split("\0") if record)
        counts.append({path: numbers for *numbers, path in rows})
    since, before, now = counts
    numbers = [number for path in since if path in before or path in now for number in since[path]]
    return sum(map(int, numbers)) if "-" not in numbers else None


async def unknown_tests(heads: Mapping[Clone, str], document: str, spec_dir: str) -> list[str]:
    """The tests that the document names, and that no repository has at its head."""
    unknown = proofs.named_tests(document)
    for clone, head in heads.items():
        if not unknown:
            break
        git, spellings = clone.mirror.git, {name: _spellings(name) for name in unknown}
        patterns = [f"-e{one}" for name in unknown for one in spellings[name]]
        # Prose that mentions a test is not that test.
        found = await git.attempt("grep", "-I", "-h", "-F", *patterns, head, *_outside(spec_dir), ":(exclude)*.md")
        paths = await git.records("ls-tree", "-r", "-z", "--name-only", head)
        text = "\n".join([found.stdout.decode(errors="replace"), *(p for p in paths if not p.endswith(".md"))])
        unknown = [
            name for name in unknown if not any(_stands_in(text, one, name[-1] == "*") for one in spellings[name])
        ]
    return unknown


def _spellings(name: str) -> set[str]:
    """Rails and Elixir write `test "adds up"` for what their runners call `test_adds_up`."""
    name = name.removesuffix("*")
    title = name.removeprefix("test_").replace("_", " ")
    return {name, *(f"test {quote}{title}" for quote in "'\"" if name.startswith("test_"))}


def _stands_in(text: str, name: str, only_start: bool) -> bool:
    return bool(re.search(re.escape(name) + ("" if only_start else r"(?!\w)"), text))


def _outside(spec_dir: str) -> list[str]:
    return ["--", ".", *[f":(exclude,literal){spec_dir}"] * bool(spec_dir)]
