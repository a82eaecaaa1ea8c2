"""Requests about one repository, wherever it has moved, and the replies that are kept to be used again."""

import re
from collections.abc import Collection, Mapping
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from the_loop.core.model.ports import Refused
from the_loop.integrations.github import wire
from the_loop.integrations.github.api import Api
from the_loop.integrations.shared.http import MOST_REDIRECTS, REDIRECTS
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.response import Response
from the_loop.integrations.shared.service import Gone, Missing

T = TypeVar("T")

PAGE = 100
CACHE_BYTES = 6 << 20  # For all repositories: the replies of several hundred watched pull requests.
LACKING = (404, 405, 501)
UNAVAILABLE = (403, *LACKING)  # What a server or a token answers that lacks a feature.
_ISSUE = re.compile(r"/issues/(\d+)")
_ISSUE_URL = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))/issues/(\d+)")


class _Page(Struct, Generic[T]):
    """What we read of a reply, kept to be used again when GitHub says that it has not changed."""

    etag: str
    value: T
    next_query: str


class Repository:
    def __init__(self, project: Project, api: Api, cache: Recent) -> None:
        self.project, self.name = project, project.name
        self.api, self.context = api, api.context
        self.ref = project.issue
        self._cache = cache

    async def identify(self) -> wire.Repo:
        """Read the repository, wherever it lives now."""
        known = self.project.identity
        reply = await self.api.follow(f"{self.api.base}/repos/{known.name}", known.name)
        if known.id not in (0, -1) and (not reply.ok or reply.read(wire.Repo).id != known.id):
            # Another repository has taken the name that ours left.
            by_id = await self.api.follow(f"{self.api.base}/repositories/{known.id}", known.name)
            reply = by_id if by_id.ok else reply
        if not reply.ok:
            fix = "Check its name under `repositories`, and give the token access to it."
            raise self.context.trouble(
                f"github {self.name}", f"GitHub does not show {self.name} ({reply.message}). {fix}"
            )
        self.context.report(f"github {self.name}", None)
        found = reply.read(wire.Repo)
        await self.project.seen_as(found.id, found.full_name)
        await self.context.note_site(found.html_url, self.project.path)
        return found

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        allow: Collection[int] = (),
        priority: Priority = Priority.NEEDED,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Returns a success, a 304 or a status in `allow`. Redirects keep their method."""
        if not self.project.verified:
            await self.identify()
        url = self._url(path)
        for _ in range(MOST_REDIRECTS):
            write = None if method == "GET" else priority
            reply = await self.api.request(method, url, self.project.path, body, headers, write)
            if reply.status not in REDIRECTS or reply.status in allow:
                break
            url = await self._redirected(path, reply.location)
        component = f"github {self.name} {'reading' if method == 'GET' else 'writing'} {re.split('[/?]', path)[1]}"
        if reply.ok or reply.status == 304:
            self.context.report(component, None)
            self.context.report(f"github {self.name}", None)
            return reply
        if reply.status == 410 and (issue := _ISSUE.match(path)) and "disabled" not in reply.message:
            raise Gone(self.ref(int(issue[1])))
        if reply.status in allow:
            return reply
        if reply.status == 403 and not re.search("locked|archived|blocked", reply.message):
            fix = "Give the token write access; `the-loop doctor` shows what it lacks."
            raise self.context.trouble(
                component, f"GitHub forbids {method} {path} in {self.name}: {reply.message}. {fix}"
            )
        if reply.status == 404:
            await self.identify()  # GitHub also says 404 to a token that lost its access, and that can be mended.
            raise Missing(f"GitHub finds no {path.partition('?')[0][1:]} in {self.name}. Check the number.")
        raise Refused(f"GitHub refused a request for {self.name}: {reply.message}")

    async def get(self, path: str, shape: type[T]) -> T:
        page = await self._conditional(path, shape, ())
        assert not isinstance(page, int), "no failure is allowed"
        return page.value

    async def find(self, path: str, shape: type[T], allow: Collection[int]) -> T | None:
        """None if a status in `allow` came instead."""
        page = await self._conditional(path, shape, allow)
        return None if isinstance(page, int) else page.value

    async def pages(self, path: str, shape: type[T], allow: Collection[int] = ()) -> list[T] | int:
        """Every page, or the status in `allow` that came instead."""
        pages = []
        path, _, query = path.partition("?")
        query = f"{query}&per_page={PAGE}".lstrip("&")
        while query:
            page = await self._conditional(f"{path}?{query}", shape, allow)
            if isinstance(page, int):
                return page
            pages.append(page.value)
            query = page.next_query
        return pages

    async def entries(self, path: str, shape: type[list[T]], allow: Collection[int] = ()) -> list[T]:
        pages = await self.pages(path, shape, allow)
        return [] if isinstance(pages, int) else [entry for page in pages for entry in page]

    async def _conditional(self, path: str, shape: type[T], allow: Collection[int]) -> _Page[T] | int:
        key = self.name + path
        held = self._cache.get(key)
        page = msgspec.json.decode(held, type=_Page[shape]) if held else None  # type: ignore[valid-type]
        reply = await self.call("GET", path, allow=allow, headers={"if-none-match": page.etag} if page else None)
        if reply.status in allow:
            return reply.status
        if page and reply.status == 304:
            return page
        page = _Page(reply.headers.get("etag", ""), reply.read(shape), reply.next_query)
        # A full last page stays the same when another is added behind it, so its ETag proves nothing.
        if page.etag and (page.next_query or not isinstance(page.value, list) or len(page.value) < PAGE):
            self._cache.put(key, msgspec.json.encode(page))
        return page

    def _url(self, path: str) -> str:
        return f"{self.api.base}/repos/{self.project.path}{path}"

    async def _redirected(self, path: str, location: str) -> str:
        """Tell a renamed repository from a transferred issue: both answer with a redirect."""
        former = self.project.path
        await self.identify()
        if self.project.path != former:
            return self._url(path)
        asked, found = _ISSUE.match(path), _ISSUE_URL.search(location)
        if asked and found:
            here = (found[1] or "").lower() == former.lower() or found[2] == str(self.project.identity.id)
            if not here or found[3] != asked[1]:
                address = location[: found.end()]
                moved = await self.api.request("GET", address, former) if self.api.is_ours(address) else None
                page = moved.read(wire.Issue).html_url if moved and moved.ok else ""
                raise Gone(self.ref(int(asked[1])), page or address)
        return location


class Repositories:
    def __init__(self, api: Api) -> None:
        self.context, self._api = api.context, api
        self._cache = Recent(CACHE_BYTES)

    def __getitem__(self, project: Project) -> Repository:
        return Repository(project, self._api, self._cache)

    def of(self, ref: str) -> Repository:
        return self[self.context.projects.of(ref)]
