"""The server, the people who use it, and the ways in which it fails."""

import asyncio
import contextlib
import itertools
import json
import time

from aiohttp import web

from tests.fakes.slack.methods import METHODS, TAKE_JSON, NotOk
from tests.fakes.slack.workspace import BOT, Channel, Message, initial_options
from the_loop.integrations.slack.manifest import manifest


class FakeSlack:
    """`async with FakeSlack() as slack`. The app has what our manifest asks for, and no more."""

    def __init__(self):
        app = json.loads(manifest())
        self.scopes = app["oauth_config"]["scopes"]["bot"]
        self.subscriptions = app["settings"]["event_subscriptions"]["bot_events"]
        self.environ = {"SLACK_BOT_TOKEN": "xoxb-made-up", "SLACK_APP_TOKEN": "xapp-made-up"}
        self.mention = f"<@{BOT}>"
        self.users, self.channels, self.files = {}, {}, {}
        self.triggers, self.forms = {}, {}
        self.page_size = 1000
        self.down = False  # Every request gets 503.
        self.muted = False  # Events are lost on their way to the socket.
        self.calls = []
        self.violations = []  # Blocks past Slack's limits, and calls made before Retry-After allowed them.
        self.envelopes = []
        self.unacknowledged = set()
        self.on_acknowledged = lambda envelope_id: None
        self.sockets = []
        self._outgoing = asyncio.Queue()
        self._faults, self._limited, self._held, self._screens = {}, {}, {}, {}
        self._tickets = set()
        self._ids = itertools.count(1)
        self._clock = 0

    async def __aenter__(self):
        app = web.Application()
        app.add_routes([web.route("*", "/api/{method}", self._call), web.get("/link", self._link)])
        app.add_routes([web.get("/files-pri/{name}", self._file)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"http://{self._address}/api/"
        self._pump = asyncio.create_task(self._send_in_order())
        return self

    async def __aexit__(self, *error):
        self._pump.cancel()
        await self.drop()
        await self._runner.cleanup()

    # The workspace.

    def user(self, name):
        member = {"id": self.new_id("U"), "name": name.lower(), "profile": {"display_name": name}}
        self.users[member["id"]] = member
        return member["id"]

    def channel(self, name, **properties):
        channel = Channel(self.new_id("C"), name, **properties)
        self.channels[channel.id] = channel
        return channel

    def new_id(self, prefix):
        return f"{prefix}0{next(self._ids):07}"

    def add(self, place, data):
        channel = place if isinstance(place, Channel) else place.channel
        if isinstance(place, Message):
            root = channel.at(place.root or place.ts)
            data = data | {"thread_ts": root.ts, "parent_user_id": root.data.get("user")}
        channel.messages.append(Message(channel, {"type": "message", "ts": self._now(), **data}))
        return channel.messages[-1]

    def change(self, message, data, edited):
        previous = message.wire()
        message.data |= data | ({"edited": {"user": previous.get("user"), "ts": self._now()}} if edited else {})
        message.edits += edited
        event = {"subtype": "message_changed", "message": message.wire(), "previous_message": previous}
        self._event(message.channel, {"type": "message", "ts": self._now(), **event})

    def delete(self, message):
        message.channel.messages.remove(message)
        event = {"type": "message", "subtype": "message_deleted", "ts": self._now(), "deleted_ts": message.ts}
        self._event(message.channel, event | {"previous_message": message.wire()})

    def announce(self, message, **envelope):
        """Send the message's events; with `retry_attempt`, as a retry."""
        self._event(message.channel, message.data, **envelope)
        self._app_mention(message, **envelope)

    # What people do. Text is as Slack sends it, so `<`, `>` and `&` come escaped.

    def say(self, user, place, text, **more):
        """`place` is a channel, or a message to reply under."""
        message = self.add(place, {"user": user, "text": text, **more})
        self.announce(message)
        return message

    def say_through_connector(self, user, place, text, between=" "):
        signature = f"*Sent using* <@{self.user('Claude')}>"
        return self.say(user, place, text + between + signature, app_id="A0CONNECTOR", bot_id="B0CONNECTOR")

    def edit(self, message, text):
        self.change(message, {"text": text}, edited=True)
        self._app_mention(message)

    def unfurl(self, message):
        self.change(message, {"attachments": [{"from_url": "https://example.test", "text": "A page"}]}, edited=False)

    def press(self, user, message, label):
        [(block, button)] = [(b, e) for b, e in message.controls if e.get("text", {}).get("text") == label]
        return self._act(user, message, block, button, {"value": button["value"]})

    def tick(self, user, message, value):
        """Click an option. A person's screen keeps their clicks until the block's id changes."""
        [(block, element, option)] = [
            (b, e, o) for b, e in message.controls for o in e.get("options", []) if o["value"] == value
        ]
        if element["type"] == "radio_buttons":
            return self._act(user, message, block, element, {"selected_option": option})
        screen = self._screens.setdefault((user, message.ts, block["block_id"]), initial_options(element))
        (screen.remove if option in screen else screen.append)(option)
        return self._act(user, message, block, element, {"selected_options": list(screen)})

    def submit_form(self, user, note):
        view = self.forms.pop(user)
        [block] = view["blocks"]
        values = {block["block_id"]: {block["element"]["action_id"]: {"type": "plain_text_input", "value": note}}}
        payload = {"type": "view_submission", "user": {"id": user}, "view": view | {"state": {"values": values}}}
        return self.send("interactive", payload)

    # What goes wrong.

    def fail(self, method, error, after=0):
        """Answer one call with `ok: false`, once `after` others have passed."""
        self._faults[method] = [None] * after + [error]

    def lose_reply(self, method, after=0):
        """Carry one call out, and hang up instead of answering."""
        self.fail(method, "hang up", after)

    def rate_limit(self, method, seconds):
        """The next call gets 429, and any other within `seconds` of it is a violation."""
        self._limited[method] = (seconds, None)

    @contextlib.contextmanager
    def holding(self, method):
        """Calls of this method get no answer until the block ends."""
        self._held[method] = asyncio.Event()
        try:
            yield
        finally:
            self._held.pop(method).set()

    def ask_to_reconnect(self, reason="refresh_requested"):
        self._outgoing.put_nowait((self.sockets[-1], {"type": "disconnect", "reason": reason}))

    async def drop(self):
        sockets, self.sockets = self.sockets, []
        for socket in sockets:
            await socket.close()

    def cut(self):
        """End the socket with no goodbye."""
        self.sockets = []
        self._transport.abort()

    @contextlib.asynccontextmanager
    async def outage(self):
        """The app is cut off. People can still talk, and only history has what they say."""
        self.down = True
        await self.drop()
        try:
            yield
        finally:
            self.down = False

    def send(self, kind, payload, **more):
        envelope = {"envelope_id": self.new_id("E"), "type": kind, "payload": payload, **more}
        if self.sockets and not self.muted:
            self.envelopes.append(envelope)
            self.unacknowledged.add(envelope["envelope_id"])
            self._outgoing.put_nowait((self.sockets[-1], envelope))
        return envelope

    def resend(self, envelope):
        return self.send(envelope["type"], envelope["payload"], retry_attempt=1, retry_reason="timeout")

    # The wires.

    def socket_url(self):
        self._tickets.add(ticket := self.new_id("T"))
        return f"ws://{self._address}/link?ticket={ticket}"

    def _now(self):
        self._clock = max(self._clock + 1, time.time_ns() // 1000)
        return f"{self._clock // 10**6}.{self._clock % 10**6:06}"

    def _app_mention(self, message, **envelope):
        if self.mention in message.data["text"]:
            self._event(message.channel, message.data | {"type": "app_mention"}, **envelope)

    def _event(self, channel, event, **envelope):
        name = event["type"] if event["type"] != "message" else f"message.{'groups' if channel.private else 'channels'}"
        if channel.invited and name in self.subscriptions:
            event = event | {"channel": channel.id, "channel_type": "group" if channel.private else "channel"}
            payload = {"type": "event_callback", "event_id": self.new_id("Ev"), "event": event}
            self.send("events_api", payload, **({"retry_attempt": 0, "retry_reason": ""} | envelope))

    def _act(self, user, message, block, element, state):
        self.triggers[trigger := self.new_id("T")] = user
        ids = {"type": element["type"], "action_id": element["action_id"], "block_id": block["block_id"]}
        payload = {
            "type": "block_actions",
            "user": {"id": user},
            "channel": {"id": message.channel.id},
            "message": message.wire(),
            "trigger_id": trigger,
            "actions": [ids | state | {"action_ts": self._now()}],
        }
        return self.send("interactive", payload)

    async def _send_in_order(self):
        while True:
            socket, frame = await self._outgoing.get()
            with contextlib.suppress(ConnectionError):
                await socket.send_json(frame)

    async def _file(self, request):
        """Whoever may not read it is given a page to sign in on."""
        signed_in = request.headers.get("Authorization") == f"Bearer {self.environ['SLACK_BOT_TOKEN']}"
        if signed_in and "files:read" in self.scopes:
            return web.Response(body=self.files[request.match_info["name"]])
        return web.Response(text="<html>Sign in", content_type="text/html")

    async def _link(self, request):
        if self.down or request.query["ticket"] not in self._tickets:
            raise web.HTTPServiceUnavailable
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(socket)
        self._transport = request.transport
        for envelope in self.envelopes:
            if envelope["envelope_id"] in self.unacknowledged:
                self._outgoing.put_nowait((socket, envelope | {"retry_attempt": 1, "retry_reason": "timeout"}))
        try:
            async for frame in socket:
                envelope_id = frame.json()["envelope_id"]
                self.on_acknowledged(envelope_id)
                self.unacknowledged.discard(envelope_id)
        finally:
            self.sockets = [other for other in self.sockets if other is not socket]
        return socket

    async def _call(self, request):
        name = request.match_info["method"]
        self.calls.append(name)
        if request.content_type != "application/json":
            args = {**request.query, **await request.post()}
        else:
            args = await request.json() if METHODS.get(name) in TAKE_JSON else {}
        if name in self._held:
            await self._held[name].wait()
        if self.down:
            return web.Response(status=503, text="<html>Unavailable</html>", content_type="text/html")
        if seconds := self._must_wait(name):
            body = {"ok": False, "error": "ratelimited"}
            return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})
        fault = self._faults[name].pop(0) if self._faults.get(name) else None
        try:
            body = {"ok": True, **self._answer(name, args, request.headers.get("Authorization"), fault)}
        except NotOk as refusal:
            body = refusal.body
        if fault == "hang up":
            request.transport.abort()
        return web.json_response(body, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _answer(self, name, args, authorization, fault):
        if name not in METHODS:
            raise NotOk("unknown_method")
        tokens = {f"Bearer {token}": variable for variable, token in self.environ.items()}
        if authorization not in tokens:
            raise NotOk("invalid_auth" if authorization else "not_authed")
        if (tokens[authorization] == "SLACK_APP_TOKEN") != (name == "apps.connections.open"):
            raise NotOk("not_allowed_token_type")
        if fault not in (None, "hang up"):
            raise NotOk(fault)
        return METHODS[name](self, args)

    def _must_wait(self, name):
        seconds, told_at = self._limited.get(name, (0, 0))
        if told_at is None:
            self._limited[name] = (seconds, time.monotonic())
        elif time.monotonic() < told_at + seconds:
            self.violations.append(f"{name} was called before Retry-After allowed it")
        else:
            return 0
        return seconds
