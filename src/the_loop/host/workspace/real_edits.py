"""Whether a file has really changed. `git status` goes by its size first, and the daemon's runs no filter."""

import hashlib
import os
from collections.abc import Callable, Collection
from pathlib import Path

from the_loop.gitcli import Git, quoted
from the_loop.host import safe_fs

_FILES, _BYTES = 2000, 64 << 20


async def really_edited(git: Git, paths: Collection[str], filtering: Callable[[], Git] | None) -> list[str]:
    """Those that would change their entry in the index. `filtering` gives a git that has the checkout's filters."""
    options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty")
    records = await git.records("diff", *options)
    differing = {path: details[1:].split() for details, path in zip(records[::2], records[1::2], strict=True)}
    edited = [path for path in paths if path in differing]
    blobs = {}
    for path in edited[:_FILES]:
        old_mode, new_mode, blob, *_ = differing[path]
        if old_mode == new_mode and old_mode.startswith("100"):
            blobs[path] = blob
    # A file that was committed against its attributes, say with CRLF, would never look clean.
    same = {path for path, blob in blobs.items() if _id_of(git.folder, path) == blob}
    if filtering and blobs:
        asked = os.fsencode("".join(f"{quoted(path)}\n" for path in blobs))
        answers = (await filtering().attempt("hash-object", "--stdin-paths", stdin=asked)).out.split()
        same |= {path for path, answer in zip(blobs, answers, strict=False) if blobs[path] == answer}
    return [path for path in edited if path not in same]


def _id_of(root: Path, path: str) -> str:
    content = safe_fs.read(root, path, _BYTES) or b""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
