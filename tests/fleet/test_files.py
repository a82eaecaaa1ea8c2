"""An item's files follow it to whichever worker has its agent."""

import re
from pathlib import Path

import pytest

from tests.fakes.uploads import PNG, Uploads
from tests.fleet.world import PATIENCE
from tests.scratch import until

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


async def test_a_worker_gets_the_discussion_and_later_attachments_and_drops_them_at_the_end(make_fleet, monkeypatch):
    Uploads(monkeypatch)["/user-attachments/assets/0b1e7c1e"] = PNG
    fleet = await make_fleet()
    worker = await fleet.worker("w1")
    ticket = fleet.issue()
    ticket.issue.comment("Many words. " * 1000)
    ticket.issue.comment("the-loop do")
    await ticket.agent.hears("Read all of it")
    ticket.issue.comment(f"![]({fleet.github.origin}/user-attachments/assets/0b1e7c1e)")
    await ticket.agent.hears(".png")

    discussion, picture = map(Path, re.findall(r" is (?:in|at) (/\S+\.(?:md|png))", ticket.agent.heard))
    assert discussion.parent == picture.parent == worker.layout.files(ticket.ref)
    assert "Many words." in discussion.read_text() and picture.read_bytes() == PNG
    ticket.issue.comment("the-loop stop")
    await until(lambda: not picture.exists() and not any(fleet.layout.files(ticket.ref).iterdir()), PATIENCE)
