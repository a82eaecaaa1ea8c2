import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scratch import environment, repository
from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Agent, GitHub, GitHubApp, Settings, State
from the_loop.core.model.values import Checkout, Repo, Site
from the_loop.host.layout import Layout
from the_loop.host.sandbox.confinement import Sandbox

ITEM, OTHER, REPO = "github:octo/hello#2", "github:octo/hello#20", "octo/hello"


def put(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


class Machine:
    """A user's home, with the-loop's state inside it."""

    def __init__(self, root):
        self.root, self.home = root, root / "home"
        self.state = self.home / "state"
        self.layout = Layout(self.state / "host")
        self.environ = environment(self.home, THE_LOOP_CONFIG=str(put(root / "shared/config.yaml")))
        self.key = put(root / "shared/app.pem")
        self.repository = repository(root / "project")
        self.site = Site(ITEM, (Checkout(Repo(REPO, str(self.repository), "main"), "loop/2"),))
        self.checkout = put(self.layout.checkout(ITEM, REPO) / "code.py", "code").parent

    def sandbox(self, **agent):
        github = GitHub(app=GitHubApp(id=1, private_key_path=str(self.key)))
        settings = Settings(agent=Agent(**agent), state=State(root=str(self.state)), github=github)
        return Sandbox(lambda: settings, self.layout, self.environ)

    def shell(self, line, *, critic=False, **agent):
        sandbox = self.sandbox(**agent)
        argv = sandbox.wrap(self.site, ["sh", "-c", line], critic=critic)
        env = sandbox.environment(self.site)
        done = subprocess.run(argv, env=env, cwd=self.checkout, capture_output=True, text=True)
        assert "bwrap:" not in done.stderr
        return done.stdout.strip()

    def readable(self, paths, **options):
        listed = shlex.join(map(str, paths))
        return {Path(line) for line in self.shell(f"grep -l secret {listed}", **options).splitlines()}

    def writable(self, paths, **options):
        self.shell("; ".join(f"echo changed > {shlex.quote(str(path))}" for path in paths), **options)
        return {path for path in paths if path.exists() and path.read_text() == "changed\n"}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("opened", [False, True], ids=["by default", "with the folder above opened"])
def test_the_daemons_files_other_items_and_credentials_cannot_be_read(machine, opened):
    layout, credentials = machine.layout, (".ssh/id_ed25519", ".config/gh/hosts.yml", ".aws/credentials", ".npmrc")
    secrets = [machine.key, Path(machine.environ["THE_LOOP_CONFIG"]), *(put(machine.home / c) for c in credentials)]
    secrets += map(put, [machine.state / "loop.db", machine.state / "operator.token", layout.transcript(ITEM)])
    secrets += map(put, [layout.checkout(OTHER, REPO) / "a", layout.home(OTHER) / "a", layout.launch(OTHER) / "a"])
    secrets += map(put, [layout.private_git_dir(ITEM, REPO) / "notes", layout.mirror("octo/other") / "HEAD"])
    diary = put(machine.home / "diary.txt")
    assert machine.readable(secrets, sandbox="none") == set(secrets)
    paths = ("~", str(machine.root / "shared")) if opened else ()
    assert machine.readable([*secrets, diary], read_paths=paths) == ({diary} if opened else set())


def test_only_the_items_own_folders_can_be_written(machine):
    layout = machine.layout
    own = [machine.checkout / "a", layout.home(ITEM) / "a", layout.scratch(ITEM) / "a", layout.signals(ITEM) / "a"]
    forbidden = [layout.mirror(REPO) / "objects/a", layout.launch(ITEM) / "settings.json", layout.bin / "git"]
    forbidden += [layout.checkout(OTHER, REPO) / "a", layout.signals(OTHER) / "a", machine.state / "loop.db"]
    forbidden += [machine.home / ".claude/settings.json", machine.home / ".pyenv/a", machine.repository / "README.md"]
    forbidden = [*map(put, forbidden), machine.key, machine.home / ".bashrc", machine.root / "new"]
    assert machine.writable(own + forbidden) == set(own)
    assert machine.readable(forbidden[:2]) == set(forbidden[:2])
    layout.home(ITEM, critic=True).mkdir()
    assert machine.writable([machine.checkout / "b"], critic=True) == set()


def test_the_daemons_process_and_tmux_socket_are_out_of_reach_and_loopback_is_not(machine):
    with socket.socket(socket.AF_UNIX) as tmux, socket.create_server(("127.0.0.1", 0)) as api:
        tmux.bind(str(machine.layout.tmux_socket))
        tmux.listen()
        script = (
            "import os, socket\n"
            f"print(socket.socket(socket.AF_UNIX).connect_ex({tmux.getsockname()!r}) == 0)\n"
            f"print(os.readlink('/proc/self/ns/pid') == {str(Path('/proc/self/ns/pid').readlink())!r})\n"
            f"print(socket.socket().connect_ex({api.getsockname()!r}) == 0)"
        )
        line = shlex.join([sys.executable, "-c", script])
        assert machine.shell(line, sandbox="none").split() == ["True", "True", "True"]
        assert machine.shell(line).split() == ["False", "False", "True"]
        machine.layout.tmux_socket.unlink()


def test_tools_under_the_home_folder_run_and_the_credentials_beside_them_stay_hidden(machine):
    home, node = machine.home, machine.home / ".nvm/versions/node/v22"
    put(home / ".cargo/bin/tool-a", '#!/bin/sh\ncat "$HOME/.rustup/name"\n')
    put(home / ".rustup/name", "a\n")
    put(node / "lib/node_modules/b/cli", f"#!/bin/sh\ncat {node}/lib/node_modules/b/name\n")
    put(node / "lib/node_modules/b/name", "b\n")
    put(home / ".local/share/c/versions/1.0", "#!/bin/sh\necho c\n")
    links = {node / "bin/tool-b": "../lib/node_modules/b/cli", home / ".local/bin/tool-c": "../share/c/current"}
    for link, target in (links | {home / ".local/share/c/current": "versions/1.0"}).items():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(target)
    command = (str(put(home / "agents/run", '#!/bin/sh\ncat "$1"\n')), str(put(home / "agents/script.txt", "d")))
    folders = [home / ".cargo/bin", node / "bin", home / ".local/bin", home, machine.environ["PATH"]]
    machine.environ["PATH"] = os.pathsep.join(map(str, folders))
    assert machine.shell(f"tool-a; tool-b; tool-c; {shlex.join(command)}", command=command).split() == list("abcd")
    beside = [".cargo/credentials.toml", ".local/share/keyrings/login", ".local/share/c/auth.json", "agents/.env", "a"]
    assert machine.readable([put(home / name) for name in beside], command=command) == set()


def test_the_loop_itself_and_temporary_files_work_inside(machine):
    line = f'command -v the-loop; {sys.executable} -c "import the_loop.core.model.refs" && echo kept > "$TMPDIR/note"'
    assert machine.shell(line) == str(machine.layout.bin / "the-loop")
    assert (machine.layout.scratch(ITEM) / "tmp/note").read_text() == "kept\n"


def test_configured_paths_are_opened_and_found_from_the_agents_home(machine):
    npmrc, cached = put(machine.home / ".npmrc"), put(machine.home / ".m2/jar")
    paths = {"read_paths": ("~/.npmrc", "~/missing"), "write_paths": ("~/.m2",)}
    assert machine.shell("cat ~/.npmrc", **paths) == "secret"
    assert machine.writable([npmrc, cached], **paths) == {cached}


@pytest.mark.parametrize("mode", ["bubblewrap", "none"])
def test_the_environment_holds_no_token_of_the_daemons_even_when_asked_to(machine, mode):
    tokens = ("GH_TOKEN", "GITHUB_TOKEN", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "THE_LOOP_GH_WEBHOOK_SECRET")
    machine.environ |= dict.fromkeys((*tokens, "AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK"), "made-up") | {"EXTRA": "1"}
    env = machine.sandbox(sandbox=mode, pass_env=("EXTRA", *tokens)).environment(machine.site)
    assert "made-up" not in env.values()
    assert (env["EXTRA"], env["THE_LOOP_WORK_ITEM"], env["GIT_AUTHOR_NAME"]) == ("1", ITEM, "Test")


@pytest.mark.parametrize(("bwrap", "cause"), [("", "not installed"), ("echo No userns >&2; exit 1", "No userns")])
def test_nothing_runs_unconfined_where_bubblewrap_cannot_run(machine, bwrap, cause):
    if bwrap:
        put(machine.root / "bin/bwrap", f"#!/bin/sh\n{bwrap}\n")
    machine.environ["PATH"] = str(machine.root / "bin")
    with pytest.raises(Refused, match=rf"{cause}.*agent\.sandbox: none"):
        machine.sandbox().wrap(machine.site, ["true"])
    assert machine.sandbox(sandbox="none").wrap(machine.site, ["true"]) == ["true"]


def test_root_inside_has_no_privileges(machine):
    assert machine.shell("grep CapEff /proc/self/status").split()[1] == "0" * 16


def test_names_that_look_alike_get_different_places_and_sockets_fit(tmp_path):
    layout = Layout(tmp_path / ("deep" * 40))
    items = ["github:a/b-c#1", "github:a-b/c#1", "github:a/b.c#1", "local:1"]
    assert len({layout.session_name(item) for item in items}) == len({layout.item_dir(item) for item in items}) == 4
    assert len(str(layout.tmux_socket)) <= 100 and layout.tmux_socket != Layout(tmp_path / ("deep" * 41)).tmux_socket
