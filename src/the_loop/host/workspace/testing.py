"""Running tests in copies that hold a commit's files and installed dependencies, and nothing else."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from the_loop.core.model.values import Command, CommandRun, Saved, Site
from the_loop.host import leftovers
from the_loop.host.workspace import documents, preparing, self_installed, untracked
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.commands import run_line
from the_loop.host.workspace.copies import clone_in, made_up_item
from the_loop.host.workspace.templates import Templates

_NAMED_PATHS = 15


class Subject(NamedTuple):
    """One repository of a test run."""

    clone: Clone
    commit: str
    setup: str = ""
    donor: tuple[Clone, str] | None = None  # A checkout whose agent may have installed more, and its commit.


async def run_tests(
    subjects: Sequence[Subject], command: Command, templates: Templates, *, as_item: bool
) -> CommandRun:
    """The command runs in the first subject's copy. The others lie beside it, as in an item."""
    async with copied(subjects, command, templates, as_item=as_item) as (copies, failed_setup):
        return failed_setup or await run_line(copies[0], command, subjects[0].commit, command.line)


@asynccontextmanager
async def copied(
    subjects: Sequence[Subject], command: Command, templates: Templates, *, as_item: bool
) -> AsyncIterator[tuple[list[Clone], CommandRun | None]]:
    """Copies that are ready for the command, unless a set-up failed. They and their processes last for the block.

    `as_item` gives them the item's variables and proxy rules, which last only as long as the item.
    """
    first, layout = subjects[0].clone, subjects[0].clone.layout
    folder = layout.test_runs / os.urandom(4).hex()  # No longer than any item's path, for `relocate`.
    site = replace(first.site, checkouts=tuple(subject.clone.checkout for subject in subjects))
    with made_up_item(layout) as nobody:
        try:
            unready, per_item = await _make_copies(folder, site, subjects, templates)
            # A set-up that names a database after the item would find that it exists.
            site = site if as_item and not per_item else replace(site, item=nobody)
            copies = [clone_in(folder, subject.clone, site) for subject in subjects]
            yield copies, await _finish(list(zip(subjects, copies, strict=True)), unready, command)
        finally:
            leftovers.discard(layout, folder)
            leftovers.unlink_short_tmp(layout.within(folder), "")
            await first.sandbox.end_strays(leftovers.COMMAND_MARK, folder)


async def _finish(pairs: list[tuple[Subject, Clone]], unready: list[Subject], command: Command) -> CommandRun | None:
    for subject, copy in pairs:
        if subject in unready and (run := await run_line(copy, command, pairs[0][0].commit, subject.setup)).exit_code:
            note = f"(That is from `{subject.setup}`, which sets a fresh copy up for the tests.)"
            return replace(run, tail=f"{run.tail}\n{note}", cut_short="setup")
    for subject, copy in pairs:
        if subject.donor:
            await self_installed.bring(*subject.donor, copy, caches=not subject.setup)
    return None


async def _make_copies(
    folder: Path, site: Site, subjects: Sequence[Subject], templates: Templates
) -> tuple[list[Subject], bool]:
    """Returns those whose set-up has yet to run, and whether any set-up differs by item."""
    unready, per_item = [], False
    for subject in subjects:
        copy = clone_in(folder, subject.clone, site)
        await preparing.make(copy, Saved(copy.repo.name, "", subject.commit, unpushed=False))
        if subject.setup:
            warmth = await templates.warm(copy, [Command(copy.repo.name, subject.setup)], subject.commit)
            unready += [] if warmth.installed else [subject]
            per_item |= warmth.per_item
    return unready, per_item


async def with_unseen_files(run: CommandRun, clone: Clone) -> CommandRun:
    """Tell the agent why tests that pass in its checkout may have failed in the copy."""
    found = await untracked.sort(clone, run.commit)
    unseen = [*found.own, *(f"{folder}/" for folder in found.built)]
    if not unseen:
        return run
    names = ", ".join(map(documents.shown, unseen[:_NAMED_PATHS]))
    more = f" and {len(unseen) - _NAMED_PATHS} more" if len(unseen) > _NAMED_PATHS else ""
    note = (
        f"(The tests ran on the commit alone, without these, which git ignores: {names}{more}. "
        "If they need one, correct .gitignore or use `git add -f`, and commit it.)"
    )
    return replace(run, tail=f"{run.tail}\n{note}")
