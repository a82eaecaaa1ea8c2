"""One checkout, and how the daemon runs git there without trusting anything in it.

git takes its config, hooks and attributes from a private git directory (GIT_COMMON_DIR), which links to the checkout's
objects and refs. So nothing that the agent configured applies. It also runs inside the sandbox, and only with commands
that do not descend into submodules, whose config is the agent's. For those, and for filters, there is `as_agent`.
"""

import os
import re
import shlex
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from the_loop.core.model.branches import is_own
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Checkout, Site
from the_loop.gitcli import NO_USER_CONFIG, UNDER_WAY, Git, failure, nul_separated
from the_loop.host import safe_fs
from the_loop.host.layout import Layout
from the_loop.host.sandbox.confinement import Sandbox
from the_loop.host.workspace import lending, lfs, real_edits, relocating
from the_loop.host.workspace.bare import FETCH, STALE_LOCK_SECONDS, locks_in
from the_loop.host.workspace.inherited_config import COMPARING, FILTERS
from the_loop.host.workspace.mirror import HEADS, Mirror, base_of, is_local
from the_loop.host.workspace.notes import Notebook
from the_loop.host.workspace.quarantine import admit, quarantine
from the_loop.process.state import LOG_FILE, STATE_FILE

SHARED_WITH_PRIVATE_GIT_DIR = ("objects", "refs", "packed-refs", "logs")
USERS_ATTRIBUTES = "info/users-attributes"  # In both git directories: a copy of the user's global attributes.
_FOR_SERVING = ("GIT_COMMON_DIR", "HOME", "GIT_OBJECT_DIRECTORY")
_EXCLUDED_LEFTOVERS = 1000


class Tips(NamedTuple):
    branch: str  # Empty if HEAD is detached.
    head: str
    refs: dict[str, str]

    @property
    def branches(self) -> dict[str, str]:
        return {name.removeprefix(HEADS): sha for name, sha in self.refs.items() if name.startswith(HEADS)}


class Changes(NamedTuple):
    """How the files differ from a commit. A nested repository is one untracked `folder/`."""

    edited: list[str]
    deleted: list[str]  # These are among the edited too.
    untracked: list[str]
    unreadable: list[str]  # Folders that git passes over with only a warning.


