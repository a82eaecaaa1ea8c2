"""Whom the item waits for, and the one status message that says so."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import ShowStatus
from the_loop.core.model.item import Gate, Status, WaitsFor
from the_loop.core.model.values import Stage
from the_loop.core.rules.agent import permissions, sessions
from the_loop.core.rules.lifecycle import backlog, transitions
from the_loop.core.rules.merge import approval, showing
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.rules.workspace import fleet
from the_loop.core.text import about_backlog, about_hosts, about_merging, for_people
from the_loop.core.text.quoting import one_line
from the_loop.process.graph import COMPLETE

# A service may allow only 500 writes an hour, so changes that follow each other closely are shown as one.
SETTLING_SECONDS = 2

Wait = tuple[WaitsFor, str, str]  # For whom, why, and the verb that moves it on.


def converge(draft: DecisionBuilder) -> None:
    item = draft.item
    _take_stock(draft)
    outdated = for_people.status_key(item) != item.status_shown or (
        item.gate and (item.gate.outdated or item.gate.verdict != showing.for_request(draft))
    )
    if "status" not in item.deadlines and item.run.graph and outdated:
        draft.set_deadline("status", SETTLING_SECONDS if item.status_shown else 0)


def show(draft: DecisionBuilder) -> None:
    item = draft.item
    _take_stock(draft)
    if item.gate:
        showing.update_request(draft, item.gate)
    key = for_people.status_key(item)
    if key == item.status_shown or not item.run.graph:
        return
    item.status_shown = key
    _show_in_chat(draft)
    if draft.can.hosted and not (item.ended and item.ended.reason in ("issue-deleted", "issue-transferred")):
        phase = item.node if not item.ended or item.node == COMPLETE else "ended"
        pulls = tuple(one.pull.ref for one in item.pulls if one.linked_by != "self" and one.delegated != "working")
        label, stage, home = f"loop:{phase or 'starting'}", _stage(draft), refs.service_of(item.ref)
        for service in dict.fromkeys([home, *map(refs.service_of, pulls)]):
            there = tuple(ref for ref in pulls if refs.service_of(ref) == service)
            ref, text = (item.ref, _text(draft)) if service == home else (there[0], "")
            draft.do(ShowStatus(ref, text, label, there, stage))


def _stage(draft: DecisionBuilder) -> Stage:
    item = draft.item
    if item.ended:
        return "done" if item.node == COMPLETE or item.run.completed_at else "ended"
    return "review" if item.node == COMPLETE or (item.gate and item.gate.commits) else "working"


def report(draft: DecisionBuilder, order: UserCommand) -> None:
    text = _text(draft, detailed=True)
    draft.say(order.origin, text)
    draft.accept(order.origin, "answered", text)


def bring_up_to_date_in_chat(draft: DecisionBuilder) -> None:
    """The item has moved to another channel, where what it waits for must be answerable."""
    item = draft.item
    _show_in_chat(draft)
    if item.run.selecting:
        transitions.show_checklist(draft, item.run.selecting, move=True)
    elif item.gate and not item.approved:
        draft.chat(item.gate.shown_text, item.gate.tag, transitions.gate_buttons(item.gate), move=True)
    if item.resume_prompt:
        draft.chat(
            item.resume_prompt.text, item.resume_prompt.tag, transitions.resume_button(item.resume_prompt), move=True
        )
    if item.run.question:
        draft.chat(for_people.QUESTION.format(text=item.run.question))
    permissions.ask_again_in_chat(draft)


def _text(draft: DecisionBuilder, detailed: bool = False) -> str:
    return for_people.status(draft.item, draft.path if draft.item.node else [], detailed)


def _show_in_chat(draft: DecisionBuilder) -> None:
    draft.chat_status(f"{for_people.heading(draft.item)}\n{_text(draft)}")


def _take_stock(draft: DecisionBuilder) -> None:
    item, was = draft.item, draft.item.status
    waits_for, reason, verb = fleet.wait(draft) or (
        _after_the_end(draft)
        if item.ended
        else _needs_a_person(draft) or backlog.wait(item) or showing.wait(draft) or _under_way(draft)
    )
    if verb != "allow" and (asked := item.run.hosts.asked):
        reason = about_hosts.PENDING.format(reason=reason, hosts=", ".join(one.detail for one in asked.values()))
    status = Status(waits_for, reason, for_people.command(verb, item) if verb else "", draft.now)
    before = was.interrupted or was
    if same := next((one for one in (was, before) if one.since and _is_same_wait(one, status)), None):
        status.since = same.since
    elif item.paused and was.waits_for == "person":
        status.since = was.since or draft.now
    if item.paused or (was.interrupted and waits_for == "daemon" and same is not before):
        status.interrupted = before
    item.status = status


def _is_same_wait(one: Status, other: Status) -> bool:
    """A request for approval has waited since it was made, whatever is learnt about it meanwhile."""
    same_request = one.next_command == other.next_command and one.next_command.startswith("the-loop approve")
    return same_request or (one.waits_for, one.reason) == (other.waits_for, other.reason)


def _after_the_end(draft: DecisionBuilder) -> Wait:
    item = draft.item
    assert item.ended is not None
    if item.workspace.unsaved:
        return (
            "person",
            f"the checkout was kept, because its work could not be saved: {item.workspace.unsaved}",
            "cleanup",
        )
    unpushed = any(saved.unpushed for saved in item.workspace.saved)
    stopped = item.ended.reason == "stopped" and item.ended.outcome != "completed"
    return "nobody", f"ended: {'stopped' if stopped else item.ended.outcome}", "restore" if unpushed else ""


def _needs_a_person(draft: DecisionBuilder) -> Wait | None:
    item, session = draft.item, draft.session
    if not item.paused and (number := item.needed_host):
        return "person", about_hosts.WAITING.format(host=item.run.hosts.asked[number].detail), "allow"
    if item.paused or item.run.escalation:
        return "person", item.run.escalation.cause if item.run.escalation else item.paused, "resume"
    if item.agent.prompts:
        prompt = next(iter(item.agent.prompts.values()))
        return "person", f"the agent asks to use {one_line(f'{prompt.tool}: {prompt.detail}')}", "allow"
    if session.held:
        return "person", session.held, "attach"
    if session.silent and session.state == "busy" and sessions.owes_work(draft):
        return "person", for_people.SILENT, "say"
    if item.run.question and not item.approved:
        return "person", f"the agent asks: {one_line(item.run.question)}", "say"
    if item.run.selecting and not item.run.selecting.execute:
        return "person", "the phases are to be chosen", "execute"
    if item.gate and approval.abandoned(draft):
        return "person", about_merging.ABANDONED, "changes"
    if item.gate and not item.approved:
        whose = for_people.whose_approval(draft.settings.routing.gates.get(item.gate.node))
        return "person", _awaited(item.gate) + whose + showing.caveat(draft, item.gate), "approve"
    if item.node == COMPLETE and item.open_pulls and draft.graph.merges:
        return "person", f"{refs.pull_name(item.open_pulls[0].pull.ref)} is to be merged or closed", ""
    return None


def _awaited(gate: Gate) -> str:
    if len(gate.documents) > 1:
        return f"{' and '.join(gate.documents) if len(gate.documents) == 2 else 'the documents'} await approval"
    subject = next(iter(gate.documents), "the change" if gate.commits else "the agent's answer")
    return f"{subject} awaits approval"


def _agent_is_on_it(draft: DecisionBuilder) -> bool:
    return draft.session.has_unread or draft.session.state in ("starting", "busy")


def _under_way(draft: DecisionBuilder) -> Wait:
    item, session = draft.item, draft.session
    if not item.node or item.run.selecting:
        return "daemon", "getting ready", ""
    if session.state == "queued":
        rank = about_backlog.PRIORITIES.get(item.ticket.priority) if item.ticket and item.run.backlog else None
        most = draft.settings.routing.max_sessions
        behind = f"queued behind {most} running agent{'s' * (most != 1)} (maxSessions)"
        return "place", f"{rank}, {behind}" if rank else behind, ""
    if "backoff" in item.deadlines:
        soon = "" if session.limit_lifts > draft.now else "; trying again shortly"
        return "daemon", session.trouble + soon, "resume"
    if item.workspace.state == "preparing":
        return "daemon", "preparing the checkout", ""
    if item.run.pending_check:
        return "daemon", "judging the agent's work", ""
    if item.run.critique and item.run.critique.running:
        return "daemon", "the critic is reviewing", ""
    if session.state in ("placed", "starting"):
        return "daemon", "the agent is starting", ""
    if sessions.owes_work(draft) or _agent_is_on_it(draft):
        doing = "writing its summary" if item.node == COMPLETE else "working"
        return "agent", f"the agent is {doing}", "attach"
    if item.run.awaits_delegates:
        return "agent", "its pull requests' agents are working", ""
    if draft.kind == "wait":
        return "nobody", "open to follow-ups until the pull request closes", "say"
    return "daemon", "closing the ticket" if item.run.completed_at else "getting ready", ""
