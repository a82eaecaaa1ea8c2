"""The GitHub tracker between the fake and an inbox that only remembers."""

import itertools

import msgspec

from tests.fakes.github.webhooks import signed
from the_loop.core.model import effects
from the_loop.core.model.item import Item, LinkedPull
from the_loop.core.model.ports import Attempt
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Branch, Repo, Ticket
from the_loop.integrations.registry import Trackers


def merging(issue, pull, closes=True, title="Greet", **more):
    branch = Branch("octo/hello", "work", pull.branch, pull.head)
    return effects.Merge(pull.ref, Repo("octo/hello", "", "main"), branch, title, issue.ref, closes, **more)


async def read(rig, pull):
    return (await rig.perform(effects.ReadPull(pull.ref)))[0].pull


def headers_of(event, content_type="application/json", guid=""):
    named = {"x-github-event": event, "content-type": content_type, "x-github-delivery": guid}
    return {name.encode(): value.encode() for name, value in named.items()}


class MemoryInbox:
    def __init__(self):
        self.inputs, self.stored, self.items, self.problems, self.watched = {}, {}, {}, {}, []

    async def submit(self, inputs, notes=None):
        for entry in inputs:
            self.inputs.setdefault(entry.key, entry)
        self.stored = {key: note for key, note in (self.stored | dict(notes or {})).items() if note is not None}

    def note(self, key):
        return self.stored.get(key)

    def notes(self, prefix):
        return {key: note for key, note in self.stored.items() if key.startswith(prefix)}

    def seen(self, key):
        return key in self.inputs

    def item(self, subject):
        return self.items.get(subject)

    def watched_pulls(self):
        return self.watched

    def report(self, component, problem):
        self.problems = {name: text for name, text in (self.problems | {component: problem}).items() if text}


class Rig:
    def __init__(self, github, url=None):
        self.github = github
        self.inbox = MemoryInbox()
        self.environ = {"GH_TOKEN": github.token}
        self.config = {"repositories": ["octo/hello"], "routing": {"authorizedUsers": ["octocat"]}}
        self.configure(github={"apiUrl": url or github.url})
        self._start()
        self._keys = map(str, itertools.count())
        self._told = 0

    def _start(self):
        self.trackers = Trackers(lambda: self.settings, self.inbox, self.environ)
        self.tracker = self.trackers.of("github")

    def configure(self, **sections):
        self.config |= sections
        self.settings = msgspec.convert(self.config, Settings)

    async def restart(self):
        await self.trackers.aclose()
        self._start()

    def work_on(self, issue):
        ticket = Ticket(issue.title, issue.body, Repo("octo/hello", "", "main"))
        item = self.inbox.items[issue.ref] = Item(issue.ref, 0, ticket=ticket)
        return item

    async def link(self, issue, pull):
        (seen,) = await self.perform(effects.ReadPull(pull.ref))
        item = self.inbox.items[pull.ref] = self.inbox.items[f"commit:{pull.head}"] = self.inbox.items[issue.ref]
        item.pulls.append(LinkedPull(seen.pull, "created"))

    async def perform(self, effect, key=None, repeated=False, item=None):
        return list(await self.trackers.perform(effect, Attempt(key or next(self._keys), item or effect.ref, repeated)))

    def news(self):
        """The events stored since the last call."""
        fresh = list(self.inbox.inputs.values())[self._told :]
        self._told += len(fresh)
        return [entry.event for entry in fresh]

    async def poll(self):
        await self.tracker.poller.poll_projects()
        await self.tracker.poller.poll_pulls()
        return self.news()

    def listen(self):
        self.github.webhooks.connect("unused", "unused")
        self.github.webhooks.hold()

    async def deliver(self):
        """Hand over the webhooks since `listen`."""
        held, self.github.webhooks.held = self.github.webhooks.held, []
        for delivery in held:
            await self.receive(delivery.event, delivery.payload, guid=delivery.guid)
        return self.news()

    async def receive(self, event, payload, form=False, guid=""):
        body, headers = signed(event, payload, "", form)
        await self.tracker.receive(headers_of(event, headers["Content-Type"], guid), body)
