"""`init`, `doctor`, `config`, `install` and `slack manifest`."""

import asyncio
import json
import runpy
import subprocess

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests import scratch
from tests.agents import clis
from tests.fakes.github import FakeGitHub
from tests.fakes.model import Model
from the_loop import config
from the_loop.cli.setup import adding, checks, discovery


@pytest.fixture
def developer(laptop):
    laptop.cwd = scratch.repository(laptop.root / "hello", {"Makefile": "test:\n\ttrue\n"})
    laptop.only_on_path("git", "tmux", "bwrap", claude="true", codex="true")
    laptop.environ["OPENAI_API_KEY"] = "made-up"
    return laptop


async def test_init_finds_everything_and_never_overwrites_silently(developer, tmp_path):
    async with FakeGitHub(tmp_path / "github", login="octocat") as github:
        github.create_repo("octo/hello")
        scratch.git(developer.cwd, "remote", "add", "origin", "https://me:hunter2@github.com/octo/hello.git")
        developer.environ |= {"GH_TOKEN": github.token, "GITHUB_API_URL": github.url}
        assert "All is in order" in await asyncio.to_thread(developer.run, "init", "--yes")
        text = developer.config.read_text()
        assert len(text.splitlines()) <= 10
        assert yaml.safe_load(text) == {
            "repositories": [{"name": "octo/hello", "testCommand": "make test"}],
            "routing": {"authorizedUsers": ["octocat"]},
            "github": {"apiUrl": github.url},
            "agent": {"harness": "codex"},
        }
        jsonschema.validate(yaml.safe_load(text), json.loads(developer.run("config", "schema")))

        assert "left alone" in developer.run("init", "--yes", code=1)
        assert "owner/repo" in developer.run("init", "--force", "--user", "x", "--repository", "hello", code=2)
        assert developer.config.read_text() == text
        printed = await asyncio.to_thread(developer.run, "init", "--force", "--repository", "octo/gone", code=1)
        assert "GitHub does not show it" in printed
        assert developer.config.with_name("config.yaml.1").read_text() == text


async def test_init_adds_a_second_repository_and_sees_through_an_ssh_alias(developer, tmp_path):
    ssh = '[ "$1 $2" = "-G work" ] && echo "user git\nhostname github.com"'
    developer.only_on_path("git", "tmux", "bwrap", codex="true", ssh=ssh)
    async with FakeGitHub(tmp_path / "github", login="octocat") as github:
        github.create_repo("octo/hello"), github.create_repo("octo/first")
        developer.environ |= {"GH_TOKEN": github.token, "GITHUB_API_URL": github.url}
        await asyncio.to_thread(developer.run, "init", "--yes", "--repository", "octo/first")
        before = yaml.safe_load(developer.config.read_text())
        scratch.git(developer.cwd, "remote", "add", "origin", "git@work:octo/hello.git")
        assert "notifications" in await asyncio.to_thread(developer.run, "init", "--yes")
    before["repositories"].append({"name": "octo/hello", "testCommand": "make test"})
    assert yaml.safe_load(text := developer.config.read_text()) == before and "# who may command" in text


@pytest.mark.parametrize(
    "text",
    [
        "# mine\nrepositories:\n  - octo/first  # mine\n\nservice:\n  port: 1\n",
        "# mine\nservice: {port: 1}\nrepositories:\n- name: octo/first",
        "# mine\r\nrepositories:\r\n  - octo/first\r\nservice: {port: 1}\r\n...\r\n",
        "# mine\nrepositories: [octo/first]\n",
        "# mine\nrepositories: []\n",
        "# mine\nservice: {port: 1}\n",
        '# mine\n{"service": {"port": 1}}',
    ],
)
def test_a_repository_is_added_to_a_config_however_it_is_laid_out(text):
    entry, before = {"name": "octo/hello", "testCommand": "echo 'a: b' # c"}, yaml.safe_load(text)
    edited = adding.with_repository(text, entry | {"setupCommand": ""})
    assert yaml.safe_load(edited) == before | {"repositories": [*before.get("repositories", ()), entry]}
    edited = adding.with_person(adding.with_person(edited, {"gitea": "no"}), {"gitlab": "12"})
    edited = adding.with_setting(edited, "gitea", "url", "https://git.example.test")
    assert yaml.safe_load(edited)["routing"] == {"authorizedUsers": [{"gitea": "no"}, {"gitlab": "12"}]}
    assert yaml.safe_load(edited)["gitea"] == {"url": "https://git.example.test"}
    assert edited.count("# mine") == text.count("# mine")


