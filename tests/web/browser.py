"""Chromium, and what people do in it. Any console error, a CSP violation among them, fails the test."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
expect.set_options(timeout=30_000)


@pytest.fixture
async def open_page(make_world):
    """Opens a page for a world. It is closed before the worlds are."""
    chromium, pages = shutil.which("chromium"), []
    assert chromium, "Install Chromium, such as with `apt install chromium`."

    async def open_page(world):
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS.split(), env=world.environ)
        page = await (await browser.new_context()).new_page()
        page.complaints = []
        page.on("console", lambda said: said.type in ("error", "warning") and page.complaints.append(said.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        pages.append((browser, page))
        return page

    async with async_playwright() as playwright:
        yield open_page
        complaints = [complaint for _, page in pages for complaint in page.complaints]
        for browser, _ in pages:
            await browser.close()
    assert not complaints, complaints


@pytest.fixture
async def page(world, open_page):
    return await open_page(world)


async def sign_in(page, world, *ref):
    await page.goto((await world.cli("ui", "--print", *ref)).stdout.strip())


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def press(page, name):
    """A request that has just appeared fades in, and takes no press until it has."""
    await expect(button(page, name)).to_be_enabled()
    for _ in range(3):  # It may move again between the wait and the click.
        await page.evaluate("Promise.all(document.getAnimations().map(animation => animation.finished))")
        await button(page, name).click()
        if not await page.get_by_text("had only just changed").count():
            return
        await page.locator("#toast").evaluate("toast => toast.replaceChildren()")


async def fits_a_phone(page):
    for width in (320, 360):
        await page.set_viewport_size({"width": width, "height": 740})
        assert await page.evaluate("document.documentElement.scrollWidth") == width


async def rework(ticket, text):
    ticket.agent.commit({"greeting.txt": text})
    await ticket.agent.push()
    await ticket.agent.claim("work")
