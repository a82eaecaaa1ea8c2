"""The Gitea tracker between the real server and an inbox that only remembers."""

import itertools

import msgspec

from tests.contracts.github.rig import MemoryInbox
from tests.scratch import until
from the_loop.core.model import effects
from the_loop.core.model.item import Item, LinkedPull
from the_loop.core.model.ports import Attempt
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Branch, Repo, Ticket
from the_loop.integrations.registry import Trackers

NAME = "gitea:octo/hello"
REPO = Repo(NAME, "", "main")
SECRET = "made-up-secret"


def only(events, kind):
    return [event for event in events if isinstance(event, kind)]


class Rig:
    def __init__(self, url, token, gitea=None, repository=NAME):
        self.gitea, self.inbox, self.environ = gitea, MemoryInbox(), {"GITEA_TOKEN": token}
        self.config = {"repositories": [repository], "routing": {"authorizedUsers": [{"gitea": "octocat"}]}}
        self.configure(gitea={"url": url})
        self.trackers = Trackers(lambda: self.settings, self.inbox, self.environ)
        self.tracker = self.trackers.of("gitea")
        self.adapter, self.project = self.tracker.to.service, self.tracker.to.projects.named(repository)
        self._keys, self._told = map(str, itertools.count()), 0

    def configure(self, **sections):
        self.config |= sections
        self.settings = msgspec.convert(self.config, Settings)

    def work_on(self, issue):
        self.inbox.items[issue.ref] = Item(issue.ref, 0, ticket=Ticket(issue.title, issue.body, REPO))

    async def link(self, issue, pull):
        item = self.inbox.items[pull.ref] = self.inbox.items[f"commit:{pull.head}"] = self.inbox.items[issue.ref]
        item.pulls.append(LinkedPull(await self.read(pull), "created"))
        self.inbox.watched.append(pull.ref)

    async def perform(self, effect, key=None, repeated=False):
        return list(await self.trackers.perform(effect, Attempt(key or next(self._keys), effect.ref, repeated)))

    async def read(self, pull):
        return (await self.perform(effects.ReadPull(pull.ref)))[0].pull

    async def open_pull(self, issue, branch, title="Greet", body="As asked.", closes=True, draft=False):
        branch = Branch(NAME, branch, branch, issue.repo.git.tip(branch))
        return (await self.perform(effects.OpenPull(issue.ref, "", REPO, branch, title, body, closes, draft)))[0].pull

    async def merge(self, issue, pull, closes=True, head="", patient=True, **more):
        """Gitea begins its check a moment after a push, and says to wait until it is done."""
        branch = Branch(NAME, "work", pull.branch, head or pull.head)
        request = effects.Merge(pull.ref, REPO, branch, "Greet", issue.ref, closes, **more)

        async def answer():
            pull.wait_until_checked()
            found = (await self.perform(request))[0]
            return (found.outcome != "wait" or not patient) and found

        return await until(answer)

    def news(self):
        """The events stored since the last call."""
        fresh = list(self.inbox.inputs.values())[self._told :]
        self._told += len(fresh)
        return [entry.event for entry in fresh]

    async def poll(self):
        await self.tracker.poller.poll_projects()
        await self.tracker.poller.poll_pulls()
        assert not self.inbox.problems
        return self.news()

    def listen(self):
        self.configure(webhooks={"giteaWebhook": {"enabled": True}})
        self.gitea.webhooks.connect("unused", SECRET)
        self.gitea.webhooks.hold()

    async def deliveries(self):
        """The headers and body of each webhook since the last call."""
        await self.gitea.webhooks.flush()
        held, self.gitea.webhooks.held = self.gitea.webhooks.held, []
        return [({name.encode(): value.encode() for name, value in one.headers.items()}, one.body) for one in held]

    async def deliver(self):
        for headers, body in await self.deliveries():
            await self.tracker.receive(headers, body)
        return self.news()
