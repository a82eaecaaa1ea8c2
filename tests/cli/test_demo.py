"""`the-loop demo`."""

import os
import re
import shlex
import signal

import httpx
import pytest

from tests.agents import clis
from tests.cli.machine import wait
from tests.cli.person import running_in
from tests.fakes.model import Model, Shell
from the_loop.demo.project import TICKETS
from the_loop.process import catalog


@pytest.fixture
def visitor(laptop):
    """Has a broken config, no sandbox and no agent, and is left with nothing of the demo's."""
    (temporary := laptop.root / "tmp").mkdir()
    laptop.configure(unknown=True)
    laptop.only_on_path("git", "tmux", "env", "sh")
    laptop.environ |= {"TMPDIR": str(temporary), "THE_LOOP_CONFIG": str(laptop.config)}
    before = set(laptop.root.rglob("*"))
    yield laptop
    assert set(laptop.root.rglob("*")) == before
    wait(lambda: not running_in(temporary))


def test_it_takes_a_bug_to_a_proven_merge_and_says_what_is_scripted(visitor):
    story = ("agent is a script", '"rock-&-roll", not', "the daemon finds", "fail without the change", "AssertionError")
    story += ("by itself", "into `main`", '\n  "rock-roll"\n')
    printed = visitor.run("demo")
    assert re.search(".*".join(story), printed, re.DOTALL), printed


def test_on_a_terminal_it_asks_and_a_hang_up_leaves_nothing(visitor):
    with visitor.terminal("demo") as terminal:
        terminal.sees("fail without the change")
        terminal.sees("[a]pprove")
        terminal.process.send_signal(signal.SIGHUP)
        terminal.ends(1)
    assert "Merged" not in terminal.text


@pytest.mark.slow
def test_the_full_demo_walks_every_phase(visitor):
    printed = visitor.run("demo", "--full")
    titles = [node.title for node in catalog.load(catalog.WORK_ITEM_LOOP).chain() if node.title]
    assert re.findall(r"[●◆] (.*)", printed) == [*titles, "Complete"]
    assert "I heard you" not in printed


@pytest.mark.agents
def test_the_real_claude_code_can_play_the_agent(laptop):
    ticket = TICKETS[0]

    def fix(turn):
        claim = "the-loop graph complete local-1 --node"
        if turn.steps:
            return "Done."
        if "--node complete" in turn.said:
            return Shell(f"{claim} complete")
        write = f"printf %s {shlex.quote(ticket.source(-1))} > {ticket.file}"
        return Shell(f"{write} && git commit -qam Fix && {claim} work --summary Fixed.")

    with Model(fix) as model:
        claude = clis.setup("claude", model.url)
        (link := laptop.root / "bin/claude").parent.mkdir()
        link.symlink_to(claude.agent["command"][0])
        laptop.environ |= claude.env | {"PATH": f"{link.parent}{os.pathsep}{os.environ['PATH']}"}
        assert "into `main`" in laptop.run("demo", "--agent", "claude")
    assert not laptop.config.parent.exists()


@pytest.mark.slow
def test_the_dashboard_demo_signs_in_to_several_items(visitor):
    with visitor.terminal("demo", "--ui") as terminal, httpx.Client(follow_redirects=True, trust_env=False) as browser:
        terminal.sees("4 waiting for you · 0 moving · 1 ended", timeout=100)
        page = browser.get(re.search(r"http://127\S+", terminal.text)[0])
        assert "Keep punctuation out of slugs" in page.text and "Initials crash" in page.text
        terminal.process.send_signal(signal.SIGINT)
        terminal.ends()
