"""Bringing saved work back, for a person or into a new checkout. Needs no daemon."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from the_loop.core.model.values import Saved
from the_loop.errors import LoopError
from the_loop.gitcli import NO_USER_CONFIG, Git, identity, nul_separated
from the_loop.host import safe_fs
from the_loop.host.layout import PUBLISHED, Layout
from the_loop.host.workspace import lfs
from the_loop.host.workspace.bare import FETCH, HEADS
from the_loop.host.workspace.snapshot import SAVED_GIT, Manifest, read_manifest


async def restore(layout: Layout, saved: Sequence[Saved], directory: Path) -> list[Path]:
    return await restore_from([(layout.mirror(work.repo), work) for work in saved], directory)


async def restore_from(saved: Sequence[tuple[Path, Saved]], directory: Path) -> list[Path]:
    """Make a clone that stands alone: `directory` itself, or a folder in it for each of several mirrors."""
    directory = directory.absolute()
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise LoopError(f"{directory} is not an empty folder. Name a new one.")
    environ = {**os.environ, **NO_USER_CONFIG, **identity(os.environ, "")}
    paths = []
    for mirror, work in saved:
        if not mirror.is_dir():
            raise LoopError(f"This machine has no copy of {work.repo}. Restore it where the item last ran.")
        manifest = await read_manifest(Git.at(mirror, environ), work.commit, "restored")
        path = directory if len(saved) == 1 else directory / work.repo.strip("/").replace("/", "-")
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LoopError(f"{path} cannot be made: {error.strerror}. Name another folder.") from error
        git = Git.at(path, environ)
        await git("init", "--quiet")
        if (mirror / "shallow").exists():
            shutil.copy(mirror / "shallow", path / ".git")
        await git(*FETCH, str(mirror), f"{work.commit}:{work.git_ref}", "refs/heads/*:refs/remotes/origin/*")
        await git("read-tree", "--reset", "-u", work.commit)
        if large := await lfs.tracked(git):
            stores = [mirror / PUBLISHED / "lfs", mirror / "lfs", path / SAVED_GIT / "lfs"]
            await lfs.replace_pointers(git, large, stores)
        await unpack(git, manifest)
        paths.append(path)
    return paths


async def unpack(git: Git, manifest: Manifest) -> None:
    """For a new clone that has the saved files. What was uncommitted comes back uncommitted."""
    updates = nul_separated(part for name, sha in manifest.refs.items() for part in (f"update {name}", sha, ""))
    await git("update-ref", "-z", "--stdin", stdin=updates)
    if manifest.branch:
        await git("symbolic-ref", "HEAD", HEADS + manifest.branch)
    else:
        await git("update-ref", "--no-deref", "HEAD", manifest.head)
    await git("read-tree", "--reset", manifest.staged or manifest.head)
    for stash in reversed(manifest.stashes):
        await git("update-ref", "--create-reflog", "-m", "Restored by the-loop", "refs/stash", stash)


def revive_nested(checkout: Path) -> None:
    """Make nested repositories work again. Only for a clone that no agent has yet, since their config is an agent's."""
    for parent, folders, files in os.walk(checkout, topdown=False):
        saved, live = Path(parent, SAVED_GIT), Path(parent, ".git")
        if SAVED_GIT not in folders + files or saved.is_symlink():
            continue
        if live.parent != checkout:
            saved.rename(live)
        elif stores := [path for path in (saved / "modules", saved / "lfs") if path.is_dir() and not path.is_symlink()]:
            for store in stores:
                store.rename(live / store.name)
            safe_fs.remove_tree(saved)
    for parent, folders, files in os.walk(checkout):
        if ".git" in Path(parent).relative_to(checkout).parts and "objects" in folders and "HEAD" in files:
            Path(parent, "refs").mkdir(exist_ok=True)  # git needs it, and stores no empty folder.
