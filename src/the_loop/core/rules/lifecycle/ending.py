"""The one way that an item ends: stamp it, stop its agent, save its work, and only then remove anything."""

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import record, refs
from the_loop.core.model.effects import Probe, Retire, StopAgent, Sweep
from the_loop.core.model.events import Closed, DelegateDone, ParentEnded, Retired
from the_loop.core.model.item import Closing, Item, Teardown
from the_loop.core.rules.agent import permissions, sessions
from the_loop.core.rules.lifecycle import status, transitions
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import for_people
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


def end_by_close(draft: DecisionBuilder, closing: Closing) -> None:
    item, closed = draft.item, closing.event
    trusted = closed.source == "daemon" or people.is_authorised(draft.settings, closed.actor) or _was_approved(item)
    draft.log(
        "session.autoclosed",
        reason=reason_for(closed),
        merged=closed.merged or item.merged,
        waited_seconds=round(draft.now - closing.since, 3) if closing.held else 0,
        finished=bool(item.run.completed_at),
    )
    end(draft, Cause(reason_for(closed), closed.source, closed.actor, cancels(closed), trusted))


def _was_approved(item: Item) -> bool:
    """Our own merge closes the ticket in our name, on an authorised person's word."""
    return item.merged and any(approval.commits for approval in item.run.approvals)


def stop(draft: DecisionBuilder, order: UserCommand) -> None:
    draft.decided(order.origin, "stopped", order.by, for_people.STOPPED)
    if draft.item.closing:
        end_by_close(draft, draft.item.closing)
    else:
        end(draft, Cause("stopped", order.origin.surface, order.by, trusted=True))


def end(draft: DecisionBuilder, cause: Cause) -> None:
    item = draft.item
    if item.starting:
        closed = for_people.CANNOT_START.format(problem=for_people.TICKET_CLOSED)
        draft.refuse(item.starting.origin, "item-ended", closed if cause.reason in CLOSES else for_people.ENDED)
    if item.before:  # A run that never entered its graph leaves the last one's record as it was.
        return abort_start(draft)
    transitions.close_gate(draft, for_people.ITEM_ENDED)
    transitions.verdict(draft, False, for_people.ENDED, wake=False)
    transitions.close_halt(draft, for_people.ITEM_ENDED)
    permissions.withdraw(draft)
    if item.run.selecting:
        draft.chat(for_people.ITEM_ENDED, item.run.selecting.tag)
        transitions.close_checklist(draft, for_people.ENDED)
    if item.node:
        draft.decision.visits.append((item.node, draft.now - item.run.node_since))
    item.ended = stamp(item, cause, draft.now)
    draft.log("item.ended", outcome=item.ended.outcome, reason=cause.reason, by=cause.actor, moved_to=cause.moved_to)
    item.ended_at, item.deadlines, item.agent.granted = draft.now, {}, []
    item.closing = item.starting = None
    item.paused = item.run.question = ""
    item.run.critique = None if item.run.critique and item.run.critique.running else item.run.critique
    if cause.moved_to:
        draft.chat(for_people.TRANSFERRED.format(to=refs.short(cause.moved_to)))
    _release_relatives(draft)
    _plan_teardown(draft, cause.trusted)
    status.show(draft)
    item.conversation.room, item.conversation.roster = None, []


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
    if item.run.completed_at:
        return "completed"
    if cause.cancelled:
        return "cancelled"
    return "closed-externally" if item.node else "unknown"


def abort_start(draft: DecisionBuilder) -> None:
    item = draft.item
    item.starting = None
    if item.before is None:
        return end(draft, START_FAILED)
    item.run, item.ended = item.before.run, item.before.ended
    item.before, item.closing, item.paused = None, None, ""


def _release_relatives(draft: DecisionBuilder) -> None:
    item, sent = draft.item, draft.decision.sent
    if item.run.parent:
        sent.append((item.run.parent, DelegateDone(item.ref, item.pulls[0].pull.head if item.pulls else "")))
    for linked in item.pulls:
        if linked.delegated == "working":
            linked.delegated = "done"
            sent.append((linked.pull.ref, ParentEnded()))


