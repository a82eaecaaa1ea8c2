"""The user's git settings, as their own clone of a repository has them."""

import os
import re
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from the_loop.core.model.ports import Refused

# These would point git at another repository.
MISLEADING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_", "GIT_OBJECT_", "GIT_ALTERNATE_", "GIT_COMMON_DIR")
_BY_FOLDER = re.compile(r"includeif\.gitdir(?:/i)?:([~/][^*?\[]*)\**\.path")
_CLONES_TRIED, _SEARCH_SECONDS = 2000, 3600


class Setting(NamedTuple):
    key: str  # As git prints it: in lower case, except for a subsection.
    value: str
    own: bool  # Set in that one clone, so that a fresh clone would lack it.


class UserConfig:
    def __init__(self, environ: Mapping[str, str], repository: str) -> None:
        """`repository` is a path or a URL."""
        self._environ = {name: value for name, value in environ.items() if not name.startswith(MISLEADING)}
        if repository.startswith("/"):
            self.settings = self._read(repository if Path(repository).is_dir() else "/")
        else:
            self.settings = self._read("/", *spellings(repository))
            if clone := self._clone_of(repository):
                self.settings = self._read(str(clone))

    def get(self, key: str) -> str:
        return next((setting.value for setting in reversed(self.settings) if setting.key == key), "")

    def flag(self, key: str) -> bool | None:
        return value.lower() not in ("false", "no", "off", "0") if (value := self.get(key)) else None

    def matching(self, pattern: str, *, own: bool = False) -> dict[str, str]:
        """Those that every clone has; with `own`, also those of the user's own."""
        return {one.key: one.value for one in self.settings if re.fullmatch(pattern, one.key) and (own or not one.own)}

    def file(self, key: str, name: str) -> bytes:
        """The file that a setting names, or else the one that git looks for by default."""
        folder = self._environ.get("XDG_CONFIG_HOME") or "~/.config"
        with suppress(OSError):
            return self._expand(self.matching(re.escape(key)).get(key) or f"{folder}/git/{name}").read_bytes()
        return b""

    def rewritten(self, url: str) -> str:
        """The URL after `insteadOf`."""
        rules = [one for one in self.settings if re.fullmatch(r"url\..*\.insteadof", one.key) and not one.own]
        best = max((one for one in rules if url.startswith(one.value)), key=lambda one: len(one.value), default=None)
        return best.key.removeprefix("url.").removesuffix(".insteadof") + url[len(best.value) :] if best else url

    def _expand(self, path: str) -> Path:
        return Path(self._environ.get("HOME", "/"), path.removeprefix("~/"))

    def _read(self, folder: str, *remotes: str) -> list[Setting]:
        named = [word for url in remotes for word in ("-c", f"remote.the-loop.url={url}")]
        argv = ["git", "-C", folder, *named, "config", "--list", "--show-scope", "-z"]
        try:
            fields = os.fsdecode(subprocess.run(argv, env=self._environ, capture_output=True).stdout).split("\0")
        except FileNotFoundError as error:
            raise Refused("git was not found on PATH. Install git 2.38 or later.") from error
        entries = zip(fields[::2], (field.partition("\n") for field in fields[1::2]), strict=False)
        return [
            Setting(key, value if given else "true", scope in ("local", "worktree"))
            for scope, (key, given, value) in entries
        ]

    def _clone_of(self, url: str) -> Path | None:
        """Looked for only in folders that have settings of their own, by `includeIf gitdir`."""
        folders = (found[1] for one in self.settings if (found := _BY_FOLDER.fullmatch(one.key)))
        roots = tuple(self._expand(folder.rstrip("/").removesuffix("/.git")) for folder in folders)
        return _search(roots, url, time.monotonic() // _SEARCH_SECONDS)


@lru_cache(maxsize=256)
def _search(roots: tuple[Path, ...], url: str, _period: float) -> Path | None:
    configs = (path for depth in range(4) for root in roots for path in root.glob("*/" * depth + ".git/config"))
    for config in islice(configs, _CLONES_TRIED):
        with suppress(OSError):
            remotes = re.findall(r"(?m)^\s*url\s*=\s*(\S+)", config.read_text(errors="replace"))
            if address(url) in map(address, remotes):
                return config.parent.parent
    return None


def address(url: str) -> tuple[str, str]:
    """The host and the path, which a repository's HTTP and SSH URLs have in common."""
    found = re.fullmatch(r"\w+://(?:[^@/]*@)?([^:/]*)(?::\d*)?(/.*)|(?:[^@/]*@)?([^:/]+):(.*)", url)
    host, path = (found[1] or found[3] or "", found[2] or found[4] or "") if found else ("", url)
    return host.lower(), path.strip("/").removesuffix(".git").lower()


def spellings(url: str) -> list[str]:
    """The ways in which people clone a repository, for `includeIf hasconfig:remote` to match."""
    parts = urlsplit(url)
    if not parts.hostname:
        return [url] if url else []
    plain, path = url.removesuffix(".git"), parts.path.strip("/").removesuffix(".git")
    stems = (plain, f"git@{parts.hostname}:{path}", f"ssh://git@{parts.hostname}/{path}")
    return [stem + ending for stem in stems for ending in (".git", "")]
