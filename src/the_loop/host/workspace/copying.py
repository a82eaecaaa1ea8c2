"""Copying installed files from one item's folder to another's, with the absolute paths in them put right."""

import asyncio
import hashlib
import os
import stat
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from the_loop import programs
from the_loop.core.model.ports import Refused, Retry
from the_loop.host import safe_fs

# Each shares blocks where the file system can. Files that are hard links of each other stay so, within the copy.
CP = ("cp", "-cRpP") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
SECONDS = 3600
_WORTH_LINKING_BYTES = 4096


async def copy(sources: Sequence[Path], target: Path) -> None:
    """Into a new folder. Only for what no agent can write."""
    target.mkdir(parents=True)
    if sources and (done := await _run(*CP, *sources, target)).code:
        kind = Retry if done.code < 0 or "No space left" in done.err else Refused
        raise kind(f"The installed dependencies could not be copied: {done.err[:600]}")


async def naming(text: str, folder: Path) -> list[bytes]:
    """The files and links that hold the text, by their path in the folder."""

    def links() -> list[bytes]:
        found = (entry for entry in entries(folder) if entry.is_symlink() and text in str(Path(entry).readlink()))
        return [os.fsencode(os.path.relpath(entry, folder)) for entry in found]

    files = await _run("grep", "-rlF", "--null", "--", text, ".", cwd=folder)
    return files.stdout.split(b"\0")[:-1] + await asyncio.to_thread(links)


def entries(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    """All that lies below, through no link."""
    waiting = [folder]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as found:
            for entry in found:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)


def relocate(folder: Path, paths: Sequence[bytes], old: str, new: str) -> None:
    """Make these files and links name the folder `new` in place of `old`, which is no shorter.

    A binary file may count its bytes, so there the new name is filled up with slashes, which mean the same as one.
    """
    before, after = os.fsencode(old), os.fsencode(new)
    for path in (folder / os.fsdecode(name) for name in paths):
        if path.is_symlink():
            target = str(path.readlink()).replace(old, new)
            path.unlink()
            path.symlink_to(target)
        elif path.is_file():
            data, details = path.read_bytes(), path.stat()
            path.chmod(0o600)
            path.write_bytes(data.replace(before, after.ljust(len(before), b"/") if b"\0" in data else after))
            path.chmod(stat.S_IMODE(details.st_mode))
            os.utime(path, ns=(details.st_atime_ns, details.st_mtime_ns))


def graft(source: Path, target: Path) -> None:
    """Move in whatever the target lacks. Nothing there is replaced, and no link there is followed."""
    with safe_fs.folder(target, PurePath()) as fd:
        _graft(source, fd)


def _graft(source: Path, target: int) -> None:
    for path in list(source.iterdir()):
        try:
            found = os.lstat(path.name, dir_fd=target)
        except FileNotFoundError:
            _move(path, target)
            continue
        # A read-only folder, as Go makes for each module, is finished.
        if stat.S_ISDIR(found.st_mode) and found.st_mode & stat.S_IWUSR and stat.S_ISDIR(path.lstat().st_mode):
            inner = os.open(path.name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=target)
            try:
                _graft(path, inner)
            finally:
                os.close(inner)


def _move(path: Path, target: int) -> None:
    mode = path.lstat().st_mode
    if not stat.S_ISDIR(mode) or mode & stat.S_IWUSR:
        return os.rename(path, path.name, dst_dir_fd=target)
    fd = os.open(path, os.O_RDONLY)  # A folder that cannot be written cannot be moved.
    try:
        os.fchmod(fd, 0o700)
        os.rename(path, path.name, dst_dir_fd=target)
        os.fchmod(fd, stat.S_IMODE(mode))
    finally:
        os.close(fd)


def link_twins(installed: Path, caches: Sequence[Path]) -> None:
    """Store once what uv or pnpm copied from its cache, as each would if the sandbox did not part the two folders."""
    waiting: dict[tuple[int, int], list[str]] = defaultdict(list)
    for entry in (entry for cache in caches for entry in entries(cache)):
        if shape := _shape(entry):
            waiting[shape].append(entry.path)
    known: dict[tuple[tuple[int, int], bytes], str] = {}
    for entry in entries(installed):
        if (shape := _shape(entry)) and shape in waiting and entry.stat().st_nlink == 1:
            with suppress(OSError):
                known |= {(shape, _digest(path)): path for path in waiting[shape]}
                waiting[shape] = []
                # Each twin serves once, so that a change to one installed file never shows in another.
                if twin := known.pop((shape, _digest(entry.path)), None):
                    os.utime(twin, ns=(entry.stat().st_atime_ns, entry.stat().st_mtime_ns))  # Bytecode goes by it.
                    os.link(twin, f"{twin}.twin")
                    Path(f"{twin}.twin").replace(entry)


def _shape(entry: os.DirEntry[str]) -> tuple[int, int] | None:
    details = entry.stat(follow_symlinks=False)
    fit = stat.S_ISREG(details.st_mode) and details.st_size >= _WORTH_LINKING_BYTES
    return (details.st_size, details.st_mode) if fit else None


def _digest(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


async def _run(*argv: str | Path, cwd: Path | None = None) -> programs.Finished:
    env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    return await programs.run(argv, env=env, cwd=cwd, timeout=SECONDS)