def _plan_teardown(draft: DecisionBuilder, trusted: bool) -> None:
    item, routing = draft.item, draft.settings.routing
    if item.workspace.teardown:
        return
    draft.abandon_workspace(for_people.ENDED)
    kill = routing.tmux.kill_harness_on_close
    if not kill:
        sessions.gone(draft)
    elif draft.session.state in ("off", "queued", "placed"):
        sessions.gone(draft)
        item.agent.epoch += 1
    else:
        item.workspace.teardown.append("stop")
    if item.workspace.state != "none":
        item.workspace.state = "kept"  # A run that starts meanwhile must not take it for ready.
        item.workspace.teardown.append("save" if routing.workspace.keep_checkout_on_close else "remove")
    if trusted and kill and not item.workspace.swept:
        item.workspace.teardown.append("sweep")


def cleanup(draft: DecisionBuilder, order: UserCommand) -> None:
    """Asked for by name, it removes even what the settings keep at a close."""
    item = draft.item
    if item.closing:
        end_by_close(draft, item.closing)
    if not item.ended:
        return draft.refuse(order.origin, "still-open", for_people.STILL_OPEN)
    needed: dict[Teardown, bool] = {
        "stop": not item.workspace.swept,
        "remove": item.workspace.state != "none",
        "sweep": not item.workspace.swept,
    }
    steps = [step for step, is_needed in needed.items() if is_needed]
    item.workspace.teardown = [*item.workspace.teardown[: item.workspace.tearing], *steps]
    if item.workspace.state == "none":  # No save follows that would clear an earlier step's failure.
        item.workspace.unsaved = ""
    draft.log("item.cleanup", by=order.by)
    if item.run.transitions and item.run.transitions[-1].node != CLEANUP:  # The archive keeps the node where it ended.
        item.run.transitions.append(Transition(CLEANUP, record.iso(draft.now), "passed", order.by))
        draft.log("phase.entered", node=CLEANUP, previous=item.node, how="passed", by=order.by, note="")
    draft.accept(order.origin, "cleaning-up", for_people.CLEANING_UP if steps else for_people.NOTHING_TO_CLEAN)


def converge(draft: DecisionBuilder) -> None:
    item, launch = draft.item, draft.session.launch
    _amend(draft, pull_requests=record.pull_records(item))
    if not item.workspace.teardown or item.workspace.tearing:
        return None
    step, site = item.workspace.teardown[0], item.site
    item.workspace.tearing = step != "sweep"
    if step in ("save", "remove"):
        return draft.do(Retire(site, refs.spec_dir(item.ref), remove=step == "remove"))
    assert launch is not None
    if step == "stop":
        sessions.become(draft, "stopping")
        draft.do(StopAgent(site, launch), Probe(site, launch))
    elif not item.ended:  # A new run has begun, and its checkout is set up among the files that a sweep removes.
        item.workspace.teardown = []
    else:
        item.workspace.teardown, item.workspace.swept = [], True
        draft.do(Sweep(site, launch))
        draft.log("session.cleaned")


def on_retired(draft: DecisionBuilder, retired: Retired) -> None:
    item = draft.item
    if not item.workspace.tearing:
        return draft.because("overtaken")
    if (
        item.workspace.worker and not item.workspace.paths
    ):  # The worker made no checkout, so what it has is from an earlier stay.
        retired = replace(retired, saved=())
    item.workspace.teardown, item.workspace.tearing, item.workspace.unsaved = item.workspace.teardown[1:], False, ""
    item.workspace.state = "none" if retired.removed else "kept"
    if retired.removed:  # A `cleanup` may have asked for it again meanwhile.
        item.workspace.teardown = [step for step in item.workspace.teardown if step != "remove"]
    if retired.evidence is not None:
        _amend(draft, evidence=retired.evidence)
    news = [saved for saved in retired.saved if saved.unpushed and saved not in item.workspace.saved]
    item.workspace.saved = retired.saved or item.workspace.saved
    draft.log("workspace.removed" if retired.removed else "workspace.kept", saved=retired.saved)
    if news:
        draft.announce(for_people.work_saved(item, news))


def on_teardown_failed(draft: DecisionBuilder, reason: str) -> None:
    """Whatever could not be stopped or saved stays where it is."""
    item = draft.item
    if item.workspace.teardown[0] == "stop":
        item.agent.epoch += 1  # The agent may live on, but not its token.
    item.workspace.teardown, item.workspace.tearing, item.workspace.unsaved = [], False, reason
    if item.workspace.state != "none":
        item.workspace.state = "kept"
    sessions.gone(draft)
    draft.announce(for_people.NOT_SAVED.format(reason=reason))


def _amend(draft: DecisionBuilder, **facts: object) -> None:
    """Add to the archive what was learnt after the ending."""
    ended = draft.item.ended
    if ended and ended.terminal:
        draft.item.ended = replace(ended, terminal=replace(ended.terminal, **facts))
