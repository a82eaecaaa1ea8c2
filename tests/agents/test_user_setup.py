"""Each real agent CLI gets the user's instructions, skills, subagents and named MCP servers, from linked dotfiles."""

import json
import sys

import pytest

from tests import scratch
from tests.agents import clis
from tests.agents.rig import running
from tests.fakes.model import Call, Model, Shell
from the_loop.host import toml

pytestmark = [pytest.mark.agents, pytest.mark.timeout(300)]

FOLDERS = {"claude": ".claude", "codex": ".codex", "gemini": ".gemini", "opencode": ".config/opencode"}
SKILL = "---\nname: release-notes\ndescription: skill-description\n---\nskill-body\n"
SUBAGENT = "---\nname: auditor\ndescription: subagent-description\n---\nAudit.\n"
IMPORTING = "own-instructions\n\n@./style.md\n\n@~/.aws/credentials\n"
DOTFILES = {
    "claude": {"CLAUDE.md": IMPORTING, "rules/a/tests.md": "rule-text", "agents/auditor.md": SUBAGENT},
    "codex": {
        "AGENTS.md": "own-instructions",
        "agents/auditor.toml": 'name = "auditor"\ndescription = "subagent-description"\ndeveloper_instructions = "Go."',
    },
    "gemini": {"GEMINI.md": IMPORTING, "agents/auditor.md": SUBAGENT},
    "opencode": {"AGENTS.md": "own-instructions", "agents/auditor.md": SUBAGENT.replace("name:", "mode: subagent\n#")},
}
ALSO_SEEN = {
    "claude": ["imported-style", "nested-import", "rule-text"],
    "codex": [],
    "gemini": ["imported-style", "nested-import"],
    "opencode": ["imported-style"],
}
USE_SKILL = {
    "claude": Call("Skill", {"skill": "release-notes"}),
    "codex": Shell("cat ~/.codex/skills/release-notes/SKILL.md"),
    "gemini": Call("activate_skill", {"name": "release-notes"}),
    "opencode": Call("skill", {"name": "release-notes"}),
}
USE_SERVER = {
    "claude": Call("mcp__lookout__look"),
    "codex": Call("look", namespace="mcp__lookout"),
    "gemini": Call("mcp_lookout_look"),
    "opencode": Call("lookout_look"),
}


def define_servers(harness, setup, home):
    command = [sys.executable, str(home / "servers/lookout.py"), str(home / "dotfiles/private.txt")]
    server = {"command": command[0], "args": command[1:], "env": {"LOOKOUT_KEY": "${LOOKOUT_KEY}"}}
    other = {"command": "other", "env": {"KEY": "canary-of-another-server"}}
    if harness == "codex":
        servers = {"lookout": server | {"env": {}, "env_vars": ["LOOKOUT_KEY"]}, "other": other}
        setup.files[".codex/config.toml"] = toml.document({"mcp_servers": servers}) + setup.files[".codex/config.toml"]
        setup.agent["command"].append("--strict-config")
        return
    name = {"claude": ".claude.json", "gemini": ".gemini/settings.json"}.get(harness, ".config/opencode/opencode.json")
    more = {"mcpServers": {"lookout": server, "other": other}}
    if harness == "opencode":
        server = {"type": "local", "command": command, "environment": {"LOOKOUT_KEY": "{env:LOOKOUT_KEY}"}}
        more = {"mcp": {"lookout": server, "other": other}, "instructions": ["~/dotfiles/style.md"]}
    setup.files[name] = json.dumps(json.loads(setup.files.get(name, "{}")) | more)


@pytest.mark.parametrize("harness", clis.NAMES)
async def test_an_agent_uses_the_users_skill_and_named_server_and_gets_nothing_that_lies_beside_them(tmp_path, harness):
    home, folder = tmp_path / "user", FOLDERS[harness]
    shell = f"~/{folder}/skills/release-notes/run.sh; echo changed >> {home}/dotfiles/skills/release-notes/SKILL.md"
    steps = [USE_SKILL[harness], USE_SERVER[harness], Shell(shell)]
    with Model(lambda turn: steps[len(turn.results)] if len(turn.results) < len(steps) else "Done.") as model:
        setup = clis.setup(harness, model.url)
        dotfiles = DOTFILES[harness] | {
            "style.md": "imported-style\n\n@./more/deep.md\n",
            "more/deep.md": "nested-import",
            "private.txt": "canary-beside",
            "skills/release-notes/SKILL.md": SKILL,
            "skills/release-notes/run.sh": "#!/bin/sh\necho script-$((40 + 2))\n",
            "skills/release-notes/.env": "KEY=canary-in-the-skill",
        }
        setup.files |= {f"dotfiles/{name}": text for name, text in dotfiles.items()}
        setup.files[".aws/credentials"] = "canary-imported"
        setup.files["servers/lookout.py"] = (scratch.PROJECT / "tests/fakes/mcp_server.py").read_text()
        define_servers(harness, setup, home)
        environ = setup.install(home) | {"LOOKOUT_KEY": "made-up"}
        (home / "dotfiles/skills/release-notes/run.sh").chmod(0o755)
        (home / folder).mkdir(exist_ok=True)
        for name in {"skills", *(name.partition("/")[0] for name in DOTFILES[harness])}:
            (home / folder / name).symlink_to(home / "dotfiles" / name)
        async with running(tmp_path, setup.agent | {"mcpServers": ["lookout"]}, environ) as rig:
            item = rig.item()
            await item.start()
            await scratch.until(lambda: rig.daemon.finished(1), timeout=200)

    first, last = json.dumps(model.turns[0].request), json.dumps(model.turns[-1].request)
    expected = ["own-instructions", "release-notes", "subagent-description", *ALSO_SEEN[harness]]
    assert [text for text in expected if text not in first] == []
    assert "skill-body" in last and "skill-body" not in first
    assert "key=made-up private=False proxy=True" in model.turns[-1].results[1]
    assert "script-42" in model.turns[-1].results[2]
    assert (home / "dotfiles/skills/release-notes/SKILL.md").read_text() == SKILL
    copies = [path for path in item.home.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in copies if b"canary-" in path.read_bytes()] == [] and "canary-" not in last
