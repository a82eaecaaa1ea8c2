"""How requests to GitHub differ from any service's: its tokens, its limits and GraphQL."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from datetime import datetime

import msgspec
from msgspec import Struct

from the_loop.core.model.settings import GitHub, GitHubApp
from the_loop.integrations.github import auth, wire
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.http import MOST_REDIRECTS, REDIRECTS, Http
from the_loop.integrations.shared.pace import Priority, Quota, number
from the_loop.integrations.shared.response import Response

WRITE_LIMITS = {60: 80, 3600: 500}
TOKEN_MARGIN = 300  # An App's token must outlast the push that it is fetched for.


async def _followed(url: str, send: Callable[[str], Awaitable[Response]]) -> Response:
    for _ in range(MOST_REDIRECTS):
        reply = await send(url)
        if reply.status not in REDIRECTS:
            break
        url = reply.location
    return reply


class Grant(Struct):
    token: str
    expires_at: datetime | None = None
    permissions: dict[str, str] = {}


def _headers(token: str) -> dict[str, str]:
    versioned = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}
    return {**versioned, "authorization": f"Bearer {token}"} if token else versioned


class Api(Http):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.pace.write_limits = WRITE_LIMITS
        self.pace.limits_in_doubt = True
        self._grants: dict[tuple[GitHub, str], Grant] = {}
        self._former: dict[tuple[GitHub, str], str] = {}
        self._signing_in = asyncio.Lock()

    @property
    def base(self) -> str:
        return self.context.url

    async def sign_in(self, scope: str) -> Mapping[str, str]:
        return _headers((await self.grant(scope)).token)

    def explain(self, body: bytes) -> str:
        failure = msgspec.json.decode(body, type=wire.Failure)
        causes = [e if isinstance(e, str) else e.message or f"{e.field} is {e.code}" for e in failure.errors or ()]
        return ": ".join(filter(None, [failure.message, *causes]))

    def quota(self, reply: Response) -> Quota | None:
        limit, left, reset = (number(reply.headers, f"x-ratelimit-{name}") for name in ("limit", "remaining", "reset"))
        if left is None or (reply.headers.get("x-ratelimit-resource", "core") != "core" and not _is_spent(reply)):
            return None
        return Quota(limit or 0, left, reset or 0)

    def is_limit(self, reply: Response) -> bool:
        if reply.status == 403 and (_is_spent(reply) or "rate limit" in reply.message.lower()):
            return True
        return super().is_limit(reply) or (reply.status == 422 and "too quickly" in reply.message)

    async def afford(self, priority: Priority) -> None:
        if self.pace.limits_in_doubt and self.pace.write_wait(priority):
            # Enterprise Server has no limits until an administrator sets them, and says so to anyone.
            reply = await self.exchange("GET", f"{self.base}/rate_limit", _headers(self._any_token()))
            self.pace.limits_in_doubt = False
            if reply.status == 404 and "not enabled" in reply.message:
                self.pace.write_limits = {}
        await super().afford(priority)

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
        """A token that is turned down is fetched again, since `gh` and an App renew theirs."""
        for _ in range(2):
            reply = await super().request(method, url, scope, body, headers, write, (*allow, 401))
            if reply.status != 401:
                return reply
            self._retire(self._grant_key(scope))
        raise self.rejected(f"GitHub rejects the token. {auth.HOW_TO_SIGN_IN}")

    def secrets(self) -> Collection[str]:
        tokens = [self.context.environ.get("GH_TOKEN", "").strip(), *self._former.values()]
        return {token for token in [*tokens, *(grant.token for grant in self._grants.values())] if token}

    async def grant(self, repo: str) -> Grant:
        """A token for the repository that is valid now."""
        app, key = self.context.settings().github.app, self._grant_key(repo)
        async with self._signing_in:
            held = self._grants.get(key)
            if held and (not held.expires_at or held.expires_at.timestamp() - TOKEN_MARGIN > self.pace.now()):
                return held
            self._retire(key)
            try:
                fresh = await self._install(app, repo) if app else await self._personal()
            except auth.NoCredentials as error:
                raise self.context.trouble("github", str(error)) from error
            self._grants[key] = fresh
            return fresh

    async def follow(self, url: str, repo: str) -> Response:
        """GET, through redirects."""
        return await _followed(url, lambda url: self.request("GET", url, repo))

    async def graphql(
        self, repo: str, query: str, variables: Mapping[str, str], write: Priority | None = None
    ) -> Response:
        url = f"{self.base.removesuffix('/v3')}/graphql"  # Enterprise Server has REST at /api/v3.
        reply = await self.request("POST", url, repo, {"query": query, "variables": variables}, None, write)
        complaints = reply.read(wire.Failure).errors if reply.ok else None
        for complaint in complaints or ():
            if isinstance(complaint, wire.Complaint) and complaint.type.startswith("RATE_LIMIT"):
                pause = self.pace.limited(reply.headers, self.quota(reply))
                await self.context.save_pace()
                raise pause
            if isinstance(complaint, wire.Complaint) and complaint.message.startswith("Something went wrong"):
                raise self.pace.failed("GitHub's GraphQL API is failing.")
        return reply

    async def as_app(self, app: GitHubApp, method: str, path: str) -> Response:
        token = auth.app_jwt(app, self.pace.now())
        reply = await _followed(self.base + path, lambda url: self.exchange(method, url, _headers(token)))
        if reply.status == 401:
            raise self.rejected(f"GitHub rejects the App ({reply.message}). Check github.app.id and its key.")
        return reply

    def _grant_key(self, repo: str) -> tuple[GitHub, str]:
        github = self.context.settings().github
        return github, repo if github.app else ""

    def _any_token(self) -> str:
        github = self.context.settings().github
        return next((grant.token for (server, _), grant in self._grants.items() if server == github), "")

    def _retire(self, key: tuple[GitHub, str]) -> None:
        if grant := self._grants.pop(key, None):
            self._former[key] = grant.token

    async def _personal(self) -> Grant:
        return Grant(await auth.personal_token(self.base, self.context.environ))

    async def _install(self, app: GitHubApp, repo: str) -> Grant:
        reply = await self.as_app(app, "GET", f"/repos/{repo}/installation")
        if reply.ok:
            reply = await self.as_app(app, "POST", f"/app/installations/{reply.read(wire.App).id}/access_tokens")
        if not reply.ok:
            problem = f"The GitHub App has no access to {repo} ({reply.message}). Install it on that repository."
            raise self.context.trouble(f"github {repo}", problem)
        return reply.read(Grant)


def _is_spent(reply: Response) -> bool:
    return reply.headers.get("x-ratelimit-remaining") == "0"
