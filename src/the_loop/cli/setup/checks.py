"""What `doctor` looks at. `run`, `demo` and `config check` ask for the parts that they need."""

import asyncio
import re
import shutil
import socket
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from the_loop import __version__, config, notifiers
from the_loop.cli.setup import user_setup_report
from the_loop.client import Client
from the_loop.core.commands.people import name_of
from the_loop.core.model import refs
from the_loop.core.model.ports import Refused
from the_loop.core.model.services import HOSTED, SERVICES
from the_loop.core.model.settings import Service, Settings
from the_loop.errors import LoopError
from the_loop.host import invocation
from the_loop.host.layout import Layout
from the_loop.host.sandbox import backends, files
from the_loop.host.sandbox.confinement import Sandbox
from the_loop.paths import StateDir
from the_loop.process import catalog
from the_loop.process.yaml_file import nearest
from the_loop.store.reader import Reader

Status = Literal["ok", "note", "fail"]

_TOOLS = {"git": ("--version", (2, 38)), "tmux": ("-V", (3, 2))}
_PACKAGE_MANAGERS = {
    "brew": "brew install",
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "zypper": "sudo zypper install",
    "apk": "sudo apk add",
}
_SERVICE_SECONDS = 30


class Check(Struct, frozen=True):
    """The detail of a failure says how to fix it."""

    name: str
    status: Status
    detail: str


def everything(path: Path, settings: Settings, environ: Mapping[str, str]) -> Iterator[Check]:
    yield from of_config(path, settings)
    yield from tools(environ)
    yield sandbox(settings, environ)
    yield from agents(settings, environ)
    for name in dict.fromkeys([settings.agent.harness or "claude", *settings.agent.harnesses]):
        yield from (Check(*row) for row in user_setup_report.rows(invocation.harness_named(name), settings, environ))
    yield from _local_repositories(settings)
    yield from asyncio.run(_services(settings, environ))
    yield _notifications(settings, environ)
    yield from _daemon(settings)


def _notifications(settings: Settings, environ: Mapping[str, str]) -> Check:
    ways = [name for name in notifiers.available(environ) if name != "desktop" or settings.service.notify_desktop]
    if environ.get(notifiers.PHONE_URLS) and "phone" not in ways:
        return Check("notifications", "fail", f"{notifiers.PHONE_URLS} is set. Run `uv tool install '.[phone]'`.")
    if ways := [*ways, *["Slack"] * bool(settings.slack)]:
        return Check("notifications", "ok", " and ".join(ways))
    fix = f"Install notify-send on a desktop, or set {notifiers.PHONE_URLS} for a phone."
    return Check("notifications", "note", f"none, and no service tells you of comments under your own name. {fix}")


def require(found: Iterable[Check]) -> None:
    if failures := [check.detail for check in found if check.status == "fail"]:
        raise LoopError("\n".join(failures))


def tools(environ: Mapping[str, str]) -> Iterator[Check]:
    search = environ.get("PATH")
    for name, (option, oldest) in _TOOLS.items():
        needed = f"version {oldest[0]}.{oldest[1]} or later"
        if not (path := shutil.which(name, path=search)):
            ways = (f": `{how} {name}`" for tool, how in _PACKAGE_MANAGERS.items() if shutil.which(tool, path=search))
            yield Check(name, "fail", f"{name} is not installed. Install {needed}{next(ways, '')}.")
            continue
        done = subprocess.run([path, option], env=environ, capture_output=True, text=True, errors="replace")
        found = re.search(r"(\d+)\.(\d+)\S*", done.stdout)
        if done.returncode:
            yield Check(name, "fail", f"{path} does not run ({done.stderr.strip()[:200]}). Install {name} again.")
        elif found and (int(found[1]), int(found[2])) < oldest:
            yield Check(name, "fail", f"{name} {found[0]} is too old. Install {needed}.")
        else:
            yield Check(name, "ok", found[0] if found else done.stdout.strip())


