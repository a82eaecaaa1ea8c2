"""The fleet's endpoints: those for the operator, and the listener that workers and their agents reach."""

import base64
import binascii
import copy
import dataclasses
import os
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route

from the_loop import wire
from the_loop.core import refs
from the_loop.core.events import Answer, Input, Moved
from the_loop.core.item import Item
from the_loop.core.ports import Keys, Refused
from the_loop.core.values import Origin, Saved
from the_loop.errors import LoopError, UsageError
from the_loop.fleet import protocol
from the_loop.fleet.coordinator import Coordinator
from the_loop.fleet.link import ROUND
from the_loop.fleet.protocol import Profile
from the_loop.fleet.roster import Member
from the_loop.service import app, commands
from the_loop.service.access import Guard
from the_loop.service.api import ENDPOINTS, Call, Waiting
from the_loop.service.backend import Backend
from the_loop.service.endpoint import Endpoint, json_response
from the_loop.service.git_relay import GitRelay

T = TypeVar("T")
Handler = Callable[[Request, Member], Awaitable[object]]

_ROOM_SECONDS = 20


class Draining(wire.Body, frozen=True):
    undo: bool = False


class About(Struct):
    item: Annotated[str, Meta(max_length=1000)] = ""
    key: Annotated[str, Meta(max_length=200)] = ""
    epoch: int = 0


class Operator:
    """What the operator can ask of a fleet, on the daemon's own port."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._engine, self._roster = coordinator, coordinator.engine, coordinator.roster

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("POST", "/items/{ref}/move", "operator", self.move, Answer, Waiting, keyed=True),
            Endpoint("POST", "/workers/{name}/token", "operator", self.add, Answer),
            Endpoint("POST", "/workers/{name}/drain", "operator", self.drain, Answer, body=Draining),
            Endpoint("POST", "/workers/{name}/removal", "operator", self.remove, Answer),
        ]

    async def move(self, call: Call) -> Answer | None:
        """Send the item to another worker."""
        item = call.views.stored(call.ref)
        key, labels = f"operator:move:{item.ref}:{call.key}", self._coordinator.labels_for(item)
        others = (one for one in self._roster.members.values() if one.name != item.worker)
        stuck = item.worker and not item.ended and not any(one.takes(labels) for one in others)
        if stuck and not self._engine.seen(key):
            needs = f"the labels {', '.join(sorted(labels))}"
            return Answer(False, f"No other worker with {needs} is ready. See `the-loop workers list`.", item.ref)
        return await self._engine.ask(self._moving(item, key), call.query.wait)

    async def add(self, call: Call) -> Answer:
        """Make a worker's token. Any earlier one of that name stops working."""
        return Answer(True, await self._roster.enrol(protocol.worker_name(call.request.path_params["name"])))

    async def drain(self, call: Call) -> Answer:
        """Give a worker no more items, and move those that it has."""
        member = self._roster.named(call.request.path_params["name"])
        await self._roster.update(member.name, draining=not call.body.undo)
        self._engine.reshare()
        if call.body.undo:
            return Answer(True, f"{member.name} takes new items again.")
        items = self._items_on(member)
        await self._engine.submit([self._moving(item, f"operator:move:{os.urandom(12).hex()}") for item in items])
        source = "as they stand" if member.reachable else "from their last checkpoints"
        return Answer(True, f"{member.name} takes no more items. Moving {len(items)}, {source}.")

    async def remove(self, call: Call) -> Answer:
        """Forget a worker that has no items, and end its token."""
        member, link = self._roster.named(call.request.path_params["name"]), self._coordinator.link
        if count := len(self._items_on(member)):
            raise LoopError(f"{member.name} has {count} item(s). Run `the-loop workers drain {member.name}` first.")
        if member.reachable and any(not key.startswith(ROUND) for key in self._flying_to(member)):
            raise LoopError(f"{member.name} is still handing work over. Try again in a moment.")
        await self._roster.remove(member.name)
        for key in self._flying_to(member):
            link.cancel(key)
        return Answer(True, f"{member.name} is removed, and its token no longer works.")

    def _flying_to(self, member: Member) -> list[str]:
        return [key for key, queue in self._coordinator.link.flying.items() if queue == protocol.own_queue(member.name)]

    def _items_on(self, member: Member) -> list[Item]:
        """The open ones, and those whose ending waits for a worker that is away."""
        store = self._engine.store
        query = "SELECT ref FROM board WHERE worker = ? AND (ended_at IS NULL OR leftovers)"
        items = [store.item(ref) for (ref,) in store.db.execute(query, (member.name,)).fetchall()]
        return [item for item in items if item and (not item.ended or (item.teardown and not member.reachable))]

    def _moving(self, item: Item, key: str) -> Input:
        member = self._roster.members.get(item.worker)
        return Input(
            key, item.ref, Moved(commands.OPERATOR, Origin("operator", id=key), bool(member and member.reachable))
        )


