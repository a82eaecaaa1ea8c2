"""An item's changes, file by file. The API gives these as they are."""

from typing import Literal

from msgspec import Struct

from the_loop.core.model.values import Repo, Value

LINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"
# `commit` is one that was pushed, `checkout` the agent's newest, and `uncommitted` the files saved beyond that.
Source = Literal["commit", "checkout", "uncommitted"]


class DiffQuery(Value, frozen=True):
    repo: Repo  # Its base is the branch that the change would be merged into.
    source: Source = "checkout"
    head: str = ""
    remote_ref: str = ""  # Holds `head`, for a mirror that lacks it.
    shown_base: str = ""  # The base's commit when people were asked. A fast-forward leaves no other trace of it.
    after: tuple[str, ...] = ()  # Commits that merge first, and are shown by themselves.
    since: str = ""  # Only what is new since this commit.
    since_base: str = ""  # The base's commit when that one was shown.
    old: str = ""  # As an earlier answer gave it. Then only `numbers` are answered for.
    numbers: tuple[int, ...] = ()
    lines: int = 20_000  # About how many are wanted in one answer.
    on_request: bool = False  # Large files too.
    unchanged_lines: bool = False  # All of them, not only those around a change.
    contents: bool = False  # The bytes of binary files too.


class FileDiff(Struct, rename="camel"):
    number: int  # Its place in the list.
    path: str
    status: Literal["added", "deleted", "modified", "renamed"]
    old_path: str
    old_mode: str  # Modes and objects are git's, and empty on the side that has no file.
    new_mode: str
    old_object: str
    new_object: str
    added: int = 0
    removed: int = 0
    generated: bool = False  # By its name alone. No attribute that a commit could set counts.
    # Why `patch` is empty. A `large` or `binary` file is given on request, and a `later` one in a further answer.
    omitted: Literal["", "later", "large", "binary", "too-large"] = ""
    patch: str = ""  # Unified hunks. A byte that is not UTF-8 reads ‹0xE9›.
    dump: bool = False  # The hunks are of a hex dump.
    notes: list[str] = []  # What the hunks alone do not show.
    pictures: list[Literal["old", "new"]] = []
    before: bytes = b""
    after: bytes = b""


class Diff(Value, frozen=True):
    old: str = ""  # A commit, or the tree of a merge. Empty if there is nothing to compare.
    new: str = ""
    files: tuple[FileDiff, ...] = ()
    on_top_of: str = ""  # The one of `after` that it builds on.
    base_moved: bool = False  # Since `since`. What the base brought is left out.
    conflicts: tuple[str, ...] = ()  # Paths at which the two could not be merged by themselves.


class Section(Struct, rename="camel"):
    """One pull request's changes, or those that none holds yet."""

    title: str
    repo: str
    source: Source
    branch: str = ""
    pull: str = ""
    url: str = ""
    state: str = ""  # The pull request's.
    caption: str = ""
    since: str = ""  # The commit last reviewed, if this holds only what is new.
    seen: bool = False  # The operator has reviewed all of it but for what another section holds.
    old: str = ""
    new: str = ""
    files: list[FileDiff] = []
    problem: str = ""  # Why it could not be read.
