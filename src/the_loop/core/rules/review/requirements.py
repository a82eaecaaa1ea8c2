"""What the current node demands of the work, and what of that is missing."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.events import Inspected
from the_loop.core.model.values import Branch, CheckoutState, Command, CommandRun
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import heads
from the_loop.core.text import about_merging, about_phases, for_agents
from the_loop.process import artifacts
from the_loop.process.graph import Node


def destination(draft: DecisionBuilder) -> Node:
    """Where passing leads. At a gate or a wait, a claim only asks for another look."""
    return draft.after(draft.node) if draft.kind == "work" else draft.node


def reason_to_wait(draft: DecisionBuilder) -> str:
    item = draft.item
    if item.run.critique and item.run.critique.running:
        return for_agents.CRITIC_RUNS
    if item.approved and item.merge.request:
        return for_agents.BEING_MERGED
    if _delivers(draft) and any(linked.delegated == "working" for linked in item.open_pulls):
        item.run.awaits_delegates = True
        return for_agents.DELEGATES_WORKING
    return ""


def commands(draft: DecisionBuilder) -> tuple[Command, ...]:
    """No commit is put before a person untested, whichever node made it."""
    item = draft.item
    if item.workspace.checkouts[0].untrusted:
        return ()
    own = [Command(item.workspace.checkouts[0].repo.name, line) for line in draft.node.commands]
    return (*(_tests(draft) if is_tested(draft) else ()), *own)


def is_tested(draft: DecisionBuilder) -> bool:
    return draft.node.tests or destination(draft).approves_commits or (draft.kind == "wait" and draft.graph.pushes)


def test_runs(draft: DecisionBuilder, seen: Inspected) -> tuple[CommandRun, ...]:
    """An earlier pass stands for as long as its commit is a pull request's."""
    fresh = tuple(run for run in seen.runs if run.command in _tests(draft))
    branches = {linked.local_branch for linked in draft.item.open_pulls}
    tips = {tip for state in seen.checkouts for name, tip in state.branches.items() if name in branches}
    tips -= {run.commit for run in fresh}
    return fresh and (*(run for run in draft.item.run.test_runs if run.commit in tips and not run.exit_code), *fresh)


def unmet(draft: DecisionBuilder, seen: Inspected, summary: str) -> list[str]:
    item, node = draft.item, draft.node
    missing = [*seen.problems, *_documents(draft, seen)]
    if node.summary and not summary:
        missing.append(for_agents.NEEDS_SUMMARY)
    if not draft.graph.pushes:
        return missing
    unchanged = not any(state.changed for state in seen.checkouts) and not item.open_pulls
    for state in seen.checkouts:
        missing += _checkout(draft, state)
    answered = unchanged and bool(summary) and any(one.or_summary for one in draft.path)
    if _delivers(draft) and unchanged and not (answered or item.merged or any(s.dirty for s in seen.checkouts)):
        missing.append(for_agents.NO_CHANGE_OR_SUMMARY if node.or_summary else for_agents.NO_CHANGE)
    # Tests that fail without any change say nothing about an answer.
    excused = _tests(draft) if answered else []
    missing += [for_agents.failed_run(run) for run in seen.runs if run.exit_code and run.command not in excused]
    return missing + unbriefed(draft, node)


def unbriefed(draft: DecisionBuilder, node: Node) -> list[str]:
    pulls = (linked.pull.ref for linked in draft.item.open_pulls if node.briefing and not linked.briefed)
    return [for_agents.NEEDS_BRIEFING.format(pull=refs.short(ref)) for ref in pulls]


def _delivers(draft: DecisionBuilder) -> bool:
    return draft.node.pull_request or destination(draft).approves_commits


def test_command(draft: DecisionBuilder, repo: str) -> Command | None:
    line, timeout = transitions.test_command(draft, repo), draft.settings.repository(repo).test_timeout_seconds
    return (
        Command(repo, line, setup=transitions.setup_command(draft, repo), test=True, timeout=timeout) if line else None
    )


def _tests(draft: DecisionBuilder) -> list[Command]:
    """Each checkout's, and where several pull requests come from one, each of their branches'."""
    tests = []
    ours = [linked for linked in draft.item.open_pulls if linked.local_branch and not linked.delegated]
    for name in (checkout.repo.name for checkout in draft.item.workspace.checkouts):
        if command := test_command(draft, name):
            branches = [linked.local_branch for linked in ours if heads.repo_name(draft, linked) == name]
            tests += [command, *(replace(command, branch=branch) for branch in branches if len(branches) > 1)]
    return tests


def _documents(draft: DecisionBuilder, seen: Inspected) -> list[str]:
    """What people approved, or are about to, must still be whole. So must what the protected phases left."""
    graph, item = draft.graph, draft.item
    gates = [destination(draft), *(graph.node(approval.node) for approval in item.run.approvals)]
    walked = {node.id for node in draft.path}
    judged = dict.fromkeys([item.node, *(name for gate in gates for name in gate.approves if name in walked)])
    if gates[0].approves_commits:
        passed = transitions.context(draft).passed
        judged |= dict.fromkeys(node.id for node in draft.path if node.protected and node.id in passed)
    return [
        text for name in judged for text in artifacts.unmet(graph, graph.node(name), seen.files, item.run.selections)
    ]


def _checkout(draft: DecisionBuilder, state: CheckoutState) -> list[str]:
    where = about_phases.checkout(draft.item, state.repo)
    missing = [for_agents.DIVERGED.format(branch=name, repo=where) for name in state.diverged]
    for one in draft.item.open_pulls:
        if one.broke_base and one.broke_base == state.branches.get(one.local_branch) and _delivers(draft):
            missing.append(about_merging.MERGE_FIRST.format(base=one.pull.base, branch=one.local_branch))
    if state.dirty and (_delivers(draft) or commands(draft)):
        missing.append(for_agents.UNCOMMITTED.format(repo=where[0].upper() + where[1:], paths=", ".join(state.dirty)))
    if not state.branch:
        missing.append(for_agents.DETACHED.format(repo=where[0].upper() + where[1:]))
    elif state.changed and _delivers(draft) and draft.can.hosted:
        linked = heads.pull_of(draft, Branch(state.repo, state.branch, ""))
        carried = any(one.pull.head == state.head and one.pull.state != "closed" for one in draft.item.pulls)
        if (
            (linked.pull.draft and linked.linked_by == "created" and not linked.held_as_draft)
            if linked
            else not carried
        ):
            missing.append(for_agents.NEEDS_PULL.format(branch=state.branch, repo=state.repo))
    return missing
