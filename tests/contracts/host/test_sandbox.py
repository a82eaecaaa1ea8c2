import os
import shlex
import shutil
import socket
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.contracts.host.machine import BACKENDS, ITEM, OTHER, REPO, Machine, put
from tests.fakes.web import Website
from tests.scratch import PROJECT
from the_loop.core.model.ports import Refused
from the_loop.host.layout import Layout

BWRAP = shutil.which("bwrap")


@pytest.fixture(params=BACKENDS)
def machine(tmp_path, request):
    return Machine(tmp_path, request.param)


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


def test_only_listed_files_are_shown_wherever_the_others_lie(machine):
    """A folder beside the project's own stands for /srv/app."""
    with tempfile.TemporaryDirectory(dir=PROJECT / ".venv") as folder:
        secret = put(Path(folder, "app/.env"))
        assert (
            machine.readable([secret], sandbox="none") == machine.readable([secret], read_paths=(folder,)) == {secret}
        )
        assert machine.readable([secret]) == set()
    assert machine.shell("find /srv /mnt /media /boot -mindepth 1; find / -maxdepth 1 -type f -size +0") == ""
    assert not {"shadow", "fstab", "environment", "apt"} & set(machine.shell("ls /etc").split())
    if machine.backend == "bubblewrap":  # On Linux, srt hides a folder under an empty one that can be written.
        assert machine.shell("for one in / /etc /usr /usr/src /tmp; do test -w $one && echo $one; done") == "/tmp"


def test_the_daemons_process_and_every_socket_outside_are_out_of_reach(machine):
    with socket.socket(socket.AF_UNIX) as tmux, socket.socket(socket.AF_UNIX) as abstract, Website() as api:
        for listener, address in ((tmux, str(machine.layout.tmux_socket)), (abstract, f"\0{uuid.uuid4()}")):
            listener.bind(address)
            listener.listen()
        script = (
            "import os, socket\n"
            f"print(socket.socket(socket.AF_UNIX).connect_ex({tmux.getsockname()!r}) == 0)\n"
            f"print(os.readlink('/proc/self/ns/pid') == {str(Path('/proc/self/ns/pid').readlink())!r})\n"
            f"print(socket.socket(socket.AF_UNIX).connect_ex({abstract.getsockname()!r}) == 0)\n"
            f"print(socket.socket().connect_ex(('127.0.0.1', {api.port})) == 0)"
        )
        line = shlex.join([sys.executable, "-c", script])
        assert machine.shell(line, sandbox="none").split() == ["True"] * 4
        assert machine.shell(line).split() == ["False"] * 4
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
    assert (machine.layout.tmp(ITEM) / "note").read_text() == "kept\n"


@pytest.mark.parametrize("mode", [*BACKENDS, "none"])
def test_sockets_fit_in_the_temporary_folder_however_deep_the_state_is(tmp_path, mode):
    machine = Machine(tmp_path / ("deep" * 30), mode)
    script = "import multiprocessing, tempfile; print(multiprocessing.Manager().list([1]), tempfile.mkstemp()[1])"
    shown, made = machine.shell(shlex.join([sys.executable, "-c", script]), sandbox=mode).split()
    assert shown == "[1]" and (machine.layout.tmp(ITEM) / Path(made).name).exists()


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


@pytest.mark.parametrize(
    ("bwrap", "cause"),
    [
        ("", "not installed"),
        ("echo No userns >&2; exit 1", "No userns"),
        ("true", "did not run"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "could read a file"),
        (f'for w; do shift; [ "$w" = --unshare-net ] || set -- "$@" "$w"; done; exec {BWRAP} "$@"', "could connect"),
    ],
)
def test_nothing_runs_where_the_sandbox_is_not_seen_to_hold(tmp_path, bwrap, cause):
    machine = Machine(tmp_path)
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
