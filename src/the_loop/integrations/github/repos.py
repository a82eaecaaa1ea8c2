"""The configured repositories. Each is known by its numeric id, so refs keep their spelling across a rename."""

import re
import time
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from the_loop.core.model import refs
from the_loop.core.model.ports import Inbox, Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Repo
from the_loop.integrations.github import wire
from the_loop.integrations.github.accounts import Accounts
from the_loop.integrations.github.api import MOST_REDIRECTS, REDIRECTS, Api
from the_loop.integrations.github.notes import as_note, recall
from the_loop.integrations.github.pace import Priority
from the_loop.integrations.github.recent import Recent
from the_loop.integrations.github.response import Response
from the_loop.integrations.shared.revisions import Revisions

T = TypeVar("T")

PAGE = 100
CACHE_BYTES = 6 << 20  # For all repositories: the replies of several hundred watched pull requests.
LACKING = (404, 405, 501)
UNAVAILABLE = (403, *LACKING)  # What a server or a token answers that lacks a feature.
_ISSUE = re.compile(r"/issues/(\d+)")
_ISSUE_URL = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))/issues/(\d+)")


class Gone(Refused):
    def __init__(self, ref: str, moved_to: str = "") -> None:
        super().__init__(f"{refs.short(ref)} was {f'moved to {moved_to}' if moved_to else 'deleted'}.")
        self.ref = ref
        self.moved_to = moved_to


class Identity(Struct):
    start: float  # Comments older than this are never run. By our clock until `id` is known, then by GitHub's.
    id: int = 0
    name: str = ""  # What GitHub calls it now.
    offers: tuple[str, ...] = ()  # The listings that the server has ever given.


class _Page(Struct, Generic[T]):
    """What we read of a reply, kept to be used again when GitHub says that it has not changed."""

    etag: str
    value: T
    next_query: str


