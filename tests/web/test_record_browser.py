"""What the dashboard keeps and shows of an item's past, in Chromium."""

import json
import re
import sys

import pytest
from playwright.async_api import expect

from tests import scratch
from tests.fakes.uploads import PNG, Uploads
from tests.scenarios.world import World
from tests.scratch import until
from tests.web.browser import button, fits_a_phone, sign_in
from the_loop.core.model import events
from the_loop.dashboard.visit import item_path

pytestmark = pytest.mark.browser

TOKEN = "ghp_" + "x" * 36
SHOT = "/user-attachments/assets/0b1e7c1e-6f0a-4c57-9f55-3d3f6f1d2a10"
# Fills its terminal, and then shows whatever the test writes to `show` in its home.
PAINTER = """
import os, pathlib, time
show = pathlib.Path(os.environ["THE_LOOP_SIGNALS"]).parent / "home/show"
for number in range(120):
    print(f"run {os.environ['THE_LOOP_GENERATION']} line {number}", flush=True)
while time.sleep(0.05) is None:
    if show.exists():
        print(show.read_text(), flush=True)
        show.unlink()
"""


@pytest.fixture
async def world(tmp_path, monkeypatch):
    Uploads(monkeypatch)[SHOT] = PNG
    async with World(tmp_path, {"service": {"port": scratch.free_port()}}) as world:
        yield world


async def as_claude(world):
    """The stand-in then runs Claude Code's hooks, and its records are read as Claude Code's."""
    world.environ["ANTHROPIC_API_KEY"] = "made-up-key-0123456789"
    await world.configure({"agent": {"harness": "claude"}, "budgets": {"tokensPerDay": 150_000}})


def record(ticket, *records, name="talk"):
    path = ticket.world.layout.home(ticket.ref) / f".claude/projects/checkout/{name}.jsonl"
    with path.open("a") as file:
        file.writelines(f"{json.dumps(one)}\n" for one in records)


def reply(name, *blocks, tokens=0):
    return {"type": "assistant", "message": {"id": name, "content": blocks, "usage": {"output_tokens": tokens}}}


async def tab(page, name):
    await page.locator("#tabs").get_by_role("link", name=name).click()


async def go(page, name):
    async with page.expect_navigation():
        await page.locator("#nav").get_by_role("link", name=name).click()


def forgive_refusals(page):
    assert all("Failed to load resource" in complaint for complaint in page.complaints)
    page.complaints.clear()


async def test_tokens_are_counted_once_across_a_stop_and_a_new_start(world, page):
    await as_claude(world)
    ticket = await world.ticket()
    record(ticket, reply("first", tokens=100_000))
    await ticket.comment("the-loop stop")
    await ticket.ends()
    await ticket.comment("the-loop do")
    await until(lambda: len(ticket.agent.starts) == 2 and ticket.item.agent.state == "idle")
    record(ticket, reply("second", tokens=1000), name="again")
    await ticket.comment("Go on.")
    await sign_in(page, world, ticket.ref)
    await expect(page.locator("#facts")).to_contain_text("101,000")
    await go(page, "Insights")
    await expect(page.locator("#tokens .totals")).to_contain_text("101k in 30 days")
    assert not ticket.item.paused


async def test_a_wait_for_a_person_is_drawn_apart_and_the_time_closed_not_at_all(world, page):
    ticket = await world.ticket()
    await world.advance(120)
    await ticket.agent.verb(events.Question, "Which way?")
    await world.advance(240)
    ticket.issue.close(reason="not_planned")
    await ticket.ends()
    await world.advance(3600)
    ticket.issue.reopen()
    await until(lambda: ticket.item.paused)
    await world.advance(120)
    await ticket.comment("the-loop stop")
    await sign_in(page, world)
    await go(page, "Insights")
    await expect(page.locator("#phases tr").last.locator("td")).to_have_text(
        ["Work", re.compile("2m"), "8m", "6m", "1"]
    )
    work, wait = [await page.locator(f"#phases rect.{kind}").bounding_box() for kind in ("work", "person")]
    assert 2.3 < wait["width"] / work["width"] < 3.1


async def test_a_local_items_summary_outlives_gc(world, page, tmp_path):
    ticket = await world.local_ticket(scratch.repository(tmp_path / "project"))
    await ticket.agent.hears("graph complete")
    ticket.agent.commit()
    await ticket.agent.claim()
    await ticket.approve()
    await ticket.agent.finish("Shipped the **greeting**.")
    await ticket.ends()
    await world.advance(15 * 86_400)
    assert (await world.cli("gc")).returncode == 0 and not ticket.events("comment.posted")
    await sign_in(page, world, ticket.ref)
    await expect(page.locator("#summary")).to_contain_text("Shipped the greeting.")
    assert "Shipped the" in (await world.cli("status", ticket.ref)).stdout


