"""What a confined program may reach, as plain values. Each backend enforces the same ones."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from the_loop.host.sandbox.proxy import PORT

PROXY_URL = f"http://127.0.0.1:{PORT}"
TMPDIR = "/.tmp"  # Sockets are made in it, and their paths are limited to about 100 bytes.

Access = Literal["hidden", "read", "write"]


@dataclass(frozen=True)
class Relay:
    """The proxy passes what is sent to `inside` on to `url`, with headers that the sandbox never sees."""

    name: str
    url: str
    headers: Mapping[str, str]

    @property
    def inside(self) -> str:
        return f"{PROXY_URL}/relay/{self.name}"


@dataclass(frozen=True)
class Reach:
    """What a harness needs of the network. Hosts are written as in `agent.allowHosts`."""

    hosts: tuple[str, ...] = ()  # Its provider's, which must have public addresses.
    own: tuple[str, ...] = ()  # URLs from the user's own settings, which may have private ones.
    quiet: tuple[str, ...] = ()  # It tries these unasked and works without them, so no person is asked to allow one.
    relays: tuple[Relay, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)  # Its own settings' proxy and authorities.


@dataclass(frozen=True)
class Gate:
    """A network whose only way out is a proxy."""

    folder: Path  # Holds the proxy's rules, and what it refused.
    role: str  # Which rules: the agent's, the critic's or the commands'.
    ports: tuple[int, ...]  # The machine's loopback ports that are brought in.
    daemon_port: int = 0  # Where it can, a backend has the proxy listen here too.
    whole_loopback: bool = False  # Every one of them is allowed.


@dataclass
class Files:
    """Access by real path. The deepest entry above a file decides, and a file with none is hidden."""

    access: dict[str, Access] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)  # Those on the way to a path, with their targets.

    def copy(self) -> "Files":
        return Files(dict(self.access), dict(self.links))

    def set(self, paths: Iterable[Path], access: Access) -> None:
        """Of two calls for one path, the later decides."""
        for path in paths:
            if os.access(path, os.F_OK) and (real := self._resolve(path)) != real.parent:
                self.access[str(real)] = access

    def above(self, path: str) -> Access:
        while path := path.rpartition("/")[0]:
            if path in self.access:
                return self.access[path]
        return "hidden"

    def _resolve(self, path: Path) -> Path:
        real = Path("/")
        for part in path.parts[1:]:
            real = real.parent if part == ".." else real / part
            if real.is_symlink():
                self.links[str(real)] = str(target := real.readlink())
                real = self._resolve(real.parent / target)
        return real


@dataclass(frozen=True)
class Policy:
    files: Files
    tmp: Path  # What TMPDIR leads to.
    network: Gate | Literal["open"] | None
