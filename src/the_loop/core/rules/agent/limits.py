"""Limits that are not counted in tokens: a login's allowance, and the ceilings on what an item takes of its machine."""

from datetime import UTC, datetime

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import CeilingReached
from the_loop.core.model.values import UsageLimit
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.lifecycle import states, transitions
from the_loop.core.text import about_limits, for_people

# An agent can forge its own records. So one that is parked on another's word tries for itself after this long.
HEARSAY_SECONDS = 3600
_SAME_LIMIT_SECONDS = 120


def on_usage_limit(draft: DecisionBuilder, limit: UsageLimit) -> None:
    """The agent is stopped: its CLI may have opened a menu, and would hold a slot for days."""
    session, wait = draft.session, limit.lifts - draft.now
    when = f"{datetime.fromtimestamp(limit.lifts, UTC):%a %d %b, %H:%M} UTC"
    if abs(limit.lifts - session.limit_lifts) > _SAME_LIMIT_SECONDS:
        draft.announce(about_limits.USAGE_LIMIT.format(when=when, resume=for_people.command("resume", draft.item)))
    draft.log("session.usage_limited", lifts=limit.lifts, met=limit.met)
    session.limit_lifts, session.trouble = limit.lifts, about_limits.USED_UP.format(when=when)
    session.errors = max(session.errors, 1)  # So that it is told to go on afterwards.
    draft.set_deadline("backoff", max(0, wait if limit.met else min(wait, HEARSAY_SECONDS)))
    sessions.stop(draft, "usage-limit")


def converge(draft: DecisionBuilder) -> None:
    """At a limit that names no time, a CLI may open a dialog too. Starting it anew closes that."""
    session = draft.session
    if session.trouble == for_people.RATE_LIMITED and session.held and "backoff" not in draft.item.deadlines:
        sessions.stop(draft, "rate-limited")


def on_command_at_ceiling(draft: DecisionBuilder, reached: CeilingReached) -> None:
    _pause(draft, about_limits.COMMAND_STOPPED.format(cause=reached.cause))


def on_agent_at_ceiling(draft: DecisionBuilder, cause: str) -> None:
    sessions.gone(draft)
    draft.tell(about_limits.AFTER_CEILING.format(cause=cause))
    _pause(draft, about_limits.AGENT_STOPPED.format(cause=cause))


def _pause(draft: DecisionBuilder, cause: str) -> None:
    item = draft.item
    if item.run.escalation or (item.pause and item.pause.kind == "trouble"):
        return  # A set-up that failed has said so, with the cause.
    states.pause(item, "budget", cause)
    draft.log("item.paused", cause=cause)
    transitions.halt(draft, for_people.PAUSED_BECAUSE.format(cause=cause))
