"""`the-loop init`."""

import asyncio
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

from the_loop import config
from the_loop.cli.commands import doctor
from the_loop.cli.context import Context, pass_context
from the_loop.cli.setup import adding, checks, consent, discovery, gitea_origin, gitlab_origin
from the_loop.cli.setup.files import write_privately
from the_loop.cli.terminal.screen import Screen
from the_loop.core.model import refs
from the_loop.core.model.services import SERVICES
from the_loop.core.model.settings import Agent, GitHub, Settings
from the_loop.errors import LoopError, UsageError
from the_loop.host import project
from the_loop.integrations import diagnose
from the_loop.process.yaml_file import parse

_LOGIN_SECONDS = 20


class Server(NamedTuple):
    service: str
    key: str
    url: str

    @property
    def section(self) -> str:
        return f"{self.service}:\n  {self.key}: {_scalar(self.url)}"


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Ask nothing.")
@click.option("--force", is_flag=True, help="Replace a config that exists. The old one is kept beside it.")
@click.option("--repository", default="", metavar="OWNER/REPO", help="Else this checkout's origin.")
@click.option("--user", default="", metavar="LOGIN", help="Who may command and approve; else the token's owner.")
@click.option("--api-url", default="", envvar="GITHUB_API_URL", metavar="URL", help="For an Enterprise Server.")
@click.option("--gitea-url", default="", metavar="URL", help="For a repository on Gitea or Forgejo.")
@click.option("--gitlab-url", default="", metavar="URL", help="For a project on a self-managed GitLab.")
@pass_context
def init(
    context: Context, yes: bool, force: bool, repository: str, user: str, api_url: str, gitea_url: str, gitlab_url: str
) -> None:
    """Put this checkout's repository in the config, asking only what cannot be found, and run `doctor`."""
    environ, screen = context.environ, Screen()
    screen.interactive &= not yes
    named = context.config_option or environ.get("THE_LOOP_CONFIG")
    path = Path(named).expanduser().absolute() if named else context.config_path
    waived = _is_only_consent(path)
    checks.require(check for check in checks.tools(environ) if check.name == "git")

    root, chosen = discovery.top_level(), bool(repository)
    if not (force or gitea_url or gitlab_url):
        known = _configured_server(path, repository or discovery.remote_url(), environ)
        gitea_url, gitlab_url = known.get("gitea", ""), known.get("gitlab", "")
    if gitlab := None if gitea_url else gitlab_origin.find(screen, repository, gitlab_url, environ):
        repository, server = refs.project("gitlab", gitlab.name), Server("gitlab", "url", gitlab.url)
    elif gitea := gitea_origin.find(screen, repository, gitea_url, environ):
        repository, server = refs.project("gitea", gitea.name), Server("gitea", "url", gitea.url)
    else:
        repository, server = _on_github(screen, repository, api_url, environ, in_checkout=bool(root))
    remote = discovery.remote_url()
    origin = gitlab_origin.located(remote, gitlab.url) if gitlab else gitea_origin.located(remote)
    here = not chosen or (origin is not None and origin.name.lower() == refs.path_of(repository).lower())
    if not (repository or root):
        raise UsageError("This is not a git checkout. Run `init` in one, or add `--repository owner/repo`.")
    adds = None if force or waived else _with_room(path, repository or str(root), server, environ)
    if path.exists() and not (force or waived or adds or (screen.interactive and screen.confirm(f"Replace {path}?"))):
        raise LoopError(f"{path} exists, and was left alone. Edit it, or replace it with `the-loop init --force`.")
    if repository and not (user or (adds and _has_person(adds, server))):
        user = _token_owner(server, environ) or _ask(screen, f"Your {SERVICES[server.service].title} login?")
    setup, test = project.commands(root)[:2] if root and here else ("", "")
    test = test or _ask(screen, "Which command runs the tests (Enter for none)?")

    entry = {"name": repository or str(root), "setupCommand": setup, "testCommand": test}
    text = _added(config.read_text(path), adds, entry, user, server) if adds else _written(entry, user, server, environ)
    if text is None:
        raise LoopError(f"{path} could not be edited safely. Add {entry['name']} to its `repositories` yourself.")
    settings = _checked(_written(entry, user, server, environ), environ)
    if screen.interactive and not (waived or adds):
        with suppress(LoopError):  # Doctor says what is left to do.
            waived = consent.waived(screen, settings, environ, "Run agents without a sandbox?")
    text = consent.without_sandbox(text, path) if waived else text
    if path.exists():
        spare = next(one for n in itertools.count(1) if not (one := path.with_name(f"{path.name}.{n}")).exists())
        spare.touch(mode=0o600)
        shutil.copyfile(path, spare)
        screen.say(f"The earlier config is kept as {spare}.")
    write_privately(path, text.encode())
    screen.say(f"Wrote **{path}**\n")
    screen.verbatim(text, "    ")
    screen.say()
    doctor.examine(path, environ)
    start = "restart" if context.daemon_pid() else "start"  # One that runs has an older shell's tokens.
    hosted = f"`the-loop daemon {start}`, then comment `the-loop do` on an issue of {repository}."
    screen.say(f"Next: {hosted}" if repository else 'Next: `the-loop run "a task"`.')