class Repository:
    def __init__(
        self,
        name: str,
        api: Api,
        accounts: Accounts,
        inbox: Inbox,
        cache: Recent,
        first_seen: float,
        revisions: Revisions,
    ) -> None:
        self.revisions = revisions
        self.name = name
        self.api = api
        self.accounts = accounts
        self.verified = False
        self._inbox = inbox
        self._note = f"github/repo/{name.lower()}"
        self.identity = recall(inbox, self._note, Identity) or Identity(first_seen, name=name)
        self._cache = cache

    def ref(self, number: int) -> str:
        return refs.github(self.name, number)

    async def remember(self) -> None:
        if self._inbox.note(self._note) != (note := as_note(self.identity)):
            await self._inbox.submit([], {self._note: note})

    async def identify(self) -> wire.Repo:
        """Read the repository, wherever it lives now."""
        known = self.identity
        reply = await self.api.follow(f"{self.api.base}/repos/{known.name}", known.name)
        if known.id > 0 and (not reply.ok or reply.read(wire.Repo).id != known.id):
            # Another repository has taken the name that ours left.
            by_id = await self.api.follow(f"{self.api.base}/repositories/{known.id}", known.name)
            reply = by_id if by_id.ok else reply
        if not reply.ok:
            fix = "Check its name under `repositories`, and give the token access to it."
            raise self.api.trouble(f"github {self.name}", f"GitHub does not show {self.name} ({reply.message}). {fix}")
        self.api.report(f"github {self.name}", None)
        found = reply.read(wire.Repo)
        start = self.identity.start if self.identity.id else int(self.identity.start + self.api.pace.skew)
        self.identity = Identity(start, found.id or -1, found.full_name or known.name, self.identity.offers)
        await self.remember()
        self.verified = True
        return found

    def if_lacking(self, listing: str) -> tuple[int, ...]:
        """The statuses that mean a server without this feature. From one that has had it, they are failures."""
        return () if listing in self.identity.offers else LACKING

    async def note_offered(self, listing: str) -> None:
        if listing not in self.identity.offers:
            self.identity.offers += (listing,)
            await self.remember()

    async def describe(self) -> Repo:
        found = await self.identify()
        if not found.clone_url:
            raise Refused(f"{self.api.base} gives no `clone_url` for {self.name}. Check github.apiUrl.")
        return Repo(self.name, found.clone_url, found.default_branch, found.html_url)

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
        if not self.verified:
            await self.identify()
        url = self._url(path)
        for _ in range(MOST_REDIRECTS):
            write = None if method == "GET" else priority
            reply = await self.api.request(method, url, self.identity.name, body, headers, write)
            if reply.status not in REDIRECTS or reply.status in allow:
                break
            url = await self._redirected(path, reply.location)
        component = f"github {self.name} {'reading' if method == 'GET' else 'writing'} {re.split('[/?]', path)[1]}"
        if reply.ok or reply.status == 304:
            self.api.report(component, None)
            self.api.report(f"github {self.name}", None)
            return reply
        if reply.status == 410 and (issue := _ISSUE.match(path)) and "disabled" not in reply.message:
            raise Gone(self.ref(int(issue[1])))
        if reply.status in allow:
            return reply
        if reply.status == 403 and not re.search("locked|archived|blocked", reply.message):
            fix = "Give the token write access; `the-loop doctor` shows what it lacks."
            raise self.api.trouble(component, f"GitHub forbids {method} {path} in {self.name}: {reply.message}. {fix}")
        if reply.status == 404:
            await self.identify()  # GitHub also says 404 to a token that lost its access, and that can be mended.
            raise Refused(f"GitHub finds no {path.partition('?')[0][1:]} in {self.name}. Check the number.")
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
        return f"{self.api.base}/repos/{self.identity.name}{path}"

    async def _redirected(self, path: str, location: str) -> str:
        """Tell a renamed repository from a transferred issue: both answer with a redirect."""
        former = self.identity.name
        await self.identify()
        if self.identity.name != former:
            return self._url(path)
        asked, found = _ISSUE.match(path), _ISSUE_URL.search(location)
        if asked and found:
            here = (found[1] or "").lower() == former.lower() or found[2] == str(self.identity.id)
            if not here or found[3] != asked[1]:
                address = location[: found.end()]
                moved = await self.api.request("GET", address, former) if self.api.is_ours(address) else None
                page = moved.read(wire.Issue).html_url if moved and moved.ok else ""
                raise Gone(self.ref(int(asked[1])), page or address)
        return location


class Repositories:
    def __init__(self, settings: Callable[[], Settings], api: Api, inbox: Inbox) -> None:
        self._settings = settings
        self._api = api
        self._inbox = inbox
        self._read: Settings | None = None
        self._read_at = time.time()
        self._known: dict[str, Repository] = {}
        self._configured: list[Repository] = []
        self._cache = Recent(CACHE_BYTES)
        self._revisions = Revisions(inbox)
        self.accounts = Accounts(settings, api, inbox)

    def configured(self) -> list[Repository]:
        if (settings := self._settings()) is not self._read:
            self._configured = list(dict.fromkeys(map(self._known_as, settings.github_repositories())))
            self._read = settings
        self._read_at = time.time()  # A repository that is added later was added after this moment.
        return self._configured

    def named(self, name: str) -> Repository:
        """For an item's effects, which go on even if its repository has left the config."""
        self.configured()
        return self._known_as(name)

    def of(self, ref: str) -> Repository:
        return self.named(refs.repo_of(ref))

    def find(self, name: str, number: int = 0) -> Repository | None:
        """The configured repository that GitHub knows by this id or name."""
        configured = self.configured()
        by_id = (repo for repo in configured if number and repo.identity.id == number)
        by_name = (repo for repo in configured if repo.identity.name.lower() == name.lower())
        return next(by_id, None) or next(by_name, None)

    def _known_as(self, name: str) -> Repository:
        if name.lower() not in self._known:
            self._known[name.lower()] = Repository(
                name, self._api, self.accounts, self._inbox, self._cache, self._read_at, self._revisions
            )
        return self._known[name.lower()]
