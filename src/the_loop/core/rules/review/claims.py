"""`graph complete` is a claim. The daemon inspects the work, publishes what passed, and only then moves on."""

from collections.abc import Sequence

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import Inspect, OpenPull, Publish
from the_loop.core.model.events import Claim, Inspected, Published
from the_loop.core.model.item import PendingCheck
from the_loop.core.rules.agent import sessions, verbs
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import heads
from the_loop.core.rules.review import critics, gates, proof, requirements, stretches
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import for_agents, for_people
from the_loop.core.text.quoting import as_code, one_line
from the_loop.process import artifacts
from the_loop.process.graph import COMPLETE, Node

MOST_BLOCKS = 5


def on_claim(draft: DecisionBuilder, claim: Claim) -> None:
    item, node = draft.item, draft.node
    visited = {transition.node for transition in item.run.transitions}
    passing = item.run.pending_check.passed if item.run.pending_check else []
    current = claim.node in ("", *passing, *stretches.handed_over(draft))
    if not current and claim.node not in visited:
        draft.answer(
            claim, for_agents.NOT_THERE.format(claimed=claim.node[:80], brief=transitions.brief(draft)), ok=False
        )
    elif item.paused or item.run.escalation:
        cause = item.run.escalation.cause if item.run.escalation else item.paused
        draft.answer(claim, for_agents.ESCALATED.format(cause=cause), ok=False)
    elif not current and node.kind not in ("gate", "wait"):
        draft.answer(claim, for_agents.ALREADY_PASSED.format(claimed=claim.node, brief=transitions.brief(draft)))
    elif node.id == COMPLETE:
        verbs.finish(draft, claim)
    elif node.kind == "selection" or item.workspace.state != "ready":
        verbs.too_early(draft, claim)
    elif reason := requirements.reason_to_wait(draft):
        draft.answer(claim, reason, ok=False)
    elif item.run.pending_check:
        item.run.pending_check.claims.append(claim)
    else:
        if draft.session.hooks and draft.session.running:
            sessions.probe(draft)  # One turn can span several phases, and each is charged for its own tokens.
        _inspect(draft, [claim], draft.now)


def converge(draft: DecisionBuilder) -> None:
    """A gate with no request standing, because its commits moved or an operator put it there, is judged afresh."""
    item = draft.item
    at_rest = not (item.gate or item.run.pending_check or item.ended or item.closing or item.paused)
    if at_rest and draft.kind == "gate" and checkouts.ensure(draft):
        _inspect(draft, [], draft.now)


def judges_again(draft: DecisionBuilder, check: PendingCheck) -> bool:
    """A refused push may be the first sign of someone else's, since a green pull request under rework is not polled."""
    trusted = [linked for linked in draft.item.open_pulls if linked.local_branch and linked.pushed]
    for linked in trusted:
        linked.pushed = ""
    if trusted:
        _inspect(draft, check.claims, check.began, check.passed)
    return bool(trusted)


def _inspect(draft: DecisionBuilder, claims: list[Claim], began: float, passed: Sequence[str] = ()) -> None:
    item = draft.item
    item.run.pending_check = PendingCheck(item.next_version(), began, claims, passed=[*passed])
    draft.because(draft.decision.reason or "judging")
    draft.do(
        Inspect(
            item.site,
            item.run.pending_check.round,
            spec_dir=item.site.spec_dir if any(node.documents for node in draft.graph.nodes) else "",
            commands=requirements.commands(draft),
            catch_up=heads.behind_remote(draft),
            settled=tuple(branch.head for branch in item.gate.branches) if item.gate else (),
            tested=tuple(run.commit for run in item.run.test_runs if not run.exit_code),
            passed=tuple(run for run in item.run.test_runs if run.tree and not run.exit_code),
            since=item.run.criticised.get(stretches.last_critic(draft), {}),
            proofs=tuple(path for one in draft.node.documents if one.criteria == "proved" for path in one.paths),
            scopes=proof.queries(draft),
        )
    )


def on_inspected(draft: DecisionBuilder, seen: Inspected) -> None:
    item, check = draft.item, draft.item.run.pending_check
    if check is None or check.round != seen.round:
        return draft.because("overtaken")
    node, destination = draft.node, requirements.destination(draft)
    check.summary = next((claim.summary for claim in reversed(check.claims) if claim.summary.strip()), "")
    if tests := requirements.test_runs(draft, seen):
        item.run.test_runs = tests
    unmet = requirements.unmet(draft, seen, check.summary or (item.run.summary if node.kind != "work" else ""))
    if unmet:
        return _block(draft, check, unmet, seen)
    proof.on_judged(draft, seen)
    if voided := gates.first_voided(draft, seen.files):
        destination = voided
        gates.void(draft, voided)
    elif stretches.outgrew_sparing(draft, seen):
        return transitions.verdict(draft, False, for_agents.CRITIC_RUNS, wake=False)
    elif node.kind == "work" and critics.holds(draft):
        return transitions.verdict(draft, False, for_agents.CRITIC_LOOKS_AGAIN, wake=False)
    check.destination = destination.id
    if not voided:
        stretches.look_ahead(draft, check, seen)
    check.branches = heads.to_publish(draft, seen.checkouts, for_documents=bool(destination.approves))
    check.states = seen.checkouts
    if destination.kind == "gate":
        check.documents = artifacts.fingerprints(draft.graph, destination, seen.files, item.run.selections)
        check.digests = {path: artifacts.digest(seen.files[path]) for path in check.documents}
    _publish(draft, check, destination)


