"""Where a host keeps its mirrors, checkouts and agents' files."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path

from the_loop.core.model import refs
from the_loop.errors import LoopError

_SOCKET_PATH_LIMIT = 100
PUBLISHED = "published"  # The part of a mirror that agents can read.
BORROWS_PUBLISHED = "borrows-published"  # In a private git directory. Version 0.1's checkouts need the whole mirror.


@lru_cache(maxsize=1024)  # Each message asks for several of an item's folders.
def _slug(name: str, digest: int = 12) -> str:
    """Readable, safe in a path and in tmux, and different for different names."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", refs.short(name))[-40:].strip("-")
    return f"{readable}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:digest]}"


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.logins = self.root / "logins"  # Which items hold the user's agent login.
        self.bin = self.root / "bin"  # Holds only `the-loop`, so that it can lead an agent's PATH.
        self.items = self.root / "items"
        self.templates = self.root / "templates"  # What setting up each base branch made.
        self.test_runs = self.root / "tests"
        self.trash = self.root / "trash"  # On its way off the disk.

    def within(self, folder: Path) -> "Layout":
        """For a copy that no agent has: whatever is an item's lies in `folder`."""
        return _Within(self.root, folder)

    def mirror(self, repo_name: str) -> Path:
        return self.root / "mirrors" / f"{_slug(repo_name)}.git"

    def borrowed(self, item: str, repo_name: str) -> Path:
        """The repository whose objects a checkout borrows. The agent can only read it."""
        marked = (self.private_git_dir(item, repo_name) / BORROWS_PUBLISHED).exists()
        whole = not marked and self.checkout(item, repo_name).exists()
        return self.mirror(repo_name) if whole else self.mirror(repo_name) / PUBLISHED

    def item_dir(self, item: str) -> Path:
        """The daemon's own. An agent sees only the folders below that are named here."""
        return self.items / _slug(item)

    def checkouts(self, item: str) -> Path:
        return self.item_dir(item) / "work"

    def checkout(self, item: str, repo_name: str) -> Path:
        return self.checkouts(item) / _slug(repo_name, digest=6)

    def private_git_dir(self, item: str, repo_name: str) -> Path:
        """The daemon's own git directory for a checkout."""
        return self.item_dir(item) / "ledgers" / _slug(repo_name, digest=6)

    def home(self, item: str, *, critic: bool = False) -> Path:
        """The harness's home. The agent can write its own, and never sees the critic's."""
        return self.item_dir(item) / ("critic" if critic else "home")

    def scratch(self, item: str) -> Path:
        """Caches. The agent can write it."""
        return self.item_dir(item) / "scratch"

    def tmp(self, item: str) -> Path:
        """Temporary files. The agent can write it, and cannot put a link in its place."""
        return self.item_dir(item) / "tmp"

    def short_tmp(self, item: str) -> Path:
        """Where a link to `tmp` belongs if there is no sandbox. Sockets are made there, and need short paths."""
        return _in_system_tmp() / hashlib.sha256(bytes(self.tmp(item))).hexdigest()[:10]

    def network(self, item: str) -> Path:
        """The rules of the item's proxies. They hold logins, and no sandbox sees them."""
        return self.item_dir(item) / "network"

    def signals(self, item: str) -> Path:
        """What hooks leave for the daemon. The agent can write it."""
        return self.item_dir(item) / "signals"

    def launch(self, item: str) -> Path:
        """Settings and prompts. The agent can only read it."""
        return self.item_dir(item) / "launch"

    def files(self, item: str) -> Path:
        """Attachments, and a long discussion. The agent can only read it."""
        return self.item_dir(item) / "files"

    def transcript(self, item: str) -> Path:
        return self.item_dir(item) / "transcript.txt"

    def session_name(self, item: str) -> str:
        return _slug(item)

    @property
    def tmux_socket(self) -> Path:
        """In a folder that exists and is private. Under a deep root, that is one in /tmp."""
        path = self.root / "tmux.sock"
        if len(os.fsencode(path)) <= _SOCKET_PATH_LIMIT:
            self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
            return path
        return _in_system_tmp() / f"{_slug(str(self.root))}.sock"


def _in_system_tmp() -> Path:
    folder = Path(f"/tmp/the-loop-{os.getuid()}")
    folder.mkdir(exist_ok=True, mode=0o700)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise LoopError(f"{folder} is not private to you. Remove it.")
    return folder


class _Within(Layout):
    def __init__(self, root: Path, folder: Path) -> None:
        super().__init__(root)
        self._folder = folder

    def item_dir(self, item: str) -> Path:
        return self._folder
