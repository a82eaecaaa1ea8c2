"""`graph complete` is a claim. The daemon inspects the work, publishes what passed, and only then moves on."""

from the_loop.core import briefs, refs, words
from the_loop.core.effects import Inspect, OpenPull, Publish
from the_loop.core.events import Claim, Inspected, Published
from the_loop.core.item import Judging
from the_loop.core.rules import agent, critics, demands, gates, heads, verbs, walk
from the_loop.core.turn import Turn
from the_loop.process import artifacts
from the_loop.process.graph import COMPLETE, Node

MOST_BLOCKS = 5


def on_claim(turn: Turn, claim: Claim) -> None:
    item, node = turn.item, turn.node
    visited = {transition.node for transition in item.transitions}
    if claim.node and claim.node not in visited:
        turn.answer(claim, briefs.NOT_THERE.format(claimed=claim.node[:80], brief=walk.brief(turn)), ok=False)
    elif item.paused or item.escalation:
        cause = item.escalation.cause if item.escalation else item.paused
        turn.answer(claim, briefs.ESCALATED.format(cause=cause), ok=False)
    elif claim.node not in ("", node.id) and node.kind not in ("gate", "wait"):
        turn.answer(claim, briefs.ALREADY_PASSED.format(claimed=claim.node, brief=walk.brief(turn)))
    elif node.id == COMPLETE:
        verbs.finish(turn, claim)
    elif node.kind == "selection" or item.workspace != "ready":
        verbs.too_early(turn, claim)
    elif reason := demands.reason_to_wait(turn):
        turn.answer(claim, reason, ok=False)
    elif item.judging:
        item.judging.claims.append(claim)
    else:
        if turn.session.hooks and turn.session.running:
            agent.probe(turn)  # One turn can span several phases, and each is charged for its own tokens.
        _inspect(turn, [claim], turn.now)


def converge(turn: Turn) -> None:
    """A gate with no request standing, because its commits moved or an operator put it there, is judged afresh."""
    item = turn.item
    at_rest = not (item.gate or item.judging or item.ended or item.closing or item.paused)
    if at_rest and turn.kind == "gate" and agent.ensure_checkout(turn):
        _inspect(turn, [], turn.now)


def judges_again(turn: Turn, judging: Judging) -> bool:
    """A refused push may be the first sign of someone else's, since a green pull request under rework is not polled."""
    trusted = [linked for linked in turn.item.open_pulls if linked.local_branch and linked.pushed]
    for linked in trusted:
        linked.pushed = ""
    if trusted:
        _inspect(turn, judging.claims, judging.began)
    return bool(trusted)


def _inspect(turn: Turn, claims: list[Claim], began: float) -> None:
    item = turn.item
    item.judging = Judging(item.next_version(), began, claims)
    turn.because("judging")
    turn.do(
        Inspect(
            item.site,
            item.judging.round,
            spec_dir=refs.spec_dir(item.ref) if any(node.documents for node in turn.graph.nodes) else "",
            commands=demands.commands(turn),
            catch_up=heads.behind_remote(turn),
            settled=tuple(branch.head for branch in item.gate.branches) if item.gate else (),
            tested=tuple(run.commit for run in item.test_runs if not run.exit_code),
        )
    )


def on_inspected(turn: Turn, seen: Inspected) -> None:
    item, judging = turn.item, turn.item.judging
    if judging is None or judging.round != seen.round:
        return turn.because("overtaken")
    node, destination = turn.node, demands.destination(turn)
    judging.summary = next((claim.summary for claim in reversed(judging.claims) if claim.summary.strip()), "")
    if tests := demands.test_runs(turn, seen):
        item.test_runs = tests
    unmet = demands.unmet(turn, seen, judging.summary or (item.summary if node.kind != "work" else ""))
    if unmet:
        return _block(turn, unmet)
    if voided := gates.first_voided(turn, seen.files):
        destination = voided
        gates.void(turn, voided)
    elif node.kind == "work" and critics.holds(turn):
        return walk.verdict(turn, False, briefs.CRITIC_LOOKS_AGAIN, wake=False)
    judging.destination = destination.id
    judging.branches = heads.to_publish(turn, seen.checkouts, for_documents=bool(destination.approves))
    judging.stat = "; ".join(state.stat for state in seen.checkouts if state.stat)
    if destination.kind == "gate":
        judging.documents = artifacts.fingerprints(turn.graph, destination, seen.files, item.selections)
        judging.digests = {path: artifacts.digest(seen.files[path]) for path in judging.documents}
    _publish(turn, judging, destination)


