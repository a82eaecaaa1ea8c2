"""`the-loop config`."""

from pathlib import Path

import click
import msgspec

from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.terminal.output import echo
from the_loop.core.model.settings import Settings


@click.group()
def config() -> None:
    """Check the config, or print its JSON Schema."""


@config.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False)
@format_option
@pass_context
def check(context: Context, file: Path | None, format: str) -> None:
    """Check FILE, or the config in use, with no network. As JSON, it also gives every setting as it was read."""
    from the_loop.cli.commands import doctor
    from the_loop.cli.setup import checks
    from the_loop.config import load

    if file:
        context.config_option = str(file)
    settings = load(context.config_path, context.environ)  # The file itself, whatever a daemon would make of it.
    doctor.report(list(checks.of_config(context.config_path, settings)), format, 2, settings=settings)


@config.command()
def schema() -> None:
    """Print the config's JSON Schema, for an editor."""
    echo(json_schema())


def json_schema() -> str:
    described = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Settings)}
    return msgspec.json.format(msgspec.json.encode(described)).decode()
