"""Saving checkouts and removing them."""

from collections.abc import Sequence

from the_loop.core.model.effects import Retire
from the_loop.core.model.events import Retired
from the_loop.core.model.ports import Refused
from the_loop.host import leftovers
from the_loop.host.workspace import documents
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.snapshot import snapshot

_DRAFTS = ("draft-*", "removed-*", "installing")  # What a crash may have left.


async def retire(clones: Sequence[Clone], effect: Retire) -> Retired:
    if effect.remove and clones:
        await clones[0].sandbox.end_strays(leftovers.COMMAND_MARK, clones[0].item_dir)
    for clone in clones:
        if clone.path.exists():
            await _save(clone, effect.spec_dir if clone is clones[0] else "")
    for clone in clones if effect.remove else ():
        leftovers.discard(
            clone.layout, clone.path, *(path for draft in _DRAFTS for path in clone.private_git_dir.glob(draft))
        )
        for index in ("index", "staged", "worktree"):
            (clone.private_git_dir / index).unlink(missing_ok=True)
    if effect.remove and clones:
        leftovers.discard_caches(clones[0].layout, effect.site.item)
    notes = [clone.notes.read() for clone in clones]
    saved = tuple(note.saved for note in notes if note.saved)
    return Retired(saved, notes[0].evidence if notes else None, not any(clone.path.exists() for clone in clones))


async def _save(clone: Clone, spec_dir: str) -> None:
    try:
        saved = await clone.mirror.keep(clone.owner, *await snapshot(clone, spec_dir))
    except (Refused, OSError) as error:
        raise Refused(f"The work in {clone.path} could not be saved, so it stays there. {error}") from error
    clone.notes.update(saved=saved, evidence=documents.evidence(clone, spec_dir) if spec_dir else None)
