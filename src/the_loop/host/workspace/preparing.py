"""Making a checkout and setting it up."""

import asyncio
import os
import shutil
import tempfile
import time
from pathlib import Path

from the_loop.core.model.values import Command, CommandRun, Saved
from the_loop.gitcli import Git, quoted
from the_loop.host import safe_fs
from the_loop.host.workspace.clone import SHARED_WITH_PRIVATE_GIT_DIR, Clone
from the_loop.host.workspace.commands import note_leftovers, run_command
from the_loop.host.workspace.mirror import HEADS, base_of, make_git_dir
from the_loop.host.workspace.restore import revive_nested, unpack
from the_loop.host.workspace.snapshot import read_manifest

PULL_HEAD = "refs/remotes/pull/head"  # Where the agent finds the newest commit of a checkout's `source`.
_CORE = f"[core]\nbare = false\nlogAllRefUpdates = true\nhooksPath = {os.devnull}\n"
# A push fails with this address in git's message. Fetches come from the mirror, and need no token.
_AGENTS_CONFIG = """[core]
bare = false
logAllRefUpdates = true
[remote "origin"]
url = {mirror}
pushurl = "/git push is off here; run: the-loop pr push"
fetch = +refs/heads/*:refs/remotes/origin/*
[push]
default = current
[rebase]
autoStash = true
[commit]
gpgSign = false
[gc]
auto = 0
"""


async def make(clone: Clone, restore: Saved | None) -> None:
    """Build the clone aside and move it into place, so that one that exists is whole."""
    repo, mirror, branch = clone.repo, clone.mirror, clone.checkout.branch
    known = await mirror.git.refs("--heads", "--tags")
    start = base_of(repo, known)
    refs = {name.replace(HEADS, "refs/remotes/origin/", 1): sha for name, sha in known.items()}
    if clone.checkout.source:
        start = refs[PULL_HEAD] = await mirror.fetch_ref(repo, clone.checkout.source, clone.owner)
    elif earlier := known.get(HEADS + branch):
        if await mirror.git.has_merged(start, earlier):
            notes = clone.notes.read()
            foreign = {name: sha for name, sha in notes.foreign.items() if name != branch}
            clone.notes.update(pushed=notes.pushed | {earlier}, foreign=foreign)  # Nothing is lost by replacing it.
        else:
            start = earlier

    clone.private_git_dir.mkdir(parents=True, exist_ok=True)
    for abandoned in clone.private_git_dir.glob("draft-*"):
        await asyncio.to_thread(safe_fs.remove_tree, abandoned)
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=clone.private_git_dir))
    dot_git = draft / ".git"
    make_git_dir(dot_git, _AGENTS_CONFIG.format(mirror=quoted(str(mirror.path))), f"ref: {HEADS}{branch}")
    (dot_git / "logs").mkdir()
    (dot_git / "objects/info/alternates").write_text(f"{mirror.path / 'objects'}\n")
    refs |= {} if restore else {HEADS + branch: start}
    (dot_git / "packed-refs").write_bytes(os.fsencode("".join(f"{sha} {name}\n" for name, sha in refs.items())))
    link_private_git_dir(clone.private_git_dir, clone.path)
    if (shallow := mirror.path / "shallow").exists():
        shutil.copy(shallow, dot_git)
        shutil.copy(shallow, clone.private_git_dir)

    git = Git(draft, {name: value for name, value in mirror.git.env.items() if name != "GIT_DIR"})
    if restore:
        manifest = await read_manifest(mirror.git, restore.commit, branch)
        await unpack(git, restore.commit, manifest)
        if manifest.nested:
            await asyncio.to_thread(revive_nested, draft)
    else:
        await git("read-tree", "--reset", "-u", start)
    shutil.copy2(
        dot_git / "index", clone.private_git_dir / "index"
    )  # Spares the first inspection from reading every file.
    fresh = {
        "set_up_at": 0,
        "used_before_setup": False,
        "leftovers": {},
        "running": "",
        "saved": None,
        "evidence": None,
    }
    clone.notes.update(made_at=int(time.time()), restored=bool(restore), collected={start}, **fresh)
    (dot_git / "info/exclude").write_text("".join(f"/{path}\n" for path in sorted(clone.exports())))
    clone.path.parent.mkdir(exist_ok=True)
    draft.rename(clone.path)


def link_private_git_dir(private_git_dir: Path, checkout: Path) -> None:
    (private_git_dir / "config").write_text(_CORE)
    for name in SHARED_WITH_PRIVATE_GIT_DIR:
        (private_git_dir / name).unlink(missing_ok=True)
        (private_git_dir / name).symlink_to(os.path.relpath(checkout / ".git" / name, private_git_dir))


async def set_up(clone: Clone, commands: list[Command], key: str) -> CommandRun | None:
    """Run the commands unless they have passed before. Returns the one that failed."""
    if clone.notes.read().set_up_at:
        return None
    if not commands:
        clone.notes.update(used_before_setup=True)
        return None
    head = (await clone.tips()).head
    changes = await clone.changes(head)
    for command in commands:
        run = await run_command(clone, command, head, changes, key)
        changes = await clone.changes(head)
        note_leftovers(clone, changes)
        if run.exit_code:
            return run
    clone.notes.update(set_up_at=time.time())
    return None
