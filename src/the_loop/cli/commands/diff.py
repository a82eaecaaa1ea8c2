"""Reading an item's changes."""

import click

from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.terminal import diffs
from the_loop.cli.terminal.output import echo, emit
from the_loop.cli.terminal.screen import Screen
from the_loop.core.model import refs


@click.command()
@click.argument("ref")
@click.argument("path", default="")
@click.option("--since", is_flag=True, help="Begin with what is new since your last review.")
@format_option
@pass_context
def diff(context: Context, ref: str, path: str, since: bool, format: str) -> None:
    """Print the item's changes: at a gate, all that an approval would cover.

    Large and generated files are only named. Give PATH to print one.
    """
    found = context.client.diff(ref, path, since)
    if format == "json":
        return emit(found.sections)
    if not any(section.files or section.problem for section in found.sections):
        return echo("No changes against the base.")
    diffs.show(Screen(), refs.short(ref), found.sections, lambda file: file.generated and not path)