async def test_the_screen_is_the_terminal_follows_it_and_is_kept_through_parking(world, page):
    await world.configure({"agent": {"command": [sys.executable, "-c", PAINTER]}})
    ticket = world.issue()
    await ticket.comment("the-loop do")
    await page.set_viewport_size({"width": 1280, "height": 600})
    await sign_in(page, world, ticket.ref)
    await tab(page, "Screen")
    screen, show = page.locator(".screen"), world.layout.home(ticket.ref) / "draft"
    await expect(screen).to_contain_text("run 1 line 119")
    await expect(screen).not_to_contain_text("line 60")

    async def shows(text):
        show.write_text(text)
        show.rename(show.with_name("show"))

    await shows("<b>plain</b> \x1b[1;38;5;196mred\x1b[0m")
    red = screen.get_by_text("red", exact=True)
    await expect(red).to_have_css("color", "rgb(255, 0, 0)")
    await expect(screen).to_contain_text("<b>plain</b> red")
    frame, last = await page.locator("#terminal").bounding_box(), await red.bounding_box()
    assert frame["y"] < last["y"] < frame["y"] + frame["height"] < last["y"] + 50
    await shows(f"{' ' * 150}{TOKEN[:20]}\x1b[31m{TOKEN[20:]}\x1b[0m")
    await expect(screen).to_contain_text("[redacted]")
    await expect(page.locator("#view-screen")).not_to_contain_text("xxxx")

    for generation in (1, 2):
        await expect(screen).to_contain_text(f"run {generation} line 119")
        await ticket.agent.verb(events.Question, "Which way?")
        await world.advance(86_400)
        await expect(page.locator("#screen-caption")).to_contain_text("not running")
        await expect(screen).to_contain_text(f"run {generation} line 119")
        if generation == 1:
            await ticket.comment("Left.")
    await page.get_by_text("Earlier output").click()
    await expect(page.locator("#earlier")).to_contain_text(re.compile("run 1 line 0.*red.*run 2 line 0", re.DOTALL))
    kept = (await world.operator("view", ticket.ref, "screen"))["screen"]
    assert kept.count("run 1 line 119") == kept.count("run 2 line 119") == 1 and "xxxx" not in kept
    await fits_a_phone(page)


async def test_the_conversation_is_readable_follows_and_hides_secrets(world, page):
    await as_claude(world)
    ticket = await world.ticket()
    record(ticket, *(reply(f"r{n}", {"type": "text", "text": f"Step {n}."}) for n in range(250)))
    await sign_in(page, world, ticket.ref)
    await tab(page, "Conversation")
    await expect(page.locator(".dialogue .reply").last).to_contain_text("Step 249.")

    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": "env"}}
    output = f"<script>alert(1)</script> {world.github.token} \x1b[1m{TOKEN}"
    result = {"type": "tool_result", "tool_use_id": "call", "content": output, "is_error": True}
    done = reply("done", {"type": "text", "text": "It is **done**."})
    record(ticket, reply("c", call), {"type": "user", "message": {"content": [result]}}, done)
    words = page.locator(".dialogue .prose strong")
    await expect(words).to_have_text("done")
    frame, last = await page.locator(".dialogue").bounding_box(), await words.bounding_box()
    assert frame["y"] < last["y"] < frame["y"] + frame["height"]
    await page.locator(".dialogue .tool").get_by_text("Failed").click()
    await expect(page.locator(".dialogue .output")).to_have_text("<script>alert(1)</script> [redacted] [redacted]")
    await page.get_by_role("link", name="Older").click()
    await expect(page.locator(".dialogue .reply").first).to_contain_text("Step 0.")
    await fits_a_phone(page)


async def test_a_search_finds_words_in_any_order_and_an_item_by_its_pull_request(world, page):
    flaky = await world.ticket(title="Fix the flaky upload test")
    await flaky.agent.do_the_phase()
    other = await world.ticket(title=f"Überweisung, after {flaky.ref}")
    await other.comment("the-loop stop")
    await sign_in(page, world)
    await go(page, "Archive")
    searches = {"test flaky": [flaky], "überweisung": [other], flaky.pull.url: [flaky], flaky.ref: [flaky, other]}
    for text, found in searches.items():
        await page.get_by_role("searchbox").fill(text)
        async with page.expect_navigation():
            await page.keyboard.press("Enter")
        await expect(page.locator(".rows strong")).to_have_text([one.item.title for one in found])


