"""A world with Slack, and a person who runs items from there."""

import pytest

from tests.fakes.slack import FakeSlack
from tests.scratch import until


class Phone:
    """Acts in Slack, as octocat unless told otherwise, and waits until the daemon has finished answering."""

    def __init__(self, slack):
        self.slack, self.home, self.octocat = slack, slack.channel("builds"), slack.user("Octocat")
        self.world = None

    async def settle(self):
        await until(lambda: not self.slack.unacknowledged)
        await self.world.settle()

    async def act(self, action, *arguments, by=None, **options):
        result = action(by or self.octocat, *arguments, **options)
        await self.settle()
        return result

    async def say(self, place, text, **options):
        return await self.act(self.slack.say, place, text.replace("@bot", self.slack.mention), **options)

    async def sign(self, place, text, **options):
        return await self.act(self.slack.say_through_connector, place, f"{self.slack.mention} {text}", **options)

    async def press(self, message, label, **options):
        await self.act(self.slack.press, message, label, **options)

    async def request_changes(self, message, note):
        await self.press(message, "Request changes")
        await until(lambda: self.slack.forms)
        await self.act(self.slack.submit_form, note)

    async def room(self, ticket, options=""):
        channel = self.slack.channel(f"room-{len(self.slack.channels)}", private=True)
        await ticket.comment(f"the-loop add-channel #{channel.name} {options}")
        assert ticket.item.conversation.room.channel == channel.id
        return channel

    @property
    def thread(self):
        return self.home.top[-1]


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack
    assert not slack.violations
    assert not [post.pings for channel in slack.channels.values() for post in channel.posts if post.pings]


@pytest.fixture
async def phone(slack, make_world):
    phone = Phone(slack)
    people = [{"github": "octocat", "slack": phone.octocat}]
    settings = {"slack": {"channel": "#builds", "apiUrl": slack.url}, "routing": {"authorizedUsers": people}}
    phone.world = await make_world(settings, slack.environ)
    await until(lambda: slack.sockets)
    return phone


def asking(channel):
    """The one message with buttons."""
    [message] = [post for post in channel.posts if post.buttons]
    return message
