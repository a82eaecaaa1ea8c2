"""Requests to GitLab's API."""

import math
import time
from collections.abc import AsyncIterator, Collection
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from the_loop.core.model import refs
from the_loop.integrations.gitlab import wire
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.http import REDIRECTS, Http
from the_loop.integrations.shared.pace import Priority, Quota, number
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.response import Response

T = TypeVar("T")

TOKEN = "GITLAB_TOKEN"
PAGE = 100
DEVELOPER, MAINTAINER = 30, 40
NOTES_A_MINUTE = 60
POLLING_SHARE = 1 / 3  # Of the quota. It leaves room for an hourly limit, which no header shows.
PROJECT_COST, PULL_COST, PULLS_PER_POLL = 3, 5, 5  # In requests, at most.
WATCHED_SECONDS = 600


class _Failure(msgspec.Struct):
    message: Any = None  # A text, a list of texts, or such lists by field.
    error: str = ""
    error_description: str = ""


def is_pull(ref: str) -> bool:
    return "!" in ref


def encoded(name: str) -> str:
    return quote(name, safe="")


class Api(Http):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._watched: dict[str, float] = {}  # The last few merge requests to be read, and when.

    def explain(self, body: bytes) -> str:
        failure = msgspec.json.decode(body, type=_Failure)
        return _words(failure.message or failure.error_description or failure.error)

    def quota(self, reply: Response) -> Quota | None:
        limit, left, reset = (number(reply.headers, f"ratelimit-{name}") for name in ("limit", "remaining", "reset"))
        if not limit or left is None or not reset:
            return None
        window = 60 if reset - self.pace.now() < 120 else 3600
        pulls = sum(time.monotonic() - at < WATCHED_SECONDS for at in self._watched.values())
        cost = PROJECT_COST * len(self.context.projects.configured()) + PULL_COST * pulls
        affordable = cost * window / (limit * POLLING_SHARE)
        self.pace.stretch = max(1, math.ceil(affordable / self.context.settings().polling.interval_seconds))
        self.pace.write_limits = {60: NOTES_A_MINUTE}
        return Quota(limit, left, reset)

    def where(self, ref: str) -> tuple[Project, str]:
        return self.context.projects.of(ref), f"/{'merge_requests' if is_pull(ref) else 'issues'}/{refs.key_of(ref)}"

    async def get(self, path: str) -> Response:
        """Outside any configured project."""
        return await self.request("GET", f"{self.context.url}/api/v4{path}")

    async def user_id(self, login: str) -> int:
        reply = await self.get(f"/users?username={encoded(login)}")
        found = reply.read(list[wire.User]) if reply.ok else []
        return next((user.id for user in found if user.username.lower() == login.lower()), 0)

    async def identify(self, project: Project) -> wire.Project:
        context, reply = self.context, await self.get(_address(project))
        if reply.status in REDIRECTS and "/api/v4/projects/" in reply.location:
            reply = await self.get(reply.location.partition("/api/v4")[2])
        if not reply.ok:
            fix = "Check its name and gitlab.url, and make the token's owner a member. The token needs the scope api."
            raise context.trouble(project.label, f"GitLab does not show {project.path} ({reply.message}). {fix}")
        context.report(project.label, None)
        if not (found := reply.read(wire.Project)).path_with_namespace:
            raise context.trouble(project.label, f"{context.url} does not answer as GitLab does. Check gitlab.url.")
        await project.seen_as(found.id, found.path_with_namespace)
        await context.note_site(found.web_url, project.path)
        return found

    async def call(
        self,
        project: Project,
        method: str,
        path: str,
        body: object = None,
        allow: Collection[int] = (),
        priority: Priority = Priority.NEEDED,
        etag: str = "",
    ) -> Response:
        """A failure that is not in `allow` raises. Lost access is told from a missing thing, and waited out."""
        if not project.identity.id:
            await self.identify(project)
        url, write = f"{self.context.url}/api/v4{_address(project)}{path}", None if method == "GET" else priority
        reply = await self.request(method, url, "", body, {"if-none-match": etag} if etag else {}, write, allow)
        if reply.status == 404:
            await self.identify(project)
        if reply.status == 403 and b"insufficient_scope" in reply.body:
            raise self.context.trouble(project.label, f"{TOKEN} lacks a scope. Make a token with the scope api.")
        if reply.ok or reply.status in (304, *allow):
            return reply
        raise self.refusal(reply, method, f"{project.path}{path}")

    async def read(self, project: Project, path: str, shape: type[T]) -> T:
        return (await self.call(project, "GET", path)).read(shape)

    async def merge_request(self, ref: str) -> wire.MergeRequest:
        self._watched.pop(ref, None)
        self._watched = dict([*self._watched.items(), (ref, time.monotonic())][-PULLS_PER_POLL:])
        return await self.read(*self.where(ref), wire.MergeRequest)

    async def pages(self, project: Project, path: str, etag: str = "") -> AsyncIterator[Response]:
        """No page if the first still has this ETag. A short page need not be the last, so only `Link` is believed."""
        address, _, query = path.partition("?")
        query = f"{query}&per_page={PAGE}".lstrip("&")
        while query and (reply := await self.call(project, "GET", f"{address}?{query}", etag=etag)).ok:
            yield reply
            query, etag = reply.next_query, ""

    async def entries(self, project: Project, path: str, shape: type[list[T]]) -> list[T]:
        return [entry async for page in self.pages(project, path) for entry in page.read(shape)]

    async def notes(self, ref: str) -> list[wire.Note]:
        """Oldest first, with the system's own."""
        project, path = self.where(ref)
        return await self.entries(project, f"{path}/notes?order_by=created_at&sort=asc", list[wire.Note])


def _address(project: Project) -> str:
    """By id once that is known, since another project may take the path that it leaves."""
    return f"/projects/{project.identity.id or encoded(project.path)}"


def _words(message: object) -> str:
    if isinstance(message, dict):
        return "; ".join(f"{name} {_words(said)}" for name, said in message.items())
    return "; ".join(map(_words, message)) if isinstance(message, list) else str(message)
