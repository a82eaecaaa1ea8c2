"""Turns the settings and an item into a policy, an environment and a confined command line."""

import asyncio
import copy
import hashlib
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from the_loop.core.model import hosts
from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Site
from the_loop.gitcli import identity
from the_loop.host import leftovers
from the_loop.host.layout import Layout
from the_loop.host.sandbox import backends, files, network, system_limits, toolchains
from the_loop.host.sandbox.ceilings import Ceilings
from the_loop.host.sandbox.homes import Home
from the_loop.host.sandbox.packages import reading
from the_loop.host.sandbox.packages.found import Found
from the_loop.host.sandbox.policy import PROXY_URL, TMPDIR, Files, Policy, Reach

if TYPE_CHECKING:
    from the_loop.host.sandbox.authority import Trust

_INHERITED = ("USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM", *toolchains.LOCATIONS)
_PROXY_NAMES = frozenset((*network.PROXY_NAMES, *map(str.lower, network.PROXY_NAMES)))
# These would otherwise keep an environment outside the checkout, under a name that is made from its path.
_IN_PROJECT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}
_SURVEY_SECONDS = 60


class _Survey:
    """What is the same for every item. Finding it takes hundreds of system calls, so it is kept for a while."""

    def __init__(self, settings: Settings, layout: Layout, environ: Mapping[str, str], home: Path) -> None:
        self.settings, self.until = settings, time.monotonic() + _SURVEY_SECONDS
        self._layout, self._environ, self._home = layout, environ, home

    @cached_property
    def packages(self) -> Found:
        return reading.read(self._environ, self._home)

    @cached_property
    def files_for_git(self) -> Files:
        return files.shared(self.settings, self._environ, self._home)

    @cached_property
    def files(self) -> Files:
        return files.for_programs(self.files_for_git, [*self.packages.paths, *self.packages.authorities])

    @cached_property
    def trust(self) -> "Trust | None":
        secured = [host for url in self.packages.logins if url.startswith("https") and (host := hosts.parse(url))]
        if not secured:
            return None
        from the_loop.host.sandbox import authority

        named = map(Path, filter(None, map(self._environ.get, toolchains.AUTHORITIES)))
        return authority.trust(self._layout.root, secured, [*named, *self.packages.authorities])


