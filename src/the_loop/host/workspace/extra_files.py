"""`copyFiles`: files that git does not have, such as `.env`."""

import os
import time
from pathlib import Path, PurePath

from the_loop.core.model.ports import Refused
from the_loop.host import safe_fs
from the_loop.host.workspace.clone import Clone

LARGEST_FILE = 10 << 20


def read(clone: Clone) -> dict[str, bytes]:
    """Nothing for a fork's code, which anyone may have written."""
    files = clone.sandbox.settings().repository(clone.repo.name).copy_files
    found = {}
    for name, source in files.items() if isinstance(files, dict) and not clone.checkout.untrusted else ():
        if not (Path(source).is_file() and os.access(source, os.R_OK)) or Path(source).stat().st_size > LARGEST_FILE:
            raise Refused(f"copyFiles names {source}, which is not a readable file of at most {LARGEST_FILE >> 20} MB.")
        found[name] = Path(source).read_bytes()
    return found


def write(clone: Clone, files: dict[str, bytes]) -> None:
    """They count as installed, so they are neither committed nor saved. A file of the repository's own stays."""
    free = [
        name
        for name in files
        if not (os.path.lexists(clone.path / name) or safe_fs.blocked(clone.path, PurePath(name).parent))
    ]
    for name in free:
        safe_fs.write(clone.path, name, files[name])
    if free:
        notes, made = clone.notes.read(), dict.fromkeys(map(os.fsencode, free), time.time())
        clone.notes.update(installed=notes.installed | made, leftovers=notes.leftovers | made)
        clone.hide_from_agent(free)
