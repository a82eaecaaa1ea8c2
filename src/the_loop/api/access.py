"""Who may reach the service, and who is calling."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from the_loop import wire
from the_loop.api.backend import Backend
from the_loop.api.endpoint import failure

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
ONLY_PEOPLE = (
    "Only people can do this: an agent's token opens only the agent's verbs, for its own item. "
    "To get a decision, use `the-loop ask TEXT`."
)
_TOO_LARGE = f"The body is over {wire.MAX_BODY_BYTES:,} bytes. Shorten it."


def agent_of(request: Request, backend: Backend) -> str:
    """The caller's own item, or nothing for the operator."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        if backend.tokens.is_operator(token.strip()):
            return ""
        if item := backend.tokens.agent_item(token.strip()):
            return item
    raise HTTPException(
        401,
        "The token is missing, wrong or no longer valid. An agent's ends with its item; "
        "the operator's is in operator.token in the state directory, sent as `Authorization: Bearer TOKEN`.",
        {"WWW-Authenticate": "Bearer"},
    )


def require_operator(request: Request, backend: Backend) -> None:
    if agent_of(request, backend):
        raise HTTPException(403, ONLY_PEOPLE)


class Guard:
    """Keeps out other sites' pages, which reach loopback by DNS rebinding or a form, and outsized bodies."""

    def __init__(self, app: ASGIApp, any_host: bool = False) -> None:
        """`any_host` is for a listener that other machines reach, and that takes no cookie."""
        self._app, self._any_host = app, any_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := _refusal(Headers(scope=scope), self._any_host):
            return await failure(*refusal)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > wire.MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        return await self._app(scope, counted, send)


def _refusal(headers: Headers, any_host: bool) -> tuple[int, str] | None:
    host = headers.get("host", "").lower()
    name, _, port = host.rpartition(":")
    if not any_host and (name if port.isdecimal() else host) not in LOOPBACK:
        return 403, "The Host header is not this machine's. Use 127.0.0.1 or localhost, through a tunnel if need be."
    if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        return 403, "Requests from other sites' pages are refused."
    length = headers.get("content-length", "")
    if length.isdecimal() and (len(length) > 12 or int(length) > wire.MAX_BODY_BYTES):
        return 413, _TOO_LARGE
    return None
