"""Which commit each of the item's branches and pull requests is at."""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.values import Branch, Checkout, CheckoutState, Repo
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.text import for_people

REMEMBERED_HEADS = 20


def repo_name(draft: DecisionBuilder, linked: LinkedPull) -> str:
    return refs.repo_of(linked.pull.ref) or draft.item.workspace.checkouts[0].repo.name


def checkout_of(draft: DecisionBuilder, repo: str) -> Checkout | None:
    return next((one for one in draft.item.workspace.checkouts if one.repo.name.lower() == repo.lower()), None)


def target_of(draft: DecisionBuilder, linked: LinkedPull) -> Repo:
    """The repository, with the branch that the pull request would be merged into as its base.

    It has no address until one has been read, where the item has no checkout of it.
    """
    name = repo_name(draft, linked)
    checkout = checkout_of(draft, name)
    repo = checkout.repo if checkout else linked.repo or Repo(name, "", "")
    return replace(repo, base=linked.pull.base or repo.base)


def source_of(linked: LinkedPull) -> str:
    pull = linked.pull
    return refs.pull_source(pull.ref) if pull.fork else f"refs/heads/{pull.branch}"


def branch_of(draft: DecisionBuilder, linked: LinkedPull) -> Branch:
    return Branch(repo_name(draft, linked), linked.local_branch, linked.pull.branch, linked.pull.head)


def pull_of(draft: DecisionBuilder, branch: Branch) -> LinkedPull | None:
    """The open pull request of a branch of the checkout."""
    ours = (
        one for one in draft.item.open_pulls if (repo_name(draft, one), one.local_branch) == (branch.repo, branch.local)
    )
    return next(ours, None)


def behind_remote(draft: DecisionBuilder) -> tuple[Branch, ...]:
    """The branches that someone else has pushed to, or may have: nothing tells of a commit on a local one."""
    moved = (
        one
        for one in draft.item.open_pulls
        if one.local_branch and (not draft.can.hosted or one.pull.head != one.pushed)
    )
    return tuple(branch_of(draft, one) for one in moved)


def to_publish(draft: DecisionBuilder, states: Sequence[CheckoutState], for_documents: bool) -> list[Branch]:
    """Each pull request's branch as it was judged. The first checkout's own leads, since it carries the exports."""
    if not draft.graph.pushes:
        return []
    branches = []
    for state, checkout in zip(states, draft.item.workspace.checkouts, strict=False):
        for name in sorted(state.branches, key=lambda name: name != state.branch):
            branch = Branch(state.repo, name, refs.remote_branch(checkout.branch, name), state.branches[name])
            current = name == state.branch and state is states[0]
            merged = any(one.pull.head == branch.head and one.pull.state == "merged" for one in draft.item.pulls)
            if pull_of(draft, branch) or (
                current and not merged and (for_documents or (not draft.can.hosted and state.changed))
            ):
                branches.append(branch)
    return branches


def unpushed(draft: DecisionBuilder, branches: Sequence[Branch]) -> bool:
    return any(not (linked := pull_of(draft, branch)) or linked.pull.head != branch.head for branch in branches)


def note_push(draft: DecisionBuilder, branch: Branch) -> None:
    draft.item.run.spending.spoke = True
    if linked := pull_of(draft, branch):
        linked.pushed = branch.head
        move(draft, linked, branch.head)


def move(draft: DecisionBuilder, linked: LinkedPull, head: str) -> None:
    """A request for approval, and any approval given, covers the old commit only."""
    if head == linked.pull.head:
        return
    advance(draft, linked, head)
    transitions.mark_commits(draft, {linked.pull.ref: head}, passed=False)
    gate = draft.item.gate
    if gate and gate.commits.get(linked.pull.ref, head) != head:
        draft.log("gate.voided", node=gate.node, pull_request=linked.pull.ref, commit=head)
        transitions.close_gate(draft, for_people.GATE_REPLACED)


def note_shown(linked: LinkedPull, base: str) -> None:
    linked.shown_bases.setdefault(linked.pull.head, base)
    linked.shown_bases = dict(list(linked.shown_bases.items())[-REMEMBERED_HEADS:])


def advance(draft: DecisionBuilder, linked: LinkedPull, head: str) -> None:
    former = [one for one in (*linked.former_heads, linked.pull.head) if one != head]
    linked.former_heads, linked.head_since = former[-REMEMBERED_HEADS:], draft.now
    unread = (
        {"mergeable": "clean"}
        if not draft.can.hosted
        else {"checks": "unread", "failed": (), "unfinished": (), "mergeable": "unknown"}
    )
    linked.pull = replace(linked.pull, head=head, **unread)
