"""the-loop as a newcomer gets it: installed outside the checkout, and by following the quickstart."""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import scratch
from tests.agents import clis
from tests.cli.machine import wait
from tests.cli.person import Terminal, laptop_in
from tests.fakes.github import FakeGitHub
from tests.fakes.model import Model, Shell

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

_FOR_DOWNLOADS = re.compile(r"(?i)UV_.*|SSL_CERT_.*|.*_proxy")


@pytest.fixture
def uv():
    found = shutil.which("uv", path=f"{os.environ['PATH']}{os.pathsep}{scratch.PROJECT / '.tools/uv/bin'}")
    assert found, "uv is missing: run `make dev`"
    return found


@pytest.fixture
def source(tmp_path):
    """A git repository of the files that a clone has, as they stand."""
    for name in scratch.git(scratch.PROJECT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (scratch.PROJECT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(scratch.PROJECT / name, tmp_path / "source" / name)
    for command in ("init -q", "add --all", "commit -qm Release"):
        scratch.git(tmp_path / "source", *command.split())
    return tmp_path / "source"


@pytest.fixture
def newcomer(tmp_path, uv):
    """A clean home, whose PATH does not lead to this checkout."""
    with laptop_in(tmp_path) as laptop:
        elsewhere = [folder for folder in os.get_exec_path() if not Path(folder, "the-loop").exists()]
        own = laptop.cwd / ".local/bin"
        own.mkdir(parents=True)
        laptop.environ |= {name: value for name, value in os.environ.items() if _FOR_DOWNLOADS.fullmatch(name)}
        laptop.environ |= {
            "PATH": os.pathsep.join([str(own), *elsewhere, str(Path(uv).parent)]),
            "UV_CACHE_DIR": subprocess.check_output([uv, "cache", "dir"], text=True).strip(),
            "UV_PYTHON": str(Path(sys.executable).resolve()),
        }
        yield laptop


def shell(user, line, cwd=None):
    options = {"env": user.environ, "cwd": cwd or user.cwd, "stdin": subprocess.DEVNULL}
    done = subprocess.run(line, shell=True, text=True, capture_output=True, **options)
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_passes_once_installed(newcomer, source, way):
    if way == "wheel":
        shell(newcomer, "uv build --out-dir ../dist && uv tool install ../dist/*.whl", source)
    else:
        shell(newcomer, f"uv tool install git+{source.as_uri()}")
    shutil.rmtree(source)
    assert shell(newcomer, "command -v the-loop").startswith(str(newcomer.cwd))
    assert "into `main`" in shell(newcomer, "the-loop demo")


def test_running_agents_go_on_after_a_reinstall_and_a_restart(newcomer, source, tmp_path):
    def agent_says(words):
        (folder / "next").write_text(words)
        (folder / "next").rename(folder / "say")
        wait(lambda: words in shell(newcomer, "the-loop events local:1"), 60)

    (folder := tmp_path / "shared").mkdir()
    script = f'cd {folder}; while sleep 0.1; do [ -e say ] && the-loop comment "$(cat say)" && rm say; done'
    newcomer.configure(agent={"harness": "command", "command": ["sh", "-c", script], "writePaths": [str(folder)]})
    shell(newcomer, "uv tool install . && the-loop daemon start", source)
    newcomer.client.open_local(newcomer.ticket())
    agent_says("Before the reinstall")
    wait(lambda: not (folder / "say").exists())
    shell(newcomer, "uv tool install --force . && the-loop daemon restart", source)
    agent_says("After the reinstall")
    assert newcomer.client.item("local:1").card.waits_for == "agent"


def test_make_demo_sets_a_fresh_clone_up(newcomer, source):
    assert "into `main`" in shell(newcomer, "make demo", source)


def work(turn):
    """What a model would do with each assignment of the ad-hoc loop."""
    item, node = [("", ""), *re.findall(r"graph complete (\S+) --node (work|complete)", turn.said)][-1]
    claim = f"the-loop graph complete {item} --node {node}"
    steps = {
        "work": f"echo done > {item}.md && git add . && git commit -qm Work && "
        f"the-loop pr create --title Work --body Done && {claim} --summary Done",
        "complete": f"the-loop comment Shipped. && {claim}",
    }
    return Shell(steps[node]) if node and not turn.steps else "Done."


async def test_the_quickstart_leads_from_a_clean_home_to_two_merged_tickets(newcomer, source, tmp_path):
    blocks = re.findall(r"```(sh|text)\n(.*?)```", (source / "docs/quickstart.md").read_text(), re.DOTALL)
    files = {"Makefile": "test:\n\ttrue\n"}
    mine = scratch.repository(tmp_path / "hello", files)
    scratch.git(mine, "remote", "add", "origin", "git@github.com:octo/hello.git")

    def type_in(line):
        if not line.startswith("the-loop"):
            return shell(newcomer, line, source)
        with Terminal(shlex.split(line), newcomer.environ, mine) as terminal:
            if line.split()[1] in ("demo", "run"):
                terminal.answers("[a]pprove", "approve")
            return terminal.ends()

    async with FakeGitHub(tmp_path / "github", login="octocat") as github:
        repo = github.create_repo("octo/hello", files)
        issue = repo.open_issue()
        outcomes = iter(
            [
                lambda: any("ready for your review" in comment.text for comment in issue.comments),
                lambda: issue.closed and any("Shipped." in comment.text for comment in issue.comments),
            ]
        )
        with Model(work) as model:
            claude = clis.setup("claude", model.url)
            (newcomer.cwd / ".local/bin/claude").symlink_to(claude.agent["command"][0])
            newcomer.environ |= claude.env | {"GH_TOKEN": github.token, "GITHUB_API_URL": github.url}
            for kind, block in blocks:
                for line in block.splitlines():
                    if kind == "sh":
                        await asyncio.to_thread(type_in, line)
                    else:
                        issue.comment(line, by="octocat")
                        await scratch.until(next(outcomes), timeout=120, what=f"the answer to `{line}`")
    assert (mine / "local-1.md").exists()
    assert repo.pulls[0].merged and repo.file("issue-1.md").strip() == "done"
    assert newcomer.state.daemon_pid() is None
