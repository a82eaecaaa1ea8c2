"""Giving a test copy the dependencies that an agent installed itself, where no set-up command makes them."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from the_loop import programs
from the_loop.core.model.ports import Retry
from the_loop.host import leftovers
from the_loop.host.workspace import copying, untracked
from the_loop.host.workspace.clone import Clone

_COPY_EACH = f'while [ $# != 0 ]; do {" ".join(copying.CP)} -- "$1" "$2"; shift 2; done'


async def bring(donor: Clone, commit: str, copy: Clone, *, caches: bool) -> None:
    """Those that the copy lacks. With `caches`, also what was installed in the donor's home, and its caches."""
    folders = (await untracked.sort(donor, commit)).dependencies
    wanted = [donor.path / path for path in folders if not os.path.lexists(copy.path / path)]
    if caches:
        item = donor.site.item
        home, scratch = donor.layout.home(item), donor.layout.scratch(item)
        wanted += [home / path for path in leftovers.installed_in(home)]
        wanted += scratch.glob("*")
    places = (path.relative_to(donor.item_dir) for path in wanted)
    if paths := [path for path in places if not (copy.item_dir / path).is_symlink()]:  # Such as to the user's tools.
        await _copy(donor, paths, copy)


async def _copy(donor: Clone, paths: Sequence[Path], copy: Clone) -> None:
    """Inside the donor's sandbox, since its agent could put a link in the place of any of them meanwhile."""
    draft = copy.private_git_dir / "brought"
    for path in paths:
        (draft / path).parent.mkdir(parents=True, exist_ok=True)
    pairs = [str(folder / path) for path in paths for folder in (donor.item_dir, draft)]
    argv = donor.sandbox.wrap(donor.site, ["/bin/sh", "-c", _COPY_EACH, "sh", *pairs], writable=[draft], offline=True)
    done = await programs.run(argv, env={"PATH": os.defpath, "LC_ALL": "C"}, cwd=draft, timeout=copying.SECONDS)
    # A file that vanished or cannot be read is left out, and the tests say whether it matters.
    if done.code < 0 or "No space left" in done.err:
        raise Retry(f"The installed dependencies could not be copied for the tests: {done.err[:600]}")
    old, new = (str(clone.item_dir.relative_to(clone.layout.root)) for clone in (donor, copy))
    await asyncio.to_thread(copying.relocate, draft, await copying.naming(old, draft), old, new)
    await asyncio.to_thread(copying.graft, draft, copy.item_dir)