class Clone:
    """Lives for one effect."""

    def __init__(self, site: Site, checkout: Checkout, mirror: Mirror, layout: Layout, sandbox: Sandbox) -> None:
        self.site, self.checkout, self.repo, self.mirror, self.sandbox = site, checkout, checkout.repo, mirror, sandbox
        self.layout = layout
        self.item_dir = layout.item_dir(site.item)
        self.path = layout.checkout(site.item, self.repo.name)
        self.private_git_dir = layout.private_git_dir(site.item, self.repo.name)
        self.owner = layout.session_name(site.item)  # Names the item in the mirror's refs.
        self.notes = Notebook(self.private_git_dir)

    @cached_property
    def git(self) -> Git:
        """Works on the agent's own HEAD, refs and index."""
        self._vet()
        env = Git.at(self.path, self.sandbox.environment(self.site) | NO_USER_CONFIG).env
        prefix = self.sandbox.wrap(self.site, [], writable=[self.private_git_dir], offline=True)
        places = {"GIT_DIR": self.path / ".git", "GIT_WORK_TREE": self.path, "GIT_COMMON_DIR": self.private_git_dir}
        git = Git(self.path, env, prefix).using(**{name: str(path) for name, path in places.items()})
        # Neither the agent's home nor a folder of the checkout is a place to find git or its settings.
        search = os.pathsep.join(folder for folder in env["PATH"].split(os.pathsep) if folder.startswith("/"))
        git = git.using(HOME=str(self.private_git_dir), PATH=search, GIT_LITERAL_PATHSPECS="1")
        settings = {"core.attributesFile": str(self.private_git_dir / USERS_ATTRIBUTES)}
        if lfs.installed(git.env):
            settings |= lfs.filter_settings(self.mirror.published.path)
            settings["lfs.storage"] = str(self.path / lfs.IN_CHECKOUT)
        return git.configured(settings)

    def as_agent(self) -> Git:
        """Runs whatever the checkout's config names, so it can write only what the agent can."""
        self._vet()
        env = Git.at(self.path, self.sandbox.environment(self.site)).env
        return Git(self.path, env, self.sandbox.wrap(self.site, [], offline=True)).using(GIT_OPTIONAL_LOCKS="0")

    def with_index(self, name: str) -> Git:
        """Works on an index of the daemon's, in which the agent cannot mark a file as unchanged."""
        (self.private_git_dir / f"{name}.lock").unlink(missing_ok=True)
        return self.git.using(GIT_INDEX_FILE=str(self.private_git_dir / name))

    def for_saving(self, index: str) -> Git:
        """Its commits have a fixed date, which makes the same work the same commit."""
        date = f"@{self.notes.read().made_at} +0000"
        return self.with_index(index).using(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)

    @contextmanager
    def writing_apart(self) -> Iterator[None]:
        """Objects that are made meanwhile never enter the checkout. They last only if they are collected."""
        usual = self.git
        with quarantine(self.private_git_dir / "saving", self.path / ".git/objects") as apart:
            self.git = usual.using(**apart)
            try:
                yield
            finally:
                self.git = usual

    def _vet(self) -> None:
        if not self.path.is_dir():
            raise Refused(f"The checkout of {self.repo.name} is gone. Stop the item and start it again.")
        dot_git = self.path / ".git"
        redirected = any((dot_git / name).is_symlink() for name in (".", "HEAD", "index", *SHARED_WITH_PRIVATE_GIT_DIR))
        if redirected or not dot_git.is_dir() or os.path.lexists(dot_git / "commondir"):
            raise Refused(f"{dot_git} is missing or leads elsewhere, so the-loop leaves it alone. Put it back.")
        self.follow_move()
        # A commit holds the index's lock for as long as its hooks or its editor run.
        self._clear_stale(lock for lock in locks_in(dot_git) if lock.parent != dot_git or "index" not in lock.name)

    def follow_move(self) -> None:
        """What set-up installed may hold the old paths too, so that is to run again."""
        borrowed = self.layout.borrowed(self.site.item, self.repo.name)
        whole = (self.path / ".git").is_dir() and not (self.path / ".git").is_symlink()
        if whole and relocating.follow(self.path, borrowed, self.layout.root):
            self.notes.update(set_up_at=0, used_before_setup=True, moved=True)

    def free_index(self) -> None:
        """Only for an effect that writes the agent's index, which follows the agent's word that it is done."""
        self._clear_stale([self.path / ".git/index.lock"])

    def _clear_stale(self, locks: Iterable[Path]) -> None:
        for lock in (path.relative_to(self.path) for path in locks):
            with suppress(OSError), safe_fs.folder(self.path, lock.parent) as fd:
                if time.time() - os.lstat(lock.name, dir_fd=fd).st_mtime > STALE_LOCK_SECONDS:
                    os.unlink(lock.name, dir_fd=fd)

    def read(self, relative: str, limit: int = 1 << 20) -> bytes:
        return safe_fs.read(self.path, relative, limit) or b""

    async def tips(self) -> Tips:
        found = await self.git.refs("--head")
        if "HEAD" not in found:
            raise Refused(f"The checkout of {self.repo.name} is on no commit. Run `git switch {self.checkout.branch}`.")
        named = os.fsdecode(self.read(".git/HEAD")).strip().removeprefix("ref: ")
        return Tips(named.removeprefix(HEADS) if named.startswith(HEADS) else "", found.pop("HEAD"), found)

    async def collect(self, *commits: str) -> None:
        """Copy commits into the mirror, which checks every object. Only there is anything judged."""
        if wanted := set(commits) - self.notes.read().collected:
            settings = [f"{name}={self.git.env[name]}" for name in _FOR_SERVING if name in self.git.env]
            serve = shlex.join([*self.git.prefix, "env", *settings, "git", "upload-pack", "--strict"])
            checking = self.mirror.git.configured({"fetch.fsckObjects": "true"})
            bare = {name: value for name, value in checking.env.items() if name.startswith("GIT_")}
            objects = self.mirror.path / "objects"
            with quarantine(folder := objects / f"tmp_incoming_{os.urandom(6).hex()}", objects) as apart:
                await replace(checking, env=bare | apart | {"PATH": self.git.env["PATH"], "LC_ALL": "C"})(
                    *FETCH, f"--upload-pack={serve}", str(self.path / ".git"), *wanted
                )
                admit(folder, objects)
            self.notes.update(collected=self.notes.read().collected | wanted)

    async def changes(self, head: str, *, private_excludes: bool = True) -> Changes:
        """The exports aside. With `private_excludes` it is the agent's view: its excludes and settings count."""
        git, notes = self.with_index("index"), self.notes.read()
        (self.private_git_dir / "agents-excludes").write_bytes(self.read(".git/info/exclude"))
        if private_excludes:
            git = git.configured({"core.excludesFile": str(self.private_git_dir / "agents-excludes")})
        changes = await status(git, head, self.exports())
        edited = changes.edited
        if edited:
            if private_excludes:
                git = git.configured(await self._agents_settings(COMPARING))
            edited = await real_edits.really_edited(git, edited, self.as_agent if notes.filters else None)
        if notes.submodules and private_excludes:
            options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=untracked")
            seen = await self.as_agent().attempt("--literal-pathspecs", "status", *options, "--", *notes.submodules)
            inside = {record[3:] for record in os.fsdecode(seen.stdout).split("\0") if record[1:2] == "M"}
            edited += sorted(inside.difference(edited))
        return changes._replace(edited=edited)

    async def _agents_settings(self, pattern: str) -> dict[str, str]:
        found = await self.mirror.git.settings("--file=-", stdin=self.read(".git/config"))
        return {key: value for key, value in found.items() if re.fullmatch(pattern, key)}

    async def adopt_filters(self) -> None:
        """Those that the checkout has once it is set up are the repository's own. None has a key to encrypt with."""
        if re.search(rb'\[filter "(?!lfs")', self.read(".git/config")):
            names = {key.removeprefix("filter.").rpartition(".")[0] for key in await self._agents_settings(FILTERS)}
            self.notes.update(filters=frozenset(name for name in names if "crypt" not in name))

    def exports(self) -> frozenset[str]:
        return self.notes.read().exports | {f"{self.site.spec_dir}/{n}" for n in (STATE_FILE, LOG_FILE)}

    def without_exports(self) -> list[str]:
        return ["--", *(f":(exclude,literal){path}" for path in sorted(self.exports()))]

    def write_exports(self, files: Mapping[str, str]) -> None:
        if not self.exports().issuperset(files):
            self.notes.update(exports=self.exports().union(files))
            self.hide_from_agent(files)
        for path, text in files.items():
            safe_fs.write(self.path, path, text.encode())

    def placeable(self, files: Mapping[str, str]) -> dict[str, str]:
        """An export is left out rather than written through a link, or over a folder."""
        return {
            path: text
            for path, text in files.items()
            if not safe_fs.blocked(self.path, PurePath(path).parent)
            and ((self.path / path).is_symlink() or not (self.path / path).is_dir())
        }

    def hide_from_agent(self, paths: Iterable[str]) -> None:
        """Keep the daemon's files out of the agent's `git status` and `git add -A`."""
        plain = [path for path in paths if path.isprintable()][:_EXCLUDED_LEFTOVERS]
        if plain and not safe_fs.blocked(self.path, PurePath(".git/info")):
            patterns = "".join("\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in plain)
            earlier = self.read(".git/info/exclude").rstrip(b"\n")
            safe_fs.write(self.path, ".git/info/exclude", earlier + os.fsencode(f"{patterns}\n"))

    async def refresh_origin(self) -> None:
        """Of a local repository, the agent gets the base and its own branches."""
        branches, own = await self.mirror.branches(), self.checkout.branch
        base_of(self.repo, {HEADS + name: commit for name, commit in branches.items()})
        self.point("refs/remotes/origin/HEAD", f"ref: refs/remotes/origin/{self.repo.base}")
        pruning = () if is_local(self.repo) else ("--prune",)
        with_their_tags = [word for word in FETCH if word != "--no-tags"]
        await self.git(
            *with_their_tags, *pruning, str(self.mirror.published.path), "+refs/heads/*:refs/remotes/origin/*"
        )
        for name, commit in branches.items():
            if name == self.repo.base or (own and is_own(own, name)):
                await self.receive(f"refs/remotes/origin/{name}", commit)

    async def receive(self, ref: str, commit: str) -> None:
        """`point`, for a commit that did not come from the checkout."""
        if self.path.exists():
            self._vet()
            await lending.lend(self.mirror, self.repo, commit, self.path)
            self.point(ref, commit)

    def point(self, ref: str, commit: str) -> None:
        """Set a remote-tracking ref, which is only a convenience for the agent, without a process."""
        with suppress(OSError):
            if not safe_fs.blocked(self.path, PurePath(".git", ref).parent):
                safe_fs.write(self.path, f".git/{ref}", f"{commit}\n".encode())

    def mid_operation(self) -> bool:
        return any(os.path.lexists(self.path / ".git" / mark) for mark in UNDER_WAY)


async def status(git: Git, head: str, leave_out: Collection[str] = ()) -> Changes:
    """Sets the index to `head`, and compares the files with it."""
    await git("read-tree", "--reset", head)
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
    done = await git.attempt("status", *options)
    if done.code:
        raise failure("git status failed", done)
    messages = {record[3:]: record[1] for record in os.fsdecode(done.stdout).split("\0")[:-1]}
    paths = [path for path in messages if path not in leave_out]
    return Changes(
        edited=[path for path in paths if messages[path] != "?"],
        deleted=[path for path in paths if messages[path] == "D"],
        untracked=[path for path in paths if messages[path] == "?"],
        unreadable=re.findall(r"could not open directory '(.*)'", done.err),
    )


async def stage_changes(git: Git, paths: Iterable[str], deleted: Collection[str]) -> None:
    """git refuses to look for a deleted file where a link has taken its folder's place."""
    if deleted:
        await git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(deleted))
    await stage(git, sorted(set(paths).difference(deleted)))


async def stage(git: Git, paths: Iterable[str]) -> None:
    """`git add`, which would run git in each submodule."""
    await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(paths))


def clone_of(clones: Sequence[Clone], repo: str) -> Clone:
    """The first, if no repository is named."""
    for clone in clones:
        if repo.lower() in ("", clone.repo.name.lower()):
            return clone
    raise Refused(f"This item has no checkout of {repo}. It has {', '.join(clone.repo.name for clone in clones)}.")
