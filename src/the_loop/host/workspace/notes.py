"""What the daemon remembers about one checkout. The agent cannot see it, and it outlives the checkout."""

from pathlib import Path
from typing import Any

import msgspec

from the_loop.core.model.values import Saved


class Notes(msgspec.Struct, frozen=True, omit_defaults=True):
    made_at: int = 0
    base_at: str = ""  # The base branch's commit at that time.
    moved: bool = False  # With the state folder, and it has not been prepared since.
    restored: bool = False
    set_up_at: float = 0  # When the setup command last passed.
    used_before_setup: bool = False  # It had no such command at first, so older files may be the agent's.
    exports: frozenset[str] = frozenset()
    leftovers: dict[bytes, float] = {}  # Untracked paths that the daemon's commands made, and when those ended.
    installed: dict[bytes, float] = {}  # The same for the topmost paths that set-up made, ignored ones too.
    running: str = ""  # The key of the effect whose command has not been seen to end.
    running_since: float = 0
    untracked_before: frozenset[bytes] = frozenset()
    collected: frozenset[str] = frozenset()  # Commits that the mirror is known to have.
    pushed: frozenset[str] = frozenset()  # Noted before each push, because its reply can be lost.
    landed: frozenset[str] = frozenset()  # Those that the remote confirmed.
    base_merges: frozenset[str] = frozenset()  # The daemon's own merges, which the checkout has yet to follow.
    foreign: dict[str, str] = {}  # By remote branch, the newest commit of someone else's that we built on.
    signed: dict[str, str] = {}  # The signed copy of each of the agent's commits.
    filters: frozenset[str] = frozenset()  # The git filters that the user's config or the set-up gave the checkout.
    submodules: tuple[str, ...] = ()  # The paths of those that the daemon checked out.
    filled_at: float = 0  # When it had done so.
    missing: tuple[str, ...] = ()  # A sentence for each part of the repository that could not be fetched.
    pre_push_passed: str = ""  # The last commit that the repository's hook let through.
    saved: Saved | None = None
    evidence: tuple[str, ...] | None = None


class Notebook:
    def __init__(self, private_git_dir: Path) -> None:
        self._file = private_git_dir / "notes"

    def read(self) -> Notes:
        return msgspec.msgpack.decode(self._file.read_bytes(), type=Notes) if self._file.exists() else Notes()

    def update(self, **changes: Any) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(".new")
        draft.write_bytes(msgspec.msgpack.encode(msgspec.structs.replace(self.read(), **changes)))
        draft.replace(self._file)
