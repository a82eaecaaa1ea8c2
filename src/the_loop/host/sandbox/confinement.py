"""What an agent, and every command that runs in its checkout, can see and change."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Site
from the_loop.gitcli import identity
from the_loop.host import safe_fs
from the_loop.host.layout import Layout
from the_loop.host.sandbox import toolchains

_INHERITED = (
    *("USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *toolchains.LOCATIONS,
)
DAEMONS_OWN = frozenset(
    ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "THE_LOOP_GH_WEBHOOK_SECRET")
) | {"SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "TEMPORAL_API_KEY", "THE_LOOP_CONFIG", "THE_LOOP_WORKER_TOKEN"}
_CACHES = {"XDG_CACHE_HOME": "cache", "npm_config_cache": "npm", "CARGO_HOME": "cargo", "GOPATH": "go"}
_PRIVATE = ("/home", "/root", "/mnt", "/media", "/run", "/tmp", "/var/tmp", "/var/snap", "/var/lib/lxd")
_ROOTS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")
# These stay hidden even if a folder above them is opened.
_CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gh", ".config/gcloud", ".the-loop"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".npmrc", ".pypirc", ".cargo/credentials.toml"),
)
_ISOLATION = ("--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")
_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_SHORT_TMP = "/run/tmp"  # Sockets are made in TMPDIR, and their paths are limited to about 100 bytes.
_TOOLCHAIN_SECONDS = 60

Access = Literal["hidden", "read", "write"]


class Sandbox:
    def __init__(self, settings: Callable[[], Settings], layout: Layout, environ: Mapping[str, str]) -> None:
        self._settings, self._layout, self._environ = settings, layout, environ
        self._home = Path(environ.get("HOME") or Path.home())
        self._bwrap = ""  # Set once it has been seen to work.
        self._surveyed: tuple[float, Settings, _Mounts] | None = None

    def problem(self, settings: Settings) -> str | None:
        """Why bubblewrap cannot run here, if it is wanted."""
        if settings.agent.sandbox == "none" or self._bwrap:
            return None
        if sys.platform != "linux":
            cause = "it exists only on Linux. Run the-loop in a Linux virtual machine"
        elif not (bwrap := shutil.which("bwrap", path=self._environ.get("PATH"))):
            cause = "it is not installed. Install the `bubblewrap` package"
        else:
            trial = subprocess.run([bwrap, *_ISOLATION, *_BASE, "/bin/sh", "-c", ":"], capture_output=True, env={})
            if trial.returncode == 0:
                self._bwrap = bwrap
                return None
            said = trial.stderr.decode(errors="replace").strip()
            cause = f"it failed ({said}). Allow unprivileged user namespaces (on Ubuntu, by an AppArmor profile)"
        return (
            f"Agents are confined by bubblewrap, but {cause}, or set `agent.sandbox: none`. Without a sandbox, an "
            "agent can read and change all that you can, including your keys and the-loop's own tokens and approvals."
        )

    def environment(self, site: Site, *, critic: bool = False) -> dict[str, str]:
        """The whole environment of the item's programs. Makes the folders that it names."""
        agent, scratch = self._settings().agent, self._layout.scratch(site.item)
        self._make_folders(site)
        env = {"HOME": str(self._home), "TMPDIR": str(scratch / "tmp"), "LANG": "C.UTF-8"}
        if agent.sandbox != "none":
            home = self._layout.home(site.item, critic=critic)
            env |= {"HOME": str(home), "TMPDIR": _SHORT_TMP}
            env |= {name: str((home if critic else scratch) / folder) for name, folder in _CACHES.items()}
        if site.checkouts:
            env |= identity(self._environ, site.checkouts[0].repo.url)
        wanted = {*_INHERITED, *agent.pass_env} - DAEMONS_OWN
        env |= {name: value for name, value in self._environ.items() if name in wanted or name.startswith("LC_")}
        env["PATH"] = f"{self._layout.bin}{os.pathsep}{self._environ.get('PATH', os.defpath)}"
        return env | {"THE_LOOP_WORK_ITEM": site.item}

    def wrap(
        self, site: Site, argv: Sequence[str], *, writable: Sequence[Path] = (), critic: bool = False
    ) -> list[str]:
        """The command line that runs `argv` confined, in the directory that it is started in.

        A critic has a home of its own, and cannot write the checkouts.
        Everything inside dies with the outermost process.
        """
        settings, layout, item = self._settings(), self._layout, site.item
        if settings.agent.sandbox == "none":
            return list(argv)
        if problem := self.problem(settings):
            raise Refused(problem)
        self._make_folders(site)
        home = layout.home(item, critic=critic)
        self._link_into_home(home, [*toolchains.MANAGED, *settings.agent.read_paths, *settings.agent.write_paths])
        mounts = self._shared_mounts(settings).copy()
        # A hidden folder can be written, but only in memory, so work put beside a checkout would vanish.
        mounts.set([layout.bin, layout.launch(item), layout.checkouts(item)], "read")
        mounts.set([home, layout.scratch(item), layout.signals(item), *writable], "write")
        for checkout in site.checkouts:
            mounts.set([layout.mirror(checkout.repo.name)], "read")
            mounts.set([layout.checkout(item, checkout.repo.name)], "read" if critic else "write")
        arguments = [*mounts.arguments(), "--symlink", str(layout.scratch(item) / "tmp"), _SHORT_TMP]
        return [self._bwrap, *_ISOLATION, *_BASE, *arguments, "--", *argv]

    def _shared_mounts(self, settings: Settings) -> "_Mounts":
        """What is the same for every item. Finding it takes hundreds of system calls, so it is kept for a while."""
        now = time.monotonic()
        if self._surveyed and self._surveyed[0] > now and self._surveyed[1] == settings:
            return self._surveyed[2]
        agent, app, mounts = settings.agent, settings.github.app, _Mounts()
        tools = toolchains.needed(self._environ, self._home, [agent.command, agent.critic.command])
        mounts.set([*tools, Path("/etc/resolv.conf")], "read")
        private = [*_PRIVATE, *_ROOTS_SECRETS, *_CREDENTIALS, "~", self._environ.get("XDG_RUNTIME_DIR", "/run")]
        mounts.set(self._expand(private), "hidden")
        mounts.set(self._expand(agent.read_paths), "read")
        mounts.set(self._expand(agent.write_paths), "write")
        ours = [settings.state.root, self._environ.get("THE_LOOP_CONFIG"), app.private_key_path if app else None]
        ours += [settings.fleet.key_path, settings.fleet.temporal.key_path] if settings.fleet else []
        mounts.set([*self._expand(filter(None, ours)), self._layout.root, self._layout.tmux_socket.parent], "hidden")
        self._surveyed = now + _TOOLCHAIN_SECONDS, settings, mounts
        return mounts

    def _expand(self, paths: Iterable[str]) -> list[Path]:
        """A path that is not absolute starts at the user's home."""
        return [self._home / (path[2:] if path.partition("/")[0] == "~" else path) for path in paths]

    def _link_into_home(self, home: Path, paths: Iterable[str]) -> None:
        """Programs look for `~/.rustup` in the item's home, so it gets a link to the user's."""
        for path in self._expand(paths):
            if self._home in path.parents and os.access(path, os.F_OK):
                relative = path.relative_to(self._home)
                with suppress(OSError), safe_fs.folder(home, relative.parent, make=True) as fd:
                    os.symlink(path, relative.name, dir_fd=fd)

    def _make_folders(self, site: Site) -> None:
        layout = self._layout
        for folder in (layout.home, layout.scratch, layout.signals, layout.launch):
            folder(site.item).mkdir(parents=True, exist_ok=True, mode=0o700)
        with suppress(FileExistsError):
            (layout.scratch(site.item) / "tmp").mkdir()
        link = layout.bin / "the-loop"
        if not link.is_symlink() or link.readlink() != toolchains.THE_LOOP:
            layout.bin.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            with suppress(FileExistsError):  # Another thread got there first.
                link.symlink_to(toolchains.THE_LOOP)


