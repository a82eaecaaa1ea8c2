"""Asking people, and judging their answers. An approval counts only for what its author could have seen."""

import math
from collections.abc import Mapping

from the_loop.core import briefs, people, reading, record, words
from the_loop.core.effects import CloseTicket
from the_loop.core.events import Posted, Said
from the_loop.core.item import Gate, Judging
from the_loop.core.rules import critics, landing, steering, walk
from the_loop.core.rules.order import Order
from the_loop.core.settings import GateRule
from the_loop.core.turn import Turn
from the_loop.process import artifacts
from the_loop.process.graph import COMPLETE, Node
from the_loop.process.state import Approval

REMEMBERED_DISMISSALS = 20


def ask(turn: Turn, judging: Judging) -> None:
    item, node = turn.item, turn.node
    commits = {linked.pull.ref: linked.pull.head for linked in item.open_pulls} if node.approves_commits else {}
    gate = Gate(node.id, item.next_version(), turn.now, judging.branches, commits, judging.documents)
    gate.first, item.gates_opened = item.gates_opened == 0, item.gates_opened + 1
    gate.text = words.review_request(item, node, gate, judging, _rule(turn, node.id))
    item.gate = gate
    if gate.branches:
        item.shown[node.id] = gate.branches[0].head
    on_pull = item.selections.surface == "pr" and item.open_pulls and not node.approves_commits
    turn.log("gate.opened", node=node.id, version=gate.version, commits=commits, documents=gate.documents)
    turn.log("comment.posted", by="the-loop", text=gate.text)
    turn.post(f"{gate.text}\n\n{words.HOW_TO_ANSWER}", gate.tag, item.open_pulls[0].pull.ref if on_pull else "")
    turn.chat(gate.text, gate.tag, walk.gate_buttons(gate))


def on_posted(turn: Turn, posted: Posted) -> None:
    gate = turn.item.gate
    if gate is None or posted.tag != gate.tag:
        return
    gate.shown.setdefault(posted.surface, posted.written)
    gate.ahead[posted.surface] = max(0, posted.written.at - turn.now)
    ready = [said for said in gate.early if said.origin.surface == posted.surface]
    gate.early = [said for said in gate.early if said not in ready]
    for said in ready:
        meaning, speaker = reading.meaning_of(said, reading.text_of(said)), people.speaker_of(turn.settings, said)
        if speaker.role == "authorised":
            approve(turn, Order(said, speaker.name, "approve", getattr(meaning, "argument", "")))
        else:  # The config has changed since.
            turn.drop(said.origin, "not-authorised", by=speaker.name)


def approve(turn: Turn, order: Order) -> None:
    item, gate, origin = turn.item, turn.item.gate, order.origin
    answers_escalation = not order.said.gate and not order.said.commit and order.said.written.at >= item.node_since // 1
    if item.escalation and item.escalation.over_findings and answers_escalation:
        critics.overrule(turn, order.by)
        return steering.resume(turn, order)
    if gate is None:
        return turn.refuse(origin, "no-gate", words.NO_GATE.format(standing=item.standing.reason))
    if _awaits_its_request(gate, order.said):
        gate.early.append(order.said)
        return turn.because("approval-held")
    if refusal := _refusal(turn, gate, order):
        return turn.refuse(origin, *refusal)
    if order.argument.strip():
        item.approval_notes.append(briefs.APPROVAL_NOTE.format(by=order.by, note=order.argument))
    if item.landing:
        landing.try_again(turn)
        return turn.accept(origin, "already-approved", words.ALREADY_APPROVED.format(standing=item.standing.reason))
    vote = Approval(gate.node, order.by, record.iso(turn.now), gate.documents, dict(gate.commits), origin.url)
    gate.votes = [*(other for other in gate.votes if other.by != order.by), vote]
    gate.ballots[order.by] = order.said
    turn.log("gate.approved", node=gate.node, by=order.by, commits=gate.commits, documents=gate.documents)
    missing = _rule(turn, gate.node).required - len(gate.votes)
    turn.decided(origin, "approved", order.by, words.approved(gate, order.argument))
    if missing > 0:
        turn.announce(words.MORE_APPROVALS.format(by=order.by, missing=missing))
    else:
        _pass(turn, gate, order.by)


def _awaits_its_request(gate: Gate, said: Said) -> bool:
    """An answer can outrun the reply that tells us when its request was posted."""
    by_time = said.origin.surface != "operator" and said.gate is None and not said.commit
    unplaced = said.origin.surface not in gate.shown and said.written.at + 1 > gate.opened
    return by_time and unplaced and not _follows_first_opening(gate, said)


def _follows_first_opening(gate: Gate, said: Said) -> bool:
    """With no earlier request to mistake it for, an approval need not wait for ours to be posted."""
    return gate.first and _by_our_clock(gate, said) >= gate.opened


