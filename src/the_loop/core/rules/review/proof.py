"""The daemon's own look at a change. It informs and never blocks, so nothing waits for a rule here."""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import CompareTests, ReadScope
from the_loop.core.model.events import Inspected, ScopeRead, TestsCompared
from the_loop.core.model.item import Gate, LinkedPull
from the_loop.core.model.proof import Comparison, Proof, Scope, ScopeQuery
from the_loop.core.model.values import Change
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import heads
from the_loop.core.rules.review import requirements
from the_loop.core.text import about_proof

MOST_WARNINGS = 3  # In one run, so that an agent that cannot write such a test is left in peace.
_WORTH_ANOTHER_TRY = ("not-run", "setup-fails", "overtaken")


def queries(draft: DecisionBuilder) -> tuple[ScopeQuery, ...]:
    """Each checkout's HEAD and each of our pull requests, wherever tests are run or people will be shown commits."""
    if not (draft.graph.pushes and requirements.is_tested(draft)):
        return ()
    ours = [linked for linked in draft.item.open_pulls if linked.local_branch and not linked.delegated]
    asked = [_query(draft, checkout.repo.name, checkout.repo.base) for checkout in draft.item.workspace.checkouts]
    return (*(_query_of(draft, linked) for linked in ours), *asked)


def _query(draft: DecisionBuilder, repo: str, base: str) -> ScopeQuery:
    patterns = draft.settings.repository(repo).test_files
    return ScopeQuery(repo, "", base, transitions.test_command(draft, repo), patterns)


def _query_of(draft: DecisionBuilder, linked: LinkedPull) -> ScopeQuery:
    target = heads.target_of(draft, linked)
    since = dict.fromkeys(answer.commits.get(linked.pull.ref, "") for answer in draft.item.review.answers)
    query = _query(draft, target.name, target.base)
    return replace(query, branch=linked.local_branch, since=tuple(filter(None, since)))


def on_judged(draft: DecisionBuilder, seen: Inspected) -> None:
    """The work has passed. What was found out already for the same base and test files is not found out again."""
    if not seen.scopes:
        return
    proving, earlier = draft.item.run.proving, draft.item.run.proving.proofs
    passed = {(proof.scope.repo, proof.scope.commit): proof.command for proof in earlier}
    passed |= {
        (run.command.repo, run.commit): run.command.line for run in draft.item.run.test_runs if not run.exit_code
    }
    known = {
        p.scope.key: p.comparison for p in earlier if p.comparison and p.comparison.cause not in _WORTH_ANOTHER_TRY
    }
    proving.proofs = [Proof(scope, passed.get((scope.repo, scope.commit), "")) for scope in seen.scopes]
    for index, proof in enumerate(proving.proofs):
        if proof.command and (comparison := known.get(proof.scope.key) or _needing_no_run(proof.scope)):
            proving.proofs[index] = proof = replace(proof, comparison=comparison)
            if not any(old.comparison == comparison and old.scope.commit == proof.scope.commit for old in earlier):
                _log(draft, proof)


def _needing_no_run(scope: Scope) -> Comparison | None:
    if scope.tests:
        return None
    if scope.inline:
        return Comparison("unknown", "tests-in-source")
    return Comparison("no-tests", "" if scope.code else "no-code")


def with_warning(draft: DecisionBuilder, answer: str) -> str:
    """What is known at once goes with the claim's answer, and costs the agent no turn."""
    check = draft.item.run.pending_check
    warnings = (_warning(draft, proof) for proof in draft.item.run.proving.proofs if check and check.claims)
    return "\n\n".join([answer, *filter(None, warnings)])


def on_published(draft: DecisionBuilder, scopes: Sequence[Scope]) -> None:
    """The daemon's own files or signature have made another commit of the same work."""
    proving, published = draft.item.run.proving, {(scope.repo, scope.branch): scope for scope in scopes}
    for index, proof in enumerate(proving.proofs):
        if scope := published.get((proof.scope.repo, proof.scope.branch)):
            proving.proofs[index] = replace(proof, scope=replace(scope, key=proof.scope.key))


def open_with_facts(draft: DecisionBuilder, gate: Gate) -> None:
    """A pull request that is not the agent's is read afterwards, since that takes a fetch."""
    item = draft.item
    for linked in (one for one in item.open_pulls if one.pull.ref in gate.commits):
        pull, repo = linked.pull, heads.repo_name(draft, linked)
        delegate = draft.facts.item(pull.ref) if linked.delegated else None
        proofs = [*item.run.proving.proofs, *(delegate.run.proving.proofs if delegate else ())]
        if proof := next((one for one in proofs if (one.scope.repo, one.scope.commit) == (repo, pull.head)), None):
            gate.proofs[pull.ref] = proof
        elif heads.checkout_of(draft, repo) and refs.can(pull.ref).hosted:
            draft.do(
                ReadScope(item.site, _query_of(draft, linked), Change(pull.ref, pull.head, heads.source_of(linked)))
            )
    gate.prose, gate.answers = gate.text, [answer for answer in item.review.answers if answer.node == gate.node]
    _write_facts(draft, gate)
    gate.outdated = False


