"""The daemon's copy of a repository. It alone talks to the remote, and it never drops an object."""

import asyncio
import os
import re
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from the_loop.core.model.ports import Keys, Refused, Retry
from the_loop.core.model.values import Repo, Saved
from the_loop.gitcli import NO_USER_CONFIG, Git, complaint, failure, identity
from the_loop.programs import Finished

HEADS = "refs/heads/"
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
# Checkouts borrow these objects, so none may ever be pruned.
CONFIG = "[core]\nbare = true\n[gc]\npruneExpire = never\nautoDetach = false\n"
_FETCHES_BETWEEN_PACKING = 100
STALE_LOCK_SECONDS = 60
_DENIED = re.compile(
    r"Authentication failed|could not read (Username|Password)|returned error: 40[134]|repository .*not found"
    r"|does not appear to be a git repository|dubious ownership|Permission denied|Permission to .* denied"
    r"|couldn't find remote ref|mismatched algorithms",
    re.IGNORECASE,
)


def make_git_dir(path: Path, config: str, head: str = "ref: refs/heads/main") -> None:
    """What `git init` makes, without the process or the user's templates. HEAD comes last and marks it whole."""
    for folder in ("objects/info", "refs/heads", "info"):
        (path / folder).mkdir(parents=True, exist_ok=True)
    (path / "config").write_text(config)
    (path / "HEAD.new").write_text(f"{head}\n")
    (path / "HEAD.new").replace(path / "HEAD")


def locks_in(git_dir: Path) -> list[Path]:
    """A git that is killed leaves its locks behind."""
    refs = [Path(folder, name) for folder, _, names in os.walk(git_dir / "refs") for name in names]
    return [path for path in (*git_dir.glob("*"), *refs) if path.name.endswith((".lock", "packed-refs.new"))]


class Mirror:
    def __init__(self, path: Path, repo: Repo, keys: Keys, environ: Mapping[str, str]) -> None:
        self.path, self._repo, self._keys, self._environ = path, repo, keys, environ
        self.git = Git.at(path, {**environ, **NO_USER_CONFIG, **identity(environ, repo.url)}).using(GIT_DIR=str(path))
        self.git = self.git.configured({"core.fsync": "committed", "core.fsyncMethod": "batch"})
        self._fetched_at = float("-inf")  # When the last fetch that succeeded began.
        self._fetching = asyncio.Lock()
        self._fetches = 0
        if not (path / "HEAD").exists():
            make_git_dir(path, CONFIG)
        self._clear_locks(older_than=0)

    def _clear_locks(self, older_than: float) -> None:
        for lock in locks_in(self.path):
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime >= older_than:
                    lock.unlink()

    async def fetch(self, repo: Repo) -> None:
        """Catch up with the remote. Callers who arrive together share one fetch."""
        asked = time.monotonic()
        async with self._fetching:
            if self._fetched_at > asked:
                return
            began = time.monotonic()
            await self._fetch(repo, "--prune", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            self._fetched_at = began
            self._fetches += 1
            if self._fetches % _FETCHES_BETWEEN_PACKING == 0:
                await self.git.attempt("gc", "--auto", "--quiet")

    async def fetch_ref(self, repo: Repo, source: str, name: str) -> str:
        """The commit of a remote ref that is not a branch, such as a pull request's."""
        await self._fetch(repo, f"+{source}:refs/the-loop/sources/{name}")
        return await self.git("rev-parse", f"refs/the-loop/sources/{name}")

    async def _fetch(self, repo: Repo, *arguments: str) -> None:
        done = await self._remotely(repo, *FETCH, "--update-shallow", "--refmap=", "origin", *arguments)
        if done.code:
            raise _trouble(f"{repo.name} cannot be fetched", repo, done)

    async def push(self, repo: Repo, commit: str, branch: str, expected: str) -> bool:
        """Set a remote branch. False if it is no longer at `expected`, where nothing means that there is none."""
        options = ("--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        lease = f"--force-with-lease={HEADS}{branch}:{expected}"
        done = await self._remotely(repo, "push", *options, lease, "origin", f"{commit}:{HEADS}{branch}")
        rejection = next((line.split("\t")[-1] for line in done.out.splitlines() if line.startswith("!")), "")
        if done.code == 0 or "stale info" in rejection:
            return done.code == 0
        if rejection.startswith("[remote rejected]") and not re.search(r"failed to (lock|update)|Internal", rejection):
            reason = rejection.removeprefix("[remote rejected] ")
            raise Refused(f"{repo.name} rejected the push of {branch} {reason}. {complaint(done)}")
        raise _trouble(f"{branch} cannot be pushed to {repo.name}", repo, done)

    async def _remotely(self, repo: Repo, *arguments: str) -> Finished:
        """Only here does the user's git config apply, for its proxies and certificates."""
        settings = {"remote.origin.url": repo.url, "remote.origin.fetch": "+refs/heads/*:refs/heads/*"}
        settings |= {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120", "credential.helper": ""}
        url, secrets = urlsplit(repo.url), []
        if url.scheme in ("http", "https") and (token := await self._keys.git_token(repo.name)):
            secrets = [b64encode(f"x-access-token:{token}".encode()), token.encode()]
            settings[f"http.{url.scheme}://{url.netloc}/.extraHeader"] = f"Authorization: Basic {secrets[0].decode()}"
        git = Git.at(self.path, self._environ).configured(settings).using(GIT_DIR=str(self.path), GIT_ASKPASS="")
        done = await git.attempt(*arguments)
        if "File exists" in done.err:
            self._clear_locks(STALE_LOCK_SECONDS)
        for secret in secrets:
            done = done._replace(stdout=done.stdout.replace(secret, b"***"), stderr=done.stderr.replace(secret, b"***"))
        return done

    async def branches(self) -> dict[str, str]:
        """The remote's branches, as last seen."""
        return {name.removeprefix(HEADS): sha for name, sha in (await self.git.refs("--heads")).items()}

    async def keep(self, owner: str, commit: str, unpushed: bool) -> Saved:
        """Give the commit a ref, named after it so that no save replaces another, and check that it is whole."""
        ref = f"refs/the-loop/saved/{owner}/{commit[:12]}"
        await self.git("update-ref", ref, commit)
        done = await self.git.attempt("rev-list", "--quiet", "--objects", ref, "--not", "--branches", "--")
        if done.code:
            raise failure(f"{ref} does not hold all of the work", done)
        return Saved(self._repo.name, ref, commit, unpushed)


def base_of(repo: Repo, refs: Mapping[str, str]) -> str:
    """The base branch's commit, among refs by their full names."""
    if base := refs.get(HEADS + repo.base):
        return base
    if any(name.startswith(HEADS) for name in refs):
        raise Refused(f"{repo.name} has no branch named {repo.base}. Create it, then start again.")
    raise Refused(f"{repo.name} has no commits yet. Give it a first commit, then start again.")


def _trouble(what: str, repo: Repo, done: Finished) -> Refused | Retry:
    if repo.url.startswith("/") and not re.search(
        r"cannot lock|failed to (lock|update)|disconnect|hung up", done.err + done.out
    ):
        return failure(what, done)
    if _DENIED.search(done.err):
        advice = "Check that it exists, and that the token may read and write its contents."
        cause = "the token was not accepted" if "prompts disabled" in done.err else complaint(done).rstrip(".")
        return Refused(f"{what}: {cause}. {advice}")
    return Retry(f"{what} just now: {complaint(done)}")
