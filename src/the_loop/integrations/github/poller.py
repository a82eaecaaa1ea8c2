"""Polling, at a cost that depends on the number of repositories and not on the number of items."""

import asyncio
import heapq
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from functools import partial

from the_loop.core.model import refs
from the_loop.core.model.events import Input, PullSeen, TicketGone
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Inbox, Refused, Retry
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Pull
from the_loop.integrations.github import deletions, inputs, tickets, wire
from the_loop.integrations.github.api import Api
from the_loop.integrations.github.checks import Checks
from the_loop.integrations.github.feeds import Feed
from the_loop.integrations.github.findings import Findings, UpdatedPulls
from the_loop.integrations.github.repos import Gone, Repositories, Repository
from the_loop.integrations.github.response import BadResponse

QUIET_POLLS = 12  # Each so many polls without news add an interval to the wait of a repository without items.
MOST_INTERVALS = 4
PULLS_PER_POLL = 5  # At five requests each, well inside GitHub's 900 a minute.
URGENCY = 5  # How much more often a pull request is read while its checks run or its merge waits.
POLLS_PER_DELETION_CHECK = 12
SETTLES_AFTER = 3  # Seconds until nothing more can be dated to a given second.
CATCH_UP_SECONDS = 30
_OPEN = "github/open/"

log = logging.getLogger(__name__)


