"""npm, pnpm and both kinds of Yarn."""

import base64
import json
import re
from typing import Any

import yaml

from the_loop.host.sandbox.packages.found import Found
from the_loop.host.sandbox.proxy.upstream import basic

_PLAIN = re.compile(
    r"(?:@[\w.-]+:)?registry|disturl|[\w-]+[-_]mirror|strict-ssl|ca|cafile|fetch-[a-z-]+|ignore-scripts|audit|fund|"
    r"update-notifier|omit-lockfile-registry-resolved|replace-registry-host|min(?:imum)?-release-age|before|nodedir|"
    r"offline|prefer-offline|legacy-peer-deps|save-exact|network-timeout"
)
_BERRY = ("npmRegistryServer", "unsafeHttpWhitelist", "enableStrictSsl", "enableScripts", "npmMinimalAgeGate")
VARIABLES = re.compile(r"(?i:npm_config_)(\S+)|YARN_(?:NPM_)?REGISTRY(?:_SERVER)?|COREPACK_NPM_REGISTRY")


def npm(found: Found) -> None:
    environ = {name.lower(): value for name, value in found.environ.items() if name.lower().startswith("npm_config_")}
    files = ["/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", environ.get("npm_config_globalconfig")]
    own = environ.get("npm_config_userconfig") or found.home / ".npmrc"
    theirs: dict[str, str] = {}
    for text in found.texts(*files, found.folder("XDG_CONFIG_HOME", ".config") / "pnpm/rc", own):
        lines = re.findall(r"(?m)^[ \t]*([^\s#;=]+)[ \t]*=[ \t]*(.*?)[ \t\r]*$", found.expanded(text))
        theirs |= {key: value.strip("\"'") for key, value in lines}
    kept = _kept(found, theirs)
    found.files[".npmrc"] = "".join(f"{key}={json.dumps(value)}\n" for key, value in kept.items())
    for name, value in found.environ.items():
        if variable := VARIABLES.fullmatch(name):
            key = (variable[1] or "registry").lower().replace("_", "-")
            for cleaned in _kept(found, {key: value}).values():
                found.variables[name] = cleaned
            theirs |= {variable[1]: value} if variable[1] else {}
    _log_in(found, theirs)


def yarn(found: Found) -> None:
    for text in found.texts(found.home / ".yarnrc"):
        lines = re.findall(r"""(?m)^"?([^\s#"]+)"?[ \t]+"?([^"\r\n]*)""", text)
        kept = _kept(found, dict(lines))
        found.files[".yarnrc"] = "".join(f'"{key}" {_yarn_value(value)}\n' for key, value in kept.items())
    for text in found.texts(found.home / ".yarnrc.yml"):
        theirs = yaml.safe_load(found.expanded(text)) or {}
        found.proxy(theirs.get("httpsProxy"))
        ours = _berry(found, theirs)
        ours["npmScopes"] = {scope: _berry(found, inner) for scope, inner in theirs.get("npmScopes", {}).items()}
        for url, inner in theirs.get("npmRegistries", {}).items():
            _berry(found, inner | {"npmRegistryServer": f"https:{url}" if url.startswith("//") else url})
        if path := theirs.get("httpsCaFilePath"):
            ours["httpsCaFilePath"] = found.local(path, authority=True)
        found.files[".yarnrc.yml"] = yaml.safe_dump(ours)


def _yarn_value(value: str) -> str:
    return value if value in ("true", "false") else json.dumps(value)


def _kept(found: Found, settings: dict[str, str]) -> dict[str, str]:
    found.proxy(settings.get("https-proxy") or settings.get("proxy"))
    kept = {key: found.cleaned(value) for key, value in settings.items() if _PLAIN.fullmatch(key)}
    return kept | ({"cafile": found.local(kept["cafile"], authority=True)} if "cafile" in kept else {})


def _log_in(found: Found, settings: dict[str, str]) -> None:
    """npm keeps a login under its registry's URL, without the scheme."""
    for place in {key.rpartition(":")[0] for key in settings if key.startswith("//")}:
        token, pair, user, password = (
            settings.get(f"{place}:{part}", "") for part in ("_authToken", "_auth", "username", "_password")
        )
        header = f"Bearer {token}" if token else f"Basic {pair}" if pair else ""
        header = header or (user and basic(user, base64.b64decode(f"{password}==").decode()))
        schemes = {url.partition(":")[0] for url in found.urls if url.split("/")[2] == place.split("/")[2]}
        if header and schemes:
            found.log_in(f"{'https' if 'https' in schemes else 'http'}:{place}", header)


def _berry(found: Found, settings: dict[str, Any]) -> dict[str, Any]:
    url, token, pair = (settings.get(key, "") for key in ("npmRegistryServer", "npmAuthToken", "npmAuthIdent"))
    if token or pair:
        by_name = basic(*pair.split(":", 1)) if ":" in pair else f"Basic {pair}"
        found.log_in(url, f"Bearer {token}" if token else by_name)
    return {key: found.cleaned(value) for key, value in settings.items() if key in _BERRY}
