"""Merging what was approved: in order, one commit at a time, and never any other."""

from msgspec.structs import replace

from the_loop.core import briefs, refs, words
from the_loop.core.effects import FetchRemote, FindMerge, LeaveQueue, Merge, ReadPull, UpdateBranch
from the_loop.core.events import BranchUpdated, MergeAnswered
from the_loop.core.item import Gate, Landing, LinkedPull
from the_loop.core.rules import heads, walk
from the_loop.core.turn import Turn
from the_loop.process.graph import COMPLETE

# How long after a push checks may take to appear: where none has ever been seen, and where some have.
FIRST_CHECKS_WAIT, LATER_CHECKS_WAIT = 20, 180
RETRY_LOCAL, RETRY_REMOTE, LOOK_FOR_MERGE = 3, 60, 10
UNTIL_RESUMED = "any situation"


def begin(turn: Turn, gate: Gate, approver: str) -> None:
    item = turn.item
    item.landing = Landing(approver)
    walk.mark_commits(turn, gate.commits, passed=True)
    if turn.settings.routing.merge_on_approval:
        return look_again(turn)
    item.landing.step = "manual"
    turn.announce(words.merge_yourself(item))


def at_last_gate(turn: Turn) -> bool:
    return turn.kind == "gate" and turn.node.approves_commits and turn.after(turn.node).id == COMPLETE


def abandoned(turn: Turn) -> bool:
    """Every pull request that people were asked about has been closed unmerged."""
    item = turn.item
    asked = [item.linked(ref) for ref in item.gate.commits] if item.gate else []
    return bool(asked) and all(linked and linked.pull.state == "closed" for linked in asked)


def try_again(turn: Turn) -> None:
    landing = turn.item.landing
    if landing and landing.step in ("refused", "waiting"):
        look_again(turn)


def look_again(turn: Turn) -> None:
    """Nothing is merged on old news."""
    landing, linked = turn.item.landing, _next(turn)
    if landing is None or linked is None or landing.step in ("manual", "updating", "merging"):
        return
    if landing.step != "enqueued":
        landing.step = "checking"
    if turn.local:
        consider(turn, linked)
    else:
        turn.do(ReadPull(linked.pull.ref, enqueued=landing.step == "enqueued"))
        turn.set_deadline("checks", RETRY_REMOTE)


def consider(turn: Turn, linked: LinkedPull) -> None:
    """Called with a fresh reading of the pull request."""
    landing, pull = turn.item.landing, linked.pull
    if landing is None or linked is not _next(turn) or landing.step not in ("checking", "waking", "refused"):
        return
    if landing.step == "refused" and landing.refused_in in (_situation(linked), UNTIL_RESUMED):
        return
    landing.step = "checking"
    wait = (LATER_CHECKS_WAIT if linked.had_checks else FIRST_CHECKS_WAIT) - (turn.now - linked.head_since)
    if pull.mergeable == "behind" and not pull.fork and not turn.item.paused:
        landing.step = "updating"
        turn.do(UpdateBranch(turn.item.site, pull.ref, heads.branch_of(turn, linked)))
    elif pull.checks == "none" and wait > 0 and not turn.local:
        turn.set_deadline("checks", wait)
    elif pull.checks in ("green", "none") and pull.mergeable != "conflicts":
        landing.step = "waking"


def merge_when_awake(turn: Turn) -> None:
    """The agent has its place before the merge, so that its summary can follow at once."""
    item, landing, linked = turn.item, turn.item.landing, _next(turn)
    if not (landing and linked and item.gate and landing.step == "waking") or item.paused or item.closing:
        return None
    if turn.session.state in ("off", "queued", "stopping"):
        return None
    if item.gate.commits.get(linked.pull.ref) != linked.pull.head:
        return walk.close_gate(turn, words.GATE_REPLACED)
    landing.step = "merging"
    turn.clear_deadlines("checks")
    name = heads.repo_name(turn, linked)
    checkout = heads.checkout_of(turn, name)
    repo = checkout.repo if checkout else replace(item.checkouts[0].repo, name=name)
    last = linked is item.open_pulls[-1]
    turn.log("merge.requested", pull_request=linked.pull.ref, commit=linked.pull.head, approved_by=landing.approver)
    turn.do(Merge(linked.pull.ref, repo, heads.branch_of(turn, linked), linked.pull.title, item.ref, closes=last))


