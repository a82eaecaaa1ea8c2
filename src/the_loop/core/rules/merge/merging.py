"""Acts on the verdict: asks for a merge while it says so, and calls that off as soon as it does not."""

import math

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import MERGE_SLOT, FindMerge, LeaveQueue, Merge, ReadPull
from the_loop.core.model.events import BranchUpdated, MergeAnswered
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.merge import Approved, Request
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import approval, heads, holds, queue, setbacks, snapshot, verdict
from the_loop.core.rules.merge.verdict import Ask, Snapshot
from the_loop.core.text import about_merging, for_people
from the_loop.process.graph import COMPLETE

READ_AGAIN, READ_SOON, LOOK_FOR_MERGE = 60, 2, 10


def settle(draft: DecisionBuilder) -> None:
    """An approval is over once none of its pull requests is open."""
    item, gate = draft.item, draft.item.gate
    if gate is None or gate.approved is None or item.ended:
        return
    if approval.abandoned(draft):
        transitions.mark_commits(draft, gate.commits, passed=False)
        item.run.approvals = [one for one in item.run.approvals if one.node != item.node]
        gate.approved = None
    elif not item.open_pulls:
        transitions.send_to(draft, draft.graph.node(COMPLETE), "approved", gate.approved.by)


def converge(draft: DecisionBuilder) -> None:
    item, work = draft.item, draft.item.merge
    if work.request and work.request.kind == "update" and "workspace" in draft.decision.abandoned:
        work.request = None
    queue.converge(draft)
    now = snapshot.take(draft)
    if work.request and work.request.kind != "update" and not _still_wanted(now, work.request):
        call_off(draft)
        queue.converge(draft)
    if now:
        holds.read_access(draft, now)
    if now and now.gate.approved:
        _act(draft, now, now.gate.approved)
    else:
        draft.clear_deadlines("checks", "verdict")
    setback = item.approved and (item.approved.setback or not draft.settings.routing.merge_on_approval)
    if (setback or item.node == COMPLETE) and not draft.can.hosted and item.open_pulls and not item.ended:
        item.deadlines.setdefault("by-hand", draft.now + LOOK_FOR_MERGE)


def _still_wanted(now: Snapshot | None, request: Request) -> bool:
    if (
        now is None
        or not now.gate.approved
        or (now.linked.pull.ref, now.linked.pull.head) != (request.pull, request.head)
    ):
        return False
    return not verdict.obstacles(now) if request.kind == "enqueued" else verdict.verdict(now) == verdict.Merge()


def call_off(draft: DecisionBuilder) -> None:
    """A merge that waits out an outage, or in a forge's queue, must not go through after someone has said no."""
    request = draft.item.merge.request
    if request and request.kind != "update":
        draft.item.merge.request = None
        draft.decision.withdrawn.append(MERGE_SLOT)
        linked = draft.item.linked(request.pull)
        if refs.can(request.pull).merge_queue and linked and linked.pull.state == "open":
            draft.do(LeaveQueue(request.pull))  # A merge whose reply was lost may be in the queue, too.


def _act(draft: DecisionBuilder, now: Snapshot, approved: Approved) -> None:
    item, found = draft.item, verdict.obstacles(now)
    if now.gate.commits.get(now.linked.pull.ref) != now.linked.pull.head:
        return transitions.close_gate(draft, for_people.GATE_REPLACED)
    if verdict.verdict(now) == verdict.Merge() and not item.merge.request:
        _request(draft, now, approved)
    for ask in (one for one in found if isinstance(one, Ask) and one.advice):
        if (topic := ask.topic or ask.reason) not in approved.announced:
            approved.announced.append(topic)
            draft.log("merge.held", pull_request=now.linked.pull.ref, detail=ask.reason)
            draft.announce(about_merging.held(ask.reason, ask.advice, ask.url), place=ask.place)
    draft.clear_deadlines("verdict")
    if (until := min((one.until for one in found), default=math.inf)) < math.inf:
        item.deadlines["verdict"] = until
    if draft.can.hosted and draft.settings.routing.merge_on_approval:
        item.deadlines.setdefault("checks", draft.now + READ_AGAIN)


def _request(draft: DecisionBuilder, now: Snapshot, approved: Approved) -> None:
    item, linked, pull = draft.item, now.linked, now.linked.pull
    repo, clearance = heads.target_of(draft, linked), item.merge.clearance
    assert clearance is not None
    item.merge.request = Request("merge", pull.ref, pull.head)
    if approved.setback is None:
        draft.log("merge.requested", pull_request=pull.ref, commit=pull.head, approved_by=approved.by)
    draft.do(
        Merge(
            pull.ref,
            repo,
            heads.branch_of(draft, linked),
            pull.title,
            item.ref,
            closes=linked is item.open_pulls[-1],
            method=draft.settings.repository(repo.name).merge_method,
            base=clearance.base,
            along_with=queue.note_request(draft),
            without_chat=verdict.surface_waiver(now.gate, "slack") in now.gate.waived,
            in_base=clearance.in_base,
        )
    )


