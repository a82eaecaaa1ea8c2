"""What is put in an item's home, so that programs there find the user's toolchains and registries."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from the_loop.host import safe_fs
from the_loop.host.sandbox.packages import cargo, maven
from the_loop.host.sandbox.packages.found import Found

if TYPE_CHECKING:
    from the_loop.host.sandbox.authority import Trust

_CACHES = {"XDG_CACHE_HOME": "cache", "npm_config_cache": "npm", "CARGO_HOME": "cargo", "GOPATH": "go"}
_BUNDLE, _JAVA_STORE = ".config/the-loop/authorities.pem", ".config/the-loop/authorities.p12"
_TRUSTING = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT"),
    *("npm_config_cafile", "CARGO_HTTP_CAINFO", "YARN_HTTPS_CA_FILE_PATH"),
)


class Home:
    def __init__(
        self, path: Path, caches: Path, proxy: str, trust: "Trust | None", *, port_varies: bool = False
    ) -> None:
        self._proxy_in_files = "" if port_varies else proxy  # Then only variables can name it.
        self._path, self._caches, self._proxy, self._trust = path, caches, proxy, trust

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        env = {name: str(self._caches / folder) for name, folder in _CACHES.items() if name not in given}
        java = maven.java_options(self._path, self._proxy, self._path / _JAVA_STORE if self._trust else None)
        env |= {name: f"{given.get(name, '')} {java}".strip() for name in ("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS")}
        return env | (dict.fromkeys(_TRUSTING, str(self._path / _BUNDLE)) if self._trust else {})

    def link(self, users_home: Path, paths: Iterable[Path]) -> None:
        """Programs look for `~/.rustup` in the item's home, so it gets a link to the user's."""
        for path in paths:
            if users_home in path.parents and os.access(path, os.F_OK):
                relative = path.relative_to(users_home)
                with suppress(OSError), safe_fs.folder(self._path, relative.parent, make=True) as fd:
                    os.symlink(path, relative.name, dir_fd=fd)

    def write_settings(self, packages: Found, opened: Sequence[Path]) -> None:
        """A file that the user has opened is used as it is, through its link."""
        opened = [path for path in opened if packages.home in path.parents]
        m2 = packages.home / ".m2"
        repository = None if any(path.is_relative_to(m2) for path in opened) else self._caches / "maven"
        completed = maven.completed(packages.files.get(maven.SETTINGS, ""), self._proxy_in_files, repository)
        for name, text in (packages.files | {maven.SETTINGS: completed}).items():
            if name == cargo.SETTINGS:
                _write(self._caches, f"{_CACHES['CARGO_HOME']}/config.toml", text.encode())
            elif not any((packages.home / name).is_relative_to(path) for path in opened):
                _write(self._path, name, text.encode())
            elif safe_fs.read(self._path, name, 1) is not None:  # A copy from before it was opened.
                self._remove(Path(name))
                self.link(packages.home, opened)
        if self._trust:
            _write(self._path, _BUNDLE, self._trust.bundle)
            _write(self._path, _JAVA_STORE, self._trust.java_store)

    def _remove(self, name: Path) -> None:
        with suppress(OSError):
            for path, remove in ((name, os.unlink), (name.parent, os.rmdir)):
                with safe_fs.folder(self._path, path.parent) as fd:
                    remove(path.name, dir_fd=fd)


def _write(root: Path, name: str, data: bytes) -> None:
    """What the agent has put in the way is its own trouble, and stops no command."""
    with suppress(OSError):
        if data and safe_fs.read(root, name, len(data) + 1) != data:
            safe_fs.write(root, name, data)
