"""A throw-away copy of an item's commits, set up as for a test run, in which a critic may run things."""

import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from the_loop.core.model.values import Command
from the_loop.host import safe_fs
from the_loop.host.harnesses.base import RUN_TESTS
from the_loop.host.workspace import testing, viewing
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.diff_ends import newest
from the_loop.host.workspace.templates import Templates

_THROWN_AWAY = "This is a copy that is thrown away afterwards, so nothing that you do here changes the work."
_TESTS = "`{script}` runs the tests ({lines}). Run it, and try the inputs that you doubt as far as your tools allow."
_NOT_SET_UP = "Setting the copy up failed, so the tests may fail for that alone. It ended with:\n\n{tail}"


class Copy(NamedTuple):
    first: Clone
    description: str  # For the critic: how to run the tests, and the changes.


@asynccontextmanager
async def made(clones: Sequence[Clone], tests: Sequence[Command], templates: Templates) -> AsyncIterator[Copy]:
    setups = {command.repo: command.setup for command in tests}
    heads = [await newest(clone) for clone in clones]
    subjects = [
        testing.Subject(clone, head, setups.get(clone.repo.name, ""), (clone, head))
        for clone, head in zip(clones, heads, strict=True)
    ]
    command = tests[0] if tests else Command(clones[0].repo.name, "")
    async with testing.copied(subjects, command, templates, as_item=True) as (copies, failed):
        parts = [_THROWN_AWAY, _offer_tests(copies, [one for one in tests if one.line])]
        parts += [_NOT_SET_UP.format(tail=failed.tail[-2000:])] if failed else []
        parts += [await viewing.for_critic(*each) for each in zip(clones, heads, copies, strict=True)]
        yield Copy(copies[0], "\n\n".join(filter(None, parts)))


def _offer_tests(copies: Sequence[Clone], tests: Sequence[Command]) -> str:
    """One program, so that a CLI can be allowed just that. It has the home in which the set-up installed things."""
    if not tests:
        return ""
    site, sandbox, paths = copies[0].site, copies[0].sandbox, {copy.repo.name: copy.path for copy in copies}
    critics = sandbox.environment(site, critic=True)
    variables = [f"{name}={value}" for name, value in sandbox.environment(site).items() if critics.get(name) != value]
    lines = ["#!/bin/sh -e"]
    for command in tests:
        lines += [
            shlex.join(["cd", str(paths[command.repo])]),
            shlex.join(["env", *variables, "/bin/sh", "-c", command.line]),
        ]
    launch = copies[0].layout.launch(site.item)
    safe_fs.write(launch, RUN_TESTS, "\n".join([*lines, ""]).encode())
    (launch / RUN_TESTS).chmod(0o700)
    return _TESTS.format(script=launch / RUN_TESTS, lines=" and ".join(f"`{command.line}`" for command in tests))
