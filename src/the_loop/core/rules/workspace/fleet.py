"""An item on a fleet worker: its checkpoints, its wait for a worker that is away, and its move to another."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import Checkpoint, Evict, Inspect, Probe, Push
from the_loop.core.model.events import (
    Assigned,
    Checkpointed,
    Event,
    Evicted,
    Moved,
    Prepared,
    Probed,
    Signal,
    Verb,
    WorkerSeen,
)
from the_loop.core.model.item import WaitsFor
from the_loop.core.model.values import Usage
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import for_agents, for_people
from the_loop.core.text.outcomes import OUTCOMES

CHECKPOINT_DELAY = 1  # What follows closely shares one checkpoint.


def on_assigned(draft: DecisionBuilder, assigned: Assigned) -> None:
    item, assignment = draft.item, draft.item.workspace.assignment
    free = item.workspace.state == "preparing" and not (item.workspace.worker or item.ended or assignment.awaited)
    if free:
        item.workspace.worker, item.workspace.paths, assignment.last = assigned.worker, (), ""
        draft.log("worker.assigned", worker=assigned.worker)
    draft.say(assigned.origin, item.workspace.worker, ok=free)


def on_worker_seen(draft: DecisionBuilder, seen: WorkerSeen) -> None:
    item = draft.item
    if item.workspace.worker != seen.worker or item.workspace.assignment.unreachable != seen.reachable:
        return draft.because("nothing-new")
    item.workspace.assignment.unreachable = not seen.reachable
    draft.log("worker.returned" if seen.reachable else "worker.unreachable", worker=seen.worker)


def release_worker(draft: DecisionBuilder) -> None:
    """Mail that an ended run left is not replayed, and a new run with no checkout may go to any worker."""
    item, assignment = draft.item, draft.item.workspace.assignment
    if item.ended and (item.workspace.worker or assignment.last):
        assignment.finished = assignment.covered = draft.session.queued
        assignment.awaited = False
    elif item.workspace.worker and item.workspace.state == "none" and item.node and not item.workspace.teardown:
        _leave(draft, wait=False)


def plan_checkpoint(draft: DecisionBuilder) -> None:
    """A checkpoint follows each turn, and each time that the daemon looks at the agent or its work."""
    item, assignment, session = draft.item, draft.item.workspace.assignment, draft.session
    if not item.workspace.worker or item.workspace.state != "ready" or item.ended:
        return
    turn_ended = session.state == "idle" and not session.has_unread and assignment.finished < session.read
    if turn_ended:
        assignment.finished = session.read
    if turn_ended or any(isinstance(effect, Probe | Inspect | Push) for effect in draft.decision.effects):
        item.deadlines.setdefault("checkpoint", draft.now + CHECKPOINT_DELAY)


def on_checkpoint_due(draft: DecisionBuilder) -> None:
    item = draft.item
    if item.workspace.worker and item.workspace.state == "ready":
        draft.do(Checkpoint(item.site, item.workspace.assignment.finished))


def on_checkpointed(draft: DecisionBuilder, checkpoint: Checkpointed) -> None:
    item = draft.item
    item.workspace.saved = checkpoint.saved or item.workspace.saved
    item.workspace.assignment.covered, item.workspace.assignment.checkpointed_at = checkpoint.through, draft.now


def on_moved(draft: DecisionBuilder, moved: Moved) -> None:
    """A worker that answers hands the work over as it stands. Asking again stops the wait for that."""
    item, assignment = draft.item, draft.item.workspace.assignment
    worker = assignment.last if assignment.awaited else item.workspace.worker
    if not worker or (item.ended and not item.workspace.teardown):
        return draft.refuse(moved.origin, "nothing-to-move", OUTCOMES["nothing-to-move"])
    if assignment.awaited:
        assignment.awaited = False
        _abandon_workspace(draft)
        _replay(draft, assignment.covered)
    else:
        _leave(draft, wait=moved.reachable and not item.ended)
    draft.log("item.moved", worker=worker, by=moved.actor.id, checkpoint=not assignment.awaited)
    age = round(draft.now - assignment.checkpointed_at) if assignment.checkpointed_at else None
    draft.accept(moved.origin, "moving", for_people.moving(worker, assignment.awaited, age))


def _leave(draft: DecisionBuilder, wait: bool) -> None:
    """From this commit on, the old agent's token is dead, whether or not its worker has heard."""
    item, assignment, session = draft.item, draft.item.workspace.assignment, draft.session
    at_work = bool(session.launch) and item.workspace.state != "none"
    draft.abandon("agent")
    _abandon_workspace(draft)
    draft.do(Evict(item.site, item.site.spec_dir, session.launch))
    assignment.fenced[item.workspace.worker] = (
        [saved.commit for saved in item.workspace.saved] if item.workspace.paths else None
    )
    assignment.last, assignment.awaited, assignment.unreachable = item.workspace.worker, wait, False
    item.workspace.worker = ""
    item.workspace.teardown, item.workspace.tearing, item.workspace.swept, item.workspace.unsaved = [], False, True, ""
    item.workspace.state = "preparing" if wait else "none"
    item.run.spending.agent = Usage()  # The next worker counts from nothing.
    if session.launch:
        assignment.generation = session.launch.generation
    sessions.forget_conversation(draft)
    sessions.revoke(draft)
    for linked in item.open_pulls:
        linked.pushed = ""  # A checkpoint may be older than the last push, so the next claim catches up first.
    if at_work and not item.ended:
        _replay(draft, assignment.finished if wait else assignment.covered)


