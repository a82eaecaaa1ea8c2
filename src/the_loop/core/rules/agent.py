"""The agent's life: it queues for a place, starts, is handed its mail, and is parked when it only waits."""

import hashlib

from msgspec.structs import replace

from the_loop.core import briefs, words
from the_loop.core.effects import Deliver, Prepare, Probe, StartAgent, StopAgent
from the_loop.core.events import AgentStarted, AgentStopped, Delivered, PlaceNeeded, PlaceOffered, Prepared
from the_loop.core.item import AgentState
from the_loop.core.rules import walk
from the_loop.core.turn import Turn
from the_loop.core.values import Command, Launch
from the_loop.process import assignment
from the_loop.process.graph import COMPLETE

START_PATIENCE, RECEIPT_PATIENCE, HOLD_RETRY, WATCH_INTERVAL = 90, 30, 2, 60
REMIND_AFTER = 20
OWN_DEADLINES = ("start", "receipt", "hold", "remind", "watch", "park")


def owes_work(turn: Turn) -> bool:
    """Whether the next move is the agent's."""
    item = turn.item
    delegating = item.awaits_delegates and any(linked.delegated == "working" for linked in item.open_pulls)
    if item.paused or item.question or item.judging or item.prompts or delegating:
        return False
    if item.node == COMPLETE:
        return not item.completed_at and not (item.open_pulls and turn.graph.merges)
    return turn.kind == "work" and not (item.critique and item.critique.running)


def converge(turn: Turn) -> None:
    item, session = turn.item, turn.session
    if item.ended or item.teardown or turn.kind in ("", "selection"):
        return
    if item.awaits_delegates and owes_work(turn):
        item.awaits_delegates = False
        turn.tell(briefs.DELEGATES_DONE.format(brief=walk.brief(turn)))
    if session.state in ("off", "queued", "placed"):
        _seek_start(turn)
    elif _can_deliver(turn) and turn.facts.more_waiting:
        turn.set_deadline("hold", 0)  # Messages that came together go in one turn.
    elif _can_deliver(turn):
        deliver(turn)
    _watch_over(turn)


def _seek_start(turn: Turn) -> None:
    item, session = turn.item, turn.session
    has_work = session.has_mail or owes_work(turn)
    if item.paused or item.escalation or "backoff" in item.deadlines or not (has_work or _is_merging(turn)):
        become(turn, "off")
    elif session.state == "off":
        become(turn, "queued")
    elif session.state == "placed" and has_work and ensure_checkout(turn):
        _start(turn)


def _is_merging(turn: Turn) -> bool:
    """The agent keeps a place through a merge, for its summary."""
    return turn.item.landing is not None and turn.item.landing.step in ("waking", "merging")


def _start(turn: Turn) -> None:
    item, session, chosen = turn.item, turn.session, turn.item.selections
    if not session.has_mail:
        turn.tell(briefs.CARRY_ON.format(brief=walk.brief(turn)))
    last = session.launch
    session.launch = Launch(
        harness=chosen.harness,
        generation=last.generation + 1 if last else 1,
        epoch=item.epoch,
        nonce=hashlib.sha256(f"{item.ref} {turn.now!r}".encode()).hexdigest()[:10],
        model=chosen.model,
        effort=chosen.effort,
        conversation=last.conversation if last and last.harness == chosen.harness else "",
    )
    preamble = briefs.opening(
        assignment.preamble(turn.graph, walk.context(turn)), item, walk.brief(turn) if last else ""
    )
    become(turn, "starting")
    session.launched, session.handing, session.sent, session.resends = False, True, session.queued, 0
    session.started, item.swept = turn.now, False
    turn.do(StartAgent(item.site, session.launch, session.read + 1, session.queued, preamble=preamble))


def ensure_checkout(turn: Turn) -> bool:
    """Whether the checkouts are ready. If not, they are on their way."""
    item = turn.item
    if item.workspace in ("none", "kept") and not item.teardown:
        item.workspace = "preparing"
        names = [checkout.repo.name for checkout in item.checkouts if not checkout.untrusted]
        setup = tuple(Command(name, line) for name in names if (line := turn.settings.repository(name).setup_command))
        turn.do(Prepare(item.site, setup, () if item.starts_afresh else item.saved))
        if item.starts_afresh:
            _set_saved_work_aside(turn)
    return item.workspace == "ready"


def _set_saved_work_aside(turn: Turn) -> None:
    """This run's own save will take its place, so it needs a name to be restored by."""
    item = turn.item
    name = next((saved.commit[:7] for saved in item.saved if saved.unpushed), "")
    if name and name not in item.stay.late:
        item.stay.late[name] = item.saved
        turn.announce(words.work_set_aside(item, name))


def on_prepared(turn: Turn, prepared: Prepared) -> None:
    item = turn.item
    if item.workspace != "preparing":
        return turn.because("overtaken")
    item.paths, item.worker, item.unsaved = prepared.paths, prepared.worker, ""
    item.starts_afresh = False
    if run := prepared.failed_setup:
        item.workspace = "kept"
        return walk.escalate(turn, words.SETUP_FAILED, briefs.failed_run(run))
    item.workspace = "ready"
    turn.log("workspace.prepared", checkout=prepared.paths[0], worker=prepared.worker)
    if item.node:
        walk.write_exports(turn)


def on_place_offered(turn: Turn, offer: PlaceOffered) -> None:
    if turn.session.state == "queued":
        become(turn, "placed")