def on_merge_answered(turn: Turn, answer: MergeAnswered) -> None:
    landing, linked = turn.item.landing, turn.item.linked(answer.ref)
    if linked is None or linked.pull.state == "merged":
        return turn.because("nothing-new")
    if answer.outcome == "merged":
        return note_merged(turn, linked, by_us=True)
    if landing is None or linked is not _next(turn) or (answer.outcome == "dequeued" and landing.step != "enqueued"):
        if answer.outcome == "enqueued":
            turn.do(LeaveQueue(answer.ref))
        return turn.because("overtaken")
    news, landing.detail = landing.detail != answer.detail, answer.detail
    if news or answer.outcome != "wait":
        turn.log(f"merge.{answer.outcome.replace('-', '_')}", pull_request=answer.ref, detail=answer.detail)
    if answer.outcome == "enqueued":
        landing.step = "enqueued"
        turn.set_deadline("checks", RETRY_REMOTE)
    elif answer.outcome == "head-moved" and turn.local:
        walk.close_gate(turn, words.GATE_REPLACED)  # The next judging catches up with the branch.
    elif answer.outcome == "head-moved":
        linked.former_heads, landing.step = [], "checking"
        turn.set_deadline("checks", 1)
    elif answer.outcome == "conflicts":
        landing.step, linked.pull = "checking", replace(linked.pull, mergeable="conflicts")
        report_conflict(turn, linked)
    else:
        landing.step, landing.refused_in = "waiting" if answer.outcome == "wait" else "refused", _situation(linked)
        if answer.outcome == "dequeued":  # A person may have taken it out.
            landing.refused_in = UNTIL_RESUMED
            turn.clear_deadlines("checks")
        if answer.outcome == "wait":
            turn.set_deadline("checks", RETRY_LOCAL if turn.local else RETRY_REMOTE)
        if news:
            turn.announce(words.not_merged(linked.pull, answer.detail, waiting=answer.outcome == "wait"))


def note_merged(turn: Turn, linked: LinkedPull, by_us: bool) -> None:
    linked.pull = replace(linked.pull, state="merged")
    turn.log("pr.merged", pull_request=linked.pull.ref, commit=linked.pull.head, by_daemon=by_us)
    turn.log("session.kept_open", closed=linked.pull.ref, reason="pr-merged")
    go_on(turn)


def go_on(turn: Turn) -> None:
    """One pull request is settled, so the next one's turn has come."""
    landing = turn.item.landing
    if landing and landing.step != "manual":
        landing.step, landing.detail = "checking", ""
        look_again(turn)


def converge(turn: Turn) -> None:
    item = turn.item
    if item.paused:
        walk.hold_merge(turn)
    if item.landing and item.gate and abandoned(turn):
        walk.mark_commits(turn, item.gate.commits, passed=False)
        item.approvals = [approval for approval in item.approvals if approval.node != item.node]
        item.landing = None
    if item.landing and not item.open_pulls and not item.ended:
        walk.send_to(turn, turn.graph.node(COMPLETE), "approved", item.landing.approver)
    by_hand = item.node == COMPLETE or (item.landing and item.landing.step in ("manual", "refused"))
    if by_hand and turn.local and item.open_pulls and not item.ended:
        item.deadlines.setdefault("by-hand", turn.now + LOOK_FOR_MERGE)


def look_for_merge(turn: Turn) -> None:
    for linked in turn.item.open_pulls:
        turn.do(FindMerge(linked.pull.ref, turn.item.checkouts[0].repo, heads.branch_of(turn, linked)))


def on_branch_updated(turn: Turn, update: BranchUpdated) -> None:
    """Only our own conflict-free merge of the base keeps an approval."""
    gate, landing, linked = turn.item.gate, turn.item.landing, turn.item.linked(update.ref)
    if not (gate and landing and linked and gate.commits.get(update.ref) == update.previous):
        return turn.do(ReadPull(update.ref))
    landing.step = "checking"
    if not update.head:
        linked.pull = replace(linked.pull, mergeable="conflicts")
        return report_conflict(turn, linked)
    turn.log("pr.updated", pull_request=update.ref, previous=update.previous, commit=update.head)
    gate.commits[update.ref] = update.head
    gate.branches = [replace(one, head=update.head) if one.head == update.previous else one for one in gate.branches]
    heads.advance(turn, linked, update.head)
    walk.mark_commits(turn, {update.ref: update.head}, passed=True)
    look_again(turn)


def report_conflict(turn: Turn, linked: LinkedPull) -> None:
    """Conflicts are the agent's to resolve, and what it makes of them needs a new approval."""
    pull = linked.pull
    if linked.reported == f"conflicts {pull.head}":
        return None
    linked.reported = f"conflicts {pull.head}"
    turn.log("pr.conflicts", pull_request=pull.ref, commit=pull.head)
    if not linked.local_branch:
        return turn.announce(words.THEIR_CONFLICTS.format(pull=refs.short(pull.ref)))
    base = pull.base or turn.item.checkouts[0].repo.base
    turn.do(FetchRemote(turn.item.site))
    turn.tell(briefs.CONFLICTS.format(pull=refs.short(pull.ref), base=base, branch=linked.local_branch))


def _next(turn: Turn) -> LinkedPull | None:
    return next(iter(turn.item.open_pulls), None)


def _situation(linked: LinkedPull) -> str:
    """A refused merge is tried again when this has changed."""
    return f"{linked.pull.mergeable} {linked.pull.checks} {linked.pull.draft}"
