"""Fast-forwarding the user's working tree: whole, or not at all."""

import asyncio
import os
import re
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from the_loop.gitcli import Git, complaint, nul_separated

# Programs of their own. Any other filter may be a script that the merge brings, and would run with the user's rights.
_TRUSTED_FILTER = re.compile(r"lfs|git-crypt(-.*)?")


class _Before(NamedTuple):
    file: Path
    stamp: tuple[int, int] | None
    copy: Path


async def fast_forward(holder: Git, branch: str, old: str, new: str) -> str | None:
    """Returns what stands in the way."""
    records = await holder.records("diff-tree", "-r", "--raw", "--no-renames", "-z", old, new)
    changed = {path: details.split() for details, path in zip(records[::2], records[1::2], strict=True)}
    written = [path for path, details in changed.items() if details[-1] != "D"]
    # git would bring such a file back without a word.
    if both := sorted(set(await holder.records("ls-files", "--deleted", "-z")).intersection(written)):
        names = ", ".join(both[:10])
        return f"In {holder.folder} you have deleted {names}, which the merge changes. Commit or undo that."
    others = await _other_filters(holder)
    if needy := await _needing(holder, written, {name for name, alters in others.items() if alters}):
        return (
            f"{needy} goes through a git filter of yours, which the-loop does not run outside its sandbox. "
            f"Run `git merge --ff-only {new}` in {holder.folder}."
        )
    off = {f"filter.{name}.{step}": "" for name in others for step in ("clean", "smudge", "process", "required")}
    git = holder.configured({f"branch.{branch}.mergeOptions": "", "submodule.recurse": "false", **off})
    files = [path for path, details in changed.items() if ":160000" not in details and "160000" not in details]
    # Once git has begun to write, it is not stopped half-way.
    return await asyncio.shield(_apply(git, new, files))


async def _other_filters(git: Git) -> dict[str, bool]:
    """For each, whether it alters a file on its way into the working tree."""
    listed = await git.attempt("config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$")
    found: dict[str, bool] = {}
    for key, _, command in (record.partition("\n") for record in os.fsdecode(listed.stdout).split("\0")[:-1]):
        name, _, step = key.removeprefix("filter.").rpartition(".")
        if not _TRUSTED_FILTER.fullmatch(name):
            found[name] = found.get(name, False) or (step != "clean" and command not in ("", "cat"))
    return found


async def _needing(git: Git, paths: list[str], filters: set[str]) -> str | None:
    if not (filters and paths):
        return None
    fields = os.fsdecode(await git.read("check-attr", "--stdin", "-z", "filter", stdin=nul_separated(paths))).split(
        "\0"
    )
    return next((path for path, name in zip(fields[::3], fields[2::3], strict=False) if name in filters), None)


async def _apply(git: Git, new: str, paths: list[str]) -> str | None:
    """git checks first that none of the user's edits is in the way, but leaves what it wrote if it then fails."""
    state = Path(await git("rev-parse", "--absolute-git-dir"))
    files = [git.folder.resolve() / path for path in paths]
    if locked := next((folder for folder in map(_nearest_folder, files) if not os.access(folder, os.W_OK)), None):
        return f"{locked} cannot be written, and the merge changes it. Make it writable."
    options = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    with tempfile.TemporaryDirectory(prefix="the-loop-", dir=state) as folder:
        try:
            before = await asyncio.to_thread(_set_aside, [*files, state / "index"], Path(folder))
        except OSError as error:
            return f"{error.filename} cannot be copied aside for the merge: {error.strerror}."
        done = await git.attempt("merge", *options, new)
        if not done.code:
            return None
        began = not re.search(r"Aborting|aborting|index\.lock", done.err)
        if began and await git("rev-parse", "HEAD") != new:
            await asyncio.to_thread(_put_back, before)
    return f"In {git.folder}: {complaint(done).removesuffix(' Aborting')}"


def _nearest_folder(file: Path) -> Path:
    return next(folder for folder in file.parents if folder.is_dir())


def _stamp(file: Path) -> tuple[int, int] | None:
    """None unless it is a file or a link, and lies behind no link."""
    with suppress(OSError):
        if not stat.S_ISDIR((found := file.lstat()).st_mode) and file.parent == file.parent.resolve():
            return found.st_ino, found.st_ctime_ns
    return None


def _set_aside(files: list[Path], folder: Path) -> list[_Before]:
    found = [_Before(file, _stamp(file), folder / str(number)) for number, file in enumerate(files)]
    for file, stamp, copy in found:
        if stamp:
            shutil.copy2(file, copy, follow_symlinks=False)
    return found


def _put_back(before: list[_Before]) -> None:
    touched = [one for one in before if _stamp(one.file) != one.stamp]
    for file in [one.file for one in touched if _stamp(one.file)]:
        file.unlink()
        with suppress(OSError):
            os.removedirs(file.parent)
    for file, stamp, copy in touched:
        if stamp:
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, file)
