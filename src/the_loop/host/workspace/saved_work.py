"""Finding saved work in the mirrors themselves, which know more than a store that was restored from a backup."""

import re
from collections.abc import Mapping
from contextlib import suppress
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


def git_in(mirror: Path, environ: Mapping[str, str]) -> Git:
    return Git.at(mirror, {**environ, **NO_USER_CONFIG}).using(GIT_DIR=str(mirror))


async def listed(layout: Layout, environ: Mapping[str, str], item: str = "") -> list[Found]:
    """Newest first."""
    found, owner = [], item and layout.session_name(item)
    for mirror in (head.parent for head in sorted(layout.root.glob("mirrors/*.git/HEAD"))):
        git = git_in(mirror, environ)
        lines = await git("for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix)", SAVED + owner)
        for name, commit, made in map(str.split, lines.splitlines()):
            at = (mirror / name).stat().st_mtime if (mirror / name).exists() else float(made)
            found.append(Found(mirror, name.split("/")[-2], name, commit, at))
    return sorted(found, key=lambda one: -one.at)


async def size_of(work: Found, environ: Mapping[str, str]) -> int:
    """The bytes that it takes beyond the remote's branches."""
    beyond = ("--objects", work.commit, "--not", "--branches", "--")
    return int((await git_in(work.mirror, environ).attempt("rev-list", "--disk-usage", *beyond)).out or 0)


async def last_local_number(layout: Layout, repository: Path, environ: Mapping[str, str]) -> int:
    """The highest that has left a branch in the repository, or saved work in any."""
    branches = (await Git.at(repository, environ).attempt("for-each-ref", "--format=%(refname)", "refs/heads")).out
    owners = "\n".join(f"/{path.name}" for path in layout.root.glob(f"mirrors/*.git/{SAVED}local-*"))
    for packed in layout.root.glob("mirrors/*.git/packed-refs"):
        with suppress(OSError):
            owners += "".join(re.findall(f"{SAVED}local-.*\n", packed.read_text(errors="replace")))
    return max(map(int, re.findall(r"(?m)[/-]local-(\d{1,9})(?:-|$)", f"{branches}\n{owners}")), default=0)
