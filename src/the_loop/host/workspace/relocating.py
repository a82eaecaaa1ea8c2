"""Following a state folder that has moved. git keeps absolute paths in several of a checkout's files."""

import os
from contextlib import suppress
from pathlib import Path

from the_loop.host import safe_fs

_ALTERNATES = ".git/objects/info/alternates"
_LIMIT = 1 << 20


def follow(checkout: Path, borrowed: Path, root: Path) -> bool:
    """Point the checkout at the objects that it borrows. True if `root` was elsewhere before."""
    wanted = os.fsencode(f"{borrowed}/objects\n")
    found = safe_fs.read(checkout, _ALTERNATES, _LIMIT) or b""
    if found == wanted:
        return False
    new = os.fsencode(f"{root}/")
    old = found.removesuffix(wanted.removeprefix(new))
    moved = old != found and old.startswith(b"/") and b"\n" not in old
    if moved:
        records = ("config", "modules/**/config", "worktrees/*/gitdir", "hooks/*")
        for path in (path for pattern in records for path in (checkout / ".git").glob(pattern)):
            text = _rewrite(checkout, path, old, new)
            if path.name == "gitdir" and (tree := Path(os.fsdecode(text).strip())).is_relative_to(checkout):
                _rewrite(checkout, tree, old, new)
    safe_fs.write(checkout, _ALTERNATES, wanted)
    return moved


def _rewrite(checkout: Path, path: Path, old: bytes, new: bytes) -> bytes:
    relative = path.relative_to(checkout)
    text = safe_fs.read(checkout, str(relative), _LIMIT) or b""
    if old in text and len(text) < _LIMIT:
        with suppress(OSError), safe_fs.folder(checkout, relative.parent) as parent:  # In place, to keep its mode.
            fd = os.open(relative.name, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
            with os.fdopen(fd, "wb") as file:
                file.write(text.replace(old, new))
    return text.replace(old, new)