def sandbox(settings: Settings, environ: Mapping[str, str]) -> Check:
    if settings.agent.sandbox == "none":
        return Check("sandbox", "note", "off, so agents can read and change all that you can")
    problem = Sandbox(lambda: settings, Layout(StateDir(settings.state.root).host), environ).problem(settings)
    return Check("sandbox", "fail" if problem else "ok", problem or backends.chosen(settings))


def agents(settings: Settings, environ: Mapping[str, str]) -> Iterator[Check]:
    agent, critic = settings.agent, settings.agent.critic
    for name in dict.fromkeys([agent.harness or "claude", *agent.harnesses]):
        yield _agent("agent", name, settings, environ)
    if critic.harness or critic.command:
        yield _agent("critic", critic.harness or "command", settings, environ)


def _agent(role: str, name: str, settings: Settings, environ: Mapping[str, str]) -> Check:
    harness, title = invocation.harness_named(name), f"{role} {name}"
    try:
        path = invocation.program(harness, settings.agent, environ, critic=role == "critic")[0]
        if harness.hooks and not harness.logged_in(environ):
            return Check(title, "fail", f"No login was found for {name}. {harness.log_in}")
        if role == "agent":
            invocation.check_hooks(harness, environ)
        if closed := [path for path in harness.cloud_files(environ) if _is_hidden(path, settings, environ)]:
            return Check(title, "note", f"{name} may need {closed[0]}, which is hidden. Add it to agent.readPaths.")
    except Refused as error:
        none = not any(shutil.which(one, path=environ.get("PATH")) for one in config.HARNESSES)
        if none and harness.hooks and not settings.agent.command:
            looked = f"No coding agent is on PATH ({', '.join(config.HARNESSES)})."
            return Check(role, "fail", f"{looked} You need one, such as {name}. {harness.install}.")
        return Check(title, "fail", str(error))
    return Check(title, "ok", f"{path}, with a login" if harness.hooks else path)


def _is_hidden(path: Path, settings: Settings, environ: Mapping[str, str]) -> bool:
    agent = settings.agent
    opened = files.expand(Path(environ.get("HOME", "")), [*agent.read_paths, *agent.write_paths])
    named = any(one.is_relative_to(path) or path.parent == one != Path(environ.get("HOME", "")) for one in opened)
    return agent.sandbox != "none" and path.exists() and not named


def of_config(path: Path, settings: Settings) -> Iterator[Check]:
    """What a config can get wrong though each of its keys is valid."""
    if path.exists():
        yield Check("config", "ok", str(path))
    else:
        yield Check("config", "note", "none, which is enough for local tickets; `the-loop init` writes one for a forge")
    logins = [name_of(person, settings.people()) for person in settings.people()]
    if logins:
        yield Check("people", "ok", ", ".join(logins))
        for service in settings.services():
            if not any(service in person.accounts() or person.slack for person in settings.people()):
                fix = f"Add `{{{service}: LOGIN}}` to routing.authorizedUsers."
                yield Check("people", "fail", f"Nobody may command or approve on {SERVICES[service].title}. {fix}")
    elif settings.projects() or settings.slack:
        yield Check("people", "fail", "Nobody may command or approve. Add your login to routing.authorizedUsers.")
    graphs = [catalog.load(name) for name in catalog.names()]
    for file in settings.graphs:
        try:
            graphs.append(catalog.read(config.read_text(Path(file)), file))
            yield Check(f"graph {graphs[-1].name}", "ok", file)
        except LoopError as error:
            yield Check("graph", "fail", str(error))
    wanted = {name.lower() for entry in settings.all_repositories() for name in (entry.do_graph, entry.start_graph)}
    elsewhere = sorted(wanted - {graph.name for graph in graphs})
    for name in elsewhere:
        yield Check(f"graph {name}", "note", "neither built in nor in `graphs`, so the repository must define it")
    gates = sorted({node.id for graph in graphs for node in graph.nodes if node.kind == "gate"})
    known = {login.lower() for login in logins}
    for gate, rule in settings.routing.gates.items():
        title, approvers = f"gate {gate}", {login.lower().removeprefix("@") for login in rule.approvers}
        if strangers := ", ".join(sorted(approvers - known)):
            yield Check(title, "fail", f"{strangers} cannot approve. Add them to routing.authorizedUsers.")
        elif rule.required > max(1, len(approvers or known)):
            yield Check(title, "fail", f"It needs {rule.required} approvals, from too few people. Add approvers.")
        elif gate not in gates:
            detail = "No built-in or configured graph has this gate, so it applies only if a repository's own does."
            yield Check(title, "note", f"{detail} {nearest(gate, gates)}")
        else:
            yield Check(title, "ok", f"{rule.required} of {', '.join(rule.approvers or logins)}")