def read_again(draft: DecisionBuilder) -> None:
    """A webhook may have been lost, and nothing tells of a fall from a forge's queue."""
    linked, request = draft.item.next_pull, draft.item.merge.request
    if linked and draft.item.approved and not (request and request.kind != "enqueued"):
        draft.do(ReadPull(linked.pull.ref, enqueued=request is not None))


def on_merge_answered(draft: DecisionBuilder, answer: MergeAnswered) -> None:
    work, linked = draft.item.merge, draft.item.linked(answer.ref)
    if linked is None or linked.pull.state == "merged":
        return draft.because("nothing-new")
    if answer.outcome == "merged":
        return note_merged(draft, linked, by_us=True)
    request, approved = work.request, draft.item.approved
    expected = "enqueued" if answer.outcome == "dequeued" else "merge"
    if approved is None or request is None or (request.kind, request.pull) != (expected, linked.pull.ref):
        if answer.outcome == "enqueued" and not (request and request.kind == "enqueued"):
            draft.do(LeaveQueue(answer.ref))
        return draft.because("overtaken")
    work.request = None
    if answer.outcome not in ("wait", "unread", "refused"):
        draft.log(f"merge.{answer.outcome.replace('-', '_')}", pull_request=answer.ref, detail=answer.detail)
    match answer.outcome:
        case "enqueued":
            work.request, approved.setback = replace(request, kind="enqueued"), None
        case "base-moved":
            queue.on_base_moved(draft, linked)
        case "head-moved" if not draft.can.hosted:
            transitions.close_gate(draft, for_people.GATE_REPLACED)  # The next check catches up with the branch.
        case "head-moved":
            linked.former_heads = []
            _read_soon(draft, approved)
        case "behind" if linked.pull.fork or not heads.checkout_of(draft, heads.repo_name(draft, linked)):
            setbacks.note(draft, linked, "refused", answer.detail)
        case "behind" | "conflicts":
            linked.pull, work.clearance = replace(linked.pull, mergeable=answer.outcome), None
        case "unread":
            setbacks.note(draft, linked, "unread", answer.detail, answer.surface)
        case "wait":
            setbacks.note(draft, linked, "passing", answer.detail, briefly=answer.briefly)
        case "refused":
            setbacks.note(draft, linked, "refused", answer.detail)
        case "dequeued":  # A person may have taken it out.
            setbacks.note(draft, linked, "final", answer.detail)


def _read_soon(draft: DecisionBuilder, approved: Approved) -> None:
    """The forge has yet to catch up with what it has just been told."""
    approved.fresh, draft.item.merge.clearance = False, None
    draft.set_deadline("checks", READ_SOON)


def note_merged(draft: DecisionBuilder, linked: LinkedPull, by_us: bool) -> None:
    linked.pull = replace(linked.pull, state="merged")
    draft.log("pr.merged", pull_request=linked.pull.ref, commit=linked.pull.head, by_daemon=by_us)
    draft.log("session.kept_open", closed=linked.pull.ref, reason="pr-merged")
    queue.note_merged(draft, linked)
    on_pull_settled(draft, linked)


def on_pull_settled(draft: DecisionBuilder, linked: LinkedPull) -> None:
    """Which pull request is next, or last, has changed."""
    work, approved = draft.item.merge, draft.item.approved
    if work.request and work.request.pull == linked.pull.ref:
        work.request = None
        draft.decision.withdrawn += [MERGE_SLOT] * (linked.pull.state != "merged")
    call_off(draft)
    if approved:
        approved.updated, approved.overtaken = False, 0
        approval.look_again(draft)


def look_for_merge(draft: DecisionBuilder) -> None:
    for linked in draft.item.open_pulls:
        draft.do(FindMerge(linked.pull.ref, heads.target_of(draft, linked), heads.branch_of(draft, linked)))


def on_branch_updated(draft: DecisionBuilder, update: BranchUpdated) -> None:
    """Only our own conflict-free merge of the base keeps an approval."""
    gate, linked = draft.item.gate, draft.item.linked(update.ref)
    _end_update(draft)
    if not (gate and gate.approved and linked and gate.commits.get(update.ref) == update.previous):
        return draft.do(ReadPull(update.ref))
    if not update.head:
        linked.pull = replace(linked.pull, mergeable="conflicts")
    elif update.head == update.previous:
        linked.pull = replace(linked.pull, mergeable="unknown")
        _read_soon(draft, gate.approved)
    else:
        draft.log("pr.updated", pull_request=update.ref, previous=update.previous, commit=update.head)
        gate.commits[update.ref], gate.approved.updated = update.head, True
        gate.approved.shown_heads.setdefault(update.ref, update.previous)
        gate.branches = [
            replace(one, head=update.head) if one.head == update.previous else one for one in gate.branches
        ]
        heads.advance(draft, linked, update.head)
        transitions.mark_commits(draft, {update.ref: update.head}, passed=True)
        approval.look_again(draft)
        draft.set_deadline("checks", READ_SOON)


def on_update_failed(draft: DecisionBuilder, ref: str, reason: str) -> None:
    _end_update(draft)
    if linked := draft.item.linked(ref):
        setbacks.note(draft, linked, "refused", reason)


def _end_update(draft: DecisionBuilder) -> None:
    work = draft.item.merge
    work.request = None if work.request and work.request.kind == "update" else work.request
