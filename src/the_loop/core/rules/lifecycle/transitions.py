"""Moving the pointer, and telling the agent where it now stands."""

from itertools import pairwise

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import record, refs
from the_loop.core.model.effects import Button, CloseTicket, Export, SetGateStatus
from the_loop.core.model.item import Escalation, Gate, Item, ResumePrompt, Selecting
from the_loop.core.rules.lifecycle import states
from the_loop.core.text import about_proof, for_agents, for_people
from the_loop.process import assignment, export, selection
from the_loop.process.graph import COMPLETE, ESCALATED, Node
from the_loop.process.state import How, Transition

# `graph complete` waits a little longer than this for its verdict; a later one goes as a message as well.
CLAIM_PATIENCE = 80
LONGEST_DETAIL = 20_000


def enter(draft: DecisionBuilder, node: Node, how: How, by: str = "", note: str = "") -> None:
    """Whatever was pending at the node that is left is over, but for claims, which wait for their `verdict`."""
    item = draft.item
    close_gate(draft, for_people.GATE_OVERTAKEN)
    draft.log("phase.entered", node=node.id, previous=item.node, how=how, by=by, note=note)
    if item.run.critique and ESCALATED not in (item.node, node.id):
        item.run.critique = None
    item.run.transitions.append(Transition(node.id, record.iso(draft.now), how, by, note[:200]))
    item.run.node, item.run.node_since, item.run.blocks, item.run.question = node.id, draft.now, 0, ""
    close_checklist(draft, for_people.NOT_SELECTING)
    item.run.escalation = None
    if node.kind == "selection":
        offer_phases(draft)
    write_exports(draft)
    if node.id == COMPLETE and how == "approved" and _no_merge_closes(item):
        draft.do(CloseTicket(item.ref))


def _no_merge_closes(item: Item) -> bool:
    """A closing keyword reaches only a ticket on the pull request's own service."""
    is_elsewhere = all(refs.service_of(linked.pull.ref) != refs.service_of(item.ref) for linked in item.pulls)
    return not item.pulls or (is_elsewhere and item.merged and not item.open_pulls)


def send_to(draft: DecisionBuilder, node: Node, how: How, by: str = "", note: str = "", preface: str = "") -> None:
    """Enter a node, and wake the agent if there is work for it there."""
    enter(draft, node, how, by, note)
    notes: list[str] = []
    if has_work(node):
        notes, draft.item.run.approval_notes = draft.item.run.approval_notes, []
    text = "\n\n".join([preface, *notes, brief(draft)]).strip()
    verdict(draft, how in ("passed", "approved"), text, wake=has_work(node))


def has_work(node: Node) -> bool:
    return node.kind == "work" or node.id == COMPLETE


def verdict(draft: DecisionBuilder, ok: bool, text: str, wake: bool) -> None:
    """Answer the claims that wait. With `wake`, an agent that may not hear that answer is sent the text."""
    check, draft.item.run.pending_check = draft.item.run.pending_check, None
    claims = check.claims if check else []
    for claim in claims:
        draft.answer_request(claim.request, ok, text)
    heard = check and claims and draft.now - check.began < CLAIM_PATIENCE and draft.session.running
    if wake and not heard:
        draft.tell(text)


def close_gate(draft: DecisionBuilder, outcome: str) -> None:
    """Take the request down wherever it was made. An approval that has not yet been acted on goes with it."""
    item, gate = draft.item, draft.item.gate
    if gate is None:
        return
    if gate.approved and item.open_pulls:
        item.run.approvals = [approval for approval in item.run.approvals if approval.node != gate.node]
        mark_commits(draft, gate.commits, passed=False)
    if any(proof.pending for proof in gate.proofs.values()):
        gate.text, gate.outdated = about_proof.cut_short(item, gate), True
    if not gate.approved:
        draft.chat(f"{gate.text}\n\n{outcome}", gate.tag)
    elif gate.outdated:
        show_approved(draft, gate)
    if gate.verdict or gate.outdated:
        draft.post(gate.text, gate.tag)
    for said in gate.early:
        draft.refuse(said.origin, "stale-approval", for_people.STALE_APPROVAL)
    item.gate, item.review.gate_closed_at = None, draft.now


def show_approved(draft: DecisionBuilder, gate: Gate) -> None:
    draft.chat(f"{gate.text}\n\n{for_people.approved_by(gate)}", gate.tag)


def close_checklist(draft: DecisionBuilder, why: str) -> None:
    selecting, draft.item.run.selecting = draft.item.run.selecting, None
    if selecting and selecting.execute:
        draft.refuse(selecting.execute, "not-selecting", why)


def mark_commits(draft: DecisionBuilder, commits: dict[str, str], passed: bool) -> None:
    if draft.can.hosted and draft.graph.merges:
        description = for_people.GATES_PASSED if passed else for_people.GATES_PENDING
        draft.do(*(SetGateStatus(ref, commit, passed, description) for ref, commit in commits.items()))


def escalate(draft: DecisionBuilder, cause: str, detail: str = "", over_findings: bool = False) -> None:
    """Hand the item to a person, once. Away from the agent's own nodes a pause does that without undoing a gate."""
    item = draft.item
    if item.run.escalation or item.paused:
        return verdict(draft, False, for_agents.ESCALATED.format(cause=cause), wake=False)
    draft.log("item.escalated", node=item.node, cause=cause)
    halt(draft, for_people.escalated(cause, detail, over_findings), detail[:LONGEST_DETAIL])
    if draft.kind == "work":
        left = item.node
        enter(draft, draft.graph.node(ESCALATED), "escalated", note=cause)
        item.run.escalation = Escalation(left, cause, over_findings)
    else:
        states.pause(item, "trouble", cause)
    verdict(draft, False, f"{detail}\n\n{for_agents.ESCALATED.format(cause=cause)}".strip(), wake=False)


