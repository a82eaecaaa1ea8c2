"""The files that make the daemon a service of systemd or launchd."""

import plistlib
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from the_loop import config
from the_loop.cli.setup.files import write_privately
from the_loop.core.model.ports import Refused
from the_loop.core.model.services import SECRET_NAMES
from the_loop.core.model.settings import Settings
from the_loop.host.harnesses import HARNESSES
from the_loop.host.sandbox import toolchains
from the_loop.host.sandbox.packages import reading
from the_loop.notifiers import PHONE_URLS
from the_loop.paths import StateDir

_NAMES = (
    *("PATH", "LANG", "TZ", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
    *SECRET_NAMES,
    *("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
    "GH_CONFIG_DIR",  # For `gh auth token`.
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "TEMPORAL_API_KEY", PHONE_URLS),
    *toolchains.LOCATIONS,
)
_UNIT = """\
[Unit]
Description=the-loop: takes tickets to merged pull requests

[Service]
ExecStart={command}
EnvironmentFile={secrets}
Restart=on-failure
RestartSec=5
# Status 2 is a bad config, which starting again does not mend.
RestartPreventExitStatus=2
# The agents' tmux server is in this unit's control group, and must outlive the daemon.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Written(NamedTuple):
    unit: Path
    secrets: Path
    commands: list[str]


def variables(settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    """What the daemon and its agents take from the shell. A service starts with none of it."""
    beginnings = tuple(beginning for harness in HARNESSES.values() for beginning in harness.variables)
    named = [*settings.agent.pass_env, *reading.variable_names(environ, config.home(environ))]
    for harness in HARNESSES.values():
        with suppress(Refused):  # Broken settings are for `doctor`, and may be those of a CLI that is not in use.
            named += harness.named_variables(environ)
    return {
        name: value
        for name, value in sorted(environ.items())
        if name.upper() in _NAMES or name in named or name.startswith(beginnings)
    }


def systemd(argv: Sequence[str], values: Mapping[str, str], state: StateDir, environ: Mapping[str, str]) -> Written:
    folder = Path(environ.get("XDG_CONFIG_HOME") or config.home(environ) / ".config", "systemd/user")
    unit, secrets = folder / "the-loop.service", state.root / "daemon.env"
    write_privately(secrets, "".join(f"{name}={_quoted(value, '$`')}\n" for name, value in values.items()).encode())
    command = " ".join(map(_quoted, argv)).replace("%", "%%").replace("$", "$$")
    write_privately(unit, _UNIT.format(command=command, secrets=str(secrets).replace("%", "%%")).encode())
    start = ["systemctl --user daemon-reload", "systemctl --user enable --now the-loop"]
    return Written(unit, secrets, [*start, "loginctl enable-linger    # so that it runs while you are logged out"])


def launchd(argv: Sequence[str], values: Mapping[str, str], state: StateDir, environ: Mapping[str, str]) -> Written:
    unit = config.home(environ) / "Library/LaunchAgents/the-loop.plist"
    job = {
        "Label": "the-loop",
        "ProgramArguments": list(argv),
        "EnvironmentVariables": dict(values),
        "StandardErrorPath": str(state.log),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,  # Agents outlive the daemon.
    }
    write_privately(unit, plistlib.dumps(job))
    return Written(unit, unit, [f"launchctl bootstrap gui/$(id -u) {shlex.quote(str(unit))}"])


def _quoted(text: str, also: str = "") -> str:
    return '"' + re.sub(f'([\\\\"{also}])', r"\\\1", text) + '"'
