"""Requests to Jira Cloud's REST API, version 3."""

from base64 import b64encode
from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec

from the_loop.core.model.ports import Refused, Retry
from the_loop.integrations.jira import wire
from the_loop.integrations.shared.http import Http
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.response import Response
from the_loop.integrations.shared.service import Missing

T = TypeVar("T")

GATEWAY = "/ex/jira/"  # In the address that tokens with scopes must use, which has no pages.


class Api(Http):
    _site = ""

    async def sign_in(self, scope: str) -> Mapping[str, str]:
        login = b64encode(f"{self.secret('JIRA_EMAIL')}:{self.secret('JIRA_TOKEN')}".encode()).decode()
        return {"authorization": f"Basic {login}", "accept": "application/json"}

    def explain(self, body: bytes) -> str:
        failure = msgspec.json.decode(body, type=wire.Failure)
        return " ".join([*failure.error_messages, *failure.errors.values()]) or failure.message

    def is_signed_out(self, reply: Response) -> bool:
        """With an expired token, Jira can answer 200 with what a stranger may see, which is nothing."""
        reason = reply.headers.get("x-seraph-loginreason", "")
        return reply.status == 401 or "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        allow: Collection[int] = (),
        priority: Priority = Priority.NEEDED,
    ) -> Response:
        """A failure that is not in `allow` raises."""
        url, write = f"{self.context.url}/rest/api/3{path}", None if method == "GET" else priority
        reply = await self.request(method, url, body=body, write=write)
        if reply.ok or reply.status in allow:
            return reply
        where = f"{method} {path.partition('?')[0]}"
        if reply.status == 409:
            raise Retry(f"Jira was changing the same thing as {where}.")
        if path != "/myself":
            await self.myself()  # A stranger is refused too, and that is to be waited out.
        raise (Missing if reply.status == 404 else Refused)(f"Jira refuses {where}: {reply.message}")

    async def read(self, path: str, shape: type[T]) -> T:
        return (await self.call("GET", path)).read(shape)

    async def myself(self) -> str:
        reply = await self.call("GET", "/myself", allow=(403, 404))
        if not (reply.ok and (account := reply.read(wire.User).account_id)):
            raise self.rejected(f"{self.context.url} does not know the token as Jira Cloud would. Check jira.url.")
        return account

    async def identify(self, project: Project) -> wire.Project:
        """A project's former keys still lead to it."""
        await self.myself()
        reply, context = await self.call("GET", f"/project/{project.path}", allow=(403, 404)), self.context
        if not reply.ok:
            problem = f"Jira does not show {project.path}. Check its key, and let the token's owner browse it."
            raise context.trouble(project.label, problem) if self._is_watched(project) else Refused(problem)
        context.report(project.label, None)
        found = reply.read(wire.Project)
        await project.seen_as(found.id, found.key)
        return found

    async def site(self) -> str:
        """Where the pages are."""
        if GATEWAY not in self.context.url:
            return self.context.url
        if not self._site:
            site = (await self.read("/serverInfo", wire.Server)).base_url.rstrip("/")
            await self.context.note_site(site, "")
            self._site = site
        return self._site

    def _is_watched(self, project: Project) -> bool:
        return project in self.context.projects.configured() or bool(project.identity.id)