def _block(turn: Turn, unmet: list[str]) -> None:
    item, node = turn.item, turn.node
    turn.log("claim.blocked", node=node.id, unmet=unmet)
    turn.because("blocked")
    text = briefs.unmet(unmet)
    if node.kind == "gate" and not item.gate:
        return walk.send_to(turn, gates.author_of(turn, node), "voided", preface=text)
    item.blocks += 1
    if node.kind == "work" and item.blocks >= MOST_BLOCKS:
        return walk.escalate(turn, words.BLOCKED_TOO_OFTEN.format(count=item.blocks, node=node.id), text)
    walk.verdict(turn, False, text, wake=True)


def _asks_the_same(turn: Turn, judging: Judging, destination: Node) -> bool:
    """Whether the request that stands shows all that this claim would."""
    gate = turn.item.gate
    if gate is None or (gate.node, gate.documents) != (destination.id, judging.documents):
        return False
    same_answer = bool(gate.commits) or judging.summary in ("", turn.item.summary)
    return not destination.approves_commits or (gate.branches == judging.branches and same_answer)


def _publish(turn: Turn, judging: Judging, destination: Node) -> None:
    item = turn.item
    if _asks_the_same(turn, judging, destination):
        repeated = all(claim.node not in ("", destination.id) for claim in judging.claims)
        agent.at_rest(turn)
        return walk.verdict(turn, repeated, briefs.NOTHING_NEW.format(brief=walk.brief(turn)), wake=False)
    walk.close_gate(turn, words.GATE_REPLACED)
    exports = walk.exports_at(turn, destination) if destination.kind == "gate" and judging.branches else {}
    if exports or heads.unpushed(turn, judging.branches):
        turn.do(Publish(item.site, judging.round, tuple(judging.branches), exports))
    else:
        _open_missing_pull(turn, judging)


def on_published(turn: Turn, published: Published) -> None:
    judging = turn.item.judging
    for branch in published.branches:
        heads.note_push(turn, branch)
    if judging is None or judging.round != published.round:
        return turn.because("overtaken")
    if published.moved:
        return walk.verdict(turn, False, briefs.MOVED, wake=turn.kind == "work")
    judging.branches = list(published.branches)
    _open_missing_pull(turn, judging)


def _open_missing_pull(turn: Turn, judging: Judging) -> None:
    """A local branch needs no ceremony to be a pull request, and documents may have been promised a draft."""
    item, destination = turn.item, turn.graph.node(judging.destination)
    draft = bool(destination.approves) and not destination.approves_commits
    wanted = item.selections.surface == "pr" if draft else turn.local
    branch = next((branch for branch in judging.branches if not heads.pull_of(turn, branch)), None)
    if not (wanted and branch):
        return arrive(turn)
    repo = item.checkouts[0].repo
    turn.do(OpenPull(item.ref, "", repo, branch, item.title, words.DRAFT_BODY, closes=not draft, draft=draft))


def arrive(turn: Turn) -> None:
    """The work is where people can see it."""
    item, judging = turn.item, turn.item.judging
    if judging is None or not judging.destination:
        return
    node, destination = turn.node, turn.graph.node(judging.destination)
    turn.log("claim.passed", node=node.id)
    turn.because("passed")
    item.summary = judging.summary or item.summary
    if judging.summary and destination.kind != "gate" and (node.summary or destination.kind == "wait"):
        verbs.speak(turn, judging.summary)
    if destination.id != node.id:
        walk.enter(turn, destination, "voided" if destination.id in item.return_to else "passed")
    if destination.kind == "gate":
        gates.ask(turn, judging)
    if not walk.has_work(destination):
        agent.at_rest(turn)
    walk.verdict(turn, True, walk.brief(turn), wake=walk.has_work(destination))
