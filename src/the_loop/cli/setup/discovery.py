"""What `init` and `run` can tell from the checkout that they are in."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from the_loop.errors import LoopError, UsageError

_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?([\w-][\w.-]*)(?::\d+/|[:/])([\w-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII)
_OVER_SSH = re.compile(r"(?:ssh://|(?!\w+://))(?:[^/@:]*@)?(\w[\w.-]*)[:/]", re.ASCII)


class Remote(NamedTuple):
    host: str
    name: str


def top_level() -> Path | None:
    found = _git("rev-parse", "--show-toplevel")
    return Path(found).resolve() if found else None


def checkout() -> tuple[Path, str]:
    """The repository that we are in, and the branch to merge into."""
    found = subprocess.run(["git", "rev-parse", "--show-toplevel"], capture_output=True, text=True)
    if found.returncode:
        said = found.stderr.strip().removeprefix("fatal: ")
        raise UsageError(f"`run` works in a git checkout, and git says: {said}\nGo to one, or run `git init` here.")
    if not (branch := _git("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")):
        raise LoopError("HEAD is detached, so there is no branch to merge into. Run `git switch BRANCH` first.")
    if not _git("rev-parse", "--quiet", "--verify", "HEAD"):
        raise LoopError(f"{branch} has no commits yet. Make one first: `git commit --allow-empty -m Begin`.")
    return Path(found.stdout.removesuffix("\n")).resolve(), branch


def has_changes() -> bool:
    """Whether a tracked file differs from the last commit."""
    return bool(_git("status", "--porcelain", "--untracked-files=no"))


def remote_url() -> str:
    """Of `origin`, or else of the first."""
    names = _git("remote").split()
    return _without_alias(_git("remote", "get-url", "origin" if "origin" in names else names[0])) if names else ""


def _without_alias(url: str) -> str:
    """`ssh -G` says which host a name in its config stands for, and connects to nothing."""
    if not ((found := _OVER_SSH.match(url)) and shutil.which("ssh")):
        return url
    settings = subprocess.run(["ssh", "-G", found[1]], stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    real = re.search(r"(?m)^hostname ([a-z][\w.-]*)$", settings)
    return f"{url[: found.start(1)]}{real[1]}{url[found.end(1) :]}" if real else url


def remote() -> Remote | None:
    """Credentials in its URL are dropped."""
    return parse_remote(remote_url())


def parse_remote(url: str) -> Remote | None:
    found = _REMOTE.fullmatch(url) if ":" in url else None
    return found and Remote(found[1].lower().removeprefix("ssh.").removeprefix("www."), found[2])


def _git(*arguments: str) -> str:
    argv = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(argv, capture_output=True, text=True, errors="replace").stdout.strip()