def _replay(draft: DecisionBuilder, answered: int) -> None:
    """The conversation stays behind, so the next agent hears again what the work does not yet answer."""
    session = draft.session
    draft.item.workspace.assignment.finished = answered
    sessions.rewind(draft, answered)
    if session.has_unread or sessions.owes_work(draft):
        draft.tell(for_agents.MOVED_HERE.format(brief=transitions.brief(draft)))


def _abandon_workspace(draft: DecisionBuilder) -> None:
    """Whatever was waiting on the checkout is begun again by its own rule."""
    item = draft.item
    checkouts.abandon(draft, for_agents.FENCED)
    item.workspace.state = "none"
    transitions.verdict(draft, False, for_agents.FENCED, wake=False)
    if item.run.critique and item.run.critique.running:
        item.run.critique = None


def on_evicted(draft: DecisionBuilder, evicted: Evicted) -> None:
    """Its work is carried on if no other worker has begun, and otherwise kept beside the item's."""
    item, assignment = draft.item, draft.item.workspace.assignment
    known = assignment.fenced.pop(evicted.worker, None)
    work = () if known is None else evicted.saved  # With no checkout made, all that it has is from an earlier stay.
    draft.log("worker.evicted", worker=evicted.worker, saved=work)
    news = [saved for saved in work if saved.unpushed and saved.commit not in (known or ())]
    if evicted.worker == assignment.last:
        item.workspace.saved, assignment.awaited = work or item.workspace.saved, False
        if item.workspace.state == "preparing":
            _abandon_workspace(draft)
        if news and item.ended:
            draft.announce(for_people.work_saved(item, news))
    elif news:
        assignment.late[evicted.worker] = work
        draft.announce(for_people.late_work(item, evicted.worker))


def on_eviction_failed(draft: DecisionBuilder, worker: str, reason: str) -> None:
    """An item that waited for its work goes back to it. Otherwise that worker stays closed to the item."""
    item, assignment = draft.item, draft.item.workspace.assignment
    if assignment.awaited and assignment.last == worker:
        _abandon_workspace(draft)
        assignment.fenced.pop(worker, None)
        item.workspace.worker, item.workspace.state, assignment.last, assignment.awaited = worker, "kept", "", False
        draft.announce(for_people.NOT_MOVED.format(worker=worker, reason=reason))
    else:
        draft.announce(for_people.NOT_COLLECTED.format(worker=worker, reason=reason))


def turns_away(draft: DecisionBuilder, event: Event) -> bool:
    """Word from the worker or the agent that was left, which was already in the inbox at the move."""
    item, left, launch = draft.item, draft.item.workspace.assignment.generation, draft.session.launch
    if isinstance(event, Verb) and event.request.startswith("agent:") and left and launch and launch.generation <= left:
        draft.answer(event, for_agents.FENCED, ok=False)
        return True
    from_agent = isinstance(event, Signal | Probed) and 0 < event.generation <= left
    from_worker = isinstance(event, Prepared | Checkpointed) and event.worker != item.workspace.worker
    if from_agent or from_worker:
        draft.because("overtaken")
    return from_agent or from_worker


def wait(draft: DecisionBuilder) -> tuple[WaitsFor, str, str] | None:
    """How the item stands, where a worker is what it waits for."""
    item, assignment, session = draft.item, draft.item.workspace.assignment, draft.session
    if assignment.unreachable and (item.workspace.teardown or not item.ended):
        kept = "; its messages are kept" * (session.has_unread and not item.ended)
        return "person", f"its worker {item.workspace.worker} is unreachable{kept}", "move"
    if assignment.awaited:
        return "daemon", f"{assignment.last} is saving its work for the move", "move"
    if item.ended or item.paused or item.run.escalation or not draft.can.hosted or not draft.settings.fleet:
        return None
    if item.workspace.state == "preparing" and not item.workspace.worker:
        return "place", "waiting for a worker with room", ""
    if session.state == "queued" and item.workspace.worker:
        return "place", f"waiting for a place on {item.workspace.worker}", "move"
    return None
