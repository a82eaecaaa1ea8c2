"""All of a checkout's work as one commit.

Its tree is the files as they stood. Its first parent is HEAD, and its other parents keep the branches, tags, stashes
and staged files alive. Its message says which is which. Of the files that git ignores, it has only the
agent's own, as far as they are small.
"""

import os
import re
import stat
import sys
from pathlib import PurePath
from typing import Annotated

import msgspec

from the_loop.core.model.ports import Refused, Retry
from the_loop.gitcli import Git, nul_separated, quoted
from the_loop.host import safe_fs
from the_loop.host.workspace import documents, lfs, untracked, worktrees
from the_loop.host.workspace.clone import Changes, Clone, Tips, stage, stage_changes
from the_loop.host.workspace.mirror import HEADS

SAVED_GIT = ".git.saved"  # git stores no path named `.git`, so a nested repository's goes under this name.
_SUBJECT = "Work saved by the-loop"
_NESTED_ENTRIES = 100_000
_ASIDE_FILES, _ASIDE_BYTES = 1000, 1 << 20
_INDEX_BYTES = 1 << 30
_AUTOSTASHES = ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash")
_OTHER_HEADS = ("MERGE_HEAD", "rebase-merge/orig-head", "rebase-apply/orig-head")
_LFS = f"{lfs.IN_CHECKOUT}/objects"

Sha = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40}\Z")]


class Manifest(msgspec.Struct, frozen=True, omit_defaults=True):
    head: Sha
    branch: str = ""  # Empty if HEAD was detached.
    refs: dict[Annotated[str, msgspec.Meta(pattern=r"\Arefs/(heads|tags)/")], Sha] = {}
    staged: Sha | None = None
    stashes: tuple[Sha, ...] = ()  # Newest first.
    nested: tuple[str, ...] = ()


async def snapshot(clone: Clone, spec_dir: str, light: bool = False) -> tuple[str, bool]:
    """A commit in the mirror, and whether it holds anything that the remote lacks. Nothing in the checkout changes.

    Where HEAD says it all, that is the commit. A light one leaves out large ignored files.
    """
    try:
        with clone.writing_apart():
            return await _snapshot(clone, spec_dir, light)
    except (Refused, Retry) as error:
        if re.search(r"No space left|[Oo]ut of diskspace|quota exceeded", str(error)):  # A retry would fill it again.
            raise Refused("The disk is full. Free some space, or delete large files that are not wanted.") from error
        raise


async def _snapshot(clone: Clone, spec_dir: str, light: bool) -> tuple[str, bool]:
    tips = await clone.tips()
    changes = await clone.changes(tips.head, private_excludes=False)
    files, nested, aside = await _uncommitted(clone, tips.head, changes, spec_dir)
    files += await _ignored(clone, tips.head, changes, light)
    git = clone.for_saving("index")
    tree = clean = f"{tips.head}^{{tree}}"
    if files or nested:
        await stage_changes(git, files, changes.deleted)
        await _stage_nested(clone, git, nested)
        tree, clean = await git("write-tree"), await git("rev-parse", clean)
    staged = await _staged_tree(clone, tips.head)
    manifest = Manifest(
        tips.head,
        tips.branch,
        await _own_refs(clone, tips),
        await git.commit(staged, [tips.head], "Staged files") if staged else None,
        (*_named_in(clone, *_AUTOSTASHES), *await _stashes(clone, tips)),
        tuple(_printable(path) for path in nested),
    )
    other_heads = _named_in(clone, *_OTHER_HEADS)
    history = [tips.head, *manifest.refs.values(), *other_heads]
    extras = [*filter(None, [manifest.staged]), *manifest.stashes]
    if aside:
        await stage(git, aside)
        extras.append(await git.commit(await git("write-tree"), [tips.head], "Files that appeared while tests ran"))
    commit = tips.head
    plain = manifest == _standing_alone(commit, clone.checkout.branch) and not (extras or other_heads)
    if tree != clean or not plain:
        message = f"{_SUBJECT}\n\n{msgspec.json.encode(manifest).decode()}"
        commit = await git.commit(tree, [*history, *extras], message)
    await clone.collect(commit)
    uncommitted = tree != clean or bool(manifest.staged or manifest.stashes)
    return commit, uncommitted or await _unpushed(clone, set(history))


def _standing_alone(commit: str, branch: str) -> Manifest:
    return Manifest(commit, branch, {HEADS + branch: commit})


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


async def _uncommitted(
    clone: Clone, head: str, changes: Changes, spec_dir: str
) -> tuple[list[str], list[str], list[str]]:
    """The files and the nested repositories to save, and the leftovers of tests to keep aside."""
    notes = clone.notes.read()
    if changes.unreadable:
        raise Refused(f"{documents.shown(changes.unreadable[0])} cannot be read. Make it readable.")
    listing = await clone.git.records("ls-tree", "-r", "-z", head)
    tracked = {record.partition("\t")[2]: record[:6] for record in listing}
    linked = [path for path, mode in tracked.items() if mode == "160000" and _changed_at(clone, f"{path}/")]
    set_up_at = 0 if notes.restored or notes.used_before_setup else notes.set_up_at
    touched = any(_changed_at(clone, f"{path}/") > max(set_up_at, notes.filled_at) for path in linked)
    nested = list(linked) if touched else []  # They share `.git/modules`, so it is all or none.
    nested += [_LFS] if _entries(clone, _LFS) else []
    files = [path for path in changes.edited if path not in nested]
    files += [path for path in documents.on_disk(clone, spec_dir) if path not in tracked]
    aside, further_trees = [], set(worktrees.folders(clone).values())
    for path in (path for path in changes.untracked if clone.path / path not in further_trees):
        left_at = notes.leftovers.get(os.fsencode(path), 0)
        if _changed_at(clone, path) > left_at:
            (nested if path.endswith("/") else files).append(path.rstrip("/"))
        elif (
            left_at > notes.set_up_at and not path.endswith("/") and (clone.path / path).lstat().st_size < _ASIDE_BYTES
        ):
            aside.append(path)  # The agent may have written it while the tests ran.
    return files, nested, aside[:_ASIDE_FILES]


