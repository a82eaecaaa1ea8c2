"""Passes a worker's Git LFS transfers on. A server's links may carry the daemon's token, so the worker gets ours."""

import secrets
from typing import Any, NamedTuple

import httpx
import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from the_loop.api.git_relay import passed_on
from the_loop.core.model.ports import Keys, Retry
from the_loop.core.model.values import Repo

_MEDIA = "application/vnd.git-lfs+json"
_METHODS = {"download": "GET", "upload": "PUT", "verify": "POST"}
_LINKS_KEPT = 20_000


class Batch(msgspec.Struct):
    operation: str
    objects: list[dict[str, Any]]


class _Link(NamedTuple):
    repo: str
    method: str
    href: str
    headers: dict[str, str]


class LfsRelay:
    def __init__(self, keys: Keys, http: httpx.AsyncClient) -> None:
        self._keys, self._http = keys, http
        self._links: dict[str, _Link] = {}

    async def batch(self, request: Request, repo: Repo, asked: Batch) -> Response:
        url = f"{repo.url.removesuffix('.git')}.git/info/lfs/objects/batch"
        headers = {"accept": _MEDIA, "content-type": _MEDIA}
        onward = self._http.build_request("POST", url, headers=headers, content=msgspec.json.encode(asked))
        reply = await self._send(repo, onward, stream=False)
        if not reply.is_success:
            return Response(status_code=reply.status_code)
        objects = reply.json().get("objects", [])
        for entry in objects:
            actions = {name: action for name, action in (entry.get("actions") or {}).items() if name in _METHODS}
            entry["actions"] = {name: self._ours(request, repo, name, action) for name, action in actions.items()}
        known = ("oid", "size", "actions", "error")
        answer = {
            "objects": [{name: entry[name] for name in known if entry.get(name) is not None} for entry in objects]
        }
        return Response(msgspec.json.encode(answer), media_type=_MEDIA)

    def _ours(self, request: Request, repo: Repo, name: str, action: dict[str, Any]) -> dict[str, Any]:
        key = secrets.token_urlsafe()
        self._links[key] = _Link(repo.name, _METHODS[name], action["href"], action.get("header") or {})
        if len(self._links) > _LINKS_KEPT:
            del self._links[next(iter(self._links))]
        href = f"{str(request.url).removesuffix('/objects/batch')}/relayed/{key}"
        return {"href": href, "header": {"Authorization": request.headers["authorization"]}}

    async def transfer(self, request: Request, repo: Repo) -> Response:
        link = self._links.get(request.path_params["key"])
        if not link or (link.repo, link.method) != (repo.name, request.method):
            raise HTTPException(503, "That link has lapsed. Ask for the file again.")
        headers = {
            name: request.headers[name]
            for name in ("accept", "content-type", "content-length")
            if name in request.headers
        }
        headers |= {name.lower(): value for name, value in link.headers.items() if name.lower() != "transfer-encoding"}
        body = None if link.method == "GET" else request.stream()
        onward = self._http.build_request(
            link.method, link.href, headers={**headers, "accept-encoding": "identity"}, content=body
        )
        reply = await self._send(repo, onward, stream=True)
        return StreamingResponse(passed_on(reply), reply.status_code, media_type=reply.headers.get("content-type"))

    async def _send(self, repo: Repo, onward: httpx.Request, *, stream: bool) -> httpx.Response:
        """The token goes only to the repository's own site."""
        site, auth = httpx.URL(repo.url), httpx.Auth()
        if (onward.url.scheme, onward.url.netloc) == (
            site.scheme,
            site.netloc,
        ) and "authorization" not in onward.headers:
            auth = httpx.BasicAuth("x-access-token", await self._keys.git_token(repo.name))
        try:
            return await self._http.send(
                onward, auth=auth, stream=stream, follow_redirects=onward.method == "GET" or not stream
            )
        except httpx.HTTPError as error:
            raise Retry(f"The LFS server of {repo.name} cannot be reached from the coordinator ({error}).") from None
