"""Sorts what lies in a checkout, and is not in its commit, into dependencies, build output and the agent's files."""

import asyncio
import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from the_loop.host import safe_fs
from the_loop.host.workspace.clone import Clone

LIGHT_FILES, LIGHT_FILE_BYTES, LIGHT_BYTES = 1000, 5 << 20, 20 << 20
_ENTRIES = 20_000
_DEPENDENCY = re.compile(
    r"node_modules|bower_components|jspm_packages|\.yarn|\.pnp\..*|\.pnpm-store|\.?venv|\.tox|\.nox|\.pixi"
    r"|__pypackages__|\.eggs|.*\.egg-info|\.bundle|Pods|\.dart_tool|\.terraform"
)
# Code goes by these names too, so they hold dependencies only beside one of these files.
_BESIDE = {"vendor": ("composer.json", "Gemfile", "go.mod", "Cargo.toml"), "deps": ("mix.exs",)}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_BUILD_FOLDER = re.compile(r"dist|[._]?build|target|out|obj|_site|DerivedData|\.(next|nuxt|output|svelte-kit)")
_BY_PRODUCT = re.compile(
    r"__pycache__|\..*cache|\.(hypothesis|gradle|turbo|nyc_output|DS_Store|coverage(\..*)?)|coverage(\.xml)?|htmlcov"
    r"|.*\.(py[co]|o|a|so|dylib|class|tsbuildinfo|sw[op])|.*~"
)


class Untracked(NamedTuple):
    dependencies: list[str]
    built: list[str]  # Folders.
    own: dict[str, int]  # The size of each file.


async def sort(clone: Clone, commit: str) -> Untracked:
    """Whether git ignores them or not. What the daemon's commands made is not the agent's, until it changes them."""
    notes = clone.notes.read()
    made = {os.fsdecode(path): at for path, at in (notes.installed | notes.leftovers).items()}
    made |= dict.fromkeys(clone.exports(), float("inf"))
    return await asyncio.to_thread(_sort, clone.path, await topmost(clone, commit), made)


async def topmost(clone: Clone, commit: str) -> set[str]:
    """What is not in the commit, where a folder stands for all in it. It runs nothing in the checkout."""
    listing = await clone.mirror.git.records("ls-tree", "-r", "-t", "-z", commit)
    tracked = {record.partition("\t")[2]: record.startswith("040000") for record in listing}

    def find() -> Iterator[str]:
        for folder in ("", *(f"{path}/" for path, is_folder in tracked.items() if is_folder)):
            with suppress(OSError):
                yield from (folder + name for name in _names(clone.path, folder) if folder + name not in tracked)

    return await asyncio.to_thread(lambda: set(find()) - {".git"})


def smallest(sizes: Mapping[str, int]) -> list[str]:
    """As many as a checkpoint takes, since it crosses the network after every turn."""
    chosen, room = list[str](), LIGHT_BYTES
    for size, path in sorted((size, path) for path, size in sizes.items()):
        if len(chosen) == LIGHT_FILES or size > min(room, LIGHT_FILE_BYTES):
            break
        chosen.append(path)
        room -= size
    return chosen


def _sort(checkout: Path, tops: Collection[str], made: dict[str, float]) -> Untracked:
    found = Untracked([], [], {})
    # Each with when the daemon made it. Breadth first, so that one huge folder hides no other.
    waiting, room = deque((top, _made_at(top, made)) for top in sorted(tops)), _ENTRIES
    while waiting:
        path, made_at = waiting.popleft()
        parent, name = PurePath(path).parent, PurePath(path).name
        if _BY_PRODUCT.fullmatch(name):
            continue
        with suppress(OSError), safe_fs.folder(checkout, parent) as fd:
            details = os.lstat(name, dir_fd=fd)
            names = _names(checkout, path) if stat.S_ISDIR(details.st_mode) else None
            if _holds_dependencies(checkout / path, names or ()):
                found.dependencies.append(path)
            elif names is None:
                is_file = stat.S_ISREG(details.st_mode) and os.access(name, os.R_OK, dir_fd=fd)
                if (is_file or stat.S_ISLNK(details.st_mode)) and details.st_ctime > made_at:
                    found.own[path] = details.st_size
            elif _BUILD_FOLDER.fullmatch(name):
                found.built.extend([] if made_at else [path])
            elif not {".git", "CACHEDIR.TAG"}.intersection(names) and len(names) <= room:
                waiting.extend((f"{path}/{inner}", made.get(f"{path}/{inner}", made_at)) for inner in names)
                room -= len(names)
    return found


def _holds_dependencies(path: Path, names: Collection[str]) -> bool:
    return bool(
        _DEPENDENCY.fullmatch(path.name)
        or any(mark in names for mark in _ENVIRONMENT_MARKS)
        or any(os.path.lexists(path.with_name(manifest)) for manifest in _BESIDE.get(path.name, ()))
    )


def _names(checkout: Path, folder: str) -> list[str]:
    with safe_fs.folder(checkout, PurePath(folder)) as fd:
        return os.listdir(fd)  # noqa: PTH208 - it is a descriptor.


def _made_at(path: str, made: dict[str, float]) -> float:
    return max(made.get(str(above), 0) for above in (path, *PurePath(path).parents))
