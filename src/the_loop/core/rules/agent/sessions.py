"""The agent's life: it queues for a place, starts, is handed its mail, and is parked when it only waits."""

import hashlib

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import Deliver, Probe, StartAgent, StopAgent
from the_loop.core.model.events import AgentStarted, Delivered, SlotNeeded, SlotOffered
from the_loop.core.model.item import AgentState
from the_loop.core.model.values import Launch
from the_loop.core.rules.background import files
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import for_agents
from the_loop.process import assignment
from the_loop.process.graph import COMPLETE

START_PATIENCE, RECEIPT_PATIENCE, HOLD_RETRY, WATCH_INTERVAL = 90, 30, 2, 60
REMIND_AFTER = 20
OWN_DEADLINES = ("start", "receipt", "hold", "remind", "watch", "park")


def owes_work(draft: DecisionBuilder) -> bool:
    """Whether the next move is the agent's."""
    item = draft.item
    delegating = item.run.awaits_delegates and any(linked.delegated == "working" for linked in item.open_pulls)
    if item.paused or item.run.question or item.run.pending_check or item.agent.prompts or delegating:
        return False
    if item.node == COMPLETE:
        return not item.run.completed_at and not (item.open_pulls and draft.graph.merges)
    return draft.kind == "work" and not (item.run.critique and item.run.critique.running)


def converge(draft: DecisionBuilder) -> None:
    item, session = draft.item, draft.session
    if item.ended or item.workspace.teardown or draft.kind in ("", "selection"):
        return
    if item.run.awaits_delegates and owes_work(draft):
        item.run.awaits_delegates = False
        draft.tell(for_agents.DELEGATES_DONE.format(brief=transitions.brief(draft)))
    if session.running and not (item.paused or item.run.escalation):
        checkouts.ensure(draft)  # Checkouts that came into doubt under it would otherwise refuse its every claim.
    if session.state in ("off", "queued", "placed"):
        _seek_start(draft)
    elif _can_deliver(draft) and draft.facts.more_waiting:
        draft.set_deadline("hold", 0)  # Messages that came together go in one turn.
    elif _can_deliver(draft):
        deliver(draft)
    _watch_over(draft)


def _seek_start(draft: DecisionBuilder) -> None:
    item, session = draft.item, draft.session
    blocked = "settle" in item.deadlines or (item.run.backlog and item.run.backlog.waits_for)
    has_work = (session.has_unread or owes_work(draft)) and not blocked
    if item.paused or item.run.escalation or "backoff" in item.deadlines or not has_work:
        become(draft, "off")
    elif session.state == "off":
        become(draft, "queued")
    elif session.state == "placed" and checkouts.ensure(draft) and not files.hold_messages(draft):
        _start(draft)


def _start(draft: DecisionBuilder) -> None:
    item, session, chosen = draft.item, draft.session, draft.item.run.selections
    if not session.has_unread:
        draft.tell(for_agents.CARRY_ON.format(brief=transitions.brief(draft)))
    last = session.launch
    session.launch = Launch(
        harness=chosen.harness,
        generation=last.generation + 1 if last else 1,
        epoch=item.agent.epoch,
        nonce=hashlib.sha256(f"{item.ref} {draft.now!r}".encode()).hexdigest()[:10],
        model=chosen.model,
        effort=chosen.effort,
        conversation=last.conversation if last and last.harness == chosen.harness else "",
    )
    preamble = for_agents.opening(
        assignment.preamble(draft.graph, transitions.context(draft)), item, transitions.brief(draft) if last else ""
    )
    files.hand_over(draft)
    become(draft, "starting")
    session.launched, session.handing, session.sent, session.resends = False, True, session.queued, 0
    session.started = draft.now
    checkouts.note_use(draft)
    draft.do(StartAgent(item.site, session.launch, session.read + 1, session.queued, preamble=preamble))


def on_slot_offered(draft: DecisionBuilder, offer: SlotOffered) -> None:
    if draft.session.state == "queued":
        become(draft, "placed")


def on_started(draft: DecisionBuilder, started: AgentStarted) -> None:
    session, launch = draft.session, draft.session.launch
    if launch and launch.generation == started.generation:  # It ran, even if it has been told to stop since.
        draft.log("session.spawned", generation=launch.generation, harness=launch.harness, resumed=started.resumed)
    if draft.item.ended or not is_current(draft, started.generation):
        return draft.because("overtaken")
    session.launched, session.hooks = True, started.hooks
    remember_conversation(draft, started.conversation)
    _handed(draft, started.through, read=not started.hooks)


def _can_deliver(draft: DecisionBuilder) -> bool:
    item, session = draft.item, draft.session
    held_back = item.paused or item.agent.prompts or "hold" in item.deadlines or "backoff" in item.deadlines
    free = session.state in ("idle", "busy") and not session.handing and session.sent == session.read
    return session.has_unread and free and not held_back and not files.hold_messages(draft)


def deliver(draft: DecisionBuilder, again: bool = False) -> None:
    """A repeat carries the same messages under the same numbers."""
    session = draft.session
    assert session.launch is not None
    session.handing, session.sent = True, session.sent if again else session.queued
    draft.do(Deliver(draft.item.site, session.launch, session.read + 1, session.sent, again=session.resends))


