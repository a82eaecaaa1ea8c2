"""Whether `init` is for a project on GitLab. GITLAB_TOKEN goes to the answer, so nothing is guessed."""

import re
from collections.abc import Mapping

from the_loop.cli.setup import discovery
from the_loop.cli.setup.gitea_origin import Located
from the_loop.cli.terminal.screen import Screen
from the_loop.core.model import refs
from the_loop.core.model.services import DEFAULT
from the_loop.core.model.settings import GitLab
from the_loop.errors import UsageError

_PATH = r"(?P<path>[\w.-]+(?:/[\w.-]+?)+?)(?:\.git)?(?:/-/.*|/)?"
_WEB = re.compile(rf"(?P<scheme>https?://)(?:[^/]*@)?(?P<host>[\w.:-]+)/{_PATH}", re.ASCII | re.IGNORECASE)
_SSH = re.compile(rf"(?:ssh://)?(?:[^/]*@)?(?:altssh\.)?(?P<host>[\w.-]+)(?::\d+/|:/?|/){_PATH}", re.ASCII)


def located(remote: str, url: str = "") -> Located | None:
    """Groups nest, so only `url` can say that the server lives under a path."""
    if not (":" in remote and (found := _WEB.fullmatch(remote) or _SSH.fullmatch(remote))):
        return None
    site = f"{found.groupdict().get('scheme', 'https://')}{found['host']}".lower()
    below = refs.site_of(url).partition("/")[2]
    return Located(url or site, re.sub(f"(?i)^{re.escape(below)}/", "", found["path"]))


def find(screen: Screen, repository: str, url: str, environ: Mapping[str, str]) -> Located | None:
    name, url = re.sub("(?i)^gitlab:", "", repository), url.rstrip("/").removesuffix("/api/v4")
    pasted, origin = located(name, url), located(discovery.remote_url(), url)
    if url or name != repository:
        found = pasted or (origin if origin and name.lower() in ("", origin.name.lower()) else None)
        if not (found or name):
            raise UsageError("Say which project it is, with `--repository group/project`.")
        return found or Located(url or GitLab().url, name)
    if not (server := pasted if repository else origin):
        return None
    site = refs.site_of(server.url)
    if site in (refs.site_of(GitLab().url), refs.site_of(environ.get("GITLAB_HOST", ""))):
        return server
    may_be = environ.get("GITLAB_TOKEN") and site not in (DEFAULT.public_site, environ.get("GH_HOST"))
    return server if may_be and screen.interactive and screen.confirm(f"Is {server.url} GitLab?") else None
