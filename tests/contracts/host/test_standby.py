"""Text that goes to tmux inside a script stays text."""

import shutil
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from the_loop.host import standby

TRICKY = st.sampled_from([*"\"'\\$~;#%{}\n\t -é😀", "#{pid}", "#(touch canary)", "$HOME", "\n# note", "%if", "\\;"])


@pytest.fixture(scope="module")
def tmux(tmp_path_factory):
    client = [shutil.which("tmux"), "-u", "-S", str(tmp_path_factory.mktemp("tmux") / "socket"), "-f", "/dev/null"]
    subprocess.run([*client, "new-session", "-d", "--", "sleep", "600"], env={"PATH": "/usr/bin:/bin"}, check=True)
    yield client
    subprocess.run([*client, "kill-server"], check=True)


@settings(max_examples=60)
@given(st.lists(TRICKY | st.text("abc", min_size=1), min_size=1, max_size=30).map("".join))
@example(";")
@example("~")
@example('" ; kill-server ; "')
def test_any_text_reaches_the_buffer_unchanged(tmux, text):
    waiting = standby.Standby()
    waiting.prepare(tmux)
    client = waiting.send(standby.script("ours", text, ["display", "-p", "ran"]))
    assert standby.printed(client, 30) == "ran\n"
    assert subprocess.run([*tmux, "save-buffer", "-b", "ours", "-"], capture_output=True).stdout.decode() == text


def test_a_client_without_a_server_reports_that_nothing_ran(tmp_path):
    waiting = standby.Standby()
    waiting.prepare([shutil.which("tmux"), "-S", str(tmp_path / "none")])
    assert standby.printed(waiting.send(b"display -p ran\n"), 30) is None
