"""Testing what a base branch would become."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from the_loop.core.model.effects import TestCombined
from the_loop.core.model.events import CombinedTested
from the_loop.core.model.ports import Refused
from the_loop.host.workspace import combining, inputs, testing
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.copies import clone_in
from the_loop.host.workspace.templates import Templates
from the_loop.host.workspace.testing import Subject

_MOST_DONORS = 20


async def run(clone: Clone, siblings: Sequence[Clone], effect: TestCombined, templates: Templates) -> CombinedTested:
    """None of these checkouts need exist. The item's other repositories are there as its agent has committed them."""
    repo, command = effect.repo, effect.command
    base = await combining.base_revision(clone.mirror, repo, effect.base)
    merges = await combining.merge_all(clone.mirror, repo, base, effect.changes, clone.owner)
    if left_out := [change.pull for change, tree in zip(effect.changes, merges.trees, strict=True) if not tree]:
        raise Refused(f"{left_out[0]} conflicts with {repo.base} or is gone, so it cannot be tested.")
    donor = await _donor(clone, effect, base.commit)
    subjects = [Subject(clone, merges.result.commit, command.setup, (donor, merges.result.commit) if donor else None)]
    subjects += [await _beside(sibling) for sibling in siblings]
    tested = await testing.run_tests(subjects, command, templates, as_item=bool(effect.changes) and clone.path.exists())
    borrowed = bool(tested.exit_code) and not (effect.changes or command.setup)
    doubtful = borrowed and not await _serves(donor, clone, base.commit)
    return CombinedTested(repo, effect.changes, replace(tested, commit=base.commit, tree=merges.result.tree), doubtful)


async def _serves(donor: Clone | None, clone: Clone, base: str) -> bool:
    """Whether what the donor has installed was installed for the base's manifests, or the base has none."""
    git = clone.mirror.git
    if donor is None:
        return not any(map(inputs.is_manifest, await git.records("ls-tree", "-r", "--name-only", "-z", base)))
    with suppress(Refused):
        await donor.collect(head := (await donor.tips()).head)
        return not any(map(inputs.is_manifest, await git.records("diff", "--name-only", "-z", base, head, "--")))
    return False


async def _donor(clone: Clone, effect: TestCombined, base: str) -> Clone | None:
    """Whose dependencies are likeliest to serve: those of the last change that edits a manifest, or else the item's.

    The base alone may be tested after its item has gone, and then any other checkout has to do.
    """
    inside = clone.path.relative_to(clone.item_dir)
    folders = [folder for folder in clone.item_dir.parent.glob("*") if (folder / inside).is_dir()]
    clones = {folder: clone_in(folder, clone, clone.site) for folder in sorted(folders)}
    # Having pushed, none of these is a fork's.
    pushed = {commit: one for one in clones.values() for commit in one.notes.read().landed}
    owners = [(change, pushed[change.head]) for change in effect.changes if change.head in pushed]
    for change, owner in reversed(owners):
        if owner.path != clone.path or len(owners) > 1:
            edited = await clone.mirror.git.records("diff", "--name-only", "-z", f"{base}...{change.head}", "--")
            if any(map(inputs.is_manifest, edited)):
                return owner
    if not (effect.changes or effect.command.setup):
        for one in [clone] * (clone.item_dir in clones) + list(dict.fromkeys(pushed.values()))[:_MOST_DONORS]:
            if await _serves(one, clone, base):
                return one
    if clone.item_dir in clones:
        return clone
    others = [owner for _, owner in owners] or ([] if effect.changes or effect.command.setup else pushed.values())
    return next(iter(others), None)


async def _beside(sibling: Clone) -> Subject:
    with suppress(Refused):
        head = (await sibling.tips()).head
        await sibling.collect(head)
        return Subject(sibling, head, donor=(sibling, head))
    return Subject(sibling, (await combining.base_revision(sibling.mirror, sibling.repo)).commit)
