"""Reading, opening and closing tickets."""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import OpenTicket, ReadTicket
from the_loop.core.model.events import Closed, Event, Reopened, Source, TicketOpened, TicketRead
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Ticket
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.github import history, inputs, markup, wire
from the_loop.integrations.github.repos import UNAVAILABLE, Repository

TITLE_LIMIT = 256
BODY_WITHHELD = "(The description is left out: it may have been edited after this work was asked for.)"


async def issue(repo: Repository, number: int) -> wire.Issue:
    return (await repo.call("GET", f"/issues/{number}")).read(wire.Issue)


async def read(repo: Repository, effect: ReadTicket, settings: Settings) -> Sequence[Event]:
    number = refs.number_of(effect.ref)
    found = await issue(repo, number)
    repo.accounts.vet(found.user)
    title, body = found.title, found.body or ""
    if effect.as_of and found.updated > effect.as_of:
        trusted = wire.login(found.user).lower() in (person.github.lower() for person in settings.people())
        title, body = await _as_it_stood(repo, found, effect.as_of, trusted)
    pull = inputs.pull(repo, await repo.get(f"/pulls/{number}", wire.Pull)) if found.pull_request else None
    author, is_open = wire.login(found.user), found.state == "open"
    ticket = Ticket(plain(title), visible(body), await repo.describe(), found.html_url, author, is_open, pull)
    return [TicketRead(ticket)]


async def _as_it_stood(repo: Repository, found: wire.Issue, as_of: float, trusted: bool) -> tuple[str, str]:
    past = await history.read(repo, found, history.EDITS_AND_TITLES)
    if past is None:
        return found.title, (found.body or "") if trusted else BODY_WITHHELD
    later = (rename.previous_title for rename in past.renames if wire.seconds(rename.created_at) > as_of)
    title = next(later, found.title)
    if wire.seconds(past.last_edited_at) <= as_of:
        return title, found.body or ""
    earlier = [edit.text for edit in past.edits if wire.seconds(edit.edited_at) <= as_of]
    return title, earlier[-1] if earlier and earlier[-1] is not None else BODY_WITHHELD


async def create(repo: Repository, effect: OpenTicket, attempt: Attempt, marker: str) -> Sequence[Event]:
    body = markup.marked(effect.body, marker)
    if len(body) > markup.LIMIT:
        raise Refused(f"GitHub takes a ticket of at most {markup.LIMIT:,} characters. Shorten it.")
    opened = None
    if attempt.repeated:
        since = wire.stamp(effect.said.written.at - 3600)
        recent = await repo.entries(f"/issues?state=all&sort=created&direction=asc&since={since}", list[wire.Issue])
        opened = next((entry for entry in recent if markup.marker_of(entry.body or "") == marker), None)
    if not opened:
        reply = await repo.call("POST", "/issues", {"title": effect.title[:TITLE_LIMIT], "body": body})
        opened = reply.read(wire.Issue)
    return [TicketOpened(repo.ref(opened.number), opened.html_url, effect.said)]


async def close(repo: Repository, number: int) -> Sequence[Event]:
    """A ticket that somebody closed first keeps their reason."""
    found = await issue(repo, number)
    if found.state == "open":
        change = {"state": "closed"} if found.pull_request else {"state": "closed", "state_reason": "completed"}
        found = (await repo.call("PATCH", f"/issues/{number}", change)).read(wire.Issue)
    return [await closure(repo, found, "daemon")]


async def confirm(repo: Repository, number: int) -> Sequence[Event]:
    found = await issue(repo, number)
    if found.state == "open":
        return [replace(await reopening(repo, found), confirmed=True)]
    return [replace(await closure(repo, found, "poll"), confirmed=True)]


async def closure(repo: Repository, found: wire.Issue, source: Source) -> Closed:
    topic = await repo.get(f"/pulls/{found.number}", wire.Pull) if found.pull_request else found
    return inputs.closed(repo, repo.ref(found.number), topic, source, found.closed_by)


async def reopening(repo: Repository, found: wire.Issue) -> Reopened:
    """An issue does not say when it was reopened, or by whom; its events do."""
    events = await repo.entries(f"/issues/{found.number}/events", list[wire.IssueEvent], UNAVAILABLE)
    last = next((event for event in reversed(events) if event.event == "reopened"), wire.IssueEvent())
    return Reopened(repo.ref(found.number), wire.seconds(last.created_at, found.updated_at), wire.login(last.actor))
