"""Setting an item's new checkout up: from the repository's template where that fits, or else by its commands."""

import os
import time
from collections.abc import Iterable, Sequence

from the_loop.core.model.values import Command, CommandRun
from the_loop.host import safe_fs
from the_loop.host.workspace import untracked
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.commands import note_leftovers, run_command
from the_loop.host.workspace.templates import Templates


async def set_up(clone: Clone, commands: Sequence[Command], templates: Templates, key: str) -> CommandRun | None:
    """Unless that was done before. Returns the command that failed."""
    notes, mark = clone.notes.read(), clone.layout.scratch(clone.site.item) / ".set-up"
    mark.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not commands:
        clone.notes.update(used_before_setup=notes.used_before_setup or not notes.set_up_at)
        return None
    if notes.set_up_at:
        if not os.path.lexists(mark):  # The checkout was kept when its item ended, and the caches were not.
            await templates.warm(clone, commands, "")
            safe_fs.write(mark.parent, mark.name, b"")
        return None
    untouched = not (notes.restored or notes.used_before_setup or notes.running_since > notes.made_at)
    start = (await clone.tips()).head if untouched else ""
    if made := (await templates.warm(clone, commands, start)).installed:
        clone.notes.update(leftovers=notes.leftovers | dict.fromkeys(made.unignored, time.time()))
        clone.hide_from_agent(map(os.fsdecode, made.unignored))
        _note_installed(clone, made.installed)
    elif failed := await _run(clone, commands, key):
        return failed
    await clone.adopt_filters()
    clone.notes.update(set_up_at=time.time())
    safe_fs.write(mark.parent, mark.name, b"")
    return None


async def _run(clone: Clone, commands: Sequence[Command], key: str) -> CommandRun | None:
    head = (await clone.tips()).head
    await clone.collect(head)
    changes, before = await clone.changes(head), await untracked.topmost(clone, head)
    for command in commands:
        run = await run_command(clone, command, head, changes, key)
        changes = await clone.changes(head)
        note_leftovers(clone, changes)
        _note_installed(clone, map(os.fsencode, await untracked.topmost(clone, head) - before))
        if run.exit_code:
            return run
    return None


def _note_installed(clone: Clone, paths: Iterable[bytes]) -> None:
    clone.notes.update(installed=clone.notes.read().installed | dict.fromkeys(paths, time.time()))
