"""What a harness says about its CLI, and what it is told about the item."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, ClassVar

import msgspec

from the_loop.core.model.events import Signal
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Usage
from the_loop.host import safe_fs
from the_loop.host.harnesses.keys import KeyGuard
from the_loop.host.harnesses.user_setup import Part

Json = dict[str, Any]
RUN_TESTS = "run-tests"
ASK_INSTEAD = "Nobody watches this terminal. To ask a person something, run `the-loop ask QUESTION` and end your turn."
PERMISSION_SECONDS = 14 * 86_400  # How long a hook may wait for a person. In milliseconds, it still fits a timer.
# Claude Code and Codex renew a token in its last five minutes. One that the user is working in gets there first.
RENEW_AHEAD_SECONDS = 180
PROXIES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)
# Each names a file that a CLI needs to reach its provider.
CERTIFICATES = (
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"),
)
_RATE_LIMIT = re.compile(r"\b429\b|rate.?limit|usage.?limit|quota|too many requests|resource.exhausted", re.IGNORECASE)


@dataclass(frozen=True)
class Context:
    environ: Mapping[str, str]  # The operator's.
    home: Path  # The harness's, for this item. The agent can write it.
    launch: Path  # The agent can only read it.
    checkouts: list[Path]
    confined: bool
    untrusted: bool
    model: str
    effort: str = ""
    guard: KeyGuard | None = None  # Where a proxy can hold its API keys.
    servers: dict[str, Json] = field(default_factory=dict)  # The MCP servers to start, in the harness's format.
    variables: tuple[str, ...] = ()  # The names of those that a program needs to work in the sandbox.
    readable: tuple[Path, ...] = ()  # Folders beside the checkouts that its tools may open unasked.

    @property
    def hook(self) -> list[str]:
        return [sys.executable, "-IS", str(self.launch / "hook.py")]

    @property
    def run_tests(self) -> Path:
        """A critic's program that runs the repository's tests."""
        return self.launch / RUN_TESTS

    def hooks(self, events: Iterable[str], timeout: int) -> Json:
        """In the shape that Claude Code, Codex and Gemini CLI share."""
        hook = {"type": "command", "command": f"exec {shlex.join(self.hook)}", "timeout": timeout}
        return {event: [{"hooks": [hook]}] for event in events}

    def standpoint(self) -> tuple[Path, str]:
        """Where to start a CLI that loads the settings of the folder it starts in, and what to tell it."""
        if not self.untrusted:
            return self.checkouts[0], ASK_INSTEAD
        self.write("outside/.keep", "")
        where = f"The repository is {self.checkouts[0]}. Run every command there, and name files by full paths."
        return self.home / "outside", f"{ASK_INSTEAD} {where}"

    def write(self, relative: str, content: str | Json) -> None:
        safe_fs.write(self.home, relative, (content if isinstance(content, str) else json.dumps(content)).encode())

    def add_to(self, relative: str, note: str) -> None:
        """Add to the copy of the user's instructions that has just been made."""
        theirs = safe_fs.read(self.home, relative, 1 << 30) or b""
        self.write(relative, f"{theirs.decode('utf-8-sig', 'replace')}\n\n{note}")


@dataclass(frozen=True)
class Plan:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    cwd: Path | None = None  # The first checkout if unset.


class Login(msgspec.Struct, frozen=True):
    """Where a CLI keeps the user's login, and how to have the CLI renew it there."""

    store: str
    renewal: tuple[str, ...] = ()  # The CLI's arguments.
    renewal_env: dict[str, str] = {}
    keychain: str = ""  # On macOS, the entry that stands in for `store`.
    provider: str = ""  # Which entry is in use, if `store` has one for each.


