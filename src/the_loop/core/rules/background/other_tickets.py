"""`ticket show REF`: an agent may read what is in its item's repositories, and nothing else."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.background import Discussion
from the_loop.core.model.effects import ReadOtherTicket
from the_loop.core.model.events import OtherTicketRead, ShowTicket, Verb
from the_loop.core.model.values import Ticket
from the_loop.core.rules.background import discussion
from the_loop.core.text import about_background, for_agents, for_people
from the_loop.core.text.quoting import one_line


def on_show_ticket(draft: DecisionBuilder, show: ShowTicket) -> None:
    item, projects = draft.item, _projects(draft)
    ref = _named(draft, show.ref.strip(), projects) if show.ref.strip() else item.ref
    if not ref:
        draft.answer(show, about_background.NOT_A_REF.format(typed=repr(one_line(show.ref, 80))), ok=False)
    elif ref.lower() == item.ref.lower():
        draft.answer(show, for_agents.ticket_with_pulls(item))
    elif item.ended:
        draft.answer(show, for_people.ENDED, ok=False)
    elif refs.project_of(ref) in projects:
        draft.do(ReadOtherTicket(ref, show.request))
    elif (ticket := _local_ticket(draft, ref)) and ticket.repo.name in projects:
        draft.answer(show, about_background.other_ticket(ref, ticket, Discussion(), answerable=False))
    else:
        draft.answer(show, about_background.NOT_YOURS.format(projects=", ".join(projects)), ok=False)


def on_read(draft: DecisionBuilder, read: OtherTicketRead) -> None:
    is_linked = draft.item.linked(read.ref) is not None
    if is_linked:
        discussion.note_threads(draft, read.discussion)
    draft.answer(Verb(read.request), about_background.other_ticket(read.ref, read.ticket, read.discussion, is_linked))


def on_failed(draft: DecisionBuilder, effect: ReadOtherTicket, reason: str) -> None:
    text = about_background.NOT_SHOWN.format(ref=refs.short(effect.ref), reason=reason)
    draft.answer(Verb(effect.request), text, ok=False)


def _projects(draft: DecisionBuilder) -> list[str]:
    """Its repositories, the first one first, and then the projects whose tickets are worked there."""
    item = draft.item
    repos = [one.repo.name for one in item.workspace.checkouts]
    tracked = (name for repo in repos for name in draft.settings.repository(repo).tickets)
    return list(filter(None, dict.fromkeys([*repos, refs.project_of(item.run.parent or item.ref), *tracked])))


def _named(draft: DecisionBuilder, typed: str, projects: list[str]) -> str | None:
    """A bare number is in the first repository, unless it is the item's own."""
    if ref := refs.qualified(typed, projects, draft.facts.sites()):
        return ref
    number = refs.bare_number(typed.removeprefix("!"))
    if not (number and projects):
        return None
    if not refs.can(projects[0]).hosted:
        return refs.local(number)
    if typed.startswith("!"):
        return refs.pull(projects[0], number)
    is_own = number == refs.number_of(draft.item.ref) and not typed.startswith("#")
    return draft.item.ref if is_own else refs.issue(projects[0], number)


def _local_ticket(draft: DecisionBuilder, ref: str) -> Ticket | None:
    other = None if refs.can(ref).hosted else draft.facts.item(ref)
    return replace(other.ticket, open=not other.ended) if other and other.ticket else None