async def test_documents_link_to_each_other_and_a_ticket_keeps_its_lines_and_pictures(world, page):
    picture = "https://pictures.example.test/1.png"
    ticket = await world.ticket(
        body=f'Open it\r\nPress Save\r\n![]({picture})\n<img width="9" alt="Crash" src="{picture}">'
    )
    filler = "Words.\n\n" * 80
    design = f"See [the risks](sub/NOTES.MD#größte-risiken) and [the end](#the-end).\n\n{filler}## The end\n\n{filler}"
    ticket.agent.write(
        {"design.md": design, "sub/NOTES.MD": f"{filler}# Größte Risiken\n\n[Back][d]\n\n[d]: ../design.md"}
    )
    await sign_in(page, world, ticket.ref)
    await tab(page, "Documents")
    await page.get_by_role("link", name="the end").click()
    await expect(page.get_by_role("heading", name="The end")).to_be_in_viewport()
    await page.get_by_role("link", name="the risks").click()
    await expect(page.get_by_role("heading", name="Größte Risiken")).to_be_in_viewport()
    await page.reload()
    await expect(page.get_by_role("heading", name="Größte Risiken")).to_be_in_viewport()
    await page.get_by_role("link", name="Back").click()
    await expect(page.get_by_role("link", name="the risks")).to_be_in_viewport()

    await tab(page, "Ticket")
    await expect(page.locator("#ticket a")).to_have_text(["Picture: 1.png"] * 2)
    assert (await page.locator("#ticket").inner_text()).startswith("Open it\nPress Save\n")


async def test_signing_out_empties_every_tab_and_signing_in_returns_to_the_bookmark(world, page):
    ticket = await world.ticket(title="A private matter")
    await sign_in(page, world, ticket.ref)
    await tab(page, "Ticket")
    bookmark, other = page.url, await page.context.new_page()
    await other.goto(bookmark)
    await button(page, "Sign out everywhere").click()
    for one in (page, other):
        await expect(one.get_by_role("heading", name="You are signed out")).to_be_visible()
        assert "private matter" not in await one.content()
    await other.close()

    await page.goto(bookmark)
    await expect(page.get_by_role("heading", name="Sign in from your terminal")).to_be_visible()
    await until(lambda: page.evaluate("localStorage.wanted"))
    await sign_in(page, world)
    await expect(page.locator("#ticket")).to_be_visible()
    await page.goto(bookmark)
    await expect(page.locator("#ticket")).to_be_visible()
    await sign_in(page, world)
    await expect(page.get_by_role("heading", name="Needs you")).to_be_visible()
    forgive_refusals(page)


async def test_attached_and_committed_pictures_are_drawn_and_no_other_file_is_served(world, page):
    ticket = await world.ticket(body=f"It breaks:\n![]({world.github.origin}{SHOT})")
    folder = ticket.agent.checkout / ticket.item.site.spec_dir
    ticket.agent.write({"evidence/shots.md": "![The fix](after.png)", "secret.png": "no picture"})
    (folder / "evidence/after.png").write_bytes(PNG)
    (folder / "link.png").symlink_to(folder / "evidence/after.png")

    async def is_drawn(where):
        await expect(page.locator(f"{where} .prose img, {where}.prose img")).to_have_js_property("naturalWidth", 1)

    await sign_in(page, world, ticket.ref)
    await tab(page, "Ticket")
    await is_drawn("#ticket")
    await tab(page, "Documents")
    await is_drawn("#view-documents")
    address = await page.locator("#view-documents .prose img").evaluate("picture => picture.src")
    for other in ("secret.png", "link.png", "..%2F..%2F..%2F..%2Fhome%2Fheard.jsonl", "%00"):
        assert (await page.request.get(address.replace("evidence%2Fafter.png", other))).status == 404

    scratch.git(ticket.agent.checkout, "add", "-f", folder / "evidence")
    (folder / "link.png").unlink()
    (folder / "secret.png").unlink()
    await ticket.walk_to("review")
    (folder / "evidence/after.png").unlink()
    assert await (await page.request.get(address)).body() == PNG
    assert (await page.request.get(address.replace("after", "missing"))).status == 404


async def test_no_page_of_an_items_life_shows_the_daemons_own_names(world, page, tmp_path):
    hosted = await world.ticket_at("human-approval")
    local = await world.local_ticket(scratch.repository(tmp_path / "project"))
    await local.agent.hears("graph complete")
    await local.agent.claim()
    local.agent.commit()
    await local.agent.claim()
    assert "\n- loop/local-1 at `" in local.item.gate.text
    await local.approve()
    await local.agent.finish()
    await local.ends()
    await hosted.comment("the-loop stop", by="mallory")
    await hosted.comment("Use `parse`.")
    await sign_in(page, world)
    await expect(page.locator("#needs")).to_contain_text("the change awaits approval")
    home = page.url
    for path in ("", "archive", "insights", f"{item_path(hosted.ref)}?tab=timeline", item_path(local.ref)):
        await page.goto(home + path)
        shown = await page.locator("#main").inner_text()
        assert not re.findall(r"`|\*\*|human-approval|issue.closed|externally|local:1@|Octo/|at work\b", shown), shown
