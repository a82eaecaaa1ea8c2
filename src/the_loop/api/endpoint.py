"""One description of an endpoint, for its route and its OpenAPI entry, and how requests and replies are coded."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from the_loop import wire
from the_loop.api.bad_requests import explain
from the_loop.errors import UsageError

T = TypeVar("T")
Position = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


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


def query_of(request: Request, kind: type[T]) -> T:
    with _explained(kind):
        return msgspec.convert(dict(request.query_params), kind, strict=False)


def decoded(body: bytes, kind: type[T]) -> T:
    with _explained(kind):
        return msgspec.json.decode(body, type=kind)


@contextmanager
def _explained(kind: object) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(explain(error, kind)) from None


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    always = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(msgspec.json.encode(value), status, {**always, **(headers or {})}, "application/json")


def failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(wire.Failure(message), status, headers)