async def test_init_adds_a_repository_on_another_service_with_its_server_and_a_person_there(developer, tmp_path):
    local = f"repositories: [{developer.cwd}]\nagent: {{harness: codex}}\n"
    developer.config.parent.mkdir(exist_ok=True)
    async with FakeGitHub(tmp_path / "github", login="octocat") as github:
        github.create_repo("octo/hello")
        developer.environ |= {"GH_TOKEN": github.token}
        words = "init", "--repository", "octo/hello", "--api-url", github.url
        developer.config.write_text(local + "routing: {gates: {review: {required: 2}}}\n")
        assert "left alone" in developer.run(*words, code=1)
        developer.config.write_text(local)
        assert "All is in order" in await asyncio.to_thread(developer.run, *words)
    assert "left alone" in developer.run("init", "--repository", "octo/b", "--api-url", f"{github.url}/b", code=1)
    assert yaml.safe_load(developer.config.read_text()) == {
        "repositories": [str(developer.cwd), {"name": "octo/hello"}],
        "agent": {"harness": "codex"},
        "routing": {"authorizedUsers": [{"github": "octocat"}]},
        "github": {"apiUrl": github.url},
    }


def test_init_asks_only_what_it_cannot_find_and_takes_no_host_for_github_unasked(developer):
    scratch.git(developer.cwd, "remote", "add", "origin", "git@git.example.test:octo/hello.git")
    (developer.cwd / "Makefile").unlink()
    (developer.root / "bin/bwrap").unlink()
    with developer.terminal("init", "--config", str(path := developer.root / "new/config.yaml")) as terminal:
        terminal.answers("GitHub Enterprise? [y/N]", "")
        terminal.answers("local tickets only)?", "")
        terminal.answers("(Enter for none)?", 'echo "a: b" # c')
        terminal.answers("without a sandbox? [y/N]", "Yes")
        terminal.ends()
    entry = {"name": str(developer.cwd), "testCommand": 'echo "a: b" # c'}
    agent = {"harness": "codex", "sandbox": "none"}
    assert yaml.safe_load(path.read_text()) == {"repositories": [entry], "agent": agent}


async def test_init_takes_a_pasted_url_for_a_repository_on_that_server(developer, tmp_path):
    assert "--api-url" in developer.run("init", "--repository", "https://git.example.test/octo/hello", code=2)
    assert not developer.config.exists()
    async with FakeGitHub(tmp_path / "github", login="octocat") as github:
        github.create_repo("octo/hello")
        scratch.git(developer.cwd, "remote", "add", "origin", "git@github.com:octo/hello.git")
        developer.environ |= {"GH_TOKEN": github.token, "GITHUB_API_URL": github.url}
        await asyncio.to_thread(developer.run, "init", "--repository", "https://github.com/octo/hello")
    entry = {"name": "octo/hello", "testCommand": "make test"}
    assert yaml.safe_load(developer.config.read_text())["repositories"] == [entry]


@given(
    st.sampled_from(["https://{}/", "https://me:p@ss@{}/", "git@{}:", "ssh://git@ssh.{}:443/", "{}:", "git://www.{}/"]),
    st.from_regex(r"[A-Za-z0-9][a-z0-9-]{0,8}/[a-z0-9._-]{0,8}[a-s]", fullmatch=True),
    st.sampled_from(["", ".git", "/", ".git/"]),
)
def test_every_spelling_of_a_remote_gives_its_host_and_name(start, name, end):
    assert discovery.parse_remote(start.format("github.com") + name + end) == ("github.com", name)
    assert discovery.parse_remote(f"srv/{name}") is None