def halt(draft: DecisionBuilder, text: str, detail: str = "") -> None:
    """Say why the item stands still, with a button that resumes it from this and nothing later."""
    offer = draft.item.resume_prompt = ResumePrompt(draft.item.next_version(), text, detail)
    draft.announce(text, offer.tag, resume_button(offer))


def resume_button(offer: ResumePrompt) -> tuple[Button, ...]:
    return (Button("Resume", "resume", offer.version),)


def close_halt(draft: DecisionBuilder, outcome: str) -> None:
    if offer := draft.item.resume_prompt:
        draft.chat(f"{offer.text}\n\n{outcome}", offer.tag)
        draft.item.resume_prompt = None


def context(draft: DecisionBuilder) -> assignment.Context:
    item = draft.item
    return assignment.Context(
        ref=item.ref,
        item_id=refs.item_id(item.ref),
        spec_dir=item.site.spec_dir,
        selections=item.run.selections,
        test_command=test_command(draft, item.workspace.checkouts[0].repo.name),
        local=not draft.can.hosted,
        merged=item.merged,
        passed=frozenset(left.node for left, then in pairwise(item.run.transitions) if then.how == "passed"),
        has_critic=has_critic(draft),
        criticised=frozenset(item.run.criticised),
        critic_reported=item.run.critique is not None and not item.run.critique.running,
        finish_grace=draft.settings.routing.tmux.finish_grace_seconds,
    )


def brief(draft: DecisionBuilder) -> str:
    return assignment.brief(draft.graph, draft.node, context(draft))


def has_critic(draft: DecisionBuilder) -> bool:
    critic = draft.settings.agent.critic
    return bool(critic.command) or (critic.harness or draft.item.run.selections.harness) != "command"


def test_command(draft: DecisionBuilder, repo: str) -> str:
    ticket = draft.item.ticket
    return (ticket.test_command if ticket else "") or draft.settings.repository(repo).test_command


def setup_command(draft: DecisionBuilder, repo: str) -> str:
    ticket = draft.item.ticket
    return (ticket.setup_command if ticket else "") or draft.settings.repository(repo).setup_command


def exports(draft: DecisionBuilder, item: Item) -> dict[str, str]:
    if not draft.graph.exports:
        return {}
    files = {
        **export.files(record.state_of(item, draft.graph)),
        **{name: export.as_written(text) for name, text in item.run.critic_reports.items()},
    }
    return {f"{item.site.spec_dir}/{name}": text for name, text in files.items()}


def exports_at(draft: DecisionBuilder, node: Node) -> dict[str, str]:
    """The exports as they will be once the item has entered the node."""
    item = draft.item
    entered = [] if item.node == node.id else [Transition(node.id, record.iso(draft.now), "passed")]
    return exports(
        draft, replace(item, run=replace(item.run, node=node.id, transitions=[*item.run.transitions, *entered]))
    )


def write_exports(draft: DecisionBuilder) -> None:
    if draft.item.workspace.state == "ready" and (files := exports(draft, draft.item)):
        draft.do(Export(draft.item.site, files))


def options(draft: DecisionBuilder) -> selection.Options:
    agent, own = draft.settings.agent, draft.item.workspace.checkouts[0].repo.name
    others = draft.settings.hosted_repositories() if draft.can.hosted else []
    return selection.Options(
        harnesses=tuple(dict.fromkeys([agent.harness or "claude", *agent.harnesses])),
        models=tuple(dict.fromkeys([agent.model, *agent.models])),
        efforts=tuple(dict.fromkeys([agent.effort, *agent.efforts])),
        repos=tuple(dict.fromkeys([own, *others])),
        pulls=draft.can.hosted,
    )


def offer_phases(draft: DecisionBuilder) -> None:
    selecting = draft.item.run.selecting = Selecting(draft.item.next_version(), options(draft))
    rows = selection.rows(draft.graph, selecting.options)
    text = selection.render(rows, tickable=not draft.can.hosted or (draft.can.checklists and _knows_editors(draft)))
    draft.log("comment.posted", by="the-loop", text=text)
    draft.post(text, selecting.tag)
    show_checklist(draft, selecting)


def _knows_editors(draft: DecisionBuilder) -> bool:
    return draft.can.edit_history or draft.settings.webhook(refs.service_of(draft.item.ref)).enabled


def show_checklist(draft: DecisionBuilder, selecting: Selecting, move: bool = False) -> None:
    """Chat shows a tick only to whoever made it, until the list is drawn again."""
    offered = selection.rows(draft.graph, selecting.options)
    rows = tuple(replace(row, ticked=selecting.ticks.get(row.key, row.ticked)) for row in offered)
    text = f"{for_people.CHOOSE_PHASES}\n\n{selection.SMALL_WORK}"
    draft.chat(text, selecting.tag, (Button("Execute", "execute", selecting.version),), rows, move)


def gate_buttons(gate: Gate) -> tuple[Button, ...]:
    return Button("Approve", "approve", gate.version), Button(
        "Request changes", "changes", gate.version, for_people.ASK
    )
