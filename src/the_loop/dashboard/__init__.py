"""The dashboard: pages for the operator, rendered on the server."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from importlib import import_module
from pathlib import Path

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from the_loop.api.access import require_operator
from the_loop.api.backend import Backend
from the_loop.api.endpoint import decoded, json_response
from the_loop.dashboard import actions
from the_loop.dashboard.auth import Auth
from the_loop.dashboard.visit import HEADERS, Visit, item_path

# A page is told to look again at most once a second. Waits grow longer with no decision, so it is told anyway.
SHORTEST_GAP, LONGEST_GAP = 1.0, 10.0

_PAGES = {
    "": "home",
    "waiting": "waiting",
    "backlog": "backlog",
    "new": "new",
    "phases/{node:path}": "phase",
    "archive": "archive",
    "insights": "insights",
    "items/{ref:path}": "item",
    "views/{what}/{ref:path}": "view",
    "files/{ref:path}": "files",
    "pictures/{ref:path}": "picture",
    "{unknown:path}": "missing",
}


class _Wanted(msgspec.Struct):
    ref: str = ""


def routes(backend: Backend) -> list[BaseRoute]:
    return _Dashboard(backend).routes()


class _Dashboard:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._door = backend, Auth(backend.engine.clock.now)

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/", self.outside),
            Route("/ui", self.outside),
            Route("/ui/", self.outside),
            Route("/ui/links", self.link, methods=["POST"]),
            Route("/ui/enter/{code}", self.enter),
            Mount("/ui/static/{edition}", StaticFiles(directory=Path(__file__).with_name("static"))),
            Route("/ui/{room}/changes", self.changes),
            Route("/ui/{room}/leave", self.leave, methods=["POST"]),
            Route("/ui/{room}/new", self.start, methods=["POST"]),
            Route("/ui/{room}/items/{ref:path}", self.act, methods=["POST"]),
            *(self._page(path, name) for path, name in _PAGES.items()),
        ]

    async def link(self, request: Request) -> Response:
        require_operator(request, self._backend)
        ref = decoded(await request.body(), _Wanted).ref
        code = self._door.invite(item_path(self._backend.views().card(ref).ref) if ref else "")
        return json_response({"url": f"http://{request.headers['host']}/ui/enter/{code}"})

    async def enter(self, request: Request) -> Response:
        page = self._door.redeem(request.path_params["code"])
        if page is None:
            return await self.outside(request)
        response = RedirectResponse(self._door.home + page, 303, HEADERS)
        self._door.hand_key(response)
        return response

    async def outside(self, request: Request) -> Response:
        return await _show("signed_out", Visit(request, self._backend, home=""))

    async def leave(self, request: Request) -> Response:
        self._admitted(request)
        self._door.change_locks()
        return json_response({"ok": True, "text": "Signed out."})

    async def act(self, request: Request) -> Response:
        return json_response(await actions.perform(self._admitted(request)))

    async def start(self, request: Request) -> Response:
        visit, starting = self._admitted(request), import_module(f"{__name__}.starting")
        return json_response(await starting.perform(visit))

    async def changes(self, request: Request) -> Response:
        self._admitted(request)
        return StreamingResponse(self._ticks(request), headers=HEADERS, media_type="text/event-stream")

    async def _ticks(self, request: Request) -> AsyncIterator[bytes]:
        while self._door.admits(request) and not await request.is_disconnected():
            decided = self._backend.engine.next_decision()
            yield b"retry: 1000\ndata: changed\n\n"
            await asyncio.sleep(SHORTEST_GAP)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LONGEST_GAP):
                    await decided.wait()

    def _page(self, path: str, name: str) -> Route:
        async def serve(request: Request) -> Response:
            return await (_show(name, self._visit(request)) if self._door.admits(request) else self.outside(request))

        return Route(f"/ui/{{room}}/{path}", serve)

    def _admitted(self, request: Request) -> Visit:
        if not self._door.admits(request):
            raise HTTPException(401, "This browser is signed out. Run `the-loop ui` to sign in again.")
        # The guard has refused any Origin but our own, and browsers send one with every POST.
        if request.method == "POST" and "origin" not in request.headers:
            raise HTTPException(403, "Only the dashboard's own pages can do this. Programs use /api/v1.")
        return self._visit(request)

    def _visit(self, request: Request) -> Visit:
        return Visit(request, self._backend, self._door.home)


async def _show(name: str, visit: Visit) -> Response:
    """The pages, and Jinja with them, are imported by the first visit: a daemon that has none never pays for them."""
    pages = await asyncio.to_thread(import_module, f"{__name__}.pages")
    response: Response = await pages.show(name, visit)
    return response
