"""Merging what was approved: in order, one commit at a time, and never any other."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import FetchRemote, FindMerge, LeaveQueue, Merge, ReadPull, UpdateBranch
from the_loop.core.model.events import BranchUpdated, MergeAnswered
from the_loop.core.model.item import Gate, Landing, LinkedPull
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import heads
from the_loop.core.text import for_agents, for_people
from the_loop.process.graph import COMPLETE

# How long after a push checks may take to appear: where none has ever been seen, and where some have.
FIRST_CHECKS_WAIT, LATER_CHECKS_WAIT = 20, 180
RETRY_LOCAL, RETRY_REMOTE, LOOK_FOR_MERGE = 3, 60, 10
UNTIL_RESUMED = "any situation"


def begin(draft: DecisionBuilder, gate: Gate, approver: str) -> None:
    item = draft.item
    item.landing = Landing(approver)
    transitions.mark_commits(draft, gate.commits, passed=True)
    if draft.settings.routing.merge_on_approval:
        return look_again(draft)
    item.landing.step = "manual"
    draft.announce(for_people.merge_yourself(item))


def at_last_gate(draft: DecisionBuilder) -> bool:
    return draft.kind == "gate" and draft.node.approves_commits and draft.after(draft.node).id == COMPLETE


def abandoned(draft: DecisionBuilder) -> bool:
    """Every pull request that people were asked about has been closed unmerged."""
    item = draft.item
    asked = [item.linked(ref) for ref in item.gate.commits] if item.gate else []
    return bool(asked) and all(linked and linked.pull.state == "closed" for linked in asked)


def try_again(draft: DecisionBuilder) -> None:
    landing = draft.item.landing
    if landing and landing.step in ("refused", "waiting"):
        look_again(draft)


def look_again(draft: DecisionBuilder) -> None:
    """Nothing is merged on old news."""
    landing, linked = draft.item.landing, _next(draft)
    if landing is None or linked is None or landing.step in ("manual", "updating", "merging"):
        return
    if landing.step != "enqueued":
        landing.step = "checking"
    if draft.local:
        consider(draft, linked)
    else:
        draft.do(ReadPull(linked.pull.ref, enqueued=landing.step == "enqueued"))
        draft.set_deadline("checks", RETRY_REMOTE)


def consider(draft: DecisionBuilder, linked: LinkedPull) -> None:
    """Called with a fresh reading of the pull request."""
    landing, pull = draft.item.landing, linked.pull
    if landing is None or linked is not _next(draft) or landing.step not in ("checking", "waking", "refused"):
        return
    if landing.step == "refused" and landing.refused_in in (_situation(linked), UNTIL_RESUMED):
        return
    landing.step = "checking"
    wait = (LATER_CHECKS_WAIT if linked.had_checks else FIRST_CHECKS_WAIT) - (draft.now - linked.head_since)
    if pull.mergeable == "behind" and not pull.fork and not draft.item.paused:
        landing.step = "updating"
        draft.do(UpdateBranch(draft.item.site, pull.ref, heads.branch_of(draft, linked)))
    elif pull.checks == "none" and wait > 0 and not draft.local:
        draft.set_deadline("checks", wait)
    elif pull.checks in ("green", "none") and pull.mergeable != "conflicts":
        landing.step = "waking"


def merge_when_awake(draft: DecisionBuilder) -> None:
    """The agent has its place before the merge, so that its summary can follow at once."""
    item, landing, linked = draft.item, draft.item.landing, _next(draft)
    if not (landing and linked and item.gate and landing.step == "waking") or item.paused or item.closing:
        return None
    if draft.session.state in ("off", "queued", "stopping"):
        return None
    if item.gate.commits.get(linked.pull.ref) != linked.pull.head:
        return transitions.close_gate(draft, for_people.GATE_REPLACED)
    landing.step = "merging"
    draft.clear_deadlines("checks")
    name = heads.repo_name(draft, linked)
    checkout = heads.checkout_of(draft, name)
    repo = checkout.repo if checkout else replace(item.workspace.checkouts[0].repo, name=name)
    last = linked is item.open_pulls[-1]
    draft.log("merge.requested", pull_request=linked.pull.ref, commit=linked.pull.head, approved_by=landing.approver)
    draft.do(Merge(linked.pull.ref, repo, heads.branch_of(draft, linked), linked.pull.title, item.ref, closes=last))


def on_merge_answered(draft: DecisionBuilder, answer: MergeAnswered) -> None:
    landing, linked = draft.item.landing, draft.item.linked(answer.ref)
    if linked is None or linked.pull.state == "merged":
        return draft.because("nothing-new")
    if answer.outcome == "merged":
        return note_merged(draft, linked, by_us=True)
    if landing is None or linked is not _next(draft) or (answer.outcome == "dequeued" and landing.step != "enqueued"):
        if answer.outcome == "enqueued":
            draft.do(LeaveQueue(answer.ref))
        return draft.because("overtaken")
    news, landing.detail = landing.detail != answer.detail, answer.detail
    if news or answer.outcome != "wait":
        draft.log(f"merge.{answer.outcome.replace('-', '_')}", pull_request=answer.ref, detail=answer.detail)
    if answer.outcome == "enqueued":
        landing.step = "enqueued"
        draft.set_deadline("checks", RETRY_REMOTE)
    elif answer.outcome == "head-moved" and draft.local:
        transitions.close_gate(draft, for_people.GATE_REPLACED)  # The next judging catches up with the branch.
    elif answer.outcome == "head-moved":
        linked.former_heads, landing.step = [], "checking"
        draft.set_deadline("checks", 1)
    elif answer.outcome == "conflicts":
        landing.step, linked.pull = "checking", replace(linked.pull, mergeable="conflicts")
        report_conflict(draft, linked)
    else:
        landing.step, landing.refused_in = "waiting" if answer.outcome == "wait" else "refused", _situation(linked)
        if answer.outcome == "dequeued":  # A person may have taken it out.
            landing.refused_in = UNTIL_RESUMED
            draft.clear_deadlines("checks")
        if answer.outcome == "wait":
            draft.set_deadline("checks", RETRY_LOCAL if draft.local else RETRY_REMOTE)
        if news:
            draft.announce(for_people.not_merged(linked.pull, answer.detail, waiting=answer.outcome == "wait"))


def note_merged(draft: DecisionBuilder, linked: LinkedPull, by_us: bool) -> None:
    linked.pull = replace(linked.pull, state="merged")
    draft.log("pr.merged", pull_request=linked.pull.ref, commit=linked.pull.head, by_daemon=by_us)
    draft.log("session.kept_open", closed=linked.pull.ref, reason="pr-merged")
    go_on(draft)


def go_on(draft: DecisionBuilder) -> None:
    """One pull request is settled, so the next one's turn has come."""
    landing = draft.item.landing
    if landing and landing.step != "manual":
        landing.step, landing.detail = "checking", ""
        look_again(draft)