def on_scope_read(draft: DecisionBuilder, read: ScopeRead) -> None:
    gate = draft.item.gate
    if gate is None or gate.commits.get(read.pull) != read.scope.commit:
        return draft.because("overtaken")
    gate.proofs.setdefault(read.pull, Proof(read.scope))


def on_compared(draft: DecisionBuilder, compared: TestsCompared) -> None:
    item, proving, gate = draft.item, draft.item.run.proving, draft.item.gate
    if compared.key not in proving.running:
        return draft.because("overtaken")
    proving.running.remove(compared.key)

    def filled_in(proof: Proof) -> Proof:
        awaited = proof.command and proof.scope.key == compared.key
        return replace(proof, comparison=compared.comparison) if awaited else proof

    proof = filled_in(_pending(draft)[compared.key])
    proving.proofs = [filled_in(one) for one in proving.proofs]
    if gate:
        gate.proofs = {ref: filled_in(one) for ref, one in gate.proofs.items()}
    _log(draft, proof)
    # Once someone has approved, new commits would only take that from them.
    is_settled = (gate and gate.votes) or item.merged or item.closing
    if not is_settled and (warning := _warning(draft, proof)):
        draft.tell(warning)


def on_failed(draft: DecisionBuilder, effect: CompareTests, reason: str) -> None:
    on_compared(draft, TestsCompared(effect.scope.key, Comparison("unknown", "not-run", reason)))


def _log(draft: DecisionBuilder, proof: Proof) -> None:
    scope, comparison = proof.scope, proof.comparison
    assert comparison is not None
    draft.log(
        "tests.compared",
        verdict=comparison.verdict,
        cause=comparison.cause,
        repo=scope.repo,
        commit=scope.commit,
        base=scope.base,
        command=proof.command,
        tests=scope.tests.first,
        lines=comparison.lines,
    )


def _warning(draft: DecisionBuilder, proof: Proof) -> str:
    """Once for each set of test files."""
    warned = draft.item.run.proving.warned
    proves_nothing = proof.comparison in (Comparison("passes-without"), Comparison("no-tests"))
    if not proves_nothing or proof.scope.key in warned or len(warned) >= MOST_WARNINGS:
        return ""
    warned.append(proof.scope.key)
    return about_proof.for_agent(proof, at_gate=draft.kind == "gate")


def converge(draft: DecisionBuilder) -> None:
    item, proving = draft.item, draft.item.run.proving
    wanted = {} if item.ended or item.workspace.teardown else _pending(draft)
    if proving.running and ("workspace" in draft.decision.abandoned or not wanted.keys() >= set(proving.running)):
        draft.abandon("proof")
        for key in [key for key in proving.running if item.ended and key in _pending(draft)]:
            on_compared(draft, TestsCompared(key, Comparison("unknown", "overtaken")))
        proving.running = []
    # No checkout is made for its sake, since a set-up that failed would pause the item.
    can_tell = item.workspace.state == "ready" or (item.gate and item.workspace.state != "preparing")
    for proof in (proof for key, proof in wanted.items() if key not in proving.running):
        if can_tell and not (item.paused or item.closing or item.run.escalation):
            _start(draft, proof)
    if item.gate and item.gate.prose:
        _write_facts(draft, item.gate)


def _pending(draft: DecisionBuilder) -> dict[str, Proof]:
    shown = draft.item.gate.proofs.values() if draft.item.gate else ()
    return {proof.scope.key: proof for proof in (*draft.item.run.proving.proofs, *shown) if proof.pending}


def _start(draft: DecisionBuilder, proof: Proof) -> None:
    item, repo = draft.item, proof.scope.repo
    item.run.proving.running.append(proof.scope.key)
    if item.workspace.state == "ready" and (command := requirements.test_command(draft, repo)):
        setups = {one.repo.name: transitions.setup_command(draft, one.repo.name) for one in item.workspace.checkouts}
        patterns = draft.settings.repository(repo).test_files
        draft.do(CompareTests(item.site, proof.scope, replace(command, line=proof.command), patterns, setups))
    else:  # The checkout has gone, or the command has left the config.
        on_compared(draft, TestsCompared(proof.scope.key, Comparison("unknown", "not-run")))


def _write_facts(draft: DecisionBuilder, gate: Gate) -> None:
    """The request keeps its version, so no answer to it is lost. The status's next showing posts the new text."""
    if (facts := about_proof.facts(draft.item, gate)) != gate.facts:
        gate.facts, gate.text, gate.outdated = facts, about_proof.request(gate.prose, facts), True
