"""`init` and `doctor`, against the real Gitea."""

import pytest
import yaml

from tests import scratch
from the_loop.cli.setup.gitea_origin import located


@pytest.fixture
def repo(gitea):
    return gitea.create_repo("octo/hello")


@pytest.fixture
def developer(laptop, gitea, repo):
    laptop.cwd = scratch.repository(laptop.root / "hello", {"Makefile": "test:\n\ttrue\n"})
    laptop.only_on_path("git", "tmux", "bwrap", codex="true")
    laptop.environ |= {"OPENAI_API_KEY": "made-up", "GITEA_TOKEN": gitea.token}
    scratch.git(laptop.cwd, "remote", "add", "origin", repo.remote())
    return laptop


@pytest.mark.gitea
def test_init_sends_the_token_only_to_a_server_that_was_named_or_confirmed(developer, gitea, repo):
    expected = {
        "repositories": [{"name": "gitea:octo/hello", "testCommand": "make test"}],
        "routing": {"authorizedUsers": [{"gitea": "loop-bot"}]},
        "gitea": {"url": gitea.url},
        "agent": {"harness": "codex"},
    }
    assert "--gitea-url" in developer.run("init", "--yes") and "gitea:" not in developer.config.read_text()
    for words in (["--gitea-url", f"{gitea.url}/"], ["--repository", repo.web], ["--repository", "gitea:octo/hello"]):
        assert "All is in order" in developer.run("init", "--force", *words)
        assert yaml.safe_load(developer.config.read_text()) == expected
    developer.run("init", "--yes", "--repository", f"gitea:{gitea.create_repo('octo/named').name}")
    scratch.git(developer.cwd, "remote", "set-url", "origin", gitea.create_repo("octo/cloned").clone_url)
    developer.run("init", "--yes")
    added = yaml.safe_load(developer.config.read_text())["repositories"][1:]
    assert [entry["name"] for entry in added] == ["gitea:octo/named", "gitea:octo/cloned"]
    scratch.git(developer.cwd, "remote", "set-url", "origin", repo.remote())
    developer.config.unlink()
    with developer.terminal("init") as terminal:
        terminal.answers("Gitea or Forgejo? [y/N]", "y")
        terminal.ends()
    assert yaml.safe_load(developer.config.read_text()) == expected


@pytest.mark.gitea
def test_doctor_names_what_would_stop_a_merge_or_a_webhook(developer, gitea, repo):
    def doctor(code):
        return " ".join(developer.run("doctor", code=code).split())

    settings = {
        "repositories": [repo.web],
        "gitea": {"url": gitea.url},
        "webhooks": {"giteaWebhook": {"enabled": True}},
    }
    developer.config.parent.mkdir(exist_ok=True)
    developer.config.write_text(yaml.safe_dump({**settings, "routing": {"authorizedUsers": [{"gitea": "octocat"}]}}))
    repo.protect(enable_merge_whitelist=True, merge_whitelist_usernames=["octocat"], required_approvals=1)
    printed = doctor(1)
    assert all(fix in printed for fix in ("merge allowlist", "only an admin", "Set THE_LOOP_GITEA_WEBHOOK_SECRET"))

    developer.environ |= {"GITEA_TOKEN": gitea.server.token("octocat"), "THE_LOOP_GITEA_WEBHOOK_SECRET": "made-up"}
    target = {"url": f"{gitea.url}/gitea-webhook", "content_type": "json"}
    hook = repo.call("POST", "/hooks", {"type": "gitea", "active": True, "events": ["issues"], "config": target})
    assert "It lacks: pull_request" in doctor(1)
    repo.call("PATCH", f"/hooks/{hook['id']}", {"events": ["issues", "pull_request", "status"]})
    assert "needs 1 approving review" in doctor(0)

    developer.environ["GITEA_TOKEN"] = gitea.server.new_token("octocat", ["read:user", "write:repository"])
    assert "write:issue" in doctor(1)
    for scopes in (["read:repository", "write:issue"], ["write:repository", "read:issue"]):
        developer.environ["GITEA_TOKEN"] = gitea.server.new_token("octocat", ["read:user", *scopes])
        assert "lacks a scope" in doctor(1) and not repo.issues
    developer.environ["GITEA_TOKEN"] = "0" * 40
    assert "Gitea rejects GITEA_TOKEN" in doctor(1)


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://me:p@ss@git.example.test:3000/code/octo/hello.git", "https://git.example.test:3000/code"),
        ("ssh://git@git.example.test:2222/octo/hello.git", "https://git.example.test"),
        ("git@git.example.test:octo/hello", "https://git.example.test"),
    ],
)
def test_a_remote_says_where_its_server_is(remote, url):
    assert located(remote) == (url, "octo/hello")
