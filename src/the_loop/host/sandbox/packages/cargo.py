"""cargo, and Go, which has only variables."""

import re
import tomllib
from typing import Any

from the_loop.host.sandbox.packages.found import Found
from the_loop.host.toml import document

SETTINGS = ".cargo/config.toml"
VARIABLES = re.compile(r"CARGO_REGISTRIES_\w+_INDEX|CARGO_REGISTRY_DEFAULT|GO(?:PROXY|PRIVATE|NOPROXY|NOSUMDB|SUMDB)")
_STAND_IN = "added-by-the-loop"  # Without some token, cargo does not ask a registry that wants one.


def cargo(found: Found) -> None:
    environ, folder = found.environ, found.folder("CARGO_HOME", ".cargo")
    theirs = tomllib.loads(next(iter(found.texts(folder / "config", folder / "config.toml")), ""))
    saved = tomllib.loads(next(iter(found.texts(folder / "credentials", folder / "credentials.toml")), ""))
    found.variables |= {name: found.cleaned(value) for name, value in environ.items() if VARIABLES.fullmatch(name)}
    http = theirs.get("http", {})
    found.proxy(environ.get("CARGO_HTTP_PROXY") or http.get("proxy"))
    ours: dict[str, Any] = {"source": found.cleaned(theirs.get("source", {})), "registries": {}}
    ours["registry"] = {key: value for key, value in theirs.get("registry", {}).items() if key == "default"}
    if authority := environ.get("CARGO_HTTP_CAINFO") or http.get("cainfo"):
        ours["http"] = {"cainfo": found.local(authority, authority=True)}
    named = (re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", name) for name in environ)
    registries = {name[1].lower().replace("_", "-"): {} for name in named if name} | theirs.get("registries", {})
    for name, registry in registries.items():
        stem = f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}"
        if index := found.cleaned(environ.get(f"{stem}_INDEX") or registry.get("index")):
            ours["registries"][name] = {"index": index}
            kept = saved.get("registries", {}).get(name, registry)
            if token := environ.get(f"{stem}_TOKEN") or kept.get("token"):
                found.log_in(index, token)
                ours["registries"][name] |= {"token": _STAND_IN, "credential-provider": "cargo:token"}
    found.files[SETTINGS] = document({key: value for key, value in ours.items() if value})
