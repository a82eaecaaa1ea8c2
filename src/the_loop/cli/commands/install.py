"""`the-loop install`."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import click

from the_loop import config
from the_loop.cli.context import Context, pass_context
from the_loop.cli.terminal.output import echo
from the_loop.errors import LoopError
from the_loop.process.plugin import plugin_files

_SKILL = "skills/the-loop/SKILL.md"
_RECEIPT = ".installed"  # The hashes of what was written, which tell an older version from a person's edit.


@click.command()
@click.option("--force", is_flag=True, help="Replace files that you have edited.")
@pass_context
def install(context: Context, force: bool) -> None:
    """Install the Claude Code plugin and the Agent Skill, to drive the process from your own editor."""
    home, files = config.home(context.environ), plugin_files()
    plugin = Path(context.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude", "skills/the-loop")
    skill = home / ".agents/skills/the-loop"
    contents = {plugin: files, skill: {"SKILL.md": files[_SKILL]}}
    if not force and (edited := [path for folder in contents for path in _edited(folder, contents[folder])]):
        raise LoopError(f"{edited[0]} is not as the-loop wrote it, so nothing was installed. --force replaces it.")
    for folder, texts in contents.items():
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        (folder / _RECEIPT).write_text("".join(f"{_hash(text.encode())}\n" for text in texts.values()))
    commands = ", ".join(f"/the-loop:{Path(name).stem}" for name in files if name.startswith("commands/"))
    echo(f"Claude Code plugin: {plugin}\n  A new session has {commands}.")
    echo(f"Agent Skill: {skill}\n  In Codex, Gemini CLI or OpenCode, ask to work on a ticket with the-loop.")
    echo("To uninstall, delete those two folders.")


def _edited(folder: Path, texts: Mapping[str, str]) -> list[Path]:
    receipt = folder / _RECEIPT
    ours = [_hash(text.encode()) for text in texts.values()]
    ours += receipt.read_text().split() if receipt.exists() else []
    return [path for name in texts if (path := folder / name).exists() and _hash(path.read_bytes()) not in ours]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
