"""The list of what a sandbox shows: the system, toolchains, and what the user opens."""

from collections.abc import Iterable, Mapping
from pathlib import Path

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


def shared(settings: Settings, environ: Mapping[str, str], home: Path) -> Files:
    """What is the same for every item, and enough for the daemon's own git. Each entry slows a start a little."""
    agent, app, files = settings.agent, settings.github.app, Files()
    files.set([*map(Path, [*_SYSTEM, *_MACOS]), *(Path("/etc", name) for name in _ETC)], "read")
    files.set(toolchains.needed(environ, home, [agent.command, agent.critic.command]), "read")
    files.set(expand(home, [*_PRIVATE, *_CREDENTIALS, environ.get("XDG_RUNTIME_DIR", "/run")]), "hidden")
    files.set(expand(home, agent.read_paths), "read")
    files.set(expand(home, agent.write_paths), "write")
    ours = [settings.state.root, environ.get("THE_LOOP_CONFIG"), app.private_key_path if app else None]
    ours += [settings.fleet.key_path, settings.fleet.temporal.key_path] if settings.fleet else []
    files.set(expand(home, filter(None, ours)), "hidden")
    return files


def for_programs(shared: Files, more: Iterable[Path]) -> Files:
    """With what any other program may need. Nothing that `shared` says of a path is overruled."""
    files = Files()
    files.set([*(path for name in _ETC_FOR_PROGRAMS for path in Path("/etc").glob(name)), *more], "read")
    files.set(map(Path, [*_FOR_PROGRAMS, *_COMPANY_ACCOUNTS]), "read")
    return Files(files.access | shared.access, files.links | shared.links)


def expand(home: Path, paths: Iterable[str]) -> list[Path]:
    """A path that is not absolute starts at the user's home."""
    return [home / (path[2:] if path.partition("/")[0] == "~" else path) for path in paths]
