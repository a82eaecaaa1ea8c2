"""`the-loop doctor`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from the_loop import config
from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.setup import checks
from the_loop.cli.setup.checks import Check
from the_loop.cli.terminal.output import emit
from the_loop.cli.terminal.screen import Screen
from the_loop.errors import UsageError

_MARKS = {"ok": ("✓", "green"), "note": ("•", "yellow"), "fail": ("✗", "red")}


@click.command()
@format_option
@pass_context
def doctor(context: Context, format: str) -> None:
    """Check the config, git, tmux, the sandbox, agents, each service, Slack and the daemon. Changes nothing."""
    examine(context.config_path, context.environ, format)


def examine(path: Path, environ: Mapping[str, str], format: str = "text") -> None:
    """Exits with 1 if a check fails, and with 2 if the config cannot be read."""
    try:
        settings = config.load(path, environ)
    except UsageError as error:
        return report([Check("config", "fail", str(error)), *checks.tools(environ)], format, error.exit_code)
    report(list(checks.everything(path, settings, environ)), format, 1)


def report(found: Sequence[Check], format: str, code: int, **more: object) -> None:
    failures = sum(check.status == "fail" for check in found)
    if format == "json":
        emit({"ok": not failures, "checks": found, **more})
    else:
        screen = Screen()
        screen.columns([(*_MARKS[check.status], check.name, check.detail) for check in found])
        screen.say(f"\n**{failures} to fix.**" if failures else "\n**All is in order.**")
    if failures:
        raise click.exceptions.Exit(code)