def test_doctor_gives_each_failure_its_fix_and_starts_nothing(developer):
    developer.only_on_path("git", tmux="echo tmux 2.9a", bwrap="echo no namespaces >&2; exit 1", claude="true")
    developer.configure(agent={"harnesses": ["gemini"]}, repositories=["octo/hello"], slack={})
    report = developer.json("doctor", code=1)
    failed = {check["name"]: check["detail"] for check in report["checks"] if check["status"] == "fail"}
    fixes = {
        "people": "routing.authorizedUsers",
        "tmux": "3.2 or later",
        "sandbox": "no namespaces",
        "agent claude": "log in",
        "agent gemini": "npm install",
        "GitHub login": "gh auth login",
        "Slack tokens": "SLACK_BOT_TOKEN",
    }
    assert failed.keys() == fixes.keys() and all(fixes[name] in failed[name] for name in fixes), failed
    assert not report["ok"] and not developer.state.root.exists()

    developer.configure(routing={"maxSesions": 1})
    assert "maxSessions" in developer.json("doctor", code=2)["checks"][0]["detail"]
    assert "maxSessions" in developer.run("config", "check", code=2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("routing: {authorizedUsers: [octocat], gates: {review: {approvers: [hubot]}}}", "hubot cannot approve"),
        ("routing: {authorizedUsers: [octocat], gates: {review: {required: 2}}}", "too few people"),
        ("graphs: [missing.yaml]", "missing.yaml cannot be read"),
        ("graphs: [config.yaml]", "graphs"),
    ],
)
def test_a_config_whose_keys_are_valid_can_still_be_wrong(tmp_path, text, words):
    (path := tmp_path / "config.yaml").write_text(text)
    [failure] = [check for check in checks.of_config(path, config.load(path, {})) if check.status == "fail"]
    assert words in failure.detail


def test_a_gate_that_only_a_repository_may_define_is_a_note(tmp_path):
    (path := tmp_path / "config.yaml").write_text("routing: {gates: {team-human-approval: {required: 1}}}")
    [_, check] = checks.of_config(path, config.load(path, {}))
    assert check.status == "note" and "Did you mean `human-approval`?" in check.detail


def test_the_slack_manifest_is_json_for_socket_mode(laptop):
    assert json.loads(laptop.run("slack", "manifest"))["settings"]["socket_mode_enabled"]


def test_install_can_be_repeated_but_keeps_a_persons_edit(laptop):
    laptop.run("install")
    laptop.run("install")
    (skill := laptop.cwd / ".agents/skills/the-loop/SKILL.md").write_text("mine")
    assert "--force" in laptop.run("install", code=1)
    assert skill.read_text() == "mine"
    laptop.run("install", "--force")
    assert skill.read_text().startswith('---\nname: "the-loop"')


@pytest.mark.agents
@pytest.mark.parametrize(
    ("harness", "arguments", "words"),
    [
        ("claude", ["-p", "/the-loop:work-on 7"], "Work on this ticket: 7"),
        ("codex", ["exec", "hello"], "the-loop/SKILL.md"),
        ("gemini", ["--skip-trust", "-p", "hello"], "finish a ticket with the-loop"),
        ("opencode", ["run", "hello"], "finish a ticket with the-loop"),
    ],
)
def test_the_real_cli_loads_what_was_installed(laptop, harness, arguments, words):
    laptop.run("install")
    with Model() as model:
        setup = clis.setup(harness, model.url)
        if harness == "gemini":
            chosen = json.loads(setup.files[path := ".gemini/settings.json"])
            setup.files[path] = json.dumps(chosen | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
        options = {"env": setup.install(laptop.cwd), "cwd": laptop.project(), "stdin": subprocess.DEVNULL}
        done = subprocess.run([*setup.agent["command"], *arguments], capture_output=True, timeout=100, **options)
    assert any(words in json.dumps(turn.request) for turn in model.turns), done


def test_the_reference_and_the_schema_are_those_of_the_code():
    for path, text in runpy.run_path(scratch.PROJECT / "scripts/reference.py")["pages"]().items():
        assert path.read_text() == text, f"{path.name} is stale: run `make docs`"
