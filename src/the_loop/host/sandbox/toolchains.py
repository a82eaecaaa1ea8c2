"""Finds the files that a user's programs need, and none of the credentials that lie beside them."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import the_loop

# Under the home folder. Version managers find these through HOME, so PATH alone does not lead to them.
MANAGED = (
    *(".pyenv", ".nvm", ".nodenv", ".rbenv", ".rvm", ".goenv", ".rustup", ".volta", ".asdf", ".ghcup"),
    *(".sdkman/candidates", ".tool-versions", ".local/lib", ".local/share/mise", ".local/share/fnm"),
    ".local/share/pnpm/global",
)
AUTHORITIES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "NIX_SSL_CERT_FILE", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"),
)
# Each names a folder or file that is only read.
LOCATIONS = (
    *("PYENV_ROOT", "NVM_DIR", "RBENV_ROOT", "RUSTUP_HOME", "VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR"),
    *("JAVA_HOME", "GOROOT", "DOTNET_ROOT", "ANDROID_HOME", "LOCALE_ARCHIVE", "TERMINFO"),
    *AUTHORITIES,
)
_BESIDE_PYTHON = Path(sys.executable).with_name("the-loop")
THE_LOOP = _BESIDE_PYTHON if _BESIDE_PYTHON.exists() else Path(shutil.which("the-loop") or sys.argv[0]).absolute()
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
# A folder that has one of these beside `bin` is all toolchain: a JDK, Maven, Gradle, Go or Flutter.
_WHOLE = ("lib/jrt-fs.jar", "jre/lib/rt.jar", "bin/m2.conf", "init.d/readme.txt", "pkg/tool", "bin/flutter")
# Package managers that keep more than the usual parts: Homebrew and conda.
_MORE_PARTS = {"Cellar": ("Cellar", "opt", "etc/ca-certificates", "etc/openssl@3"), "conda-meta": ("ssl", "conda-meta")}
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")


def needed(environ: Mapping[str, str], home: Path, commands: Iterable[Iterable[str]]) -> set[Path]:
    """What the-loop itself, the programs on PATH, and `commands` with the files that they name, need to run."""
    paths = {home / name for name in MANAGED} | {Path(the_loop.__file__).parent, Path(sys.executable), THE_LOOP}
    paths |= {Path(environ[name]) for name in LOCATIONS if name in environ}
    paths |= {*_installation(Path(sys.prefix, "bin"), home), *_installation(Path(sys.base_prefix, "bin"), home)}
    programs: set[Path] = set()
    for folder in filter(Path.is_absolute, map(Path, environ.get("PATH", "").split(os.pathsep))):
        paths.update(_installation(folder, home))
        programs.update(_links_in(folder))
    for command in commands:
        for position, word in enumerate(command):
            found = shutil.which(word, path=environ.get("PATH")) if position == 0 else word.rpartition("=")[2]
            if found and found.startswith("/") and os.path.isfile(found):  # noqa: PTH113 - a word may be too long.
                programs.add(Path(found))
    return {path for path in paths | with_libraries(programs, home) if path.is_absolute()}


def with_libraries(programs: set[Path], home: Path) -> set[Path]:
    paths = set(programs)
    for folder in {Path(os.path.realpath(program)).parent for program in programs} | {p.parent for p in programs}:
        if folder.name == "bin" or "node_modules" in folder.parts or _is_add_on(folder):
            paths.update(_installation(folder, home))
    return paths


def _installation(folder: Path, home: Path) -> Iterator[Path]:
    """A folder of programs, and the libraries that were installed with it."""
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
        return
    yield folder
    if folder.name != "bin" or folder.parent == folder.parent.parent:
        return
    prefix = folder.parent
    yield from (prefix / part for part in _PREFIX_PARTS)
    if prefix not in (home, home / ".local"):  # There, `share` holds every application's data.
        yield prefix / "share"
        yield from [prefix] * any(os.access(prefix / mark, os.F_OK) for mark in _WHOLE)
        for mark, parts in _MORE_PARTS.items():
            yield from (prefix / part for part in parts if os.access(prefix / mark, os.F_OK))
    if os.access(prefix / "pyvenv.cfg", os.R_OK):
        yield folder / "python"
        if (base := Path(os.path.realpath(folder / "python")).parent) != folder.resolve():
            yield from _installation(base, home)


def _is_add_on(folder: Path) -> bool:
    """A program under /opt, such as a browser, keeps its libraries in its own folder."""
    return folder.parts[1:2] == ("opt",) and any(folder.glob("*.so"))


def _links_in(folder: Path) -> Iterator[Path]:
    """The programs that installers have linked into a folder. Of the system's many, few lead out of /usr."""
    with suppress(OSError), os.scandir(folder) as entries:
        links = [entry for entry in entries if entry.is_symlink()]
        if str(folder) in _SYSTEM_PROGRAMS:
            links = [link for link in links if _leaves_usr(link.path)]
        yield from (Path(link) for link in links if link.is_file() and os.access(link, os.X_OK))


def _leaves_usr(link: str) -> bool:
    target = os.readlink(link)  # noqa: PTH115 - there are hundreds.
    return target.startswith("/") and not os.path.realpath(target).startswith(("/usr/", "/bin/", "/sbin/", "/lib"))
