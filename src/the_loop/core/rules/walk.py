"""Moving the pointer, and telling the agent where it now stands."""

from itertools import pairwise

from msgspec.structs import replace

from the_loop.core import briefs, record, refs, words
from the_loop.core.effects import MERGE_SLOT, Button, Export, LeaveQueue, SetGateStatus
from the_loop.core.item import Escalation, Gate, Halt, Item, Selecting
from the_loop.core.turn import Turn
from the_loop.process import assignment, export, selection
from the_loop.process.graph import COMPLETE, ESCALATED, Node
from the_loop.process.state import How, Transition

# `graph complete` waits a little longer than this for its verdict; a later one goes as a message as well.
CLAIM_PATIENCE = 80


def enter(turn: Turn, node: Node, how: How, by: str = "", note: str = "") -> None:
    """Whatever was pending at the node that is left is over, but for claims, which wait for their `verdict`."""
    item = turn.item
    close_gate(turn, words.GATE_OVERTAKEN)
    if item.node:
        turn.decision.visits.append((item.node, turn.now - item.node_since))
    turn.log("phase.entered", node=node.id, previous=item.node, how=how, by=by, note=note)
    if item.critique and ESCALATED not in (item.node, node.id):
        item.critique = None
    item.transitions.append(Transition(node.id, record.iso(turn.now), how, by, note[:200]))
    item.node, item.node_since, item.blocks, item.question = node.id, turn.now, 0, ""
    close_checklist(turn, words.NOT_SELECTING)
    item.escalation = None
    turn.session.reminders = 0
    if node.kind == "selection":
        offer_phases(turn)
    write_exports(turn)


def send_to(turn: Turn, node: Node, how: How, by: str = "", note: str = "", preface: str = "") -> None:
    """Enter a node, and wake the agent if there is work for it there."""
    enter(turn, node, how, by, note)
    notes: list[str] = []
    if has_work(node):
        notes, turn.item.approval_notes = turn.item.approval_notes, []
    text = "\n\n".join([preface, *notes, brief(turn)]).strip()
    verdict(turn, how in ("passed", "approved"), text, wake=has_work(node))


def has_work(node: Node) -> bool:
    return node.kind == "work" or node.id == COMPLETE


def verdict(turn: Turn, ok: bool, text: str, wake: bool) -> None:
    """Answer the claims that wait. With `wake`, an agent that may not hear that answer is sent the text."""
    judging, turn.item.judging = turn.item.judging, None
    claims = judging.claims if judging else []
    for claim in claims:
        turn.answer_request(claim.request, ok, text)
    heard = judging and claims and turn.now - judging.began < CLAIM_PATIENCE and turn.session.running
    if wake and not heard:
        turn.tell(text)


def close_gate(turn: Turn, outcome: str) -> None:
    """Take the request down wherever it was made. An approval that has not yet been acted on goes with it."""
    item, gate = turn.item, turn.item.gate
    if gate is None:
        return
    if item.landing and item.open_pulls:
        item.approvals = [approval for approval in item.approvals if approval.node != gate.node]
        mark_commits(turn, gate.commits, passed=False)
    if not item.landing:
        turn.chat(f"{gate.text}\n\n{outcome}", gate.tag)
    for said in gate.early:
        turn.refuse(said.origin, "stale-approval", words.STALE_APPROVAL)
    hold_merge(turn)
    item.gate, item.landing, item.gate_closed_at = None, None, turn.now
    turn.clear_deadlines("checks")


def hold_merge(turn: Turn) -> None:
    """A merge that waits out an outage, or in a queue, must not go through after someone has said no."""
    landing = turn.item.landing
    if landing is None or not turn.item.open_pulls:
        return
    turn.decision.withdrawn.append(MERGE_SLOT)
    if landing.step in ("merging", "enqueued"):
        landing.step = "checking"
        if not turn.local:  # A merge whose reply was lost may be in the queue, too.
            turn.do(LeaveQueue(turn.item.open_pulls[0].pull.ref))


def close_checklist(turn: Turn, why: str) -> None:
    selecting, turn.item.selecting = turn.item.selecting, None
    if selecting and selecting.execute:
        turn.refuse(selecting.execute, "not-selecting", why)


def mark_commits(turn: Turn, commits: dict[str, str], passed: bool) -> None:
    if not turn.local and turn.graph.merges:
        description = words.GATES_PASSED if passed else words.GATES_PENDING
        turn.do(*(SetGateStatus(ref, commit, passed, description) for ref, commit in commits.items()))


