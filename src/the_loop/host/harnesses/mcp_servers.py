"""The user's MCP servers that the config names, and what each needs of the sandbox."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Agent
from the_loop.host.harnesses import HARNESSES, base
from the_loop.host.harnesses.base import Harness, Json
from the_loop.host.sandbox import toolchains
from the_loop.host.sandbox.files import Secrets

# `$NAME`, `${NAME}`, `${NAME:-default}` and `{env:NAME}`: each CLI has some of these.
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::-([^}]*))?\}|\{env:(\w+)\}")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".sh", ".rb", ".php", ".pl")


def chosen(harness: Harness, agent: Agent, environ: Mapping[str, str], secrets: Secrets) -> dict[str, Json]:
    """By name, in the harness's own format. One that only another of the offered harnesses has is left to that."""
    if not agent.mcp_servers:
        return {}
    defined, servers = harness.mcp_servers(environ), {}
    others = [HARNESSES[name] for name in {agent.harness or "claude", *agent.harnesses} - {harness.name}]
    for name in agent.mcp_servers:
        if name in defined:
            servers[name] = _checked(name, defined[name], environ, secrets)
        elif not any(name in other.mcp_servers(environ) for other in others):
            known = f"It has {', '.join(sorted(defined))}." if defined else "It has none."
            raise Refused(
                f"`agent.mcpServers` names {name}, but {harness.name} has no MCP server of that name on this machine. "
                f"{known} Add it to {harness.name}, or take it out of the config."
            )
    return servers


def _checked(name: str, server: Json, environ: Mapping[str, str], secrets: Secrets) -> Json:
    if not (_command(server) or _urls(server)):
        raise Refused(
            f"The MCP server {name} has no one command or URL: perhaps your projects define it differently. "
            "Define it once, for your user."
        )
    text = json.dumps(server)
    if secrets.names & set(variables([server])) or secrets.appear_in((text + _filled(text, environ)).encode()):
        raise Refused(
            f"The MCP server {name} uses one of the-loop's own tokens, which no agent may have. "
            "Give it a token of its own, under another name, or take it out of `agent.mcpServers`."
        )
    home = json.dumps(str(secrets.home))[1:-1]  # In the sandbox, HOME is the item's.
    return base.record(re.sub(r'\$HOME\b|\$\{HOME\}|\{env:HOME\}|(?<=")~(?=/)', lambda _: home, text))


def variables(servers: Iterable[Json]) -> list[str]:
    """Those that the definitions take from the environment."""
    names: list[object] = []
    for server in servers:
        names += [found[1] or found[2] or found[4] for found in _VARIABLE.finditer(json.dumps(server))]
        names += [one.get("name") if isinstance(one, dict) else one for one in server.get("env_vars") or ()]
        names += [server.get("bearer_token_env_var"), *base.section(server, "env_http_headers").values()]
    return [name for name in names if isinstance(name, str)]


def endpoints(servers: Iterable[Json], environ: Mapping[str, str]) -> list[str]:
    return base.urls(_filled(url, environ) for server in servers for url in _urls(server))


def program(server: Json, environ: Mapping[str, str]) -> str | None:
    """Its executable, or None if that is missing. Empty for a remote server."""
    words = _command(server)
    return shutil.which(_located(words[0], server, environ), path=environ.get("PATH")) if words else ""


def files(servers: Iterable[Json], environ: Mapping[str, str], secrets: Secrets) -> list[Path]:
    """Their programs and scripts. Any other argument may be data, which only `agent.readPaths` opens."""
    programs: list[str | None] = []
    for server in servers:
        scripts = (_located(word, server, environ) for word in _command(server)[1:] if word.endswith(_SCRIPTS))
        programs += [program(server, environ), *filter(os.path.isfile, scripts)]
    needed = toolchains.with_libraries({Path(one) for one in programs if one and one[0] == "/"}, secrets.home)
    return [path for path in needed if not secrets.holds(path) and not secrets.is_broad(path)]


def _command(server: Json) -> list[str]:
    command, arguments = server.get("command") or [], server.get("args")
    words = [*(command if isinstance(command, list) else [command]), *(arguments if type(arguments) is list else ())]
    return [str(word) for word in words] if command else []


def _urls(server: Json) -> list[str]:
    return [str(server[key]) for key in ("url", "httpUrl") if server.get(key)]


def _located(word: str, server: Json, environ: Mapping[str, str]) -> str:
    word = _filled(word, environ)
    relative = server.get("cwd") and ("/" in word or word.endswith(_SCRIPTS))
    return str(Path(_filled(str(server["cwd"]), environ), word)) if relative else word


def _filled(text: str, environ: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: environ.get(found[1] or found[2] or found[4], found[3] or ""), text)
