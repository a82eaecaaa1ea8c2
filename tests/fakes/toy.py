"""The least that a service can be: tickets with string keys, no code, no reactions, no history and no webhooks.

It takes the place of Jira's adapter, and is both that adapter and the people who use the service.
"""

import itertools
import time

from the_loop.core.model.ports import Retry
from the_loop.integrations import registry
from the_loop.integrations.shared.entries import Comment, Page, Topic
from the_loop.integrations.shared.service import Tickets

URL = "http://127.0.0.1:9/toy"


class Note:
    def __init__(self, issue, text, author, marker=""):
        self.issue, self.text, self.author, self.marker = issue, text, author, marker
        self.id, self.created = str(next(issue.toy.ids)), issue.toy.now()
        self.updated, self.url = self.created, f"{issue.url}#comment-{self.id}"

    def edit(self, text, by=None):
        self.text, self.updated = text, self.issue.toy.now()


class Issue:
    def __init__(self, toy, title, body, author, marker=""):
        self.toy, self.title, self.body, self.author, self.marker = toy, title, body, author, marker
        key = f"PROJ-{len(toy.issues) + 1}"
        self.ref, self.url, self.comments, self.stages = f"jira:{key}", f"{URL}/browse/{key}", [], []
        self.closed, self.closed_by, self.created = False, "", toy.now()
        self.updated = self.created
        toy.issues[self.ref] = self

    def comment(self, text, by="octocat", marker=""):
        self.comments.append(Note(self, text, by, marker))
        return self.comments[-1]

    def close(self, by="octocat"):
        self.closed, self.closed_by, self.updated = True, by, self.toy.now()

    def reopen(self):
        self.closed, self.updated = False, self.toy.now()


class Toy:
    def __init__(self, monkeypatch, now=time.time):
        self.issues, self.ids, self.now, self.down = {}, itertools.count(1), now, False
        usual = registry.adapter
        monkeypatch.setattr(registry, "adapter", lambda c: Adapter(c, self) if c.name == "jira" else usual(c))

    def open_issue(self, title="Fix the greeting", body="It should say hello.", by="octocat", marker=""):
        return Issue(self, title, body, by, marker)


class Adapter(Tickets):
    feeds, signature_headers = ("/all",), ()

    def __init__(self, context, toy):
        self._context, self._toy = context, toy

    @property
    def _issues(self):
        if self._toy.down:
            raise Retry("The toy is down.", after=0.05)
        return self._toy.issues

    def _entry(self, ref, one):
        times = {"created": one.created, "updated": one.updated}
        return {"ref": ref, "author": self._context.actor(one.author), "url": one.url, "marker": one.marker, **times}

    def _topic(self, issue):
        state = {"open": not issue.closed, "closed_by": issue.closed_by}
        return Topic(title=issue.title, text=issue.body, **state, **self._entry(issue.ref, issue))

    def _comment(self, note):
        return Comment(id=note.id, order=int(note.id), text=note.text, **self._entry(note.issue.ref, note))

    async def identify(self, project):
        return "project-id", project.path

    async def account_id(self, login):
        return ""

    async def changes(self, project, feed, cursor):
        issues = self._issues.values()
        entries = [*map(self._topic, issues), *(self._comment(note) for issue in issues for note in issue.comments)]
        yield Page([entry for entry in entries if entry.updated >= cursor.since])

    async def topic(self, ref):
        return self._topic(self._issues[ref])

    async def comments(self, ref, kind):
        return [self._comment(note) for note in self._issues[ref].comments if kind == "comment"]

    async def post(self, ref, text, marker, thread, priority):
        return self._comment(self._issues[ref].comment(text, "loop-bot", marker))

    async def edit(self, ref, kind, id, text, marker, priority):
        notes = [note for note in self._issues[ref].comments if note.id == id]
        for note in notes:
            note.edit(text)
        return bool(notes)

    async def set_phase(self, ref, label, stage):
        self._issues[ref].stages.append(stage)

    async def create(self, project, title, text, marker):
        return self._topic(self._toy.open_issue(title, text, "loop-bot", marker))

    async def created_since(self, project, since):
        return list(map(self._topic, self._issues.values()))

    async def close(self, topic):
        self._issues[topic.ref].close("loop-bot")
        return await self.topic(topic.ref)

    async def aclose(self):
        pass
