"""A close ends only the object that closed, and an agent at its endgame may finish first."""

from msgspec.structs import replace

from the_loop.core import people, record, words
from the_loop.core.effects import ConfirmState
from the_loop.core.events import Closed, Reopened, TicketGone
from the_loop.core.item import Closing, LinkedPull
from the_loop.core.rules import ending, landing, walk
from the_loop.core.turn import Turn
from the_loop.process.graph import CLEANUP, COMPLETE
from the_loop.process.state import Approval

CONFIRM_PATIENCE = 120


def on_closed(turn: Turn, closed: Closed) -> None:
    item = turn.item
    if closed.ref.lower() == item.ref.lower():
        _ticket_closed(turn, closed)
    elif linked := item.linked(closed.ref):
        _pull_closed(turn, linked, closed)
    else:
        turn.because("not-ours")


def _ticket_closed(turn: Turn, closed: Closed) -> None:
    item = turn.item
    if not _is_news(turn, closed, item.reopened_at):
        return None
    item.is_closed, item.closed_at = True, max(closed.at, item.closed_at)
    if item.closing or item.ended:
        return turn.because("already-closed")
    if own := item.linked(item.ref):
        own.pull = replace(own.pull, state="merged" if closed.merged else "closed")
    # The close may be a merge's, ahead of the news of that merge.
    maybe_merged = not ending.cancels(closed) and not turn.local
    asking = [linked.pull.ref for linked in item.open_pulls] if maybe_merged else []
    item.closing = Closing(closed, turn.now, asking)
    turn.because("closed")
    if item.starting and not (closed.confirmed or turn.local):
        turn.do(ConfirmState(item.ref))  # It gets no label, so no poll would show a reopening that was missed.
    if asking:
        turn.do(*map(ConfirmState, asking))
        turn.set_deadline("confirm", CONFIRM_PATIENCE)


def _is_news(turn: Turn, event: Closed | Reopened, opposite_at: float) -> bool:
    """Closes and reopenings arrive in any order. Their times settle it, and the tracker does if they tie."""
    if event.confirmed or event.at > opposite_at:
        return True
    if event.at == opposite_at:
        turn.do(ConfirmState(event.ref))
    turn.because("late-copy")
    return False


def _pull_closed(turn: Turn, linked: LinkedPull, closed: Closed) -> None:
    item, state = turn.item, "merged" if closed.merged else "closed"
    if linked.pull.state in (state, "merged") or not (closed.merged or _is_news(turn, closed, linked.reopened_at)):
        return turn.because("already-closed")
    linked.closed_at = closed.at
    if item.ended:
        linked.pull = replace(linked.pull, state=state)
        return None
    turn.because("kept-open")
    if not (closed.merged and item.open_pulls[:1] == [linked]):
        walk.hold_merge(turn)  # Which pull request is next, or last, has changed.
    if not closed.merged:
        linked.pull = replace(linked.pull, state="closed")
        turn.log("session.kept_open", closed=closed.ref, reason="pr-closed")
        landing.go_on(turn)
    else:
        by_us = item.landing is not None and item.landing.step in ("merging", "enqueued")
        linked.pull = replace(linked.pull, head=closed.head or linked.pull.head)
        landing.note_merged(turn, linked, by_us)
        _take_merge_as_approval(turn, closed)


def _take_merge_as_approval(turn: Turn, closed: Closed) -> None:
    """An authorised person who merges at the last gate has approved that commit, and no other."""
    item = turn.item
    if landing.at_last_gate(turn) and not item.landing and people.is_authorised(turn.settings, closed.actor):
        commits = {closed.ref: closed.head}
        item.approvals.append(Approval(item.node, closed.actor, record.iso(turn.now), commits=commits))
        turn.log("gate.approved", node=item.node, by=closed.actor, commits=commits, by_merging=True)
        if not item.open_pulls:
            walk.close_gate(turn, words.MERGED_BY.format(name=closed.actor))
            walk.send_to(turn, turn.graph.node(COMPLETE), "approved", closed.actor)


