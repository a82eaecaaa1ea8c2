"""The names of tickets, pull requests and projects.

A ref is `github:owner/repo#7`, `gitlab:group/sub/app!7`, `jira:PROJ-7` or `local:7`. A project is what holds tickets:
a repository (`owner/repo` on the default service, `gitea:owner/repo`, or a local path), or `jira:PROJ`.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from the_loop.core.model.services import DEFAULT, HOSTED, LOCAL, SERVICES, Capabilities, ServiceKind
from the_loop.errors import UsageError

Sites = Mapping[str, str]  # Services by where their pages are: a host in lower case, and perhaps a port and a path.

DEFAULT_SITES: Sites = {DEFAULT.public_site: DEFAULT.name}
SITE_NOTE = "site/"  # Begins the notes of the sites that a service itself has named.
_FLAGS = re.IGNORECASE | re.ASCII
_NUMBER = r"(?P<number>[1-9][0-9]{0,11})"
_LOCAL = rf"local[:-]{_NUMBER}"
_BARE = rf"(?:#|issue-)?{_NUMBER}"


def issue(project: str, number: int | str) -> str:
    kind = kind_of(project)
    return f"{kind.name}:{path_of(project)}{'#' if kind.can.code else '-'}{number}"


def pull(repo: str, number: int | str) -> str:
    kind = kind_of(repo)
    return f"{kind.name}:{path_of(repo)}{kind.pull_mark}{number}"


def local(number: int) -> str:
    return f"local:{number}"


def local_pull(ticket: str, branch: str) -> str:
    return f"{ticket}@{branch}"


def project(service: str, path: str) -> str:
    return path if service == DEFAULT.name else f"{service}:{path}"


def kind_of(name: str) -> ServiceKind:
    """The service of a ref or a project."""
    return LOCAL if name.startswith("/") else SERVICES.get(name.partition(":")[0] if ":" in name else "", DEFAULT)


def service_of(name: str) -> str:
    return kind_of(name).name


def can(name: str) -> Capabilities:
    return kind_of(name).can


def path_of(project: str) -> str:
    """What its own service calls a project."""
    return project.removeprefix(f"{service_of(project)}:")


def project_of(ref: str) -> str:
    """Nothing for a local ticket, and for what is no ref."""
    kind = kind_of(ref)
    if not (kind.can.hosted and ref.startswith(f"{kind.name}:")):
        return ""
    path = path_of(ref)
    return project(kind.name, re.split("[#!]", path)[0] if kind.can.code else path.partition("-")[0])


def repo_of(ref: str) -> str:
    """Nothing for a ref that does not name its repository."""
    return project_of(ref) if can(ref).code else ""


def key_of(ref: str) -> str:
    """What its service's API knows it by: `7` within a repository, or `PROJ-7`."""
    return str(number_of(ref)) if can(ref).code else path_of(ref)


def number_of(ref: str) -> int:
    """The number that people can call it by. Refs of one project may share it."""
    return int(re.split("[-#!:]", ref.partition("@")[0])[-1])


def pull_source(ref: str) -> str:
    """The git ref under which a forge keeps a pull request's head."""
    return kind_of(ref).pull_source.format(number=number_of(ref))


def item_id(ref: str) -> str:
    """The name of the item's folder among the specs."""
    kind = kind_of(ref)
    word = kind.name if not repo_of(ref) else "pull" if "!" in ref else "issue"
    return f"{word}-{key_of(ref)}"


def short(ref: str) -> str:
    """The form that people type."""
    return ref.removeprefix(f"{DEFAULT.name}:")


def pull_name(ref: str) -> str:
    """For a sentence. A local ticket's pull request is only a branch, and goes by that name."""
    return short(ref) if can(ref).hosted else ref.split("@", 1)[-1]


def remote_branch(item_branch: str, local_branch: str) -> str:
    """Where a branch of the checkout is pushed: always under the item's own name, so no other can be moved."""
    if local_branch == item_branch or local_branch.startswith(f"{item_branch}--"):
        return local_branch
    return f"{item_branch}--{re.sub(r'[^A-Za-z0-9_-]+', '-', local_branch)}"


def site_of(url: str) -> str:
    """A URL as `Sites` has it."""
    return re.sub(r"^(?:https?://)?(?:www\.)?([^/]*?)(?::(?:80|443))?(?=/|$)", r"\1", url.lower()).rstrip("/")


