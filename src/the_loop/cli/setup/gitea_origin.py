"""Whether `init` is for a repository on Gitea or Forgejo. GITEA_TOKEN goes to the answer, so nothing is guessed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from the_loop.cli.setup import discovery
from the_loop.cli.terminal.screen import Screen
from the_loop.core.model.services import DEFAULT
from the_loop.errors import UsageError

_PAGE = re.compile(r"(https?://)(?:[^/]*@)?(\S+?)/([\w.-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII | re.IGNORECASE)


class Located(NamedTuple):
    url: str
    name: str


def located(remote: str) -> Located | None:
    """A server may live under a path, and its pages are on HTTPS unless the remote says otherwise."""
    if page := _PAGE.fullmatch(remote):
        return Located(page[1] + page[2], page[3])
    found = discovery.parse_remote(remote)
    return found and Located(f"https://{found.host}", found.name)


def find(screen: Screen, repository: str, url: str, environ: Mapping[str, str]) -> Located | None:
    name = re.sub("(?i)^gitea:", "", repository)
    pasted, origin = located(name), located(discovery.remote_url())
    if url or name != repository:
        found = pasted or (origin if origin and name.lower() in ("", origin.name.lower()) else Located("", name))
        if not (found.name and (url or found.url)):
            raise UsageError("Say where it is, with `--repository owner/repo --gitea-url https://...`.")
        return Located(url.rstrip("/").removesuffix("/api/v1") or found.url, found.name)
    if not (server := pasted if repository else origin) or not environ.get("GITEA_TOKEN"):
        return None
    if re.sub(r"^\w+://(?:www\.)?", "", server.url.lower()) in (DEFAULT.public_site, environ.get("GH_HOST")):
        return None
    is_plain = bool(pasted) and not any(map(environ.get, DEFAULT.secret_names))
    return server if is_plain or (screen.interactive and screen.confirm(f"Is {server.url} Gitea or Forgejo?")) else None
