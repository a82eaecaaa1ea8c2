"""What the dashboard shows of a real agent CLI's work, in Chromium, under the installed daemon."""

import pytest
from playwright.async_api import expect

from tests.agents import clis
from tests.agents.office import Office, until
from tests.fakes.model import INPUT, OUTPUT
from tests.web.browser import button, open_page, page, sign_in

__all__ = ["open_page", "page"]
pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]


@pytest.fixture(params=["claude", "codex"])
async def world(request, tmp_path):
    async with Office(tmp_path, request.param, {"routing": {"tmux": {"parkAfterSeconds": 3}}}) as office:
        yield office


async def test_receipts_the_screen_the_conversation_and_tokens_are_true(world, page):
    ticket = world.issue("Greet people", "It should say hello.")
    ticket.issue.comment("the-loop do")

    async def parked(times):
        await until(lambda: len(ticket.events("session.parked")) == times and ticket.item.agent.state == "off")

    async def tab(name):
        await page.locator("#tabs").get_by_role("link", name=name).click()

    await parked(1)
    await sign_in(page, world, ticket.ref)
    await tab("Timeline")
    await page.get_by_label("Reply to the agent").fill(f"Is it polite? Mind {clis.KEY}")
    await button(page, "Send").click()
    await expect(page.locator(".timeline .person .fate")).to_have_text(["read"])
    await parked(2)

    await tab("Screen")
    await expect(page.locator(".screen")).to_contain_text("Is it polite?")
    await expect(page.locator(".screen")).to_contain_text("I am waiting.")
    await expect(page.locator("#earlier")).to_contain_text("The agent was started again")
    await tab("Conversation")
    await expect(page.locator(".dialogue .tool").filter(has_text="pr create")).not_to_have_count(0)
    await expect(page.locator(".dialogue .prompt").last).to_contain_text("Is it polite? Mind [redacted]")
    await expect(page.locator(".dialogue .reply").last).to_contain_text("I am waiting.")

    await ticket.comment("the-loop stop")
    await ticket.ends()
    world.model.script = lambda turn: "Nothing to add."
    await ticket.comment("the-loop do")
    await expect(page.locator(".dialogue > ol > li").last).to_contain_text("Nothing to add.")
    await ticket.comment("the-loop stop")
    await ticket.ends()
    spent = len(world.model.turns) * (INPUT + OUTPUT)
    await expect(page.locator("#facts dd.sum")).to_have_text(f"{spent:,}")
    assert sum(tokens for _, tokens, *_ in world.store.usage_by_day(2, 0)) == spent