def with_named(sites: Sites, notes: Mapping[str, str]) -> Sites:
    return {key.removeprefix(SITE_NOTE): service for key, service in notes.items()} | dict(sites)


def on_site(url: str, sites: Sites) -> tuple[ServiceKind, str] | None:
    """The service that a URL is on, and the rest of the URL. A host that is not known is never guessed at."""
    page = site_of(url)
    for site in sorted(sites, key=len, reverse=True):
        if page.startswith(f"{site}/"):
            return SERVICES[sites[site]], url.rstrip("/")[len(site) + 1 - len(page) :]
    return None


def qualified(text: str, projects: Iterable[str] = (), sites: Sites = DEFAULT_SITES) -> str | None:
    """The ref, if the text names its project. A configured project keeps its configured spelling."""
    text = _trimmed(text)
    if found := re.fullmatch(_LOCAL, text, _FLAGS):
        return local(int(found["number"]))
    if not text.isascii():
        text = text.encode("ascii", "backslashreplace").decode()  # A title in a URL may hold anything.
    spelling = {name.lower(): name for name in projects}
    for kind, pattern, rest in _readings(text, sites):
        groups = {"project": f"(?P<project>{kind.project})", "number": _NUMBER}
        if found := re.fullmatch(pattern.format(**groups), rest, _FLAGS):
            name = project(kind.name, found["project"] if kind.can.code else found["project"].upper())
            make = pull if found.groupdict().get("pull") else issue
            return make(spelling.get(name.lower(), name), found["number"])
    keyed = (name for name in spelling.values() if not can(name).code)
    fits = [
        issue(name, key["number"])
        for name in keyed
        if (key := re.fullmatch(f"{path_of(name)}-{_NUMBER}", text, _FLAGS))
    ]
    return fits[0] if len(fits) == 1 else None


def _readings(text: str, sites: Sites) -> Iterable[tuple[ServiceKind, str, str]]:
    prefix, colon, rest = text.partition(":")
    kind = SERVICES.get(prefix.lower()) if colon else DEFAULT
    if kind in HOSTED and kind:
        marks = "-" if not kind.can.code else "#" if kind.pull_mark == "#" else f"(?:#|(?P<pull>{kind.pull_mark}))"
        yield kind, f"{{project}}{marks}{{number}}", rest if colon else text
    if page := on_site(text, sites):
        yield page[0], page[0].page + r"(?:[/?#]\S*)?", page[1]


def bare_number(text: str) -> int | None:
    """N, for `#N`, `issue-N` or `N`."""
    found = re.fullmatch(_BARE, _trimmed(text), _FLAGS)
    return int(found["number"]) if found else None


def resolve(text: str, projects: Collection[str], known: Iterable[str] = (), sites: Sites = DEFAULT_SITES) -> str:
    """Read a ref as people type it. A bare number must fit one `known` item, or else one project."""
    if ref := qualified(text, projects, sites):
        return ref
    number = bare_number(text)
    if number is None:
        if len(named := [ref for ref in known if item_id(ref).lower() == _trimmed(text).lower()]) == 1:
            return named[0]  # Assignments call an item by its id.
        if (url := re.match(r"https?://([^/\s]{1,80})/", _trimmed(text), _FLAGS)) and not on_site(
            _trimmed(text), sites
        ):
            raise UsageError(f"{url[1]} is not a service in the config. Check the URL, or add its service's `url`.")
        raise UsageError(f"{text[:80]!r} is not a work item. Use owner/repo#N, #N, local:N or the ticket's URL.")
    may_be_local = not _trimmed(text).lower().startswith("issue-")
    candidates = [ref for ref in known if number_of(ref) == number and (may_be_local or project_of(ref))]
    candidates = candidates or [issue(name, number) for name in projects]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise UsageError(f"No work item is numbered {number}. `the-loop status` lists the open ones.")
    raise UsageError(f"{text.strip()} could be {' or '.join(map(short, candidates[:5]))}. Name the one you mean.")


def _trimmed(text: str) -> str:
    """Without what comes along when a ref is copied from a sentence or a chat."""
    return text.strip().lstrip("<(`'\"").rstrip(">)`'\".,;")
