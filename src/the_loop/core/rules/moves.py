"""An item on a fleet worker: its checkpoints, its wait for a worker that is away, and its move to another."""

from msgspec.structs import replace

from the_loop.core import briefs, refs, words
from the_loop.core.effects import Checkpoint, Evict, Inspect, Probe, Push
from the_loop.core.events import (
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
from the_loop.core.fates import FATES
from the_loop.core.item import WaitsFor
from the_loop.core.rules import agent, landing, walk
from the_loop.core.turn import Turn
from the_loop.core.values import Usage

CHECKPOINT_DELAY = 1  # What follows closely shares one checkpoint.


def on_assigned(turn: Turn, assigned: Assigned) -> None:
    item, stay = turn.item, turn.item.stay
    free = item.workspace == "preparing" and not (item.worker or item.ended or stay.awaited)
    if free:
        item.worker, item.paths, stay.last = assigned.worker, (), ""
        turn.log("worker.assigned", worker=assigned.worker)
    turn.say(assigned.origin, item.worker, ok=free)


def on_worker_seen(turn: Turn, seen: WorkerSeen) -> None:
    item = turn.item
    if item.worker != seen.worker or item.stay.unreachable != seen.reachable:
        return turn.because("nothing-new")
    item.stay.unreachable = not seen.reachable
    turn.log("worker.returned" if seen.reachable else "worker.unreachable", worker=seen.worker)
    turn.clear_deadlines("start")  # Silence says nothing of an agent that cannot be heard.
    if seen.reachable and turn.session.state == "starting" and turn.session.launched:
        turn.set_deadline("start", agent.START_PATIENCE)


def before_the_agent(turn: Turn) -> None:
    """Mail that an ended run left is not replayed, and a new run with no checkout may go to any worker."""
    item, stay = turn.item, turn.item.stay
    if item.ended and (item.worker or stay.last):
        stay.finished = stay.covered = turn.session.queued
        stay.awaited = False
    elif item.worker and item.workspace == "none" and item.node and not item.teardown:
        _leave(turn, wait=False)


def converge(turn: Turn) -> None:
    """A checkpoint follows each turn, and each time that the daemon looks at the agent or its work."""
    item, stay, session = turn.item, turn.item.stay, turn.session
    if not item.worker or item.workspace != "ready" or item.ended:
        return
    turn_ended = session.state == "idle" and not session.has_mail and stay.finished < session.read
    if turn_ended:
        stay.finished = session.read
    if turn_ended or any(isinstance(effect, Probe | Inspect | Push) for effect in turn.decision.effects):
        item.deadlines.setdefault("checkpoint", turn.now + CHECKPOINT_DELAY)


def on_checkpoint_due(turn: Turn) -> None:
    item = turn.item
    if item.worker and item.workspace == "ready":
        turn.do(Checkpoint(item.site, item.stay.finished))


def on_checkpointed(turn: Turn, checkpoint: Checkpointed) -> None:
    item = turn.item
    item.saved = checkpoint.saved or item.saved
    item.stay.covered, item.stay.checkpointed_at = checkpoint.through, turn.now


def on_moved(turn: Turn, moved: Moved) -> None:
    """A worker that answers hands the work over as it stands. Asking again stops the wait for that."""
    item, stay = turn.item, turn.item.stay
    worker = stay.last if stay.awaited else item.worker
    if not worker or (item.ended and not item.teardown):
        return turn.refuse(moved.origin, "nothing-to-move", FATES["nothing-to-move"])
    if stay.awaited:
        stay.awaited = False
        _abandon_workspace(turn)
        _replay(turn, stay.covered)
    else:
        _leave(turn, wait=moved.reachable and not item.ended)
    turn.log("item.moved", worker=worker, by=moved.actor.id, checkpoint=not stay.awaited)
    age = round(turn.now - stay.checkpointed_at) if stay.checkpointed_at else None
    turn.accept(moved.origin, "moving", words.moving(worker, stay.awaited, age))


def _leave(turn: Turn, wait: bool) -> None:
    """From this commit on, the old agent's token is dead, whether or not its worker has heard."""
    item, stay, session = turn.item, turn.item.stay, turn.session
    at_work = bool(session.launch) and item.workspace != "none"
    turn.decision.abandoned.append("agent")
    _abandon_workspace(turn)
    turn.do(Evict(item.site, refs.spec_dir(item.ref), session.launch))
    stay.fenced[item.worker] = [saved.commit for saved in item.saved] if item.paths else None
    stay.last, stay.awaited, stay.unreachable = item.worker, wait, False
    item.worker, item.epoch = "", item.epoch + 1
    item.teardown, item.tearing, item.swept, item.unsaved = [], False, True, ""
    item.workspace = "preparing" if wait else "none"
    item.spending.agent = Usage()  # The next worker counts from nothing.
    if session.launch:
        stay.generation, session.launch = session.launch.generation, replace(session.launch, conversation="")
    agent.gone(turn)
    for linked in item.open_pulls:
        linked.pushed = ""  # A checkpoint may be older than the last push, so the next claim catches up first.
    if at_work and not item.ended:
        _replay(turn, stay.finished if wait else stay.covered)


def _replay(turn: Turn, answered: int) -> None:
    """The conversation stays behind, so the next agent hears again what the work does not yet answer."""
    session = turn.session
    session.sent = session.read = turn.item.stay.finished = answered
    if session.has_mail or agent.owes_work(turn):
        turn.tell(briefs.MOVED_HERE.format(brief=walk.brief(turn)))


def _abandon_workspace(turn: Turn) -> None:
    """Whatever was waiting on the checkout is begun again by its own rule."""
    item = turn.item
    turn.abandon_workspace(briefs.FENCED)
    item.workspace = "none"
    walk.verdict(turn, False, briefs.FENCED, wake=False)
    if item.critique and item.critique.running:
        item.critique = None
    if item.landing and item.landing.step == "updating":
        item.landing.step = "checking"
        landing.look_again(turn)


def on_evicted(turn: Turn, evicted: Evicted) -> None:
    """Its work is carried on if no other worker has begun, and otherwise kept beside the item's."""
    item, stay = turn.item, turn.item.stay
    known = stay.fenced.pop(evicted.worker, None)
    work = () if known is None else evicted.saved  # With no checkout made, all that it has is from an earlier stay.
    turn.log("worker.evicted", worker=evicted.worker, saved=work)
    news = [saved for saved in work if saved.unpushed and saved.commit not in (known or ())]
    if evicted.worker == stay.last:
        item.saved, stay.awaited = work or item.saved, False
        if item.workspace == "preparing":
            _abandon_workspace(turn)
        if news and item.ended:
            turn.announce(words.work_saved(item, news))
    elif news:
        stay.late[evicted.worker] = work
        turn.announce(words.late_work(item, evicted.worker))


def on_eviction_failed(turn: Turn, worker: str, reason: str) -> None:
    """An item that waited for its work goes back to it. Otherwise that worker stays closed to the item."""
    item, stay = turn.item, turn.item.stay
    if stay.awaited and stay.last == worker:
        _abandon_workspace(turn)
        stay.fenced.pop(worker, None)
        item.worker, item.workspace, stay.last, stay.awaited = worker, "kept", "", False
        turn.announce(words.NOT_MOVED.format(worker=worker, reason=reason))
    else:
        turn.announce(words.NOT_COLLECTED.format(worker=worker, reason=reason))


def turns_away(turn: Turn, event: Event) -> bool:
    """Word from the worker or the agent that was left, which was already in the inbox at the move."""
    item, left, launch = turn.item, turn.item.stay.generation, turn.session.launch
    if isinstance(event, Verb) and event.request.startswith("agent:") and left and launch and launch.generation <= left:
        turn.answer(event, briefs.FENCED, ok=False)
        return True
    from_agent = isinstance(event, Signal | Probed) and 0 < event.generation <= left
    from_worker = isinstance(event, Prepared | Checkpointed) and event.worker != item.worker
    if from_agent or from_worker:
        turn.because("overtaken")
    return from_agent or from_worker


def wait(turn: Turn) -> tuple[WaitsFor, str, str] | None:
    """How the item stands, where a worker is what it waits for."""
    item, stay, session = turn.item, turn.item.stay, turn.session
    if stay.unreachable and (item.teardown or not item.ended):
        kept = "; its messages are kept" * (session.has_mail and not item.ended)
        return "person", f"its worker {item.worker} is unreachable{kept}", "move"
    if stay.awaited:
        return "daemon", f"{stay.last} is saving its work for the move", "move"
    if item.ended or item.paused or item.escalation or turn.local or not turn.settings.fleet:
        return None
    if item.workspace == "preparing" and not item.worker:
        return "place", "waiting for a worker with room", ""
    if session.state == "queued" and item.worker:
        return "place", f"waiting for a place on {item.worker}", "move"
    return None
