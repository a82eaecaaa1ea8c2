"""Turns a caller's request into an event, and waits for its answer. None means stored, but not yet answered."""

import hashlib
import os
from pathlib import Path

import msgspec

from the_loop import wire
from the_loop.core.model.events import Answer, CommentReceived, Forced, Input, TicketWanted, Verb
from the_loop.core.model.values import Actor, Moment, Origin, Repo, Ticket
from the_loop.engine.engine import Engine
from the_loop.errors import UsageError
from the_loop.host.layout import Layout
from the_loop.host.workspace import saved_work

OPERATOR = Actor("operator", "operator")


async def command(
    engine: Engine, ref: str, words: wire.Command, key: str, timeout: float = wire.LONGEST_WAIT
) -> Answer | None:
    if not words.text.strip():
        raise UsageError("There is nothing to say. Give some text.")
    key = _operators(key, ref, words)
    said = msgspec.structs.replace(
        _said(engine, key, words.text),
        literal=words.literal,
        gate=words.gate,
        commit=words.commit.lower(),
        aside=words.aside,
    )
    return await engine.ask(Input(key, ref, said), timeout)


async def force(engine: Engine, ref: str, move: wire.Force, key: str, timeout: float) -> Answer | None:
    if not move.reason.strip():
        raise UsageError("A forced move goes on the record, so it needs a reason.")
    key = _operators(key, ref, move)
    forced = Forced(OPERATOR, Origin("operator", id=key), move.node.strip().lower(), move.reason)
    return await engine.ask(Input(key, ref, forced), timeout)


async def open_local(
    engine: Engine, layout: Layout, new: wire.LocalTicket, after: tuple[str, ...], key: str, timeout: float
) -> Answer | None:
    path = Path(new.repository)
    if not path.is_absolute() or not _is_repository(path):
        raise UsageError(f"{new.repository} is not the absolute path of a git repository on the daemon's machine.")
    key, name = _operators(key, "", new), str(path.resolve())
    ticket = Ticket(
        new.title,
        new.body,
        Repo(name, name, new.base),
        test_command=new.test_command,
        setup_command=new.setup_command,
        blockers=after,
    )
    said = msgspec.structs.replace(_said(engine, key, new.command), ticket=ticket)
    # A store from a backup has forgotten later tickets, and one of the same number would inherit their work.
    used = await saved_work.last_local_number(layout, Path(name), os.environ)
    return await engine.ask(Input(key, "" if engine.seen(key) else engine.new_local_ref(used), said), timeout)


async def open_hosted(engine: Engine, new: wire.NewTicket, key: str, timeout: float) -> Answer | None:
    settings = engine.settings()
    project = next((name for name in settings.projects() if name.lower() == new.project.strip().lower()), None)
    if project is None:
        raise UsageError(
            f"{new.project} is not in the config. It has {', '.join(settings.projects()) or 'no project'}."
        )
    choices = settings.repositories_for(project)
    if new.repository not in choices and (new.repository or len(choices) > 1):
        raise UsageError(f"Name the repository to work in: {' or '.join(choices)}.")
    key, option = _operators(key, "", new), f" repo={new.repository}" if len(choices) > 1 else ""
    wanted = TicketWanted(new.title, new.body, _said(engine, key, f"the-loop {new.command}{option}"))
    return await engine.ask(Input(key, project, wanted), timeout)


async def verb(engine: Engine, caller: str, ref: str, asked: Verb, timeout: float) -> Answer | None:
    """The key starts with who asks, so that nobody can read or take another's answer."""
    key = f"{caller}:{ref}:{asked.request}"
    return await engine.ask(Input(key, ref, msgspec.structs.replace(asked, request=key)), timeout)


def _operators(key: str, ref: str, request: msgspec.Struct) -> str:
    """A key that is used again for other words makes another request, so those words are not lost."""
    return f"operator:{hashlib.sha256(msgspec.json.encode([key, ref, request])).hexdigest()[:32]}"


def _said(engine: Engine, key: str, text: str) -> CommentReceived:
    return CommentReceived(OPERATOR, Origin("operator", id=key), text, Moment(engine.clock.now()), addressed=True)


def _is_repository(path: Path) -> bool:
    try:
        return (path / ".git").exists() or (path / "HEAD").is_file()
    except OSError:
        return False
