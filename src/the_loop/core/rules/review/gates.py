"""Asking people, and judging their answers. An approval counts only for what its author could have seen."""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people, reading
from the_loop.core.model import record, refs
from the_loop.core.model.effects import OfferPull, ReadPull
from the_loop.core.model.events import CommentReceived, Posted
from the_loop.core.model.item import Gate, PendingCheck
from the_loop.core.model.proof import AnswerKind
from the_loop.core.model.settings import GateRule
from the_loop.core.rules.lifecycle import steering, transitions
from the_loop.core.rules.merge import approval, heads, holds, showing
from the_loop.core.rules.review import answers, critics, proof, requirements
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import about_merging, for_agents, for_people
from the_loop.process import artifacts
from the_loop.process.graph import COMPLETE, Node
from the_loop.process.state import Approval

REMEMBERED_DISMISSALS = 20


def ask(draft: DecisionBuilder, check: PendingCheck) -> None:
    item, node = draft.item, draft.node
    commits = {linked.pull.ref: linked.pull.head for linked in item.open_pulls} if node.approves_commits else {}
    gate = Gate(node.id, item.next_version(), draft.now, check.branches, commits, check.documents)
    gate.first, item.review.gates_opened = item.review.gates_opened == 0, item.review.gates_opened + 1
    notes = [*check.notes, *_warnings(draft, gate)]
    gate.text = for_people.review_request(item, node, gate, check, _rule(draft, node.id), notes)
    _note_bases(draft, gate, check)
    for linked in (one for one in item.open_pulls if one.pull.ref in gate.bases):
        heads.note_shown(linked, gate.bases[linked.pull.ref])
    _offer_pulls(draft, gate)
    item.gate = gate
    proof.open_with_facts(draft, gate)
    gate.verdict = showing.for_request(draft)
    on_pull = item.run.selections.surface == "pr" and item.open_pulls and not node.approves_commits
    draft.log("gate.opened", node=node.id, version=gate.version, commits=commits, documents=gate.documents)
    draft.log("comment.posted", by="the-loop", text=gate.text)
    place = item.open_pulls[0].pull.ref if on_pull else item.ref
    draft.post(for_people.request_on_ticket(gate), gate.tag, place)
    _point_to_request(draft, gate, place)
    draft.chat(gate.shown_text, gate.tag, transitions.gate_buttons(gate))


def _point_to_request(draft: DecisionBuilder, gate: Gate, place: str) -> None:
    """An answer is dated against a post on its own service, so each of the item's other services gets one."""
    item = draft.item
    urls = {item.ref: item.ticket.url if item.ticket else "", **{one.pull.ref: one.pull.url for one in item.open_pulls}}
    for service, ref in {refs.service_of(ref): ref for ref in reversed(urls)}.items():
        if service != refs.service_of(place):
            draft.post(for_people.request_is_elsewhere(place, urls[place]), gate.tag, ref)


def _offer_pulls(draft: DecisionBuilder, gate: Gate) -> None:
    """Once each, so that a reviewer who was taken off, or a draft that a person made, stays so."""
    for linked in (one for one in draft.item.open_pulls if one.pull.ref in gate.commits and one.linked_by == "created"):
        reviewers = draft.settings.repository(heads.repo_name(draft, linked)).reviewers
        if draft.can.hosted and not linked.offered and (reviewers or linked.held_as_draft):
            linked.pull = replace(linked.pull, draft=False)
            draft.do(OfferPull(linked.pull.ref, reviewers), ReadPull(linked.pull.ref))
        linked.offered, linked.held_as_draft = True, False


def _warnings(draft: DecisionBuilder, gate: Gate) -> list[str]:
    asked = [linked for linked in draft.item.open_pulls if linked.pull.ref in gate.commits]
    untested = any(not requirements.test_command(draft, heads.repo_name(draft, linked)) for linked in asked)
    rewritten = [linked for linked in asked if linked.restores]
    warnings = [about_merging.restores(refs.pull_name(one.pull.ref), one.pull.base, one.restores) for one in rewritten]
    for linked in rewritten:
        linked.restores = ()
    return warnings + [about_merging.NO_TESTS] * untested


def _note_bases(draft: DecisionBuilder, gate: Gate, check: PendingCheck) -> None:
    """The request shows each change against its base as it was then."""
    passed = {run.commit for run in draft.item.run.test_runs if not run.exit_code}
    for state, checkout in zip(check.states, draft.item.workspace.checkouts, strict=False):
        for linked in draft.item.open_pulls:
            if linked.pull.ref in gate.commits and heads.target_of(draft, linked) == checkout.repo and state.base:
                gate.bases[linked.pull.ref] = state.base
        if state.up_to_date and state.head in passed:
            gate.proven.append(state.head)
    for linked in (one for one in draft.item.open_pulls if one.pull.ref in gate.commits.keys() - gate.bases.keys()):
        if base := linked.rewritten_base or linked.pull.base_commit:  # No checkout has it, and this may be older.
            gate.bases[linked.pull.ref], gate.moved = base, [*gate.moved, linked.pull.ref]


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
            approve(
                draft,
                UserCommand(
                    said, speaker.name, "approve", getattr(meaning, "argument", ""), getattr(meaning, "anyway", False)
                ),
            )
        else:  # The config has changed since.
            draft.drop(said.origin, "not-authorised", by=speaker.name)


