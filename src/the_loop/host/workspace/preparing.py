"""Making a checkout."""

import asyncio
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path, PurePath

from the_loop.core.model.branches import is_own, unblocked
from the_loop.core.model.values import Saved
from the_loop.gitcli import Git, add_config, config_text, make_git_dir, nul_separated
from the_loop.host import safe_fs
from the_loop.host.layout import BORROWS_PUBLISHED
from the_loop.host.workspace import extra_files, lending, lfs, submodules
from the_loop.host.workspace.bare import TAGS
from the_loop.host.workspace.clone import SHARED_WITH_PRIVATE_GIT_DIR, USERS_ATTRIBUTES, Clone
from the_loop.host.workspace.inherited_config import InheritedConfig
from the_loop.host.workspace.mirror import HEADS, base_of
from the_loop.host.workspace.restore import revive_nested, unpack
from the_loop.host.workspace.snapshot import SAVED_GIT, read_manifest

PULL_HEAD = "refs/remotes/pull/head"  # Where the agent finds the newest commit of a checkout's `source`.
_ORIGIN = "refs/remotes/origin/"
_CORE = {"core.bare": "false", "core.logAllRefUpdates": "true", "core.excludesFile": os.devnull}
_AGENTS_CONFIG = {
    # A push fails with this address in git's message. Fetches come from the mirror, and need no token.
    "remote.origin.pushurl": "/git push is off here; run: the-loop pr push",
    "remote.origin.fetch": f"+{HEADS}*:{_ORIGIN}*",
    "push.default": "current",
    "rebase.autoStash": "true",
    "commit.gpgSign": "false",
    "tag.gpgSign": "false",
    "gc.auto": "0",
}


async def make(clone: Clone, restore: Saved | None) -> None:
    """Build the clone aside and move it into place, so that one that exists is whole. No filter runs meanwhile."""
    mirror, branch, private = clone.mirror, clone.checkout.branch, clone.private_git_dir
    known, published = await asyncio.gather(
        *(git.refs("--heads", "--tags") for git in (mirror.git, mirror.published.git))
    )
    base = published.get(HEADS + clone.repo.base, "")
    start, unpublished = await _starting_point(clone, known)
    manifest = await read_manifest(mirror.git, restore.commit, branch) if restore else None
    commit = restore.commit if restore else start
    inherited = await asyncio.to_thread(lambda: InheritedConfig(mirror.user(), mirror.path))

    draft = await _draft(clone, inherited)
    dot_git = draft / ".git"
    visible = {name: sha for name, sha in published.items() if not name.startswith(TAGS) or known.get(name) == sha}
    own = {name.replace(HEADS, _ORIGIN, 1): sha for name, sha in visible.items()} | unpublished
    own |= {} if restore else {HEADS + branch: start}
    (dot_git / "packed-refs").write_bytes(os.fsencode("".join(f"{sha} {name}\n" for name, sha in own.items())))
    for lent in {commit, *unpublished.values()}:
        await lending.lend_objects(mirror, lent, base, draft)

    git = Git(draft, {name: value for name, value in mirror.git.env.items() if name != "GIT_DIR"})
    git = git.configured({"core.attributesFile": str(private / USERS_ATTRIBUTES)})
    await git("read-tree", "--reset", "-u", commit)
    missing: list[str] = []
    settings, paths = await _fill_submodules(clone, git, commit, inherited, missing)
    filled_at = 0 if manifest and manifest.nested else time.time()
    if manifest and manifest.nested:
        await asyncio.to_thread(revive_nested, draft)
    if large := await lfs.tracked(git):
        if has_lfs := lfs.installed(git.env):
            await lending.lend_large_files(mirror, clone.repo, commit, base, draft)
        stores = [mirror.published.large_files, draft / lfs.IN_CHECKOUT] * has_lfs
        missing += lfs.still_pointers(await lfs.replace_pointers(git, large, stores), git.env)
    if manifest:
        await unpack(git, manifest)
    shutil.copy2(dot_git / "index", private / "index")  # Spares the first inspection from reading every file.

    add_config(dot_git, _for_the_agent(clone, inherited) | settings)
    fresh = {"set_up_at": 0, "used_before_setup": False, "leftovers": {}, "running": "", "filters": frozenset()}
    fresh |= {"saved": None, "evidence": None, "submodules": paths, "filled_at": filled_at, "base_at": base}
    clone.notes.update(made_at=int(time.time()), restored=bool(restore), collected={start}, missing=missing, **fresh)
    exports = "".join(f"/{path}\n" for path in sorted(clone.exports()))
    (dot_git / "info/exclude").write_bytes(inherited.ignore + f"\n{exports}".encode())
    clone.path.parent.mkdir(exist_ok=True)
    brought = extra_files.read(clone)
    draft.rename(clone.path)
    extra_files.write(clone, brought)
    if inherited.filters and not clone.checkout.untrusted:
        await _apply_filters(clone, inherited.filters, check_out=not (manifest and manifest.head != commit))


