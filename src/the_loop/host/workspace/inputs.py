"""Which of a commit's files a set-up depends on: those that it read, and those that package managers look for.

The file system says what was read, by the time of last access. So a script, a patch or a source file that a set-up
builds from counts as much as a lock file, whatever its name.
"""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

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
        changes = await _changed_paths(git, self.commit, commit)
        if self.read is None:
            return list(changes)
        read = set(map(os.fsdecode, self.read))
        above = {str(parent) for path in read for parent in PurePosixPath(path).parents}  # One may be a submodule.
        return [
            path
            for path, (modified, folder) in changes.items()
            if is_manifest(path) or path in read or path in above or (not modified and folder in read)
        ]


def is_manifest(path: str) -> bool:
    return bool(PYTHON_MANIFEST.search(path) or _OTHER_MANIFEST.search(path))


async def _changed_paths(git: Git, old: str, new: str) -> dict[str, tuple[bool, str]]:
    """For each file, and each folder that came or went: whether it was only modified, and the folder that lists it."""
    records = await git.records("diff-tree", "-r", "-t", "-z", "--no-renames", old, new)
    return {
        path: (how.endswith("M"), str(PurePosixPath(path).parent))
        for how, path in zip(records[::2], records[1::2], strict=True)
        if not how.startswith(":040000 040000")
    }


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
