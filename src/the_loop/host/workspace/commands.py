"""The setup, test and graph commands that the daemon runs in a checkout, and the files that they leave."""

import asyncio
import os
import time
from contextlib import suppress
from functools import partial

from the_loop import programs
from the_loop.core.model.values import Command, CommandRun
from the_loop.core.text import ansi
from the_loop.host.leftovers import COMMAND_MARK
from the_loop.host.workspace.clone import Changes, Clone

_CLOCK_TICK = 0.01  # Files are stamped from a coarser clock.
_PULSE_SECONDS = 1


async def run_command(clone: Clone, command: Command, commit: str, before: Changes, key: str) -> CommandRun:
    """`note_leftovers` must follow, even if only after a restart."""
    if clone.notes.read().running != key:
        untracked = frozenset(map(os.fsencode, before.untracked))
        clone.notes.update(running=key, running_since=time.time(), untracked_before=untracked)
    pulse = asyncio.create_task(_beat(clone))
    try:
        return await run_line(clone, command, commit, command.line)
    finally:
        pulse.cancel()
        (clone.private_git_dir / "pulse").touch()


async def _beat(clone: Clone) -> None:
    """A command dies with the daemon, and the agent works on. This tells a restarted daemon when that was."""
    while True:
        (clone.private_git_dir / "pulse").touch()
        await asyncio.sleep(_PULSE_SECONDS)


async def run_line(clone: Clone, command: Command, commit: str, line: str) -> CommandRun:
    start = partial(
        programs.run,
        clone.sandbox.wrap(clone.site, ["/bin/sh", "-c", line]),
        env=clone.sandbox.environment(clone.site) | {COMMAND_MARK: str(clone.item_dir)},
        cwd=clone.path,
        timeout=command.timeout,
        limit=command.kept_bytes,
        merge_stderr=True,
    )
    done, ceiling = await clone.sandbox.ceilings.run(clone.item_dir, start)
    limit = f"{command.timeout / 60:g} minutes" if command.timeout >= 120 else f"{command.timeout:g} seconds"
    ending = f"\n(Stopped at its time limit of {limit}.)" if done.timed_out else ""
    if ceiling:
        ending = f"\n(Stopped at a ceiling: {ceiling}.)"
    code = done.code if done.code >= 0 else 128 - done.code
    tail = ansi.plain(done.out) + ending
    return CommandRun(command, commit, code, tail, cut_short="ceiling" if ceiling else "time" if done.timed_out else "")


def note_leftovers(clone: Clone, after: Changes) -> None:
    notes, pulse = clone.notes.read(), clone.private_git_dir / "pulse"
    over_by = pulse.stat().st_mtime + 2 * _PULSE_SECONDS if pulse.exists() else time.time()
    appeared, made = set(map(os.fsencode, after.untracked)) - notes.untracked_before, set()
    for path in appeared | notes.leftovers.keys():
        with suppress(FileNotFoundError, NotADirectoryError):
            changed = (clone.path / os.fsdecode(path)).lstat().st_ctime
            if changed <= over_by and (path in appeared or changed > notes.running_since - _CLOCK_TICK):
                made.add(path)
    leftovers = notes.leftovers | dict.fromkeys(made, min(over_by, time.time()))
    clone.notes.update(leftovers=leftovers, running="", untracked_before=set())
    clone.hide_from_agent(map(os.fsdecode, sorted(made - notes.leftovers.keys())))


def agents_own(clone: Clone, changes: Changes) -> list[str]:
    leftovers = clone.notes.read().leftovers
    return changes.edited + [path for path in changes.untracked if os.fsencode(path) not in leftovers]
