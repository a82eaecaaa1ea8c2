"""Which of a commit's files a set-up depends on: those that it read, and those that package managers look for.

The file system says what was read, by the time of last access. So a script, a patch or a source file that a set-up
builds from counts as much as a lock file, whatever its name.
"""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from the_loop.gitcli import Git

PYTHON_MANIFEST = re.compile(r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|[^/]*requirements[^/]*\.(txt|in))$")
_OTHER_MANIFEST = re.compile(
    r"(^|/)(package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml|\.(npmrc|nvmrc|pnpmfile\.cjs|yarnrc(\.yml)?)"
    r"|\.(python|node|ruby)-version|\.tool-versions|(uv|poetry|Cargo|\.?mise)\.toml|go\.(mod|sum|work)|Gemfile"
    r"|pom\.xml|composer\.json|mix\.exs|[^/]*(\.lockb?|-lock\.(json|yaml)|\.gradle(\.kts)?|\.csproj))$"
)
_LONG_AGO = 10**9  # Nanoseconds.


class Inputs(msgspec.Struct, frozen=True):
    commit: str
    read: frozenset[bytes] | None  # Files that were read and folders that were listed. None if it cannot be known.

    async def changed_by(self, git: Git, commit: str) -> list[str]:
        """The paths at which that commit would give the set-up something else."""
        if commit == self.commit:
            return []
        changes = await _changes(git, self.commit, commit)
        if self.read is None:
            return [change.path for change in changes]
        read = set(map(os.fsdecode, self.read))
        above = {str(parent) for path in read for parent in PurePosixPath(path).parents}  # One may be a submodule.
        projects = {_kind(path)[0] for path in read if is_manifest(path)}
        kinds_read = {_kind(path) for path in read if not is_manifest(path)}

        def shows_in_listing(change: _Change) -> bool:
            """Package managers list a project's own folder only to look for manifests."""
            folder = _kind(change.path)[0]
            return folder in read and (change.is_folder or folder not in projects or _kind(change.path) in kinds_read)

        return [
            change.path
            for change in changes
            if is_manifest(change.path)
            or change.path in read
            or change.path in above
            or (change.came_or_went and shows_in_listing(change))
        ]


class _Change(NamedTuple):
    path: str
    is_folder: bool
    came_or_went: bool


def is_manifest(path: str) -> bool:
    return bool(PYTHON_MANIFEST.search(path) or _OTHER_MANIFEST.search(path))


async def _changes(git: Git, old: str, new: str) -> list[_Change]:
    """Each file that differs, and each folder that came or went."""
    records = await git.records("diff-tree", "-r", "-t", "-z", "--no-renames", old, new)
    return [
        _Change(path, "040000" in how[1:].split()[:2], not how.endswith("M"))
        for how, path in zip(records[::2], records[1::2], strict=True)
        if not how.startswith(":040000 040000")
    ]


def _kind(path: str) -> tuple[str, str]:
    """Its folder and its ending."""
    return str(PurePosixPath(path).parent), PurePosixPath(path).suffix


def mark_unread(folder: Path, paths: Iterable[str]) -> None:
    for path in (folder / name for name in paths):
        os.utime(path, ns=(_LONG_AGO, path.lstat().st_mtime_ns), follow_symlinks=False)


def read_since_marked(folder: Path, paths: Collection[str]) -> set[str]:
    return {
        name for name in paths if not os.path.lexists(folder / name) or (folder / name).lstat().st_atime_ns != _LONG_AGO
    }


def notes_reads(folder: Path) -> bool:
    """Whether this new folder's file system does. One that is mounted with `noatime` does not."""
    folder.mkdir()
    (folder / "file").write_text("text")
    mark_unread(folder, [".", "file"])
    for path in folder.iterdir():
        path.read_text()
    return len(read_since_marked(folder, [".", "file"])) == 2
