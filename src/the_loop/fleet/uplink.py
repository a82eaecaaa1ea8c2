"""A worker's calls to the coordinator's API. It is also the `Keys` of the worker's host."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
import msgspec

from the_loop import config, wire
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Repo, Saved
from the_loop.errors import UsageError
from the_loop.fleet import protocol
from the_loop.fleet.protocol import Profile, Taking
from the_loop.integrations.shared import transport

T = TypeVar("T")

log = logging.getLogger("the_loop")

_TIMEOUT = httpx.Timeout(600, connect=5)  # To adopt a bundle, the coordinator may have to fetch first.
_BRISK = httpx.Timeout(40, connect=5)


class Unwelcome(Retry):
    """The coordinator does not know this worker's token."""


class Uplink:
    def __init__(self, url: str, token: str, environ: Mapping[str, str]) -> None:
        self._url, self._token, self._problem = _vetted(url), token, ""
        self._http = transport.client(
            environ,
            keepalive=3,
            connections=None,
            base_url=self._url + protocol.PREFIX,
            headers={"Authorization": f"Bearer {token}"},
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def join(self, profile: Profile) -> None:
        await self._call("POST", "/join", msgspec.json.encode(profile))

    async def wants(self, key: str, item: str) -> bool:
        return await self._get(bool, "GET", "/wanted", key=key, item=item)

    async def has_room(self) -> bool:
        """Waits a while for there to be some. It is asked all the time, so it is what logs an outage."""
        try:
            room, problem = await self._get(bool, "GET", "/room"), ""
        except (Retry, Refused) as error:
            room, problem = False, str(error)
        if problem != self._problem:
            log.warning("%s", problem or "The coordinator answers again.")
        self._problem = problem
        await asyncio.sleep(1 if problem else 0)
        return room

    async def take(self, key: str, item: str) -> Taking:
        taking: Taking = await self._get(Taking, "POST", "/take", key=key, item=item)  # type: ignore[arg-type]
        return taking

    async def send_work(self, item: str, saved: Saved, bundle: bytes) -> None:
        await self._call("PUT", "/work", bundle, _TIMEOUT, item=item, **msgspec.structs.asdict(saved))

    async def fetch_work(self, item: str, saved: Saved) -> bytes:
        return await self._call("GET", "/work", None, _TIMEOUT, item=item, **msgspec.structs.asdict(saved))

    async def files(self, item: str) -> list[str]:
        return await self._get(list[str], "GET", "/files", item=item)

    async def fetch_file(self, item: str, name: str) -> bytes:
        return await self._call("GET", "/file", None, _TIMEOUT, item=item, key=name)

    def relayed(self, item: str, repo: Repo) -> Repo:
        """The repository as the coordinator passes it on, which spares the worker any forge's token."""
        if not repo.url.startswith(("http://", "https://")):
            return repo
        return msgspec.structs.replace(repo, url=f"{self._url}{protocol.PREFIX}/git/{item.encode().hex()}/{repo.name}")

    async def api_url(self) -> str:
        return self._url

    async def agent_token(self, item: str, epoch: int) -> str:
        return await self._get(str, "GET", "/agent-token", item=item, epoch=epoch)

    async def git_token(self, repo: str) -> str:
        return self._token

    async def _get(self, kind: type[T], method: str, path: str, **query: Any) -> T:
        content = await self._call(method, path, None, **query)
        try:
            return msgspec.json.decode(content, type=kind)
        except msgspec.DecodeError:
            raise Retry(f"{self._url} does not answer as a coordinator does. Check the URL.") from None

    async def _call(
        self, method: str, path: str, content: bytes | None, timeout: httpx.Timeout = _BRISK, **query: Any
    ) -> bytes:
        try:
            reply = await self._http.request(method, path, content=content, params=query, timeout=timeout)
        except httpx.HTTPError as error:
            raise Retry(f"The coordinator at {self._url} cannot be reached ({str(error) or 'no answer'}).") from None
        if reply.is_success:
            return reply.content
        try:
            reason = msgspec.json.decode(reply.content, type=wire.Failure).error
        except msgspec.DecodeError:
            reason = f"{self._url} answered {reply.status_code}. Check that it is the coordinator's fleet.port."
        if reply.status_code == 404:
            raise Unwelcome(f"{self._url} has no API for workers. Use the coordinator's fleet.port, 4115 by default.")
        raise {401: Unwelcome, 400: Refused, 409: Refused, 413: Refused}.get(reply.status_code, Retry)(reason)


def _vetted(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.port != 0 and not (parts.query or parts.username)
    except ValueError:
        valid = False
    if not (valid and parts.hostname):
        raise UsageError(f"{url[:200]!r} is not the coordinator's URL. Use one like https://loop.example.com:4115.")
    if parts.scheme == "http" and not config.is_loopback(parts.hostname):
        raise UsageError(f"Tokens would reach {parts.hostname} in the clear. Use https, or a tunnel on 127.0.0.1.")
    return parts.geturl().rstrip("/")