def _on_github(
    screen: Screen, repository: str, api_url: str, environ: Mapping[str, str], in_checkout: bool
) -> tuple[str, Server]:
    """No repository means local tickets only."""
    if not repository and (remote := discovery.remote()):
        api_url = api_url or _api_of(screen, remote.host, environ)
        repository = remote.name if api_url else ""
    instead = ", or Enter for local tickets only" if in_checkout else ""
    repository = repository or _ask(screen, f"Which GitHub repository (owner/repo{instead})?")
    if pasted := discovery.parse_remote(repository.removeprefix("github:")):  # A URL also says which server is meant.
        if not (api_url := api_url or _api_of(screen, pasted.host, environ)):
            raise UsageError("Nothing was written.")
        repository = pasted.name
    return repository, Server("github", "apiUrl", api_url.rstrip("/") or GitHub().api_url)


def _configured_server(path: Path, repository: str, environ: Mapping[str, str]) -> dict[str, str]:
    """By its service, the URL of the config's server that a repository's name or remote is on."""
    with suppress(UsageError):
        settings, remote = config.load(path, environ), gitlab_origin.located(repository)
        if remote and (page := refs.on_site(f"{remote.url}/{remote.name}", settings.sites())):
            return {page[0].name: settings.url_of(page[0].name)}
        if (service := repository.lower().partition(":")[0]) in ("gitea", "gitlab") and "://" not in repository:
            return {service: settings.url_of(service)}
    return {}


def _with_room(path: Path, name: str, server: Server, environ: Mapping[str, str]) -> Settings | None:
    """The config, if it lacks the repository and can take it.

    Where approvals are counted, a person's new account must join their entry, and only they know which that is.
    """
    with suppress(UsageError):
        if not path.exists():
            return None
        settings = config.load(path, environ)
        is_new = all(entry.name.lower() != name.lower() for entry in settings.all_repositories())
        is_counted = any(rule.required > 1 for rule in settings.routing.gates.values())
        fits = settings.url_of(server.service) == server.url or not settings.projects(server.service)
        if is_new and (name.startswith("/") or (fits and (_has_person(settings, server) or not is_counted))):
            return settings
    return None


def _has_person(settings: Settings, server: Server) -> bool:
    return any(server.service in person.accounts() for person in settings.people())


def _added(text: str, settings: Settings, entry: Mapping[str, str], user: str, server: Server) -> str | None:
    """A repository on another service brings its server and a person there."""
    edited, is_hosted = adding.with_repository(text, entry), not entry["name"].startswith("/")
    if edited and is_hosted and user and not _has_person(settings, server):
        edited = adding.with_person(edited, {server.service: user})
    if edited and is_hosted and settings.url_of(server.service) != server.url:
        edited = adding.with_setting(edited, *server)
    return edited


def _is_only_consent(path: Path) -> bool:
    """Whether it holds just what `run` records, which is carried over."""
    with suppress(UsageError):
        return parse(config.read_text(path), Settings, "") == Settings(agent=Agent(sandbox="none"))
    return False


def _ask(screen: Screen, question: str) -> str:
    try:
        return screen.ask(question) if screen.interactive else ""
    except EOFError:
        raise LoopError("Nothing was written.") from None


def _api_of(screen: Screen, host: str, environ: Mapping[str, str]) -> str:
    """The token goes wherever this points, so a host is never taken for GitHub on a guess."""
    if host == "github.com":
        return GitHub().api_url
    if host == environ.get("GH_HOST") or (screen.interactive and screen.confirm(f"Is {host} GitHub Enterprise?")):
        return f"https://api.{host}" if host.endswith(".ghe.com") else f"https://{host}/api/v3"
    others = "Gitea with `--gitea-url`, or GitLab with `--gitlab-url`"
    screen.say(f"The repository is on {host}. Name GitHub Enterprise with `--api-url`, {others}.")
    return ""


def _token_owner(server: Server, environ: Mapping[str, str]) -> str:
    settings = _checked(server.section, environ)
    with suppress(LoopError, TimeoutError):  # Doctor names the cause.
        return asyncio.run(asyncio.wait_for(diagnose.login(server.service, settings, environ), _LOGIN_SECONDS))
    return ""


def _written(entry: Mapping[str, str], user: str, server: Server, environ: Mapping[str, str]) -> str:
    fields = "\n    ".join(f"{key}: {_scalar(value)}" for key, value in entry.items() if value)
    lines = ["# `the-loop config schema` describes every key.", "repositories:", f"  - {fields}"]
    if not entry["name"].startswith("/"):
        person = user and (_scalar(user) if server.service == "github" else f"{{{server.service}: {_scalar(user)}}}")
        lines += ["routing:", f"  authorizedUsers: [{person}]  # who may command and approve"]
    if server.url != GitHub().api_url:
        lines.append(server.section)
    if harness := _best_agent(environ):
        lines += ["agent:", f"  harness: {harness}"]
    return "\n".join([*lines, ""])


def _best_agent(environ: Mapping[str, str]) -> str:
    """The first with a login. Without one, the config leaves the choice to PATH."""
    for name in config.HARNESSES:
        if all(check.status == "ok" for check in checks.agents(Settings(agent=Agent(harness=name)), environ)):
            return name
    return ""


def _checked(text: str, environ: Mapping[str, str]) -> Settings:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "config.yaml")
        draft.write_text(text, encoding="utf-8")
        try:
            return config.load(draft, environ)
        except UsageError as error:
            raise UsageError(str(error).replace(str(draft), "Nothing was written")) from None


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"[\w./][\w ./-]*(?<! )", text) else json.dumps(text, ensure_ascii=False)
