"""Enterprise servers and proxies that offer less than github.com does."""

import json
import re

import pytest

from tests.fakes.slack import FakeSlack, methods
from tests.scenarios.phases import checklist, untick
from tests.scratch import until
from the_loop.integrations.github import api

EXTRAS = "/graphql|/check-runs|/status|/actions|/labels|/reactions|/reviews|/events|/pulls/comments|/repositories/"


def bare(request):
    return request.endswith("/repos/octo/hello")


def reword(monkeypatch, change):
    """Pass every reply of the fake through `change(request, reply)`, as a proxy would."""
    exchange = api.Api.exchange

    async def proxied(self, method, url, *arguments):
        reply = await exchange(self, method, url, *arguments)
        reply.status, reply.body = change(f"{method} {url}", reply) or (reply.status, reply.body)
        return reply

    monkeypatch.setattr(api.Api, "exchange", proxied)


@pytest.mark.parametrize("missing", [(404, b"{}"), (200, b"{}"), (200, b"[]")])
async def test_a_ticket_is_merged_by_the_basic_endpoints_alone(make_world, monkeypatch, missing):
    def plain(request, reply):
        if re.search(EXTRAS, request):
            return missing
        return (200, b'{"clone_url": "%b"}' % json.loads(reply.body)["clone_url"].encode()) if bare(request) else None

    reword(monkeypatch, plain)
    world = await make_world(ingress="poll")
    ticket = await world.ticket_at("review")
    await ticket.walk_to("complete")
    await ticket.agent.finish()
    assert (await ticket.ends()).outcome == "completed" and ticket.pull.merged


async def test_a_repository_without_a_clone_url_says_so_on_the_ticket(make_world, monkeypatch):
    reword(monkeypatch, lambda request, reply: (200, b"{}") if bare(request) else None)
    ticket = (await make_world()).issue()
    await ticket.comment("the-loop do")
    assert "clone_url" in ticket.said[-1]


async def test_a_bland_answer_is_not_taken_for_a_merge(world):
    ticket = await world.ticket_at("review")
    world.github.fail("PUT .*/merge", 200, message="OK")
    await ticket.approve()
    assert ticket.item.node == "review" and "does not say that it merged" in ticket.said[-1]


async def test_without_graphql_webhooks_say_who_ticked_and_the_ticket_says_what_did_not_count(world):
    world.github.fail(r"graphql|GET .*/issues/comments/\d", 404)
    ticket = await world.ticket_at("phase-selection")
    for phase, by in (("self-review", "stranger"), ("tasks-breakdown", "hubot")):
        untick(checklist(ticket), phase, by)
        await world.settle()
    await ticket.comment("Execute")
    assert set(ticket.item.run.selections.skipped) == {"brainstorming", "tasks-breakdown"}
    assert "do not count" in ticket.said[-2]


async def test_a_pull_request_that_was_opened_and_merged_unseen_is_in_the_record(either_world):
    world = either_world
    ticket = await world.ticket()
    world.github.webhooks.hold()
    world.repo.push("fix", {"fix.txt": "x\n"})
    world.repo.open_pull("fix", body="Fixes #1").merge()
    world.github.webhooks.held = [one for one in world.github.webhooks.held if one.action != "opened"]
    await world.github.webhooks.release()
    await until(lambda: ticket.item.ended)
    assert ticket.events("session.kept_open") and ticket.events("session.autoclosed")[0]["merged"]


async def test_a_bots_token_is_enough_where_slack_names_no_bot(make_world, monkeypatch):
    monkeypatch.setattr(methods, "BOT_ID", "")
    async with FakeSlack() as slack:
        home = slack.channel("builds")
        world = await make_world({"slack": {"channel": home.id, "apiUrl": slack.url}}, slack.environ)
        ticket = await world.ticket()
        await ticket.agent.say("Under way.")
        assert home.find("Under way.") and not ticket.events("channel.dropped")


async def test_the_board_says_why_a_start_is_being_retried(world):
    issue = world.repo.open_issue("Greet", "Say hello.", by="octocat")
    world.github.fail(r"GET .*/issues/1$", 403, times=float("inf"))
    issue.comment("the-loop do")
    board = world.daemon.engine.store
    await until(lambda: (card := board.card(issue.ref)) and "getting ready; retrying: GitHub forbids" in card.reason)