def _block(draft: DecisionBuilder, check: PendingCheck, unmet: list[str], seen: Inspected) -> None:
    item, node = draft.item, draft.node
    if not (check.passed and node.commands):  # Only its commands could tell whether this phase had been begun.
        draft.log("claim.blocked", node=node.id, unmet=unmet)
    draft.because("blocked")
    if check.passed:
        return stretches.stop(draft, check, unmet)
    text = for_agents.unmet(unmet)
    if node.kind == "gate" and not item.gate:
        return transitions.send_to(draft, gates.author_of(draft, node), "voided", preface=text)
    item.run.blocks += 1
    if node.kind == "work" and item.run.blocks >= MOST_BLOCKS:
        return transitions.escalate(draft, _why_blocked(item.run.blocks, unmet, seen), "\n\n".join(unmet))
    transitions.verdict(draft, False, text, wake=True)


def _why_blocked(count: int, unmet: list[str], seen: Inspected) -> str:
    if failed := next((run for run in seen.runs if run.exit_code and for_agents.failed_run(run) in unmet), None):
        return for_people.TESTS_KEEP_FAILING.format(command=as_code(failed.command.line), count=count)
    return for_people.BLOCKED_TOO_OFTEN.format(count=count, unmet=one_line(unmet[0].partition(". ")[0]).rstrip("."))


def _asks_the_same(draft: DecisionBuilder, check: PendingCheck, destination: Node) -> bool:
    """Whether the request that stands shows all that this claim would."""
    gate = draft.item.gate
    if gate is None or (gate.node, gate.documents) != (destination.id, check.documents):
        return False
    same_answer = bool(gate.commits) or check.summary in ("", draft.item.run.summary)
    return not destination.approves_commits or (gate.branches == check.branches and same_answer)


def _publish(draft: DecisionBuilder, check: PendingCheck, destination: Node) -> None:
    item = draft.item
    if _asks_the_same(draft, check, destination):
        repeated = all(claim.node not in ("", destination.id) for claim in check.claims)
        sessions.at_rest(draft)
        return transitions.verdict(
            draft, repeated, for_agents.NOTHING_NEW.format(brief=transitions.brief(draft)), wake=False
        )
    transitions.close_gate(draft, for_people.GATE_REPLACED)
    exports = transitions.exports_at(draft, destination) if destination.kind == "gate" and check.branches else {}
    if exports or heads.unpushed(draft, check.branches):
        draft.do(Publish(item.site, check.round, tuple(check.branches), exports, proof.queries(draft)))
    else:
        _open_missing_pull(draft, check)


def on_published(draft: DecisionBuilder, published: Published) -> None:
    check = draft.item.run.pending_check
    for branch in published.branches:
        heads.note_push(draft, branch)
    if check is None or check.round != published.round:
        return draft.because("overtaken")
    if published.moved:
        return transitions.verdict(draft, False, for_agents.MOVED, wake=draft.kind == "work")
    check.branches = list(published.branches)
    proof.on_published(draft, published.scopes)
    _open_missing_pull(draft, check)


def _open_missing_pull(draft: DecisionBuilder, check: PendingCheck) -> None:
    """A local branch needs no ceremony to be a pull request, and documents may have been promised a draft."""
    item, destination = draft.item, draft.graph.node(check.destination)
    as_draft = bool(destination.approves) and not destination.approves_commits
    wanted = item.run.selections.surface == "pr" if as_draft else not draft.can.hosted
    branch = next((branch for branch in check.branches if not heads.pull_of(draft, branch)), None)
    if not (wanted and branch):
        return arrive(draft)
    repo = item.workspace.checkouts[0].repo
    draft.do(
        OpenPull(item.ref, "", repo, branch, item.title, for_people.DRAFT_BODY, closes=not as_draft, draft=as_draft)
    )


def arrive(draft: DecisionBuilder) -> None:
    """The work is where people can see it."""
    item, check = draft.item, draft.item.run.pending_check
    if check is None or not check.destination:
        return None
    node, destination = draft.node, draft.graph.node(check.destination)
    draft.log("claim.passed", node=node.id)
    draft.because("passed")
    item.run.summary = stretches.summary(draft, check)
    check.passed.append(node.id)
    if check.summary and destination.kind != "gate" and (node.summary or destination.kind == "wait"):
        verbs.summarise(draft, check.summary, check.states[0].head if check.states else "")
    if destination.id != node.id:
        transitions.enter(draft, destination, "voided" if destination.id in item.run.return_to else "passed")
    if destination.kind == "gate":
        gates.ask(draft, check)
    if stretches.go_on(draft, check):
        return _inspect(draft, check.claims, check.began, check.passed)
    if not transitions.has_work(destination):
        sessions.at_rest(draft)
    stretches.stop(draft, check, check.ahead)
