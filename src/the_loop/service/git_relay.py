"""Passes a worker's git requests on to the remote with the daemon's token, which so never leaves this machine."""

import ssl
from collections.abc import AsyncIterator

import httpx
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from the_loop.core.ports import Keys, Retry
from the_loop.core.values import Repo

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


class GitRelay:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._http = httpx.AsyncClient(timeout=httpx.Timeout(300, connect=20), verify=ssl.create_default_context())
        self._renamed: dict[str, str] = {}  # As git does, later requests follow where the first was sent.

    async def aclose(self) -> None:
        await self._http.aclose()

    async def forward(self, request: Request, repo: Repo) -> Response:
        discovering = request.method != "POST"
        base = repo.url if discovering else self._renamed.get(repo.url, repo.url)
        onward = self._http.build_request(
            request.method,
            base + (_DISCOVERY if discovering else f"/{request.url.path.rpartition('/')[2]}"),
            params={"service": request.query_params.get("service", "")} if discovering else None,
            headers={"accept-encoding": "identity"} | {n: request.headers[n] for n in _ASKED if n in request.headers},
            content=None if discovering else request.stream(),
        )
        credentials = httpx.BasicAuth("x-access-token", await self._keys.git_token(repo.name))
        try:
            reply = await self._http.send(onward, auth=credentials, stream=True, follow_redirects=discovering)
        except httpx.HTTPError as error:
            raise Retry(f"{repo.name} cannot be reached from the coordinator ({error}).") from None
        if discovering and reply.url.netloc == onward.url.netloc:
            self._renamed[repo.url] = str(reply.url.copy_with(query=None)).removesuffix(_DISCOVERY)
        headers = {name: reply.headers[name] for name in _ANSWERED if name in reply.headers}
        return StreamingResponse(_passed_on(reply), reply.status_code, headers)


async def _passed_on(reply: httpx.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in reply.aiter_raw():
            yield chunk
    except httpx.HTTPError:
        pass  # git sees that the answer is cut short, and its effect is retried.
    finally:
        await reply.aclose()
