"""Gitea's own deliveries, passed on byte for byte by a relay with which a test can hold, reorder and repeat them."""

import asyncio
import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

from tests.gitea.server import ADMIN
from tests.scratch import until

EVENTS = ["issues", "issue_comment", "pull_request", "pull_request_review", "push", "status", "workflow_job"]


@dataclass
class Delivery:
    headers: dict
    body: bytes
    status: int | None = None  # 0 if nobody answered.

    @property
    def event(self):
        return self.headers["x-gitea-event"]

    @property
    def payload(self):
        return json.loads(self.body)

    @property
    def action(self):
        return self.payload.get("action")


class Webhooks:
    def __init__(self, gitea):
        self._gitea = gitea
        self.url, self.secret, self._held, self._deliveries = None, "", None, []
        self._queue, self._hooks = asyncio.Queue(), {}

    async def start(self):
        self._loop, arrived = asyncio.get_running_loop(), self._arrived

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                headers = {name.lower(): value for name, value in self.headers.items() if name.lower() != "host"}
                arrived(Delivery(headers, body))
                self.send_response_only(204)
                self.end_headers()

        # In a thread, since people's calls to Gitea block the test's loop.
        self._relay = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._relay.serve_forever, args=(0.05,), daemon=True).start()
        self._sending = asyncio.create_task(self._send())

    async def stop(self):
        self._relay.shutdown()
        self._relay.server_close()
        self._sending.cancel()
        await asyncio.wait([self._sending])

    def connect(self, url, secret):
        self.url, self.secret = url, secret
        for repo in self._gitea.repos:
            self.watch(repo)

    def disconnect(self):
        self.url = None

    def watch(self, repo):
        if self.url and repo.id not in self._hooks:
            target = {"url": f"http://127.0.0.1:{self._relay.server_port}/", "content_type": "json"}
            hook = {"type": "gitea", "active": True, "events": EVENTS, "config": {**target, "secret": self.secret}}
            self._hooks[repo.id] = repo.call("POST", "/hooks", hook, ADMIN)["id"]

    @property
    def deliveries(self):
        self._await_all()
        return self._deliveries

    @property
    def held(self):
        self._await_all()
        return self._held

    @held.setter
    def held(self, deliveries):
        self._await_all()
        self._held = deliveries

    def hold(self):
        """Keep later deliveries in `held`, a list that the test may reorder or thin out before `release`."""
        self.held = []

    async def release(self, reverse=False):
        held, self.held = self.held, None
        await self.redeliver(*(held[::-1] if reverse else held))

    async def redeliver(self, *deliveries):
        for delivery in deliveries:
            self._queue.put_nowait((self.url, delivery))
        await self.flush()

    async def flush(self):
        """Wait until every delivery that Gitea has made up, and that is not held, has been answered."""
        await until(lambda: not self._are_due())
        await asyncio.sleep(0)
        await self._queue.join()

    def _are_due(self):
        made = f"SELECT count(*) FROM hook_task WHERE hook_id IN ({','.join(map(str, self._hooks.values()))})"
        return self._hooks and self._gitea.server.query(made)[0][0] > len(self._deliveries)

    def _await_all(self):
        """Gitea sends a delivery a moment after its cause."""
        deadline = time.monotonic() + 60
        while self._are_due():
            assert time.monotonic() < deadline, "Gitea has not sent its webhooks"
            time.sleep(0.01)

    def _arrived(self, delivery):
        if self._held is not None:
            self._held.append(delivery)
        elif self.url:
            self._loop.call_soon_threadsafe(self._queue.put_nowait, (self.url, delivery))
        self._deliveries.append(delivery)

    async def _send(self):
        limits = httpx.Limits(max_keepalive_connections=0)
        async with httpx.AsyncClient(trust_env=False, verify=False, limits=limits, timeout=10) as http:
            while True:
                url, delivery = await self._queue.get()
                try:
                    reply = await http.post(url, content=delivery.body, headers=delivery.headers)
                    delivery.status = reply.status_code
                except httpx.TransportError:
                    delivery.status = 0
                self._queue.task_done()
