"""Reading, opening and closing tickets."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import OpenTicket, ReadTicket
from the_loop.core.model.events import Closed, Event, Reopened, Source, TicketOpened, TicketRead
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.model.values import Repo, Ticket
from the_loop.core.text.for_people import BODY_WITHHELD
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.shared import backlog, discussion, inputs, markup
from the_loop.integrations.shared.closing import LONGEST_TITLE
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Topic

Describe = Callable[[str], Awaitable[Repo]]  # A repository on any service, by its name.


async def read(to: Connection, effect: ReadTicket, describe: Describe) -> Sequence[Event]:
    found = await to.service.topic(effect.ref)
    title, body = found.title, found.text
    if effect.as_of and found.updated > effect.as_of:
        title, body = await _as_it_stood(to, found, effect.as_of)
    pull = (await to.forge.pull(effect.ref)).pull if found.is_pull else None
    repo = await describe(effect.repo or refs.repo_of(effect.ref))
    ticket = Ticket(plain(title), visible(body), repo, found.url, found.author.id, found.open, pull)
    blockers = () if found.is_pull else tuple(await to.tickets.blockers(found))
    ticket = replace(ticket, created=found.created, priority=backlog.priority(found), blockers=blockers)
    if not (effect.start and found.open):
        return [TicketRead(ticket)]
    vouched_for = replace(found, files=()) if body == BODY_WITHHELD else found
    return [TicketRead(ticket, await discussion.read(to, vouched_for, effect.start))]


async def _as_it_stood(to: Connection, found: Topic, as_of: float) -> tuple[str, str]:
    past = await to.service.history(found, whole=True)
    if past is None:
        return found.title, found.text if found.author.id.lower() in to.context.authorised_logins() else BODY_WITHHELD
    title = next((rename.before for rename in past.renames if rename.at > as_of), found.title)
    if not past.last or past.last.at <= as_of:
        return title, found.text
    earlier = [edit.text for edit in past.edits if edit.at <= as_of]
    return title, earlier[-1] if earlier and earlier[-1] is not None else BODY_WITHHELD


async def create(to: Connection, effect: OpenTicket, attempt: Attempt, marker: str) -> Sequence[Event]:
    if len(markup.marked(effect.body, marker)) > to.can.longest_text:
        raise Refused(f"{to.title} takes a ticket of at most {to.can.longest_text:,} characters. Shorten it.")
    project, opened = to.projects.of(effect.ref), None
    if attempt.repeated:
        recent = await to.tickets.created_since(project, effect.said.written.at - 3600)
        opened = next(
            (one for one in sorted(recent, key=lambda one: one.created) if inputs.marker_of(one) == marker), None
        )
    opened = opened or await to.tickets.create(project, effect.title[:LONGEST_TITLE], effect.body, marker)
    return [TicketOpened(opened.ref, opened.url, effect.said)]


async def close(to: Connection, ref: str) -> Sequence[Event]:
    """A ticket that somebody closed first keeps their reason."""
    async with to.moving(ref):
        found = await to.service.topic(ref)
        closed = await to.tickets.close(found) if found.open else found
    return [await closure(to, closed, "daemon")]


async def confirm(to: Connection, ref: str) -> Sequence[Event]:
    found = await to.service.topic(ref)
    if found.open:
        return [Reopened(ref, *await to.service.reopening(found), confirmed=True)]
    return [replace(await closure(to, found, "poll"), confirmed=True)]


async def closure(to: Connection, found: Topic, source: Source) -> Closed:
    if found.is_pull and not found.pull:
        whole = await to.forge.pull(found.ref)
        found = replace(whole, closed_by=whole.closed_by or found.closed_by)
    return inputs.closed(found, source)
