"""Choosing a sandbox, and what is particular to srt. `test_sandbox.py` and `test_network.py` run under both."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests import scratch
from tests.contracts.host.machine import BACKENDS, Machine, put
from the_loop.cli.setup import checks, consent
from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Settings, State
from the_loop.errors import LoopError
from the_loop.host.sandbox import backends, srt
from the_loop.host.sandbox.policy import Files, Policy

_SEATBELT = """
const { wrapCommandWithSandboxMacOS } = await import(process.argv[1]);
const { filesystem: files, network } = JSON.parse(process.argv[2]);
console.log(wrapCommandWithSandboxMacOS({
  command: "true", needsNetworkRestriction: true, httpProxyPort: 1234, socksProxyPort: 1234, ...network,
  readConfig: { denyOnly: files.denyRead, allowWithinDeny: files.allowRead },
  writeConfig: { allowOnly: files.allowWrite, denyWithinAllow: files.denyWrite },
}));
"""


def refusal_with_no_offer(root):
    settings, environ = Settings(state=State(root=str(root))), {"HOME": str(root), "PATH": str(root / "bin")}
    with pytest.raises(LoopError) as refusal:
        consent.waived(SimpleNamespace(interactive=True), settings, environ, "Do without?")
    assert "none" not in str(refusal.value) and checks.sandbox(settings, environ).detail == str(refusal.value)
    return str(refusal.value)


@pytest.mark.parametrize("installed", [True, False])
def test_ubuntu_gets_the_commands_that_let_bubblewrap_run(tmp_path, monkeypatch, installed):
    monkeypatch.setattr(backends, "_APPARMOR_SWITCH", put(tmp_path / "switch", "1\n"))
    if installed:
        put(tmp_path / "bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    assert "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in refusal_with_no_offer(tmp_path)


def test_a_mac_gets_srt_and_is_told_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "npm install -g @anthropic-ai/sandbox-runtime" in refusal_with_no_offer(tmp_path)


def test_nothing_runs_under_an_srt_that_does_not_confine(tmp_path):
    machine = Machine(tmp_path)
    put(tmp_path / "bin/srt", '#!/bin/sh\nshift 3; exec "$@"\n')
    machine.environ["PATH"] = str(tmp_path / "bin")
    with pytest.raises(Refused, match="could read a file"):
        machine.sandbox(sandbox="srt").wrap(machine.site, ["true"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_command_that_a_signal_ends_has_failed_and_a_checkout_is_left_as_it_was(tmp_path, backend):
    machine = Machine(tmp_path, backend)
    with machine.start("ls -A; mkdir .vscode && echo x > .gitmodules && echo wrote; kill -TERM $$") as command:
        assert command.stdout.read().split() == ["code.py", "wrote"]
    assert command.returncode == 143


def test_folders_in_memory_have_a_size(tmp_path):
    sizes = Machine(tmp_path).shell(
        "df -B1M --output=size /tmp /var/tmp /dev/shm | tail -n +2; test -w /dev && echo /dev"
    )
    assert sizes.split() == ["1024"] * 3


@pytest.mark.agents
def test_the_seatbelt_profile_that_srt_writes_shows_an_item_inside_a_hidden_folder(tmp_path):
    """The profile is only read here. Nothing on Linux can run it."""
    files = Files({"/Users/me": "read", "/Users/me/state": "hidden", "/Users/me/state/item": "write"}, {"/var": "x"})
    settings = json.dumps(srt.settings(Policy(files, tmp_path, None), mac=True))
    module = scratch.NODE_MODULES / "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js"
    argv = ["node", "--input-type=module", "-e", _SEATBELT, str(module), settings]
    done = subprocess.run(argv, env=scratch.environment(tmp_path), cwd=tmp_path, capture_output=True, text=True)
    profile = " ".join(done.stdout.split())
    assert '(deny file-read* (subpath "/")' in profile and '(regex "^/va[r]$")' in profile
    assert '(regex "^/Users/me/stat[e](/.*)?$") (require-not (subpath "/Users/me/state/item"))' in profile
    assert '(allow file-write* (subpath "/Users/me/state/item") (with' in profile
    assert profile.count("(allow network-outbound (remote ip") == 1 and "localhost:1234" in profile