class Poller:
    def __init__(
        self, settings: Callable[[], Settings], inbox: Inbox, api: Api, repos: Repositories, checks: Checks
    ) -> None:
        self._settings = settings
        self._inbox = inbox
        self._api = api
        self._repos = repos
        self._checks = checks
        self._open: dict[str, None] = {}  # Tickets with an item, in the order in which they are next looked at.
        self._quiet: dict[str, int] = {}  # Intervals since each repository had news.
        self._skips: dict[str, int] = {}
        self._stirred: dict[str, UpdatedPulls] = {}
        self._polling: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._pull_read: dict[str, float] = {}
        self._pull_told: dict[str, tuple[Pull, Pull | None]] = {}

    async def run(self) -> None:
        self._open |= dict.fromkeys(key.removeprefix(_OPEN) for key in self._inbox.notes(_OPEN))
        async with asyncio.TaskGroup() as group:
            group.create_task(self._every(1, self.poll_repositories))
            group.create_task(self._every(1, self.poll_pulls))
            group.create_task(self._every(1, self.learn_accounts))
            group.create_task(self._every(POLLS_PER_DELETION_CHECK, self.find_deleted, at_once=False))

    async def track(self, ticket: str) -> None:
        if ticket not in self._open and (item := self._inbox.item(ticket)) and not item.ended:
            self._open[ticket] = None
            await self._inbox.submit([], {_OPEN + ticket: "open"})

    async def poll_repositories(self) -> None:
        configured = self._repos.configured()
        for repo in configured:
            if not repo.identity.id:
                await repo.remember()  # Its start must outlive a restart, even if GitHub has never answered.
        busy = {refs.repo_of(ticket) for ticket in self._open}
        for repo in configured:
            quiet = self._quiet[repo.name] = 0 if repo.name in busy else self._quiet.get(repo.name, 0) + 1
            self._skips[repo.name] = self._skips.get(repo.name, 0) + 1
            if self._skips[repo.name] > min(quiet // QUIET_POLLS, MOST_INTERVALS - 1):
                self._skips[repo.name] = 0
                await self._attempt(f"github {repo.name} polling", self._poll(repo))

    async def poll_pulls(self) -> None:
        now = time.monotonic()
        watched = [ref for ref in self._inbox.watched_pulls() if refs.repo_of(ref)]
        self._pull_read = {ref: self._pull_read.get(ref, 0) for ref in watched}
        self._pull_told = {ref: told for ref, told in self._pull_told.items() if ref in self._pull_read}
        # Only the longest unread are weighed, so that a poll looks up few items however many there are.
        waiting = heapq.nsmallest(PULLS_PER_POLL * 40, watched, key=self._pull_read.__getitem__)
        for ref in heapq.nlargest(PULLS_PER_POLL, waiting, key=lambda ref: self._overdue(ref, now)):
            self._pull_read[ref] = now
            await self._attempt(f"github {refs.repo_of(ref)} pull requests", self._watch(ref))
            await self._attempt(f"github {refs.repo_of(ref)} approvals", self._look_for_deletions(ref))

    async def learn_accounts(self) -> None:
        if configured := self._repos.configured():
            await self._repos.accounts.learn(configured[0].identity.name)

    async def catch_up(self, ticket: str) -> None:
        """Read, out of turn, all that could call off one of the item's merges. Raises `Retry` if any is unread."""
        try:
            async with asyncio.timeout(CATCH_UP_SECONDS):
                await self._read_everything(ticket)
        except TimeoutError:
            raise Retry(f"GitHub could not be read within {CATCH_UP_SECONDS} s.") from None
        except (Retry, Refused) as error:
            raise Retry(f"GitHub could not be read: {error}", getattr(error, "after", None)) from error

    async def _read_everything(self, ticket: str) -> None:
        for repo in dict.fromkeys(map(self._repos.of, [ticket, *self._open_pulls(ticket)])):
            await self._poll(repo, complete=True)
        repo = self._repos.of(ticket)
        found = Findings(self._repos, self._inbox, repo, complete=True)
        try:
            await found.topic(await tickets.issue(repo, refs.number_of(ticket)))
        except Gone as gone:
            await self._inbox.submit([_gone(ticket, gone)])
            return
        if repo.if_lacking("/issues/comments"):
            await found.conversation(refs.number_of(ticket))
        await found.submit()
        for ref in self._open_pulls(ticket):
            await self._watch(ref, complete=True)
        await self._look_for_deletions(ticket)

    def _open_pulls(self, ticket: str) -> list[str]:
        item = self._inbox.item(ticket)
        return [linked.pull.ref for linked in item.open_pulls] if item else []

    async def find_deleted(self) -> None:
        """No feed shows that an issue was deleted or transferred, so one open ticket is asked for in turn."""
        if (item := await self._next_open()) and not item.closing:
            unchanged = {"if-modified-since": formatdate(self._api.pace.now(), usegmt=True)}
            path = f"/issues/{refs.number_of(item.ref)}"
            try:
                await self._repos.of(item.ref).call("GET", path, allow=(404,), headers=unchanged)
            except Gone as gone:
                await self._inbox.submit([_gone(item.ref, gone)])

    async def _next_open(self) -> Item | None:
        """It goes to the back of the line, and the ended ones ahead of it are forgotten."""
        ended: dict[str, None] = {}
        found = None
        while self._open and not found:
            ticket = next(iter(self._open))
            del self._open[ticket]
            if (item := self._inbox.item(ticket)) and not item.ended:
                self._open[ticket], found = None, item
            else:
                ended[_OPEN + ticket] = None
        if ended:
            await self._inbox.submit([], ended)
        return found

    async def _every(self, intervals: int, job: Callable[[], Awaitable[None]], at_once: bool = True) -> None:
        while True:
            began = time.monotonic()
            if at_once:
                await self._attempt(f"github {job.__name__}", job())
            at_once = True
            while (left := began + intervals * self._interval() - time.monotonic()) > 0:
                await asyncio.sleep(min(left, 5))  # A shorter interval in the settings applies soon.
            await asyncio.sleep(self._api.pace.wait())

    def _interval(self) -> float:
        return self._api.pace.poll_interval(self._settings().polling.interval_seconds)

    async def _attempt(self, component: str, job: Awaitable[None]) -> None:
        """No cursor moves when a job fails, so the next poll takes up the same work."""
        try:
            await job
        except (Refused, BadResponse) as error:
            self._api.report(component, str(error))
        except Retry as error:
            log.debug("%s: %s", component, error)
        except Exception as error:
            # A full disk or one odd reply must not end polling for good.
            log.exception("%s failed.", component)
            self._api.report(component, f"Polling fails ({error!r}) and is tried again. See `the-loop daemon logs`.")
        else:
            self._api.report(component, None)

    async def _poll(self, repo: Repository, complete: bool = False) -> None:
        """Issues are read before comments, so that what was said before a close is in the same batch."""
        if not repo.verified:
            await repo.identify()
        found, name = Findings(self._repos, self._inbox, repo, complete), repo.name
        async with self._polling[name]:
            lesser = {
                "issues": partial(self._read_topics, repo, found),
                "reviews": partial(self._read_comments, repo, found, "inline", "/pulls/comments"),
            }
            for feed, read in lesser.items():
                # In an ordinary poll, trouble with these does not hold up comments.
                await (read() if complete else self._attempt(f"github {name} {feed}", read()))
            await self._read_comments(repo, found, "comment", "/issues/comments")
            if await found.submit():
                self._quiet[name] = 0
            if found.stirred is not None:
                self._stirred[name] = found.stirred

    async def _read_topics(self, repo: Repository, found: Findings) -> None:
        """A review has no feed, but it puts its pull request into this one."""
        topics, cursor = await Feed(repo, self._inbox, "/issues", list[wire.Issue], "state=all&", found.complete).read()
        before = self._stirred.get(repo.name, {})
        stirred = {version: settled for version, settled in before.items() if not (topics and settled)}
        for topic in topics:
            if topic.pull_request:
                stirred[topic.number, topic.updated] = before.get((topic.number, topic.updated), False)
        unsettled = [version for version, settled in stirred.items() if not settled]
        now = self._api.pace.now()
        done = [await _isolated(found.topic(topic)) for topic in topics]
        if found.complete and not all(done):
            raise Retry(f"An issue or pull request that changed in {repo.name} is still unread.")
        done += [await _isolated(found.reviews(number)) for number in {number for number, _ in unsettled}]
        if all(done):
            found.notes |= cursor
            # A review in the very second of the last change leaves the feed as it is, so it takes another look.
            found.stirred = stirred | {version: now > version[1] + SETTLES_AFTER for version in unsettled}

    async def _read_comments(self, repo: Repository, found: Findings, kind: inputs.Kind, path: str) -> None:
        comments, cursor = await Feed(repo, self._inbox, path, list[wire.Comment], complete=found.complete).read(
            partial(found.is_news, kind)
        )
        for comment in comments:
            await found.comment(kind, comment)
        found.notes |= cursor

    async def _look_for_deletions(self, subject: str) -> None:
        item, webhooks = self._inbox.item(subject), self._settings().webhooks.gh_webhook.enabled
        if item and (deleted := await deletions.find(self._repos, self._inbox, item, webhooks)):
            await self._inbox.submit(deleted)

    def _overdue(self, ref: str, now: float) -> float:
        item = self._inbox.item(ref)
        linked = item.linked(ref) if item else None
        urgent = item and linked and (item.landing or linked.pull.checks in ("unread", "pending"))
        return (now - self._pull_read[ref]) * (URGENCY if urgent else 1)

    async def _watch(self, ref: str, complete: bool = False) -> None:
        if not (item := self._inbox.item(ref)) or item.closing:
            return
        repo, number = self._repos.of(ref), refs.number_of(ref)
        found = Findings(self._repos, self._inbox, repo, complete)
        entry = await repo.get(f"/pulls/{number}", wire.Pull)
        pull = inputs.pull(repo, entry)
        if complete and repo.if_lacking("/issues/comments"):
            await found.conversation(number)
        if pull.state == "open":
            pull = await self._checks.judge(repo, entry, await found.reviews(number), fresh=complete)
        linked = (self._inbox.item(ref) or item).linked(ref)
        told = pull, linked.pull if linked else None
        repeated = told == self._pull_told.get(ref)
        if pull.state != "open" and (repeated or complete):
            # The feed had the first chance, as it puts a close in order with what was said before it.
            await found.state(item, number, is_open=False)
        news = pull.state == "open" and pull != told[1] and (complete or not repeated)
        await found.submit([Input(f"github:pull:{ref}:{time.time_ns()}", ref, PullSeen(pull))] if news else [])
        self._pull_told[ref] = told


def _gone(ticket: str, gone: Gone) -> Input:
    return Input(f"github:gone:{ticket}", ticket, TicketGone(gone.moved_to))


async def _isolated(job: Awaitable[object]) -> bool:
    """Whether it is done with. Trouble with one issue must not hold up the others."""
    try:
        await job
    except Retry:
        return False
    except Refused as error:
        log.info("A polled issue was skipped: %s", error)
    return True
