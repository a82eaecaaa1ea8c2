"""The further working trees that an agent makes with `git worktree add`, often in a folder that git ignores."""

import os
import re
from pathlib import Path

from the_loop.core.model.ports import Refused
from the_loop.host.workspace import documents
from the_loop.host.workspace.clone import Clone, Tips, stage_changes, status
from the_loop.host.workspace.mirror import HEADS


def folders(clone: Clone) -> dict[str, Path]:
    """Those that would be removed with the item, by their name in `.git/worktrees`."""
    found = {}
    for record in clone.path.glob(".git/worktrees/*"):
        named = os.fsdecode(clone.read(f".git/worktrees/{record.name}/gitdir")).strip()
        dot_git = Path(os.path.normpath(record / named))
        if dot_git.is_relative_to(clone.item_dir) and dot_git.is_file():
            found[record.name] = dot_git.parent
    return found


async def as_branches(clone: Clone, tips: Tips) -> dict[str, str]:
    """A ref for each one that holds what no branch does. Its uncommitted files become a commit."""
    found, present = {}, folders(clone)
    for name in sorted(record.name for record in clone.path.glob(".git/worktrees/*")):
        head = os.fsdecode(clone.read(f".git/worktrees/{name}/HEAD")).strip().removeprefix("ref: ")
        commit = head if re.fullmatch(r"[0-9a-f]{40}", head) else tips.refs.get(head, tips.head)
        if name in present:
            commit = await _with_files(clone, present[name], commit)
        if commit not in (tips.head, *tips.branches.values()):
            ref = f"{HEADS}saved-worktree-{name}"  # An earlier restore may have made it.
            found[f"{ref}-{commit[:12]}" if ref in tips.refs else ref] = commit
    return found


async def _with_files(clone: Clone, folder: Path, head: str) -> str:
    (clone.private_git_dir / "worktree").unlink(missing_ok=True)
    git = clone.for_saving("worktree").using(GIT_WORK_TREE=str(folder))
    changes = await status(git, head)
    if unsaveable := [*changes.unreadable, *(path for path in changes.untracked if path.endswith("/"))]:
        path = documents.shown(f"{folder}/{unsaveable[0]}")
        raise Refused(f"{path} is a repository or cannot be read. Move it out of that working tree.")
    if not (changes.edited or changes.untracked):
        return head
    await stage_changes(git, changes.edited + changes.untracked, changes.deleted)
    return await git.commit(await git("write-tree"), [head], "Files that were not committed")
