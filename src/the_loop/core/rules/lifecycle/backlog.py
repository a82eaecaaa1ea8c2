"""A run before its agent's first turn: it waits for the tickets that block it, and then for a slot."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import blockers
from the_loop.core.model import index, refs
from the_loop.core.model.effects import ReadBlocker, ReadGraphs
from the_loop.core.model.events import BlockerChanged, BlockerSeen, TicketRanked
from the_loop.core.model.item import Backlog, BlockerState, Item, WaitsFor
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import about_backlog

# Tickets that are labelled together are all read before any takes a slot, so that priority decides.
SETTLING_SECONDS = 2
READ_UNWATCHED = 600


def begin(draft: DecisionBuilder) -> None:
    if backlog := draft.item.run.backlog:
        if backlog.marked and backlog.since + SETTLING_SECONDS > draft.now:
            draft.item.deadlines["settle"] = backlog.since + SETTLING_SECONDS
        find_blockers(draft)


def find_blockers(draft: DecisionBuilder) -> None:
    item, backlog, settings = draft.item, draft.item.run.backlog, draft.settings
    if not (backlog and item.ticket):
        return
    sites = refs.with_named(settings.sites(), {refs.SITE_NOTE + _site(item): refs.service_of(item.ref)})
    named = blockers.named_in(f"{item.ticket.body}\n\n{item.run.goal}", item.ref, settings.projects(), sites)
    wanted = [ref for ref in dict.fromkeys([*item.ticket.blockers, *named]) if ref not in backlog.waived]
    new = [ref for ref in wanted if ref not in backlog.blockers]
    backlog.blockers = {ref: backlog.blockers.get(ref, "unread") for ref in wanted}
    _read(draft, new)


def _site(item: Item) -> str:
    """Behind a proxy, its pages are on another host than the config names."""
    return refs.site_of(item.ticket.url).partition("/")[0] if item.ticket else ""


def _read(draft: DecisionBuilder, tickets: list[str]) -> None:
    services = set(map(refs.service_of, draft.settings.projects()))
    for ref in (ref for ref in tickets if refs.can(ref).hosted):
        if refs.service_of(ref) in services:
            draft.do(ReadBlocker(ref))
        else:
            on_seen(draft, BlockerSeen(ref, "unknown"))


def read_unwatched(draft: DecisionBuilder) -> None:
    _read(draft, _unwatched(draft))


def _unwatched(draft: DecisionBuilder) -> list[str]:
    """No poll tells of a ticket in a project that is not configured."""
    backlog, watched = draft.item.run.backlog, ["", *draft.settings.projects()]
    waiting = backlog.blockers.items() if backlog else ()
    return [
        ref for ref, state in waiting if state != "done" and (state == "unknown" or refs.project_of(ref) not in watched)
    ]


def on_seen(draft: DecisionBuilder, seen: BlockerSeen) -> None:
    if backlog := draft.item.run.backlog:
        backlog.blockers |= {ref: seen.state for ref in backlog.blockers if ref.lower() == seen.ref.lower()}


def on_ranked(draft: DecisionBuilder, ranked: TicketRanked) -> None:
    if draft.item.ticket and draft.item.run.backlog:
        draft.item.ticket = replace(draft.item.ticket, priority=ranked.priority, blockers=ranked.blockers)
        find_blockers(draft)


def on_blocker_changed(draft: DecisionBuilder, changed: BlockerChanged) -> None:
    """`converge` does the rest."""


def tell_those_it_blocks(draft: DecisionBuilder, before: Item) -> None:
    item = draft.item
    if _outcome(item) != _outcome(before):
        draft.decision.sent += [(ref, BlockerChanged()) for ref in draft.facts.owners(index.blocking(item.ref))]


def _outcome(item: Item) -> tuple[bool, ...]:
    return bool(item.ended), item.ticket_state.is_closed, bool(item.open_pulls), item.run.backlog is None


def _state(draft: DecisionBuilder, ref: str, on_service: BlockerState) -> BlockerState:
    """A ticket that the-loop worked on is done only once that work is on its base."""
    theirs = draft.facts.item(ref)
    if not refs.can(ref).hosted:
        if theirs is None:
            return "unknown"
        on_service = "done" if theirs.ticket_state.is_closed else "cancelled" if theirs.ended else "open"
    if on_service != "done" or theirs is None or theirs.is_pull or not theirs.pulls:
        return on_service
    if not theirs.ended and theirs.open_pulls:
        return "open"
    return "done" if theirs.merged and not theirs.open_pulls else "cancelled"


def _cycle(draft: DecisionBuilder, backlog: Backlog) -> list[str]:
    """The way back to the item through those that wait, if there is one."""
    own = draft.item.ref.lower()
    paths, seen = [[ref] for ref in backlog.waits_for], set[str]()
    while paths:
        path = paths.pop()
        if (last := path[-1].lower()) == own:
            return path
        if last not in seen and (theirs := draft.facts.item(last)) and theirs.run.backlog and not theirs.ended:
            paths += [[*path, ref] for ref in theirs.run.backlog.waits_for]
        seen.add(last)
    return []


def converge(draft: DecisionBuilder) -> None:
    item, backlog = draft.item, draft.item.run.backlog
    if backlog is None or not item.node:
        return None
    if item.ended or item.agent.state in ("placed", "starting"):
        item.run.backlog = None
        return draft.clear_deadlines("blockers")
    states = {ref: _state(draft, ref, state) for ref, state in backlog.blockers.items()}
    was_blocked, backlog.waits_for = bool(backlog.waits_for), [ref for ref, state in states.items() if state != "done"]
    if was_blocked and not backlog.waits_for:
        draft.log("backlog.unblocked")
        draft.do(ReadGraphs(item.site))  # It fetches, and the checkout is made from what was last fetched.
    if (trouble := _trouble(draft, backlog, states)) and trouble != backlog.trouble:
        draft.log("backlog.stuck", cause=trouble)
        draft.announce(about_backlog.NOT_STARTING.format(cause=trouble))
    backlog.trouble = trouble
    if _unwatched(draft):
        item.deadlines.setdefault("blockers", draft.now + READ_UNWATCHED)


def _trouble(draft: DecisionBuilder, backlog: Backlog, states: dict[str, BlockerState]) -> str:
    causes = {"cancelled": about_backlog.CANCELLED, "unknown": about_backlog.UNKNOWN}
    for ref, state in states.items():
        if state in causes:
            return causes[state].format(ticket=refs.short(ref))
    path = " → ".join(map(refs.short, [draft.item.ref, *cycle])) if (cycle := _cycle(draft, backlog)) else ""
    return path and about_backlog.CYCLE.format(path=path)


def start_anyway(draft: DecisionBuilder, order: UserCommand) -> bool:
    """`resume` lets a blocked item start. False if it is not blocked."""
    backlog = draft.item.run.backlog
    if not (backlog and backlog.waits_for) or draft.item.paused:
        return False
    tickets = ", ".join(map(refs.short, backlog.waits_for))
    backlog.waived += backlog.waits_for
    find_blockers(draft)
    draft.log("backlog.waived", by=order.by, detail=tickets)
    draft.decided(order.origin, "resumed", order.by, about_backlog.STARTS_ANYWAY.format(tickets=tickets))
    if order.argument.strip():
        draft.tell(order.argument, order.by, order.origin.url)
    return True


def wait(item: Item) -> tuple[WaitsFor, str, str] | None:
    backlog = item.run.backlog
    if not (backlog and backlog.waits_for):
        return None
    if backlog.trouble:
        return "person", backlog.trouble, "resume"
    if "unread" in (state for ref, state in backlog.blockers.items() if refs.can(ref).hosted):
        return "daemon", about_backlog.READING, ""
    return "place", about_backlog.BLOCKED.format(tickets=", ".join(map(refs.short, backlog.waits_for))), ""
