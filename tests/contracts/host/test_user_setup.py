"""What of the user's set-up is copied for an agent, which MCP servers it gets, and what `doctor` says of the rest."""

import json
import os
import random
import sys

import msgspec
import pytest

from tests.agents.rig import REPO
from the_loop.cli.setup import user_setup_report
from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Checkout, Site
from the_loop.host.harnesses import HARNESSES, mcp_servers, user_setup
from the_loop.host.invocation import Invoker
from the_loop.host.layout import Layout
from the_loop.host.sandbox.confinement import Sandbox
from the_loop.host.sandbox.files import Secrets

TOKEN = "made-up-daemon-token"


class User:
    def __init__(self, root):
        self.home, self.item, self.agent = root / "user", root / "item", {}
        self.environ = {"HOME": str(self.home), "PATH": os.environ["PATH"], "GH_TOKEN": TOKEN}
        self.item.mkdir()

    @property
    def settings(self):
        return msgspec.convert({"agent": self.agent}, Settings)

    def has(self, files, links=()):
        for name in [*files, *links]:
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            if name in files:
                (self.home / name).write_text(files[name] if isinstance(files[name], str) else json.dumps(files[name]))
            else:
                (self.home / name).symlink_to(self.home / links[name])

    def copied(self, harness="claude"):
        parts = HARNESSES[harness].setup(self.environ)
        user_setup.UserSetup(parts, Secrets(self.settings, self.environ)).install(self.item)
        return {str(path.relative_to(self.item)): path.read_text() for path in self.item.rglob("*") if path.is_file()}

    def doctor(self, harness="claude"):
        return "\n".join(map(" ".join, user_setup_report.rows(HARNESSES[harness], self.settings, self.environ)))

    def servers(self, *names):
        self.agent["mcpServers"] = names
        secrets = Secrets(self.settings, self.environ)
        return mcp_servers.chosen(HARNESSES["claude"], self.settings.agent, self.environ, secrets)


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def test_skills_come_however_dotfiles_link_them(user):
    files = {"dots/a/SKILL.md": "a", "dots/a/ref/x.md": "x", "dots/b/SKILL.md": "b", "dots/b/go.py": "go"}
    links = {".claude/skills/a": "dots/a", ".claude/skills/b/SKILL.md": "dots/b/SKILL.md"}
    user.has(files | {".claude/skills/notes.txt": "no skill"}, links | {".claude/skills/b/go.py": "dots/b/go.py"})
    assert user.copied() == {name.replace("dots", ".claude/skills"): text for name, text in files.items()}
    assert user.doctor() == "claude set-up ok agents get a copy of 2 skills"


@pytest.mark.parametrize(
    ("files", "links", "why"),
    [
        ({".ssh/work": "canary"}, {".claude/skills/a/x.md": ".ssh/work"}, "a link out of its skill"),
        ({"diary/may.md": "canary"}, {".claude/skills/a/data": "diary"}, "a link out of its skill"),
        ({".claude/.credentials.json": "canary"}, {".claude/rules/x.md": ".claude/.credentials.json"}, "another kind"),
        ({".codex/auth.json": "canary"}, {".claude/CLAUDE.md": ".codex/auth.json"}, "credential"),
        ({"notes": "canary"}, {".claude/skills/b/SKILL.md": "notes"}, "another kind"),
        ({"diary.md": "canary"}, {".claude/rules/all": "."}, "a private folder"),
        ({".aws/notes.md": "canary"}, {".claude/agents": ".aws"}, "a private folder"),
        ({".claude/skills/a/.env": "canary"}, {}, "hidden"),
        ({".claude/skills/a/token.json": "canary"}, {}, "credential"),
        ({".claude/skills/a/run.sh": f"canary={TOKEN}"}, {}, "credential"),
        ({".claude/skills/a/sa.json": f"canary PRIVATE KEY-----\\n{'A' * 64}"}, {}, "credential"),
        ({".claude/skills/a/big.bin": "canary" * 1_000_000}, {}, "over 5 MB"),
        ({".claude/CLAUDE.md": "@settings.json", ".claude/settings.json": {"x": "canary"}}, {}, "not a document"),
        ({".claude/CLAUDE.md": "@~/.ssh/notes.md", ".ssh/notes.md": "canary"}, {}, "credential"),
        ({".claude/CLAUDE.md": "@gone.md"}, {}, "not found"),
        ({".claude/agents/a.md": "---\nauth:\n  token: canary\n---\n"}, {}, "credential"),
        ({}, {".claude/skills/gone": "nowhere"}, "a broken link"),
        ({}, {".claude/rules/x.md": ".claude/rules/x.md"}, "a broken link"),
    ],
)
def test_what_may_be_private_stays_behind_and_doctor_says_why(user, files, links, why):
    user.has(files | {".claude/skills/a/SKILL.md": "skill"}, links)
    copied = user.copied()
    assert copied[".claude/skills/a/SKILL.md"] == "skill" and "canary" not in str(copied)
    assert why in user.doctor().partition("left behind: ")[2]


