"""What `doctor` says of the user's own set-up for an agent CLI: what agents get, and what stays behind."""

from collections.abc import Iterator, Mapping
from typing import Literal

from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Settings
from the_loop.host.harnesses import mcp_servers
from the_loop.host.harnesses.base import Harness
from the_loop.host.harnesses.user_setup import UserSetup
from the_loop.host.sandbox.files import Secrets

Row = tuple[str, Literal["ok", "note", "fail"], str]
_SHOWN = 10
_SINGULAR = {"instructions": "instruction file"}


def rows(harness: Harness, settings: Settings, environ: Mapping[str, str]) -> Iterator[Row]:
    secrets, name = Secrets(settings, environ), harness.name
    try:
        setup = UserSetup(harness.setup(environ), secrets)
        left = harness.left_behind(environ)
        unnamed = sorted(harness.mcp_servers(environ).keys() - set(settings.agent.mcp_servers))
    except Refused:
        return  # The agent's own row names the file that cannot be read.
    counted = [f"{n} {_SINGULAR.get(kind, kind[:-1])}{'s' * (n > 1)}" for kind, n in setup.counts.items() if n]
    if counted:
        yield f"{name} set-up", "ok", f"agents get a copy of {', '.join(counted)}"
    yield from _servers(harness, settings, environ, secrets)
    if unnamed:
        left.append(f"MCP servers {', '.join(unnamed)} (name them in agent.mcpServers to bring them)")
    files = [f"{str(path).replace(f'{secrets.home}/', '~/', 1)} ({why})" for path, why in setup.left.items()]
    left += files[:_SHOWN] + [f"{len(files) - _SHOWN} more files"] * (len(files) > _SHOWN)
    if left:
        yield f"{name} set-up", "note", f"left behind: {'; '.join(left)}"


def _servers(harness: Harness, settings: Settings, environ: Mapping[str, str], secrets: Secrets) -> Iterator[Row]:
    try:
        servers = mcp_servers.chosen(harness, settings.agent, environ, secrets)
    except Refused as error:
        yield f"{harness.name} MCP", "fail", str(error)
        return
    for name, server in servers.items():
        title, program = f"{harness.name} MCP {name}", mcp_servers.program(server, environ)
        if program is None:
            yield title, "fail", "Its program was not found. Install it, or correct the server's command."
        elif unset := sorted(set(mcp_servers.variables([server])) - environ.keys()):
            yield title, "note", f"it reads {', '.join(unset)}, which the daemon's environment may need"
        else:
            yield title, "ok", f"runs {program}" if program else "remote; a login made in a browser stays behind"
