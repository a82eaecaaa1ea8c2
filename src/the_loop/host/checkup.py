"""What `doctor` says about tmux and the agent CLIs."""

import re
import shutil
import subprocess
from collections.abc import Mapping

from the_loop.core.ports import Refused
from the_loop.core.settings import Settings
from the_loop.host.harnesses import HARNESSES
from the_loop.host.outfit import program
from the_loop.host.tmux import MISSING

Check = tuple[str, bool, str]  # Its name, whether it is in order, and what was found or how to fix it.


def diagnose(settings: Settings, environ: Mapping[str, str]) -> list[Check]:
    agent, checks = settings.agent, [_tmux(environ)]
    roles: list[tuple[str, bool]] = [(name, False) for name in dict.fromkeys([agent.harness, *agent.harnesses]) if name]
    if agent.critic.harness:
        roles.append((agent.critic.harness, True))
    for name, is_critic in roles:
        harness, title = HARNESSES[name], f"{name} (critic)" if is_critic else name
        try:
            found = [(title, True, program(harness, agent, environ, critic=is_critic)[0])]
            if harness.hooks:
                known = harness.logged_in(environ)
                found.append((f"{title} login", known, "found" if known else f"None was found. {harness.log_in}"))
        except Refused as problem:
            found = [(title, False, str(problem))]
        checks += found
    return checks


def _tmux(environ: Mapping[str, str]) -> Check:
    if not (tmux := shutil.which("tmux", path=environ.get("PATH"))):
        return "tmux", False, MISSING
    version = subprocess.run([tmux, "-V"], capture_output=True, text=True, env={}).stdout.strip()
    if (number := re.match(r"tmux (\d+)\.(\d+)", version)) and (int(number[1]), int(number[2])) < (3, 2):
        return "tmux", False, f"{version} is too old. Install version 3.2 or later."
    return "tmux", True, version
