"""Saving checkouts, removing them, and carrying their work to another host."""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path

from the_loop.core import refs
from the_loop.core.effects import Retire
from the_loop.core.events import Retired
from the_loop.core.ports import Refused
from the_loop.core.values import Saved
from the_loop.host import beneath
from the_loop.host.workspace import documents
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.mirror import HEADS
from the_loop.host.workspace.snapshot import snapshot


async def retire(clones: Sequence[Clone], effect: Retire) -> Retired:
    for clone in clones:
        if clone.path.exists():
            await _save(clone, effect.spec_dir if clone is clones[0] else "")
    for clone in clones if effect.remove else ():
        if clone.path.exists():  # Moved first, so that a half-removed checkout is never taken for the agent's work.
            clone.path.rename(tempfile.mkdtemp(prefix="removed-", dir=clone.ledger))
        for removed in clone.ledger.glob("removed-*"):
            await asyncio.to_thread(beneath.remove_tree, removed)
        for index in ("index", "staged"):
            (clone.ledger / index).unlink(missing_ok=True)
    notes = [clone.notes.read() for clone in clones]
    saved = tuple(note.saved for note in notes if note.saved)
    return Retired(saved, notes[0].evidence if notes else None, not any(clone.path.exists() for clone in clones))


async def _save(clone: Clone, spec_dir: str) -> None:
    try:
        saved = await clone.mirror.keep(clone.owner, *await snapshot(clone, spec_dir))
    except (Refused, OSError) as error:
        raise Refused(f"The work in {clone.path} could not be saved, so it stays there. {error}") from error
    clone.notes.update(saved=saved, evidence=documents.evidence(clone, spec_dir) if spec_dir else None)


async def checkpoint(clone: Clone) -> bytes:
    """A bundle that needs only the base branch, since the item's own may be rewritten or deleted."""
    commit, _ = await snapshot(clone, refs.spec_dir(clone.site.item), always=True)
    git, ref = clone.mirror.git, f"refs/the-loop/checkpoints/{clone.owner}"
    await git("update-ref", ref, commit)
    return await git.read("bundle", "create", "--quiet", "-", ref, f"^{HEADS}{clone.repo.base}")


async def adopt(clone: Clone, bundle: bytes) -> Saved:
    git = clone.mirror.git
    with tempfile.NamedTemporaryFile(dir=clone.mirror.path.parent, suffix=".bundle") as file:
        await asyncio.to_thread(Path(file.name).write_bytes, bundle)
        if (await git.attempt("bundle", "verify", "--quiet", file.name)).code:
            await clone.mirror.fetch(clone.repo)
        commit = (await git("bundle", "unbundle", file.name)).partition(" ")[0]
    return await clone.mirror.keep(clone.owner, commit, unpushed=True)
