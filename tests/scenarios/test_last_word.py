"""A no that the daemon has not heard yet, as after an outage, still stops the merge."""

import pytest

from tests.scenarios.phone import phone, slack  # noqa: F401
from tests.scratch import until


async def waiting_to_merge(world, approve=lambda ticket: ticket.fate(ticket.pull.review("approved"))):
    """Approved, with a merge that GitHub keeps failing until the fault is ended."""
    ticket = await world.ticket_at("review")
    fault = world.github.fail("PUT .*/merge")
    ticket.pull.set_check("test", "success")
    await approve(ticket)
    await until(lambda: ticket.item.merge.request)
    await world.settle()
    return ticket, fault


async def is_merged_in_the_end(world, ticket, fault):
    """The fault outlasts the merge, since an attempt that is under way may have done its reading already."""
    await until(lambda: not world.store.db.execute("SELECT 1 FROM outbox WHERE slot = 'merge'").fetchone())
    fault.end()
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
    assert not await is_merged_in_the_end(world, ticket, fault)


async def test_a_merge_that_waited_first_reads_what_the_socket_did_not_bring(phone, slack):  # noqa: F811
    ticket, fault = await waiting_to_merge(phone.world)
    slack.muted = True
    slack.say(phone.octocat, phone.thread, f"{slack.mention} pause")
    assert not await is_merged_in_the_end(phone.world, ticket, fault)
    assert ticket.item.paused


async def test_an_approval_that_is_deleted_while_the_merge_waits_is_taken_back_with_polling_alone(make_world):
    world = await make_world(ingress="poll")
    ticket, fault = await waiting_to_merge(world, lambda ticket: ticket.fate(ticket.issue.comment("approve")))
    next(comment for comment in ticket.issue.comments if comment.body == "approve").delete()
    assert not await is_merged_in_the_end(world, ticket, fault)
    assert len(ticket.events("gate.withdrawn")) == 1 and not ticket.item.run.approvals


async def test_an_approval_that_is_deleted_in_slack_unheard_is_taken_back(phone, slack):  # noqa: F811
    ticket, fault = await waiting_to_merge(phone.world, lambda _: phone.say(phone.thread, "@bot approve"))
    slack.muted = True
    slack.delete(next(message for message in phone.home.messages if not message.from_bot))
    assert not await is_merged_in_the_end(phone.world, ticket, fault)
    assert len(ticket.events("gate.withdrawn")) == 1 and not ticket.item.run.approvals


@pytest.mark.parametrize(
    ("heard", "edit"), [(True, "do not approve"), (False, "approve once the tests are fixed"), (True, "stop")]
)
async def test_an_approval_that_is_edited_in_slack_into_something_else_is_taken_back(phone, slack, heard, edit):  # noqa: F811
    ticket, fault = await waiting_to_merge(phone.world, lambda _: phone.say(phone.thread, "@bot approve"))
    slack.muted = not heard
    slack.edit(next(message for message in phone.home.messages if not message.from_bot), f"{slack.mention} {edit}")
    assert not await is_merged_in_the_end(phone.world, ticket, fault)
    assert len(ticket.events("gate.withdrawn")) == 1 and not ticket.item.run.approvals and not ticket.item.ended


async def test_an_approval_that_still_approves_after_an_edit_in_slack_stands(phone, slack):  # noqa: F811
    ticket, fault = await waiting_to_merge(phone.world, lambda _: phone.say(phone.thread, "@bot approve"))
    approval = next(message for message in phone.home.messages if not message.from_bot)
    slack.edit(approval, f"{slack.mention} Approve, thanks!")
    await phone.settle()
    fault.end()
    await until(lambda: ticket.pull.merged)
    assert [event["command"] for event in ticket.events("command.received")].count("approve") == 1
