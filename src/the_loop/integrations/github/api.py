"""Requests to GitHub: one at a time, signed in, within its limits, and to no other host."""

import asyncio
import importlib
import sys
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct

from the_loop import __version__
from the_loop.core.model.ports import Inbox, Refused, Retry
from the_loop.core.model.settings import GitHub, GitHubApp, Settings
from the_loop.integrations.github import auth, wire
from the_loop.integrations.github.notes import as_note, recall
from the_loop.integrations.github.pace import Pace, Priority, RateState
from the_loop.integrations.github.response import Response

if TYPE_CHECKING:
    import httpx

REDIRECTS = (301, 302, 307, 308)
MOST_REDIRECTS = 5
TIMEOUT = 20
TOKEN_MARGIN = 300  # An App's token must outlast the push that it is fetched for.
LARGEST_DOWNLOAD = 64 << 20
_OWED = "github/owed"


@cache
def _httpx() -> Any:
    """Imported on first use, since local tickets never need it, and without its command line, which costs 4 MiB."""
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    return importlib.import_module("httpx")


@cache
def _trust() -> Any:
    """Reading the certificates takes longer than most requests."""
    return _httpx().create_ssl_context()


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


class Api:
    def __init__(self, settings: Callable[[], Settings], environ: Mapping[str, str], inbox: Inbox | None) -> None:
        """Without an inbox, nothing is reported or remembered."""
        self.pace = Pace(recall(inbox, _OWED, RateState) if inbox else None)
        self._settings = settings
        self._environ = environ
        self._inbox = inbox
        self._problems: dict[str, str | None] = {}
        self._grants: dict[tuple[GitHub, str], Grant] = {}
        self._former: dict[tuple[GitHub, str], str] = {}
        self._turn = asyncio.Lock()  # GitHub asks for this, and it means that a pause stops every later call.
        self._signing_in = asyncio.Lock()
        self._http: httpx.AsyncClient | None = None

    @property
    def base(self) -> str:
        return self._settings().github.api_url.rstrip("/")

    @property
    def graphql_url(self) -> str:
        """Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql."""
        return f"{self.base.removesuffix('/v3')}/graphql"

    def is_ours(self, url: str) -> bool:
        return urlsplit(url.lower())[:2] == urlsplit(self.base.lower())[:2]

    def secrets(self) -> Collection[str]:
        tokens = [self._environ.get("GH_TOKEN", "").strip(), *self._former.values()]
        return {token for token in [*tokens, *(grant.token for grant in self._grants.values())] if token}

    def report(self, component: str, problem: str | None) -> None:
        """The first word on a component is always passed on, since an earlier run may have left a problem."""
        if self._inbox and self._problems.get(component, "") != problem:
            self._problems[component] = problem
            self._inbox.report(component, problem)

    def trouble(self, component: str, problem: str) -> Retry:
        """Something that only the operator can mend. The work waits for that."""
        self.report(component, problem)
        return Retry(problem)

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()
            self._http = None

    async def grant(self, repo: str) -> Grant:
        """A token for the repository that is valid now."""
        app, key = self._settings().github.app, self._grant_key(repo)
        async with self._signing_in:
            held = self._grants.get(key)
            if held and (not held.expires_at or held.expires_at.timestamp() - TOKEN_MARGIN > self.pace.now()):
                return held
            self._retire(key)
            try:
                fresh = await self._install(app, repo) if app else await self._personal()
            except auth.NoCredentials as error:
                raise self.trouble("github", str(error)) from error
            self._grants[key] = fresh
            return fresh

    async def afford(self, priority: Priority) -> None:
        """Raises `WriteBudgetLow` unless a write of this priority may go now."""
        if self.pace.writes_limited is None and self.pace.write_wait(priority):
            # Enterprise Server has no limits until an administrator sets them, and says so to anyone.
            reply = await self._exchange("GET", f"{self.base}/rate_limit", self._any_token())
            self.pace.writes_limited = not (reply.status == 404 and "not enabled" in reply.message)
        self.pace.check_write(priority)

    async def request(
        self,
        method: str,
        url: str,
        repo: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        write: Priority | None = None,
    ) -> Response:
        """Outages, limits and bad credentials raise `Retry`. Every other answer is the caller's to judge."""
        self._check_pace()
        if write:
            await self.afford(write)
        for _ in range(2):
            reply = await self._exchange(method, url, (await self.grant(repo)).token, body, headers, write)
            if reply.status != 401:
                return reply
            self._retire(self._grant_key(repo))
        raise self._rejected(f"GitHub rejects the token. {auth.HOW_TO_SIGN_IN}")

    async def follow(self, url: str, repo: str) -> Response:
        """GET, through redirects."""
        return await _followed(url, lambda url: self.request("GET", url, repo))

    async def graphql(
        self, repo: str, query: str, variables: Mapping[str, str], write: Priority | None = None
    ) -> Response:
        reply = await self.request(
            "POST", self.graphql_url, repo, {"query": query, "variables": variables}, None, write
        )
        complaints = reply.read(wire.Failure).errors if reply.ok else None
        for complaint in complaints or ():
            if isinstance(complaint, wire.Complaint) and complaint.type.startswith("RATE_LIMIT"):
                pause = self.pace.limited(reply.headers)
                await self._save_pace()
                raise pause
            if isinstance(complaint, wire.Complaint) and complaint.message.startswith("Something went wrong"):
                raise self.pace.failed("GitHub's GraphQL API is failing.")
        return reply

    async def as_app(self, app: GitHubApp, method: str, path: str) -> Response:
        token = auth.app_jwt(app, self.pace.now())
        reply = await _followed(self.base + path, lambda url: self._exchange(method, url, token))
        if reply.status == 401:
            raise self._rejected(f"GitHub rejects the App ({reply.message}). Check github.app.id and its key.")
        return reply

    async def download_tail(self, url: str, size: int) -> bytes:
        """The end of a file at an address that GitHub signed, so no token goes along. Empty if it cannot be had."""
        httpx = _httpx()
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

    def _check_pace(self) -> None:
        self._show_pause()  # It may be an earlier run's.
        self.pace.check()

    def _show_pause(self) -> None:
        """The first answer after the pause clears it."""
        if wait := self.pace.asked_wait():
            until = time.strftime("%H:%M UTC", time.gmtime(time.time() + wait))
            self.report("github", f"GitHub limits the rate of requests. Work waits until {until}.")

    async def _save_pace(self) -> None:
        if self._inbox and self.pace.unsaved:
            self.pace.unsaved = False
            with suppress(Retry):  # A full disk must not hide GitHub's answer.
                await self._inbox.submit([], {_OWED: as_note(self.pace.owed())})

    def _grant_key(self, repo: str) -> tuple[GitHub, str]:
        github = self._settings().github
        return github, repo if github.app else ""

    def _any_token(self) -> str:
        github = self._settings().github
        return next((grant.token for (server, _), grant in self._grants.items() if server == github), "")

    def _retire(self, key: tuple[GitHub, str]) -> None:
        if grant := self._grants.pop(key, None):
            self._former[key] = grant.token

    def _rejected(self, problem: str) -> Retry:
        self.report("github", problem)
        return self.pace.failed(problem)

    async def _personal(self) -> Grant:
        return Grant(await auth.personal_token(self.base, self._environ))

    async def _install(self, app: GitHubApp, repo: str) -> Grant:
        reply = await self.as_app(app, "GET", f"/repos/{repo}/installation")
        if reply.ok:
            reply = await self.as_app(app, "POST", f"/app/installations/{reply.read(wire.App).id}/access_tokens")
        if not reply.ok:
            problem = f"The GitHub App has no access to {repo} ({reply.message}). Install it on that repository."
            raise self.trouble(f"github {repo}", problem)
        return reply.read(Grant)

    def _client(self) -> "httpx.AsyncClient":
        if not self._http:
            httpx = _httpx()
            agent, limits = {"user-agent": f"the-loop/{__version__}"}, httpx.Limits(keepalive_expiry=20)
            self._http = httpx.AsyncClient(timeout=TIMEOUT, headers=agent, limits=limits, verify=_trust())
        return self._http

    async def _exchange(
        self,
        method: str,
        url: str,
        token: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        write: Priority | None = None,
    ) -> Response:
        httpx = _httpx()
        if not self.is_ours(url):
            raise Refused(f"GitHub points to {urlsplit(url).netloc}, which gets no token. Check github.apiUrl.")
        sent = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28", **(headers or {})}
        if token:
            sent["authorization"] = f"Bearer {token}"
        async with self._turn:
            self._check_pace()
            if write:  # Counted here, so that writes which a pause turns back cost nothing.
                self.pace.spend(write)
                await self._save_pace()
            began = time.time()
            try:
                response = await self._client().request(method, url, json=body, headers=sent)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = str(error) or type(error).__name__
                raise self._outage(f"GitHub cannot be reached at {self.base} ({cause}).") from error
            del response.stream  # It points back at the response, whose body would outlive its use until a collection.
            following = urlsplit(response.links.get("next", {}).get("url", "")).query
            reply = Response(response.status_code, response.content, response.headers, url, following)
            self.pace.observe(reply.headers, began)
            try:
                self._judge(reply, write=bool(write))
            finally:
                self._show_pause()
                await self._save_pace()
        return reply

    def _judge(self, reply: Response, write: bool) -> None:
        asked = reply.status >= 400 and "retry-after" in reply.headers
        spent = reply.headers.get("x-ratelimit-remaining") == "0"
        if asked or reply.status == 429 or (reply.status == 403 and (spent or "rate limit" in reply.message.lower())):
            raise self.pace.limited(reply.headers)
        if reply.status == 422 and "too quickly" in reply.message:
            raise self.pace.limited(reply.headers)
        if reply.status >= 500 and reply.status != 501:
            raise self._outage(f"GitHub answers {reply.status}.")
        if reply.status != 401:
            self.pace.succeeded(write)
            self.report("github", None)

    def _outage(self, reason: str) -> Retry:
        retry = self.pace.failed(reason)
        if retry.after:
            self.report("github", f"{reason} Work waits until it is back; if it stays so, check github.apiUrl.")
        return retry
