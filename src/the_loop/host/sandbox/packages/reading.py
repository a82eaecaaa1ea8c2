"""Reads every package manager's settings."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

from the_loop.core.model import hosts
from the_loop.host.sandbox.packages import cargo, maven, node, python
from the_loop.host.sandbox.packages.found import Found

log = logging.getLogger("the_loop")

REGISTRIES = (
    *("pypi.org", "files.pythonhosted.org", "conda.anaconda.org", "repo.anaconda.com"),
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io", "nodejs.org"),
    *("crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "maven.google.com", "dl.google.com", "services.gradle.org"),
    *("plugins.gradle.org", "plugins-artifacts.gradle.org", "proxy.golang.org", "sum.golang.org"),
    *("rubygems.org", "index.rubygems.org", "api.nuget.org", "repo.packagist.org", "repo.hex.pm", "pub.dev"),
)
_LOGINS_AND_PLACES = re.compile(
    r"UV_INDEX_\w+|CARGO_(?:REGISTRIES_\w+|HTTP_PROXY|HOME)|(?:PIP|UV)_CONFIG_FILE|PIP_PROXY|NETRC|"
    r"(?i:npm_config_(?:user|global)config)"
)
_READERS = (python.variables, python.pip, python.uv, node.npm, node.yarn, maven.maven, cargo.cargo)


def read(environ: Mapping[str, str], home: Path) -> Found:
    found = Found(environ, home)
    for reader in (*_READERS, python.logins_by_host):
        try:
            reader(found)
        except Exception as error:  # noqa: BLE001 - one broken file must not stop all work. Its text may hold a login.
            log.warning(
                "Agents get none of your %s settings, which cannot be read: %s.", reader.__name__, type(error).__name__
            )
    # A login to a public registry can publish, and its downloads are not to be slowed for the rare private package.
    public = {url for url in found.logins if (host := hosts.parse(url)) is None or host.name in REGISTRIES}
    found.logins = {url: header for url, header in found.logins.items() if url not in public}
    return found


def variable_names(environ: Mapping[str, str], home: Path) -> set[str]:
    """Those that `read` depends on."""
    found = read(environ, home)
    return {*found.variables, *found.referred_to, *filter(_LOGINS_AND_PLACES.fullmatch, environ)}