def test_read_paths_opens_what_a_skill_links_to(user):
    user.has({".claude/skills/a/SKILL.md": "a", "shared/x.md": "x"}, {".claude/skills/a/x.md": "shared/x.md"})
    user.agent["readPaths"] = ["~/shared"]
    assert user.copied()[".claude/skills/a/x.md"] == "x"


def test_imports_name_their_copies_and_code_and_addresses_are_no_imports(user):
    text = "\ufeffSee @~/my\\ docs/a.md.\r\n`@b.md` me@b.md @bob\r\n```\r\n@b.md\r\n```\r\n@rules/r.md"
    files = {"my docs/a.md": "@../.claude/CLAUDE.md", ".claude/b.md": "canary", ".claude/rules/r.md": "rule"}
    user.has(files | {".claude/CLAUDE.md": text})
    copied = user.copied()
    (name,) = copied.keys() - {".claude/CLAUDE.md", ".claude/rules/r.md"}
    assert copied[name] == "@../CLAUDE.md"
    assert copied[".claude/CLAUDE.md"] == (
        f"See @./{name.removeprefix('.claude/')} .\n`@b.md` me@b.md @bob\n```\n@b.md\n```\n@./rules/r.md"
    )


def test_text_that_imports_nothing_is_copied_as_it_is(user):
    chance, pieces = random.Random(1), ["@", "@x", "`", "```", "\n", " ", "~/", "..", "/", "\\ ", "#", "é", "x" * 300]
    for _ in range(200):
        user.has({".claude/CLAUDE.md": (text := "".join(chance.choices(pieces, k=12)))})
        assert user.copied() == {".claude/CLAUDE.md": text}


def test_a_subagent_comes_without_servers_of_its_own(user):
    markdown = "---\nname: a\nmcpServers:\n  - db:\n      env: {KEY: canary}\n\nmodel: m\n---\nmcpServers: prose\n"
    user.has({".claude/agents/a.md": markdown, ".codex/agents/a.toml": 'name = "a"\n[mcp_servers.db]\nurl = "canary"'})
    assert user.copied()[".claude/agents/a.md"] == "---\nname: a\nmodel: m\n---\nmcpServers: prose\n"
    assert user.copied("codex")[".codex/agents/a.toml"] == '"name" = "a"\n'


def test_each_start_throws_away_what_the_agent_made_of_its_copy(user):
    user.has({".claude/skills/a/SKILL.md": "a", "keep/mine.md": "mine"})
    (user.item / ".claude/rules").mkdir(parents=True)
    (user.item / ".claude/rules/planted.md").write_text("planted")
    (user.item / ".claude/skills").symlink_to(user.home / "keep")
    assert user.copied() == {".claude/skills/a/SKILL.md": "a"}
    assert [path.name for path in (user.home / "keep").iterdir()] == ["mine.md"]


def test_instructions_come_first_when_there_are_too_many_files(user, monkeypatch):
    monkeypatch.setattr(user_setup, "MAX_FILES", 2)
    user.has({f".claude/skills/{name}/SKILL.md": name for name in "ab"} | {".claude/agents/x.md": "x"})
    assert user.copied().keys() == {".claude/agents/x.md", ".claude/skills/a/SKILL.md"}
    assert "~/.claude/skills/b/SKILL.md (past 2 files" in user.doctor()


