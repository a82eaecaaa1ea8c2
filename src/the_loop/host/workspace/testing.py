"""Running tests in a checkout of their own, which holds a commit's files and nothing that an agent left."""

import asyncio

from msgspec.structs import replace

from the_loop.core.model.effects import TestCombined
from the_loop.core.model.events import CombinedTested
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Checkout, Saved, Site
from the_loop.host import safe_fs
from the_loop.host.workspace import combining, preparing
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.commands import run_line

_BRANCH = "the-loop/queue"


def queue_site(effect: TestCombined) -> Site:
    """Other items' changes run there, so it shares no folder with the item, and nothing that ends the item harms it."""
    return Site(f"{effect.site.item}@queue", (Checkout(effect.repo, _BRANCH),), effect.site.worker)


async def test_combined(copy: Clone, effect: TestCombined) -> CombinedTested:
    repo, command = effect.repo, effect.command
    base = await combining.base_revision(copy.mirror, repo, effect.base)
    merges = await combining.merge_all(copy.mirror, repo, base, effect.changes, copy.owner)
    if left_out := [change.pull for change, tree in zip(effect.changes, merges.trees, strict=True) if not tree]:
        raise Refused(f"{left_out[0]} conflicts with {repo.base} or is gone, so it cannot be tested.")
    await asyncio.to_thread(safe_fs.remove_tree, copy.item_dir)
    try:
        await preparing.make(copy, Saved(repo.name, "", merges.result.commit, unpushed=False))
        run = await run_line(copy, command, base.commit, command.setup) if command.setup else None
        if not (run and run.exit_code):
            run = await run_line(copy, command, base.commit, command.line)
    finally:
        await asyncio.to_thread(safe_fs.remove_tree, copy.item_dir)
    assert run
    return CombinedTested(effect.repo, effect.changes, replace(run, tree=merges.result.tree))
