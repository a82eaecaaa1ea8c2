"""Whom the item waits for, and the one status message that says so."""

from the_loop.core import refs, words
from the_loop.core.effects import ShowStatus
from the_loop.core.item import Standing, WaitsFor
from the_loop.core.quoting import one_line
from the_loop.core.rules import agent, landing, moves, permissions, walk
from the_loop.core.rules.order import Order
from the_loop.core.turn import Turn
from the_loop.process.graph import COMPLETE

# GitHub allows about 500 writes an hour, so changes that follow each other closely are shown as one.
SETTLING_SECONDS = 2

Wait = tuple[WaitsFor, str, str]  # For whom, why, and the verb that moves it on.


def converge(turn: Turn) -> None:
    item = turn.item
    _take_stock(turn)
    if "status" not in item.deadlines and item.graph and words.status_key(item) != item.status_shown:
        turn.set_deadline("status", SETTLING_SECONDS if item.status_shown else 0)


def show(turn: Turn) -> None:
    item = turn.item
    _take_stock(turn)
    key = words.status_key(item)
    if key == item.status_shown or not item.graph:
        return
    item.status_shown = key
    _show_in_chat(turn)
    if not turn.local and not (item.ended and item.ended.reason in ("issue-deleted", "issue-transferred")):
        phase = item.node if not item.ended or item.node == COMPLETE else "ended"
        pulls = tuple(one.pull.ref for one in item.pulls if one.linked_by != "self" and one.delegated != "working")
        turn.do(ShowStatus(item.ref, _text(turn), f"loop:{phase or 'starting'}", pulls))


def report(turn: Turn, order: Order) -> None:
    text = _text(turn, detailed=True)
    turn.say(order.origin, text)
    turn.accept(order.origin, "answered", text)


def bring_up_to_date_in_chat(turn: Turn) -> None:
    """The item has moved to another channel, where what it waits for must be answerable."""
    item = turn.item
    _show_in_chat(turn)
    if item.selecting:
        walk.show_checklist(turn, item.selecting, move=True)
    elif item.gate and not item.landing:
        turn.chat(item.gate.text, item.gate.tag, walk.gate_buttons(item.gate), move=True)
    if item.halt:
        turn.chat(item.halt.text, item.halt.tag, walk.resume_button(item.halt), move=True)
    if item.question:
        turn.chat(words.QUESTION.format(text=item.question))
    permissions.ask_again_in_chat(turn)


def _text(turn: Turn, detailed: bool = False) -> str:
    return words.status(turn.item, turn.path if turn.item.node else [], detailed)


def _show_in_chat(turn: Turn) -> None:
    turn.chat_status(f"{words.heading(turn.item)}\n{_text(turn)}")


def _take_stock(turn: Turn) -> None:
    item, was = turn.item, turn.item.standing
    waits_for, reason, verb = moves.wait(turn) or (
        _after_the_end(turn) if item.ended else _needs_a_person(turn) or _under_way(turn)
    )
    since = was.since if was.since and (was.waits_for, was.reason) == (waits_for, reason) else turn.now
    item.standing = Standing(waits_for, reason, words.command(verb, item) if verb else "", since)


def _after_the_end(turn: Turn) -> Wait:
    item = turn.item
    assert item.ended is not None
    if item.unsaved:
        return "person", f"the checkout was kept, because its work could not be saved: {item.unsaved}", "cleanup"
    unpushed = any(saved.unpushed for saved in item.saved)
    stopped = item.ended.reason == "stopped" and item.ended.outcome != "completed"
    return "nobody", f"ended: {'stopped' if stopped else item.ended.outcome}", "restore" if unpushed else ""


def _needs_a_person(turn: Turn) -> Wait | None:
    item, session = turn.item, turn.session
    if item.paused or item.escalation:
        return "person", item.escalation.cause if item.escalation else item.paused, "resume"
    if item.prompts:
        prompt = next(iter(item.prompts.values()))
        return "person", f"the agent asks to use {one_line(f'{prompt.tool}: {prompt.detail}')}", "allow"
    if session.held:
        return "person", session.held, "attach"
    if session.silent and session.state == "busy" and agent.owes_work(turn):
        return "person", words.SILENT, "say"
    if item.question:
        return "person", f"the agent asks: {one_line(item.question)}", "say"
    if item.selecting and not item.selecting.execute:
        return "person", "the phases are to be chosen", "execute"
    if item.gate and landing.abandoned(turn):
        return "person", "the pull request was closed without a merge", "changes"
    if item.gate and not item.landing:
        return "person", f"{item.node} awaits approval", "approve"
    if item.node == COMPLETE and item.open_pulls and turn.graph.merges:
        return "person", f"{refs.short(item.open_pulls[0].pull.ref)} is to be merged or closed", ""
    return _merge_needs_a_person(turn) if item.landing and item.open_pulls else None


def _merge_needs_a_person(turn: Turn) -> Wait | None:
    step, pull = turn.item.landing, turn.item.open_pulls[0].pull
    assert step is not None
    name = refs.short(pull.ref)
    if step.step == "manual":
        return "person", f"{name} is approved, and a person merges it", ""
    if step.step in ("refused", "waiting") or (step.detail and turn.local):
        return "person", f"{name} is not merged: {step.detail}", "resume" if step.step == "refused" else ""
    if (pull.checks == "failed" or pull.mergeable == "conflicts") and not _agent_is_on_it(turn):
        return "person", f"{name} has {'failed checks' if pull.checks == 'failed' else 'conflicts'}", "changes"
    return None


def _agent_is_on_it(turn: Turn) -> bool:
    return turn.session.has_mail or turn.session.state in ("starting", "busy")


def _under_way(turn: Turn) -> Wait:
    item, session = turn.item, turn.session
    if not item.node or item.selecting:
        return "daemon", "getting ready", ""
    if session.state == "queued":
        return "place", f"queued behind {turn.settings.routing.max_sessions} running agents (maxSessions)", ""
    if "backoff" in item.deadlines:
        return "daemon", f"{session.trouble}; trying again shortly", "resume"
    if item.workspace == "preparing":
        return "daemon", "preparing the checkout", ""
    if item.judging:
        return "daemon", "judging the agent's work", ""
    if item.landing and not _agent_is_on_it(turn):
        waits = {"checking": "approved; waiting for checks", "enqueued": "approved; in the merge queue"}
        return ("checks", waits[item.landing.step], "") if item.landing.step in waits else ("daemon", "merging", "")
    if item.critique and item.critique.running:
        return "daemon", "the critic is reviewing", ""
    if session.state in ("placed", "starting"):
        return "daemon", "the agent is starting", ""
    if agent.owes_work(turn) or _agent_is_on_it(turn):
        doing = "writing its summary" if item.node == COMPLETE else "working"
        return "agent", f"the agent is {doing}", "attach"
    if item.awaits_delegates:
        return "agent", "its pull requests' agents are working", ""
    if turn.kind == "wait":
        return "nobody", "open to follow-ups until the pull request closes", "say"
    return "daemon", "closing the ticket" if item.completed_at else "getting ready", ""
