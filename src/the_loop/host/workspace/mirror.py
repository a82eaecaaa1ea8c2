"""The daemon's copy of a repository. It alone talks to the remote.

Agents can read only its `published` part: the remote's branches and tags, or the base branch of a local repository.
The rest, which borrows from that part, holds every item's work and the user's other branches.
"""

import asyncio
import os
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from the_loop.core.model.ports import Keys, Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Repo, Saved
from the_loop.gitcli import Git, complaint, failure, identity
from the_loop.gitconfig import UserConfig
from the_loop.host.layout import PUBLISHED
from the_loop.host.workspace.bare import EVERYTHING, FETCH, Bare
from the_loop.host.workspace.bare import HEADS as HEADS
from the_loop.host.workspace.remote import Remote

SAVED = "refs/the-loop/saved/"
_FETCHES_BETWEEN_PACKING = 100
_SIGN = "To have commits signed, set user.signingKey and commit.gpgSign in your git config."


class Mirror:
    def __init__(
        self,
        path: Path,
        repo: Repo,
        keys: Keys,
        environ: Mapping[str, str],
        settings: Callable[[], Settings],
    ) -> None:
        self.settings = settings
        self.path, self._repo, self.keys, self.environ = path, repo, keys, environ
        self.private, self.published = Bare(path, environ), Bare(path / PUBLISHED, environ)
        if not (alternates := path / "objects/info/alternates").exists() or not alternates.stat().st_size:
            alternates.write_text(f"../{PUBLISHED}/objects\n")
        self._submodules: dict[Path, Bare] = {}
        self._fetched_at: dict[str, float] = {}  # By base branch, when the last fetch that succeeded began.
        self._fetching = asyncio.Lock()
        self._fetches = 0

    @property
    def git(self) -> Git:
        return self.private.git.using(**identity(self.environ, self._repo.url))

    def user(self) -> UserConfig:
        return UserConfig(self.environ, self._repo.url)

    def remote(self, repo: Repo) -> Remote:
        return Remote(repo.name, repo.url, self.keys, self.environ, credentials_of=repo.name)

    def submodule(self, folder: str) -> Bare:
        if (path := self.published.path / "modules" / folder) not in self._submodules:
            self._submodules[path] = Bare(path, self.environ)
        return self._submodules[path]

    async def fetch(self, repo: Repo) -> None:
        """Catch up with the remote. Callers who arrive together share one fetch."""
        asked = time.monotonic()
        async with self._fetching:
            if self._fetched_at.get(repo.base, asked) > asked:
                return
            began = time.monotonic()
            await self._fetch(repo)
            self._fetched_at[repo.base] = began
            self._fetches += 1
            if self._fetches % _FETCHES_BETWEEN_PACKING == 0:
                for part in (self.published, self.private):
                    await part.git.attempt("gc", "--auto", "--quiet")

    async def _fetch(self, repo: Repo) -> None:
        remote = self.remote(repo)
        if not is_local(repo):
            await self.published.fetch_everything(remote, repo.base)
            await self.private.fetch(Remote(repo.name, str(self.published.path), self.keys, self.environ), *EVERYTHING)
            return
        with_its_tags = [word for word in FETCH if word != "--no-tags"]
        base = f"+{HEADS}{repo.base}:{HEADS}{repo.base}"
        done = await self.published.talk(remote, *with_its_tags, "--update-shallow", "origin", base)
        if done.code and "couldn't find remote ref" not in done.err:
            raise self.published.trouble(f"{repo.name} cannot be fetched", remote, "fetch", done)
        await self.private.fetch_everything(remote, repo.base)

    async def fetch_ref(self, repo: Repo, source: str, name: str) -> str:
        """The commit of a remote ref that is not a branch, such as a pull request's."""
        await self.private.fetch(self.remote(repo), f"+{source}:refs/the-loop/sources/{name}")
        return await self.git("rev-parse", f"refs/the-loop/sources/{name}")

    async def push(self, repo: Repo, commit: str, branch: str, expected: str) -> bool:
        """Set a remote branch. False if it is no longer at `expected`, where nothing means that there is none."""
        remote, options = (
            self.remote(repo),
            ("--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"),
        )
        lease, tracking = f"--force-with-lease={HEADS}{branch}:{expected}", {"remote.origin.fetch": EVERYTHING[1]}
        no_hooks = [f"--receive-pack=git -c core.hooksPath={os.devnull} receive-pack"] * is_local(repo)
        done = await self.private.talk(
            remote, "push", *options, *no_hooks, lease, "origin", f"{commit}:{HEADS}{branch}", settings=tracking
        )
        rejection = next((line.split("\t")[-1] for line in done.out.splitlines() if line.startswith("!")), "")
        if done.code == 0 or "stale info" in rejection:
            return done.code == 0
        passing = re.search(r"failed to (lock|update)|cannot lock|refname conflict|directory file|Internal", rejection)
        if rejection.startswith("[remote rejected]") and not passing:
            reason, said = rejection.removeprefix("[remote rejected] "), complaint(done)
            advice = f" {_SIGN}" if re.search(r"(?i)signature|signed(?!-off)|unverified", said) else ""
            raise Refused(f"{repo.name} rejected the push of {branch} {reason}. {said}{advice}")
        raise self.private.trouble(f"{branch} cannot be pushed to {repo.name}", remote, "push", done)

    async def branches(self) -> dict[str, str]:
        """The remote's branches, as last seen."""
        return {name.removeprefix(HEADS): sha for name, sha in (await self.git.refs("--heads")).items()}

    async def keep(self, owner: str, commit: str, unpushed: bool) -> Saved:
        """Give the commit a ref, named after it so that no save replaces another, and check that it is whole."""
        ref = f"{SAVED}{owner}/{commit[:12]}"
        await self.git("update-ref", ref, commit)
        done = await self.git.attempt("rev-list", "--disk-usage", "--objects", ref, "--not", "--branches", "--")
        if done.code:
            raise failure(f"{ref} does not hold all of the work", done)
        return Saved(self._repo.name, ref, commit, unpushed, int(done.out))


def is_local(repo: Repo) -> bool:
    """The user's own repository, whose branches are not published."""
    return repo.name.startswith("/")


def base_of(repo: Repo, refs: Mapping[str, str]) -> str:
    """The base branch's commit, among refs by their full names."""
    if base := refs.get(HEADS + repo.base):
        return base
    if any(name.startswith(HEADS) for name in refs):
        raise Refused(f"{repo.name} has no branch named {repo.base}. Create it, then start again.")
    raise Refused(f"{repo.name} has no commits yet. Give it a first commit, then start again.")