def escalate(turn: Turn, cause: str, detail: str = "", over_findings: bool = False) -> None:
    """Hand the item to a person, once. Away from the agent's own nodes a pause does that without undoing a gate."""
    item = turn.item
    if item.escalation or item.paused:
        return verdict(turn, False, briefs.ESCALATED.format(cause=cause), wake=False)
    turn.log("item.escalated", node=item.node, cause=cause)
    halt(turn, words.escalated(cause, detail, over_findings))
    if turn.kind == "work":
        left = item.node
        enter(turn, turn.graph.node(ESCALATED), "escalated", note=cause)
        item.escalation = Escalation(left, cause, over_findings)
    else:
        item.paused = cause
    verdict(turn, False, f"{detail}\n\n{briefs.ESCALATED.format(cause=cause)}".strip(), wake=False)


def halt(turn: Turn, text: str) -> None:
    """Say why the item stands still, with a button that resumes it from this and nothing later."""
    offer = turn.item.halt = Halt(turn.item.next_version(), text)
    turn.announce(text, offer.tag, resume_button(offer))


def resume_button(offer: Halt) -> tuple[Button, ...]:
    return (Button("Resume", "resume", offer.version),)


def close_halt(turn: Turn, outcome: str) -> None:
    if offer := turn.item.halt:
        turn.chat(f"{offer.text}\n\n{outcome}", offer.tag)
        turn.item.halt = None


def context(turn: Turn) -> assignment.Context:
    item = turn.item
    return assignment.Context(
        ref=item.ref,
        item_id=refs.item_id(item.ref),
        spec_dir=refs.spec_dir(item.ref),
        selections=item.selections,
        test_command=test_command(turn, item.checkouts[0].repo.name),
        local=turn.local,
        merged=item.merged,
        revisit=any(left.node == item.node and then.how == "passed" for left, then in pairwise(item.transitions)),
        critic_reported=item.critique is not None and not item.critique.running,
        finish_grace=turn.settings.routing.tmux.finish_grace_seconds,
    )


def brief(turn: Turn) -> str:
    node = turn.node if has_critic(turn) else replace(turn.node, critic="")
    return assignment.brief(turn.graph, node, context(turn))


def has_critic(turn: Turn) -> bool:
    critic = turn.settings.agent.critic
    return bool(critic.command) or (critic.harness or turn.item.selections.harness) != "command"


def test_command(turn: Turn, repo: str) -> str:
    ticket = turn.item.ticket
    return (ticket.test_command if ticket else "") or turn.settings.repository(repo).test_command


def exports(turn: Turn, item: Item) -> dict[str, str]:
    if not turn.graph.exports:
        return {}
    files = {**export.files(record.state_of(item, turn.graph)), **item.critic_reports}
    return {f"{refs.spec_dir(item.ref)}/{name}": text for name, text in files.items()}


def exports_at(turn: Turn, node: Node) -> dict[str, str]:
    """The exports as they will be once the item has entered the node."""
    item = turn.item
    entered = [] if item.node == node.id else [Transition(node.id, record.iso(turn.now), "passed")]
    return exports(turn, replace(item, node=node.id, transitions=[*item.transitions, *entered]))


def write_exports(turn: Turn) -> None:
    if turn.item.workspace == "ready" and (files := exports(turn, turn.item)):
        turn.do(Export(turn.item.site, files))


def options(turn: Turn) -> selection.Options:
    agent, own = turn.settings.agent, turn.item.checkouts[0].repo.name
    others = [] if turn.local else turn.settings.github_repositories()
    return selection.Options(
        harnesses=tuple(dict.fromkeys([agent.harness or "claude", *agent.harnesses])),
        models=tuple(dict.fromkeys([agent.model, *agent.models])),
        efforts=tuple(dict.fromkeys([agent.effort, *agent.efforts])),
        repos=tuple(dict.fromkeys([own, *others])),
        pulls=not turn.local,
    )


def offer_phases(turn: Turn) -> None:
    selecting = turn.item.selecting = Selecting(turn.item.next_version(), options(turn))
    rows = selection.rows(turn.graph, selecting.options)
    text = selection.render(rows)
    turn.log("comment.posted", by="the-loop", text=text)
    turn.post(text, selecting.tag)
    show_checklist(turn, selecting)


def show_checklist(turn: Turn, selecting: Selecting, move: bool = False) -> None:
    """Chat shows a tick only to whoever made it, until the list is drawn again."""
    offered = selection.rows(turn.graph, selecting.options)
    rows = tuple(replace(row, ticked=selecting.ticks.get(row.key, row.ticked)) for row in offered)
    turn.chat(words.CHOOSE_PHASES, selecting.tag, (Button("Execute", "execute", selecting.version),), rows, move)


def branch_in(item: str, repo: str) -> str:
    """Tickets of different repositories share numbers, so a branch away from home names its ticket's repository."""
    home = refs.repo_of(item)
    return f"loop/{refs.item_id(item)}" if home in ("", repo) else f"loop/{home}/{refs.item_id(item)}"


def gate_buttons(gate: Gate) -> tuple[Button, ...]:
    return Button("Approve", "approve", gate.version), Button("Request changes", "changes", gate.version, words.ASK)
