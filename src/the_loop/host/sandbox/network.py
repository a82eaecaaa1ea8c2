"""The daemon's side of the proxies: it writes their rules, and collects what they refused."""

import re
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import msgspec

from the_loop.core.model import hosts
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import RefusedHost, Site
from the_loop.host import safe_fs
from the_loop.host.layout import Layout
from the_loop.host.sandbox import toolchains
from the_loop.host.sandbox.packages.found import Found
from the_loop.host.sandbox.packages.reading import REGISTRIES
from the_loop.host.sandbox.policy import PROXY_URL, Gate, Reach
from the_loop.host.sandbox.proxy import PORT, rules

PROXY_NAMES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_FIRST_UNPRIVILEGED_PORT = 1024
_LOOPBACK = "localhost,127.0.0.1,::1"
_THROUGH_PROXY = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
# These outrank a proxy that is named in a file which the user has opened.
_OUTRANKING = ("npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY")
VARIABLES = {
    **dict.fromkeys((*_THROUGH_PROXY, *_OUTRANKING), PROXY_URL),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), _LOOPBACK),
    "NODE_USE_ENV_PROXY": "1",
}


class Network:
    def __init__(self, settings: Callable[[], Settings], layout: Layout) -> None:
        self._settings, self._layout = settings, layout
        self._writing = threading.RLock()
        self._told: dict[str, rules.Listed] = {}  # By item, so that a message waits for no file.

    def is_open(self, site: Site) -> bool:
        return hosts.EVERY_HOST in self._named(site)

    def gate(
        self, site: Site, role: str, reach: Reach, packages: Found, environ: Mapping[str, str], certificate: bytes
    ) -> Gate:
        """Write the rules for a sandbox that is about to start."""
        folder, named = self._layout.network(site.item), [*packages.urls, *reach.own]
        # A harness's HTTPS_PROXY outranks the daemon's https_proxy too.
        environ = {**environ, **reach.variables, **{name.lower(): value for name, value in reach.variables.items()}}
        (folder / rules.REFUSED).mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        authorities = [*filter(None, map(environ.get, toolchains.AUTHORITIES)), *map(str, packages.authorities)]
        told = self._layout.launch(site.item) / "url"
        port = daemon_port(told.read_text()) if role == "agent" and told.exists() else 0
        fixed = rules.Fixed(
            public=_on_web_ports([*REGISTRIES, *reach.hosts]),
            named=named,
            quiet=list(reach.quiet),
            relays={relay.name: {"url": relay.url, "headers": dict(relay.headers)} for relay in reach.relays},
            logins=[{"url": url, "headers": {"Authorization": header}} for url, header in packages.logins.items()],
            certificate=str(folder / "registries.pem") if certificate else "",
            proxies=company_proxies(environ, packages),
            authorities=authorities,
            daemon=str(told) if role == "agent" else "",
            daemon_port=port,
        )
        self._write(folder, f"{role}.json", msgspec.json.encode(fixed))
        if certificate:
            self._write(folder, "registries.pem", certificate)
        self._told.pop(site.item, None)
        self.update(site)
        listed = filter(None, map(hosts.parse, [*named, *self._named(site)]))
        ports = {host.port for host in listed if host.name == hosts.LOOPBACK}
        return Gate(
            folder, role, tuple(sorted(ports - {0, PORT})), port, whole_loopback=0 in ports or self.is_open(site)
        )

    def update(self, site: Site) -> None:
        """Tell the item's running proxies what the config lists now, and what people have allowed."""
        listed = rules.Listed(public=_on_web_ports(site.granted_hosts), named=self._named(site))
        if self._told.get(site.item) != listed and (folder := self._layout.network(site.item)).exists():
            with self._writing:
                self._write(folder, rules.LISTED, msgspec.json.encode(listed))
                self._told[site.item] = listed

    def take_refusals(self, item: str) -> tuple[RefusedHost, ...]:
        """One that is lost on its way to the store is noted again when the host is next tried."""
        taken = []
        try:
            for path in sorted((self._layout.network(item) / rules.REFUSED).iterdir()):
                kind, _, host = path.name.partition(" ")
                path.unlink()
                taken.append(RefusedHost(host, private=kind == "private", unneeded=kind == "unneeded"))
        except FileNotFoundError:
            self._told.pop(item, None)
        return tuple(taken)

    def _named(self, site: Site) -> list[str]:
        return [*self._settings().agent.allow_hosts, *site.listed_hosts]

    def _write(self, folder: Path, name: str, data: bytes) -> None:
        with self._writing:
            if safe_fs.read(folder, name, len(data) + 1) != data:
                safe_fs.write(folder, name, data)


def daemon_port(url: str) -> int:
    """0 unless the same URL can lead to the daemon inside a sandbox."""
    found = re.fullmatch(r"http://127\.0\.0\.1:(\d+)", url)
    return int(found[1]) if found and int(found[1]) >= _FIRST_UNPRIVILEGED_PORT else 0


def company_proxies(environ: Mapping[str, str], packages: Found) -> dict[str, str]:
    """From the usual variables, or else from a package manager's settings."""
    http, https, every, none = (environ.get(name.lower()) or environ.get(name, "") for name in PROXY_NAMES)
    if not (http or https or every):
        return packages.proxies | ({"no": none} if none else {})
    return {"http": http or every, "https": https or every or http, "no": none}


def _on_web_ports(entries: Iterable[str]) -> list[str]:
    found = filter(None, map(hosts.parse, entries))
    ports = hosts.WEB_PORTS.values()
    return [str(host._replace(port=port)) for host in found for port in ([host.port] if host.port else ports)]
