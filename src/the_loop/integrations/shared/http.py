"""Requests to one service: one at a time, signed in, within its limits, and to no other host."""

import asyncio
import time
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec

from the_loop import __version__
from the_loop.core.model.ports import Refused, Retry
from the_loop.integrations.shared import transport
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.pace import Priority, Quota
from the_loop.integrations.shared.response import Response
from the_loop.integrations.shared.service import Missing, Withheld

if TYPE_CHECKING:
    import httpx

REDIRECTS = (301, 302, 307, 308)
MOST_REDIRECTS = 5
TIMEOUT = 20
LARGEST_DOWNLOAD = 64 << 20


class _Failure(msgspec.Struct):
    message: str = ""


class Http:
    """An adapter subclasses it, and overrides those of the first five methods in which its service differs."""

    def __init__(self, context: Context) -> None:
        self.context, self.pace = context, context.pace
        self._turn = asyncio.Lock()  # So that a pause stops every later call.
        self._http: httpx.AsyncClient | None = None

    async def sign_in(self, scope: str) -> Mapping[str, str]:
        """The headers of a request. `scope` is whatever the adapter passed, such as a repository."""
        return {"authorization": f"Bearer {self.secret(self.context.kind.secret_names[0])}"}

    def explain(self, body: bytes) -> str:
        """A failure in the service's own words."""
        return msgspec.json.decode(body, type=_Failure).message

    def quota(self, reply: Response) -> Quota | None:
        return None

    def is_limit(self, reply: Response) -> bool:
        return reply.status == 429 or (reply.status >= 400 and "retry-after" in reply.headers)

    def is_signed_out(self, reply: Response) -> bool:
        return reply.status == 401

    def secret(self, name: str) -> str:
        value, context = self.context.environ.get(name, "").strip(), self.context
        if not value:
            raise context.trouble(context.name, f"{name} is not set. Set it, and run `the-loop daemon restart`.")
        if not (value.isascii() and value.isprintable()):
            raise context.trouble(context.name, f"{name} holds characters that no token has. Copy it again.")
        return value

    def is_ours(self, url: str) -> bool:
        return urlsplit(url.lower())[:2] == urlsplit(self.context.url.lower())[:2]

    async def afford(self, priority: Priority) -> None:
        """Raises `WriteBudgetLow` unless a write of this priority may go now."""
        self.pace.check_write(priority)

    async def request(
        self,
        method: str,
        url: str,
        scope: str = "",
        body: object = None,
        headers: Mapping[str, str] | None = None,
        write: Priority | None = None,
        allow: Collection[int] = (),
    ) -> Response:
        """Outages, limits and bad credentials raise `Retry`, unless in `allow`. All else is the caller's to judge."""
        self.check_pace()
        if write:
            await self.afford(write)
        reply = await self.exchange(method, url, {**await self.sign_in(scope), **(headers or {})}, body, write, allow)
        if self.is_signed_out(reply) and reply.status not in allow:
            names = " and ".join(self.context.kind.secret_names)
            raise self.rejected(
                f"{self.context.kind.title} rejects {names}. Renew it, and run `the-loop daemon restart`."
            )
        return reply

    async def exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Any = None,
        write: Priority | None = None,
        allow: Collection[int] = (),
    ) -> Response:
        """One request, with just these headers."""
        httpx, context, title = transport.httpx(), self.context, self.context.kind.title
        if not self.is_ours(url):
            raise Refused(
                f"{title} points to {urlsplit(url).netloc}, which gets no token. Check {context.url_setting}."
            )
        async with self._turn:
            self.check_pace()
            if write:  # Counted here, so that writes which a pause turns back cost nothing.
                self.pace.spend(write)
                await context.save_pace()
            began = time.time()
            try:
                response = await self._client().request(method, url, json=body, headers=headers)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = str(error) or type(error).__name__
                raise self._outage(f"{title} cannot be reached at {context.url} ({cause}).") from error
            del response.stream  # It points back at the response, whose body would outlive its use until a collection.
            following = urlsplit(response.links.get("next", {}).get("url", "")).query
            reply = Response(
                response.status_code, response.content, response.headers, url, following, self.explain, context
            )
            self.pace.observe(reply.headers, began, self.quota(reply))
            try:
                self._judge(reply, bool(write), allow)
            finally:
                self._show_pause()
                await context.save_pace()
        return reply

    async def download_tail(self, url: str, size: int) -> bytes:
        """The end of a file at an address that the service signed, so no token goes along. Empty on failure."""
        httpx = transport.httpx()
        tail = b""
        try:
            async with asyncio.timeout(TIMEOUT), self._client().stream("GET", url) as response:
                async for chunk in response.raise_for_status().aiter_bytes():
                    tail = (tail + chunk)[-size:]
                    if response.num_bytes_downloaded > LARGEST_DOWNLOAD:
                        return b""
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError):
            return b""
        return tail

    def refusal(self, reply: Response, method: str, path: str) -> Refused:
        """What to raise for a failure within a project that is known to be in sight."""
        title, where = self.context.kind.title, path.partition("?")[0]
        if reply.status == 404:
            return Missing(f"{title} has no {where}.")
        kind = Withheld if (method, reply.status) == ("GET", 403) else Refused
        return kind(f"{title} refuses {method} {where}: {reply.message}")

    def rejected(self, problem: str) -> Retry:
        self.context.report(self.context.name, problem)
        return self.pace.failed(problem)

    def check_pace(self) -> None:
        self._show_pause()  # It may be an earlier run's.
        self.pace.check()

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()
            self._http = None

    def _show_pause(self) -> None:
        """The first answer after the pause clears it."""
        if wait := self.pace.asked_wait():
            until, context = time.strftime("%H:%M UTC", time.gmtime(time.time() + wait)), self.context
            context.report(context.name, f"{context.kind.title} limits the rate of requests. Work waits until {until}.")

    def _client(self) -> "httpx.AsyncClient":
        if not self._http:
            agent = {"user-agent": f"the-loop/{__version__}"}
            self._http = transport.client(self.context.environ, keepalive=20, timeout=TIMEOUT, headers=agent)
        return self._http

    def _judge(self, reply: Response, write: bool, allow: Collection[int]) -> None:
        if self.is_limit(reply):
            raise self.pace.limited(reply.headers, self.quota(reply))
        if reply.status >= 500 and reply.status not in (501, *allow):
            raise self._outage(f"{self.context.kind.title} answers {reply.status}.")
        if not self.is_signed_out(reply):
            self.pace.succeeded(write)
            self.context.report(self.context.name, None)

    def _outage(self, reason: str) -> Retry:
        retry, context = self.pace.failed(reason), self.context
        if retry.after:
            advice = f"Work waits until it is back; if it stays so, check {context.url_setting}."
            context.report(context.name, f"{reason} {advice}")
        return retry
