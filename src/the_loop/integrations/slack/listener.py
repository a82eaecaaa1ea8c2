"""Socket Mode: stay connected, store what arrives, then acknowledge it."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

import aiohttp
import msgspec
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from the_loop.core.model.ports import Retry
from the_loop.integrations.slack.api import SDK_LOG, Api, Failure, unreachable
from the_loop.integrations.slack.backfill import Backfill
from the_loop.integrations.slack.blocks import note_form
from the_loop.integrations.slack.intake import Batch
from the_loop.integrations.slack.mrkdwn import escape
from the_loop.integrations.slack.readable import storable
from the_loop.integrations.slack.troubles import Troubles
from the_loop.integrations.slack.wire import Pressed

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
PING_SECONDS = 5.0
ORDER_SECONDS = 2  # How long a message waits for older ones from history, of the 3 s that Slack allows.
SWEEP_SECONDS = 300  # Slack's delivery is best effort even on a healthy socket.
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30


class Envelope(NamedTuple):
    id: str
    payload: Any
    connection: "Connection"
    arrived: float


class Connection(SocketModeClient):
    """One socket. The SDK would close it before opening the next, and retry a spent URL, so it only says when."""

    def __init__(self, api: Api, url: str, envelopes: asyncio.Queue[Envelope]) -> None:
        super().__init__("", logger=SDK_LOG, web_client=api.client, ping_interval=PING_SECONDS)
        self.wss_uri = url
        self._envelopes = envelopes
        self.replace = asyncio.Event()
        self.broken = False

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.broken = True
        self.replace.set()

    async def enqueue_message(self, message: str) -> None:
        frame = json.loads(storable(json.dumps(json.loads(message), ensure_ascii=False)))
        if frame.get("type") == "disconnect":
            self.replace.set()
        elif "envelope_id" in frame:
            self._envelopes.put_nowait(Envelope(frame["envelope_id"], frame.get("payload"), self, time.monotonic()))


class Listener:
    def __init__(self, api: Api, backfill: Backfill, batch: Callable[[], Awaitable[Batch]], troubles: Troubles) -> None:
        self._api = api
        self._backfill = backfill
        self._batch = batch
        self._troubles = troubles
        self._envelopes: asyncio.Queue[Envelope] = asyncio.Queue()
        self._behind = asyncio.Event()
        self._caught_up = asyncio.Event()

    async def run(self, once_connected: Callable[[], Coroutine[None, None, None]]) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._stay_connected())
            await self._behind.wait()
            tasks.create_task(self._stay_caught_up())
            tasks.create_task(self._receive(tasks))
            tasks.create_task(once_connected())

    async def _stay_connected(self) -> None:
        connections: list[Connection] = []
        pause = 0.0
        try:
            while True:
                began, asked = time.monotonic(), 0.0
                try:
                    await self._connect(connections)
                    self._troubles.clear("socket")
                    await connections[0].replace.wait()
                except Failure as failure:
                    self._troubles.add("socket", failure)
                    asked = failure.after or 0
                pause = 0 if time.monotonic() - began > 2 * LONGEST_PAUSE else _longer(pause)
                await asyncio.sleep(max(pause, asked))
        finally:
            for connection in connections:
                await _close(connection)

    async def _connect(self, connections: list[Connection]) -> None:
        """Open the next socket, and only then close the last."""
        await self._api.identity()
        if not connections or connections[0].broken:
            # A long gap is read before anything new can overtake it. The moment until the socket opens comes after.
            await self._catch_up()
        url = (await self._api.call("apps.connections.open"))["url"]
        connections.append(Connection(self._api, url, self._envelopes))
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await connections[-1].connect()  # type: ignore[no-untyped-call]
        except TimeoutError:
            await _close(connections.pop())
            raise unreachable("the socket did not open") from None
        self._fall_behind()
        if len(connections) > 1:
            await _close(connections[0])
            del connections[0]

    def _fall_behind(self) -> None:
        self._caught_up.clear()
        self._behind.set()

    async def _stay_caught_up(self) -> None:
        pause = 0.0
        while True:
            self._behind.clear()
            failures = await self._catch_up()
            if not self._behind.is_set():
                self._caught_up.set()
            pause = max([_longer(pause), *(failure.after or 0 for failure in failures)]) if failures else 0
            await _wait(self._behind, pause or SWEEP_SECONDS)

    async def _catch_up(self) -> list[Failure]:
        try:
            failures = await self._backfill.everything()
        except Retry as error:
            failures = [Failure("unstored", f"Messages from Slack cannot be stored. {error}")]
        if failures:
            self._troubles.add("backfill", failures[0])
        else:
            self._troubles.clear("backfill")
        return failures

    async def _receive(self, tasks: asyncio.TaskGroup) -> None:
        """One reader keeps the order. Whatever arrives during a commit shares the next one."""
        while True:
            envelopes = [await self._envelopes.get()]
            if not self._caught_up.is_set():
                await _wait(self._caught_up, envelopes[0].arrived + ORDER_SECONDS - time.monotonic())
            envelopes += [self._envelopes.get_nowait() for _ in range(self._envelopes.qsize())]
            try:
                batch = await self._stored(envelopes)
            except Retry as error:
                log.error("Left %d Slack messages unacknowledged, as they were not stored: %s", len(envelopes), error)
                self._fall_behind()
                continue
            for trigger, pressed in batch.forms:
                tasks.create_task(self._ask_for_note(trigger, pressed))
            for envelope in envelopes:
                # Slack sends again what a closed socket could not acknowledge.
                with contextlib.suppress(ConnectionError, aiohttp.ClientError):
                    await envelope.connection.send_socket_mode_response({"envelope_id": envelope.id})

    async def _stored(self, envelopes: list[Envelope]) -> Batch:
        batch = await self._batch()
        for envelope in envelopes:
            try:
                batch.add_payload(msgspec.convert(envelope.payload, dict[str, Any]))
            except (msgspec.DecodeError, KeyError) as error:
                log.warning("Skipped the unreadable Slack envelope %s: %s", envelope.id, error)
        await batch.store()
        return batch

    async def _ask_for_note(self, trigger: str, pressed: Pressed) -> None:
        try:
            await self._api.call("views.open", trigger_id=trigger, view=note_form(pressed))
        except Failure as failure:
            if failure.code == "exchanged_trigger_id":  # A second copy of the press.
                return
            log.warning("Could not open a form in Slack: %s", failure)
            text = escape(f"The form did not open. Press again, or mention me with `{pressed.choice.says}` and a note.")
            with contextlib.suppress(Failure):
                root = pressed.root or pressed.ts
                await self._api.call("chat.postMessage", channel=pressed.channel, thread_ts=root, text=text)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    """Not `wait_for`, which in Python 3.11 can swallow a cancellation and so keep the daemon from stopping."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _longer(pause: float) -> float:
    return min(max(2 * pause, FIRST_PAUSE), LONGEST_PAUSE)


async def _close(connection: Connection) -> None:
    await connection.close()  # type: ignore[no-untyped-call]
