"""Bringing saved work back for a person. Needs no daemon."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from the_loop.core.values import Saved
from the_loop.errors import LoopError
from the_loop.gitcli import NO_USER_CONFIG, Git, identity
from the_loop.host.layout import Layout
from the_loop.host.workspace import snapshot
from the_loop.host.workspace.mirror import FETCH


async def restore(layout: Layout, saved: Sequence[Saved], directory: Path) -> list[Path]:
    """Make a clone that stands alone: `directory` itself, or a folder in it for each of several repositories."""
    directory = directory.absolute()
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise LoopError(f"{directory} is not an empty folder. Name a new one.")
    environ = {**os.environ, **NO_USER_CONFIG, **identity(os.environ, "")}
    paths = []
    for work in saved:
        mirror = layout.mirror(work.repo)
        if not mirror.is_dir():
            raise LoopError(f"This machine has no copy of {work.repo}. Restore it where the item last ran.")
        manifest = await snapshot.read_manifest(Git.at(mirror, environ), work.commit, "restored")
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
        await snapshot.unpack(git, work.commit, manifest)
        paths.append(path)
    return paths