class Sandbox:
    def __init__(self, settings: Callable[[], Settings], layout: Layout, environ: Mapping[str, str]) -> None:
        self.settings, self._layout, self._environ = settings, layout, environ
        self._home = Path(environ.get("HOME") or Path.home())
        self.network = network.Network(settings, layout)
        self.ceilings = Ceilings(settings, environ)
        self._proven: dict[str, backends.Confine] = {}
        self._surveyed: _Survey | None = None

    def at(self, layout: Layout) -> "Sandbox":
        """For a copy of an item, which has folders of its own and the item's network rules."""
        self._survey()
        other = copy.copy(self)
        other._layout = layout
        return other

    def problem(self, settings: Settings) -> str | None:
        """Why agents cannot be confined here, if they are to be."""
        name = backends.chosen(settings)
        try:
            if name != "none" and name not in self._proven:
                self._proven[name] = backends.proven(name, self._environ, self._survey(settings).files_for_git)
        except Refused as error:
            return str(error)
        return None

    async def end_strays(self, variable: str, value: Path) -> bool:
        """Kill what a program with this variable left running, and say if there was any. bubblewrap leaves none."""
        if backends.chosen(self.settings()) == "bubblewrap":
            return False
        return await asyncio.to_thread(leftovers.end_processes, variable, value)

    def has_proxy(self, site: Site) -> bool:
        """srt has no open network, so there the proxy lets everything through."""
        name = backends.chosen(self.settings())
        return name == "srt" or (name != "none" and not self.network.is_open(site))

    def daemon_variables(self, site: Site, url: str) -> dict[str, str]:
        """How an agent finds the daemon. A proxy follows it to a new address by itself."""
        if not self.has_proxy(site):
            return {"THE_LOOP_URL": url, "THE_LOOP_URL_FILE": str(self._layout.launch(site.item) / "url")}
        same = backends.chosen(self.settings()) == "bubblewrap" and network.daemon_port(url)
        return {"THE_LOOP_URL": url if same else PROXY_URL}

    def environment(self, site: Site, *, critic: bool = False) -> dict[str, str]:
        """The whole environment of the item's programs. Makes the folders that it names."""
        agent, packages = self.settings().agent, self._survey().packages
        self._make_folders(site)
        env = {"LANG": "C.UTF-8", **_IN_PROJECT, **packages.variables}
        if site.checkouts:
            env |= identity(self._environ, site.checkouts[0].repo.url)
        wanted = {*_INHERITED, *agent.pass_env, *_PROXY_NAMES} - files.DAEMONS_OWN
        if agent.sandbox == "none":
            wanted |= packages.variables.keys()
            env |= {"HOME": str(self._home), "TMPDIR": str(self._short_tmp(site))}
        else:
            wanted -= _PROXY_NAMES if self.has_proxy(site) else set()
            env |= {"HOME": str(self._layout.home(site.item, critic=critic)), "TMPDIR": TMPDIR}
            if backends.chosen(self.settings()) == "srt":  # It mounts nothing, and /tmp cannot be written.
                env |= dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), str(self._short_tmp(site)))
        env |= {name: value for name, value in self._environ.items() if name in wanted or name.startswith("LC_")}
        if agent.sandbox != "none":
            env |= self._home_of(site, critic).variables(env) | (network.VARIABLES if self.has_proxy(site) else {})
        env |= self._repositories_variables(site)
        env["PATH"] = f"{self._layout.bin}{os.pathsep}{self._environ.get('PATH', os.defpath)}"
        return env | {"THE_LOOP_WORK_ITEM": site.item, "THE_LOOP_FILES": str(self._layout.files(site.item))}

    def _repositories_variables(self, site: Site) -> dict[str, str]:
        """A fork's code gets none of the config's, which may be secret."""
        short_id = f"loop_{hashlib.sha256(os.fsencode(f'{self._layout.root} {site.item}')).hexdigest()[:10]}"
        entries = (self.settings().repository(one.repo.name) for one in reversed(site.checkouts) if not one.untrusted)
        given = {name: str(value) for entry in entries for name, value in entry.env.items()}
        named = re.compile(r"\$(?:THE_LOOP_ITEM_ID\b|\{THE_LOOP_ITEM_ID\})")
        return {name: named.sub(short_id, value) for name, value in given.items()} | {"THE_LOOP_ITEM_ID": short_id}

    def wrap(
        self,
        site: Site,
        argv: Sequence[str],
        *,
        writable: Sequence[Path] = (),
        readable: Sequence[Path] = (),
        critic: bool = False,
        offline: bool = False,
        reach: Reach | None = None,
    ) -> list[str]:
        """The command line that runs `argv` confined, in the directory that it is started in.

        A critic works in a copy, and has a home beside that copy's own. Only a harness has a `reach`.
        `offline` is for the daemon's own git and the like, and starts quickest.
        """
        settings, layout, item = self.settings(), self._layout, site.item
        if settings.agent.sandbox == "none":
            return list(argv)
        if problem := self.problem(settings):
            raise Refused(problem)
        self._make_folders(site)
        survey, home = self._survey(), self._home_of(site, critic)
        opened = files.expand(self._home, [*settings.agent.read_paths, *settings.agent.write_paths])
        home.link(self._home, [*files.expand(self._home, toolchains.MANAGED), *opened])
        shown = (survey.files_for_git if offline else survey.files).copy()
        shown.set([layout.root, layout.tmux_socket.parent], "hidden")
        shown.set([layout.bin, layout.launch(item), layout.files(item), layout.checkouts(item), *readable], "read")
        homes = {layout.home(item), layout.home(item, critic=critic)}
        shown.set([*homes, layout.scratch(item), layout.signals(item), *writable], "write")
        for checkout in site.checkouts:
            shown.set([layout.borrowed(item, checkout.repo.name)], "read")
            shown.set([layout.checkout(item, checkout.repo.name)], "write")
        if (backend := backends.chosen(settings)) == "srt":
            shown.set([self._short_tmp(site)], "write")
        confine, policy = self._proven[backend], partial(Policy, shown, layout.tmp(item))
        if offline:
            return confine(policy(None), argv)
        argv = system_limits.limited(argv, settings.budgets)
        home.write_settings(survey.packages, opened)
        if not self.has_proxy(site):
            return confine(policy("open"), argv)
        role = "commands" if reach is None else "critic" if critic else "agent"
        certificate = survey.trust.certificate if survey.trust else b""
        gate = self.network.gate(site, role, reach or Reach(), survey.packages, self._environ, certificate)
        return confine(policy(gate), argv)

    def _survey(self, settings: Settings | None = None) -> _Survey:
        settings, last = settings or self.settings(), self._surveyed
        if not last or last.until < time.monotonic() or last.settings != settings:
            last = self._surveyed = _Survey(settings, self._layout, self._environ, self._home)
        return last

    def _home_of(self, site: Site, critic: bool) -> Home:
        home, survey = self._layout.home(site.item, critic=critic), self._survey()
        caches = home if critic else self._layout.scratch(site.item)
        if self.has_proxy(site):
            return Home(home, caches, PROXY_URL, survey.trust, port_varies=backends.chosen(survey.settings) == "srt")
        return Home(home, caches, network.company_proxies(self._environ, survey.packages).get("https", ""), None)

    def _short_tmp(self, site: Site) -> Path:
        with suppress(FileExistsError):
            (link := self._layout.short_tmp(site.item)).symlink_to(self._layout.tmp(site.item))
        return link

    def _make_folders(self, site: Site) -> None:
        layout = self._layout
        for folder in (layout.home, layout.scratch, layout.tmp, layout.signals, layout.launch, layout.files):
            folder(site.item).mkdir(parents=True, exist_ok=True, mode=0o700)
        link = layout.bin / "the-loop"
        if not link.is_symlink() or link.readlink() != toolchains.THE_LOOP:
            layout.bin.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            with suppress(FileExistsError):  # Another thread got there first.
                link.symlink_to(toolchains.THE_LOOP)
