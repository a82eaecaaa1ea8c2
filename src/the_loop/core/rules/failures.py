"""When an effect cannot be carried out, whoever waits for it is told why."""

from the_loop.core import codec, words
from the_loop.core import effects as f
from the_loop.core.events import EffectFailed, MergeAnswered, RuleFailed, Verb
from the_loop.core.item import Standing
from the_loop.core.rules import agent, claims, critics, ending, landing, moves, start, walk
from the_loop.core.turn import Turn
from the_loop.process.clause import items_read


def on_effect_failed(turn: Turn, failure: EffectFailed) -> None:
    item, effect, reason = turn.item, codec.decode_effect(failure.effect), failure.reason
    turn.log("effect.failed", effect=type(effect).__name__, reason=reason)
    turn.because("effect-failed")
    if isinstance(effect, f.Retire | f.StopAgent) and item.tearing:
        ending.on_teardown_failed(turn, reason)
    elif isinstance(effect, f.Evict):
        moves.on_eviction_failed(turn, effect.site.worker, reason)
    elif not _tell_who_asked(turn, effect, reason) and not item.ended:
        _while_open(turn, effect, reason)


def _tell_who_asked(turn: Turn, effect: f.Effect, reason: str) -> bool:
    match effect:
        case f.Push():
            turn.item.pushes = [request for request in turn.item.pushes if request != effect.verb.request]
            turn.answer(effect.verb, reason, ok=False)
        case f.OpenPull() if effect.request:
            turn.answer(Verb(effect.request), reason, ok=False)
        case f.LeaveQueue():
            turn.announce(reason)
        case f.JoinRoom():
            turn.refuse(effect.said.origin, "room-unreachable", reason)
        case f.ReadPull() if effect.proposed_by:
            turn.refuse(effect.proposed_by.origin, "unlinkable-pull", reason)
        case _:
            return False
    return True


def _while_open(turn: Turn, effect: f.Effect, reason: str) -> None:
    item = turn.item
    match effect:
        case f.ReadTicket() | f.ReadGraphs() if not item.node:
            start.give_up(turn, reason)
        case f.Prepare():
            item.workspace = "kept"
            walk.escalate(turn, words.NO_CHECKOUT, reason)
        case f.StartAgent() if agent.is_current(turn, effect.launch.generation):
            agent.stop(turn, "failed-start")  # An earlier attempt may have started it.
            walk.escalate(turn, words.CANNOT_LAUNCH, reason)
        case f.Deliver() if agent.is_current(turn, effect.launch.generation):
            agent.stop(turn, "unreachable")
        case f.StopAgent():
            agent.gone(turn)
            walk.escalate(turn, words.CANNOT_STOP, reason)
        case f.Inspect() | f.Publish() if item.judging and effect.round == item.judging.round:
            if isinstance(effect, f.Inspect) or not claims.judges_again(turn, item.judging):
                _cannot_judge(turn, reason)
        case f.OpenPull() if item.judging:
            _cannot_judge(turn, reason)
        case f.RunCritic():
            critics.on_failed(turn, reason)
        case f.Merge() | f.UpdateBranch():
            landing.on_merge_answered(turn, MergeAnswered(effect.ref, "refused", reason))
        case f.ReadChecklist() | f.ReadRepos() if item.selecting and item.selecting.execute:
            turn.refuse(item.selecting.execute, "checklist-unreadable", reason, read=items_read(item.selecting.clause))
            item.selecting.execute = None
        case f.PostComment() if item.gate and effect.tag == item.gate.tag:
            walk.escalate(turn, words.CANNOT_ASK, reason)
            walk.close_gate(turn, words.GATE_REPLACED)
        case f.CloseTicket():
            walk.escalate(turn, words.CANNOT_CLOSE, reason)


def _cannot_judge(turn: Turn, reason: str) -> None:
    if not turn.session.live:  # Nothing has checked lately that its checkout is still there.
        turn.item.workspace = "kept"
    walk.escalate(turn, words.CANNOT_JUDGE, reason)


def on_rule_failed(turn: Turn, failure: RuleFailed) -> None:
    """As little as possible happens here, since the other rules have just failed on this item."""
    item, cause = turn.item, words.RULE_FAILED.format(reason=failure.reason)
    turn.log("item.parked", reason=failure.reason)
    turn.because("failed")
    if item.paused != cause:
        turn.post(words.PAUSED_BECAUSE.format(cause=cause))
    item.paused, item.deadlines = cause, {}
    walk.hold_merge(turn)
    item.standing = Standing("person", cause, words.command("resume", item), turn.now)
    if turn.session.state == "queued":
        turn.session.state = "off"
