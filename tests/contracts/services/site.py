"""One service between its server and an inbox that only remembers. `people` is what its users see and do."""

import itertools
from types import SimpleNamespace

import msgspec

from tests import scratch
from tests.contracts.github.rig import MemoryInbox
from the_loop.core.model import effects, refs
from the_loop.core.model.item import Item, LinkedPull
from the_loop.core.model.ports import Attempt
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Branch, Repo, Ticket
from the_loop.integrations.registry import Trackers


class Site:
    def __init__(self, project, people, environ, code="", **config):
        """`code` is the repository for a project that is not one."""
        self.project, self.people, self.environ, self.service = project, people, environ, refs.service_of(project)
        self.can, self.inbox = refs.can(project), MemoryInbox()
        self.hides_html, self.names_editors = True, self.can.edit_history
        self.repo = Repo(code or project, project if not self.can.hosted else "", "main")
        entry = {"name": code, "tickets": [project]} if code else project
        everyone = {"authorizedUsers": [{self.service: "octocat"}] if self.can.hosted else []}
        self.settings = msgspec.convert({"repositories": [entry], "routing": everyone, **config}, Settings)
        self.trackers = Trackers(lambda: self.settings, self.inbox, environ)
        self._keys, self._told = map(str, itertools.count()), 0

    async def restart(self):
        await self.trackers.aclose()
        self.trackers = Trackers(lambda: self.settings, self.inbox, self.environ)

    def ticket(self, **fields):
        """One that has an item."""
        issue = self.people.open_issue(**fields)
        self.inbox.items[issue.ref] = Item(issue.ref, 0, ticket=Ticket(issue.title, issue.body, self.repo))
        return issue

    async def perform(self, effect, key=None, repeated=False):
        item = getattr(effect, "ticket", effect.ref)
        return list(await self.trackers.perform(effect, Attempt(key or next(self._keys), item, repeated)))

    async def propose(self, issue, closes=True):
        """Push a branch, open its pull request and link that to the item."""
        name = f"loop/{refs.item_id(issue.ref)}"
        branch = Branch(self.repo.name, name, name, self.people.push(name, {"greeting.txt": "hello\n"}))
        self.opening = effects.OpenPull(issue.ref, "", self.repo, branch, "Greet", "As asked.", closes)
        (opened,) = await self.perform(self.opening)
        item = self.inbox.items[opened.pull.ref] = self.inbox.items[issue.ref]
        item.pulls.append(LinkedPull(opened.pull, "created"))
        return opened.pull

    async def merge(self, issue, pull, closes=True, repeated=False):
        """The answer, once the forge has stopped saying `wait`, and whatever comes with it."""
        branch = Branch(self.repo.name, pull.branch, pull.branch, pull.head)
        effect = effects.Merge(pull.ref, self.repo, branch, "Greet", issue.ref, closes)

        async def answered():
            events = await self.perform(effect, repeated=repeated)
            return events[0].outcome != "wait" and events

        return await scratch.until(answered)

    def news(self, kind):
        """The events stored since the last call."""
        fresh = list(self.inbox.inputs.values())[self._told :]
        self._told += len(fresh)
        return [entry.event for entry in fresh if isinstance(entry.event, kind)]

    async def poll(self, kind=object):
        await self.trackers.of(self.service).poller.poll_projects()
        assert not self.inbox.problems
        return self.news(kind)


class Checkout:
    """What a person with local tickets has."""

    def __init__(self, path):
        self.path, self._numbers = scratch.repository(path), itertools.count(1)

    def open_issue(self):
        return SimpleNamespace(ref=refs.local(next(self._numbers)), title="Fix the greeting", body="")

    def push(self, branch, files):
        exists = scratch.git(self.path, "branch", "--list", branch)
        scratch.git(self.path, "switch", *([] if exists else ["-c"]), branch)
        commit = scratch.commit(self.path, files)
        scratch.git(self.path, "switch", "main")
        return commit

    def file(self, name):
        return (self.path / name).read_text() if (self.path / name).exists() else None
