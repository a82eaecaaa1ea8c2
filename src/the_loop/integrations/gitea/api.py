"""Requests to Gitea's API."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from itertools import count
from typing import TypeVar

from the_loop.integrations.gitea import wire
from the_loop.integrations.shared.http import REDIRECTS, Http
from the_loop.integrations.shared.pace import Priority, number
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.response import Response

T = TypeVar("T")

TOKEN = "GITEA_TOKEN"
SCOPES = "write:repository, write:issue and read:user"
NEEDS_NEWER = "that takes Gitea 1.26 or later"
PAGE = 50  # The most that a server gives, unless its administrator has changed that.


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(max(seconds, 0), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Api(Http):
    async def sign_in(self, scope: str) -> Mapping[str, str]:
        return {"authorization": f"token {self.secret(TOKEN)}"}

    async def get(self, path: str) -> Response:
        """Outside any repository."""
        return await self.request("GET", f"{self.context.url}/api/v1{path}")

    async def identify(self, project: Project) -> wire.Repo:
        """Read the repository, wherever it lives now. Another may have taken the name that it left."""
        known, context = project.identity, self.context
        reply = await self.get(f"/repos/{project.path}")
        if reply.status in REDIRECTS and "/api/v1/repos/" in reply.location:
            reply = await self.get(reply.location.partition("/api/v1")[2])
        if known.id and not (reply.ok and reply.read(wire.Repo).id == known.id):
            by_id = await self.get(f"/repositories/{known.id}")
            reply = by_id if by_id.ok else reply
        if not reply.ok:
            fix = f"Check its name and gitea.url, and give the token's owner access. The token needs {SCOPES}."
            raise context.trouble(project.label, f"Gitea does not show {project.path} ({reply.message}). {fix}")
        context.report(project.label, None)
        if not (repo := reply.read(wire.Repo)).full_name:
            raise context.trouble(project.label, f"{context.url} does not answer as Gitea does. Check gitea.url.")
        await project.seen_as(repo.id, repo.full_name)
        await context.note_site(repo.html_url, project.path)
        return repo

    async def call(
        self,
        project: Project,
        method: str,
        path: str,
        body: object = None,
        allow: Collection[int] = (),
        priority: Priority = Priority.NEEDED,
    ) -> Response:
        """A failure that is not in `allow` raises. Lost access is told from a missing thing, and waited out."""

        async def send() -> Response:
            url, write = f"{self.context.url}/api/v1/repos/{project.path}{path}", None if method == "GET" else priority
            return await self.request(method, url, body=body, write=write, allow=allow)

        reply, asked_as = await send(), project.path
        if reply.status in (404, *REDIRECTS):
            await self.identify(project)
            reply = reply if project.path == asked_as else await send()
        if reply.status == 403 and "scope" in reply.message:
            raise self.context.trouble(project.label, f"{TOKEN} lacks a scope. Make a token with {SCOPES}.")
        if reply.ok or reply.status in allow:
            return reply
        raise self.refusal(reply, method, f"{project.path}{path}")

    async def read(self, project: Project, path: str, shape: type[T]) -> T:
        return (await self.call(project, "GET", path)).read(shape)

    async def entries(self, project: Project, path: str, shape: type[list[T]], counted: bool = True) -> list[T]:
        """Listings differ: some have no `Link`, some ignore `page`, and some are not `counted` beyond their page."""
        found: list[T] = []
        last = None
        for page in count(1):
            reply = await self.call(project, "GET", f"{path}{'&' if '?' in path else '?'}limit={PAGE}&page={page}")
            if not (entries := reply.read(shape)) or entries[0] == last:
                break
            found += entries
            last, total = entries[0], number(reply.headers, "x-total-count")
            if counted and len(entries) != PAGE and total is not None and len(found) >= total:
                break
        return found
