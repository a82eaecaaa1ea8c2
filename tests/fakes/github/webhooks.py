"""Signed webhook deliveries, which a test can hold back, reorder, drop and send again."""

import asyncio
import hmac
import json
import uuid
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp


@dataclass
class Delivery:
    event: str
    payload: dict
    guid: str
    status: int | None = None  # 0 if nobody answered.

    @property
    def action(self):
        return self.payload.get("action")


def signed(event, payload, secret, form=False, guid=""):
    """The body and headers of one delivery."""
    text = json.dumps(payload)
    body = (urlencode({"payload": text}) if form else text).encode()
    return body, {
        "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": guid or str(uuid.uuid4()),
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
    }


class Webhooks:
    """Deliveries go out in order, in the background. As on GitHub, one that fails is not tried again."""

    def __init__(self):
        self.url, self.secret, self.form, self.events = None, "", False, ["*"]
        self.deliveries = []
        self.held = None
        self._queue = asyncio.Queue()

    def connect(self, url, secret, form=False):
        self.url, self.secret, self.form = url, secret, form

    def disconnect(self):
        self.url = None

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
        """Wait until every delivery that is not held has been answered."""
        await self._queue.join()

    def emit(self, event, payload):
        if "*" in self.events or event in self.events:
            self.deliveries.append(delivery := Delivery(event, payload, str(uuid.uuid4())))
            if self.held is None:
                self._queue.put_nowait((self.url, delivery))
            else:
                self.held.append(delivery)

    async def run(self):
        connector = aiohttp.TCPConnector(force_close=True)
        async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=10)) as session:
            while True:
                url, delivery = await self._queue.get()
                body, headers = signed(delivery.event, delivery.payload, self.secret, self.form, delivery.guid)
                try:
                    async with session.post(url, data=body, headers=headers) as response:
                        delivery.status = response.status
                except (aiohttp.ClientError, TimeoutError):
                    delivery.status = 0
                self._queue.task_done()
