"""pip and uv."""

import configparser
import io
import netrc
import re
import tomllib
from typing import Any
from urllib.parse import urlsplit

from the_loop.host.sandbox.packages.found import Found
from the_loop.host.sandbox.proxy.upstream import basic
from the_loop.host.toml import document

_SOURCES = (
    *("index", "default-index", "index-url", "extra-index-url", "find-links", "constraint", "build-constraint"),
    "python-install-mirror",
)
_PLAIN = (
    *("no-index", "trusted-host", "timeout", "default-timeout", "retries", "only-binary", "no-binary", "prefer-binary"),
    *("disable-pip-version-check", "uploaded-prior-to", "allow-insecure-host", "insecure-host", "native-tls"),
    *("system-certs", "index-strategy", "exclude-newer", "http-timeout", "offline"),
)
VARIABLES = re.compile(r"(?:PIP|UV)_(\w+)")


def pip(found: Found) -> None:
    environ, theirs, ours = found.environ, _ini(), _ini()
    own = [found.home / ".pip/pip.conf", found.folder("XDG_CONFIG_HOME", ".config") / "pip/pip.conf"]
    for text in found.texts("/etc/xdg/pip/pip.conf", "/etc/pip.conf", *own, environ.get("PIP_CONFIG_FILE")):
        theirs.read_string(text)
    for section in theirs.sections():
        ours[section] = _kept(found, {key.replace("_", "-"): value for key, value in theirs[section].items()})
    ours.write(written := io.StringIO())
    found.files[".config/pip/pip.conf"] = written.getvalue()


def uv(found: Found) -> None:
    usual = ["/etc/uv/uv.toml", found.folder("XDG_CONFIG_HOME", ".config") / "uv/uv.toml"]
    theirs: dict[str, Any] = {}
    for text in found.texts(found.environ.get("UV_CONFIG_FILE")) or found.texts(*map(str, usual)):
        later = tomllib.loads(text)
        theirs |= later | {"index": later.get("index", []) + theirs.get("index", [])}
    ours = _kept(found, theirs)
    ours["pip"] = _kept(found, theirs.get("pip", {}))
    for index in ours.get("index", []):
        index.pop("authenticate", None)  # It would stop before it asked the proxy.
        _named_login(found, index.get("name", ""), index["url"])
    found.files[".config/uv/uv.toml"] = document({key: value for key, value in ours.items() if value not in ([], {})})


def variables(found: Found) -> None:
    for name, value in found.environ.items():
        if key := VARIABLES.fullmatch(name):
            for kept in _kept(found, {key[1].lower().replace("_", "-"): value}).values():
                found.variables[name] = kept
                for index, url in re.findall(r"([\w.-]+)=(http\S+)", kept):
                    _named_login(found, index, url)


def logins_by_host(found: Found) -> None:
    """Both read `.netrc`. Only an entry for one of the registries is used."""
    if (path := found.folder("NETRC", ".netrc")).is_file():
        entries = netrc.netrc(path).hosts
        for url in found.urls:
            if entry := entries.get(urlsplit(url).hostname or ""):
                earlier = dict(found.logins)
                found.log_in(url, basic(entry[0], entry[2] or ""))
                found.logins |= earlier


def _ini() -> configparser.RawConfigParser:
    return configparser.RawConfigParser(strict=False)


def _kept(found: Found, settings: dict[str, Any]) -> dict[str, Any]:
    found.proxy(settings.get("https-proxy") or settings.get("proxy"))
    kept = {key: value for key, value in settings.items() if key in _PLAIN}
    for key in filter(settings.__contains__, _SOURCES):
        value = found.cleaned(settings[key])
        kept[key] = found.local(value) if isinstance(value, str) else value
        for one in value if isinstance(value, list) else ():
            found.local(one["url"] if isinstance(one, dict) else one)
    if "cert" in settings:
        kept["cert"] = found.local(settings["cert"], authority=True)
    return kept


def _named_login(found: Found, index: str, url: str) -> None:
    stem = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', index.upper())}"
    if password := found.environ.get(f"{stem}_PASSWORD"):
        found.log_in(url, basic(found.environ.get(f"{stem}_USERNAME", ""), password))
