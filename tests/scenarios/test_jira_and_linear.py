"""Tickets on the fakes of Jira and Linear, whose code is on the real Gitea."""

from contextlib import AsyncExitStack

import pytest

from tests import scratch
from tests.fakes.trackers.jira import FakeJira
from tests.fakes.trackers.linear import FakeLinear
from tests.fakes.uploads import Uploads
from tests.gitea.world import GiteaWorld
from tests.scenarios.world import SECRET, Ticket, World
from tests.scratch import until
from the_loop.core.rules.merge.verdict import FIRST_CHECKS_WAIT

either = pytest.mark.parametrize("kind", [FakeJira, FakeLinear])


@pytest.fixture
async def build(tmp_path, kind):
    async def build(make, ingress="poll", **settings):
        fake = await stack.enter_async_context(kind(lambda: world.clock.now()))
        settings |= {
            "repositories": [{"name": "octo/hello", "tickets": [f"{fake.name}:{fake.key}"]}],
            "routing": {"authorizedUsers": [{"github": "octocat", fake.name: "octocat"}]},
            fake.name: {"url": fake.url},
        }
        environ = {**fake.environ, f"THE_LOOP_{fake.name.upper()}_WEBHOOK_SECRET": SECRET}
        world = make(tmp_path, settings, environ, ingress=ingress)
        return await stack.enter_async_context(world), fake

    async with AsyncExitStack() as stack:
        yield build


def said_on(page):
    return "\n".join(comment.text for comment in page.comments)


@either
@pytest.mark.gitea
async def test_a_labelled_ticket_is_merged_through_an_outage_of_either_side(build, gitea_server):
    world, fake = await build(lambda *arguments, **options: GiteaWorld(gitea_server, *arguments, **options))
    ticket = Ticket(world, issue := fake.open_issue())
    issue.label("the-loop")
    await until(lambda: ticket.item and ticket.item.node)
    await ticket.agent.hears("It should say hello.")
    await ticket.walk_to("review")
    await until(lambda: issue.state == "In Review" and list(issue.links.values()) == [ticket.pull.url])

    fake.down = True
    await ticket.agent.say("This waits for the tracker.")
    await until(lambda: world.store.db.execute("SELECT 1 FROM outbox WHERE error LIKE '%503%'").fetchone())
    fake.down = False
    await world.advance(60)
    await until(lambda: "This waits for the tracker." in said_on(issue))

    async with FakeJira() as broken:  # It stands where Gitea was, and answers 503.
        broken.down, world.gitea.url = True, broken.url
        await world.restart()
        approval = issue.comment("approve")
        await until(lambda: ticket.item.approved)
        world.clock.advance(FIRST_CHECKS_WAIT)
        await until(lambda: world.store.db.execute("SELECT 1 FROM outbox WHERE error LIKE 'Gitea%503%'").fetchone())
        world.gitea.url = gitea_server.url
        assert not ticket.pull.merged
        await world.restart()
    await world.advance(60)
    await world.advance(FIRST_CHECKS_WAIT)
    await ticket.reaches("complete")
    await ticket.agent.finish()
    assert (await ticket.ends()).outcome == "completed" and ticket.pull.merged
    assert issue.states == ["In Progress", "In Review", "Done"] and said_on(issue).count("This waits") == 1
    assert len((await world.operator("why", approval.url)).fates) == 1


@either
@pytest.mark.slow
async def test_by_webhook_alone_phases_are_chosen_by_reply(build, kind):
    port = scratch.free_port()
    hooks = {f"{kind.name}Webhook": {"enabled": True, "port": port}}
    world, fake = await build(World, "webhook", webhooks=hooks)
    await until(lambda: world.store.note(f"{fake.name}/repo/{fake.key.lower()}") and len(fake.requests) > 2)
    ticket, url = Ticket(world, fake.open_issue()), f"http://127.0.0.1:{port}/{fake.name}-webhook"

    async def say(text):
        payload = fake.payload(ticket.issue, comment := ticket.issue.comment(text))
        assert [await fake.deliver(url, secret, payload) for secret in ("wrong", SECRET, SECRET)] == [401, 200, 200]
        return await ticket.fate(comment)

    await say("the-loop start")
    await ticket.reaches("phase-selection")
    assert "the-loop execute" in said_on(ticket.issue) and "<!--" not in said_on(ticket.issue)
    assert await say("the-loop execute without self-review") == "executed"
    assert (await world.cli("doctor")).stdout.count(f"{fake.name}:{fake.key}") == 2


@pytest.mark.parametrize("kind", [FakeJira])
async def test_a_file_that_is_added_to_the_ticket_during_a_run_reaches_the_agent_once(build, monkeypatch):
    uploads = Uploads(monkeypatch)
    world, fake = await build(World)
    ticket = Ticket(world, issue := fake.open_issue())
    uploads[issue.attach("first.log")] = b"First."
    issue.comment("the-loop do")
    await until(lambda: ticket.item and ticket.item.node)
    await ticket.agent.hears("-first.log")
    uploads[issue.attach("theirs.log", by="mallory")] = b"Theirs."
    uploads[issue.attach("late.log")] = b"Late."
    await ticket.agent.hears("-late.log")
    assert {path.read_bytes() for path in world.layout.files(ticket.ref).iterdir()} == {b"First.", b"Late."}
    assert len(ticket.events("message.queued")) == 1
