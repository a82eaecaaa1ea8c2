"""What the two fakes have in common."""

import hmac
import itertools
import json
import time
from email.utils import formatdate

from aiohttp import ClientSession, web

BOT = "loop-bot"


class FakeTracker:
    """With `down`, it answers 503. With `loses_answer`, it does the next write and then answers 503."""

    login = BOT

    def __init__(self, now=time.time):
        self.issues, self.requests, self.ids = [], [], itertools.count(10_000)
        self.down = self.loses_answer = self.expired = self.limited = self.hidden = False
        self.offset, self._clock, self._last = 0, now, 0

    def now(self):
        """To the millisecond, and never the same twice."""
        self._last = max(round(self._clock() + self.offset, 3), round(self._last + 0.001, 3))
        return self._last

    def open_issue(self, title="Fix the greeting", body="It should say hello.", by="octocat", **more):
        self.issues.append(self.Issue(self, len(self.issues) + 1, title, body, by, **more))
        return self.issues[-1]

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _handle(self, request):
        body = await request.json() if request.body_exists else None
        if self.down:
            return web.Response(status=503)
        status, answer, headers = self.answer(request, body)
        self.requests.append((request.method, request.path, dict(request.query), body, status, answer))
        if self.loses_answer and self.is_write(request, body):
            self.loses_answer = False
            return web.Response(status=503)
        headers = {"Date": formatdate(self._clock() + self.offset, usegmt=True), **headers}
        return web.json_response(answer, status=status, headers=headers) if status != 204 else web.Response(status=204)

    async def deliver(self, url, secret, payload):
        """The status that a webhook gets. Its spacing is unusual, so only the very bytes match the signature."""
        body = json.dumps(payload, indent=3).encode()
        headers = self.signed(hmac.new(secret.encode(), body, "sha256").hexdigest())
        async with ClientSession() as session, session.post(url, data=body, headers=headers) as reply:
            return reply.status


class FakeIssue:
    def __init__(self, site, number, title, body, by, labels=(), priority=None):
        self.site, self.number, self.title, self.body, self.author = site, number, title, body, by
        self.labels, self.priority, self.assignee, self.moved_to = list(labels), priority, None, ""
        self.comments, self.log, self.links, self.blockers, self.deleted = [], [], {}, [], False
        self.created = self.updated = self.moved_at = site.now()
        self.state, self.states, self.ref = next(iter(site.states)), [], f"{site.name}:{site.key}-{number}"

    @property
    def key(self):
        return self.moved_to or f"{self.site.key}-{self.number}"

    def record(self, by, field, before, after):
        self.updated = self.site.now()
        self.log.append((str(next(self.site.ids)), self.updated, by, field, before, after))

    def move(self, state, by="octocat"):
        self.record(by, "status", self.state, state)
        self.state, self.moved_at = state, self.updated
        self.states.append(state)

    def close(self, by="octocat", reason="completed"):
        self.move("Done", by) if reason == "completed" else self.cancel()

    def delete(self):
        self.deleted = True

    def block_by(self, other):
        self.blockers.append(other)

    def reopen(self):
        self.move(next(iter(self.site.states)))

    def label(self, name, by="octocat"):
        self.record(by, "labels", " ".join(self.labels), " ".join([*self.labels, name]))
        self.labels.append(name)

    def unlabel(self, name, by="octocat"):
        before, self.labels = self.labels, [one for one in self.labels if one != name]
        self.record(by, "labels", " ".join(before), " ".join(self.labels))

    def assign(self, to, by="octocat"):
        self.record(by, "assignee", self.assignee, to)
        self.assignee = to

    def edit(self, body, by="octocat"):
        self.record(by, "description", self.body, body)
        self.body = body
