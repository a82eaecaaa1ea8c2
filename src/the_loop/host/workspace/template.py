"""A template: what setting up the base branch left in a checkout, its home and its caches, kept to be copied."""

import asyncio
import os
import time
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

import msgspec

from the_loop.core.model.values import Command, Saved
from the_loop.gitcli import config_text
from the_loop.host import leftovers, safe_fs
from the_loop.host.workspace import copying, inputs, preparing
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.commands import run_line
from the_loop.host.workspace.inputs import Inputs

FILES, RECORD = "files", "record"  # In a template's folder. The record comes last, and marks it whole.
CACHES = ("home", "scratch")  # In an item's folder, and so in FILES.
_IN_GIT = (".git/hooks", ".git/modules", ".git/lfs", ".git/info/attributes")
_ITEM_VARIABLES = b"THE_LOOP_"
_SCRIPT_BYTES = 100_000


class Template(msgspec.Struct, frozen=True):
    inputs: Inputs
    conditions: str  # A digest of the settings and programs that it was made with.
    began: float  # When the oldest of its downloads was made.
    whole: bool  # If not, it holds only caches, and set-up runs again in each copy.
    per_item: bool  # The set-up reads a variable that differs between items, as for a database's name.
    installed: list[bytes]  # The topmost paths that it made in the checkout.
    unignored: list[bytes]  # Its files that git would show as untracked.
    git_config: bytes
    with_own_path: list[bytes]  # Those of FILES that name the template's folder.


def differs_by_item(clone: Clone, commands: Sequence[Command]) -> bool:
    """Any program that set-up runs may read a variable of `env` that holds the item's id."""
    variables = clone.sandbox.settings().repository(clone.repo.name).env.values()
    return any(_ITEM_VARIABLES.decode() in str(text) for text in (*variables, *(one.line for one in commands)))


async def build(
    clone: Clone, commit: str, commands: Sequence[Command], conditions: str, seed: tuple[Path, float] | None
) -> Template | None:
    """Set the commit up in the clone's folder, starting from the seed's caches. None if that fails."""
    folder = clone.item_dir
    await preparing.make(clone, Saved(clone.repo.name, "", commit, unpushed=False))
    clone.sandbox.environment(clone.site)  # These two put the user's own settings in place, which are not to be kept.
    clone.sandbox.wrap(clone.site, [])
    places = [clone.path, *(folder / top for top in CACHES)]
    before = {place: await asyncio.to_thread(_listing, place) for place in places}
    config = await _git_config(clone)
    if seed:
        await asyncio.to_thread(copying.graft, seed[0], folder)
    sources = [path for path in before[clone.path] if PurePath(path).parts[:1] != (".git",)]
    await asyncio.to_thread(inputs.mark_unread, clone.path, sources)
    try:
        for command in commands:
            if (await run_line(clone, command, commit, command.line)).exit_code:
                return None
    finally:
        started_service = await clone.sandbox.end_strays(leftovers.COMMAND_MARK, folder)
    read = await asyncio.to_thread(inputs.read_since_marked, clone.path, sources)
    known = inputs.notes_reads(folder / "trial")
    changes = await clone.changes(commit)
    made = {place: await asyncio.to_thread(_made, place, before[place]) for place in places}
    installed = [path for path in made[clone.path] if not path.startswith(".git/")]
    suspects = read if known else sources
    per_item = differs_by_item(clone, commands) or await asyncio.to_thread(_mention_item, clone.path, suspects)
    # A copy stands for a run only if the run's work lies in new files of the checkout.
    whole = bool(installed) and not (per_item or started_service or changes.edited)
    whole = whole and (await clone.tips()).head == commit
    whole = whole and not await asyncio.to_thread(_has_python_elsewhere, clone.path, suspects, installed)
    added = "".join(_as_config(entry) for entry in await _git_config(clone) if entry not in config)
    in_git = [path for path in made[clone.path] if path.startswith(_IN_GIT)]
    made[clone.path] = installed + in_git if whole else []
    return Template(
        Inputs(commit, frozenset(map(os.fsencode, read)) if known else None),
        conditions,
        seed[1] if seed else time.time(),
        whole,
        per_item,
        [os.fsencode(path) for path in installed],
        [os.fsencode(path) for path in changes.untracked],
        os.fsencode(added),
        await _keep_only(clone, [place / path for place in places for path in made[place]]),
    )


async def _keep_only(clone: Clone, paths: Sequence[Path]) -> list[bytes]:
    """Move them into FILES. Returns those of its files and links that name the template's folder."""
    folder, files = clone.item_dir, clone.item_dir / FILES
    for top in CACHES:
        (files / top).mkdir(parents=True)
    for path in paths:
        (kept := files / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        path.rename(kept)
    leftovers.discard(clone.layout, *(path for path in folder.iterdir() if path != files))
    await asyncio.to_thread(copying.link_twins, files / "work", [files / top for top in CACHES])
    return await copying.naming(str(folder.relative_to(clone.layout.root)), files)


def _listing(place: Path) -> set[str]:
    return {".", *(entry.path.removeprefix(f"{place}/") for entry in copying.entries(place))}


def _made(place: Path, before: set[str]) -> list[str]:
    """The topmost paths that are new."""
    made, waiting = [], ["."]
    while waiting:
        if (path := waiting.pop()) not in before:
            made.append(path)
        elif (place / path).is_dir() and not (place / path).is_symlink():
            waiting += [str(inner.relative_to(place)) for inner in (place / path).iterdir()]
    return sorted(made)


def _mention_item(checkout: Path, paths: Collection[str]) -> bool:
    return any(_ITEM_VARIABLES in (safe_fs.read(checkout, path, _SCRIPT_BYTES) or b"") for path in paths)


def _has_python_elsewhere(checkout: Path, read: Collection[str], installed: Sequence[str]) -> bool:
    """Some tools find their environment by a hash of the checkout's path, which no copy can put right."""
    if not any(map(inputs.PYTHON_MANIFEST.search, read)):
        return False
    below = (
        entry.name
        for path in installed
        if not (checkout / path).is_symlink()
        for entry in copying.entries(checkout / path)
    )
    return "pyvenv.cfg" not in below


async def _git_config(clone: Clone) -> list[str]:
    """Such as the `core.hooksPath` that husky sets. git reads a copy, and follows no include."""
    done = await clone.mirror.git.attempt("config", "--file", "-", "--list", "-z", stdin=clone.read(".git/config"))
    return os.fsdecode(done.stdout).split("\0")[:-1]


def _as_config(entry: str) -> str:
    key, has_value, value = entry.partition("\n")
    return config_text({key: value if has_value else "true"})