def converge(turn: Turn) -> None:
    item, closing = turn.item, turn.item.closing
    if closing is None or any(linked.pull.ref in closing.asking for linked in item.open_pulls):
        return
    grace = turn.settings.routing.tmux.finish_grace_seconds
    cannot_finish = item.paused and not turn.session.running  # Nothing starts a paused item's agent.
    if item.node != COMPLETE or item.completed_at or cannot_finish or not (grace or closing.held):
        on_grace_over(turn)
    elif not closing.held:
        closing.held, closing.since = True, turn.now
        turn.clear_deadlines("confirm")
        turn.set_deadline("finish", grace)
        turn.log("session.closing", reason=ending.reason_for(closing.event), node=item.node, grace_seconds=grace)


def on_confirmation_overdue(turn: Turn) -> None:
    if turn.item.closing:
        turn.item.closing.asking = []


def on_grace_over(turn: Turn) -> None:
    if turn.item.closing:
        ending.end_by_close(turn, turn.item.closing)


def on_reopened(turn: Turn, reopened: Reopened) -> None:
    item = turn.item
    if reopened.ref.lower() != item.ref.lower():
        return _pull_is_open(turn, reopened)
    was_closed = item.is_closed
    if not _is_news(turn, reopened, item.closed_at):
        return None
    item.is_closed, item.reopened_at = False, max(reopened.at, item.reopened_at)
    if own := item.linked(item.ref):
        own.pull = replace(own.pull, state="open")
    turn.because("reopened")
    if item.before and item.before.ended and item.before.ended.reason in ending.CLOSES:
        item.before = None  # Should the new run fail to start, that close must not come back.
    if item.closing:
        item.closing = None
        turn.clear_deadlines("finish", "confirm")
        turn.log("session.closing_cancelled", by=reopened.actor)
    elif was_closed and item.ended and item.ended.reason in ending.CLOSES and not item.parent:
        if item.ended.terminal:
            _revive(turn, item.ended.terminal.node, reopened.actor)
        else:  # The close overtook the start, so there is nothing to go on with.
            item.ended = ending.stamp(item, ending.START_FAILED, turn.now)


def _revive(turn: Turn, node: str, by: str) -> None:
    """Anyone may reopen their own ticket, so the work goes on only when an authorised person says so."""
    item = turn.item
    item.ended, item.paused, item.node = None, words.REOPENED, node
    turn.log("item.reopened", by=by)
    if node in (COMPLETE, CLEANUP):
        item.completed_at, item.summarised, item.summary, item.approvals = 0, False, "", []
        item.pulls = item.open_pulls
        walk.send_to(turn, turn.on_path(turn.graph.nodes[0].id), "resumed", by)
    elif turn.kind == "selection":
        walk.offer_phases(turn)
    turn.announce(words.HOW_TO_GO_ON)


def _pull_is_open(turn: Turn, reopened: Reopened) -> None:
    item, linked = turn.item, turn.item.linked(reopened.ref)
    if item.closing and reopened.confirmed and reopened.ref in item.closing.asking:
        item.closing.asking.remove(reopened.ref)
    if linked is None or linked.pull.state == "merged" or not _is_news(turn, reopened, linked.closed_at):
        return
    linked.reopened_at = max(linked.reopened_at, reopened.at)
    if linked.pull.state == "closed":
        linked.pull = replace(linked.pull, state="open")
        turn.log("pr.reopened", pull_request=reopened.ref)
        if item.gate and turn.node.approves_commits:
            walk.close_gate(turn, words.GATE_REPLACED)


def on_ticket_gone(turn: Turn, gone: TicketGone) -> None:
    reason = "issue-transferred" if gone.moved_to else "issue-deleted"
    ending.end(turn, ending.Cause(reason, "github", moved_to=gone.moved_to))
