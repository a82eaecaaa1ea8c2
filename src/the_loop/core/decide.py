"""The one way in to the rules: an event changes the item, and then the item is brought to rest."""

from collections.abc import Callable
from typing import Any

import msgspec

from the_loop.core import events as e
from the_loop.core.decision import Decision, Facts
from the_loop.core.item import Item
from the_loop.core.rules import (
    agent,
    budgets,
    claims,
    closing,
    conversation,
    critics,
    delegates,
    ending,
    failures,
    landing,
    moves,
    permissions,
    pulls,
    rooms,
    selection,
    start,
    status,
    steering,
    supervision,
    upkeep,
    verbs,
)
from the_loop.core.turn import Reply, Turn

Rule = Callable[[Turn, Any], None]

# These hold for an item that has ended, too.
ALWAYS: dict[type[e.Event], Rule] = {
    e.Said: conversation.on_said,
    e.Ignored: conversation.on_ignored,
    e.Closed: closing.on_closed,
    e.Reopened: closing.on_reopened,
    e.Delegated: delegates.on_delegated,
    e.AgentStarted: agent.on_started,
    e.AgentStopped: agent.on_stopped,
    e.Probed: supervision.on_probed,
    e.Retired: ending.on_retired,
    e.EffectFailed: failures.on_effect_failed,
    e.Assigned: moves.on_assigned,
    e.WorkerSeen: moves.on_worker_seen,
    e.Moved: moves.on_moved,
    e.Evicted: moves.on_evicted,
    e.PullOpened: pulls.on_opened,
    e.MergeAnswered: landing.on_merge_answered,
    e.Remark: verbs.on_remark,
    e.ShowTicket: verbs.on_show_ticket,
    e.CloseOwnTicket: verbs.on_close_ticket,
}
WHILE_OPEN: dict[type[e.Event], Rule] = {
    e.TicketRead: start.on_ticket_read,
    e.GraphsRead: start.on_graphs_read,
    e.TicketEdited: conversation.on_ticket_edited,
    e.TicketGone: closing.on_ticket_gone,
    e.Ticked: selection.on_ticked,
    e.ChecklistRead: selection.on_checklist_read,
    e.ReposRead: selection.on_repos_read,
    e.RoomJoined: rooms.on_room_joined,
    e.Forced: steering.on_forced,
    e.PlaceOffered: agent.on_place_offered,
    e.PlaceNeeded: agent.on_place_needed,
    e.Prepared: agent.on_prepared,
    e.Checkpointed: moves.on_checkpointed,
    e.Delivered: agent.on_delivered,
    e.Signal: supervision.on_signal,
    e.PermissionAsked: permissions.on_asked,
    e.Claim: claims.on_claim,
    e.Inspected: claims.on_inspected,
    e.Published: claims.on_published,
    e.CriticReported: critics.on_reported,
    e.Posted: conversation.on_posted,
    e.Question: verbs.on_question,
    e.Brief: verbs.on_brief,
    e.CreatePull: pulls.on_push_asked,
    e.PushPull: pulls.on_push_asked,
    e.Pushed: pulls.on_pushed,
    e.PullProposed: pulls.on_proposed,
    e.PullTouched: upkeep.on_touched,
    e.PullSeen: upkeep.on_seen,
    e.ClosesEarly: upkeep.on_closes_early,
    e.BranchUpdated: landing.on_branch_updated,
    e.DelegateDone: delegates.on_done,
    e.ParentEnded: delegates.on_parent_ended,
}
DEADLINES: dict[str, Callable[[Turn], None]] = {
    "start": supervision.on_start_overdue,
    "receipt": supervision.on_receipt_overdue,
    "remind": supervision.on_reminder_due,
    "watch": agent.probe,
    "backoff": supervision.on_backoff_over,
    "park": agent.park,
    "checkpoint": moves.on_checkpoint_due,
    "checks": landing.look_again,
    "by-hand": landing.look_for_merge,
    "close": verbs.close_ticket,
    "confirm": closing.on_confirmation_overdue,
    "finish": closing.on_grace_over,
    "status": status.show,
}
# Each looks at the item as it now is and starts what is missing, so no rule above has to remember to.
AT_REST = (
    landing.converge,
    closing.converge,
    ending.converge,
    budgets.converge,
    moves.before_the_agent,
    critics.converge,
    claims.converge,
    agent.converge,
    landing.merge_when_awake,
    moves.converge,
    status.converge,
)

_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Item).decode


def decide(item: Item | None, event: e.Event, facts: Facts) -> Decision:
    """Pure: the item that is passed in stays as it was."""
    if item is None:
        item = start.new_item(event, facts)
        if item is None:
            reply = Reply(facts)
            conversation.without_item(reply, event)
            return reply.decision
    turn = Turn(facts, _unpack(_pack(item)))
    if isinstance(event, e.RuleFailed):
        failures.on_rule_failed(turn, event)
        return turn.decision
    _dispatch(turn, event)
    for converge in AT_REST:
        converge(turn)
    if not turn.decision.reason:
        turn.because("noted")
    return turn.decision


def _dispatch(turn: Turn, event: e.Event) -> None:
    if moves.turns_away(turn, event):
        return
    if isinstance(event, e.DeadlinePassed):
        # A deadline with no rule of its own only held something back.
        if turn.item.deadlines.pop(event.name, None) is not None and event.name in DEADLINES:
            DEADLINES[event.name](turn)
    elif rule := ALWAYS.get(type(event)):
        rule(turn, event)
    elif turn.item.ended:
        conversation.after_the_end(turn, event)
    elif isinstance(event, e.Verb) and not turn.item.node:
        verbs.too_early(turn, event)
    else:
        WHILE_OPEN[type(event)](turn, event)
