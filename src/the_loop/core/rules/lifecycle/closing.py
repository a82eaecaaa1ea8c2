"""A close ends only the object that closed, and an agent at its endgame may finish first."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import record, refs
from the_loop.core.model.effects import ConfirmState
from the_loop.core.model.events import Closed, Reopened, TicketGone
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.values import Actor
from the_loop.core.rules.lifecycle import ending, states, transitions
from the_loop.core.rules.merge import holds, merging, snapshot
from the_loop.core.text import for_people
from the_loop.process.graph import CLEANUP, COMPLETE
from the_loop.process.state import Approval

CONFIRM_PATIENCE = 120


def on_closed(draft: DecisionBuilder, closed: Closed) -> None:
    item = draft.item
    if closed.ref.lower() == item.ref.lower():
        _ticket_closed(draft, closed)
    elif linked := item.linked(closed.ref):
        _pull_closed(draft, linked, closed)
    else:
        draft.because("not-ours")


def _ticket_closed(draft: DecisionBuilder, closed: Closed) -> None:
    item = draft.item
    if not _is_news(draft, closed, item.ticket_state.reopened_at):
        return None
    item.ticket_state.is_closed, item.ticket_state.closed_at = True, max(closed.at, item.ticket_state.closed_at)
    if item.closing or item.ended:
        return draft.because("already-closed")
    if own := item.linked(item.ref):
        own.pull = replace(own.pull, state="merged" if closed.merged else "closed")
    if closed.actor:  # Anyone may reopen their own ticket, and that must not set a merge going again.
        holds.note_now(draft, Actor(refs.service_of(item.ref), closed.actor))
    # The close may be a merge's, ahead of the news of that merge.
    maybe_merged = not ending.cancels(closed) and draft.can.hosted
    asking = [linked.pull.ref for linked in item.open_pulls] if maybe_merged else []
    states.close(item, closed, draft.now, asking)
    draft.because("closed")
    if item.starting and draft.can.hosted and not closed.confirmed:
        draft.do(ConfirmState(item.ref))  # It gets no label, so no poll would show a reopening that was missed.
    if asking:
        draft.do(*map(ConfirmState, asking))
        draft.set_deadline("confirm", CONFIRM_PATIENCE)


def _is_news(draft: DecisionBuilder, event: Closed | Reopened, opposite_at: float) -> bool:
    """Closes and reopenings arrive in any order. Their times settle it, and the tracker does if they tie."""
    if event.confirmed or event.at > opposite_at:
        return True
    if event.at == opposite_at:
        draft.do(ConfirmState(event.ref))
    draft.because("late-copy")
    return False


def _pull_closed(draft: DecisionBuilder, linked: LinkedPull, closed: Closed) -> None:
    item, state = draft.item, "merged" if closed.merged else "closed"
    if linked.pull.state in (state, "merged") or not (closed.merged or _is_news(draft, closed, linked.reopened_at)):
        return draft.because("already-closed")
    linked.closed_at = closed.at
    if item.ended:
        linked.pull = replace(linked.pull, state=state)
        return None
    draft.because("kept-open")
    if not closed.merged:
        linked.pull = replace(linked.pull, state="closed")
        draft.log("session.kept_open", closed=closed.ref, reason="pr-closed")
        merging.on_pull_settled(draft, linked)
    else:
        by_us = item.merge.request is not None and item.merge.request.pull == linked.pull.ref
        linked.pull = replace(linked.pull, head=closed.head or linked.pull.head)
        merging.note_merged(draft, linked, by_us)
        _take_merge_as_approval(draft, closed)


def _take_merge_as_approval(draft: DecisionBuilder, closed: Closed) -> None:
    """An authorised person who merges at the last gate has approved that commit, and no other."""
    item = draft.item
    if (
        snapshot.at_last_gate(draft)
        and not item.approved
        and people.is_authorised(draft.settings, closed.actor, closed.ref)
    ):
        commits = {closed.ref: closed.head}
        item.run.approvals.append(Approval(item.node, closed.actor, record.iso(draft.now), commits=commits))
        draft.log("gate.approved", node=item.node, by=closed.actor, commits=commits, by_merging=True)
        if not item.open_pulls:
            transitions.close_gate(draft, for_people.MERGED_BY.format(name=closed.actor))
            transitions.send_to(draft, draft.graph.node(COMPLETE), "approved", closed.actor)


def converge(draft: DecisionBuilder) -> None:
    item, closing = draft.item, draft.item.closing
    if closing is None or any(linked.pull.ref in closing.asking for linked in item.open_pulls):
        return
    grace = draft.settings.routing.tmux.finish_grace_seconds
    cannot_finish = item.paused and not draft.session.running  # Nothing starts a paused item's agent.
    if item.node != COMPLETE or item.run.completed_at or cannot_finish or not (grace or closing.held):
        _end(draft)
    elif not closing.held:
        states.hold_close(item, draft.now)
        draft.clear_deadlines("confirm")
        draft.set_deadline("finish", grace)
        draft.log("session.closing", reason=ending.reason_for(closing.event), node=item.node, grace_seconds=grace)


def on_confirmation_overdue(draft: DecisionBuilder) -> None:
    states.stop_asking(draft.item)


def on_grace_over(draft: DecisionBuilder) -> None:
    """A merge waits for no slot, so its agent's time for a summary starts once it has one."""
    if draft.item.closing and draft.item.merged and draft.session.state == "queued":
        draft.set_deadline("finish", draft.settings.routing.tmux.finish_grace_seconds)
    else:
        _end(draft)


