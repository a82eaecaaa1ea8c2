"""POST /gh-webhook as a bare ASGI app: verify, store, and only then answer."""

import hmac
import logging
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

from the_loop.errors import LoopError, UsageError

PATH = "/gh-webhook"
LARGEST_BODY = 25 << 20  # GitHub sends nothing larger.

Scope = MutableMapping[str, Any]
Read = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Any], Awaitable[None]]
Receive = Callable[[str, bytes, str, str], Awaitable[None]]

log = logging.getLogger(__name__)

_TOO_LARGE = 413, "The body is over 25 MB, which GitHub never sends."
_UNSIGNED = 401, "The signature does not match. Give the webhook the secret in THE_LOOP_GH_WEBHOOK_SECRET."


class Unreadable(LoopError):
    """The body is not what GitHub sends, so sending it again will not help."""


def webhook_app(secret: str, receive: Receive) -> Callable[[Scope, Read, Send], Awaitable[None]]:
    if not secret:
        raise UsageError("Webhooks need a secret. Set THE_LOOP_GH_WEBHOOK_SECRET, or turn webhooks.ghWebhook off.")
    keyed = hmac.new(secret.encode(), digestmod="sha256")

    async def judge(scope: Scope, read: Read) -> tuple[int, str]:
        if scope["path"].rstrip("/") != PATH:
            return 404, f"Webhooks go to {PATH}."
        if scope["method"] != "POST":
            return 405, "Webhooks are sent with POST."
        headers = dict(scope["headers"])
        if int(headers.get(b"content-length", 0)) > LARGEST_BODY:
            return _TOO_LARGE
        if not (signature := headers.get(b"x-hub-signature-256")):
            return _UNSIGNED
        if (body := await _body(read)) is None:
            return _TOO_LARGE
        mac = keyed.copy()
        mac.update(body)
        if not hmac.compare_digest(signature, b"sha256=" + mac.hexdigest().encode()):
            return _UNSIGNED
        event_type, content_type = headers.get(b"x-github-event", b""), headers.get(b"content-type", b"")
        delivery = headers.get(b"x-github-delivery", b"")
        try:
            await receive(
                event_type.decode("latin-1"), body, content_type.decode("latin-1"), delivery.decode("latin-1")
            )
        except Unreadable as error:
            return 400, str(error)
        except Exception:
            # Whatever kept it from the disk, the sender must not take it for stored.
            log.exception("A webhook could not be stored.")
            return 503, "The delivery could not be stored. Polling will catch up."
        return 202, ""  # A body would cost a second write to the socket.

    async def app(scope: Scope, read: Read, send: Send) -> None:
        if scope["type"] != "http":
            return
        status, text = await judge(scope, read)
        body = text.encode()
        headers = [(b"content-type", b"text/plain; charset=utf-8"), (b"content-length", b"%d" % len(body))]
        if status == 413:
            headers.append((b"connection", b"close"))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return app


async def _body(read: Read) -> bytes | None:
    """None once it grows past the limit, as a chunked one can."""
    chunks, size = [], 0
    while True:
        message = await read()
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > LARGEST_BODY:
            return None
        if not message.get("more_body"):
            return b"".join(chunks)