def on_delivered(draft: DecisionBuilder, delivered: Delivered) -> None:
    session = draft.session
    if not is_current(draft, delivered.generation):
        return draft.because("overtaken")
    if delivered.outcome in ("sent", "read"):
        return _handed(draft, delivered.through, read=delivered.outcome == "read" or not session.hooks)
    session.handing, session.sent = False, session.read
    draft.set_deadline("hold", HOLD_RETRY)
    if delivered.outcome == "dead":
        probe(draft)
    elif session.held != delivered.detail:
        session.held = delivered.detail
        draft.log("message.held", reason=delivered.detail)


def _handed(draft: DecisionBuilder, through: int, read: bool) -> None:
    session = draft.session
    session.handing, session.sent = False, max(through, session.read)
    if session.state != "blocked":
        session.held = ""
    if read:
        confirm(draft, through)
    if not session.hooks:
        session.silent = False
        become(draft, "busy")


def confirm(draft: DecisionBuilder, through: int) -> None:
    session = draft.session
    through = min(through, session.queued)
    if through > session.read:
        draft.log("message.read" if session.hooks else "message.sent", first=session.read + 1, through=through)
        session.read, session.sent, session.resends = through, max(session.sent, through), 0
        draft.clear_deadlines("receipt")  # Any that is still owed gets its full time.


def _watch_over(draft: DecisionBuilder) -> None:
    """Each of these deadlines stands for exactly as long as its condition does."""
    item, session = draft.item, draft.session
    undisturbed = not session.handing and (not session.has_unread or bool(item.paused))
    idle, owes = session.state == "idle" and undisturbed, owes_work(draft)
    held_up = "backoff" in item.deadlines or any(prompt.request for prompt in item.agent.prompts.values())
    waits = (idle and not owes and not item.run.pending_check) or (session.running and held_up)
    heard = not item.workspace.assignment.unreachable  # Silence says nothing of an agent that cannot be heard.
    wanted = {
        "start": (session.state == "starting" and session.launched and heard, START_PATIENCE),
        "receipt": (session.running and not session.handing and session.sent > session.read, RECEIPT_PATIENCE),
        "remind": (idle and owes and session.hooks and "backoff" not in item.deadlines, REMIND_AFTER),
        "park": (waits, draft.settings.routing.tmux.park_after_seconds),
        "watch": (session.state == "busy" and session.launched, WATCH_INTERVAL),
    }
    for name, (holds, seconds) in wanted.items():
        if holds:
            item.deadlines.setdefault(name, draft.now + seconds)
        else:
            draft.clear_deadlines(name)


def on_slot_needed(draft: DecisionBuilder, need: SlotNeeded) -> None:
    park(draft)


def park(draft: DecisionBuilder) -> None:
    draft.log("session.parked")
    stop(draft, "parked")


def stop(draft: DecisionBuilder, why: str) -> None:
    session = draft.session
    if session.launch and session.live:
        become(draft, "stopping")
        draft.clear_deadlines(*OWN_DEADLINES)
        draft.log("session.stopping", why=why)
        # The probe collects the last receipts and usage, which a stopped agent may not have reported.
        draft.do(StopAgent(draft.item.site, session.launch), Probe(draft.item.site, session.launch))


def gone(draft: DecisionBuilder) -> None:
    """What was sent but never confirmed goes to the next agent."""
    session = draft.session
    become(draft, "off")
    session.launched, session.handing, session.sent, session.held = False, False, session.read, ""
    draft.clear_deadlines(*OWN_DEADLINES)
    for prompt in draft.item.agent.prompts.values():
        draft.answer_request(prompt.request, False, for_agents.STOPPED_WAITING)
        prompt.request = ""


def revoke(draft: DecisionBuilder) -> None:
    """The agent is gone, and its token dead."""
    draft.session.epoch += 1
    gone(draft)


def forget_conversation(draft: DecisionBuilder) -> None:
    session = draft.session
    session.launch = session.launch and replace(session.launch, conversation="")


def drop_messages(draft: DecisionBuilder) -> None:
    """What an earlier run left unread is not for the next."""
    session = draft.session
    if session.has_unread:
        session.dropped.append((session.read + 1, session.queued))
    rewind(draft, session.queued)


def rewind(draft: DecisionBuilder, read: int) -> None:
    """Messages after this one are delivered, perhaps again."""
    draft.session.sent = draft.session.read = read


def at_rest(draft: DecisionBuilder) -> None:
    """An agent with no hooks cannot say that its turn is over, but handing over to a person means as much."""
    session = draft.session
    if not session.hooks and session.state == "busy" and not session.has_unread:
        become(draft, "idle")


def probe(draft: DecisionBuilder) -> None:
    if draft.session.launch:
        draft.do(Probe(draft.item.site, draft.session.launch))


def is_current(draft: DecisionBuilder, generation: int) -> bool:
    session = draft.session
    return session.live and session.launch is not None and session.launch.generation == generation


def remember_conversation(draft: DecisionBuilder, conversation: str) -> None:
    session = draft.session
    if conversation and session.launch:
        session.launch = replace(session.launch, conversation=conversation)


def become(draft: DecisionBuilder, state: AgentState) -> None:
    if draft.session.state != state:
        draft.session.state, draft.session.since = state, draft.now