def _end(draft: DecisionBuilder) -> None:
    if draft.item.closing:
        ending.end_by_close(draft, draft.item.closing)


def on_reopened(draft: DecisionBuilder, reopened: Reopened) -> None:
    item = draft.item
    if reopened.ref.lower() != item.ref.lower():
        return _pull_is_open(draft, reopened)
    was_closed = item.ticket_state.is_closed
    if not _is_news(draft, reopened, item.ticket_state.closed_at):
        return None
    item.ticket_state.is_closed, item.ticket_state.reopened_at = False, max(reopened.at, item.ticket_state.reopened_at)
    if own := item.linked(item.ref):
        own.pull = replace(own.pull, state="open")
    draft.because("reopened")
    if item.starting and item.starting.previous and item.starting.previous[1].record.reason in ending.CLOSES:
        states.forget_previous_run(item)  # Should the new run fail to start, that close must not come back.
    if item.closing:
        states.reopen(item)
        draft.clear_deadlines("finish", "confirm")
        draft.log("session.closing_cancelled", by=reopened.actor)
    elif was_closed and item.ended and item.ended.reason in ending.CLOSES and not item.run.parent:
        if item.ended.terminal:
            _revive(draft, item.ended.terminal.node, reopened.actor)
        else:  # The close overtook the start, so there is nothing to go on with.
            states.amend(item, ending.stamp(item, ending.START_FAILED, draft.now))


def _revive(draft: DecisionBuilder, node: str, by: str) -> None:
    """Anyone may reopen their own ticket, so the work goes on only when an authorised person says so."""
    item = draft.item
    states.reopen(item)
    states.pause(item, "reopened", for_people.REOPENED)
    item.run.node = node
    draft.log("item.reopened", by=by)
    if node in (COMPLETE, CLEANUP):
        item.run.completed_at, item.run.summarised, item.run.summary, item.run.approvals = 0, False, "", []
        item.run.criticised = {}
        item.run.closing_words = ""
        item.run.pulls = item.open_pulls
        transitions.send_to(draft, draft.on_path(draft.graph.nodes[0].id), "resumed", by)
    elif draft.kind == "selection":
        transitions.offer_phases(draft)
    draft.announce(for_people.HOW_TO_GO_ON)


def _pull_is_open(draft: DecisionBuilder, reopened: Reopened) -> None:
    item, linked = draft.item, draft.item.linked(reopened.ref)
    if reopened.confirmed:
        states.stop_asking(item, reopened.ref)
    if linked is None or linked.pull.state == "merged" or not _is_news(draft, reopened, linked.closed_at):
        return
    linked.reopened_at = max(linked.reopened_at, reopened.at)
    if linked.pull.state == "closed":
        linked.pull = replace(linked.pull, state="open")
        draft.log("pr.reopened", pull_request=reopened.ref)
        if item.gate and draft.node.approves_commits:
            transitions.close_gate(draft, for_people.GATE_REPLACED)


def on_ticket_gone(draft: DecisionBuilder, gone: TicketGone) -> None:
    reason = "issue-transferred" if gone.moved_to else "issue-deleted"
    ending.end(draft, ending.Cause(reason, refs.service_of(draft.item.ref), moved_to=gone.moved_to))
