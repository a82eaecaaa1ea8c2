"""A bare repository of the daemon's. Others borrow its objects, so it never drops one."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from the_loop.core.model.ports import Refused, Retry
from the_loop.gitcli import NO_USER_CONFIG, Git, failure, make_git_dir
from the_loop.host import safe_fs
from the_loop.host.layout import PUBLISHED
from the_loop.host.workspace.remote import Remote, is_outage
from the_loop.programs import Finished

HEADS, TAGS = "refs/heads/", "refs/tags/"
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
EVERYTHING = ("--prune", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
CONFIG = "[core]\nbare = true\n[gc]\npruneExpire = never\nautoDetach = false\n"
STALE_LOCK_SECONDS = 60


def locks_in(git_dir: Path) -> list[Path]:
    """A git that is killed leaves its locks behind."""
    refs = [Path(folder, name) for folder, _, names in os.walk(git_dir / "refs") for name in names]
    return [path for path in (*git_dir.glob("*"), *refs) if path.name.endswith((".lock", "packed-refs.new"))]


def ignores_case(git_dir: Path) -> bool:
    return (git_dir / "CoNfIg").exists()


class Bare:
    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.path, self.large_files = path, path / "lfs"
        self.git = Git.at(path, {**environ, **NO_USER_CONFIG}).using(GIT_DIR=str(path))
        self.git = self.git.configured({"core.fsync": "committed", "core.fsyncMethod": "batch"})
        self.lock = asyncio.Lock()
        self._failures: Counter[str] = Counter()  # In a row, by git's command.
        if not (path / "HEAD").exists():
            make_git_dir(path, CONFIG)
        self._clear_locks(older_than=0)
        for abandoned in (*path.glob("tmp_*"), *path.glob("objects/tmp_incoming_*")):
            safe_fs.remove_tree(abandoned)

    @property
    def borrowing(self) -> dict[str, str]:
        """For git-lfs, which cannot follow the relative path by which a mirror borrows."""
        return (
            {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self.path / PUBLISHED / "objects")}
            if (self.path / PUBLISHED).exists()
            else {}
        )

    def _clear_locks(self, older_than: float) -> None:
        for lock in locks_in(self.path):
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime >= older_than:
                    lock.unlink()

    async def talk(self, remote: Remote, *arguments: str, settings: Mapping[str, str] = {}) -> Finished:
        done = await remote.run(
            self.path, *arguments, settings=settings, variables=self.borrowing if arguments[0] == "lfs" else {}
        )
        if "File exists" in done.err:
            self._clear_locks(STALE_LOCK_SECONDS)
        self._failures[arguments[0]] = self._failures[arguments[0]] + 1 if done.code else 0
        return done

    def trouble(self, what: str, remote: Remote, command: str, done: Finished) -> Refused | Retry:
        if "File exists" in done.err and f"'{self.path}/" in done.err:  # Our own lock, which is cleared once stale.
            return failure(what, done)
        error = remote.trouble(what, done, self._failures[command])
        if isinstance(error, Refused) or is_outage(done):
            del self._failures[command]
        return error

    async def fetch(self, remote: Remote, *arguments: str) -> None:
        done = await self.talk(remote, *FETCH, "--update-shallow", "--refmap=", "origin", *arguments)
        if done.code:
            raise self.trouble(f"{remote.name} cannot be fetched", remote, "fetch", done)

    async def fetch_everything(self, remote: Remote, base: str = "") -> None:
        """Of names that differ only in case, a disk that ignores case gets one: the base, or the one that it has."""
        left_out = []
        if ignores_case(self.path):
            listed = await self.talk(remote, "ls-remote", "--heads", "--tags", "--refs", "origin")
            here, chosen = await self.git.refs(), dict[str, str]()
            names = [line.partition("\t")[2] for line in os.fsdecode(listed.stdout).splitlines()]
            names.sort(key=lambda name: (name != HEADS + base, name not in here))
            left_out = [f"^{name}" for name in names if chosen.setdefault(name.casefold(), name) != name]
        await self.fetch(remote, *EVERYTHING, *left_out)

    async def has(self, commit: str) -> bool:
        return not (await self.git.attempt("cat-file", "-e", f"{commit}^{{commit}}")).code
