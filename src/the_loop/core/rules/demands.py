"""What the current node demands of the work, and what of that is missing."""

from the_loop.core import briefs, refs
from the_loop.core.events import Inspected
from the_loop.core.rules import heads, walk
from the_loop.core.turn import Turn
from the_loop.core.values import Branch, CheckoutState, Command, CommandRun
from the_loop.process import artifacts
from the_loop.process.graph import Node


def destination(turn: Turn) -> Node:
    """Where passing leads. At a gate or a wait, a claim only asks for another look."""
    return turn.after(turn.node) if turn.kind == "work" else turn.node


def reason_to_wait(turn: Turn) -> str:
    item = turn.item
    if item.critique and item.critique.running:
        return briefs.CRITIC_RUNS
    if item.landing and item.landing.step in ("updating", "merging", "enqueued"):
        return briefs.BEING_MERGED
    if _delivers(turn) and any(linked.delegated == "working" for linked in item.open_pulls):
        item.awaits_delegates = True
        return briefs.DELEGATES_WORKING
    return ""


def commands(turn: Turn) -> tuple[Command, ...]:
    """No commit is put before a person untested, whichever node made it."""
    item = turn.item
    if item.checkouts[0].untrusted:
        return ()
    own = [Command(item.checkouts[0].repo.name, line) for line in turn.node.commands]
    tested = turn.node.tests or destination(turn).approves_commits or (turn.kind == "wait" and turn.graph.pushes)
    return (*(_tests(turn) if tested else ()), *own)


def test_runs(turn: Turn, seen: Inspected) -> tuple[CommandRun, ...]:
    """An earlier pass stands for as long as its commit is a pull request's."""
    fresh = tuple(run for run in seen.runs if run.command in _tests(turn))
    branches = {linked.local_branch for linked in turn.item.open_pulls}
    tips = {tip for state in seen.checkouts for name, tip in state.branches.items() if name in branches}
    tips -= {run.commit for run in fresh}
    return fresh and (*(run for run in turn.item.test_runs if run.commit in tips and not run.exit_code), *fresh)


def unmet(turn: Turn, seen: Inspected, summary: str) -> list[str]:
    item, node = turn.item, turn.node
    missing = [*seen.problems, *_documents(turn, seen)]
    if node.summary and not summary:
        missing.append(briefs.NEEDS_SUMMARY)
    if not turn.graph.pushes:
        return missing
    unchanged = not any(state.changed for state in seen.checkouts) and not item.open_pulls
    for state in seen.checkouts:
        missing += _checkout(turn, state)
    answered = unchanged and bool(summary) and any(one.or_summary for one in turn.path)
    if _delivers(turn) and unchanged and not (answered or item.merged or any(s.dirty for s in seen.checkouts)):
        missing.append(briefs.NO_CHANGE_OR_SUMMARY if node.or_summary else briefs.NO_CHANGE)
    # Tests that fail without any change say nothing about an answer.
    excused = _tests(turn) if answered else []
    missing += [briefs.failed_run(run) for run in seen.runs if run.exit_code and run.command not in excused]
    if node.briefing:
        unbriefed = (linked.pull.ref for linked in item.open_pulls if not linked.briefed)
        missing += [briefs.NEEDS_BRIEFING.format(pull=refs.short(ref)) for ref in unbriefed]
    return missing


def _delivers(turn: Turn) -> bool:
    return turn.node.pull_request or destination(turn).approves_commits


def _tests(turn: Turn) -> list[Command]:
    """Each checkout's, and where several pull requests come from one, each of their branches'."""
    tests = []
    ours = [linked for linked in turn.item.open_pulls if linked.local_branch and not linked.delegated]
    for name in (checkout.repo.name for checkout in turn.item.checkouts):
        if line := walk.test_command(turn, name):
            branches = [linked.local_branch for linked in ours if heads.repo_name(turn, linked) == name]
            setup = turn.settings.repository(name).setup_command
            tests.append(Command(name, line))
            tests += [Command(name, line, branch, setup) for branch in branches if len(branches) > 1]
    return tests


def _documents(turn: Turn, seen: Inspected) -> list[str]:
    """What people approved, or are about to, must still be whole."""
    graph, item = turn.graph, turn.item
    gates = [destination(turn), *(graph.node(approval.node) for approval in item.approvals)]
    walked = {node.id for node in turn.path}
    judged = dict.fromkeys([item.node, *(name for gate in gates for name in gate.approves if name in walked)])
    return [text for name in judged for text in artifacts.unmet(graph, graph.node(name), seen.files, item.selections)]


def _checkout(turn: Turn, state: CheckoutState) -> list[str]:
    missing = [briefs.DIVERGED.format(branch=name, repo=state.repo) for name in state.diverged]
    if state.dirty and (_delivers(turn) or commands(turn)):
        missing.append(briefs.UNCOMMITTED.format(repo=state.repo, paths=", ".join(state.dirty)))
    if not state.branch:
        missing.append(briefs.DETACHED.format(repo=state.repo))
    elif state.changed and _delivers(turn) and not turn.local:
        linked = heads.pull_of(turn, Branch(state.repo, state.branch, ""))
        carried = any(one.pull.head == state.head and one.pull.state != "closed" for one in turn.item.pulls)
        if (linked.pull.draft and linked.linked_by == "created") if linked else not carried:
            missing.append(briefs.NEEDS_PULL.format(branch=state.branch, repo=state.repo))
    return missing
