"""Endpoints as routes, and failures as replies."""

import sqlite3
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from the_loop import reserve, wire
from the_loop.api.access import ONLY_PEOPLE, agent_of
from the_loop.api.backend import Backend
from the_loop.api.endpoint import Endpoint, decoded, failure, json_response, query_of
from the_loop.api.endpoints import Call
from the_loop.core.model.ports import Retry
from the_loop.errors import LoopError, NotFound, UsageError

_STATUSES = ((NotFound, 404), (UsageError, 400), (Retry, 503), (LoopError, 409))
_ROUTERS_OWN = {
    "Not Found": "There is no such endpoint. /api/v1/openapi.json lists them.",
    "Method Not Allowed": "This endpoint does not take that method. The Allow header names those that it takes.",
}


def route(endpoint: Endpoint, backend: Backend) -> Route:
    async def serve(request: Request) -> Response:
        agent = "" if endpoint.access == "anyone" else agent_of(request, backend)
        if agent and endpoint.access == "operator":
            raise HTTPException(403, ONLY_PEOPLE)
        if not agent and endpoint.access == "agent":
            raise HTTPException(403, "Only an item's agent can do this.")
        if endpoint.method == "POST" and endpoint.access == "operator":
            reserve.draw_on(backend.disk.state.root)
        query = endpoint.query and query_of(request, endpoint.query)
        body = endpoint.body and decoded(await request.body(), endpoint.body)
        reply = await endpoint.handler(Call(request, backend, agent, query, body))
        if reply is None:
            return json_response(wire.Stored(), 202)
        return reply if isinstance(reply, Response) else json_response(reply)

    return Route(endpoint.route, serve, methods=[endpoint.method])


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return failure(error.status_code, _ROUTERS_OWN.get(error.detail, error.detail), error.headers)
    if isinstance(error, LoopError):
        return failure(next(status for kind, status in _STATUSES if isinstance(error, kind)), str(error))
    if isinstance(error, sqlite3.Error):
        return failure(503, f"The store cannot be read ({error}). Check the disk.")
    if isinstance(error, ClientDisconnect):
        return failure(400, "The request was cut short.")
    return failure(500, "The daemon failed on this request. `the-loop daemon logs` has the cause.")


EXPLAINED: dict[Any, Any] = dict.fromkeys((HTTPException, LoopError, sqlite3.Error, ClientDisconnect, 500), _explain)
