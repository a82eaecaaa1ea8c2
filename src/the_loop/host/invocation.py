"""Turns a harness's plan into a confined command line and its environment."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Agent, Settings
from the_loop.core.model.values import Site
from the_loop.host import agents_git
from the_loop.host.harnesses import HARNESSES, base, mcp_servers
from the_loop.host.harnesses.base import Context, Harness, Plan, pick
from the_loop.host.harnesses.keys import KeyGuard
from the_loop.host.harnesses.user_setup import UserSetup
from the_loop.host.layout import Layout
from the_loop.host.logins import Loan, Loans
from the_loop.host.sandbox.confinement import Sandbox
from the_loop.host.sandbox.files import DAEMONS_OWN, Secrets
from the_loop.host.sandbox.policy import Reach

# GitHub is a model provider too, so the user's settings may name its token. The others manage a whole organisation.
_WITHHELD = DAEMONS_OWN | {"ANTHROPIC_ADMIN_KEY", "OPENAI_ADMIN_KEY"}
# What a CLI needs, outside any sandbox, to find the user's login and renew it.
_FOR_RENEWAL = (
    *("HOME", "PATH", "USER", "LOGNAME", "LANG", "TMPDIR", "XDG_", "SSL_CERT_DIR", *base.PROXIES, *base.CERTIFICATES),
    *("CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_CONFIG"),
)


class Invocation(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    cwd: str


def harness_named(name: str) -> Harness:
    if name not in HARNESSES:
        raise Refused(f"There is no harness called {name}. Use one of {', '.join(HARNESSES)}.")
    return HARNESSES[name]


def program(harness: Harness, agent: Agent, environ: Mapping[str, str], *, critic: bool = False) -> list[str]:
    """The harness's executable, as an absolute path, and the arguments that the operator gave it."""
    command = agent.command if harness.name == agent.harness else ()
    if critic and (harness.name == "command" or harness.name == agent.critic.harness):
        command = agent.critic.command or (command if harness.hooks else ())
    key = "agent.critic.command" if critic else "agent.command"
    if not command and not harness.hooks:
        raise Refused(f"The `command` harness has no program to run. Set `{key}`.")
    first, *rest = command or [harness.name]
    if first.startswith("~/"):
        first = environ.get("HOME", "") + first[1:]
    if not (found := shutil.which(first, path=environ.get("PATH"))):
        fix = f"Correct `{key}`" if command else harness.install
        raise Refused(f"`{first}` is not an executable on the daemon's PATH. {fix}, then try again.")
    return [str(Path(found).absolute()), *rest]


def check_hooks(harness: Harness, environ: Mapping[str, str]) -> None:
    if setting := harness.silenced_by(environ):
        raise Refused(
            f"Your organisation has set {setting}, which turns off the hooks through which the-loop follows "
            f"{harness.name}. Ask its administrator to allow hooks on this machine, or choose another `agent.harness`."
        )


class Invoker(NamedTuple):
    settings: Callable[[], Settings]
    layout: Layout
    sandbox: Sandbox
    environ: Mapping[str, str]

    @property
    def loans(self) -> Loans:
        return Loans(self.layout.logins)

    def loan(self, harness: Harness, home: Path, model: str, *, critic: bool = False) -> Loan | None:
        """None if the user has no stored login that the harness would use."""
        login = harness.login(self.environ, model)
        if not login or not (login.keychain or Path(login.store).exists()):
            return None
        env = pick(dict(self.environ), *_FOR_RENEWAL, *harness.variables, *self.settings().agent.pass_env)
        env = {name: value for name, value in env.items() if name not in {*harness.keys, *_WITHHELD}}
        command = program(harness, self.settings().agent, self.environ, critic=critic)
        return Loan(harness.name, login, command, env, str(home))

    def context(self, site: Site, harness: Harness, model: str, effort: str = "", *, critic: bool = False) -> Context:
        """MCP servers may hold keys, so a fork's code and a critic get none."""
        layout, item = self.layout, site.item
        checkouts = [layout.checkout(item, checkout.repo.name) for checkout in site.checkouts]
        confined, untrusted = self.settings().agent.sandbox != "none", any(c.untrusted for c in site.checkouts)
        # A key that the user passes in by name is wanted inside, perhaps by their tests.
        wanted = {*harness.keys, *harness.named_variables(self.environ)} & {*self.settings().agent.pass_env}
        guard = KeyGuard() if self.sandbox.has_proxy(site) and not wanted else None
        home, launch = layout.home(item), layout.launch(item)
        context = Context(self.environ, home, launch, checkouts, confined, untrusted, model, effort, guard)
        context = replace(context, readable=(layout.files(item),))
        if critic or untrusted or not self.settings().agent.mcp_servers:
            return context
        servers = mcp_servers.chosen(harness, self.settings().agent, self.environ, self._secrets())
        return replace(context, servers=servers, variables=tuple(self.sandbox.environment(site)))

    def _secrets(self) -> Secrets:
        return Secrets(self.settings(), self.environ)

    def invocation(
        self, site: Site, harness: Harness, context: Context, plan: Callable[[], Plan], *, critic: bool = False
    ) -> Invocation:
        """Prepare the harness's home. It blocks."""
        command = program(harness, self.settings().agent, self.environ, critic=critic)
        wanted = {*pick(dict(self.environ), *harness.variables), *harness.named_variables(self.environ)} - _WITHHELD
        env = self.sandbox.environment(site, critic=critic)
        if not critic:
            check_hooks(harness, self.environ)
            env["PATH"] = agents_git.install(context.launch, env["PATH"])
        if loan := self.loan(harness, context.home, context.model, critic=critic):
            self.loans.begin(loan)
        secrets, servers = self._secrets(), context.servers.values()
        parts = [part for part in harness.setup(self.environ) if not critic or part.kind in ("instructions", "rules")]
        UserSetup(parts, secrets).install(context.home)
        wanted |= set(mcp_servers.variables(servers)) - env.keys() - _WITHHELD
        planned = plan()
        own = {name: value for name, value in self.environ.items() if name in wanted} | planned.env
        for name in filter(own.get, base.CERTIFICATES):  # The sandbox shows only those that all tools read.
            context.write(f".certificates/{name}", base.user_text(Path(own[name])))
            own[name] = str(context.home / ".certificates" / name)
        if self.sandbox.has_proxy(site):  # It is that proxy which goes through the company's.
            own = {name: value for name, value in own.items() if name not in base.PROXIES}
        reach = Reach(
            hosts=tuple(harness.endpoints(self.environ)),
            own=(*harness.own_endpoints(self.environ), *mcp_servers.endpoints(servers, self.environ)),
            relays=tuple(context.guard.relays if context.guard else ()),
            quiet=harness.unneeded_hosts,
            variables=harness.network(self.environ),
        )
        readable = [*map(Path, harness.system_files), *mcp_servers.files(servers, self.environ, secrets)]
        readable += context.readable
        argv = self.sandbox.wrap(site, [*command, *planned.arguments], readable=readable, critic=critic, reach=reach)
        return Invocation(argv, env | own, str(planned.cwd or context.checkouts[0]))
