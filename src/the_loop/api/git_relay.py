"""Passes a worker's git requests on to the remote with the daemon's token, which so never leaves this machine."""

import os
import re
from collections.abc import AsyncIterator, Callable

import httpx
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from the_loop.core.model.ports import Keys, Retry
from the_loop.core.model.values import Repo
from the_loop.integrations.shared import transport

_ASKED = (
    "accept",
    "accept-encoding",
    "content-type",
    "content-encoding",
    "content-length",
    "git-protocol",
    "user-agent",
)
_ANSWERED = ("content-type", "content-encoding")
_DISCOVERY = "/info/refs"
# A push begins with lines that each start with their length, up to `0000` (gitprotocol-pack). The pack follows.
_LENGTH = re.compile(rb"[0-9a-f]{4}")
_SHALLOW = re.compile(rb"shallow [0-9a-f]{40}\n?")
_UPDATE = re.compile(rb"[0-9a-f]{40} (?!0{40})[0-9a-f]{40} refs/heads/([^\0\s]+)(?:\0[ -~]*)?\n?")
_LONGEST_PREAMBLE = 1 << 16


class GitRelay:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self.http = transport.client(os.environ, timeout=httpx.Timeout(300, connect=20))
        self._renamed: dict[str, str] = {}  # As git does, later requests follow where the first was sent.

    async def aclose(self) -> None:
        await self.http.aclose()

    async def discover(self, request: Request, repo: Repo) -> Response:
        url = httpx.URL(repo.url + _DISCOVERY, params={"service": request.query_params.get("service", "")})
        return await self._forward(request, repo, url)

    async def fetch(self, request: Request, repo: Repo) -> Response:
        return await self._forward(request, repo, self._url(repo, "git-upload-pack"), request.stream())

    async def push(self, request: Request, repo: Repo, allowed: Callable[[str], bool]) -> Response:
        """Nothing is sent on unless all that it does is to set branches that are allowed."""
        chunks, start = request.stream(), b""
        if "content-encoding" in request.headers:  # The remote would read other commands than those read here.
            raise _not_allowed()
        async for chunk in chunks:
            start += chunk
            if len(start) >= _LONGEST_PREAMBLE:
                break
        if not all(map(allowed, branches_set_by(start))):
            raise _not_allowed()
        return await self._forward(request, repo, self._url(repo, "git-receive-pack"), _rejoined(start, chunks))

    def _url(self, repo: Repo, service: str) -> httpx.URL:
        return httpx.URL(f"{self._renamed.get(repo.url, repo.url)}/{service}")

    async def _forward(
        self, request: Request, repo: Repo, url: httpx.URL, body: AsyncIterator[bytes] | None = None
    ) -> Response:
        discovering = body is None
        asked = {"accept-encoding": "identity"} | {n: request.headers[n] for n in _ASKED if n in request.headers}
        onward = self.http.build_request(request.method, url, headers=asked, content=body)
        credentials = httpx.BasicAuth("x-access-token", await self._keys.git_token(repo.name))
        try:
            reply = await self.http.send(onward, auth=credentials, stream=True, follow_redirects=discovering)
        except httpx.HTTPError as error:
            raise Retry(f"{repo.name} cannot be reached from the coordinator ({error}).") from None
        if discovering and reply.url.netloc == onward.url.netloc:
            self._renamed[repo.url] = str(reply.url.copy_with(query=None)).removesuffix(_DISCOVERY)
        headers = {name: reply.headers[name] for name in _ANSWERED if name in reply.headers}
        return StreamingResponse(passed_on(reply), reply.status_code, headers)


def branches_set_by(push: bytes) -> list[str]:
    """Refuses all else that a push can ask for, such as a tag or a deletion."""
    branches, at = [], 0
    while (digits := _LENGTH.match(push, at)) and (length := int(digits[0], 16)) > 4:
        line, at = push[at + 4 : at + length], at + length
        if update := _UPDATE.fullmatch(line):
            branches.append(update[1].decode(errors="surrogateescape"))
        elif not _SHALLOW.fullmatch(line):
            raise _not_allowed()
    if not push.startswith(b"0000", at):
        raise _not_allowed()
    return branches


def _not_allowed() -> HTTPException:
    return HTTPException(403, "A worker can push only its item's own branches, when the coordinator asks for that.")


async def _rejoined(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield start
    async for chunk in rest:
        yield chunk


async def passed_on(reply: httpx.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in reply.aiter_raw():
            yield chunk
    except httpx.HTTPError:
        pass  # git sees that the answer is cut short, and its effect is retried.
    finally:
        await reply.aclose()
