"""In a room that listens for mentions, people add the one that they forgot by editing."""

from tests.scenarios.phone import phone, slack  # noqa: F401


async def test_an_edit_that_adds_the_mention_is_heard_once(phone, slack):  # noqa: F811
    ticket = await phone.world.ticket()
    message = await phone.say(await phone.room(ticket), "use a tuple")
    for text in ("use a tuple", "use a tuple, please"):
        slack.edit(message, f"{slack.mention} {text}")
        await phone.settle()
    assert len(ticket.events("message.queued")) == 1