async def _starting_point(clone: Clone, known: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The commit, and the refs that the checkout is to have whether or not they are published."""
    repo, mirror, branch = clone.repo, clone.mirror, clone.checkout.branch
    start = base_of(repo, known)
    branches = {name.removeprefix(HEADS): sha for name, sha in known.items() if name.startswith(HEADS)}
    own = {_ORIGIN + name: sha for name, sha in branches.items() if name == repo.base or is_own(branch, name)}
    if clone.checkout.source:
        start = own[PULL_HEAD] = await mirror.fetch_ref(repo, clone.checkout.source, clone.owner)
    elif earlier := branches.get(name := unblocked(branch, branches)):
        if await mirror.git.has_merged(start, earlier):
            notes = clone.notes.read()
            foreign = {other: sha for other, sha in notes.foreign.items() if other != name}
            clone.notes.update(pushed=notes.pushed | {earlier}, foreign=foreign)  # Nothing is lost by replacing it.
        else:
            start = earlier
    return start, own


async def _draft(clone: Clone, inherited: InheritedConfig) -> Path:
    """An empty repository, and the daemon's git directory for it."""
    private, mirror = clone.private_git_dir, clone.mirror
    (private / "info").mkdir(parents=True, exist_ok=True)
    for abandoned in private.glob("draft-*"):
        await asyncio.to_thread(safe_fs.remove_tree, abandoned)
    dot_git = Path(tempfile.mkdtemp(prefix="draft-", dir=private), ".git")
    make_git_dir(dot_git, config_text(_CORE | inherited.comparing), f"ref: {HEADS}{clone.checkout.branch}")
    for folder in ("logs", "hooks", _ORIGIN):
        (dot_git / folder).mkdir(parents=True)
    (dot_git / _ORIGIN / "HEAD").write_bytes(os.fsencode(f"ref: {_ORIGIN}{clone.repo.base}\n"))
    (dot_git / "objects/info/alternates").write_bytes(os.fsencode(f"{mirror.published.path / 'objects'}\n"))
    link_private_git_dir(private, clone.path)
    add_config(private, inherited.comparing)
    (private / "info/exclude").write_bytes(inherited.ignore)
    (private / BORROWS_PUBLISHED).touch()
    for git_dir in (dot_git, private):
        (git_dir / USERS_ATTRIBUTES).write_bytes(inherited.attributes)
        (git_dir / "shallow").unlink(missing_ok=True)
        if (shallow := mirror.path / "shallow").exists():
            shutil.copy(shallow, git_dir)
    return dot_git.parent


def link_private_git_dir(private: Path, checkout: Path) -> None:
    (private / "config").write_text(config_text(_CORE | {"core.hooksPath": os.devnull}))
    for name in SHARED_WITH_PRIVATE_GIT_DIR:
        (private / name).unlink(missing_ok=True)
        (private / name).symlink_to(os.path.relpath(checkout / ".git" / name, private))


async def _fill_submodules(
    clone: Clone, git: Git, commit: str, inherited: InheritedConfig, missing: list[str]
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Saved work that touched one holds them all."""
    if not (git.folder / ".gitmodules").exists():
        return {}, ()
    project, saved = lending.project(clone.mirror, clone.repo, commit), (git.folder / SAVED_GIT / "modules").exists()
    return await submodules.check_out(clone.mirror, project, None if saved else git, inherited.comparing, missing)


def _for_the_agent(clone: Clone, inherited: InheritedConfig) -> dict[str, str]:
    mirror, published = clone.mirror, clone.mirror.published.path
    who = mirror.git.env
    return {
        "remote.origin.url": str(published),
        **_AGENTS_CONFIG,
        **inherited.for_the_agent,
        **(lfs.filter_settings(published) if lfs.installed(who) else {}),
        "core.attributesFile": str(clone.path / ".git" / USERS_ATTRIBUTES),
        **{f"the-loop.trailer{n}": line for n, line in enumerate(clone.checkout.conventions.trailers)},
        "user.name": who["GIT_AUTHOR_NAME"],
        "user.email": who["GIT_AUTHOR_EMAIL"],
    }


async def _apply_filters(clone: Clone, filters: dict[str, str], *, check_out: bool) -> None:
    """The user's own filters, in the sandbox. One that cannot run there is left out, and so are its files' changes."""
    for name in {key.removeprefix("filter.").rpartition(".")[0] for key in filters}:
        settings = {key: value for key, value in filters.items() if key.rpartition(".")[0] == f"filter.{name}"}
        git = clone.as_agent().configured(settings)
        listed = await git.attempt("ls-files", "-z", f":(attr:filter={name})")
        if paths := os.fsdecode(listed.stdout).split("\0")[:-1]:
            if (await git.configured({f"filter.{name}.required": "true"}).attempt("hash-object", "--", paths[0])).code:
                continue
            if check_out:
                for path in map(PurePath, paths):  # git leaves alone a file that looks unchanged.
                    with suppress(OSError), safe_fs.folder(clone.path, path.parent) as parent:
                        os.unlink(path.name, dir_fd=parent)
                if (await git.attempt("checkout-index", "-fuz", "--stdin", stdin=nul_separated(paths))).code:
                    await clone.as_agent()("checkout-index", "-fuz", "--stdin", stdin=nul_separated(paths))
                    continue
        safe_fs.write(clone.path, ".git/config", clone.read(".git/config") + os.fsencode(config_text(settings)))
    await clone.adopt_filters()
