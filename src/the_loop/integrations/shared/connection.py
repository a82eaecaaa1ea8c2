"""One service's adapter, with what the shared machinery needs beside it."""

import asyncio
from collections.abc import AsyncIterator
from typing import cast
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from the_loop.core.model import refs
from the_loop.core.model.background import Attachment
from the_loop.core.model.ports import Inbox, Refused
from the_loop.core.model.values import Actor
from the_loop.integrations.shared.closing import TicketLink
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.downloads import Source
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.revisions import Revisions
from the_loop.integrations.shared.service import Forge, Service, Tickets


class Connection:
    def __init__(self, context: Context, service: Service, inbox: Inbox) -> None:
        self.context, self.service, self.inbox = context, service, inbox
        self.name, self.title, self.can = context.name, context.kind.title, context.kind.can
        self.projects, self.pace = context.projects, context.pace
        self.revisions = Revisions(inbox)
        self._login = ""
        self._moving: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def tickets(self) -> Tickets:
        return cast(Tickets, self.service)

    @property
    def forge(self) -> Forge:
        if not self.can.code:
            raise Refused(f"{self.title} holds no code, so it has no pull requests.")
        return cast(Forge, self.service)

    @property
    def has_webhooks(self) -> bool:
        return self.context.settings().webhook(self.name).enabled

    def holds(self, ref: str) -> bool:
        return refs.service_of(ref) == self.name

    def moving(self, ref: str) -> asyncio.Lock:
        """A phase and a close travel in different lanes, and a move that saw the ticket open would reopen it."""
        return self._moving.setdefault(ref, asyncio.Lock())

    async def identify(self, project: Project) -> None:
        """Raises `Retry` if it is out of sight, so that lost access never reads as a deletion."""
        await project.seen_as(*await self.service.identify(project))

    async def verified(self, project: Project) -> Project:
        if not project.verified:
            await self.identify(project)
        return project

    async def own_login(self) -> str:
        self._login = self._login or await self.service.login()
        return self._login

    async def can_write(self, ref: str, actor: Actor) -> bool:
        """They can, unless the service says that they cannot."""
        login = actor.id.partition(" ")[0]  # Without what `Context.actor` adds.
        return not (login and self.can.code) or await self.forge.can_write(self.projects.of(ref), login)

    async def sources(self, attachment: Attachment) -> AsyncIterator[Source]:
        """A picture on the service that is no upload is asked for as a stranger would, since it may be any page."""
        is_upload, link, api = False, urlsplit(attachment.url.lower()), urlsplit(self.context.url.lower())
        async for source in self.service.sources(attachment.page, attachment.url):
            is_upload = True
            yield source
        is_here = link.scheme == api.scheme and link.netloc == api.netloc.removeprefix("api.")
        if attachment.certain and is_here and not is_upload:
            self.pace.check()
            yield Source(attachment.url)

    def link(self, repo: Project, ticket: str) -> TicketLink:
        item = self.inbox.item(ticket)
        return TicketLink(
            self.forge.keywords, self.projects, repo, ticket, item.ticket.url if item and item.ticket else ""
        )
