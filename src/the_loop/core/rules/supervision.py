"""Agents that stop, stall, crash or meet errors. Each is told apart, retried a few times, then handed to a person."""

from the_loop.core import briefs, words
from the_loop.core.events import Probed, Signal
from the_loop.core.quoting import fenced
from the_loop.core.rules import agent, budgets, permissions, walk
from the_loop.core.turn import Turn

MOST_REMINDERS, MOST_STALLS, MOST_RESENDS = 3, 2, 2
STALL_SECONDS = 20 * 60
HEALTHY_SECONDS = 300  # An agent that lived this long was not in a crash loop.
CRASH_BACKOFF = (0, 2, 15, 60)
ERROR_BACKOFF = {
    "api-error": (15, 60, 180, 600),
    "rate-limited": (60, 300, 900, 1800, 3600, 3600, 3600, 3600, 3600),  # Outlasts a five-hour usage window.
}


def on_signal(turn: Turn, signal: Signal) -> None:
    item, session = turn.item, turn.session
    # A receipt is true whichever process gave it.
    agent.confirm(turn, signal.receipt)
    if not agent.is_current(turn, signal.generation):
        return turn.because("overtaken")
    agent.remember_conversation(turn, signal.conversation)
    if signal.kind == "exited":
        return agent.probe(turn)
    if signal.kind == "blocked":
        return None if item.prompts else _blocked(turn, words.AT_A_DIALOG, signal.detail)
    if signal.kind == "ready" and session.state not in ("starting", "blocked"):
        return turn.because("nothing-new")
    turn.clear_deadlines("start")
    session.held = ""
    agent.become(turn, "busy" if signal.kind == "busy" else "idle")
    if signal.kind == "idle":
        session.crashes = session.errors = session.stalls = 0
        session.trouble = ""
        item.spending.turns_alone += 1
        permissions.withdraw(turn)
        agent.probe(turn)
    elif signal.kind in ERROR_BACKOFF and "backoff" not in item.deadlines:
        _back_off(turn, signal)


def _blocked(turn: Turn, cause: str, detail: str = "") -> None:
    if turn.session.state != "blocked":
        agent.become(turn, "blocked")
        turn.session.held = cause
        turn.log("session.blocked", cause=cause, detail=detail)
        turn.announce(words.blocked(turn.item, cause, detail))


def _back_off(turn: Turn, signal: Signal) -> None:
    session, waits = turn.session, ERROR_BACKOFF[signal.kind]
    session.trouble = words.RATE_LIMITED if signal.kind == "rate-limited" else words.API_ERROR
    turn.log(f"session.{signal.kind.replace('-', '_')}", detail=signal.detail, tries=session.errors)
    if session.errors >= len(waits):
        return walk.escalate(turn, session.trouble, fenced(signal.detail))
    turn.set_deadline("backoff", waits[session.errors])
    session.errors += 1


def on_backoff_over(turn: Turn) -> None:
    if turn.session.errors and not turn.session.has_mail:
        turn.tell(briefs.AFTER_ERROR)


def on_probed(turn: Turn, probed: Probed) -> None:
    """Unknown permits nothing."""
    item, session = turn.item, turn.session
    if probed.usage:
        budgets.spend(turn, probed.usage.beyond(item.spending.agent))
        item.spending.agent = probed.usage
    if item.ended:
        return
    for signal in probed.missed:
        on_signal(turn, signal)
    if not (agent.is_current(turn, probed.generation) and session.launched):
        return
    if probed.checkout_lost and item.workspace == "ready":
        turn.log("workspace.lost")
        item.workspace = "kept"
        if item.open_pulls and not item.worker:  # An earlier run's save is older than what has been pushed since.
            item.saved = ()
        agent.stop(turn, "checkout-lost")
        turn.tell(briefs.CHECKOUT_LOST)
    elif probed.liveness == "dead":
        _died(turn, probed.screen_tail)
    elif probed.liveness == "alive" and session.state == "busy" and not (item.judging or item.prompts):
        _mind_the_quiet(turn, min(probed.quiet_seconds, turn.now - session.since))


def _died(turn: Turn, screen: str) -> None:
    session = turn.session
    mid_turn = session.state != "idle" and session.hooks
    agent.gone(turn)
    turn.log("session.died", screen=screen)
    if not (mid_turn or session.has_mail or agent.owes_work(turn)):
        return None
    if turn.now - session.started > HEALTHY_SECONDS:
        session.crashes = 0
    if session.crashes >= len(CRASH_BACKOFF):
        return walk.escalate(turn, words.CRASH_LOOP, fenced(screen))
    if wait := CRASH_BACKOFF[session.crashes]:
        session.trouble = words.CRASHED
        turn.set_deadline("backoff", wait)
    session.crashes += 1
    if mid_turn and not session.has_mail:
        turn.tell(briefs.CARRY_ON.format(brief=walk.brief(turn)))


def _mind_the_quiet(turn: Turn, quiet: float) -> None:
    """A stalled agent is restarted, not nudged: a key could land in a dialog."""
    session = turn.session
    if not session.hooks:
        owes, was_silent = agent.owes_work(turn), session.silent
        session.silent = owes and quiet >= STALL_SECONDS
        if session.silent and not was_silent:
            turn.announce(words.silent(turn.item))
        if quiet >= agent.WATCH_INTERVAL and not owes:
            agent.at_rest(turn)
    elif quiet >= STALL_SECONDS:
        session.stalls += 1
        turn.log("session.stalled", quiet_seconds=round(quiet))
        agent.stop(turn, "stalled")
        if session.stalls > MOST_STALLS:
            return walk.escalate(turn, words.STALLED.format(minutes=STALL_SECONDS // 60))
        turn.tell(briefs.AFTER_STALL.format(minutes=STALL_SECONDS // 60))


def on_start_overdue(turn: Turn) -> None:
    if turn.session.state == "starting":
        _blocked(turn, words.NEVER_STARTED)


def on_receipt_overdue(turn: Turn) -> None:
    """A busy agent may take its mail late. An idle one that has not taken it never will."""
    session = turn.session
    if session.sent == session.read or session.handing:
        return None
    if session.state != "idle" or turn.now - session.since < agent.RECEIPT_PATIENCE or turn.item.paused:
        return turn.set_deadline("receipt", agent.RECEIPT_PATIENCE)
    session.resends += 1
    turn.log("message.unconfirmed", first=session.read + 1, through=session.sent)
    if session.resends <= MOST_RESENDS:
        return agent.deliver(turn, again=True)
    agent.stop(turn, "deaf")
    session.stalls += 1
    if session.stalls > MOST_STALLS:
        walk.escalate(turn, words.DEAF)


def on_reminder_due(turn: Turn) -> None:
    session = turn.session
    session.reminders += 1
    if session.reminders > MOST_REMINDERS:
        return walk.escalate(turn, words.KEEPS_STOPPING.format(count=MOST_REMINDERS))
    turn.log("session.reminded", count=session.reminders)
    turn.tell(briefs.REMINDER.format(brief=walk.brief(turn)))
