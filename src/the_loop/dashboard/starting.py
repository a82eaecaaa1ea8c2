"""Starting a task from the page: on a ticket that exists, on a new one on a service, or in a local repository."""

import asyncio
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from the_loop import wire
from the_loop.api import commands
from the_loop.api.endpoint import decoded
from the_loop.core.model import refs
from the_loop.core.model.events import Answer
from the_loop.core.rules.lifecycle import start
from the_loop.dashboard.actions import STORED, Key
from the_loop.dashboard.visit import Visit
from the_loop.errors import UsageError
from the_loop.host import project
from the_loop.host.layout import Layout
from the_loop.paths import StateDir

RECENT_LOCAL, MOST_BLOCKERS = 30, 50
Line = Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00-\x1f]*$")]


class Task(Struct, forbid_unknown_fields=True):
    key: Key
    text: Annotated[str, Meta(max_length=wire.LONGEST_TEXT)]
    where: Line = ""  # A local path, or a project and its repository. Empty for `path`.
    path: Line = ""
    process: Literal["do", "start"] = "do"
    tests: Line = ""
    after: Line = ""


def hosted_choices(visit: Visit) -> dict[str, str]:
    """Labels by `where`."""
    settings = visit.backend.settings()
    return {
        f"{name} {repository}": name if name == repository else f"{name}, worked in {repository}"
        for name in settings.projects()
        for repository in settings.repositories_for(name)
    }


def local_choices(visit: Visit) -> list[str]:
    items = map(visit.backend.engine.store.item, visit.boards.newest_local(RECENT_LOCAL))
    used = [item.ticket.repo.name for item in items if item and item.ticket]
    listed = [one.name for one in visit.backend.settings().all_repositories() if not refs.can(one.name).hosted]
    return list(dict.fromkeys([*used, *listed]))


async def perform(visit: Visit) -> Answer:
    task = decoded(await visit.request.body(), Task)
    text = task.text.replace("\r\n", "\n").strip()
    if not (title := text and start.title_of(text)):
        raise UsageError("Say what should be done, or give a ticket's URL.")
    after = [visit.views.resolve(name) for name in re.findall(r"[^\s,]+", task.after)]
    if len(after) > MOST_BLOCKERS:
        raise UsageError(f"A task can wait for at most {MOST_BLOCKERS} tickets.")
    first, _, rest = text.partition("\n")
    body = "" if title == text else text
    if _names_a_ticket(visit, first.strip()):
        answer = await _existing(visit, task, visit.views.resolve(first), _with_blockers(rest, after))
    elif task.where in hosted_choices(visit):
        name, _, repository = task.where.partition(" ")
        new = wire.NewTicket(title, _with_blockers(body, after), name, task.process, repository)
        answer = await commands.open_hosted(visit.backend.engine, new, task.key, wire.LONGEST_WAIT)
    else:
        answer = await _local(visit, task, title, body, after)
    return answer or Answer(True, STORED)


def _names_a_ticket(visit: Visit, line: str) -> bool:
    """A lone URL or number is never taken for a task, which would set an agent to work on its few characters."""
    named = refs.qualified(line, visit.backend.settings().projects(), visit.views.sites())
    return bool(named or refs.bare_number(line) or re.fullmatch(r"https?://\S+", line))


def _with_blockers(text: str, after: list[str]) -> str:
    return f"{text}\n\nBlocked by {', '.join(map(refs.short, after))}".strip() if after else text


async def _existing(visit: Visit, task: Task, ref: str, goal: str) -> Answer | None:
    if refs.project_of(ref) not in ("", *visit.backend.settings().projects()):
        raise UsageError(f"{refs.project_of(ref)} is not among `repositories` in the config. Add it there first.")
    words = wire.Command(f"the-loop {task.process}: {goal}" if goal.strip() else f"the-loop {task.process}")
    return await commands.command(visit.backend.engine, ref, words, task.key)


async def _local(visit: Visit, task: Task, title: str, body: str, after: list[str]) -> Answer | None:
    settings, folder = visit.backend.settings(), Path(task.where or task.path.strip())
    folder = Path.home().joinpath(*folder.parts[1:]) if folder.parts[:1] == ("~",) else folder
    if not folder.is_absolute():
        raise UsageError("Give the full path of a git repository on the daemon's machine.")
    root, base = await asyncio.to_thread(project.checkout, folder)
    found = project.Commands(test=task.tests.strip())
    if not found.test:
        found = await asyncio.to_thread(project.for_ticket, settings.repository(str(root)))
    new = wire.LocalTicket(title, body, str(root), base, task.process, found.test, found.setup)
    blockers = tuple(ref if refs.can(ref).hosted else visit.views.card(ref).ref for ref in after)
    layout = Layout(StateDir(settings.state.root).host)
    return await commands.open_local(visit.backend.engine, layout, new, blockers, task.key, wire.LONGEST_WAIT)
