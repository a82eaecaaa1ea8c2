"""Finding saved work in the mirrors themselves, which know more than a store that was restored from a backup."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from the_loop.gitcli import NO_USER_CONFIG, Git
from the_loop.host.layout import Layout
from the_loop.host.workspace.mirror import SAVED


class Found(NamedTuple):
    mirror: Path
    owner: str  # `Layout.session_name` of the item.
    git_ref: str
    commit: str
    at: float


async def listed(mirrors: Iterable[Path], environ: Mapping[str, str], owner: str = "") -> list[Found]:
    """Newest first."""
    found = []
    for mirror in (path for path in mirrors if (path / "HEAD").exists()):
        git = Git.at(mirror, {**environ, **NO_USER_CONFIG}).using(GIT_DIR=str(mirror))
        lines = await git("for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix)", SAVED + owner)
        for name, commit, made in map(str.split, lines.splitlines()):
            at = (mirror / name).stat().st_mtime if (mirror / name).exists() else float(made)
            found.append(Found(mirror, name.split("/")[-2], name, commit, at))
    return sorted(found, key=lambda one: -one.at)


async def last_local_number(layout: Layout, repository: Path, environ: Mapping[str, str]) -> int:
    """The highest that has left a branch in the repository, or saved work."""
    branches = (await Git.at(repository, environ).attempt("for-each-ref", "--format=%(refname)", "refs/heads")).out
    owners = "\n".join(f"/{one.owner}" for one in await listed([layout.mirror(str(repository))], environ))
    return max(map(int, re.findall(r"(?m)[/-]local-(\d{1,9})(?:-|$)", f"{branches}\n{owners}")), default=0)
