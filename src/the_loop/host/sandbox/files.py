"""The list of what a sandbox shows: the system, toolchains, and what the user opens."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from the_loop.core.model.services import SECRET_NAMES
from the_loop.core.model.settings import Settings
from the_loop.host.sandbox import toolchains
from the_loop.host.sandbox.policy import Files

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store")
# Not /System or /Library whole: the first leads to every user's files, and the second holds keychains.
_MACOS = (
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Applications/Xcode.app"),
    *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Library/Ruby", "/Library/Perl"),
    *("/Library/Preferences/com.apple.dt.Xcode.plist", "/var/select", "/var/db/xcode_select_link", "/var/db/dyld"),
    "/var/db/timezone",
)
# /etc also holds services' passwords, so only what programs need of it is shown. git needs no more than the first.
_ETC = ("passwd", "group", "nsswitch.conf", "ld.so.cache", "alternatives", "localtime", "gitattributes")
_ETC_FOR_PROGRAMS = (
    *("hosts", "resolv.conf", "services", "protocols", "os-release", "debian_version", "lsb-release", "timezone"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ssl/ca-bundle.pem", "ca-certificates/extracted"),
    *("pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "crypto-policies"),
    *("gitconfig", "mime.types", "fonts", "terminfo", "ld.so.conf", "ld.so.conf.d", "ld-musl-*.path", "machine-id"),
    *("java*", "maven/m2.conf", "maven/logging", "python3*", "perl", "php*", "R", "mono", "dotnet", "texmf"),
    *("chromium", "chromium.d", "ImageMagick-*", "postgresql-common", "static/ssl"),
)
_FOR_PROGRAMS = ("/sys", "/var/lib/ca-certificates", "/var/lib/texmf", "/var/lib/gems", "/var/lib/ghc")
_COMPANY_ACCOUNTS = ("/var/lib/sss/mc", "/var/lib/sss/pipes/nss")  # Where users are not in /etc/passwd.
# These hold people's and services' own files. None is shown for being on PATH or inside /usr.
_PRIVATE = (
    *("~", "/home", "/root", "/mnt", "/media", "/run", "/tmp", "/var", "/var/tmp", "/srv", "/opt", "/etc"),
    *("/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var", "/usr/etc"),
)
# These stay hidden even if a folder above them is opened.
_CREDENTIALS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gh", ".config/gcloud", ".the-loop"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".npmrc", ".pypirc", ".cargo/credentials.toml"),
)
DAEMONS_OWN = frozenset(SECRET_NAMES).union(
    ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "TEMPORAL_API_KEY", "THE_LOOP_CONFIG", "THE_LOOP_WORKER_TOKEN")
)
_NAMED_LIKE_A_CREDENTIAL = re.compile(
    r"\.env(\..*)?|\.claude\.json|id_(rsa|dsa|ecdsa|ed25519)|.*\.(env|pem|key|p12|pfx|jks|keystore|kdbx)"
    r"|(.*[._-])?(credentials?|creds|secrets?|tokens?|auth|passwords?|api.?keys?|cookies|service.?account)"
    r"(\.(json|ya?ml|toml|ini|txt|cfg|conf))?",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----(?:\s|\\n)+[A-Za-z0-9+/]{40}")
_SHORTEST_TOKEN = 8


class Secrets:
    """Judges the user's files and settings that are brought into a sandbox without being listed one by one."""

    names = DAEMONS_OWN

    def __init__(self, settings: Settings, environ: Mapping[str, str]) -> None:
        self.home = Path(environ.get("HOME") or Path.home())
        self._closed = self._real([*_CREDENTIALS, ".password-store", ".secrets", "/proc", *_ours(settings, environ)])
        self._broad = self._real([*_PRIVATE, ".config", ".local", ".local/share"])
        self._opened = self._real([*settings.agent.read_paths, *settings.agent.write_paths])
        values = (environ.get(name, "") for name in DAEMONS_OWN if not name.endswith(("_CONFIG", "_EMAIL")))
        self._tokens = [os.fsencode(value) for value in values if len(value) >= _SHORTEST_TOKEN]

    def holds(self, path: Path) -> bool:
        """Whether it lies where credentials do, or is named as they are."""
        real = Path(os.path.realpath(path))
        named = not real.is_dir() and any(_NAMED_LIKE_A_CREDENTIAL.fullmatch(one.name) for one in (path, real))
        return any(map(real.is_relative_to, self._closed)) or (named and real not in self._opened)

    def appear_in(self, data: bytes) -> bool:
        return any(token in data for token in self._tokens) or bool(_PRIVATE_KEY.search(data))

    def is_broad(self, folder: Path) -> bool:
        """Whether it is, or is above, one that holds all sorts of files."""
        return any(one.is_relative_to(folder) for one in self._broad)

    def is_opened(self, path: Path) -> bool:
        return any(map(Path(os.path.realpath(path)).is_relative_to, self._opened))

    def _real(self, paths: Iterable[str]) -> list[Path]:
        return [Path(os.path.realpath(path)) for path in expand(self.home, paths)]


def shared(settings: Settings, environ: Mapping[str, str], home: Path) -> Files:
    """What is the same for every item, and enough for the daemon's own git. Each entry slows a start a little."""
    agent, files = settings.agent, Files()
    files.set([*map(Path, [*_SYSTEM, *_MACOS]), *(Path("/etc", name) for name in _ETC)], "read")
    files.set(toolchains.needed(environ, home, [agent.command, agent.critic.command]), "read")
    files.set(expand(home, [*_PRIVATE, *_CREDENTIALS, environ.get("XDG_RUNTIME_DIR", "/run")]), "hidden")
    files.set(expand(home, agent.read_paths), "read")
    files.set(expand(home, agent.write_paths), "write")
    files.set(expand(home, _ours(settings, environ)), "hidden")
    return files


def _ours(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    app = settings.github.app
    ours = [settings.state.root, environ.get("THE_LOOP_CONFIG"), app.private_key_path if app else None]
    ours += [settings.fleet.key_path, settings.fleet.temporal.key_path] if settings.fleet else []
    return list(filter(None, ours))


def for_programs(shared: Files, more: Iterable[Path]) -> Files:
    """With what any other program may need. Nothing that `shared` says of a path is overruled."""
    files = Files()
    files.set([*(path for name in _ETC_FOR_PROGRAMS for path in Path("/etc").glob(name)), *more], "read")
    files.set(map(Path, [*_FOR_PROGRAMS, *_COMPANY_ACCOUNTS]), "read")
    return Files(files.access | shared.access, files.links | shared.links)


def expand(home: Path, paths: Iterable[str]) -> list[Path]:
    """A path that is not absolute starts at the user's home."""
    return [home / (path[2:] if path.partition("/")[0] == "~" else path) for path in paths]
