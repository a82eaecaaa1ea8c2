"""The one way that an item ends: stamp it, stop its agent, save its work, and only then remove anything."""

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core import people, record, refs, words
from the_loop.core.effects import Probe, Retire, StopAgent, Sweep
from the_loop.core.events import Closed, DelegateDone, ParentEnded, Retired
from the_loop.core.item import Closing, Item, Teardown
from the_loop.core.rules import agent, permissions, status, walk
from the_loop.core.rules.order import Order
from the_loop.core.turn import Turn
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


def end_by_close(turn: Turn, closing: Closing) -> None:
    item, closed = turn.item, closing.event
    trusted = closed.source == "daemon" or people.is_authorised(turn.settings, closed.actor) or _was_approved(item)
    turn.log(
        "session.autoclosed",
        reason=reason_for(closed),
        merged=closed.merged or item.merged,
        waited_seconds=round(turn.now - closing.since, 3) if closing.held else 0,
        finished=bool(item.completed_at),
    )
    end(turn, Cause(reason_for(closed), closed.source, closed.actor, cancels(closed), trusted))


def _was_approved(item: Item) -> bool:
    """Our own merge closes the ticket in our name, on an authorised person's word."""
    return item.merged and any(approval.commits for approval in item.approvals)


def stop(turn: Turn, order: Order) -> None:
    turn.decided(order.origin, "stopped", order.by, words.STOPPED)
    if turn.item.closing:
        end_by_close(turn, turn.item.closing)
    else:
        end(turn, Cause("stopped", order.origin.surface, order.by, trusted=True))


def end(turn: Turn, cause: Cause) -> None:
    item = turn.item
    if item.starting:
        closed = words.CANNOT_START.format(problem=words.TICKET_CLOSED)
        turn.refuse(item.starting.origin, "item-ended", closed if cause.reason in CLOSES else words.ENDED)
    if item.before:  # A run that never entered its graph leaves the last one's record as it was.
        return abort_start(turn)
    walk.close_gate(turn, words.ITEM_ENDED)
    walk.verdict(turn, False, words.ENDED, wake=False)
    walk.close_halt(turn, words.ITEM_ENDED)
    permissions.withdraw(turn)
    if item.selecting:
        turn.chat(words.ITEM_ENDED, item.selecting.tag)
        walk.close_checklist(turn, words.ENDED)
    if item.node:
        turn.decision.visits.append((item.node, turn.now - item.node_since))
    item.ended = stamp(item, cause, turn.now)
    turn.log("item.ended", outcome=item.ended.outcome, reason=cause.reason, by=cause.actor, moved_to=cause.moved_to)
    item.ended_at, item.deadlines, item.granted = turn.now, {}, []
    item.closing = item.starting = None
    item.paused = item.question = ""
    item.critique = None if item.critique and item.critique.running else item.critique
    if cause.moved_to:
        turn.chat(words.TRANSFERRED.format(to=refs.short(cause.moved_to)))
    _release_relatives(turn)
    _plan_teardown(turn, cause.trusted)
    status.show(turn)
    item.room, item.roster = None, []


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
    if item.completed_at:
        return "completed"
    if cause.cancelled:
        return "cancelled"
    return "closed-externally" if item.node else "unknown"


def abort_start(turn: Turn) -> None:
    item = turn.item
    item.starting = None
    if item.before is None:
        return end(turn, START_FAILED)
    item.take_run_from(item.before)
    item.before, item.closing, item.paused = None, None, ""


def _release_relatives(turn: Turn) -> None:
    item, sent = turn.item, turn.decision.sent
    if item.parent:
        sent.append((item.parent, DelegateDone(item.ref, item.pulls[0].pull.head if item.pulls else "")))
    for linked in item.pulls:
        if linked.delegated == "working":
            linked.delegated = "done"
            sent.append((linked.pull.ref, ParentEnded()))


