"""The services' webhooks as a bare ASGI app: verify, store, and only then answer."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from typing import Any

from the_loop.errors import UsageError
from the_loop.integrations.shared.service import Unreadable
from the_loop.integrations.shared.tracker import Tracker

LARGEST_BODY = 25 << 20  # No service sends anything larger.

Scope = MutableMapping[str, Any]
Read = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Any], Awaitable[None]]

log = logging.getLogger(__name__)

_TOO_LARGE = 413, "The body is over 25 MB, which no webhook is."


class _Receiver:
    def __init__(self, tracker: Tracker) -> None:
        kind = tracker.to.context.kind
        self._secret = tracker.to.context.environ.get(kind.webhook_secret, "").strip().encode()
        if not self._secret:
            setting = f"webhooks.{kind.webhook}Webhook"
            raise UsageError(f"Webhooks need a secret. Set {kind.webhook_secret}, or turn {setting} off.")
        self._service, self._receive = tracker.to.service, tracker.receive
        self._unsigned = 401, f"The signature does not match. Give the webhook the secret in {kind.webhook_secret}."

    async def judge(self, scope: Scope, read: Read) -> tuple[int, str]:
        if scope["method"] != "POST":
            return 405, "Webhooks are sent with POST."
        headers = dict(scope["headers"])
        if int(headers.get(b"content-length", 0)) > LARGEST_BODY:
            return _TOO_LARGE
        if not any(map(headers.get, self._service.signature_headers)):
            return self._unsigned
        if (body := await _body(read)) is None:
            return _TOO_LARGE
        if not self._service.is_signed(self._secret, headers, body):
            return self._unsigned
        try:
            await self._receive(headers, body)
        except Unreadable as error:
            return 400, str(error)
        except Exception:
            # Whatever kept it from the disk, the sender must not take it for stored.
            log.exception("A webhook could not be stored.")
            return 503, "The delivery could not be stored. Polling will catch up."
        return self._service.stored_status, ""  # A body would cost a second write to the socket.


def webhook_app(trackers: Iterable[Tracker]) -> Callable[[Scope, Read, Send], Awaitable[None]]:
    receivers = {tracker.to.context.kind.webhook_path: _Receiver(tracker) for tracker in trackers}
    elsewhere = 404, f"Webhooks go to {' or '.join(receivers)}."

    async def app(scope: Scope, read: Read, send: Send) -> None:
        if scope["type"] != "http":
            return
        receiver = receivers.get(scope["path"].rstrip("/"))
        status, text = await receiver.judge(scope, read) if receiver else elsewhere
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
