"""Settings that only one of the real agent CLIs has, as its docs describe them."""

import json
import re

import pytest

from tests import scratch
from tests.agents import clis
from tests.agents.rig import running
from tests.fakes.model import Model, Shell

pytestmark = [pytest.mark.agents, pytest.mark.timeout(300)]


async def first_turn(root, setup):
    async with running(root, setup.agent, setup.install(root / "user")) as rig:
        await rig.item().start()
        await scratch.until(lambda: rig.daemon.finished(1), timeout=120)


async def test_codex_knows_every_setting_and_reads_the_users_instruction_files(tmp_path):
    with Model() as model:
        setup = clis.setup("codex", model.url)
        setup.agent["command"].append("--strict-config")
        setup.files[".codex/config.toml"] = 'model_instructions_file = "mine.md"\n' + setup.files[".codex/config.toml"]
        setup.files |= {".codex/mine.md": "own-prompt", ".codex/AGENTS.override.md": "overriding-rules"}
        await first_turn(tmp_path, setup)
    request = json.dumps(model.turns[0].request)
    assert "own-prompt" in request and "overriding-rules" in request


async def test_opencode_takes_its_key_from_a_file_that_the_sandbox_hides(tmp_path):
    with Model() as model:
        setup, config = clis.setup("opencode", model.url), ".config/opencode/opencode.json"
        setup.files[config] = setup.files[config].replace("{env:SCRIPTED_KEY}", "{file:~/.secrets/key}")
        setup.files[".secrets/key"] = "made-up-key-in-a-file\n"
        await first_turn(tmp_path, setup)
    assert "made-up-key-in-a-file" in model.credentials


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_a_codex_critic_can_read_its_copy_with_the_shell_that_is_its_only_tool(tmp_path, sandbox):
    def script(turn):
        copy = re.search(r"The changes in (\S+) against", turn.history)[1]
        return '{"findings": []}' if turn.steps else Shell(f"cat {copy}/notes.txt")

    with Model(script) as model:
        setup = clis.setup("codex", model.url)
        async with running(tmp_path, setup.agent | {"sandbox": sandbox}, setup.install(tmp_path / "user")) as rig:
            item = rig.item(files={"notes.txt": "unchanged-file"})
            await item.criticise()
    assert "unchanged-file" in model.turns[-1].result
