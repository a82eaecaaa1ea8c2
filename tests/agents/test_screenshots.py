"""A screenshot goes from a ticket, through the sandbox and the CLI's own tool, to the model."""

import json
import re

import pytest

from tests.agents import clis
from tests.agents.office import Office, until
from tests.fakes.model import Call, Shell
from tests.fakes.uploads import PNG, Uploads

pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]
VIEWERS = {
    "claude": ("Read", "file_path"),
    "codex": ("view_image", "path"),
    "gemini": ("read_file", "file_path"),
    "opencode": ("read", "filePath"),
}
PNG_IN_BASE64 = "iVBORw0KGgo"


@pytest.mark.parametrize("harness", clis.NAMES)
async def test_the_model_is_shown_the_tickets_screenshot(harness, tmp_path, monkeypatch):
    Uploads(monkeypatch)["/user-attachments/assets/0b1e7c1e"] = PNG
    office, (tool, argument) = Office(tmp_path, harness), VIEWERS[harness]

    def look(turn):
        path = re.search(r" is at (/\S+)", turn.history)[1]
        steps = [Call(tool, {argument: path}), Shell(f"rm {path} || echo it is read-only")]
        return steps[len(turn.results)] if len(turn.results) < len(steps) else "I have seen it."

    office.model.script = look
    async with office:
        ticket = office.issue(
            body=f"It looks like this: ![Image]({office.github.origin}/user-attachments/assets/0b1e7c1e)"
        )
        ticket.issue.comment("the-loop do")
        await until(lambda: len(office.model.turns) >= 3)
        before, after, last = office.model.turns[:3]
        assert PNG_IN_BASE64 not in json.dumps(before.request) and PNG_IN_BASE64 in json.dumps(after.request)
        assert "it is read-only" in last.results[-1] and not ticket.item.agent.prompts
