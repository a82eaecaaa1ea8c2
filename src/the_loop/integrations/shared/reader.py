"""One look at a project, at a pull request, or at all that bears on an item's merge."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable

from the_loop.core.model import refs
from the_loop.core.model.events import Input, PullSeen
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Pull
from the_loop.integrations.shared import deletions, feeds, inputs, pulls
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, Topic
from the_loop.integrations.shared.findings import Findings
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.response import BadResponse
from the_loop.integrations.shared.service import Gone, Missing

SETTLES_AFTER = 3  # Seconds until nothing more can be dated to a given second.
CATCH_UP_SECONDS = 30

# Pull requests that a feed shows, by ref and time of update, and whether their reviews are read for good.
UpdatedPulls = dict[tuple[str, float], bool]

log = logging.getLogger(__name__)


class Reader:
    def __init__(self, to: Connection) -> None:
        self._to, self._inbox = to, to.inbox
        self._updated: dict[tuple[str, str], UpdatedPulls] = {}  # By project and feed.
        self._polling: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._approvals = Recent(64 << 10)  # Those that the service has been seen to have.
        self.pulls_told: dict[str, tuple[Pull, Pull | None]] = {}

    async def catch_up(self, ticket: str) -> None:
        """Read, out of turn, all here that could call off one of the item's merges. Raises `Retry` if any is unread."""
        try:
            async with asyncio.timeout(CATCH_UP_SECONDS):
                await self._read_everything(ticket)
        except TimeoutError:
            raise Retry(f"{self._to.title} could not be read within {CATCH_UP_SECONDS} s.") from None
        except (Retry, Refused) as error:
            raise Retry(f"{self._to.title} could not be read: {error}", getattr(error, "after", None)) from error

    async def _read_everything(self, ticket: str) -> None:
        to = self._to
        for project in dict.fromkeys(map(to.projects.of, filter(to.holds, [ticket, *self._open_pulls(ticket)]))):
            await self.project(project, complete=True)
        if to.holds(ticket):
            found = Findings(to, to.projects.of(ticket), complete=True)
            try:
                await found.topic(await to.service.topic(ticket))
            except Gone as gone:
                return await self._inbox.submit([inputs.gone(ticket, gone.moved_to)])
            await found.conversation(ticket)
            await found.submit()
        for ref in filter(to.holds, self._open_pulls(ticket)):
            await self.pull(ref, complete=True)
        await self.deletions(ticket)

    def _open_pulls(self, ticket: str) -> list[str]:
        item = self._inbox.item(ticket)
        return [linked.pull.ref for linked in item.open_pulls] if item else []

    async def project(self, project: Project, complete: bool = False) -> bool:
        """Whether there was news. Tickets are read first, so that what was said before a close is in the same batch."""
        found = Findings(self._to, await self._to.verified(project), complete)
        updated: dict[tuple[str, str], UpdatedPulls] = {}
        *lesser, comments = self._to.service.feeds
        async with self._polling[project.name]:
            for feed in lesser:
                # In an ordinary poll, trouble with these does not hold up comments.
                read = self._feed(project, feed, found, updated)
                await (read if complete else self.attempt(f"{project.label} {feed.strip('/')}", read))
            await self._feed(project, comments, found, updated)
            news = await found.submit()
            self._updated |= updated
        return news

    async def _feed(
        self, project: Project, feed: str, found: Findings, updated: dict[tuple[str, str], UpdatedPulls]
    ) -> None:
        """A review has no feed, but it puts its pull request into one."""
        try:
            entries, cursor = await feeds.read(self._to, project, feed, found.is_news)
        except Missing:
            if found.complete and not project.lacks(feed):
                raise
            return
        await project.note_offered(feed)
        topics = [entry for entry in entries if isinstance(entry, Topic)]
        before = self._updated.get((project.name, feed), {})
        stirred = {version: settled for version, settled in before.items() if not (topics and settled)}
        stirred |= {(one.ref, one.updated): before.get((one.ref, one.updated), False) for one in topics if one.is_pull}
        unsettled = [version for version, settled in stirred.items() if not settled]
        now = self._to.pace.now()
        done = [await _isolated(found.topic(topic)) for topic in topics]
        if found.complete and not all(done):
            raise Retry(f"An issue or pull request that changed in {project.name} is still unread.")
        done += [await _isolated(found.reviews(ref)) for ref in {ref for ref, _ in unsettled}]
        for entry in entries:
            if isinstance(entry, Comment):
                await found.comment(entry)
        if all(done):
            found.notes |= cursor
            # A review in the very second of the last change leaves the feed as it is, so it takes another look.
            updated[project.name, feed] = stirred | {version: now > version[1] + SETTLES_AFTER for version in unsettled}

    async def pull(self, ref: str, complete: bool = False) -> None:
        if not (item := self._inbox.item(ref)) or item.closing:
            return
        found = Findings(self._to, await self._to.verified(self._to.projects.of(ref)), complete)
        topic = await self._to.forge.pull(ref)
        pull = topic.as_pull
        if complete:
            await found.conversation(ref)
        if pull.state == "open":
            pull = await pulls.judged(self._to, topic, await found.reviews(ref), fresh=complete)
        linked = (self._inbox.item(ref) or item).linked(ref)
        told = pull, linked.pull if linked else None
        repeated = told == self.pulls_told.get(ref)
        if pull.state != "open" and (repeated or complete):
            # The feed had the first chance, as it puts a close in order with what was said before it.
            await found.state(item, ref, is_open=False)
        news = pull.state == "open" and pull != told[1] and (complete or not repeated)
        await found.submit([Input(inputs.named(ref, "pull", ref, time.time_ns()), ref, PullSeen(pull))] if news else [])
        self.pulls_told[ref] = told

    async def ticket(self, ref: str) -> None:
        """What a webhook has told of may not be in a feed yet."""
        found = Findings(self._to, await self._to.verified(self._to.projects.of(ref)))
        async with self._polling[refs.project_of(ref)]:
            if await _isolated(found.backlog(await self._to.service.topic(ref))):
                await found.submit()

    async def deletions(self, subject: str) -> None:
        if (item := self._inbox.item(subject)) and (deleted := await deletions.find(self._to, item, self._approvals)):
            await self._inbox.submit(deleted)

    async def attempt(self, component: str, job: Awaitable[object]) -> None:
        """No cursor moves when a job fails, so the next poll takes up the same work."""
        report = self._to.context.report
        try:
            await job
        except (Refused, BadResponse) as error:
            report(component, str(error))
        except Retry as error:
            log.debug("%s: %s", component, error)
        except Exception as error:
            # A full disk or one odd reply must not end polling for good.
            log.exception("%s failed.", component)
            report(component, f"Polling fails ({error!r}) and is tried again. See `the-loop daemon logs`.")
        else:
            report(component, None)


async def _isolated(job: Awaitable[object]) -> bool:
    """Whether it is done with. Trouble with one issue must not hold up the others."""
    try:
        await job
    except Retry:
        return False
    except Refused as error:
        log.info("A polled issue was skipped: %s", error)
    return True
