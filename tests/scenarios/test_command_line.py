"""The verbs for GitHub and Slack, through the installed command."""

from tests.scenarios.phone import phone, slack  # noqa: F401
from tests.scenarios.world import Ticket


async def run(world, *words, code=0):
    done = await world.cli(*words)
    assert done.returncode == code, done.stdout + done.stderr
    await world.settle()
    return done.stdout + done.stderr


async def test_an_operator_shapes_a_ticket_and_gives_it_a_room_and_people(phone):  # noqa: F811
    world, room = phone.world, phone.slack.channel("greeting", private=True)
    ticket = world.issue()
    await run(world, "start", ticket.issue.url)
    assert "security-review" in await run(world, "execute", "#1", "without", "12", code=1)
    await run(world, "add-channel", "issue-1", "#greeting", "--listen", "all")
    await run(world, "execute", world.named("octo/hello#1"), "without", "spec-chain,", "14")
    assert ticket.item.node == "implementation" and "capability-docs" in ticket.item.run.selections.skipped

    guest = phone.slack.user("Guest")
    await run(world, "add-collaborator", "1", guest)
    await phone.say(room, "Make it friendly.", by=guest)
    await ticket.agent.hears("Make it friendly.")
    await run(world, "remove-collaborator", "1", guest)
    await run(world, "remove-channel", "1")
    assert not ticket.item.conversation.roster and not ticket.item.conversation.room


async def test_an_operator_starts_links_and_reviews_pull_requests(world):
    ticket = world.issue()
    for branch in ("one", "two", "three"):
        world.repo.push(branch, {f"{branch}.txt": "x\n"})
    linked, reviewed, helped = (Ticket(world, world.repo.open_pull(branch)) for branch in ("one", "two", "three"))
    await run(world, "do", ticket.ref, "if in doubt, ask")
    await ticket.agent.hears("if in doubt, ask")
    await run(world, "link-pr", ticket.ref, linked.issue.url)
    assert [one.linked_by for one in ticket.item.pulls] == ["link-pr"]

    await run(world, "review", reviewed.issue.url)
    await run(world, "contribute", helped.ref, "add a test")
    assert (reviewed.item.run.loop, helped.item.run.goal) == ("pdlc-review-loop", "add a test")
    assert "issues/99" in await run(world, "do", world.named("octo/hello#99"), code=1)
