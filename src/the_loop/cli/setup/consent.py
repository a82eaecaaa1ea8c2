"""Asking, once, whether agents may run without a sandbox."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import yaml
from msgspec.structs import replace

from the_loop import config
from the_loop.cli.setup import checks
from the_loop.cli.setup.files import write_privately
from the_loop.cli.terminal.screen import Screen
from the_loop.core.model.settings import Settings
from the_loop.errors import LoopError, UsageError
from the_loop.host.sandbox.backends import DO_WITHOUT
from the_loop.process.yaml_file import parse


def waived(screen: Screen, settings: Settings, environ: Mapping[str, str], question: str) -> bool:
    """False where the sandbox works or is off already. Raises unless it does, or a person does without it."""
    check = checks.sandbox(settings, environ)
    if check.status != "fail":
        return False
    if not screen.interactive or DO_WITHOUT not in check.detail:
        raise LoopError(check.detail)
    screen.say(f"{check.detail}\n")
    if not screen.confirm(question):
        raise LoopError("Nothing was started.")
    return True


def record(path: Path) -> None:
    write_privately(path, without_sandbox(config.read_text(path) if path.exists() else "", path).encode())


def without_sandbox(text: str, path: Path) -> str:
    """A config with `agent.sandbox: none`, and its comments and layout as they were."""
    before = parse(text, Settings, str(path))
    wanted = replace(before, agent=replace(before.agent, sandbox="none"))
    for edited in _edits(text):
        with suppress(UsageError):
            if parse(edited, Settings, str(path)) == wanted:
                return edited
    raise LoopError(f"{path} could not be edited safely. Set `agent.sandbox: none` in it yourself.")


def _edits(text: str) -> Iterator[str]:
    yield f"{text.rstrip()}\nagent:\n  sandbox: none\n".lstrip("\n")
    if isinstance(agent := _value(yaml.compose(text), "agent"), yaml.MappingNode):
        if chosen := _value(agent, "sandbox"):
            yield f"{text[: chosen.start_mark.index]}none{text[chosen.end_mark.index :]}"
        at, indent = agent.start_mark.index, " " * agent.start_mark.column
        yield f"{text[:at]}sandbox: none\n{indent}{text[at:]}"
        yield f"{text[: at + 1]}sandbox: none, {text[at + 1 :]}"


def _value(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)
