"""`POST /tickets`, and `withdraw` on the command line."""

import httpx
import pytest

from tests.fakes.trackers.jira import FakeJira
from tests.fakes.trackers.linear import FakeLinear
from tests.fakes.trackers.world import TrackerWorld
from tests.scenarios.world import Ticket
from tests.scratch import until


async def post(world, **body):
    headers = {"Authorization": f"Bearer {world.daemon.tokens.operator}", "Idempotency-Key": "one"}
    async with httpx.AsyncClient(headers=headers, trust_env=False, timeout=60) as client:
        return (await client.post(f"{world.daemon.url}/api/v1/tickets", json=body)).json()


async def test_a_ticket_is_opened_once_however_often_it_is_asked_for(world):
    ticket = {"title": "Greet", "body": "the-loop stop", "project": "Octo/Hello"}
    first, again = await post(world, **ticket), await post(world, **ticket)
    await world.settle()
    assert first == again and first["ref"] == "github:octo/hello#1" and len(world.repo.issues) == 1
    assert world.store.item(first["ref"]).node == "work" and len(world.events("command.received")) == 1
    assert "It has octo/hello" in (await post(world, **ticket | {"project": "octo/other"}))["error"]


@pytest.mark.parametrize("kind", [FakeJira, FakeLinear])
async def test_a_project_with_two_repositories_needs_one_named(tmp_path, kind):
    async with TrackerWorld(kind, tmp_path) as world:
        project = f"{world.tracker.name}:{world.tracker.key}"
        world.github.create_repo("octo/other")
        await world.configure({"repositories": ["octo/hello", {"name": "octo/other", "tickets": [project]}]})
        new = {"title": "Greet", "body": "In French.", "project": project}
        assert "octo/hello or octo/other" in (await post(world, **new))["error"]
        ticket = Ticket(world, None, (await post(world, **new, repository="octo/other"))["ref"])
        await ticket.agent.hears("In French.")
        assert ticket.item.ticket.repo.name == "octo/other"


async def test_a_ticket_that_the_service_refuses_is_answered_with_the_cause(world):
    answer = await post(world, title="Greet", body="x" * 100_000, project="octo/hello")
    assert not answer["ok"] and "Shorten it" in answer["text"] and not world.store.count_open()


async def test_an_approval_is_withdrawn_from_the_command_line(world):
    ticket = await world.ticket_at("review")
    assert "no approval" in (await world.cli("withdraw", "1")).stdout
    ticket.pull.set_status("ci", "pending")
    await ticket.comment("approve")
    assert "withdrawn" in (await world.cli("withdraw", "1")).stdout
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    ticket.pull.set_status("ci")
    await world.advance(120)
    assert not ticket.pull.merged and world.repo.result_of(ticket.pull.head, "the-loop/gates") == "pending"
