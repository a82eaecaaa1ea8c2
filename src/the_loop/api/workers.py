"""The listener that workers and their agents reach. Only a worker of the same version speaks its own paths."""

import base64
import copy
import dataclasses
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from the_loop import wire
from the_loop.api import routing
from the_loop.api.access import Guard
from the_loop.api.backend import Backend
from the_loop.api.endpoint import decoded, json_response, query_of
from the_loop.api.endpoints import ENDPOINTS
from the_loop.api.git_relay import GitRelay
from the_loop.api.lfs_relay import Batch, LfsRelay
from the_loop.core.model import refs
from the_loop.core.model.ports import Keys, Refused
from the_loop.core.model.values import Checkout, Saved
from the_loop.fleet import protocol
from the_loop.fleet.coordinator import Coordinator
from the_loop.fleet.protocol import Profile
from the_loop.fleet.roster import Member

Handler = Callable[[Request, Member], Awaitable[object]]

_ROOM_SECONDS = 20


class About(Struct):
    item: Annotated[str, Meta(max_length=1000)] = ""
    key: Annotated[str, Meta(max_length=200)] = ""
    epoch: int = 0


class Workers:
    """What a worker's token opens. All but joining and taking is for the items that are on that worker."""

    def __init__(self, coordinator: Coordinator, keys: Keys) -> None:
        self._coordinator, self._keys = coordinator, keys
        self.relay = GitRelay(keys)
        self._lfs = LfsRelay(keys, self.relay.http)

    def create_app(self, backend: Backend) -> Starlette:
        """The operator's token and the dashboard stay on the daemon's own port."""
        tokens = copy.copy(backend.tokens)
        tokens.admits_operator = False
        agents = dataclasses.replace(backend, tokens=tokens)
        for_agents = [routing.route(endpoint, agents) for endpoint in ENDPOINTS if endpoint.access != "operator"]
        git = "/git/{item}/{owner}/{repo}"
        routes: list[BaseRoute] = [
            self._route("POST", "/join", self._join),
            self._route("GET", "/wanted", self._wanted),
            self._route("GET", "/room", self._room),
            self._route("POST", "/take", self._take),
            self._route("GET", "/agent-token", self._agent_token),
            self._route("PUT", "/work", self._receive_work),
            self._route("GET", "/work", self._send_work),
            self._route("GET", "/files", self._list_files),
            self._route("GET", "/file", self._send_file),
            self._route("GET", f"{git}/info/refs", self._discover),
            self._route("POST", f"{git}/git-upload-pack", self._fetch),
            self._route("POST", f"{git}/git-receive-pack", self._push),
            self._route("POST", f"{git}.git/info/lfs/objects/batch", self._lfs_batch),
            *(
                self._route(method, f"{git}.git/info/lfs/relayed/{{key}}", self._lfs_file)
                for method in ("GET", "PUT", "POST")
            ),
            Mount("", routes=for_agents, middleware=[Middleware(Guard, any_host=True)]),
        ]
        return Starlette(routes=routes, exception_handlers=routing.EXPLAINED)

    def _route(self, method: str, path: str, handler: Handler) -> Route:
        async def serve(request: Request) -> Response:
            member = self._coordinator.roster.holder_of(_token_in(request))
            if member is None:
                raise HTTPException(401, "The worker's token is not valid. `the-loop workers add NAME` makes one.")
            reply = await handler(request, member)
            return reply if isinstance(reply, Response) else json_response(reply)

        return Route(protocol.PREFIX + path, serve, methods=[method])

    async def _join(self, request: Request, member: Member) -> None:
        await self._coordinator.join(member, decoded(await _body(request, wire.MAX_BODY_BYTES), Profile))

    async def _wanted(self, request: Request, member: Member) -> bool:
        about = query_of(request, About)
        return self._coordinator.wants(about.key, about.item)

    async def _room(self, request: Request, member: Member) -> bool:
        return await self._coordinator.places.await_room(member.name, _ROOM_SECONDS)

    async def _take(self, request: Request, member: Member) -> str:
        about = query_of(request, About)
        return await self._coordinator.take(member, about.item, about.key)

    async def _agent_token(self, request: Request, member: Member) -> str:
        about = query_of(request, About)
        item = self._coordinator.held(member, about.item)
        if about.epoch != item.agent.epoch:
            raise Refused(f"That agent of {refs.short(item.ref)} is no longer wanted.")
        return await self._keys.agent_token(item.ref, item.agent.epoch)

    async def _receive_work(self, request: Request, member: Member) -> None:
        saved = query_of(request, Saved)
        # A worker that was left may still hand in what it saved, but no longer move the checkpoint.
        item = self._coordinator.held(member, query_of(request, About).item, or_left="/saved/" in saved.git_ref)
        await self._coordinator.local.adopt(item.site, saved, await _body(request, protocol.BUNDLE_BYTES))

    async def _send_work(self, request: Request, member: Member) -> Response:
        item, saved = self._coordinator.held(member, query_of(request, About).item), query_of(request, Saved)
        if saved not in item.workspace.saved:
            raise Refused(f"{saved.commit[:12]} is not saved work of {refs.short(item.ref)}.")
        return Response(await self._coordinator.local.bundle(item.site, saved), media_type="application/octet-stream")

    async def _list_files(self, request: Request, member: Member) -> list[str]:
        return list(self._files(request, member))

    async def _send_file(self, request: Request, member: Member) -> Response:
        if path := self._files(request, member).get(query_of(request, About).key):
            return FileResponse(path)
        raise Refused("The item has no such file.")

    def _files(self, request: Request, member: Member) -> dict[str, Path]:
        item = self._coordinator.held(member, query_of(request, About).item)
        return {path.name: path for path in self._coordinator.local.layout.files(item.ref).glob("[!.]*")}

    async def _discover(self, request: Request, member: Member) -> Response:
        return await self.relay.discover(request, self._checkout(request, member)[1].repo)

    async def _fetch(self, request: Request, member: Member) -> Response:
        return await self.relay.fetch(request, self._checkout(request, member)[1].repo)

    async def _push(self, request: Request, member: Member) -> Response:
        ref, checkout = self._checkout(request, member)
        return await self.relay.push(request, checkout.repo, partial(self._coordinator.may_push, member, ref, checkout))

    async def _lfs_batch(self, request: Request, member: Member) -> Response:
        ref, checkout = self._checkout(request, member)
        asked = decoded(await _body(request, wire.MAX_BODY_BYTES), Batch)
        if asked.operation != "download" and not self._coordinator.may_push(member, ref, checkout, checkout.branch):
            raise HTTPException(403, "A worker can send large files only when the coordinator asks for a push.")
        return await self._lfs.batch(request, checkout.repo, asked)

    async def _lfs_file(self, request: Request, member: Member) -> Response:
        return await self._lfs.transfer(request, self._checkout(request, member)[1].repo)

    def _checkout(self, request: Request, member: Member) -> tuple[str, Checkout]:
        given = request.path_params
        name = f"{given['owner']}/{given['repo']}"
        try:
            item = self._coordinator.held(member, bytes.fromhex(given["item"]).decode())
            return item.ref, next(one for one in item.workspace.checkouts if one.repo.name == name)
        except (Refused, ValueError, StopIteration):
            raise HTTPException(403, f"No item of {name} by that name is on the worker {member.name}.") from None


def _token_in(request: Request) -> str:
    """git sends it as a password."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip()
    try:
        return base64.b64decode(credentials).decode(errors="replace").partition(":")[2]
    except ValueError:
        return ""


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"The body is over {limit >> 20} MB.")
    return bytes(body)
