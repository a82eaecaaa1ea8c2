"""The one way that an item ends: stamp it, stop its agent, save its work, and only then remove anything."""

from msgspec import Struct

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import record, refs
from the_loop.core.model.events import Closed, DelegateDone, ParentEnded, Unmarked
from the_loop.core.model.item import Closing, Item
from the_loop.core.rules.agent import permissions
from the_loop.core.rules.lifecycle import states, status, transitions
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.rules.workspace import teardown
from the_loop.core.text import for_people
from the_loop.process.graph import CLEANUP
from the_loop.process.state import Ended, Outcome, Transition

CLOSES = ("issue-closed", "pr-merged", "pr-closed")


class Cause(Struct, frozen=True):
    reason: str
    source: str
    actor: str = ""
    cancelled: bool = False
    trusted: bool = False  # An authorised person brought it about, so the agent's pane may go too.
    moved_to: str = ""


START_FAILED = Cause("start-failed", "daemon")


def cancels(closed: Closed) -> bool:
    return not closed.merged if closed.kind == "pr" else closed.state_reason in ("not_planned", "duplicate")


def reason_for(closed: Closed) -> str:
    return "issue-closed" if closed.kind == "issue" else "pr-merged" if closed.merged else "pr-closed"


def end_by_close(draft: DecisionBuilder, closing: Closing) -> None:
    item, closed = draft.item, closing.event
    trusted = (
        closed.source == "daemon"
        or people.is_authorised(draft.settings, closed.actor, closed.ref)
        or _was_approved(item)
    )
    draft.log(
        "session.autoclosed",
        reason=reason_for(closed),
        merged=closed.merged or item.merged,
        waited_seconds=round(draft.now - closing.since, 3) if closing.held else 0,
        finished=bool(item.run.completed_at),
    )
    end(draft, Cause(reason_for(closed), closed.source, closed.actor, cancels(closed), trusted))


def _was_approved(item: Item) -> bool:
    """Our own merge closes the ticket in our name, on an authorised person's word."""
    return item.merged and any(approval.commits for approval in item.run.approvals)


def stop(draft: DecisionBuilder, order: UserCommand) -> None:
    draft.decided(order.origin, "stopped", order.by, for_people.STOPPED)
    if draft.item.closing:
        end_by_close(draft, draft.item.closing)
    else:
        end(draft, Cause("stopped", order.origin.surface, order.by, trusted=True))


def on_unmarked(draft: DecisionBuilder, unmarked: Unmarked) -> None:
    """Taking the label off undoes putting it on, until an agent has begun."""
    if draft.item.run.backlog and draft.item.run.backlog.marked:
        end(draft, Cause("unlabelled", refs.service_of(draft.item.ref), cancelled=True, trusted=True))


def end(draft: DecisionBuilder, cause: Cause) -> None:
    item = draft.item
    if said := states.answer_start(item):
        closed = for_people.CANNOT_START.format(problem=for_people.TICKET_CLOSED)
        draft.refuse(said.origin, "item-ended", closed if cause.reason in CLOSES else for_people.ENDED)
    if states.undo_start(item):
        return
    transitions.close_gate(draft, for_people.ITEM_ENDED)
    transitions.verdict(draft, False, for_people.ENDED, wake=False)
    transitions.close_halt(draft, for_people.ITEM_ENDED)
    permissions.withdraw_all(draft)
    if item.run.selecting:
        draft.chat(for_people.ITEM_ENDED, item.run.selecting.tag)
        transitions.close_checklist(draft, for_people.ENDED)
    ended = stamp(item, cause, draft.now)
    states.end(item, ended, draft.now)
    draft.log("item.ended", outcome=ended.outcome, reason=cause.reason, by=cause.actor, moved_to=cause.moved_to)
    item.deadlines, item.run.question = {}, ""
    item.run.critique = None if item.run.critique and item.run.critique.running else item.run.critique
    if cause.moved_to:
        draft.chat(for_people.TRANSFERRED.format(to=refs.short(cause.moved_to)))
    _release_relatives(draft)
    teardown.plan(draft, cause.trusted)
    status.show(draft)
    item.conversation.room, item.conversation.roster = None, []


def stamp(item: Item, cause: Cause, now: float) -> Ended:
    return Ended(
        state="merged" if cause.reason == "pr-merged" else "closed",
        kind="pr" if item.is_pull else "issue",
        reason=cause.reason,
        source=cause.source,
        actor=cause.actor,
        at=record.iso(now),
        outcome=_outcome(item, cause),
        terminal=record.terminal_of(item, now),
    )


def _outcome(item: Item, cause: Cause) -> Outcome:
    if item.run.completed_at:
        return "completed"
    if cause.cancelled:
        return "cancelled"
    return "closed-externally" if item.node else "unknown"


def _release_relatives(draft: DecisionBuilder) -> None:
    item, sent = draft.item, draft.decision.sent
    if item.run.parent:
        sent.append((item.run.parent, DelegateDone(item.ref, item.pulls[0].pull.head if item.pulls else "")))
    for linked in item.pulls:
        if linked.delegated == "working":
            linked.delegated = "done"
            sent.append((linked.pull.ref, ParentEnded()))


def cleanup(draft: DecisionBuilder, order: UserCommand) -> None:
    """Asked for by name, it removes even what the settings keep at a close."""
    item = draft.item
    if item.closing:
        end_by_close(draft, item.closing)
    if not item.ended:
        return draft.refuse(order.origin, "still-open", for_people.STILL_OPEN)
    steps = teardown.plan_cleanup(draft)
    draft.log("item.cleanup", by=order.by)
    if item.run.transitions and item.run.transitions[-1].node != CLEANUP:  # The archive keeps the node where it ended.
        item.run.transitions.append(Transition(CLEANUP, record.iso(draft.now), "passed", order.by))
        draft.log("phase.entered", node=CLEANUP, previous=item.node, how="passed", by=order.by, note="")
    draft.accept(order.origin, "cleaning-up", for_people.CLEANING_UP if steps else for_people.NOTHING_TO_CLEAN)


def converge(draft: DecisionBuilder) -> None:
    """A pull request may close, or open, after the item has ended."""
    if draft.item.ended:
        states.amend_archive(draft.item, pull_requests=record.pull_records(draft.item))
