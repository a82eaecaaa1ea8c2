"""`the-loop restore`."""

import asyncio
from pathlib import Path

import click

from the_loop.cli.context import Context, pass_context
from the_loop.cli.terminal.output import echo
from the_loop.core.model import refs
from the_loop.core.model.ports import Refused, Retry
from the_loop.errors import LoopError
from the_loop.host.layout import Layout
from the_loop.host.workspace.restore import restore as restore_work


@click.command()
@click.argument("ref")
@click.argument("directory", type=click.Path(path_type=Path), required=False, metavar="[DIR]")
@click.option(
    "--from", "earlier", default="", metavar="NAME", help="Earlier work that the ticket names: a worker's, or a commit."
)
@pass_context
def restore(context: Context, ref: str, directory: Path | None, earlier: str) -> None:
    """Bring back an item's saved work as a new clone: its commits, edits and untracked files. Needs no daemon.

    DIR must be new or empty. It defaults to a folder named after the item, such as issue-7.
    """
    item = context.views.stored(ref)
    name = refs.short(item.ref)
    if earlier:
        if earlier.lower() not in item.workspace.assignment.late:
            choice = (
                f"Choose from: {', '.join(item.workspace.assignment.late)}"
                if item.workspace.assignment.late
                else "Leave --from out"
            )
            raise LoopError(f"{name} has no earlier work named {earlier}. {choice}.")
        item.workspace.saved = item.workspace.assignment.late[earlier.lower()]
    if not item.workspace.saved:
        where = (
            f"Its checkout is still at {item.workspace.paths[0]}."
            if item.workspace.state != "none" and item.workspace.paths
            else ""
        )
        raise LoopError(f"{name} has no saved work. {where or 'It never had a checkout.'}")
    try:
        paths = asyncio.run(
            restore_work(Layout(context.state.host), item.workspace.saved, directory or Path(refs.item_id(item.ref)))
        )
    except (Refused, Retry) as error:
        raise LoopError(f"The work of {name} could not be restored: {error}") from None
    for saved, path in zip(item.workspace.saved, paths, strict=True):
        echo(f"Restored {name} to {path}, from {saved.git_ref}.")
    if item.workspace.state != "none" and item.workspace.paths:
        echo(f"Its checkout, which may be newer, is at {item.workspace.paths[0]}.")