def approve(draft: DecisionBuilder, order: UserCommand) -> None:
    item, gate, origin = draft.item, draft.item.gate, order.origin
    pinned_elsewhere = order.said.gate not in (None, item.resume_prompt and item.resume_prompt.version)
    answers_escalation = (
        not (pinned_elsewhere or order.said.commit) and order.said.written.at >= item.run.node_since // 1
    )
    if item.run.escalation and item.run.escalation.over_findings and answers_escalation:
        critics.overrule(draft, order.by)
        return steering.resume(draft, order)
    if gate is None:
        return draft.refuse(origin, "no-gate", for_people.NO_GATE.format(standing=item.status.reason))
    if _awaits_its_request(gate, order.said, draft.now):
        gate.early.append(order.said)
        return draft.because("approval-held")
    if refusal := _refusal(draft, gate, order):
        return draft.refuse(origin, *refusal)
    answers.note(draft, gate, order.said, order.by, "approved")
    if order.argument.strip():
        item.run.approval_notes.append(for_agents.APPROVAL_NOTE.format(by=order.by, note=order.argument))
    commits = {ref: gate.commits[ref] for ref in holds.covered(gate, order.said)}
    _count(gate, Approval(gate.node, order.by, record.iso(draft.now), gate.documents, commits, origin.url), order.said)
    waived = approval.waive(draft, gate, order.by) if order.anyway else []
    holding = len(gate.holds)
    holds.lift(draft, gate, order.said)
    if gate.approved:
        _record(draft, gate)
        approval.look_again(draft)
    if gate.approved and not waived and holding == len(gate.holds):
        return draft.accept(origin, "already-approved", for_people.ALREADY_APPROVED.format(standing=item.status.reason))
    draft.log("gate.approved", node=gate.node, by=order.by, commits=commits, documents=gate.documents)
    draft.decided(origin, "approved", order.by, for_people.approved(gate, commits, order.argument))
    if waived:
        draft.announce(about_merging.waived(order.by, waived))
    if lacking := _lacking(draft, gate, order, commits):
        draft.announce(lacking)
    elif not gate.approved:
        _pass(draft, gate, order.by)


def _count(gate: Gate, vote: Approval, said: CommentReceived) -> None:
    """A person's newer vote takes the place of those that it covers."""
    replaced = [old for old in gate.votes if old.by == vote.by and old.commits.keys() <= vote.commits.keys()]
    gate.votes = [*(old for old in gate.votes if old not in replaced), vote]
    ballots = {**gate.ballots, _ballot(gate, vote): said}
    gate.ballots = {key: ballots[key] for key in (_ballot(gate, one) for one in gate.votes) if key in ballots}


def _ballot(gate: Gate, vote: Approval) -> str:
    return vote.by if vote.commits.keys() == gate.commits.keys() else " ".join([vote.by, *vote.commits])


def _lacking(draft: DecisionBuilder, gate: Gate, order: UserCommand, commits: dict[str, str]) -> str:
    """What to say if the gate needs more approvals than it has."""
    pulls = [linked.pull.ref for linked in draft.item.open_pulls if linked.pull.ref in gate.commits]
    voters = {ref: {vote.by for vote in gate.votes if ref in vote.commits or not ref} for ref in pulls or [""]}
    missing = {ref: _rule(draft, gate.node).required - len(names) for ref, names in voters.items()}
    if others := [refs.short(ref) for ref in pulls if missing[ref] > 0 and order.by not in voters[ref]]:
        own = ", ".join(map(refs.short, commits))
        return about_merging.OTHER_PULLS.format(by=order.by, pull=own, others=", ".join(others))
    most = max(missing.values())
    return for_people.MORE_APPROVALS.format(by=order.by, missing=most) if most > 0 else ""


def _awaits_its_request(gate: Gate, said: CommentReceived, now: float) -> bool:
    """An answer can outrun the reply that tells us when its request was posted."""
    by_time = said.origin.surface != "operator" and said.gate is None and not said.commit
    unplaced = said.origin.surface not in gate.shown and said.written.at + 1 > gate.opened
    our_clock_is_slow = said.written.at > now
    return by_time and unplaced and (our_clock_is_slow or not _follows_first_opening(gate, said))


def _follows_first_opening(gate: Gate, said: CommentReceived) -> bool:
    """With no earlier request to mistake it for, an approval need not wait for ours to be posted."""
    return gate.first and _by_our_clock(gate, said) >= gate.opened


def _by_our_clock(gate: Gate, said: CommentReceived) -> float:
    return said.written.at - gate.ahead.get(said.origin.surface, 0)