class Harness:
    """The defaults describe `command`: any terminal program, of which nothing more is known."""

    name: ClassVar[str] = "command"
    hooks: ClassVar[bool] = False
    install: ClassVar[str] = ""
    log_in: ClassVar[str] = ""
    variables: ClassVar[tuple[str, ...]] = ()  # How the names of its provider's variables begin.
    keys: ClassVar[tuple[str, ...]] = ()  # Any of these variables is a login.
    login_copy: ClassVar[str] = ""  # Where in its home it reads a stored login.
    system_files: ClassVar[tuple[str, ...]] = ()  # Where an organisation's policy for it lies.
    unneeded_hosts: ClassVar[tuple[str, ...]] = ()  # It tries them by itself, and works without them.
    transcripts: ClassVar[str] = ""  # The folder in its home that holds `.jsonl` records.
    hides_failures: ClassVar[bool] = False  # No hook reports an API error, so `failure` has to find it.
    dialog: ClassVar[str] = "#{==:0,1}"  # A tmux format that is true while the pane shows one.
    unsent: ClassVar[str] = ""  # Where Enter can be lost: a format that is true while the composer holds a paste.
    empty: ClassVar[str] = ""  # With `unsent`: a format that is true while the composer holds nothing.
    # Resumed after a failed turn, it may drop the prompt on its command line. This is true once it shows that turn.
    failed_turn: ClassVar[str] = ""
    limited: ClassVar[str] = ""  # A format that is true while the pane shows a rate limit that no hook reports.
    mentions: ClassVar[re.Pattern[str] | None] = re.compile(r"@(?<!\S@)(?=[\"']?(?:~|\.{0,2}/))")  # Attach files.
    inbox: ClassVar[bool] = False  # It takes messages from files in `launch`, not from its terminal.

    def start(self, context: Context, conversation: str, prompt: str | None) -> Plan:
        """Write the settings, and say how to start. `conversation` is resumed if set."""
        return Plan([prompt or ""])

    def setup(self, environ: Mapping[str, str]) -> list[Part]:
        """Where it finds the user's instructions, rules, skills and subagents."""
        return []

    def mcp_servers(self, environ: Mapping[str, str]) -> dict[str, Json]:
        """All that the user has defined, by name."""
        return {}

    def left_behind(self, environ: Mapping[str, str]) -> list[str]:
        """What else the user has set up, in words."""
        return []

    def takes_prompt(self, *, resuming: bool) -> bool:
        """Whether the first prompt can go on the command line. If not, it is delivered once the CLI is ready."""
        return True

    def remembers(self, home: Path, conversation: str) -> bool:
        return bool(self.transcripts) and any(conversation in name for name in files(home, self.transcripts))

    def waiting(self, home: Path) -> bool:
        """Whether its own files say that a dialog is open."""
        return False

    def login(self, environ: Mapping[str, str], model: str = "") -> Login | None:
        """None where the CLI would not use the stored one."""
        return None

    def lent(self, stored: Json) -> Json:
        """What an item gets of the stored login."""
        return stored

    def renewal_time(self, login: Login, stored: Json) -> float | None:
        """From when on the CLI has to renew the login for its items. None if they need no such help."""
        return None

    def endpoints(self, environ: Mapping[str, str]) -> list[str]:
        """The addresses of its model provider."""
        return self.own_endpoints(environ)

    def own_endpoints(self, environ: Mapping[str, str]) -> list[str]:
        """Those that the user's variables and settings name. They may be private."""
        return []

    def network(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The proxies and certificates that its own settings name."""
        return {}

    def cloud_files(self, environ: Mapping[str, str]) -> list[Path]:
        """Credentials that it needs, and that open more than a model. Only `agent.readPaths` lends them."""
        return []

    def silenced_by(self, environ: Mapping[str, str]) -> str:
        """The setting and file with which an organisation turns our hooks off."""
        return ""

    def named_variables(self, environ: Mapping[str, str]) -> list[str]:
        """Those from which the user's own settings take a provider's key."""
        return []

    def logged_in(self, environ: Mapping[str, str]) -> bool:
        login = self.login(environ)
        return any(map(environ.get, self.keys)) or (login is not None and Path(login.store).is_file())

    def usage(self, record: Json) -> tuple[str, Usage] | None:
        """A record's usage, with an id. It replaces an earlier record of that id."""
        return None

    def failure(self, record: Json) -> str | None:
        """The error that ended a turn; empty where a turn begins or ends well; None for other records."""
        return None

    def resets_at(self, record: Json) -> float:
        """When the login's allowance returns, if the record says that it is used up."""
        return 0

    def review(self, context: Context) -> Plan:
        """How to run once, with the prompt on standard input. Outside a sandbox, its one command is `run_tests`."""
        return Plan([])

    def verdict(self, output: str) -> tuple[str, Usage]:
        """The last words of such a run."""
        return output, Usage()


def failed(generation: int, error: str) -> Signal:
    return Signal(generation, "rate-limited" if _RATE_LIMIT.search(error) else "api-error", detail=error[:500])


def files(home: Path, folder: str, suffix: str = ".jsonl") -> Iterator[str]:
    """The files under a folder of an item's home, by their path in it. Open them only through `beneath`."""
    with suppress(OSError, RecursionError), safe_fs.folder(home, PurePath(folder)) as top:
        for parent, _, names, _ in os.fwalk(dir_fd=top):
            yield from (str(PurePath(folder, parent, name)) for name in names if name.endswith(suffix))


def record(data: str | bytes | None) -> Json:
    """A JSON object that an agent may have written. Anything else is an empty one."""
    try:
        return msgspec.json.decode(data or b"", type=dict)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        return {}


def user_folder(environ: Mapping[str, str], variable: str, default: str) -> Path:
    return Path(environ.get(variable) or Path(environ.get("HOME") or Path.home(), default))


def user_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise Refused(f"{path} cannot be read ({error.strerror}). Make it readable, or remove it.") from error


def user_json(path: Path) -> Json:
    """One of the user's settings files. These may have comments and trailing commas."""
    text, string = user_text(path), r'("(?:[^"\\]|\\.)*")'
    if plain := record(text):  # Claude Code's state can be megabytes long.
        return plain
    for noise in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(f"{string}|{noise}", r"\1", text, flags=re.DOTALL)
    try:
        return msgspec.json.decode(text.strip() or "{}", type=dict)
    except msgspec.MsgspecError as error:
        raise Refused(f"{path} is not a JSON object ({error}). Correct it.") from error


def pick(settings: Json, *beginnings: str) -> Json:
    return {key: value for key, value in settings.items() if key.startswith(beginnings)}


def section(settings: Json, *keys: str) -> Json:
    """The object under these keys. People also leave one out, or set it to null."""
    for key in keys:
        inner = settings.get(key)
        settings = inner if isinstance(inner, dict) else {}
    return settings


def sections(settings: Json, key: str) -> dict[str, Json]:
    return {name: one for name, one in section(settings, key).items() if isinstance(one, dict)}


def strings(value: object) -> list[str]:
    """A setting that is one string or a list of them."""
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def listed(kind: str, names: Iterable[str]) -> list[str]:
    return [f"{kind} {text}"] if (text := ", ".join(sorted(names))) else []


def names_in(*folders: Path) -> list[str]:
    return [path.name for folder in folders for path in folder.glob("[!.]*")]


def shared_skills(environ: Mapping[str, str]) -> Part:
    """The folder that several CLIs read."""
    return Part("skills", user_folder(environ, "HOME", "") / ".agents/skills", ".agents/skills")


def user_path(environ: Mapping[str, str], folder: Path, written: str) -> Path:
    """A path as it stands in a settings file in `folder`."""
    return user_folder(environ, "HOME", "") / written[2:] if written.startswith("~/") else folder / written


def option(flag: str, value: str) -> list[str]:
    return [f"{flag}={value}"] if value else []


def switched_on(variables: Mapping[str, str], name: str) -> bool:
    return variables.get(name, "").lower() in ("1", "true", "yes", "on")


def urls(values: Iterable[object]) -> list[str]:
    return [value for value in values if isinstance(value, str) and value.startswith(("http://", "https://"))]


def https(*hosts: str) -> list[str]:
    return [f"https://{host}" for host in hosts]


def vertex(*regions: str) -> list[str]:
    regional = (f"{region}-aiplatform.googleapis.com" for region in regions if region not in ("", "global"))
    multiple = (f"aiplatform.{region}.rep.googleapis.com" for region in regions if region in ("us", "eu"))
    return https("aiplatform.googleapis.com", "oauth2.googleapis.com", "sts.googleapis.com", *regional, *multiple)


def bedrock(region: str) -> list[str]:
    services = ("bedrock", "bedrock-runtime", "sts", "portal.sso", "oidc")
    return https(*(f"{service}.{region}.amazonaws.com" for service in services), f"bedrock-mantle.{region}.api.aws")
