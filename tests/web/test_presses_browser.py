"""A press does what it says, once, and only to what was shown."""

import pytest
from playwright.async_api import expect

from tests.scratch import until
from tests.web.browser import button, press, sign_in
from the_loop.core.model import events

pytestmark = pytest.mark.browser


async def test_an_answer_reaches_only_its_own_question_and_a_reply_closes_none(world, page):
    ticket = await world.ticket()
    await ticket.agent.verb(events.Question, "Keep the table?")
    await sign_in(page, world, ticket.ref)
    await page.get_by_label("Reply to the agent").fill("Mind the typo.")
    await press(page, "Send")
    await ticket.agent.hears("Mind the typo.")
    assert ticket.item.run.question == "Keep the table?"

    await page.get_by_label("Your answer").fill("yes")
    await page.route("**/items/**", lambda route: route.continue_() if route.request.method == "POST" else None)
    await ticket.agent.verb(events.Question, "Drop the database?")
    await press(page, "Send answer")
    await expect(page.locator("#toast")).to_contain_text("no longer open")
    await page.unroute_all(behavior="ignoreErrors")
    await page.reload()
    await expect(page.locator("#question")).to_have_text("Drop the database?")
    await expect(page.get_by_label("Your answer")).to_be_empty()
    await expect(page.get_by_label("Reply to the agent")).to_have_value("yes")

    await page.get_by_label("Your answer").fill("Certainly not.")
    await ticket.agent.verb(events.Question, "Drop only the index?")
    await expect(button(page, "Send answer")).to_be_disabled()
    await button(page, "Show the latest").click()
    await expect(page.locator("#question")).to_have_text("Drop only the index?")
    await page.get_by_label("Your answer").fill("Go ahead.")
    await press(page, "Send answer")
    await ticket.agent.hears("Go ahead.")
    assert not ticket.item.run.question and len(ticket.events("message.queued")) == 2


async def test_a_double_click_pauses_and_the_one_resume_sends_the_advice(world, page):
    ticket = await world.ticket_at("review")
    since = ticket.item.status.since
    await sign_in(page, world, ticket.ref)
    place = await button(page, "Pause").bounding_box()
    await button(page, "Pause").dblclick()
    await expect(button(page, "Paused")).to_be_disabled()
    await page.mouse.click(place["x"] + 20, place["y"] + 10)  # As the second click of a slower one.
    await expect(button(page, "Resume")).to_have_count(1)
    await expect(page.locator("#requests")).to_contain_text("The operator paused it.")
    await page.get_by_label("Advice for the agent").fill("Use the parser.")
    assert ticket.item.paused and ticket.item.status.since == since
    await press(page, "Resume")
    await ticket.agent.hears("Use the parser.")
    await expect(button(page, "Pause")).to_be_enabled()
    assert len(ticket.events("item.paused")) == len(ticket.events("item.resumed")) == 1
    assert ticket.item.status.since == since


async def test_an_approval_is_withdrawn_or_turned_into_changes_until_the_merge(world, page):
    ticket = await world.ticket_at("review")
    ticket.pull.set_status("test", "pending")
    await sign_in(page, world, ticket.ref)
    await press(page, "Approve")
    await expect(page.locator("#verdict")).to_contain_text("Waiting for checks: test")
    await press(page, "Withdraw approval")
    await expect(page.locator("#verdict")).to_contain_text("Ready for your review")
    assert not ticket.item.approved and len(ticket.events("gate.opened")) == 2

    await press(page, "Approve")
    await expect(button(page, "Withdraw approval")).to_be_visible()
    await page.get_by_label("What should change", exact=True).fill("Say it twice.")
    await press(page, "Request changes")
    await ticket.agent.hears("Say it twice.")
    ticket.pull.set_status("test")
    await world.advance(120)
    assert not ticket.pull.merged


async def test_the_phases_boxes_follow_each_other_outlive_a_reload_and_ignore_enter(world, page):
    ticket = await world.ticket_at("phase-selection")
    await sign_in(page, world, ticket.ref)
    keys = ("design", "design-critic-review", "requirements-definition", "requirements-approval")
    design, critic, requirements, approval = (page.locator(f"[value={key}]") for key in keys)
    await requirements.uncheck()
    await expect(approval).not_to_be_checked()
    await requirements.check()
    await design.uncheck()
    await critic.check()
    await expect(design).to_be_checked()
    await expect(approval).to_be_checked()
    await design.uncheck()
    await expect(critic).not_to_be_checked()
    await design.press("Enter")

    await page.reload()
    await expect(design).not_to_be_checked()
    assert ticket.item.node == "phase-selection" and len(ticket.events("command.received")) == 1
    await design.check()
    await expect(critic).to_be_checked()
    await design.uncheck()
    ticked = await page.locator(".phases input:checked").evaluate_all("boxes => boxes.map(box => box.value)")
    await press(page, "Execute")
    await until(lambda: ticket.item.node != "phase-selection")
    graph, chosen = world.store.graph(ticket.item.run.graph), ticket.item.run.selections
    assert {node.id for node in graph.path(chosen.skipped, chosen.opted_in) if node in graph.phases()} == set(ticked)


async def test_a_reply_whose_response_is_lost_is_delivered_once_after_a_reload(world, page):
    async def lose_the_response(route):
        if route.request.method != "POST":
            return await route.continue_()
        await route.fetch()
        await route.fulfill(body="")

    ticket = await world.ticket()
    await sign_in(page, world, ticket.ref)
    reply = page.get_by_label("Reply to the agent")
    await page.route("**/items/**", lose_the_response)
    await reply.fill("Use tabs.")
    await press(page, "Send")
    await expect(page.locator("#toast")).to_contain_text("did not answer")
    await page.unroute_all(behavior="ignoreErrors")
    await page.reload()
    await expect(reply).to_have_value("Use tabs.")
    await press(page, "Send")
    await expect(reply).to_have_value("")
    assert len(ticket.events("message.queued")) == 1

    await reply.fill("Use tabs.")
    await press(page, "Send")
    await until(lambda: len(ticket.events("message.queued")) == 2)


async def test_a_gate_that_names_its_approvers_offers_no_approve_that_would_be_refused(make_world, open_page):
    world = await make_world({"routing": {"gates": {"review": {"approvers": ["hubot"]}}}})
    page, ticket = await open_page(world), await world.ticket_at("review")
    await sign_in(page, world, ticket.ref)
    await expect(page.locator("#verdict")).to_contain_text("Its approvers answer on the ticket")
    await expect(page.locator("#requests button:visible")).to_have_text(["Request changes"])
