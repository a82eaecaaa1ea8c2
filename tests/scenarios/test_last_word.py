"""A no that the daemon has not heard yet, as after an outage, still stops the merge."""

import pytest

from tests.scenarios.test_slack import phone, slack  # noqa: F401
from tests.scratch import until


async def waiting_to_merge(world):
    """Approved by a review, with a merge that GitHub keeps failing until the fault is ended."""
    ticket = await world.ticket_at("review")
    fault = world.github.fail("PUT .*/merge")
    ticket.pull.set_check("test", "success")
    await ticket.fate(ticket.pull.review("approved"))
    await until(lambda: ticket.item.landing.step == "merging")
    await world.settle()
    return ticket, fault


async def is_merged_in_the_end(world, ticket):
    await until(lambda: not world.store.db.execute("SELECT 1 FROM outbox WHERE slot = 'merge'").fetchone())
    await world.settle()
    return ticket.pull.merged


def retarget(ticket):
    ticket.world.repo.push("release", {"other.txt": "meanwhile\n"})
    ticket.pull.base = "release"


REFUSALS = {
    "stop": lambda ticket: ticket.issue.comment("the-loop stop"),
    "dismissal": lambda ticket: ticket.pull.reviews[0].dismiss(),
    "another base": retarget,
}


@pytest.mark.parametrize("refusal", REFUSALS)
async def test_a_merge_that_waited_first_reads_what_no_webhook_brought(world, refusal):
    ticket, fault = await waiting_to_merge(world)
    world.github.webhooks.disconnect()
    REFUSALS[refusal](ticket)
    fault.end()
    assert not await is_merged_in_the_end(world, ticket)


async def test_a_merge_that_waited_first_reads_what_the_socket_did_not_bring(phone, slack):  # noqa: F811
    ticket, fault = await waiting_to_merge(phone.world)
    slack.muted = True
    slack.say(phone.octocat, phone.thread, f"{slack.mention} pause")
    fault.end()
    assert not await is_merged_in_the_end(phone.world, ticket)
    assert ticket.item.paused
