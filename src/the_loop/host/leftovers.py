"""Getting rid of what an item, a test run or a set-up leaves behind: files, caches and processes."""

import os
import stat
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from the_loop.errors import LoopError
from the_loop.host import safe_fs
from the_loop.host.layout import Layout

COMMAND_MARK = "THE_LOOP_FOLDER"  # In the environment of each command, and so of all that it starts.
# Where the harnesses keep conversations and logins. All else in an item's home was installed or cached there.
_HARNESSES_OWN = (
    *(".claude", ".codex", ".gemini", ".opencode-usage"),
    *(".config/opencode", ".local/share/opencode", ".local/state/opencode"),
)
_REMOVE = 'nice rm -rf "$@" || { chmod -R u+rwx "$@"; nice rm -rf "$@"; }'


def discard(layout: Layout, *paths: Path) -> None:
    """They are gone from their place at once, and from the disk soon. No agent may be able to write their parents."""
    if present := [path for path in paths if os.path.lexists(path)]:
        heap = _new_heap(layout)
        for number, path in enumerate(present):
            path.rename(heap / str(number))
        _remove_later(heap)


def empty_trash(layout: Layout) -> None:
    if heaps := list(layout.trash.glob("*")):
        _remove_later(*heaps)


def clear_after_crash(layout: Layout) -> None:
    """Finish the removals that an earlier daemon began, and end its test runs."""
    empty_trash(layout)
    for folder in layout.test_runs.glob("*"):
        end_processes(COMMAND_MARK, folder)
        discard(layout, folder)
        unlink_short_tmp(layout.within(folder), "")


def discard_caches(layout: Layout, item: str) -> None:
    """The conversation stays, for a later run to resume."""
    discard(layout, layout.scratch(item), layout.tmp(item), layout.home(item, critic=True))
    unlink_short_tmp(layout, item)
    home = layout.home(item)
    if cached := list(installed_in(home)):
        heap = _new_heap(layout)
        for number, path in enumerate(cached):
            with suppress(OSError), safe_fs.folder(home, path.parent) as parent:
                if stat.S_ISDIR(os.lstat(path.name, dir_fd=parent).st_mode):
                    with suppress(OSError), safe_fs.folder(home, path) as own:
                        os.fchmod(own, 0o700)  # A folder that cannot be written cannot be moved.
                os.rename(path.name, heap / str(number), src_dir_fd=parent)
        _remove_later(heap)


def unlink_short_tmp(layout: Layout, item: str) -> None:
    with suppress(OSError, LoopError):
        layout.short_tmp(item).unlink()


def installed_in(home: Path, inside: PurePath | None = None) -> Iterator[PurePath]:
    """The topmost entries of an item's home that hold nothing of a harness's. A file at its top may be one's log."""
    inside = inside or PurePath()
    try:
        with safe_fs.folder(home, inside) as fd:
            names = [one.name for one in os.scandir(fd) if inside.parts or not one.is_file(follow_symlinks=False)]
    except OSError:
        return
    for path in (inside / name for name in names):
        if any(own.startswith(f"{path}/") for own in _HARNESSES_OWN):
            yield from installed_in(home, path)
        elif str(path) not in _HARNESSES_OWN:
            yield path


def end_processes(variable: str, value: Path) -> bool:
    """Kill each process that has inherited this variable. Without a sandbox, nothing else finds one that detached.

    Says whether there was one. It blocks.
    """
    import psutil

    ended = {os.getpid()}
    while True:  # One may have started another meanwhile.
        before = len(ended)
        for pid in set(psutil.pids()) - ended:
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).environ().get(variable) == str(value):
                    process.kill()
                    ended.add(pid)
        if len(ended) == before:
            return before > 1


def _new_heap(layout: Layout) -> Path:
    heap = layout.trash / os.urandom(8).hex()
    heap.mkdir(parents=True)
    return heap


def _remove_later(*heaps: Path) -> None:
    """In a process, because a thread that removes files keeps the interpreter from the daemon's work."""
    argv = ["/bin/sh", "-c", _REMOVE, "sh", *heaps]
    options = {"env": {"PATH": os.environ.get("PATH", os.defpath)}, "capture_output": True}
    threading.Thread(target=subprocess.run, args=[argv], kwargs=options, daemon=True).start()