def on_started(turn: Turn, started: AgentStarted) -> None:
    session, launch = turn.session, turn.session.launch
    if launch and launch.generation == started.generation:  # It ran, even if it has been told to stop since.
        turn.log("session.spawned", generation=launch.generation, harness=launch.harness, resumed=started.resumed)
    if turn.item.ended or not is_current(turn, started.generation):
        return turn.because("overtaken")
    session.launched, session.hooks = True, started.hooks
    remember_conversation(turn, started.conversation)
    _handed(turn, started.through, read=not started.hooks)
    if session.state == "starting":
        turn.set_deadline("start", START_PATIENCE)


def _can_deliver(turn: Turn) -> bool:
    item, session = turn.item, turn.session
    held_back = item.paused or item.prompts or "hold" in item.deadlines or "backoff" in item.deadlines
    free = session.state in ("idle", "busy") and not session.handing and session.sent == session.read
    return session.has_mail and free and not held_back


def deliver(turn: Turn, again: bool = False) -> None:
    """A repeat carries the same messages under the same numbers."""
    session = turn.session
    assert session.launch is not None
    session.handing, session.sent = True, session.sent if again else session.queued
    turn.do(Deliver(turn.item.site, session.launch, session.read + 1, session.sent, again=session.resends))


def on_delivered(turn: Turn, delivered: Delivered) -> None:
    session = turn.session
    if not is_current(turn, delivered.generation):
        return turn.because("overtaken")
    if delivered.outcome in ("sent", "read"):
        return _handed(turn, delivered.through, read=delivered.outcome == "read" or not session.hooks)
    session.handing, session.sent = False, session.read
    turn.set_deadline("hold", HOLD_RETRY)
    if delivered.outcome == "dead":
        probe(turn)
    elif session.held != delivered.detail:
        session.held = delivered.detail
        turn.log("message.held", reason=delivered.detail)


def _handed(turn: Turn, through: int, read: bool) -> None:
    session = turn.session
    session.handing, session.sent = False, max(through, session.read)
    if session.state != "blocked":
        session.held = ""
    if read:
        confirm(turn, through)
    elif session.sent > session.read:
        turn.set_deadline("receipt", RECEIPT_PATIENCE)
    if not session.hooks:
        session.silent = False
        become(turn, "busy")


def confirm(turn: Turn, through: int) -> None:
    session = turn.session
    through = min(through, session.queued)
    if through > session.read:
        turn.log("message.read" if session.hooks else "message.sent", first=session.read + 1, through=through)
        session.read, session.sent, session.resends = through, max(session.sent, through), 0
    if session.read == session.sent:
        turn.clear_deadlines("receipt")


def _watch_over(turn: Turn) -> None:
    """Each of these deadlines stands for exactly as long as its condition does."""
    item, session = turn.item, turn.session
    undisturbed = not session.handing and (not session.has_mail or bool(item.paused))
    idle, owes = session.state == "idle" and undisturbed, owes_work(turn)
    held_up = "backoff" in item.deadlines or any(prompt.request for prompt in item.prompts.values())
    waits = (idle and not owes and not item.judging) or (session.running and held_up)
    wanted = {
        "remind": (idle and owes and session.hooks and "backoff" not in item.deadlines, REMIND_AFTER),
        "park": (waits and not _is_merging(turn), turn.settings.routing.tmux.park_after_seconds),
        "watch": (session.state == "busy" and session.launched, WATCH_INTERVAL),
    }
    for name, (holds, seconds) in wanted.items():
        if holds:
            item.deadlines.setdefault(name, turn.now + seconds)
        else:
            turn.clear_deadlines(name)


def on_place_needed(turn: Turn, need: PlaceNeeded) -> None:
    park(turn)


def park(turn: Turn) -> None:
    turn.log("session.parked")
    stop(turn, "parked")


def stop(turn: Turn, why: str) -> None:
    session = turn.session
    if session.launch and session.live:
        become(turn, "stopping")
        turn.clear_deadlines(*OWN_DEADLINES)
        turn.log("session.stopping", why=why)
        # The probe collects the last receipts and usage, which a stopped agent may not have reported.
        turn.do(StopAgent(turn.item.site, session.launch), Probe(turn.item.site, session.launch))


def on_stopped(turn: Turn, stopped: AgentStopped) -> None:
    item, launch = turn.item, turn.session.launch
    if launch is None or launch.generation != stopped.generation:
        return turn.because("overtaken")
    if item.tearing and item.teardown[0] == "stop":
        item.teardown, item.tearing = item.teardown[1:], False
        item.epoch += 1
        turn.log("session.harness_terminated")
        gone(turn)
    elif turn.session.state == "stopping":
        gone(turn)


def gone(turn: Turn) -> None:
    """What was sent but never confirmed goes to the next agent."""
    session = turn.session
    become(turn, "off")
    session.launched, session.handing, session.sent, session.held = False, False, session.read, ""
    turn.clear_deadlines(*OWN_DEADLINES)
    for prompt in turn.item.prompts.values():
        turn.answer_request(prompt.request, False, briefs.STOPPED_WAITING)
        prompt.request = ""


def at_rest(turn: Turn) -> None:
    """An agent with no hooks cannot say that its turn is over, but handing over to a person means as much."""
    session = turn.session
    if not session.hooks and session.state == "busy" and not session.has_mail:
        become(turn, "idle")


def probe(turn: Turn) -> None:
    if turn.session.launch:
        turn.do(Probe(turn.item.site, turn.session.launch))


def is_current(turn: Turn, generation: int) -> bool:
    session = turn.session
    return session.live and session.launch is not None and session.launch.generation == generation


def remember_conversation(turn: Turn, conversation: str) -> None:
    session = turn.session
    if conversation and session.launch:
        session.launch = replace(session.launch, conversation=conversation)


def become(turn: Turn, state: AgentState) -> None:
    if turn.session.state != state:
        turn.session.state, turn.session.since = state, turn.now
