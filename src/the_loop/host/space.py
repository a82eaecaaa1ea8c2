"""What the state folder holds on disk, and what of that can go."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from the_loop import programs
from the_loop.gitcli import nul_separated
from the_loop.host import leftovers
from the_loop.host.layout import Layout
from the_loop.host.workspace.templates import Templates
from the_loop.paths import StateDir


class Space(NamedTuple):
    used: dict[str, int]  # Bytes, by kind. Each file of the state folder is of one kind.
    freed: int


class Disk(NamedTuple):
    state: StateDir
    layout: Layout
    templates: Templates

    async def measure(self, open_items: Collection[str], cleaned: Collection[str], older_than: float) -> Space:
        """`freed` is what goes if these items are cleaned up, and `reclaim` is called."""
        layout = self.layout
        working = {layout.item_dir(item) for item in open_items}
        kinds = await asyncio.to_thread(self._by_kind, working)
        folders = {*await asyncio.to_thread(self._swept, working), *map(layout.item_dir, cleaned)}
        going = await asyncio.to_thread(lambda: [path for folder in folders for path in _disposable(layout, folder)])
        freed = await _size([*going, *self.templates.droppable(older_than), layout.trash])
        return Space({kind: await _size(paths) for kind, paths in kinds.items()}, freed)

    async def reclaim(self, open_items: Callable[[], Collection[str]], older_than: float) -> None:
        """Old templates, and the caches of items that were cleaned up before that included them."""
        layout = self.layout
        leftovers.discard(layout, *self.templates.droppable(older_than))
        leftovers.empty_trash(layout)
        for folder in await asyncio.to_thread(self._swept, ()):
            if folder not in map(layout.item_dir, open_items()):  # Asked each time, since one may start meanwhile.
                leftovers.discard_caches(layout.within(folder), "")
                await asyncio.sleep(0)

    def _swept(self, working: Collection[Path]) -> list[Path]:
        """The folders that have no checkout and no agent, but do have caches."""
        folders = (folder for folder in self.layout.items.glob("*") if folder not in working)
        idle = (folder for folder in folders if not any(folder.glob("work/*")) and not any(folder.glob("launch/*")))
        return [folder for folder in idle if any(leftovers.installed_in(folder / "home"))]

    def _by_kind(self, working: Collection[Path]) -> dict[str, list[Path]]:
        layout, items = self.layout, list(self.layout.items.glob("*"))
        kinds = {
            "open items": [*(folder for folder in items if folder in working), layout.test_runs],
            "ended items": [folder for folder in items if folder not in working],
            "shared set-up": [layout.templates],
            "repositories and saved work": [layout.root / "mirrors"],
            "database": list(self.state.root.glob(f"{self.state.database.name}*")),
            "being removed": [layout.trash],
        }
        known = {layout.root, layout.items, *(path.resolve() for paths in kinds.values() for path in paths)}
        rest = (path for top in (self.state.root.resolve(), layout.root) for path in top.glob("*"))
        return kinds | {"logs and other files": [path for path in rest if path not in known]}


def _disposable(layout: Layout, folder: Path) -> list[Path]:
    within = layout.within(folder)
    home = within.home("")
    cached = [home / path for path in leftovers.installed_in(home)]
    return [within.checkouts(""), within.scratch(""), within.tmp(""), within.home("", critic=True), *cached]


async def _size(paths: Iterable[Path]) -> int:
    """Blocks that a file system shares between files count for each."""
    if not (present := [str(path) for path in paths if os.path.lexists(path)]):
        return 0
    env = {"PATH": os.environ.get("PATH", os.defpath)}
    done = await programs.run(["xargs", "-0", "du", "-sk"], env=env, stdin=nul_separated(present), timeout=600)
    sizes = (line.partition("\t")[0] for line in done.out.splitlines())
    return sum(int(size) for size in sizes if size.isdecimal()) * 1024
