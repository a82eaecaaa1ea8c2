"""Files in folders that an agent can write, where any name may be a link to somewhere else."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePath


@contextmanager
def folder(root: Path, relative: PurePath, *, make: bool = False) -> Iterator[int]:
    """Open a folder under `root` through no link. With `make`, missing folders are made, and replace links."""
    if relative.is_absolute() or ".." in relative.parts:
        raise PermissionError(f"{relative} is not inside {root}")
    fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in relative.parts:
            if make:
                _remove_link(part, fd)
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=fd)
            parent, fd = fd, os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd)
            os.close(parent)
        yield fd
    finally:
        os.close(fd)


def _remove_link(name: str, parent: int) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode):
            os.unlink(name, dir_fd=parent)


def blocked(root: Path, relative: PurePath) -> bool:
    """Whether a link or a file stands where this folder, or one above it, belongs."""
    try:
        with folder(root, relative):
            return False
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def walk(root: Path, relative: str, limit: int) -> Iterator[tuple[str, os.stat_result]]:
    """The first `limit` entries under a folder, by their path from `root`. Links are listed and never followed."""
    waiting = [relative]
    while waiting and limit:
        inside = waiting.pop(0)
        with folder(root, PurePath(inside)) as fd, os.scandir(fd) as entries:
            found = sorted((entry.name, entry.stat(follow_symlinks=False)) for entry in islice(entries, limit))
        limit -= len(found)
        for name, details in found:
            if stat.S_ISDIR(details.st_mode):
                waiting.append(f"{inside}/{name}")
            yield f"{inside}/{name}", details


def open_for_reading(root: Path, relative: str) -> int:
    """A descriptor, got without following a link or waiting for a pipe. It may not be a regular file's."""
    path = PurePath(relative)
    with folder(root, path.parent) as parent:
        return os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)


def read(root: Path, relative: str, limit: int) -> bytes | None:
    """At most `limit` bytes of a regular file, or None for anything else."""
    try:
        fd = open_for_reading(root, relative)
    except OSError:
        return None
    try:
        found = os.fstat(fd)
        return os.read(fd, min(limit, found.st_size)) if stat.S_ISREG(found.st_mode) else None
    finally:
        os.close(fd)


def write(root: Path, relative: str, data: bytes, mode: int = 0o666) -> None:
    """Replace the file in one step."""
    path = PurePath(relative)
    draft = f".{path.name}.the-loop"
    with folder(root, path.parent, make=True) as parent:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=parent)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent), "wb") as file:
            file.write(data)
        os.replace(draft, path.name, src_dir_fd=parent, dst_dir_fd=parent)


def remove(root: Path, relative: str) -> None:
    """Whatever has this name, if anything does."""
    path = PurePath(relative)
    with suppress(OSError), folder(root, path.parent) as parent:
        if stat.S_ISDIR(os.lstat(path.name, dir_fd=parent).st_mode):
            shutil.rmtree(path.name, dir_fd=parent, ignore_errors=True)
        else:
            os.unlink(path.name, dir_fd=parent)


def remove_tree(path: Path) -> None:
    """Remove a folder if it exists, even where build tools left parts of it read-only."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(FileNotFoundError):
        if path.is_symlink():
            path.unlink()
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for inner in (Path(parent, name) for name in folders):
                if not inner.is_symlink():
                    inner.chmod(0o700)
        shutil.rmtree(path)