def test_opencode_reads_what_claude_code_has_where_it_has_nothing_of_its_own(user):
    user.has({".claude/CLAUDE.md": "c", ".claude/skills/a/SKILL.md": "a", ".agents/skills/b/SKILL.md": "b"})
    assert sorted(user.copied("opencode").values()) == ["a", "b", "c"]


def test_doctor_lists_the_hooks_plugins_and_servers_that_stay_behind(user):
    servers = {"db": {"command": "sh"}, "mail": {"url": "https://mail.example.test"}, "gone": {"command": "no-such"}}
    settings = {"hooks": {"Stop": []}, "enabledPlugins": {"lint@shop": True, "off@shop": False}}
    user.has({".claude.json": {"mcpServers": servers}, ".claude/settings.json": settings})
    assert user.servers("db", "gone").keys() == {"db", "gone"}
    said = user.doctor()
    assert "left behind: hooks for Stop; plugins lint@shop; MCP servers mail (name them in agent.mcpServers" in said
    assert "claude MCP db ok runs /" in said and "claude MCP gone fail" in said


@pytest.mark.parametrize(
    ("server", "why"),
    [
        ({"command": "x", "env": {"T": "${GH_TOKEN}"}}, "one of the-loop's own tokens"),
        ({"url": "https://x.example.test", "headers": {"A": f"Bearer {TOKEN}"}}, "one of the-loop's own tokens"),
        ({"command": "x", "env": {"T": "${ALIAS}"}}, "one of the-loop's own tokens"),
        ({}, "no one command or URL"),
        (None, "has no MCP server of that name on this machine. It has other."),
    ],
)
def test_a_server_that_cannot_be_brought_is_refused_with_the_reason(user, server, why):
    user.environ["ALIAS"] = TOKEN
    user.has({".claude.json": {"mcpServers": {"db": server, "other": {}}}})
    with pytest.raises(Refused, match=why):
        user.servers("db")
    assert "claude MCP fail" in user.doctor() and TOKEN not in user.doctor()


def test_a_server_that_was_added_for_one_project_is_found_and_only_its_script_is_shown(user):
    server = {"command": "sh", "args": ["${HOME}/mcp/run.sh", "~/mcp/data.db", "~/.ssh/agent.sh"]}
    files = dict.fromkeys(("mcp/run.sh", "mcp/data.db", ".ssh/agent.sh"), "")
    user.has(files | {".claude.json": {"projects": {"/app": {"mcpServers": {"db": server}}}}})
    shown = mcp_servers.files(user.servers("db").values(), user.environ, Secrets(user.settings, user.environ))
    assert [path for path in shown if path.is_relative_to(user.home)] == [user.home / "mcp/run.sh"]


@pytest.mark.parametrize(("untrusted", "critic"), [(False, False), (True, False), (False, True)])
def test_a_remote_server_is_reachable_with_its_key_except_from_a_fork_or_a_critic(user, tmp_path, untrusted, critic):
    server = {"type": "http", "url": "https://mcp.example.test/v1", "headers": {"Authorization": "${DOCS_KEY}"}}
    user.has({".claude.json": {"mcpServers": {"docs": server}}})
    user.environ["DOCS_KEY"] = "made-up"
    user.agent = {"harness": "claude", "command": [sys.executable], "mcpServers": ["docs"]}
    layout, claude = Layout(tmp_path / "state"), HARNESSES["claude"]
    invoker = Invoker(lambda: user.settings, layout, Sandbox(lambda: user.settings, layout, user.environ), user.environ)
    site = Site("local:1", (Checkout(REPO, "work", untrusted=untrusted),))
    context = invoker.context(site, claude, "", critic=critic)
    env = invoker.invocation(site, claude, context, lambda: claude.review(context), critic=critic).env
    rules = "".join(path.read_text() for path in layout.network(site.item).glob("*.json"))
    defined = (context.home / ".claude/.claude.json").read_text()
    assert {"DOCS_KEY" in env, "mcp.example.test" in rules, "docs" in defined} == {not (untrusted or critic)}