def _by_our_clock(gate: Gate, said: Said) -> float:
    return said.written.at - gate.ahead.get(said.origin.surface, 0)


def _refusal(turn: Turn, gate: Gate, order: Order) -> tuple[str, str] | None:
    rule, said = _rule(turn, gate.node), order.said
    listed = order.by.lower() in (name.lower().removeprefix("@") for name in rule.approvers)
    # The operator's token names nobody, so it could be any approver over again.
    anonymous = said.origin.surface == "operator" and rule.required > 1
    if not listed and (rule.approvers or anonymous):
        return "not-an-approver", words.not_an_approver(gate.node, rule)
    if said.origin.url in turn.item.dismissed:
        return "dismissed-review", words.DISMISSED
    if not _is_current(gate, said, turn.item.gate_closed_at):
        return "stale-approval", words.STALE_APPROVAL
    if landing.abandoned(turn):
        return "pull-closed", words.PULLS_CLOSED
    return None


def _is_current(gate: Gate, said: Said, last_closed_at: float) -> bool:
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


def _pass(turn: Turn, gate: Gate, by: str) -> None:
    item, node = turn.item, turn.node
    item.approvals = [*(old for old in item.approvals if old.node != gate.node), *gate.votes]
    outcome = words.APPROVED_BY.format(names=", ".join(vote.by for vote in gate.votes))
    following = turn.on_path(item.return_to.pop(node.id, node.next))
    if following.id == COMPLETE and node.approves_commits and item.open_pulls and turn.graph.merges:
        turn.chat(f"{gate.text}\n\n{outcome}", gate.tag)
        return landing.begin(turn, gate, by)
    walk.close_gate(turn, outcome)
    walk.send_to(turn, following, "approved", by)
    if following.id == COMPLETE and not item.pulls:
        turn.do(CloseTicket(item.ref))


def changes(turn: Turn, order: Order) -> None:
    item, gate, origin = turn.item, turn.item.gate, order.origin
    if order.said.gate is not None and (gate is None or order.said.gate != gate.version):
        return turn.refuse(origin, "stale-button", words.STALE_CHANGES.format(note=order.argument))
    note, item.question = order.argument.strip(), ""
    turn.tell(briefs.CHANGES.format(note=note or briefs.SEE_COMMENTS), order.by, origin.url)
    turn.log("gate.changes_requested", node=item.node, by=order.by, message=turn.session.queued)
    if item.escalation:
        return steering.resume(turn, Order(order.said, order.by, "resume", ""))
    turn.decided(origin, "changes-requested", order.by, words.changes_requested(note))
    if turn.kind == "gate":
        if item.landing and item.landing.step in ("merging", "enqueued"):
            turn.say(origin, words.MERGE_UNDER_WAY)
        walk.close_gate(turn, words.CHANGES_BY.format(name=order.by))
        walk.send_to(turn, author_of(turn, turn.node), "changes", order.by, note)


def take_back(turn: Turn, url: str) -> None:
    """A comment that was deleted, or that no longer says so, approves nothing any more."""
    if url and (gate := turn.item.gate):
        gate.early = [said for said in gate.early if said.origin.url != url]
        if any(vote.url == url for vote in gate.votes):
            withdraw(turn, url)


def withdraw(turn: Turn, url: str) -> None:
    """A dismissed review approves nothing any more."""
    gate = turn.item.gate
    if url:
        turn.item.dismissed = [*turn.item.dismissed, url][-REMEMBERED_DISMISSALS:]
    if gate is None or not url or all(vote.url != url for vote in gate.votes):
        return turn.because("nothing-new")
    turn.log("gate.withdrawn", node=gate.node, url=url)
    turn.because("approval-withdrawn")
    gate.votes = [vote for vote in gate.votes if vote.url != url]
    if turn.item.landing:
        walk.close_gate(turn, words.GATE_REPLACED)


def author_of(turn: Turn, gate: Node) -> Node:
    """Where work that a gate turned down is done again."""
    node = turn.graph.rework(gate, turn.item.selections.skipped, turn.item.selections.opted_in)
    return node if node.kind == "work" else turn.graph.node(gate.on_changes)


def first_voided(turn: Turn, files: Mapping[str, str]) -> Node | None:
    """The first gate behind the item whose documents are no longer what was approved."""
    approved = {approval.node: approval.documents for approval in turn.item.approvals if approval.documents}
    for node in turn.path:
        if node.id == turn.item.node:
            break
        now = artifacts.fingerprints(turn.graph, node, files, turn.item.selections) if node.id in approved else None
        if now is not None and now != approved[node.id]:
            return node
    return None


def void(turn: Turn, gate: Node) -> None:
    item = turn.item
    turn.log("gate.voided", node=gate.id)
    item.return_to[gate.id] = item.node


def _rule(turn: Turn, gate: str) -> GateRule:
    return turn.settings.routing.gates.get(gate, GateRule())
