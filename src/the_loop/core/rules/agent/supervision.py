"""Agents that stop, stall, crash or meet errors. Each is told apart, retried a few times, then handed to a person."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import Probed, Signal
from the_loop.core.rules.agent import budgets, limits, network, permissions, sessions
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import for_agents, for_people
from the_loop.core.text.quoting import fenced

MOST_REMINDERS, MOST_STALLS, MOST_RESENDS = 3, 2, 2
STALL_SECONDS = 20 * 60
HEALTHY_SECONDS = 300  # An agent that lived this long was not in a crash loop.
CRASH_BACKOFF = (0, 2, 15, 60)
ERROR_BACKOFF = {
    "api-error": (15, 60, 180, 600),
    "rate-limited": (60, 300, 900, 1800, 3600, 3600, 3600, 3600, 3600),  # Outlasts a five-hour usage window.
}


def on_signal(draft: DecisionBuilder, signal: Signal) -> None:
    item, session = draft.item, draft.session
    # A receipt is true whichever process gave it.
    sessions.confirm(draft, signal.receipt)
    if not sessions.is_current(draft, signal.generation):
        return draft.because("overtaken")
    sessions.remember_conversation(draft, signal.conversation)
    if signal.kind == "exited":
        return sessions.probe(draft)
    if signal.kind == "blocked":
        return None if item.agent.prompts else _blocked(draft, for_people.AT_A_DIALOG, signal.detail)
    if signal.kind == "ready" and session.state not in ("starting", "blocked"):
        return draft.because("nothing-new")
    session.held = ""
    sessions.become(draft, "busy" if signal.kind == "busy" else "idle")
    if signal.kind == "idle":
        session.crashes = session.errors = session.stalls = 0
        session.trouble = session.trouble_output = ""
        item.run.spending.turns_alone += 1
        permissions.withdraw(draft)
        sessions.probe(draft)
    elif signal.kind in ERROR_BACKOFF and "backoff" not in item.deadlines:
        _back_off(draft, signal)


def _blocked(draft: DecisionBuilder, cause: str, detail: str = "") -> None:
    if draft.session.state != "blocked":
        sessions.become(draft, "blocked")
        draft.session.held, draft.session.trouble_output = cause, detail
        draft.log("session.blocked", cause=cause, detail=detail)
        draft.announce(for_people.blocked(draft.item, cause, detail))


def _back_off(draft: DecisionBuilder, signal: Signal) -> None:
    session, waits = draft.session, ERROR_BACKOFF[signal.kind]
    cause = for_people.RATE_LIMITED if signal.kind == "rate-limited" else for_people.API_ERROR
    session.trouble, session.trouble_output = for_people.with_gist(cause, signal.detail), signal.detail
    draft.log(f"session.{signal.kind.replace('-', '_')}", detail=signal.detail, tries=session.errors)
    if session.errors >= len(waits):
        return transitions.escalate(draft, session.trouble, fenced(signal.detail))
    draft.set_deadline("backoff", waits[session.errors])
    session.errors += 1


def on_backoff_over(draft: DecisionBuilder) -> None:
    if draft.session.errors and not draft.session.has_unread:
        draft.tell(for_agents.AFTER_ERROR)


def on_probed(draft: DecisionBuilder, probed: Probed) -> None:
    """Unknown permits nothing."""
    item, session = draft.item, draft.session
    if probed.usage:
        budgets.count(draft, probed.usage)
    if item.ended:
        return
    network.note_refusals(draft, probed.refused)
    for signal in probed.missed:
        on_signal(draft, signal)
    if not (sessions.is_current(draft, probed.generation) and session.launched):
        return
    if probed.checkout_lost and item.workspace.state == "ready":
        checkouts.note_loss(draft)
        sessions.stop(draft, "checkout-lost")
        draft.tell(for_agents.CHECKOUT_LOST)
    elif probed.ceiling:
        limits.on_agent_at_ceiling(draft, probed.ceiling)
    elif probed.usage_limit:
        limits.on_usage_limit(draft, probed.usage_limit)
    elif probed.liveness == "dead":
        _died(draft, probed.screen_tail)
    elif probed.liveness == "alive" and session.state == "busy" and not (item.run.pending_check or item.agent.prompts):
        _mind_the_quiet(draft, min(probed.quiet_seconds, draft.now - session.since))


def _died(draft: DecisionBuilder, screen: str) -> None:
    session = draft.session
    mid_turn = session.state != "idle" and session.hooks
    sessions.gone(draft)
    draft.log("session.died", screen=screen)
    if not (mid_turn or session.has_unread or sessions.owes_work(draft)):
        return None
    if draft.now - session.started > HEALTHY_SECONDS:
        session.crashes = 0
    if session.crashes >= len(CRASH_BACKOFF):
        return transitions.escalate(draft, for_people.with_gist(for_people.CRASH_LOOP, screen), fenced(screen))
    if wait := CRASH_BACKOFF[session.crashes]:
        session.trouble, session.trouble_output = for_people.with_gist(for_people.CRASHED, screen), screen
        draft.set_deadline("backoff", wait)
    session.crashes += 1
    if mid_turn and not session.has_unread:
        draft.tell(for_agents.CARRY_ON.format(brief=transitions.brief(draft)))


def _mind_the_quiet(draft: DecisionBuilder, quiet: float) -> None:
    """A stalled agent is restarted, not nudged: a key could land in a dialog."""
    session = draft.session
    if not session.hooks:
        owes, was_silent = sessions.owes_work(draft), session.silent
        session.silent = owes and quiet >= STALL_SECONDS
        if session.silent and not was_silent:
            draft.announce(for_people.silent(draft.item))
        if quiet >= sessions.WATCH_INTERVAL and not owes:
            sessions.at_rest(draft)
    elif quiet >= STALL_SECONDS:
        session.stalls += 1
        draft.log("session.stalled", quiet_seconds=round(quiet))
        sessions.stop(draft, "stalled")
        if session.stalls > MOST_STALLS:
            return transitions.escalate(draft, for_people.STALLED.format(minutes=STALL_SECONDS // 60))
        draft.tell(for_agents.AFTER_STALL.format(minutes=STALL_SECONDS // 60))


def on_start_overdue(draft: DecisionBuilder) -> None:
    if draft.session.state == "starting":
        _blocked(draft, for_people.NEVER_STARTED)


def on_receipt_overdue(draft: DecisionBuilder) -> None:
    """A busy agent may take its mail late. An idle one that has not taken it never will."""
    session = draft.session
    if session.sent == session.read or session.handing:
        return None
    if session.state != "idle" or draft.now - session.since < sessions.RECEIPT_PATIENCE or draft.item.paused:
        return None
    session.resends += 1
    draft.log("message.unconfirmed", first=session.read + 1, through=session.sent)
    if session.resends <= MOST_RESENDS:
        return sessions.deliver(draft, again=True)
    sessions.stop(draft, "deaf")
    session.stalls += 1
    if session.stalls > MOST_STALLS:
        transitions.escalate(draft, for_people.DEAF)


def on_reminder_due(draft: DecisionBuilder) -> None:
    session = draft.session
    if session.reminded_at < draft.item.run.node_since:  # Each node has its own count.
        session.reminders = 0
    session.reminders, session.reminded_at = session.reminders + 1, draft.now
    if session.reminders > MOST_REMINDERS:
        return transitions.escalate(draft, for_people.KEEPS_STOPPING.format(count=MOST_REMINDERS))
    draft.log("session.reminded", count=session.reminders)
    draft.tell(for_agents.REMINDER.format(brief=transitions.brief(draft)))


def on_person_heard(draft: DecisionBuilder) -> None:
    """The bounds on an agent that is left alone start again."""
    spending, session = draft.item.run.spending, draft.session
    spending.turns_alone = spending.bot_turns = spending.remarks = session.reminders = session.stalls = 0
    if session.state == "off":
        draft.clear_deadlines("backoff")


def forgive(draft: DecisionBuilder) -> None:
    """A person has said to try again."""
    session = draft.session
    session.trouble = session.trouble_output = ""
    session.crashes = session.errors = session.stalls = session.reminders = 0
    draft.clear_deadlines("backoff")
    if session.state == "blocked":
        sessions.stop(draft, "blocked")
