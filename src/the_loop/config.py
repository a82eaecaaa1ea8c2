"""Finding and reading the operator's config."""

import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from the_loop import config_conventions, config_names
from the_loop.core.model import hosts, refs
from the_loop.core.model.services import DEFAULT, HOSTED, ServiceKind
from the_loop.core.model.settings import Fleet, HarnessName, Repository, Routing, Settings, State
from the_loop.errors import UsageError
from the_loop.paths import StateDir

HARNESSES: tuple[HarnessName, ...] = ("claude", "codex", "gemini", "opencode")
_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\})(?:/+|$)")


def home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def locate(option: str | None, environ: Mapping[str, str]) -> Path:
    """`--config`, else `$THE_LOOP_CONFIG`, else the default. Only the default may be missing."""
    named = option or environ.get("THE_LOOP_CONFIG")
    if not named:
        return home(environ) / ".the-loop/config.yaml"
    path = _path(named, Path.cwd(), environ)
    if not path.is_file():
        raise UsageError(f"There is no config at {path}. Check the path, or write one with `the-loop init`.")
    return path


def load(path: Path, environ: Mapping[str, str]) -> Settings:
    return from_text(read_text(path) if path.exists() else "", path, environ)


def from_text(text: str, path: Path, environ: Mapping[str, str]) -> Settings:
    """Paths come back absolute, and names as their services spell them."""
    settings = Settings()
    if text:
        from the_loop.process.yaml_file import parse

        settings = parse(text, Settings, str(path))

    def absolute(text: str) -> str:
        return str(_path(text, path.parent, environ))

    agent, github = settings.agent, settings.github
    if agent.harness == "command" and not agent.command:
        raise UsageError(f"{path}: agent.harness is `command`, so agent.command must name the program to run.")
    _check_url(github.api_url, "github.apiUrl", path)
    for kind in HOSTED:
        if kind is not DEFAULT and (section := getattr(settings, kind.name)):
            settings = replace(settings, **{kind.name: replace(section, url=_service_url(section.url, kind, path))})
    if settings.slack:
        _check_url(settings.slack.api_url, "slack.apiUrl", path)
    app = github.app and replace(github.app, private_key_path=absolute(github.app.private_key_path))
    return replace(
        settings,
        repositories=_repositories(settings, path, environ),
        graphs=tuple(map(absolute, settings.graphs)),
        routing=_routing(settings, path),
        agent=replace(
            agent,
            harness=agent.harness or _first_on_path(environ),
            read_paths=tuple(map(absolute, agent.read_paths)),
            write_paths=tuple(map(absolute, agent.write_paths)),
            allow_hosts=_allowed_hosts(agent.allow_hosts, path),
        ),
        github=replace(github, api_url=github.api_url.rstrip("/"), app=app),
        fleet=settings.fleet and _fleet(settings.fleet, absolute, path),
        state=replace(settings.state, root=absolute(settings.state.root)),
    )


def running_on(path: Path, environ: Mapping[str, str], last_good: str) -> StateDir | None:
    """The state directory of a daemon that started with this config, found even if the file no longer parses."""
    text = ""
    with suppress(UsageError):
        text = read_text(path)
    roots = [State().root, *re.findall(r"""root["']?\s*:\s*["']?([^\n"'#,}\0]+)""", f"{text}\n{last_good}")]
    for root in roots:
        with suppress(OSError):
            state = StateDir(_path(root.strip(), path.parent, environ))
            if state.config.read_bytes() == bytes(path) and state.daemon_pid():
                return state
    return None


def custom_graphs(settings: Settings) -> dict[str, str]:
    return {name: read_text(Path(name)) for name in settings.graphs}


def read_text(path: Path) -> str:
    from the_loop.process.yaml_file import MAX_CHARACTERS

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from None
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{path} is longer than {MAX_CHARACTERS:,} characters. Shorten it.")
    return text


def _path(text: str, base: Path, environ: Mapping[str, str]) -> Path:
    at_home = _HOME.match(text)
    return (home(environ) / text[at_home.end() :] if at_home else base / text).resolve()


def _check_url(url: str, key: str, config: Path) -> None:
    with suppress(ValueError):
        if re.fullmatch(r"https?://\S+", url) and urlsplit(url).hostname and urlsplit(url).port != 0:
            return
    raise UsageError(f"{config}: {key} must be a URL such as https://api.example.com.")


def _service_url(written: str, kind: ServiceKind, config: Path) -> str:
    url, key = re.sub(r"^\w+:", lambda scheme: scheme[0].lower(), written.strip()), f"{kind.name}.url"
    _check_url(url, key, config)
    url = re.sub(f"(?:{kind.url_excess})$", "", url.rstrip("/"))
    if "@" in urlsplit(url).netloc or re.search("[?#]", url):
        raise UsageError(f"{config}: {key} must be only the server's address. Take out the login, `?` or `#` part.")
    if refs.site_of(url).partition("/")[0] == kind.public_site:
        raise UsageError(f"{config}: {key} is for {kind.title}'s API, not its pages. Write `{kind.name}: {{}}`.")
    return url


