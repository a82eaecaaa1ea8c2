"""Turns a harness's plan into a confined command line and its environment."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Agent, Settings
from the_loop.core.model.values import Site
from the_loop.host import logins
from the_loop.host.harnesses import HARNESSES
from the_loop.host.harnesses.base import Context, Harness, Plan, pick
from the_loop.host.layout import Layout
from the_loop.host.sandbox.confinement import DAEMONS_OWN, Sandbox

# GitHub is a model provider too, so the user's settings may name its token. The others manage a whole organisation.
_WITHHELD = DAEMONS_OWN | {"ANTHROPIC_ADMIN_KEY", "OPENAI_ADMIN_KEY"}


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


class Invoker(NamedTuple):
    settings: Callable[[], Settings]
    layout: Layout
    sandbox: Sandbox
    environ: Mapping[str, str]

    def context(self, site: Site, model: str, effort: str = "") -> Context:
        layout, item = self.layout, site.item
        checkouts = [layout.checkout(item, checkout.repo.name) for checkout in site.checkouts]
        confined, untrusted = self.settings().agent.sandbox != "none", any(c.untrusted for c in site.checkouts)
        return Context(
            self.environ, layout.home(item), layout.launch(item), checkouts, confined, untrusted, model, effort
        )

    def invocation(
        self, site: Site, harness: Harness, context: Context, plan: Callable[[], Plan], *, critic: bool = False
    ) -> Invocation:
        """Prepare the harness's home. It blocks."""
        command = program(harness, self.settings().agent, self.environ, critic=critic)
        wanted = {*pick(dict(self.environ), *harness.variables), *harness.named_variables(self.environ)} - _WITHHELD
        env = self.sandbox.environment(site, critic=critic)
        env |= {name: value for name, value in self.environ.items() if name in wanted}
        logins.share(harness.logins(self.environ), context.home)
        planned = plan()
        argv = self.sandbox.wrap(site, [*command, *planned.arguments], critic=critic)
        return Invocation(argv, env | planned.env, str(planned.cwd or context.checkouts[0]))