def _plan_teardown(turn: Turn, trusted: bool) -> None:
    item, routing = turn.item, turn.settings.routing
    if item.teardown:
        return
    turn.abandon_workspace(words.ENDED)
    kill = routing.tmux.kill_harness_on_close
    if not kill:
        agent.gone(turn)
    elif turn.session.state in ("off", "queued", "placed"):
        agent.gone(turn)
        item.epoch += 1
    else:
        item.teardown.append("stop")
    if item.workspace != "none":
        item.workspace = "kept"  # A run that starts meanwhile must not take it for ready.
        item.teardown.append("save" if routing.workspace.keep_checkout_on_close else "remove")
    if trusted and kill and not item.swept:
        item.teardown.append("sweep")


def cleanup(turn: Turn, order: Order) -> None:
    """Asked for by name, it removes even what the settings keep at a close."""
    item = turn.item
    if item.closing:
        end_by_close(turn, item.closing)
    if not item.ended:
        return turn.refuse(order.origin, "still-open", words.STILL_OPEN)
    needed: dict[Teardown, bool] = {"stop": not item.swept, "remove": item.workspace != "none", "sweep": not item.swept}
    steps = [step for step, is_needed in needed.items() if is_needed]
    item.teardown = [*item.teardown[: item.tearing], *steps]
    if item.workspace == "none":  # No save follows that would clear an earlier step's failure.
        item.unsaved = ""
    turn.log("item.cleanup", by=order.by)
    if item.transitions and item.transitions[-1].node != CLEANUP:  # The archive keeps the node where it ended.
        item.transitions.append(Transition(CLEANUP, record.iso(turn.now), "passed", order.by))
        turn.log("phase.entered", node=CLEANUP, previous=item.node, how="passed", by=order.by, note="")
    turn.accept(order.origin, "cleaning-up", words.CLEANING_UP if steps else words.NOTHING_TO_CLEAN)


def converge(turn: Turn) -> None:
    item, launch = turn.item, turn.session.launch
    _amend(turn, pull_requests=record.pull_records(item))
    if not item.teardown or item.tearing:
        return None
    step, site = item.teardown[0], item.site
    item.tearing = step != "sweep"
    if step in ("save", "remove"):
        return turn.do(Retire(site, refs.spec_dir(item.ref), remove=step == "remove"))
    assert launch is not None
    if step == "stop":
        agent.become(turn, "stopping")
        turn.do(StopAgent(site, launch), Probe(site, launch))
    elif not item.ended:  # A new run has begun, and its checkout is set up among the files that a sweep removes.
        item.teardown = []
    else:
        item.teardown, item.swept = [], True
        turn.do(Sweep(site, launch))
        turn.log("session.cleaned")


def on_retired(turn: Turn, retired: Retired) -> None:
    item = turn.item
    if not item.tearing:
        return turn.because("overtaken")
    if item.worker and not item.paths:  # The worker made no checkout, so what it has is from an earlier stay.
        retired = replace(retired, saved=())
    item.teardown, item.tearing, item.unsaved = item.teardown[1:], False, ""
    item.workspace = "none" if retired.removed else "kept"
    if retired.removed:  # A `cleanup` may have asked for it again meanwhile.
        item.teardown = [step for step in item.teardown if step != "remove"]
    if retired.evidence is not None:
        _amend(turn, evidence=retired.evidence)
    news = [saved for saved in retired.saved if saved.unpushed and saved not in item.saved]
    item.saved = retired.saved or item.saved
    turn.log("workspace.removed" if retired.removed else "workspace.kept", saved=retired.saved)
    if news:
        turn.announce(words.work_saved(item, news))


def on_teardown_failed(turn: Turn, reason: str) -> None:
    """Whatever could not be stopped or saved stays where it is."""
    item = turn.item
    if item.teardown[0] == "stop":
        item.epoch += 1  # The agent may live on, but not its token.
    item.teardown, item.tearing, item.unsaved = [], False, reason
    if item.workspace != "none":
        item.workspace = "kept"
    agent.gone(turn)
    turn.announce(words.NOT_SAVED.format(reason=reason))


def _amend(turn: Turn, **facts: object) -> None:
    """Add to the archive what was learnt after the ending."""
    ended = turn.item.ended
    if ended and ended.terminal:
        turn.item.ended = replace(ended, terminal=replace(ended.terminal, **facts))
