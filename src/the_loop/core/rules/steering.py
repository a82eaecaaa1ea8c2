"""People take the wheel: pause, resume and force."""

from the_loop.core import briefs, words
from the_loop.core.events import Forced
from the_loop.core.rules import agent, budgets, landing, walk
from the_loop.core.rules.order import Order
from the_loop.core.turn import Turn
from the_loop.process.graph import CLEANUP, ESCALATED


def pause(turn: Turn, order: Order) -> None:
    """The agent finishes its turn; after that nothing is delivered, judged or merged."""
    turn.item.paused = turn.item.paused or words.PAUSED_BY.format(by=order.by)
    turn.log("item.paused", by=order.by)
    turn.decided(order.origin, "paused", order.by, words.PAUSED)


def resume(turn: Turn, order: Order) -> None:
    item, session = turn.item, turn.session
    if order.origin.kind == "button" and order.said.gate != (item.halt.version if item.halt else None):
        return turn.refuse(order.origin, "stale-button", words.STALE_RESUME)
    stuck = session.state == "blocked" or "backoff" in item.deadlines
    refused = item.landing is not None and item.landing.step in ("refused", "waiting")
    if not (item.paused or item.escalation or stuck or refused):
        if not (session.held and session.live):
            return turn.refuse(order.origin, "not-paused", words.NOT_PAUSED.format(standing=item.standing.reason))
        agent.stop(turn, "blocked")  # No hook has told of what keeps its mail out, and not everyone can attach.
    turn.log("item.resumed", by=order.by)
    turn.decided(order.origin, "resumed", order.by, words.RESUMED)
    if order.argument.strip():
        turn.tell(order.argument, order.by, order.origin.url)
    was_cut_short = session.errors > 0 or session.state == "blocked"
    may_rest = session.state == "idle" or not session.hooks
    _release(turn)
    if item.escalation:
        walk.send_to(turn, turn.graph.node(item.escalation.node), "resumed", order.by)
    elif item.node and not session.has_mail and (was_cut_short or (may_rest and agent.owes_work(turn))):
        turn.tell(briefs.CARRY_ON.format(brief=walk.brief(turn)))
    if item.completed_at:
        turn.set_deadline("close", 0)
    landing.look_again(turn)


def on_forced(turn: Turn, forced: Forced) -> None:
    """Forcing moves the pointer. It approves nothing, so it never leads to a merge."""
    item = turn.item
    nodes = [node.id for node in turn.graph.nodes if node.id not in (ESCALATED, CLEANUP)] if item.node else []
    if forced.actor.surface != "operator" or not forced.reason.strip() or forced.node not in nodes:
        return turn.refuse(forced.origin, "bad-argument", words.HOW_TO_FORCE.format(nodes=", ".join(nodes)))
    text = words.FORCED.format(previous=item.node, node=forced.node, reason=forced.reason.strip())
    turn.log("graph.forced", previous=item.node, node=forced.node, by=forced.actor.id, reason=forced.reason)
    turn.decided(forced.origin, "forced", forced.actor.id, text)
    _release(turn)
    item.completed_at, item.return_to, item.critique = 0, {}, None
    walk.send_to(turn, turn.graph.node(forced.node), "forced", forced.actor.id, forced.reason)


def _release(turn: Turn) -> None:
    item, session = turn.item, turn.session
    item.paused = session.trouble = ""
    walk.close_halt(turn, words.WENT_ON)
    session.crashes = session.errors = session.stalls = session.reminders = 0
    turn.clear_deadlines("backoff")
    budgets.forgive(turn)
    if session.state == "blocked":
        agent.stop(turn, "blocked")
