"""Asking people, and judging their answers. An approval counts only for what its author could have seen."""

import math
from collections.abc import Mapping

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people, reading
from the_loop.core.model import record
from the_loop.core.model.effects import CloseTicket
from the_loop.core.model.events import CommentReceived, Posted
from the_loop.core.model.item import Gate, PendingCheck
from the_loop.core.model.settings import GateRule
from the_loop.core.rules.lifecycle import steering, transitions
from the_loop.core.rules.merge import merging
from the_loop.core.rules.review import critics
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import for_agents, for_people
from the_loop.process import artifacts
from the_loop.process.graph import COMPLETE, Node
from the_loop.process.state import Approval

REMEMBERED_DISMISSALS = 20


def ask(draft: DecisionBuilder, check: PendingCheck) -> None:
    item, node = draft.item, draft.node
    commits = {linked.pull.ref: linked.pull.head for linked in item.open_pulls} if node.approves_commits else {}
    gate = Gate(node.id, item.next_version(), draft.now, check.branches, commits, check.documents)
    gate.first, item.review.gates_opened = item.review.gates_opened == 0, item.review.gates_opened + 1
    gate.text = for_people.review_request(item, node, gate, check, _rule(draft, node.id))
    item.gate = gate
    if gate.branches:
        item.review.shown[node.id] = gate.branches[0].head
    on_pull = item.run.selections.surface == "pr" and item.open_pulls and not node.approves_commits
    draft.log("gate.opened", node=node.id, version=gate.version, commits=commits, documents=gate.documents)
    draft.log("comment.posted", by="the-loop", text=gate.text)
    draft.post(f"{gate.text}\n\n{for_people.HOW_TO_ANSWER}", gate.tag, item.open_pulls[0].pull.ref if on_pull else "")
    draft.chat(gate.text, gate.tag, transitions.gate_buttons(gate))


def on_posted(draft: DecisionBuilder, posted: Posted) -> None:
    gate = draft.item.gate
    if gate is None or posted.tag != gate.tag:
        return
    gate.shown.setdefault(posted.surface, posted.written)
    gate.ahead[posted.surface] = max(0, posted.written.at - draft.now)
    ready = [said for said in gate.early if said.origin.surface == posted.surface]
    gate.early = [said for said in gate.early if said not in ready]
    for said in ready:
        meaning, speaker = reading.meaning_of(said, reading.text_of(said)), people.speaker_of(draft.settings, said)
        if speaker.role == "authorised":
            approve(draft, UserCommand(said, speaker.name, "approve", getattr(meaning, "argument", "")))
        else:  # The config has changed since.
            draft.drop(said.origin, "not-authorised", by=speaker.name)


def approve(draft: DecisionBuilder, order: UserCommand) -> None:
    item, gate, origin = draft.item, draft.item.gate, order.origin
    answers_escalation = (
        not order.said.gate and not order.said.commit and order.said.written.at >= item.run.node_since // 1
    )
    if item.run.escalation and item.run.escalation.over_findings and answers_escalation:
        critics.overrule(draft, order.by)
        return steering.resume(draft, order)
    if gate is None:
        return draft.refuse(origin, "no-gate", for_people.NO_GATE.format(standing=item.status.reason))
    if _awaits_its_request(gate, order.said):
        gate.early.append(order.said)
        return draft.because("approval-held")
    if refusal := _refusal(draft, gate, order):
        return draft.refuse(origin, *refusal)
    if order.argument.strip():
        item.run.approval_notes.append(for_agents.APPROVAL_NOTE.format(by=order.by, note=order.argument))
    if item.landing:
        merging.try_again(draft)
        return draft.accept(origin, "already-approved", for_people.ALREADY_APPROVED.format(standing=item.status.reason))
    vote = Approval(gate.node, order.by, record.iso(draft.now), gate.documents, dict(gate.commits), origin.url)
    gate.votes = [*(other for other in gate.votes if other.by != order.by), vote]
    gate.ballots[order.by] = order.said
    draft.log("gate.approved", node=gate.node, by=order.by, commits=gate.commits, documents=gate.documents)
    missing = _rule(draft, gate.node).required - len(gate.votes)
    draft.decided(origin, "approved", order.by, for_people.approved(gate, order.argument))
    if missing > 0:
        draft.announce(for_people.MORE_APPROVALS.format(by=order.by, missing=missing))
    else:
        _pass(draft, gate, order.by)


def _awaits_its_request(gate: Gate, said: CommentReceived) -> bool:
    """An answer can outrun the reply that tells us when its request was posted."""
    by_time = said.origin.surface != "operator" and said.gate is None and not said.commit
    unplaced = said.origin.surface not in gate.shown and said.written.at + 1 > gate.opened
    return by_time and unplaced and not _follows_first_opening(gate, said)


def _follows_first_opening(gate: Gate, said: CommentReceived) -> bool:
    """With no earlier request to mistake it for, an approval need not wait for ours to be posted."""
    return gate.first and _by_our_clock(gate, said) >= gate.opened


def _by_our_clock(gate: Gate, said: CommentReceived) -> float:
    return said.written.at - gate.ahead.get(said.origin.surface, 0)


def _refusal(draft: DecisionBuilder, gate: Gate, order: UserCommand) -> tuple[str, str] | None:
    rule, said = _rule(draft, gate.node), order.said
    listed = order.by.lower() in (name.lower().removeprefix("@") for name in rule.approvers)
    # The operator's token names nobody, so it could be any approver over again.
    anonymous = said.origin.surface == "operator" and rule.required > 1
    if not listed and (rule.approvers or anonymous):
        return "not-an-approver", for_people.not_an_approver(gate.node, rule)
    if said.origin.url in draft.item.review.dismissed:
        return "dismissed-review", for_people.DISMISSED
    if not _is_current(gate, said, draft.item.review.gate_closed_at):
        return "stale-approval", for_people.STALE_APPROVAL
    if merging.abandoned(draft):
        return "pull-closed", for_people.PULLS_CLOSED
    return None