class _Mounts:
    """Access by real path. The deepest entry above a file decides, and of two for one path, the later."""

    def __init__(self) -> None:
        self._access: dict[str, Access] = {}
        self._links: dict[str, str] = {}

    def copy(self) -> "_Mounts":
        other = _Mounts()
        other._access, other._links = dict(self._access), dict(self._links)
        return other

    def set(self, paths: Iterable[Path], access: Access) -> None:
        for path in paths:
            if os.access(path, os.F_OK) and (real := self._resolve(path)) != real.parent:
                self._access[str(real)] = access

    def _resolve(self, path: Path) -> Path:
        """Note each link on the way, because one in a hidden folder has to be made again."""
        real = Path("/")
        for part in path.parts[1:]:
            real = real.parent if part == ".." else real / part
            if real.is_symlink():
                self._links[str(real)] = str(target := real.readlink())
                real = self._resolve(real.parent / target)
        return real

    def _above(self, path: str) -> Access:
        while path := path.rpartition("/")[0]:
            if path in self._access:
                return self._access[path]
        return "read"

    def arguments(self) -> list[str]:
        arguments: list[str] = []
        for path, access in sorted(self._access.items()):
            if access == self._above(path):
                continue
            if access != "hidden":
                arguments += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
            elif Path(path).is_dir():
                arguments += ["--tmpfs", path]
            elif Path(path).exists():
                arguments += ["--ro-bind", os.devnull, path]
        for link, target in self._links.items():
            if self._above(link) == "hidden":
                arguments += ["--symlink", target, link]
        return arguments
