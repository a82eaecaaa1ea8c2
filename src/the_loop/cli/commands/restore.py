"""`the-loop restore`."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

import click

from the_loop.cli.context import Context, pass_context
from the_loop.cli.terminal.output import echo
from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Saved
from the_loop.core.text.sizes import size
from the_loop.errors import LoopError, NotFound
from the_loop.host.layout import Layout
from the_loop.host.workspace import saved_work
from the_loop.host.workspace.restore import restore_from
from the_loop.host.workspace.saved_work import Found

_NEXT = "To have one: `the-loop restore REF --from COMMIT`. To delete it: `the-loop discard REF --from COMMIT`."


@click.command()
@click.argument("ref", required=False, default="")
@click.argument("directory", type=click.Path(path_type=Path), required=False, metavar="[DIR]")
@click.option(
    "--from", "earlier", default="", metavar="NAME", help="Earlier work that the ticket names: a worker's, or a commit."
)
@click.option("--list", "listing", is_flag=True, help="List the saved work of REF, or of every item, and restore none.")
@pass_context
def restore(context: Context, ref: str, directory: Path | None, earlier: str, listing: bool) -> None:
    """Bring back an item's saved work as a new clone: its commits, edits and untracked files. Needs no daemon.

    DIR must be new or empty. It defaults to a folder named after the item, such as issue-7.
    """
    if not (ref or listing):
        raise click.UsageError("Name the item, as in `the-loop restore 7`. `the-loop restore --list` shows them.")
    layout, item = Layout(context.state.host), None
    with suppress(NotFound):  # A store from a backup may never have heard of it.
        item = context.views.stored(ref) if ref else None
    ref = item.ref if item else ref and context.views.resolve(ref)
    name = refs.short(ref)
    try:
        found = find(context, ref)
        if listing:
            show(context, found)
            return echo(_NEXT if found else "There is no saved work.")
        chosen = _choose(layout, name, item, found, earlier.lower())
        paths = asyncio.run(restore_from(chosen, directory or Path(refs.item_id(ref))))
    except (Refused, Retry) as error:
        raise LoopError(f"The work of {name or 'the items'} could not be restored: {error}") from None
    for (_, saved), path in zip(chosen, paths, strict=True):
        echo(f"Restored {name} to {path}, from {saved.git_ref}.")
    if {one.commit for one in found} - {saved.commit for _, saved in chosen}:
        echo(f"It has other saved work too: `the-loop restore --list {name}`.")
    if checkout := _checkout_of(item):
        echo(f"Its checkout, which may be newer, is at {checkout}.")


def find(context: Context, ref: str) -> list[Found]:
    return asyncio.run(saved_work.listed(Layout(context.state.host), context.environ, ref))


def show(context: Context, found: list[Found]) -> None:
    """An item that the store has forgotten goes by the name of its folder."""

    async def sizes() -> list[int]:
        few = asyncio.Semaphore(4)

        async def of(work: Found) -> int:
            async with few:
                return await saved_work.size_of(work, context.environ)

        return await asyncio.gather(*map(of, found))

    layout, known = Layout(context.state.host), context.reader.db.execute("SELECT ref FROM board")
    names = {layout.session_name(ref): refs.short(ref) for (ref,) in (known if found else ())}
    for one, taken in zip(found, asyncio.run(sizes()), strict=True):
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(one.at))
        echo(f"{one.commit[:12]}  {when}  {size(taken):>10}  {names.get(one.owner, one.owner.rpartition('-')[0])}")


def _choose(layout: Layout, name: str, item: Item | None, found: list[Found], earlier: str) -> list[tuple[Path, Saved]]:
    """What the store names, and otherwise the newest in each mirror."""
    late = item.workspace.assignment.late if item else {}
    if known := late.get(earlier, ()) if earlier else item and item.workspace.saved:
        return [(layout.mirror(saved.repo), saved) for saved in known]
    newest = {one.mirror: one for one in reversed(found) if one.commit.startswith(earlier)}
    if newest:
        return [(path, Saved(path.stem, one.git_ref, one.commit, True)) for path, one in newest.items()]
    if earlier:
        names = [*late, *(one.commit[:12] for one in found if one.commit[:7] not in late)]
        choice = f"Choose from: {', '.join(names)}" if names else "Leave --from out"
        raise LoopError(f"{name} has no earlier work named {earlier}. {choice}.")
    if not item:
        raise NotFound(f"There is no work item {name}. `the-loop restore --list` shows all saved work.")
    where = f"Its checkout is still at {checkout}." if (checkout := _checkout_of(item)) else "It never had a checkout."
    raise LoopError(f"{name} has no saved work. {where}")


def _checkout_of(item: Item | None) -> str:
    return item.workspace.paths[0] if item and item.workspace.state != "none" and item.workspace.paths else ""