def _is_current(gate: Gate, said: CommentReceived, last_closed_at: float) -> bool:
    shown_at = gate.shown.get(said.origin.surface)
    if said.gate is not None:
        # A store that was restored from a backup uses versions again, so an older message may name this one.
        since = shown_at.at if shown_at else math.floor(gate.opened)
        return said.gate == gate.version and (said.origin.surface == "operator" or said.written.at >= since)
    if said.commit:
        shown = [*gate.commits.values()] or [branch.head for branch in gate.branches]
        if len(said.commit) < 7 or not any(commit.startswith(said.commit.lower()) for commit in shown):
            return False
        # An earlier request may have shown the same commit, and have been turned down or had another base.
        # GitHub also moves an approving review to the new commit after a rebase.
        if len(shown) == 1 and gate.commits and _by_our_clock(gate, said) >= last_closed_at:
            return True
    if shown_at is None or _follows_first_opening(gate, said):
        return said.written.at >= (math.floor(gate.opened) if said.origin.surface == "github" else gate.opened)
    return said.written > shown_at if said.written.order and shown_at.order else said.written.at >= shown_at.at


def _pass(draft: DecisionBuilder, gate: Gate, by: str) -> None:
    item, node = draft.item, draft.node
    item.run.approvals = [*(old for old in item.run.approvals if old.node != gate.node), *gate.votes]
    outcome = for_people.APPROVED_BY.format(names=", ".join(vote.by for vote in gate.votes))
    following = draft.on_path(item.run.return_to.pop(node.id, node.next))
    if following.id == COMPLETE and node.approves_commits and item.open_pulls and draft.graph.merges:
        draft.chat(f"{gate.text}\n\n{outcome}", gate.tag)
        return merging.begin(draft, gate, by)
    transitions.close_gate(draft, outcome)
    transitions.send_to(draft, following, "approved", by)
    if following.id == COMPLETE and not item.pulls:
        draft.do(CloseTicket(item.ref))


def changes(draft: DecisionBuilder, order: UserCommand) -> None:
    item, gate, origin = draft.item, draft.item.gate, order.origin
    if order.said.gate is not None and (gate is None or order.said.gate != gate.version):
        return draft.refuse(origin, "stale-button", for_people.STALE_CHANGES.format(note=order.argument))
    note, item.run.question = order.argument.strip(), ""
    draft.tell(for_agents.CHANGES.format(note=note or for_agents.SEE_COMMENTS), order.by, origin.url)
    draft.log("gate.changes_requested", node=item.node, by=order.by, message=draft.session.queued)
    if item.run.escalation:
        return steering.resume(draft, UserCommand(order.said, order.by, "resume", ""))
    draft.decided(origin, "changes-requested", order.by, for_people.changes_requested(note))
    if draft.kind == "gate":
        if item.landing and item.landing.step in ("merging", "enqueued"):
            draft.say(origin, for_people.MERGE_UNDER_WAY)
        transitions.close_gate(draft, for_people.CHANGES_BY.format(name=order.by))
        transitions.send_to(draft, author_of(draft, draft.node), "changes", order.by, note)


def take_back(draft: DecisionBuilder, url: str) -> None:
    """A comment that was deleted, or that no longer says so, approves nothing any more."""
    if url and (gate := draft.item.gate):
        gate.early = [said for said in gate.early if said.origin.url != url]
        if any(vote.url == url for vote in gate.votes):
            withdraw(draft, url)


def withdraw(draft: DecisionBuilder, url: str) -> None:
    """A dismissed review approves nothing any more."""
    gate = draft.item.gate
    if url:
        draft.item.review.dismissed = [*draft.item.review.dismissed, url][-REMEMBERED_DISMISSALS:]
    if gate is None or not url or all(vote.url != url for vote in gate.votes):
        return draft.because("nothing-new")
    draft.log("gate.withdrawn", node=gate.node, url=url)
    draft.because("approval-withdrawn")
    gate.votes = [vote for vote in gate.votes if vote.url != url]
    if draft.item.landing:
        transitions.close_gate(draft, for_people.GATE_REPLACED)


def author_of(draft: DecisionBuilder, gate: Node) -> Node:
    """Where work that a gate turned down is done again."""
    node = draft.graph.rework(gate, draft.item.run.selections.skipped, draft.item.run.selections.opted_in)
    return node if node.kind == "work" else draft.graph.node(gate.on_changes)


def first_voided(draft: DecisionBuilder, files: Mapping[str, str]) -> Node | None:
    """The first gate behind the item whose documents are no longer what was approved."""
    approved = {approval.node: approval.documents for approval in draft.item.run.approvals if approval.documents}
    for node in draft.path:
        if node.id == draft.item.node:
            break
        now = (
            artifacts.fingerprints(draft.graph, node, files, draft.item.run.selections) if node.id in approved else None
        )
        if now is not None and now != approved[node.id]:
            return node
    return None


def void(draft: DecisionBuilder, gate: Node) -> None:
    item = draft.item
    draft.log("gate.voided", node=gate.id)
    item.run.return_to[gate.id] = item.node


def _rule(draft: DecisionBuilder, gate: str) -> GateRule:
    return draft.settings.routing.gates.get(gate, GateRule())