def converge(draft: DecisionBuilder) -> None:
    item = draft.item
    if item.paused:
        transitions.hold_merge(draft)
    if item.landing and item.gate and abandoned(draft):
        transitions.mark_commits(draft, item.gate.commits, passed=False)
        item.run.approvals = [approval for approval in item.run.approvals if approval.node != item.node]
        item.landing = None
    if item.landing and not item.open_pulls and not item.ended:
        transitions.send_to(draft, draft.graph.node(COMPLETE), "approved", item.landing.approver)
    by_hand = item.node == COMPLETE or (item.landing and item.landing.step in ("manual", "refused"))
    if by_hand and draft.local and item.open_pulls and not item.ended:
        item.deadlines.setdefault("by-hand", draft.now + LOOK_FOR_MERGE)


def look_for_merge(draft: DecisionBuilder) -> None:
    for linked in draft.item.open_pulls:
        draft.do(FindMerge(linked.pull.ref, draft.item.workspace.checkouts[0].repo, heads.branch_of(draft, linked)))


def on_branch_updated(draft: DecisionBuilder, update: BranchUpdated) -> None:
    """Only our own conflict-free merge of the base keeps an approval."""
    gate, landing, linked = draft.item.gate, draft.item.landing, draft.item.linked(update.ref)
    if not (gate and landing and linked and gate.commits.get(update.ref) == update.previous):
        return draft.do(ReadPull(update.ref))
    landing.step = "checking"
    if not update.head:
        linked.pull = replace(linked.pull, mergeable="conflicts")
        return report_conflict(draft, linked)
    draft.log("pr.updated", pull_request=update.ref, previous=update.previous, commit=update.head)
    gate.commits[update.ref] = update.head
    gate.branches = [replace(one, head=update.head) if one.head == update.previous else one for one in gate.branches]
    heads.advance(draft, linked, update.head)
    transitions.mark_commits(draft, {update.ref: update.head}, passed=True)
    look_again(draft)


def report_conflict(draft: DecisionBuilder, linked: LinkedPull) -> None:
    """Conflicts are the agent's to resolve, and what it makes of them needs a new approval."""
    pull = linked.pull
    if linked.reported == f"conflicts {pull.head}":
        return None
    linked.reported = f"conflicts {pull.head}"
    draft.log("pr.conflicts", pull_request=pull.ref, commit=pull.head)
    if not linked.local_branch:
        return draft.announce(for_people.THEIR_CONFLICTS.format(pull=refs.short(pull.ref)))
    base = pull.base or draft.item.workspace.checkouts[0].repo.base
    draft.do(FetchRemote(draft.item.site))
    draft.tell(for_agents.CONFLICTS.format(pull=refs.short(pull.ref), base=base, branch=linked.local_branch))


def _next(draft: DecisionBuilder) -> LinkedPull | None:
    return next(iter(draft.item.open_pulls), None)


def _situation(linked: LinkedPull) -> str:
    """A refused merge is tried again when this has changed."""
    return f"{linked.pull.mergeable} {linked.pull.checks} {linked.pull.draft}"
