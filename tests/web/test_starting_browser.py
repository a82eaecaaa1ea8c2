"""Work is started, taken up again and seen waiting in line, all from the page."""

import re

import pytest
from playwright.async_api import expect

from tests.gitea.runner import WORKFLOW, Runner
from tests.gitea.world import GiteaWorld
from tests.scenarios.world import Ticket
from tests.scratch import commit, git, repository, until
from tests.web.browser import button, fits_a_phone, press, sign_in
from the_loop.core.model.refs import short

pytestmark = pytest.mark.browser


async def start(page, world, text):
    await page.get_by_label("What should be done?").fill(text)
    await press(page, "Start")
    await expect(page.locator("#item-header")).to_be_visible()
    ticket = Ticket(world, None, await page.locator("#main").get_attribute("data-ref"))
    await until(lambda: ticket.item.node)
    return ticket


async def test_a_local_task_is_started_stopped_and_taken_up_again(world, page, tmp_path):
    project = repository(tmp_path / "project", {"Makefile": "test:\n\ttrue\n"})
    git(project, "switch", "-qc", "trunk")
    await sign_in(page, world)
    await page.keyboard.press("t")
    await page.get_by_label("Where").select_option(label="A local repository…")
    await page.get_by_label("Path").fill(str(tmp_path / "nowhere"))
    await page.get_by_label("What should be done?").fill("Greet")
    await fits_a_phone(page)
    await press(page, "Start")
    await expect(page.locator("#toast")).to_contain_text("needs a git checkout")
    assert "400" in page.complaints.pop()
    await page.get_by_label("Path").fill(str(project))
    ticket = await start(page, world, "Greet <everyone>\n\nIn French, too.")
    await ticket.agent.hears("In French, too.")
    opened = ticket.item.ticket
    assert (opened.title, opened.repo.base, opened.test_command) == ("Greet <everyone>", "trunk", "make test")

    ticket.agent.commit({"greeting.txt": "bonjour\n"})
    page.once("dialog", lambda dialog: dialog.accept())
    await press(page, "Stop")
    await expect(page.locator("#timeline")).to_contain_text("operator stopped it", ignore_case=True)
    await expect(page.locator("#main")).not_to_contain_text("externally")
    await ticket.ends()
    await page.get_by_label("What it should do now").fill("Add German.")
    await press(page, "Take it up again")
    await ticket.agent.hears("Add German.")
    await expect(button(page, "Pause")).to_be_enabled()
    assert (ticket.agent.checkout / "greeting.txt").read_text() == "bonjour\n"

    await page.get_by_role("link", name="New task").click()
    await page.get_by_label("Where").select_option(str(project))
    await page.get_by_label("Start after").fill(ticket.ref)
    later = await start(page, world, "Say farewell")
    await expect(page.locator("#requests")).to_contain_text(f"Blocked by {ticket.ref}")
    await press(page, "Start anyway")
    await later.agent.hears("Say farewell")


async def test_a_ticket_is_started_by_its_url_and_an_unknown_one_starts_nothing(world, page):
    issue = world.issue().issue
    await sign_in(page, world)
    await page.get_by_role("link", name="Start a task").click()
    await page.get_by_label("What should be done?").fill("https://github.com/octo/other/issues/1")
    await press(page, "Start")
    await expect(page.locator("#toast")).to_contain_text("octo/other is not among")
    assert "400" in page.complaints.pop()
    await page.get_by_label("Full process").check()
    ticket = await start(page, world, f"https://github.com/octo/hello/issues/{issue.number}")
    await expect(button(page, "Execute")).to_be_visible()
    assert ticket.ref == issue.ref and world.store.count_open() == 1


async def test_the_board_shows_the_backlog_in_its_order(make_world, open_page):
    world = await make_world({"routing": {"maxSessions": 1}})
    page, first = await open_page(world), await world.ticket()
    blocked = world.issue(title="Blocked", body=f"Blocked by {short(first.ref)}")
    plain, urgent = world.issue(title="Plain"), world.issue(title="Urgent")
    urgent.issue.label("priority:urgent")
    for ticket in (blocked, plain, urgent):
        await ticket.comment("the-loop do")
    await sign_in(page, world)
    await expect(page.locator("#backlog .what strong")).to_have_text(["Urgent", "Plain", "Blocked"])
    await expect(page.locator("#backlog li").nth(1)).to_contain_text("2. in line")
    await fits_a_phone(page)


async def test_the_board_shows_the_merge_queue_in_its_order(world, page, tmp_path):
    project, hold, tickets = repository(tmp_path / "project"), tmp_path / "hold", []
    for name in "ab":
        ticket = await world.local_ticket(project, test_command=f"while [ -e {hold} ]; do sleep 0.05; done")
        await ticket.agent.hears("graph complete")
        ticket.agent.commit({f"{name}.txt": name})
        await ticket.agent.claim()
        tickets.insert(0, ticket)
    commit(project, {"moved.txt": "on"})
    hold.touch()
    for ticket in tickets:
        await world.daemon.engine.submit([world.typed(ticket.ref, "approve")])
        await until(lambda ticket=ticket: ticket.item.merge.entry)
    await sign_in(page, world)
    await expect(page.locator("#merging .numbered .ref")).to_have_text([ticket.ref for ticket in tickets])
    await page.locator("#merging .numbered a").last.click()
    await expect(page.locator("#facts")).to_contain_text("Number 2 of 2 in the merge queue")
    hold.unlink()
    await expect(page.locator("#facts")).to_contain_text("Merged")


@pytest.mark.gitea
async def test_a_task_goes_from_the_page_to_a_merge_on_gitea_once_its_checks_pass(gitea_server, open_page, tmp_path):
    async with GiteaWorld(gitea_server, tmp_path) as world:
        page, runner = await open_page(world), Runner(world.repo)
        world.repo.push("main", {".gitea/workflows/ci.yml": WORKFLOW.format(events="pull_request")})
        await sign_in(page, world)
        await page.get_by_role("link", name="New task").click()
        ticket = await start(page, world, "Greet the world\n\nIn one line.")
        await ticket.agent.hears("In one line.")
        ticket.agent.commit({"greeting.txt": "helo\n"})
        await ticket.agent.open_pull()
        await ticket.agent.claim()
        await runner.run_job("failure", "helo is not a word")
        await expect(page.locator("#verdict")).to_contain_text(re.compile("Not ready to merge.*CI / test", re.DOTALL))
        await expect(page.locator("#verdict pre")).to_contain_text("helo is not a word")

        await page.get_by_label("What should change").fill("Mend the spelling.")
        await press(page, "Request changes")
        await ticket.agent.hears("Mend the spelling.")
        ticket.agent.commit({"greeting.txt": "hello\n"})
        await ticket.agent.push()
        await ticket.agent.claim()
        await page.get_by_role("link", name="Diff").click()
        await expect(page.locator("[data-view]")).to_contain_text("hello")
        await press(page, "Approve")
        await expect(page.locator("#verdict")).to_contain_text("Waiting for checks")
        assert not ticket.pull.merged

        await runner.run_job("success")
        await expect(page.locator("#facts")).to_contain_text("Merged", timeout=90_000)
        assert ticket.pull.merged and world.repo.file("greeting.txt") == "hello\n"
        await ticket.agent.finish()
        await expect(page.locator("#standing")).to_contain_text("Completed")
        await page.close()
