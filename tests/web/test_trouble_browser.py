"""Trouble names its cause, with its output in sight."""

import asyncio
import json
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.cli.person import laptop_in
from tests.scratch import git, repository, until
from tests.web.browser import button, fits_a_phone, press, sign_in

pytestmark = pytest.mark.browser


async def test_failing_tests_are_named_with_their_output(make_world, open_page):
    tests = "echo expected 2, got $((1 + 2)); false"
    world = await make_world({"repositories": [{"name": "octo/hello", "testCommand": tests}]})
    page, ticket = await open_page(world), await world.ticket()
    ticket.agent.commit()
    await ticket.agent.open_pull()
    for _ in range(5):
        await ticket.agent.claim()
    await sign_in(page, world)
    await page.locator("#needs").get_by_text("false still fails after 5 tries").click()
    await expect(page.locator(".request .output pre")).to_have_text("expected 2, got 3")
    await expect(page.locator(".request .output pre")).to_be_visible()
    await fits_a_phone(page)


async def test_a_crash_shows_its_last_words_and_can_be_paused_between_tries(make_world, open_page):
    crash = [sys.executable, "-c", "raise SystemExit('No API key is set')"]
    world = await make_world({"agent": {"command": crash}})
    page, ticket = await open_page(world), world.issue()
    await ticket.comment("the-loop do")
    await until(lambda: ticket.item.agent.crashes >= 3)
    await sign_in(page, world, ticket.ref)
    await expect(page.locator("#standing")).to_contain_text("exited: No API key is set")
    await expect(page.locator(".request .output")).to_contain_text("No API key is set")
    await press(page, "Pause")
    await expect(button(page, "Paused")).to_be_visible()
    await press(page, "Resume")
    await until(lambda: not ticket.item.paused)

    async def gives_up():
        await world.advance(20)
        return ticket.item.run.escalation

    await until(gives_up, timeout=120)
    await expect(page.locator("#standing")).to_contain_text("keeps exiting: No API key is set")
    await expect(page.locator(".request .output")).to_contain_text("No API key is set")


async def test_the_critics_findings_stand_above_the_button_that_overrules_them(make_world, open_page):
    report = '{"findings": [{"blocking": true, "title": "No farewell", "detail": "Say goodbye."}]}'
    world = await make_world({"agent": {"critic": {"command": ["echo", report]}}})
    page = await open_page(world)
    ticket = await world.ticket_at("critic-review", "the-loop execute without spec-chain")
    await ticket.agent.hears("No farewell")
    while not ticket.item.run.escalation:
        await ticket.agent.do_the_phase()
    await sign_in(page, world, ticket.ref)
    await expect(page.locator(".request .output")).to_contain_text("No farewell. Say goodbye.")
    page.once("dialog", lambda dialog: dialog.accept())
    await press(page, "Go on without the critic")
    await ticket.reaches("critic-review")
    assert len(ticket.events("critic.overruled")) == 1


async def test_a_blocked_local_merge_says_why_once(world, page, tmp_path):
    project = repository(tmp_path / "project")
    ticket = await world.local_ticket(project)
    await ticket.agent.hears("graph complete")
    ticket.agent.commit({"README.md": "hello, world\n"})
    await ticket.agent.claim()
    (project / "README.md").write_text("half a thought\n")
    await sign_in(page, world, ticket.ref)
    await press(page, "Approve")
    await expect(page.locator("#verdict")).to_contain_text("README.md")
    for _ in range(5):
        await world.advance(4)
    await page.get_by_role("link", name="Timeline").click()
    await expect(page.locator("#timeline > li", has_text="cannot be merged")).to_have_count(1)
    await expect(page.locator("#timeline > li", has_text="Trying to merge")).to_have_count(1)
    await expect(button(page, "Withdraw approval")).to_be_enabled()
    git(project, "checkout", "README.md")
    await world.advance(4)
    await expect(page.locator("#facts")).to_contain_text("Merged")
    await expect(page.locator("#overtaken")).to_be_hidden()


async def test_a_failed_check_or_a_closed_pull_request_is_not_called_ready(world, page):
    ticket = await world.ticket_at("review")
    await sign_in(page, world, ticket.ref)
    await expect(page.locator("#verdict")).to_contain_text("Approving merges it into main")
    ticket.pull.set_status("lint", "failure")
    await expect(page.locator("#verdict")).to_contain_text("The check lint failed")
    await expect(button(page, "Approve anyway")).to_be_visible()
    await expect(page.locator("#requests")).not_to_contain_text("ready for your review", ignore_case=True)
    await expect(page.locator("#standing")).to_contain_text("its checks failed")
    await world.advance(3)
    assert not any("ready for your review" in text for text in ticket.said)
    ticket.pull.set_status("lint")
    ticket.pull.close()
    await expect(page.locator("#verdict")).to_contain_text("was closed, and will not be merged")
    await expect(page.locator("#requests button:visible")).to_have_text(["Request changes"])
    await world.advance(3)
    assert any("cannot merge" in text and "was closed" in text for text in ticket.said)


async def test_a_request_opens_with_the_verdict_and_the_daemons_proof_before_the_agents_words(world, page, tmp_path):
    tests = 'for test in tests/test_*.sh; do [ ! -e "$test" ] || sh "$test" || exit 1; done'
    ticket = await world.local_ticket(repository(tmp_path / "project"), test_command=tests)
    await ticket.agent.hears("graph complete")
    test = "[ -e greet.py ] || { echo 'AssertionError: no greeting'; exit 1; }\n"
    ticket.agent.commit({"greet.py": "print('hello')\n", "tests/test_greet.sh": test, ".github/workflows/ci.yml": ""})
    await ticket.agent.claim(summary="Trust me.")
    await sign_in(page, world, ticket.ref)
    await expect(page.locator(".fact.good")).to_contain_text("fail without the change")
    await expect(page.locator(".fact.good pre")).to_contain_text("no greeting")
    await expect(page.locator(".fact.warning")).to_contain_text("Changes CI")
    in_order = re.compile("^\\s*Ready for your review.*fail without the change.*Trust me", re.DOTALL)
    await expect(page.locator(".request")).to_contain_text(in_order)
    await fits_a_phone(page)


async def test_the_restore_command_that_the_demo_shows_works_as_it_stands(open_page, tmp_path):
    with laptop_in(tmp_path) as laptop, laptop.terminal("demo", "--ui") as terminal:
        await asyncio.to_thread(terminal.sees, "0 moving", timeout=200)
        page = await open_page(laptop)
        await page.goto(re.search(r"http://127\S+", terminal.text)[0])
        await page.locator("#needs").get_by_text("Keep punctuation out of slugs").click()
        config = re.search(r"--config ([^`\s]+)", terminal.text)[1]
        [checkout] = json.loads(laptop.run("status", "local:1", "--format", "json", "--config", config))["checkouts"]
        Path(checkout, "notes.txt").write_text("unsaved")
        page.once("dialog", lambda dialog: dialog.accept())
        await press(page, "Stop")
        await expect(button(page, "Take it up again")).to_be_enabled()
        command = await page.locator("#facts code", has_text="the-loop restore").inner_text(timeout=60_000)
        await page.get_by_role("link", name="Timeline").click()
        await expect(page.locator("#timeline")).to_contain_text(command)
        await page.close()
        assert "local-1" in laptop.run(*shlex.split(command)[1:])
        terminal.process.send_signal(signal.SIGINT)
        terminal.ends()
