"""The dashboard in Chromium."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests import scratch
from tests.scenarios.world import World
from tests.scratch import until
from tests.web.browser import button, fits_a_phone, press, rework, sign_in
from the_loop.core.model import events
from the_loop.core.rules.merge.verdict import FIRST_CHECKS_WAIT

pytestmark = pytest.mark.browser


@pytest.fixture
async def world(tmp_path):
    async with World(tmp_path, {"service": {"port": scratch.free_port()}}) as world:
        yield world


async def test_an_item_goes_through_its_gate_to_a_merge(world, page):
    await sign_in(page, world)
    await expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    ticket = await world.ticket_at("review")
    await expect(page).to_have_title(re.compile(r"^\(1\) "))
    await page.keyboard.press("j")
    await page.keyboard.press("Enter")
    await expect(page.locator(".diff .added")).to_contain_text("+hello")
    await expect(page.locator("[aria-current=step]")).to_contain_text("Review")

    await page.keyboard.press("r")
    await page.keyboard.type("Greet the whole world.")
    await press(page, "Request changes")
    await ticket.agent.hears("Greet the whole world.")
    await expect(page.locator("[aria-current=step]")).to_contain_text("Work")
    await rework(ticket, "hello, world\n")
    await expect(button(page, "Approve")).to_be_visible()
    await expect(page.locator(".diff .added")).to_contain_text("+hello, world")
    await expect(page.get_by_role("textbox")).to_be_empty()
    await press(page, "Approve")
    await until(lambda: ticket.item.approved)
    await world.advance(FIRST_CHECKS_WAIT)

    await expect(page.locator("#facts")).to_contain_text("Merged")
    assert ticket.pull.merged and world.repo.file("greeting.txt") == "hello, world\n"


async def test_a_gate_is_never_swapped_under_its_reader(world, page):
    ticket = await world.ticket_at("review")
    await sign_in(page, world, ticket.ref)
    await expect(page.locator(".diff .added")).to_contain_text("+hello")
    await page.get_by_role("textbox").fill("Looks fi")
    await ticket.comment("the-loop changes say goodbye", by="hubot")
    await rework(ticket, "goodbye\n")

    await expect(page.locator("#facts")).to_contain_text(ticket.pull.head[:7])
    await expect(button(page, "Approve")).to_be_disabled()
    await expect(page.locator(".diff .added")).to_contain_text("+hello")
    await button(page, "Show the latest").click()
    await expect(page.locator(".since .added")).to_contain_text("+goodbye")
    await expect(page.get_by_role("textbox")).to_have_value("Looks fi")
    await press(page, "Approve")
    (approval,) = await until(lambda: ticket.events("gate.approved"))
    assert [*approval["commits"].values()] == [ticket.pull.head]


async def test_a_press_on_a_request_that_has_only_just_appeared_does_nothing(world, page):
    ticket = await world.ticket()
    await sign_in(page, world, ticket.ref)
    await page.evaluate(
        """new MutationObserver((_, observer) => {
            const approve = document.querySelector("[value=approve]");
            if (approve) { observer.disconnect(); approve.click(); window.told = toast.textContent; }
        }).observe(document.body, {childList: true, subtree: true})"""
    )
    await ticket.walk_to("review")
    await expect(button(page, "Approve")).to_be_visible()
    assert "had only just changed" in await page.evaluate("told")
    await page.locator("#toast").evaluate("toast => toast.replaceChildren()")
    await press(page, "Pause")
    await until(lambda: ticket.item.paused)
    assert not ticket.events("gate.approved")


async def test_a_half_typed_reply_outlives_updates_and_a_restart(world, page):
    ticket = await world.ticket()
    await sign_in(page, world, ticket.ref)
    reply = page.get_by_label("Reply to the agent")
    await reply.fill("Use the parser")
    await page.keyboard.press("Home")
    await ticket.agent.verb(events.Question, "Which | way\n-|-:\nleft|right")
    await expect(page.locator("#question")).to_contain_text("right")
    await page.keyboard.type("Please. ")
    await expect(reply).to_have_value("Please. Use the parser")
    await page.get_by_label("Your answer").fill("Lef")
    await ticket.comment("Go right.")
    await expect(page.locator("#timeline")).to_contain_text("Go right.")
    await page.keyboard.type("t")
    await expect(page.get_by_label("Your answer")).to_have_value("Left")
    assert not page.complaints

    await world.restart()
    await expect(page.locator("#main")).to_contain_text("the-loop ui")
    await sign_in(page, world, ticket.ref)
    assert all("Failed to load resource" in complaint for complaint in page.complaints)
    page.complaints.clear()
    await reply.press("Control+Enter")
    await ticket.agent.hears("Please. Use the parser")
    await expect(page.locator(".timeline .person .fate")).to_have_text(["sent", "sent"])
    await expect(reply).to_be_empty()


async def test_phases_are_chosen_and_the_item_is_watched_and_stopped_on_a_phone(world, page):
    await page.set_viewport_size({"width": 360, "height": 740})
    ticket = await world.ticket("the-loop start", title="W" * 200)
    await sign_in(page, world, ticket.ref)
    await fits_a_phone(page)
    await page.get_by_label("Self review").uncheck()
    await page.get_by_label("Brainstorming").check()
    await press(page, "Execute")
    await expect(page.locator("[aria-current=step]")).to_contain_text("Brainstorming")
    assert ticket.item.run.selections.skipped == ("self-review",)

    await page.get_by_role("link", name="Screen").click()
    await expect(page.locator(".screen")).to_have_text(re.compile(r"^heard \d+ characters$"))
    await ticket.comment("a word for the pane")
    await expect(page.locator(".screen")).to_have_text(re.compile(r"characters\s+heard"))
    page.once("dialog", lambda dialog: dialog.accept())
    await press(page, "Stop")
    await ticket.ends()
    await fits_a_phone(page)
    for name in ("Insights", "Archive", "Board"):
        async with page.expect_navigation():
            await page.locator("#nav").get_by_role("link", name=name).click()
        await fits_a_phone(page)


async def test_another_server_on_loopback_is_sent_neither_the_cookie_nor_the_path(world, page):
    heard = []

    async def serve(reader, writer):
        heard.append(await reader.read(65536))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        ticket = await world.ticket()
        await ticket.agent.say(f"See the [preview](http://127.0.0.1:{server.sockets[0].getsockname()[1]}/ui/x/).")
        await sign_in(page, world, ticket.ref)
        await page.get_by_role("link", name="preview").click()
        request = await until(lambda: next((one for one in heard if b"GET /ui/x/" in one), None))
    assert not re.search(rb"(?im)^(cookie|referer):", request)

    await page.goto(world.daemon.url)
    await expect(page.get_by_role("heading", name="Needs you")).to_be_visible()
    assert all("401" in complaint for complaint in page.complaints)
    page.complaints.clear()
