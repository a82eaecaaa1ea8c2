"""Running the test command on the base with only a change's test files, in a copy that no agent has."""

import asyncio
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from the_loop.core.model.effects import CompareTests
from the_loop.core.model.proof import Comparison
from the_loop.core.model.values import CommandRun
from the_loop.gitcli import Git, nul_separated
from the_loop.host import safe_fs
from the_loop.host.proof import failures, file_kinds, scope
from the_loop.host.proof.scope import Edit
from the_loop.host.workspace import testing
from the_loop.host.workspace.clone import Clone, clone_of
from the_loop.host.workspace.mirror import HEADS
from the_loop.host.workspace.templates import Templates
from the_loop.host.workspace.testing import Subject

_OUTPUT_BYTES = 2 << 20  # Some programs report a failure where it happens, and then thousands of passes.
_EDITABLE_INSTALLS = ("lib/python*/site-packages/*.pth", "lib/python*/site-packages/__editable__*.py")
_INSTALL_RECORDS = "*/lib/python*/site-packages/*.dist-info/direct_url.json"


async def compare(clones: Sequence[Clone], effect: CompareTests, templates: Templates) -> Comparison:
    """The base alone is run only after a failure, to see that the failure is not its own."""
    change, command = effect.scope, replace(effect.command, kept_bytes=_OUTPUT_BYTES)
    clone = clone_of(clones, change.repo)
    git = clone.mirror.git
    tests = scope.test_edits(clone, await scope.edits_between(git, change.base, change.commit), effect.test_files)
    others = [await _unchanged(one, effect.setups.get(one.repo.name, "")) for one in clones if one is not clone]

    async def run(commit: str) -> CommandRun:
        subjects = [Subject(clone, commit, command.setup, (clone, change.commit)), *others]
        # Not as the item, whose agent may be using the database or the ports that are named after it.
        return await testing.run_tests(subjects, command, templates, as_item=False)

    async def lines(failed: CommandRun) -> str:
        copy = (
            re.escape(str(clone.layout.test_runs)) + r"/+\w+/+" + re.escape(str(clone.path.relative_to(clone.item_dir)))
        )
        return await asyncio.to_thread(failures.telling_lines, re.sub(rf"(file://)?{copy}/", "", failed.tail))

    without = await run(await _with_edits(git, change.base, tests))
    if without.cut_short in ("setup", "ceiling"):
        return Comparison("unknown", "setup-fails" if without.cut_short == "setup" else "not-run", await lines(without))
    if not without.exit_code:
        if change.inline:
            return Comparison("unknown", "tests-in-source")
        if change.code and not command.setup and await asyncio.to_thread(_has_installed_itself, clone, command.line):
            return Comparison("unknown", "installed-copy")
        return Comparison("passes-without", "" if change.code else "no-code")
    if failures.found_no_tests(without.tail):
        return Comparison("unknown", "not-run", await lines(without))
    alone = await run(change.base)
    if alone.exit_code and not _only_lacks(tests, alone):
        return Comparison("unknown", "base-fails", await lines(alone))
    cause = "timeout" if without.cut_short else await asyncio.to_thread(failures.cause_of, without.tail)
    return Comparison("fails-without", cause, await lines(without))


async def _unchanged(clone: Clone, setup: str) -> Subject:
    """The item's other repositories are without the change too."""
    head = (await clone.tips()).head
    await clone.collect(head)
    return Subject(clone, await clone.mirror.git.fork_point(head, HEADS + clone.repo.base), setup, (clone, head))


async def _with_edits(git: Git, base: str, edits: Sequence[Edit]) -> str:
    """A commit that no ref holds."""
    entries = (f"{edit.mode} {edit.new or '0' * len(edit.old)}\t{edit.path}" for edit in edits)
    with tempfile.TemporaryDirectory() as folder:
        git = git.using(GIT_INDEX_FILE=str(Path(folder, "index")))
        await git("read-tree", base)
        await git("update-index", "-z", "--index-info", stdin=nul_separated(entries))
        return await git.commit(await git("write-tree"), [base], "The base, with only the change's test files")


def _only_lacks(tests: Sequence[Edit], run: CommandRun) -> bool:
    """Whether the base fails for having no tests yet, or for lacking a new file that the command names."""
    named = (edit.path for edit in tests if not edit.old and file_kinds.is_named_by(run.command.line, edit.path))
    is_missed = any(PurePosixPath(path).stem in run.tail for path in named)
    return not run.cut_short and (is_missed or failures.found_no_tests(run.tail))


def _has_installed_itself(clone: Clone, line: str) -> bool:
    """An editable install among the item's files is pointed at the copy. Any other still leads to the changed code."""
    named = [Path(word).parent for word in line.split() if word.startswith("/")]
    searched = map(Path, clone.sandbox.environment(clone.site).get("PATH", "").split(os.pathsep))
    shared = {folder.parent for folder in (*named, *searched) if not folder.is_relative_to(clone.item_dir)}
    for path in (path for prefix in shared for pattern in _EDITABLE_INSTALLS for path in prefix.glob(pattern)):
        with suppress(OSError):
            if os.fsencode(clone.path) in (safe_fs.read(path.parent, path.name, 100_000) or b""):
                return True
    for root in (clone.path, clone.layout.home(clone.site.item)):
        for path in root.glob(_INSTALL_RECORDS):
            with suppress(OSError):
                record = safe_fs.read(root, str(path.relative_to(root)), 10_000) or b""
                if clone.path.as_uri().encode() in record and not re.search(rb'"editable":\s*true', record):
                    return True
    return False
