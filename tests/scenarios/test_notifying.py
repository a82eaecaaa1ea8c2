"""The operator is told when an item begins to need a person."""

import json
import os

import pytest

from tests.fakes.web import Website
from tests.scratch import until
from the_loop.daemon import notifying


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(notifying, "SETTLE_SECONDS", 0.01)


async def test_the_desktop_shows_each_wait_once_and_a_title_stays_text(make_world, tmp_path):
    (tmp_path / "desktop").mkdir()
    shown, sender = tmp_path / "shown", tmp_path / "desktop/notify-send"
    shown.touch()
    sender.write_text(f'#!/bin/sh\necho "$*" >> {shown}\n')
    sender.chmod(0o755)
    environ = {"PATH": f"{sender.parent}:{os.environ['PATH']}", "DBUS_SESSION_BUS_ADDRESS": "made-up"}
    world = await make_world({}, environ)
    ticket = world.issue("<b>$(Greet)</b>")
    await ticket.comment("the-loop do")
    await ticket.walk_to("review")
    await until(shown.read_text)
    await ticket.comment("the-loop status")
    await ticket.comment("the-loop pause")
    await until(lambda: "paused" in shown.read_text())
    first, _ = shown.read_text().splitlines()
    assert first.startswith("-- the-loop: octo/hello#1 needs you")
    assert first.endswith("&lt;b&gt;$(Greet)&lt;/b&gt;: the change awaits approval")


@pytest.mark.slow
async def test_a_phone_is_reached_through_apprise(make_world):
    with Website() as site:
        world = await make_world({}, {"APPRISE_URLS": f"json://127.0.0.1:{site.port}/phone"})
        await world.ticket_at("review")
        await until(lambda: site.posted)
    assert "the change awaits approval" in json.loads(site.posted[0])["message"]
