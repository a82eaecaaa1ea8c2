"""People take the wheel: pause, resume and force."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import AllPausedChanged, Forced
from the_loop.core.rules.agent import budgets, sessions, supervision
from the_loop.core.rules.lifecycle import backlog, states, transitions
from the_loop.core.rules.merge import approval, conflicts, holds, queue
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import about_backlog, about_merging, for_agents, for_people
from the_loop.process.graph import CLEANUP, ESCALATED


def pause(draft: DecisionBuilder, order: UserCommand) -> None:
    """The agent finishes its turn; after that nothing is delivered, judged or merged."""
    if draft.item.pause and draft.item.pause.kind == "all":  # This one is to outlast that.
        states.resume(draft.item)
    states.pause(draft.item, "person", for_people.PAUSED_BY.format(by=for_people.person(order.by)))
    holds.note_pause(draft, order.said)
    draft.log("item.paused", by=order.by, detail=order.argument)
    draft.decided(order.origin, "paused", order.by, for_people.PAUSED)


def resume(draft: DecisionBuilder, order: UserCommand) -> None:
    item, session = draft.item, draft.session
    is_pinned = order.origin.kind == "button" or order.said.gate is not None
    if is_pinned and (order.said.gate or 0) != (item.resume_prompt.version if item.resume_prompt else 0):
        return draft.refuse(order.origin, "stale-button", for_people.STALE_RESUME)
    if holds.precedes_pause(draft, order.said):
        return draft.refuse(order.origin, "stale-resume", about_merging.OLDER_THAN_PAUSE)
    if backlog.start_anyway(draft, order):
        return None
    item.run.spared_by_pause = draft.facts.all_paused() or ""
    stuck = session.state == "blocked" or "backoff" in item.deadlines or (session.errors > 0 and not session.live)
    linked = item.next_pull
    refused = linked is not None and item.approved is not None and item.approved.setback is not None
    in_line = linked is not None and conflicts.waits_for_turn(linked)
    if not (item.paused or item.run.escalation or stuck or refused or in_line):
        if not (session.held and session.live):
            return draft.refuse(order.origin, "not-paused", for_people.NOT_PAUSED.format(standing=item.status.reason))
        sessions.stop(draft, "blocked")  # No hook has told of what keeps its mail out, and not everyone can attach.
    draft.log("item.resumed", by=order.by)
    draft.decided(order.origin, "resumed", order.by, for_people.RESUMED)
    if order.argument.strip():
        draft.tell(order.argument, order.by, order.origin.url)
    was_paused = bool(item.paused)
    was_cut_short = session.errors > 0 or session.state == "blocked"
    may_rest = session.state == "idle" or not session.hooks
    _release(draft)
    if item.run.escalation:
        transitions.send_to(draft, draft.graph.node(item.run.escalation.node), "resumed", order.by)
    elif item.node and not session.has_unread and (was_cut_short or (may_rest and sessions.owes_work(draft))):
        draft.tell(for_agents.CARRY_ON.format(brief=transitions.brief(draft)))
    if item.run.completed_at:
        draft.set_deadline("close", 0)
    if linked and refused:
        queue.forget_failures(draft, linked)
    if linked and in_line and not was_paused:
        conflicts.report(draft, linked)
    approval.look_again(draft)


def on_all_paused_changed(draft: DecisionBuilder, changed: AllPausedChanged) -> None:
    """`follow_pause_of_all` does the rest."""


def follow_pause_of_all(draft: DecisionBuilder) -> None:
    """It stops agents at once, and holds what starts meanwhile. Its end lifts no other pause."""
    item, pause = draft.item, draft.facts.all_paused()
    if pause and not (item.pause or item.ended or item.run.spared_by_pause == pause):
        states.pause(item, "all", about_backlog.ALL_PAUSED)
        draft.log("item.paused", cause=about_backlog.ALL_PAUSED)
        sessions.stop(draft, "paused")
    elif item.pause and item.pause.kind == "all" and not pause:
        states.resume(item)
        draft.log("item.resumed", by="operator")
        approval.look_again(draft)


def on_forced(draft: DecisionBuilder, forced: Forced) -> None:
    """Forcing moves the pointer. It approves nothing, so it never leads to a merge."""
    item = draft.item
    nodes = [node.id for node in draft.graph.nodes if node.id not in (ESCALATED, CLEANUP)] if item.node else []
    if forced.actor.surface != "operator" or not forced.reason.strip() or forced.node not in nodes:
        return draft.refuse(forced.origin, "bad-argument", for_people.HOW_TO_FORCE.format(nodes=", ".join(nodes)))
    text = for_people.FORCED.format(previous=item.node, node=forced.node, reason=forced.reason.strip())
    draft.log("graph.forced", previous=item.node, node=forced.node, by=forced.actor.id, reason=forced.reason)
    draft.decided(forced.origin, "forced", forced.actor.id, text)
    _release(draft)
    item.run.completed_at, item.run.return_to, item.run.critique = 0, {}, None
    transitions.send_to(draft, draft.graph.node(forced.node), "forced", forced.actor.id, forced.reason)


def _release(draft: DecisionBuilder) -> None:
    states.resume(draft.item)
    transitions.close_halt(draft, for_people.WENT_ON)
    supervision.forgive(draft)
    budgets.forgive(draft)
