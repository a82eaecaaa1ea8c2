"""Which commit each of the item's branches and pull requests is at."""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core import refs, words
from the_loop.core.item import LinkedPull
from the_loop.core.rules import walk
from the_loop.core.turn import Turn
from the_loop.core.values import Branch, Checkout, CheckoutState

REMEMBERED_HEADS = 20


def repo_name(turn: Turn, linked: LinkedPull) -> str:
    return refs.repo_of(linked.pull.ref) or turn.item.checkouts[0].repo.name


def checkout_of(turn: Turn, repo: str) -> Checkout | None:
    return next((one for one in turn.item.checkouts if one.repo.name.lower() == repo.lower()), None)


def branch_of(turn: Turn, linked: LinkedPull) -> Branch:
    return Branch(repo_name(turn, linked), linked.local_branch, linked.pull.branch, linked.pull.head)


def pull_of(turn: Turn, branch: Branch) -> LinkedPull | None:
    """The open pull request of a branch of the checkout."""
    ours = (
        one for one in turn.item.open_pulls if (repo_name(turn, one), one.local_branch) == (branch.repo, branch.local)
    )
    return next(ours, None)


def behind_remote(turn: Turn) -> tuple[Branch, ...]:
    """The branches that someone else has pushed to, or may have: nothing tells of a commit on a local one."""
    moved = (one for one in turn.item.open_pulls if one.local_branch and (turn.local or one.pull.head != one.pushed))
    return tuple(branch_of(turn, one) for one in moved)


def to_publish(turn: Turn, states: Sequence[CheckoutState], for_documents: bool) -> list[Branch]:
    """Each pull request's branch as it was judged. The first checkout's own leads, since it carries the exports."""
    if not turn.graph.pushes:
        return []
    branches = []
    for state, checkout in zip(states, turn.item.checkouts, strict=False):
        for name in sorted(state.branches, key=lambda name: name != state.branch):
            branch = Branch(state.repo, name, refs.remote_branch(checkout.branch, name), state.branches[name])
            current = name == state.branch and state is states[0]
            merged = any(one.pull.head == branch.head and one.pull.state == "merged" for one in turn.item.pulls)
            if pull_of(turn, branch) or (current and not merged and (for_documents or (turn.local and state.changed))):
                branches.append(branch)
    return branches


def unpushed(turn: Turn, branches: Sequence[Branch]) -> bool:
    return any(not (linked := pull_of(turn, branch)) or linked.pull.head != branch.head for branch in branches)


def note_push(turn: Turn, branch: Branch) -> None:
    turn.item.spending.spoke = True
    if linked := pull_of(turn, branch):
        linked.pushed = branch.head
        move(turn, linked, branch.head)


def move(turn: Turn, linked: LinkedPull, head: str) -> None:
    """A request for approval, and any approval given, covers the old commit only."""
    if head == linked.pull.head:
        return
    advance(turn, linked, head)
    walk.mark_commits(turn, {linked.pull.ref: head}, passed=False)
    gate = turn.item.gate
    if gate and gate.commits.get(linked.pull.ref, head) != head:
        turn.log("gate.voided", node=gate.node, pull_request=linked.pull.ref, commit=head)
        walk.close_gate(turn, words.GATE_REPLACED)


def advance(turn: Turn, linked: LinkedPull, head: str) -> None:
    former = [one for one in (*linked.former_heads, linked.pull.head) if one != head]
    linked.former_heads, linked.head_since = former[-REMEMBERED_HEADS:], turn.now
    unread = {"mergeable": "clean"} if turn.local else {"checks": "unread", "failed": (), "mergeable": "unknown"}
    linked.pull = replace(linked.pull, head=head, **unread)
