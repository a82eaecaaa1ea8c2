"""`init` and `doctor`, against the fake GitLab."""

import asyncio

import pytest
import yaml

from tests import scratch
from tests.fakes.gitlab import FakeGitLab
from the_loop.cli.setup import gitlab_origin


@pytest.fixture
async def repo(tmp_path):
    async with FakeGitLab(tmp_path / "gitlab") as gitlab:
        yield gitlab.create_repo("octo/sub/hello")


@pytest.fixture
def run(laptop, repo):
    laptop.cwd = scratch.repository(laptop.root / "hello", {"Makefile": "test:\n\ttrue\n"})
    laptop.only_on_path("git", "tmux", "bwrap", codex="true")
    laptop.environ |= {"OPENAI_API_KEY": "made-up", "GITLAB_TOKEN": repo.github.token}
    scratch.git(laptop.cwd, "remote", "add", "origin", f"{repo.web}.git")

    async def run(*words, **options):
        return " ".join((await asyncio.to_thread(laptop.run, *words, **options)).split())

    return run


@pytest.mark.slow
async def test_init_sends_the_token_only_to_a_server_that_was_named(laptop, run, repo):
    gitlab = repo.github
    await run("init", "--yes")
    assert not gitlab.requests and "gitlab:" not in laptop.config.read_text()
    for words in (["--gitlab-url", f"{gitlab.url}/"], ["--repository", "gitlab:octo/sub/hello"]):
        assert "All is in order" in await run("init", "--force", *words)
        written = yaml.safe_load(laptop.config.read_text())
        assert written["repositories"] == [{"name": "gitlab:octo/sub/hello", "testCommand": "make test"}]
        assert written["routing"] == {"authorizedUsers": [{"gitlab": "loop-bot"}]}
        assert written["gitlab"] == {"url": gitlab.url}


@pytest.mark.slow
async def test_doctor_names_what_the_token_cannot_do_and_what_the_webhook_lacks(laptop, run, repo):
    gitlab, routing = repo.github, {"authorizedUsers": [{"gitlab": "octocat"}]}
    settings = {"repositories": [repo.web], "gitlab": {"url": gitlab.url}, "routing": routing}
    laptop.config.parent.mkdir(exist_ok=True)
    laptop.config.write_text(yaml.safe_dump({**settings, "webhooks": {"gitlabWebhook": {"enabled": True}}}))
    gitlab.scopes, repo.access[gitlab.login] = ["read_api"], "write"
    repo.hooks.append({"url": "https://loop.example.test/gitlab-webhook", "note_events": True})
    printed = await run("doctor", code=1)
    for fix in ("has only read_api", "Developers may not merge", "Issues, Merge requests, Pipelines"):
        assert fix in printed


@pytest.mark.parametrize(
    ("remote", "url", "site"),
    [
        ("git@gitlab.com:octo/sub/hello.git", "", "https://gitlab.com"),
        ("ssh://git@altssh.gitlab.com:443/octo/sub/hello.git", "", "https://gitlab.com"),
        ("https://me:p@ss@git.example.test:3000/octo/sub/hello.git", "", "https://git.example.test:3000"),
        ("https://gitlab.com/octo/sub/hello/-/work_items/7", "", "https://gitlab.com"),
        ("https://example.test/code/octo/sub/hello", "https://example.test/code", "https://example.test/code"),
    ],
)
def test_a_remote_keeps_its_server_and_all_its_groups(remote, url, site):
    assert gitlab_origin.located(remote, url) == (site, "octo/sub/hello")


def test_only_gitlab_com_and_gitlab_host_are_taken_for_gitlab_unasked():
    def found(host, **environ):
        return gitlab_origin.find(None, f"git@{host}:octo/sub/hello.git", "", environ)

    assert found("gitlab.com") and found("git.example.test", GITLAB_HOST="https://git.example.test")
    assert not found("gitlab.example.test") and not found("github.com", GITLAB_TOKEN="made-up")