def _local_repositories(settings: Settings) -> Iterator[Check]:
    for entry in settings.all_repositories():
        if entry.name.startswith("/") and not Path(entry.name, ".git").exists():
            yield Check("repository", "fail", f"{entry.name} is not a git repository. Correct `repositories`.")


async def _services(settings: Settings, environ: Mapping[str, str]) -> list[Check]:
    asked = {}
    for kind in HOSTED:
        if kind.name in settings.services() or (settings.url_of(kind.name) and settings.webhook(kind.name).enabled):
            from the_loop.integrations.diagnose import diagnose

            rows = diagnose(kind.name, settings, environ)
            asked[kind.title] = asyncio.create_task(asyncio.wait_for(rows, _SERVICE_SECONDS))
    if settings.slack:
        from the_loop.integrations.slack.diagnose import diagnose as of_slack

        asked["Slack"] = asyncio.create_task(asyncio.wait_for(of_slack(settings, environ), _SERVICE_SECONDS))
    if settings.fleet:
        from the_loop.daemon.foreground import fleet_extra

        with fleet_extra():
            from the_loop.fleet.diagnose import diagnose as of_fleet

        asked["Temporal"] = asyncio.create_task(asyncio.wait_for(of_fleet(settings, environ), _SERVICE_SECONDS))
    found = []
    for service, answer in asked.items():
        try:
            found += [Check(name, "ok" if holds else "fail", detail) for name, holds, detail in await answer]
        except TimeoutError:
            found.append(Check(service, "fail", f"No answer in {_SERVICE_SECONDS} seconds. Check the network."))
    return found


def _daemon(settings: Settings) -> Iterator[Check]:
    state = StateDir(settings.state.root)
    pid = state.daemon_pid()
    try:
        problems = (reader := Reader.open(state.database)).problems()
        unsaved = [card for card in reader.cards_for_people() if card.ended_at is not None]
        version = Client.for_state(state).health().version if pid else ""
    except LoopError as error:
        yield Check("daemon", "fail", str(error))
        return
    if full := problems.pop("disk", ""):
        yield Check("disk", "fail", full)
    for card in unsaved:
        yield Check(refs.short(card.ref), "fail", f"It has ended, and {card.reason} Then: `{card.next_command}`.")
    if not pid:
        yield Check("daemon", "note", "not running; `the-loop daemon start` starts it")
        ports = {"service.port": ("127.0.0.1", settings.service.port)} if settings.service != Service() else {}
        hooks = {f"webhooks.{kind.webhook}Webhook.port": settings.webhook(kind.name) for kind in HOSTED}
        ports |= {key: (hook.host, hook.port) for key, hook in hooks.items() if hook.enabled}
        for key, (host, port) in ports.items():
            try:
                socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
            except OSError:
                yield Check(key, "fail", f"{host}:{port} is taken or not open to you. Free it, or change {key}.")
    elif version != __version__:
        yield Check("daemon", "fail", f"It runs {version}, and this is {__version__}. Stop it and start it again.")
    else:
        yield Check("daemon", "ok", f"running (pid {pid})")
    yield from (Check(f"daemon's {part}", "fail", problem) for part, problem in problems.items() if pid)
