"""One description of an endpoint, from which both its route and its OpenAPI entry are made."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from starlette.responses import Response

from the_loop import wire


@dataclass(frozen=True)
class Endpoint:
    """The handler's docstring is the summary. It returns a `reply`, or None for "stored, not yet answered"."""

    method: Literal["GET", "POST"]
    path: str
    access: Literal["anyone", "operator", "agent", "either"]
    handler: Callable[[Any], Awaitable[object]]
    reply: Any
    query: type[msgspec.Struct] | None = None
    body: Any = None
    keyed: bool = False  # It needs an Idempotency-Key.
    media_type: str = "application/json"

    @property
    def route(self) -> str:
        """A ref holds a slash."""
        return wire.PREFIX + self.path.replace("{ref}", "{ref:path}")


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    always = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(msgspec.json.encode(value), status, {**always, **(headers or {})}, "application/json")


def failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(wire.Failure(message), status, headers)
