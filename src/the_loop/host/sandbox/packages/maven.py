"""Maven, and what else runs on Java."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from the_loop.host.sandbox.packages.found import Found
from the_loop.host.sandbox.proxy.upstream import basic

SETTINGS = ".m2/settings.xml"
_LOOPBACK = "localhost|127.0.0.1"
_PROFILE = ("id", "activation", "repositories", "pluginRepositories")  # Its properties often hold passwords.


def maven(found: Found) -> None:
    ours = Element("settings")
    kept = {name: SubElement(ours, name) for name in ("mirrors", "profiles", "activeProfiles")}
    logins: dict[str | None, str] = {}
    for text in found.texts(found.home / SETTINGS, "/etc/maven/settings.xml"):
        theirs = ElementTree.fromstring(text.strip())
        for element in theirs.iter():
            element.tag, element.text = element.tag.rpartition("}")[2], (element.text or "").strip()
        for name, parent in kept.items():
            parent.extend(theirs.findall(f"{name}/*"))
        logins = {server.findtext("id"): _header(found, server) for server in theirs.findall("servers/*")} | logins
        for proxy in theirs.findall("proxies/*"):
            _note_proxy(found, {part.tag: found.expanded(part.text or "") for part in proxy})
    for profile in kept["profiles"]:
        profile[:] = [part for part in profile if part.tag in _PROFILE]
    for source in ours.findall(".//*[url]"):
        for url in source.findall("url"):
            url.text = found.expanded(url.text or "")
            if source.findtext("blocked") != "true":
                url.text = found.cleaned(url.text)
            if header := logins.get(source.findtext("id")):
                found.log_in(url.text or "", header)
    found.files[SETTINGS] = ElementTree.tostring(ours, "unicode")


def completed(settings: str, proxy: str, repository: Path | None) -> str:
    """Maven reads no proxy variable."""
    root, address = ElementTree.fromstring(settings or "<settings/>"), urlsplit(proxy)
    if repository:
        SubElement(root, "localRepository").text = str(repository)
    proxies = SubElement(root, "proxies")
    for scheme in ("http", "https") if address.hostname else ():
        entry, parts = SubElement(proxies, "proxy"), {"host": address.hostname, "port": str(address.port or 80)}
        for name, value in (parts | {"id": scheme, "protocol": scheme, "nonProxyHosts": _LOOPBACK}).items():
            SubElement(entry, name).text = value
    return ElementTree.tostring(root, "unicode")


def java_options(home: Path, proxy: str, trust_store: Path | None) -> str:
    """Java takes its home from the account, not from HOME. Start-up scripts split these options at spaces."""
    properties: dict[str, object] = {"user.home": home}
    if (address := urlsplit(proxy)).hostname:
        for scheme in ("http", "https"):
            properties |= {f"{scheme}.proxyHost": address.hostname, f"{scheme}.proxyPort": address.port or 80}
        properties["aether.connector.http.useSystemProperties"] = "true"  # For a user who opened their own settings.
    if trust_store:
        properties["javax.net.ssl.trustStore"] = trust_store
    return " ".join(f"-D{name}={value}" for name, value in properties.items() if " " not in str(value))


def _header(found: Found, server: Element) -> str:
    user, password = (found.expanded(server.findtext(part, "")) for part in ("username", "password"))
    return basic(user, password) if password and not password.startswith("{") else ""  # Braces mean encrypted.


def _note_proxy(found: Found, proxy: Mapping[str, str]) -> None:
    if proxy.get("active") != "false" and proxy.get("host") and not found.proxies:
        user, password = (quote(proxy.get(part, ""), safe="") for part in ("username", "password"))
        found.proxy(f"http://{f'{user}:{password}@' if user else ''}{proxy['host']}:{proxy.get('port') or 8080}")
        found.proxies["no"] = proxy.get("nonProxyHosts", "").replace("|", ",")
