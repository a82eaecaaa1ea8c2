"""Repositories, projects and people as the config may write them, and the one spelling that each is known by."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.services import DEFAULT, HOSTED, SERVICES, ServiceKind
from the_loop.core.model.settings import GateRule, Person, Settings
from the_loop.errors import UsageError

_SSH = re.compile(r"ssh://[\w.-]+@(?:ssh\.)?([^:/]+)(?::\d+)?/(.+)|[\w.-]+@([^:/]+):/?(.+)", re.ASCII)


def repository(text: str, settings: Settings) -> str:
    kind, path = _located(text, settings)
    path = path.rstrip("/").removesuffix(".git")
    if not kind.can.code:
        raise UsageError(f"{kind.title} holds no code. List {text} under the `tickets` of its repository.")
    if not re.fullmatch(kind.project, path, re.ASCII):
        form = refs.project(kind.name, "owner/repo")
        raise UsageError(f"the repository {text!r} must be `{form}`, or the path of a local one.")
    return refs.project(_usable(kind, settings).name, path)


def ticket_project(text: str, settings: Settings) -> str:
    kind, key = _prefixed(text.strip())
    if kind.can.code or not re.fullmatch(kind.project, key, re.ASCII):
        forms = " or ".join(f"`{other.name}:KEY`" for other in HOSTED if not other.can.code)
        raise UsageError(f"{text!r} under `tickets` must be {forms}. A repository's own issues need no entry.")
    return refs.project(_usable(kind, settings).name, key.upper())


def _usable(kind: ServiceKind, settings: Settings) -> ServiceKind:
    if settings.url_of(kind.name):
        return kind
    if kind.public_site:
        raise UsageError(f"add `{kind.name}: {{}}`, with the braces, to work with {kind.title}.")
    raise UsageError(f"say where {kind.title} is, with `{kind.name}: {{url: https://...}}`.")


def _prefixed(text: str) -> tuple[ServiceKind, str]:
    prefix, _, rest = text.partition(":")
    kind = SERVICES.get(prefix.lower())
    return (kind, rest.strip()) if kind and kind.can.hosted and rest else (DEFAULT, text)


def _located(text: str, settings: Settings) -> tuple[ServiceKind, str]:
    """A URL's host picks the service, since the name decides where a token and the code go."""
    sites = settings.sites()
    if ssh := _SSH.fullmatch(text):
        host, path = filter(None, ssh.groups())
        there = {service for site, service in sites.items() if re.split("[:/]", site)[0] == host.lower()}
        found = (SERVICES[there.pop()], path) if len(there) == 1 else None
    elif url := re.match(r"https?://(?:[^/@]*@)?([^/]*)(.*)", text, re.IGNORECASE):
        host, found = url[1], refs.on_site(url[1] + url[2], sites)
    else:
        return _prefixed(text)
    if not found:
        likely = next((kind.name for kind in HOSTED if kind.name in host and kind is not DEFAULT), "gitea")
        raise UsageError(
            f"a repository is on {host}, which is no service's host. Set that service's `url`, such as "
            f"`{likely}: {{url: https://{host}}}`. If it is on {DEFAULT.title}, write it as `owner/repo`."
        )
    return found


def person(written: Person) -> Person:
    accounts = {surface: unquote(login).strip().removeprefix("@") for surface, login in written.accounts().items()}
    for surface, login in (accounts or {DEFAULT.name: ""}).items():
        if surface == "slack":
            accounts[surface] = login.upper()
            if not re.fullmatch(r"[UW][A-Z0-9]+", login.upper()):
                raise UsageError(f"{login!r} is not a Slack member id. Copy one like U012AB3CD from a profile.")
        elif not re.fullmatch(r"[\w-]+(\[bot\])?" if surface == DEFAULT.name else r"[\w.:-]+", login, re.ASCII):
            kind, rest = _prefixed(login)
            fix = "List each by itself." if rest == login else f"Write `{{{kind.name}: {rest}}}`."
            wanted = f"{SERVICES[surface].title} {SERVICES[surface].account}"
            raise UsageError(f"{login!r} in routing.authorizedUsers is not one {wanted}. {fix}")
    return Person(**accounts)


def with_approvers(rule: GateRule, everyone: Collection[Person]) -> GateRule:
    """An approver may be written by any of their logins, with its service before it where two people have it."""
    from the_loop.core.commands.people import name_of

    def name(text: str) -> str:
        wanted = text.strip().removeprefix("@").lower()
        fits = {
            name_of(one, everyone)
            for one in everyone
            for surface, login in one.accounts().items()
            if wanted in (login.lower(), f"{surface}:{login.lower()}")
        }
        return fits.pop() if len(fits) == 1 else text

    return replace(rule, approvers=tuple(map(name, rule.approvers)))
