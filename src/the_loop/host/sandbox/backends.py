"""Chooses what enforces the policy on this machine, and says what to do where that does not work."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Settings
from the_loop.host.sandbox import bubblewrap, selftest, srt
from the_loop.host.sandbox.policy import Files, Policy

Confine = Callable[[Policy, Sequence[str]], list[str]]

DO_WITHOUT = (
    "set `agent.sandbox: none`. Without a sandbox, an agent can read and change all that you can, including your keys "
    "and the-loop's own tokens and approvals."
)
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ON_UBUNTU = """\
Ubuntu lets it run only under an AppArmor profile. To install the one that Ubuntu ships:
  sudo apt install bubblewrap apparmor-profiles
  sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""


def chosen(settings: Settings) -> str:
    wanted = settings.agent.sandbox
    return wanted if wanted != "auto" else "srt" if sys.platform == "darwin" else "bubblewrap"


def proven(name: str, environ: Mapping[str, str], files: Files) -> Confine:
    """Raises `Refused` unless it is seen to hold. Doing without is offered only where no sure remedy is known."""
    path, lead = environ.get("PATH", os.defpath), f"Agents are confined by {name}, but"
    if name == "srt":
        if not (program := shutil.which("srt", path=path)):
            raise Refused(f"{lead} it is not installed. With Node.js 20 or later, run `{srt.INSTALL}`.")
        confine: Confine = partial(srt.command, program, path)
        remedy = f"Update it with `{srt.INSTALL}`"
    elif sys.platform != "linux":
        raise Refused(f"{lead} it exists only on Linux. Remove `agent.sandbox` from the config, and srt is used.")
    elif program := shutil.which("bwrap", path=path):
        confine, remedy = partial(bubblewrap.command, program), "Allow unprivileged user namespaces"
    else:
        remedy = "Install the `bubblewrap` package"
        raise Refused(f"{lead} it is not installed. {_advice(remedy)}")
    if said := selftest.failure(confine, files):
        raise Refused(f"{lead} it failed ({said}). {_advice(remedy)}")
    return confine


def _advice(remedy: str) -> str:
    with suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            return _ON_UBUNTU
    return f"{remedy}, or {DO_WITHOUT}"
