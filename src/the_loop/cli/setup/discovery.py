"""What `init` and `run` can tell from the checkout that they are in."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?([\w-][\w.-]*)(?::\d+/|[:/])([\w-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII)
_OVER_SSH = re.compile(r"(?:ssh://|(?!\w+://))(?:[^/@:]*@)?(\w[\w.-]*)[:/]", re.ASCII)


class Remote(NamedTuple):
    host: str
    name: str


def top_level() -> Path | None:
    found = _git("rev-parse", "--show-toplevel")
    return Path(found).resolve() if found else None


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