class Workers:
    """What a worker's token opens. All but joining and taking is for the items that are on that worker."""

    def __init__(self, coordinator: Coordinator, keys: Keys) -> None:
        self._coordinator, self._keys = coordinator, keys
        self.relay = GitRelay(keys)

    def create_app(self, backend: Backend) -> Starlette:
        """The operator's token and the dashboard stay on the daemon's own port."""
        tokens = copy.copy(backend.tokens)
        tokens.admits_operator = False
        agents = dataclasses.replace(backend, tokens=tokens)
        for_agents = [app.route(endpoint, agents) for endpoint in ENDPOINTS if endpoint.access != "operator"]
        git = "/git/{item}/{owner}/{repo}"
        routes: list[BaseRoute] = [
            self._route("POST", "/join", self._join),
            self._route("GET", "/wanted", self._wanted),
            self._route("GET", "/room", self._room),
            self._route("POST", "/take", self._take),
            self._route("GET", "/agent-token", self._agent_token),
            self._route("PUT", "/work", self._receive_work),
            self._route("GET", "/work", self._send_work),
            self._route("GET", f"{git}/info/refs", self._git),
            self._route("POST", f"{git}/git-upload-pack", self._git),
            self._route("POST", f"{git}/git-receive-pack", self._git),
            Mount("", routes=for_agents, middleware=[Middleware(Guard, any_host=True)]),
        ]
        return Starlette(routes=routes, exception_handlers=app.EXPLAINED)

    def _route(self, method: str, path: str, handler: Handler) -> Route:
        async def serve(request: Request) -> Response:
            member = self._coordinator.roster.holder_of(_token_in(request))
            if member is None:
                raise HTTPException(401, "The worker's token is not valid. `the-loop workers add NAME` makes one.")
            reply = await handler(request, member)
            return reply if isinstance(reply, Response) else json_response(reply)

        return Route(protocol.PREFIX + path, serve, methods=[method])

    async def _join(self, request: Request, member: Member) -> None:
        try:
            profile = msgspec.json.decode(await _body(request, wire.MAX_BODY_BYTES), type=Profile)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UsageError(f"The worker's description is not valid: {str(error)[:300]}.") from None
        await self._coordinator.join(member, profile)

    async def _wanted(self, request: Request, member: Member) -> bool:
        about = _query(request, About)
        return self._coordinator.wants(about.key, about.item)

    async def _room(self, request: Request, member: Member) -> bool:
        return await self._coordinator.places.await_room(member.name, _ROOM_SECONDS)

    async def _take(self, request: Request, member: Member) -> str:
        about = _query(request, About)
        return await self._coordinator.take(member, about.item, about.key)

    async def _agent_token(self, request: Request, member: Member) -> str:
        about = _query(request, About)
        item = self._coordinator.held(member, about.item)
        if about.epoch != item.epoch:
            raise Refused(f"That agent of {refs.short(item.ref)} is no longer wanted.")
        return await self._keys.agent_token(item.ref, item.epoch)

    async def _receive_work(self, request: Request, member: Member) -> None:
        saved = _query(request, Saved)
        # A worker that was left may still hand in what it saved, but no longer move the checkpoint.
        item = self._coordinator.held(member, _query(request, About).item, or_left="/saved/" in saved.git_ref)
        await self._coordinator.local.adopt(item.site, saved, await _body(request, protocol.BUNDLE_BYTES))

    async def _send_work(self, request: Request, member: Member) -> Response:
        item, saved = self._coordinator.held(member, _query(request, About).item), _query(request, Saved)
        if saved not in item.saved:
            raise Refused(f"{saved.commit[:12]} is not saved work of {refs.short(item.ref)}.")
        return Response(await self._coordinator.local.bundle(item.site, saved), media_type="application/octet-stream")

    async def _git(self, request: Request, member: Member) -> Response:
        given = request.path_params
        name = f"{given['owner']}/{given['repo']}"
        try:
            item = self._coordinator.held(member, bytes.fromhex(given["item"]).decode())
            repo = next(one.repo for one in item.checkouts if one.repo.name == name)
        except (Refused, ValueError, StopIteration):
            raise HTTPException(403, f"No item of {name} by that name is on the worker {member.name}.") from None
        return await self.relay.forward(request, repo)


def _token_in(request: Request) -> str:
    """git sends it as a password."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip()
    try:
        return base64.b64decode(credentials).decode(errors="replace").partition(":")[2]
    except (binascii.Error, ValueError):
        return ""


def _query(request: Request, kind: type[T]) -> T:
    given: dict[str, Any] = dict(request.query_params)
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"The request is not valid: {str(error)[:300]}.") from None


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"It is over {limit >> 20} MB. Remove large files, or name them in .gitignore.")
    return bytes(body)