def _first_on_path(environ: Mapping[str, str]) -> HarnessName:
    return next((name for name in HARNESSES if shutil.which(name, path=environ.get("PATH"))), "claude")


def _repositories(settings: Settings, config: Path, environ: Mapping[str, str]) -> tuple[Repository, ...]:
    found: dict[str, Repository] = {}
    for written in settings.all_repositories():
        entry = _repository(written, settings, config, environ)
        if found.setdefault(entry.name.lower(), entry) != entry:
            raise UsageError(f"{config}: the repository {entry.name} is listed twice. Keep one entry.")
    return tuple(found.values())


def _repository(entry: Repository, settings: Settings, config: Path, environ: Mapping[str, str]) -> Repository:
    name, entry = entry.name.strip(), replace(entry, allow_hosts=_allowed_hosts(entry.allow_hosts, config))
    if re.match(r"/|\.\.?(/|$)", name) or _HOME.match(name):
        if entry.tickets:
            raise UsageError(f"{config}: {name} is a local repository, so it takes no `tickets`. Name it on its forge.")
        folder = _path(name, config.parent, environ)
        return _with_conventions(replace(entry, name=str(folder)), folder, config, environ)
    entry = _with_conventions(entry, config.parent, config, environ)
    try:
        tickets = tuple(config_names.ticket_project(text, settings) for text in entry.tickets)
        return replace(entry, name=config_names.repository(name, settings), tickets=tickets)
    except UsageError as error:
        raise UsageError(f"{config}: {error}") from None


def _with_conventions(entry: Repository, base: Path, config: Path, environ: Mapping[str, str]) -> Repository:
    try:
        return config_conventions.checked(entry, lambda text: _path(text, base, environ))
    except UsageError as error:
        raise UsageError(f"{config}: {error}") from None


def _allowed_hosts(entries: tuple[str, ...], config: Path) -> tuple[str, ...]:
    def checked(entry: str) -> str:
        if entry == hosts.EVERY_HOST:
            return entry
        if not (host := hosts.parse(entry)):
            forms = 'docs.example.com, "*.example.com", db.example.com:5432 or "*"'
            raise UsageError(f"{config}: {entry[:200]!r} in allowHosts is not one host. Write it like {forms}.")
        if host == hosts.Host(hosts.LOOPBACK):
            raise UsageError(f"{config}: {entry} in allowHosts needs a port, as in 127.0.0.1:5432.")
        return str(host)

    return tuple(checked(entry.strip()) for entry in entries)


def is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", host.lower()))


def _fleet(fleet: Fleet, absolute: Callable[[str], str], config: Path) -> Fleet:
    temporal = fleet.temporal
    for name, section in (("fleet", fleet), ("fleet.temporal", temporal)):
        if bool(section.cert_path) != bool(section.key_path):
            raise UsageError(f"{config}: {name}.certPath and {name}.keyPath go together. Set both, or neither.")
    if not (is_loopback(fleet.host) or fleet.cert_path or fleet.behind_tls_proxy):
        raise UsageError(
            f"{config}: tokens would reach {fleet.host} in the clear. Set fleet.certPath and fleet.keyPath, "
            "or fleet.behindTlsProxy if a proxy provides TLS."
        )
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", temporal.address, re.ASCII):
        raise UsageError(f"{config}: fleet.temporal.address must be a host and a port, such as 127.0.0.1:7233.")
    paths = (temporal.ca_path, temporal.cert_path, temporal.key_path, fleet.cert_path, fleet.key_path)
    ca, client_cert, client_key, cert, key = (text and absolute(text) for text in paths)
    temporal = replace(temporal, ca_path=ca, cert_path=client_cert, key_path=client_key)
    return replace(fleet, temporal=temporal, cert_path=cert, key_path=key)


def _routing(settings: Settings, config: Path) -> Routing:
    routing = settings.routing
    try:
        everyone = tuple(map(config_names.person, settings.people()))
    except UsageError as error:
        raise UsageError(f"{config}: {error}") from None
    return replace(
        routing,
        authorized_users=everyone,
        allowed_bots=tuple(name.strip().removeprefix("@") for name in routing.allowed_bots),
        gates={
            _gate(name, config): config_names.with_approvers(rule, everyone) for name, rule in routing.gates.items()
        },
    )


def _gate(name: str, config: Path) -> str:
    """A repository's own graph may have any gate, but a slip in a built-in one's id would leave it open to all."""
    from difflib import get_close_matches

    from the_loop.process import catalog

    gate = name.strip().lower()
    built_in = {node.id for graph in catalog.names() for node in catalog.load(graph).nodes if node.kind == "gate"}
    for meant in get_close_matches(gate, built_in, n=1, cutoff=0.9):
        if not f"{gate}-".startswith(f"{meant}-"):
            raise UsageError(
                f"{config}: routing.gates names {name!r}. Did you mean `{meant}`? "
                "If it is a gate of your own, give it a less similar id."
            )
    return gate
