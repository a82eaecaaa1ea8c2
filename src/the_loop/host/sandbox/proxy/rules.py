"""What one proxy allows. The daemon writes it to files that no sandbox sees."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, TypedDict
from urllib.parse import unquote

from the_loop.core.model import hosts
from the_loop.core.model.hosts import Host

LISTED, REFUSED = "listed.json", "refused"
MOST_REFUSALS = 20  # That wait for the daemon.

Standing = Literal["unlisted", "public", "named"]
_parse = cache(hosts.parse)


class Listed(TypedDict):
    """This part can change while the sandbox runs."""

    public: list[str]  # Allowed at public addresses.
    named: list[str]  # By the user's own settings, so allowed at private ones too.


class Onward(TypedDict):
    url: str
    headers: dict[str, str]


class Fixed(Listed):
    quiet: list[str]
    relays: dict[str, Onward]
    logins: list[Onward]  # For reading from registries.
    certificate: str  # With its key. It lets the proxy add a login to an HTTPS request.
    proxies: dict[str, str]  # The company's, for `http` and `https`, and under `no` the hosts that need none.
    authorities: list[str]  # Files and folders of certificates, beside the system's.
    daemon: str  # The file that holds its URL.
    daemon_port: int  # It had this one when the sandbox started. In there it keeps it.


class Rules:
    def __init__(self, folder: Path, role: str) -> None:
        self._folder = folder
        self.fixed: Fixed = json.loads((folder / f"{role}.json").read_bytes())

    def standing(self, host: Host) -> Standing:
        listed: Listed = json.loads((self._folder / LISTED).read_bytes())
        if hosts.EVERY_HOST in listed["named"]:
            return "named"
        named = _covering([*self.fixed["named"], *listed["named"]], host)
        # Whoever runs a name can point it anywhere, so at a private address only the web's ports go without saying.
        if any(not entry.is_pattern and (entry.port or host.port in hosts.WEB_PORTS.values()) for entry in named):
            return "named"
        return "public" if named or _covering([*self.fixed["public"], *listed["public"]], host) else "unlisted"

    def has_login(self, host: Host) -> bool:
        return any(hosts.parse(login["url"]) == host for login in self.fixed["logins"])

    def login(self, method: str, scheme: str, host: Host, path: str) -> dict[str, str]:
        """A registry's login is good only for reading, and only under the registry's own path."""
        if method not in ("GET", "HEAD") or re.search(r"\.\.|[\\;]|%2e|%25", unquote(path.partition("?")[0]).lower()):
            return {}
        for login in sorted(self.fixed["logins"], key=lambda login: -len(login["url"])):
            wanted_scheme, _, _, under = f"{login['url'].rstrip('/')}/".split("/", 3)
            if (wanted_scheme, hosts.parse(login["url"])) == (f"{scheme}:", host) and path.startswith(f"/{under}"):
                return login["headers"]
        return {}

    def daemon_url(self) -> str:
        with suppress(OSError):
            return Path(self.fixed["daemon"]).read_text().strip()
        return ""

    def note_refusal(self, host: Host, *, private: bool) -> None:
        folder = self._folder / REFUSED
        kind = "unneeded" if _covering(self.fixed["quiet"], host) else "private" if private else "unlisted"
        with suppress(OSError):
            if len(list(folder.iterdir())) < MOST_REFUSALS:
                (folder / f"{kind} {host.short}").touch()


def _covering(entries: Iterable[str], host: Host) -> list[Host]:
    return [entry for entry in map(_parse, entries) if entry and entry.covers(host)]
