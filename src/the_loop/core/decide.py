"""The one way in to the rules: an event changes the item, and then the item is brought to rest."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import msgspec

from the_loop.core.builder import DecisionBuilder, Responder
from the_loop.core.decision import Decision, Facts
from the_loop.core.model import events as e
from the_loop.core.model.item import Item
from the_loop.core.rules import conversation, no_open_item, rooms, ticket_edits
from the_loop.core.rules.agent import budgets, limits, network, permissions, sessions, supervision, verbs
from the_loop.core.rules.background import files, other_tickets, ticket_files
from the_loop.core.rules.lifecycle import (
    backlog,
    closing,
    ending,
    failures,
    selection,
    start,
    status,
    steering,
    stopwatch,
)
from the_loop.core.rules.merge import delegates, holds, merging, pull_updates, pulls, queue, reruns, wording
from the_loop.core.rules.review import claims, critics, proof, threads
from the_loop.core.rules.workspace import checkouts, discarding, fleet, remotes, teardown

Rule = Callable[[DecisionBuilder, Any], None]

# These hold for an item that has ended, too.
ALWAYS: dict[type[e.Event], Rule] = {
    e.CommentReceived: conversation.on_said,
    e.Ignored: conversation.on_ignored,
    e.Closed: closing.on_closed,
    e.Reopened: closing.on_reopened,
    e.Delegated: delegates.on_delegated,
    e.AgentStarted: sessions.on_started,
    e.AgentStopped: teardown.on_stopped,
    e.Probed: supervision.on_probed,
    e.Retired: teardown.on_retired,
    e.Discarded: discarding.on_discarded,
    e.EffectFailed: failures.on_effect_failed,
    e.EffectStalled: remotes.on_stalled,
    e.CheckoutsMoved: remotes.on_checkouts_moved,
    e.BaseRenamed: remotes.on_base_renamed,
    e.Assigned: fleet.on_assigned,
    e.WorkerSeen: fleet.on_worker_seen,
    e.Moved: fleet.on_moved,
    e.Evicted: fleet.on_evicted,
    e.PullOpened: pulls.on_opened,
    e.Reworded: wording.on_reworded,
    e.ThreadResolved: threads.on_resolved,
    e.RerunRequested: reruns.on_requested,
    e.MergeAnswered: merging.on_merge_answered,
    e.BranchUpdated: merging.on_branch_updated,
    e.CombinedTested: queue.on_tested,
    e.Remark: verbs.on_remark,
    e.ShowTicket: other_tickets.on_show_ticket,
    e.OtherTicketRead: other_tickets.on_read,
    e.FilesFetched: files.on_fetched,
    e.CloseOwnTicket: verbs.on_close_ticket,
}
WHILE_OPEN: dict[type[e.Event], Rule] = {
    e.TicketRead: start.on_ticket_read,
    e.GraphsRead: start.on_graphs_read,
    e.TicketEdited: ticket_edits.on_edited,
    e.FileAttached: ticket_files.on_attached,
    e.Unmarked: ending.on_unmarked,
    e.TicketRanked: backlog.on_ranked,
    e.BlockerSeen: backlog.on_seen,
    e.BlockerChanged: backlog.on_blocker_changed,
    e.AllPausedChanged: steering.on_all_paused_changed,
    e.TicketGone: closing.on_ticket_gone,
    e.Ticked: selection.on_ticked,
    e.ChecklistRead: selection.on_checklist_read,
    e.ReposRead: lambda draft, read: (selection if draft.item.run.selecting else queue).on_repos_read(draft, read),
    e.RoomJoined: rooms.on_room_joined,
    e.Forced: steering.on_forced,
    e.SlotOffered: sessions.on_slot_offered,
    e.SlotNeeded: sessions.on_slot_needed,
    e.Prepared: checkouts.on_prepared,
    e.Checkpointed: fleet.on_checkpointed,
    e.Delivered: sessions.on_delivered,
    e.Signal: supervision.on_signal,
    e.CeilingReached: limits.on_command_at_ceiling,
    e.PermissionAsked: permissions.on_asked,
    e.HostsRefused: network.on_hosts_refused,
    e.Claim: claims.on_claim,
    e.Inspected: claims.on_inspected,
    e.Published: claims.on_published,
    e.ScopeRead: proof.on_scope_read,
    e.TestsCompared: proof.on_compared,
    e.CriticReported: critics.on_reported,
    e.Posted: conversation.on_posted,
    e.Question: verbs.on_question,
    e.Brief: verbs.on_brief,
    e.CreatePull: pulls.on_push_asked,
    e.PushPull: pulls.on_push_asked,
    e.EditPull: wording.on_edit_asked,
    e.ResolveThread: threads.on_resolve_asked,
    e.RerunChecks: reruns.on_asked,
    e.Pushed: pulls.on_pushed,
    e.PullProposed: pulls.on_proposed,
    e.PullTouched: pull_updates.on_touched,
    e.PullSeen: pull_updates.on_seen,
    e.ReviewRead: conversation.on_review_read,
    e.AccessRead: holds.on_access_read,
    e.QueueChanged: queue.on_changed,
    e.Combined: queue.on_combined,
    e.ClosesEarly: pull_updates.on_closes_early,
    e.DelegateDone: delegates.on_done,
    e.ParentEnded: delegates.on_parent_ended,
}
DEADLINES: dict[str, Callable[[DecisionBuilder], None]] = {
    "start": supervision.on_start_overdue,
    "receipt": supervision.on_receipt_overdue,
    "remind": supervision.on_reminder_due,
    "watch": sessions.probe,
    "backoff": supervision.on_backoff_over,
    "park": sessions.park,
    "checkpoint": fleet.on_checkpoint_due,
    "blockers": backlog.read_unwatched,
    "checks": merging.read_again,
    "rerun": reruns.read_again,
    "by-hand": merging.look_for_merge,
    "close": verbs.close_ticket,
    "confirm": closing.on_confirmation_overdue,
    "finish": closing.on_grace_over,
    "status": status.show,
    files.WAITING: files.on_overdue,
}
# Each looks at the item as it now is and starts what is missing, so no rule above has to remember to.
# They run in stages, and each stage reads only what those before it have settled.
AT_REST = (
    # Where the item is: the last merge moves it on, a close ends it, and a ceiling pauses it.
    (merging.settle, closing.converge, steering.follow_pause_of_all, budgets.converge, limits.converge),
    # Where its checkouts are: they are torn down after an ending, and then leave their worker.
    (ending.converge, teardown.converge, files.converge, fleet.release_worker),
    # What the daemon does there. The merge goes first, since it may take down a request that is then made anew.
    (backlog.converge, merging.converge, critics.converge, claims.converge, proof.converge),
    # What the agent does, with all the messages that the stages above have queued.
    (sessions.converge,),
    # What is kept and shown of the result.
    (fleet.plan_checkpoint, status.converge),
)

_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Item).decode


def decide(item: Item | None, event: e.Event, facts: Facts) -> Decision:
    """Pure: the item that is passed in stays as it was."""
    if item is None:
        item = start.new_item(event, facts)
        if item is None:
            responder = Responder(facts)
            no_open_item.without_item(responder, event)
            return responder.decision
    draft = DecisionBuilder(facts, _unpack(_pack(item)))
    if isinstance(event, e.RuleFailed):
        failures.on_rule_failed(draft, event)
        stopwatch.converge(draft, item)
        return draft.decision
    _dispatch(draft, event)
    for converge in chain.from_iterable(AT_REST):
        converge(draft)
    backlog.tell_those_it_blocks(draft, item)
    stopwatch.converge(draft, item)
    if not draft.decision.reason:
        draft.because("noted")
    return draft.decision


def _dispatch(draft: DecisionBuilder, event: e.Event) -> None:
    if fleet.turns_away(draft, event):
        return
    if isinstance(event, e.DeadlinePassed):
        # A deadline with no rule of its own only held something back.
        if draft.item.deadlines.pop(event.name, None) is not None and event.name in DEADLINES:
            DEADLINES[event.name](draft)
    elif rule := ALWAYS.get(type(event)):
        rule(draft, event)
    elif draft.item.ended:
        no_open_item.after_the_end(draft, event)
    elif isinstance(event, e.Verb) and not draft.item.node:
        verbs.too_early(draft, event)
    else:
        WHILE_OPEN[type(event)](draft, event)