def may_approve(rule: GateRule, by: str, surface: str) -> bool:
    listed = by.lower() in (name.lower().removeprefix("@") for name in rule.approvers)
    # The operator's token names nobody, so it could be any approver over again.
    return listed or not (rule.approvers or (surface == "operator" and rule.required > 1))


def _refusal(draft: DecisionBuilder, gate: Gate, order: UserCommand) -> tuple[str, str] | None:
    rule, said = _rule(draft, gate.node), order.said
    if not may_approve(rule, order.by, said.origin.surface):
        return "not-an-approver", for_people.not_an_approver(gate.node, rule)
    if said.origin.url in draft.item.review.dismissed:
        return "dismissed-review", for_people.DISMISSED
    if not _is_current(gate, said, max(draft.item.review.gate_closed_at, draft.item.merge.words_heard_at)):
        return "stale-approval", for_people.STALE_APPROVAL
    if approval.abandoned(draft):
        return "pull-closed", for_people.PULLS_CLOSED
    return None


def _is_current(gate: Gate, said: CommentReceived, last_closed_at: float) -> bool:
    shown_at = gate.shown.get(said.origin.surface)
    if said.gate is not None:
        # A store that was restored from a backup uses versions again, so an older message may name this one.
        since = shown_at.at if shown_at else math.floor(gate.opened)
        return said.gate == gate.version and (said.origin.surface == "operator" or said.written.at >= since)
    if said.commit:
        shown = (
            [gate.commits[ref] for ref in holds.covered(gate, said)]
            if gate.commits
            else [branch.head for branch in gate.branches]
        )
        if len(said.commit) < 7 or not any(commit.startswith(said.commit.lower()) for commit in shown):
            return False
        # An earlier request may have shown the same commit, and have been turned down or had another base.
        # A forge may also move an approving review to the new commit after a rebase.
        if len(gate.commits) == 1 and _by_our_clock(gate, said) >= last_closed_at:
            return True
    if shown_at is None or _follows_first_opening(gate, said):
        return said.written.at >= (math.floor(gate.opened) if said.origin.on_service else gate.opened)
    return said.written > shown_at if said.written.order and shown_at.order else said.written.at >= shown_at.at


def _record(draft: DecisionBuilder, gate: Gate) -> None:
    run = draft.item.run
    run.approvals = [*(old for old in run.approvals if old.node != gate.node), *gate.votes]


def _pass(draft: DecisionBuilder, gate: Gate, by: str) -> None:
    item, node = draft.item, draft.node
    _record(draft, gate)
    following = draft.on_path(item.run.return_to.pop(node.id, node.next))
    if following.id == COMPLETE and node.approves_commits and item.open_pulls and draft.graph.merges:
        transitions.show_approved(draft, gate)
        return approval.begin(draft, gate, by)
    transitions.close_gate(draft, for_people.approved_by(gate))
    transitions.send_to(draft, following, "approved", by)


def changes(draft: DecisionBuilder, order: UserCommand) -> None:
    item, gate, origin = draft.item, draft.item.gate, order.origin
    if order.said.gate is not None and (gate is None or order.said.gate != gate.version):
        return draft.refuse(origin, "stale-button", for_people.STALE_CHANGES.format(note=order.argument))
    note, item.run.question = order.argument.strip(), ""
    draft.tell(for_agents.CHANGES.format(note=note or for_agents.SEE_COMMENTS), order.by, origin.url)
    draft.log("gate.changes_requested", node=item.node, by=order.by, message=draft.session.queued)
    if item.run.escalation:
        return steering.resume(draft, UserCommand(order.said, order.by, "resume", ""))
    note_answer(draft, order.said, order.by, "changes")
    draft.decided(origin, "changes-requested", order.by, for_people.changes_requested(note))
    if draft.kind == "gate":
        if item.merge.request and item.merge.request.kind != "update":
            draft.say(origin, for_people.MERGE_UNDER_WAY)
        transitions.close_gate(draft, for_people.CHANGES_BY.format(name=order.by))
        transitions.send_to(draft, author_of(draft, draft.node), "changes", order.by, note)


def note_answer(draft: DecisionBuilder, said: CommentReceived, by: str, kind: AnswerKind) -> None:
    """Only if it answers the request that stands, and not one before it."""
    gate = draft.item.gate
    if gate and not said.editor and _is_current(gate, said, draft.item.review.gate_closed_at):
        answers.note(draft, gate, said, by, kind)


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
    gate.ballots = {key: said for key, said in gate.ballots.items() if said.origin.url != url}
    if gate.approved:
        transitions.close_gate(draft, for_people.GATE_REPLACED)


def author_of(draft: DecisionBuilder, gate: Node) -> Node:
    """Where work that a gate turned down is done again."""
    node = draft.graph.rework(gate, draft.item.run.selections.skipped, draft.item.run.selections.opted_in)
    return node if node.kind == "work" else draft.graph.node(gate.on_changes)


def first_voided(draft: DecisionBuilder, files: Mapping[str, str]) -> Node | None:
    """The first gate behind the item whose documents are no longer what was approved."""
    approved = {one.node: one.documents for one in draft.item.run.approvals if one.documents}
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
