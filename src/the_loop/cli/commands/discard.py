"""`the-loop discard`."""

import sys

import click

from the_loop.cli.commands import restore
from the_loop.cli.context import Context, pass_context
from the_loop.cli.terminal.output import conclude, echo
from the_loop.core.model import refs
from the_loop.errors import LoopError, NotFound, UsageError
from the_loop.store.reader import SET_ASIDE


@click.command()
@click.argument("ref")
@click.option("--from", "commit", default="", metavar="COMMIT", help="Only this one of its saves.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@pass_context
def discard(context: Context, ref: str, commit: str, yes: bool) -> None:
    """Delete an ended item's saved work for good, and free its space. Or give up an item that is set aside."""
    ref, commit = context.views.resolve(ref), commit.strip().lower()
    ref = card.ref if (card := context.reader.card(ref)) else ref
    name, unreadable = refs.short(ref), context.reader.note(SET_ASIDE + ref) is not None
    if unreadable:
        echo(f"This stops the agent of {name}, moves its checkout aside, and forgets all that was said to it.")
    elif found := [one for one in restore.find(context, ref) if one.commit.startswith(commit)]:
        restore.show(context, found)
    else:
        raise NotFound(f"{name} has no such saved work. `the-loop restore --list` shows what there is.")
    if not (yes or sys.stdin.isatty()):
        raise UsageError("Nothing was discarded. That cannot be undone, so add --yes if you mean it.")
    if not (yes or click.confirm("Discard it for good?")):
        raise LoopError("Nothing was discarded.")
    conclude(context.client.discard(ref, commit, set_aside=unreadable))