async def _ignored(clone: Clone, head: str, changes: Changes, light: bool) -> list[str]:
    await clone.collect(head)
    own, seen_by_git = (await untracked.sort(clone, head)).own, set(changes.untracked)
    sizes = {path: size for path, size in own.items() if path not in seen_by_git}
    return untracked.smallest(sizes) if light else list(sizes)


def _entries(clone: Clone, folder: str, limit: int = _NESTED_ENTRIES) -> list[tuple[str, os.stat_result]]:
    if safe_fs.blocked(clone.path, PurePath(folder)) or not (clone.path / folder).exists():
        return []
    found = list(safe_fs.walk(clone.path, folder, limit))
    if len(found) == limit:
        raise Refused(f"The nested repository {_printable(folder)} has over {_NESTED_ENTRIES:,} files.")
    if folder == _LFS:  # The mirror has only those that the remote has.
        stores = [clone.mirror.published.large_files, clone.mirror.private.large_files]
        found = [(path, details) for path, details in found if not lfs.holder(path.rpartition("/")[2], stores)]
    return [(path, details) for path, details in found if stat.S_IFMT(details.st_mode) in (stat.S_IFREG, stat.S_IFLNK)]


def _changed_at(clone: Clone, path: str) -> float:
    if not path.endswith("/"):
        return (clone.path / path).lstat().st_ctime
    return max((details.st_ctime for _, details in _entries(clone, path.rstrip("/"), sys.maxsize)), default=0)


async def _stage_nested(clone: Clone, git: Git, folders: list[str]) -> None:
    """Byte for byte, history included, and without running git in them."""
    if not folders:
        return
    await git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(folders))
    folders = folders if folders == [_LFS] else [*folders, ".git/modules"]
    found = {path: details for folder in folders for path, details in _entries(clone, folder)}
    await stage(git, (path for path in found if ".git" not in path.split("/")))
    history = [path for path, details in found.items() if ".git" in path.split("/") and stat.S_ISREG(details.st_mode)]
    paths = os.fsencode("".join(f"{quoted(path)}\n" for path in history))
    blobs = (await git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths)).split()
    renamed = (re.sub(r"(?<![^/])\.git(?![^/])", SAVED_GIT, path) for path in history)
    entries = (f"100644 {blob}\t{path}" for blob, path in zip(blobs, renamed, strict=True))
    await git("update-index", "-z", "--index-info", stdin=nul_separated(entries))


async def _staged_tree(clone: Clone, head: str) -> str | None:
    if not (index := clone.read(".git/index", _INDEX_BYTES)):
        return None
    (clone.private_git_dir / "staged").write_bytes(index)
    git, exports = clone.with_index("staged"), clone.exports()
    records = await git.records("diff-index", "--cached", "--name-status", "-z", head, "--")
    status = dict(zip(records[1::2], records[::2], strict=True))
    # Each side of a conflict is in a commit already.
    if all(letter == "U" or path in exports for path, letter in status.items()):
        return None
    if conflicts := [path for path, letter in status.items() if letter == "U"]:
        await git("reset", "-q", "--no-refresh", head, "--", *conflicts)
    return await git("write-tree")


async def _own_refs(clone: Clone, tips: Tips) -> dict[str, str]:
    """Branches, further working trees, and the commits of the tags that the agent made."""
    own = {name: sha for name, sha in tips.refs.items() if name.startswith(HEADS)}
    own |= await worktrees.as_branches(clone, tips)
    tags = {name: sha for name, sha in tips.refs.items() if name.startswith("refs/tags/")}
    for name, sha in sorted(tags.items() - (await clone.mirror.git.refs("--tags")).items()) if tags else ():
        if commit := (await clone.git.attempt("rev-parse", "-q", "--verify", f"{sha}^{{commit}}")).out:
            own[name] = commit
    return {_printable(name): sha for name, sha in own.items()}


async def _stashes(clone: Clone, tips: Tips) -> list[str]:
    if "refs/stash" not in tips.refs:
        return []
    return (await clone.git("rev-list", "--walk-reflogs", "refs/stash", "--")).split() or [tips.refs["refs/stash"]]


def _named_in(clone: Clone, *files: str) -> list[str]:
    return [sha.decode() for name in files for sha in re.findall(rb"\b[0-9a-f]{40}\b", clone.read(f".git/{name}"))]


async def _unpushed(clone: Clone, commits: set[str]) -> bool:
    landed = clone.notes.read().landed
    if commits <= landed:
        return False
    known = ("--branches", "--tags", f"--glob=refs/the-loop/sources/{clone.owner}*", *landed)
    return bool(await clone.mirror.git("rev-list", "-1", *commits, "--not", *known, "--"))


async def read_manifest(git: Git, commit: str, branch: str) -> Manifest:
    """A commit that is no snapshot stands for itself, on `branch`."""
    done = await git.attempt("log", "-1", "--format=%B", commit, "--")
    if done.code:
        raise Refused(f"The saved work {commit[:12]} is not on this machine. Restore it where the item last ran.")
    subject, _, body = done.out.partition("\n\n")
    try:
        if subject == _SUBJECT:
            return msgspec.json.decode(body, type=Manifest)
    except msgspec.DecodeError:
        pass
    return _standing_alone(commit, branch)
