"""The adapter, the real SDK and a loopback Slack, with an inbox that only remembers."""

import asyncio
import contextlib
import itertools

import pytest

from tests.fakes.slack import FakeSlack
from tests.scratch import until
from the_loop.core.model import codec
from the_loop.core.model.effects import ChatStatus, JoinRoom
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.item import Item, Run
from the_loop.core.model.ports import Attempt, Retry
from the_loop.core.model.settings import Settings, Slack
from the_loop.core.model.values import Actor, Moment, Origin, Room
from the_loop.integrations.slack.chat import SlackChat


class Inbox:
    def __init__(self):
        self.inputs, self.items, self.kept = [], {}, {}
        self.problems = {}
        self.full = False

    async def submit(self, inputs, notes=None):
        await asyncio.sleep(0)
        if self.full:
            raise Retry("The disk is full.")
        for new in inputs:
            assert codec.decode_event(codec.encode(new.event)) == new.event
            if not self.seen(new.key):
                self.inputs.append(new)
        self.kept = {key: value for key, value in (self.kept | dict(notes or {})).items() if value is not None}

    def note(self, key):
        return self.kept.get(key)

    def notes(self, prefix):
        return {key: value for key, value in self.kept.items() if key.startswith(prefix)}

    def seen(self, key):
        return any(known.key == key for known in self.inputs)

    def item(self, subject):
        rooms = {
            f"slack:{item.conversation.room.channel}": item for item in self.items.values() if item.conversation.room
        }
        return self.items.get(subject) or rooms.get(subject)

    def report(self, component, problem):
        self.problems[component] = problem

    @property
    def problem(self):
        return self.problems.get("slack")


class Rig:
    ref = "github:octo/hello#7"

    def __init__(self, slack):
        self.slack, self.inbox = slack, Inbox()
        self.home, self.mona = slack.channel("builds"), slack.user("Mona")
        self.settings = Settings(slack=Slack(channel="#builds", api_url=slack.url))
        self.environ = dict(slack.environ)
        self.chat = SlackChat(lambda: self.settings, self.inbox, self.environ)
        self.running = None
        self._keys = itertools.count()

    async def start(self):
        self.running = asyncio.create_task(self.chat.run())
        await self.connected()

    async def connected(self):
        await until(lambda: self.slack.sockets)
        await self.settled()

    async def stop(self):
        if self.running:
            self.running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self.running
        await self.chat.aclose()
        await until(lambda: not self.slack.sockets)
        self.chat = SlackChat(lambda: self.settings, self.inbox, self.environ)

    async def settled(self):
        """Every envelope so far has been acknowledged. Returns the inputs."""
        self.slack.send("events_api", {"event": {"type": "app_home_opened"}})
        await until(lambda: not self.slack.unacknowledged)
        return self.inbox.inputs

    async def heard(self):
        return [new.event.text for new in await self.settled()]

    def attempt(self, ref=ref, repeated=False):
        return Attempt(f"effect-{next(self._keys)}", ref, repeated)

    async def once(self, effect):
        return await self.chat.perform(effect, self.attempt(getattr(effect, "item", self.ref)))

    async def persistently(self, effect):
        """Retry as an impatient engine would."""
        first = self.attempt()
        for repeated in itertools.chain([False], itertools.repeat(True)):
            with contextlib.suppress(Retry):
                return await self.chat.perform(effect, Attempt(first.key, first.item, repeated))
            await asyncio.sleep(0.02)
        return None

    def item(self, ref=ref):
        return self.inbox.items.setdefault(ref, Item(ref, 0, run=Run("do", "Fix the parser")))

    async def thread(self, ref=ref):
        self.item(ref)
        await self.once(ChatStatus(ref, f"{ref} has begun"))
        return self.home.top[-1]

    def join(self, channel):
        said = CommentReceived(Actor("github", "octocat"), Origin("github"), "add-channel", Moment(0))
        return JoinRoom(Room(channel, "all"), said)

    async def room(self, name="war-room", **properties):
        channel = self.slack.channel(name, **properties)
        await self.once(self.join(channel.id))
        self.item().conversation.room = Room(channel.id)
        return channel


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack
    assert not slack.violations


@pytest.fixture
async def rig(slack):
    rig = Rig(slack)
    yield rig
    await rig.stop()


@pytest.fixture
async def live(rig):
    await rig.start()
    return rig
