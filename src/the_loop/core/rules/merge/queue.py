"""Each base branch has a queue, so that what lands on it was tested together.

Only the item at its front acts. It has the host combine and test the changes that are ready, and either gets a
clearance for its own, or leaves the queue as the culprit. Whoever joins or leaves tells the new front.
"""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import CombineChanges, ReadRepos, TestCombined, UpdateBranch
from the_loop.core.model.events import Combined, CombinedTested, QueueChanged, ReposRead
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.merge import Clearance, QueueEntry, QueueRecord, Request
from the_loop.core.model.values import Change
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import batches, conflicts, heads, setbacks, snapshot, verdict
from the_loop.core.rules.merge.verdict import Snapshot
from the_loop.core.rules.review import gates, requirements
from the_loop.core.text import about_merging, for_people

# Approvals that follow each other closely share one test run.
GATHER_QUIET, LONGEST_GATHER = 1.0, 10.0
MOST_ROUNDS = 2
REMEMBERED_PASSES, REMEMBERED_FAILURES = 200, 20


def converge(draft: DecisionBuilder) -> None:
    if _may_have_merged(draft):
        return None
    _set_entry(draft, _entry(draft))
    work, linked = draft.item.merge, snapshot.awaits_merge(draft)
    queue = snapshot.queue(draft)
    batch = _batch(queue, draft.item.ref)
    conflicted = linked and work.entry and conflicts.needs_a_look(draft, linked, queue)
    wanted = batch or ((work.entry.change,) if work.entry and conflicted else ())
    _drop_what_is_outdated(draft, wanted)
    work.clearance = work.clearance if batch else None
    if not (linked and wanted) or work.asked or work.clearance or work.request or "gather" in draft.item.deadlines:
        return None
    repo = heads.target_of(draft, linked)
    if not repo.url:
        work.asked, work.asked_of = wanted, draft.item.workspace.worker
        return draft.do(ReadRepos(linked.pull.ref, (repo.name,)))
    if batch and linked.pull.mergeable == "behind" and not linked.pull.fork and heads.checkout_of(draft, repo.name):
        work.request = Request("update", linked.pull.ref, linked.pull.head)
        return draft.do(UpdateBranch(draft.item.site, linked.pull.ref, heads.branch_of(draft, linked)))
    work.clearance = _without_asking(draft, linked, batch[0]) if batch else None
    if not work.clearance:
        work.asked, work.asked_of = wanted, draft.item.workspace.worker
        gate, approved, ref = draft.item.gate, draft.item.approved, linked.pull.ref
        shown = gate.bases.get(ref, "") if gate else "", approved.shown_heads.get(ref, "") if approved else ""
        draft.do(CombineChanges(draft.item.site, repo, wanted, *shown))


def _may_have_merged(draft: DecisionBuilder) -> bool:
    """A merge's close of the ticket can outrun its answer. The item keeps its turn, and what was tested for it."""
    closing, clearance, linked = draft.item.closing, draft.item.merge.clearance, snapshot.awaits_merge(draft)
    pull = linked.pull.ref if linked else ""
    return bool(closing and clearance and clearance.batch[0].pull == pull and pull in closing.asking)


def leave(draft: DecisionBuilder) -> None:
    _set_entry(draft, None)


def _set_entry(draft: DecisionBuilder, entry: QueueEntry | None) -> None:
    work = draft.item.merge
    before = work.entry
    if entry == before:
        return
    work.entry = entry
    for name in dict.fromkeys(one.queue for one in (before, entry) if one):
        others = [other for other in draft.facts.queue(name) if other.item != draft.item.ref]
        front = [other for other in others if other.ready][:1]
        gave_way = before and before.conflict and before.conflict.resolving and not (entry and entry.conflict)
        waiting = [other for other in others if gave_way and other.conflict and not other.conflict.resolving]
        draft.decision.sent += [(other.item, QueueChanged()) for other in (*front, *waiting)]
        if before and before.queue == name and before.ready and not (front or (entry and entry.ready)):
            _test_what_was_left(draft, before)


def _entry(draft: DecisionBuilder) -> QueueEntry | None:
    item, linked = draft.item, snapshot.awaits_merge(draft)
    if linked is None or item.paused:
        return None
    pull, before, now = linked.pull, item.merge.entry, snapshot.take(draft)
    change = Change(pull.ref, pull.head, heads.source_of(linked))
    before = before if before and before.change.pull == pull.ref else None
    ready = now is not None and _is_ready(draft, now, change, was_ready=bool(before and before.ready))
    if not (ready or linked.conflict or pull.mergeable == "conflicts"):
        return None
    command = requirements.test_command(draft, heads.repo_name(draft, linked))
    line, approved = command.line if command else "", item.approved
    doubtful = approved and (approved.updated or (approved.setback and approved.setback.kind != "unread"))
    return QueueEntry(
        item.ref,
        snapshot.queue_name(draft, linked),
        before.since if before and before.ready == ready else draft.now,
        change,
        ready,
        line,
        tuple(run.tree for run in item.run.test_runs if run.command.line == line and not run.exit_code),
        alone=bool(doubtful) or pull.fork or pull.merge_queue or pull.mergeable in ("blocked", "behind"),
        conflict=linked.conflict and replace(linked.conflict),
    )


def _is_ready(draft: DecisionBuilder, now: Snapshot, change: Change, was_ready: bool) -> bool:
    """One that is brought up to date keeps its turn while its checks run again, or others would undo the update."""
    approved, request = now.gate.approved, now.item.merge.request
    if approved is None or (request and request.kind == "enqueued"):
        return False
    if now.item.workspace.assignment.unreachable and not _without_asking(draft, now.linked, change):
        return False
    found = verdict.obstacles(now)
    keeps_turn = was_ready and (approved.updated or now.linked.pull.checks != "pending")
    return all(map(verdict.is_routine, found)) if keeps_turn else not found


def _batch(queue: Sequence[QueueEntry], item: str) -> tuple[Change, ...]:
    """Nothing, unless the item is at the front."""
    ready = [entry for entry in queue if entry.ready]
    if not ready or ready[0].item != item:
        return ()
    first, *rest = ready
    # A batch's tickets are all read before each of its merges, so those of another service would share their outages.
    rest = [one for one in rest if refs.service_of(one.item) == refs.service_of(item)]
    along = [one for one in rest if one.command == first.command and not (one.alone or first.alone or not one.command)]
    return tuple(entry.change for entry in (first, *along))[: batches.MOST_CHANGES]


def _drop_what_is_outdated(draft: DecisionBuilder, wanted: tuple[Change, ...]) -> None:
    """A test run ends when a commit in it is superseded or called off."""
    work = draft.item.merge

    def stands(changes: tuple[Change, ...]) -> bool:
        return changes[:1] == wanted[:1] and set(changes) <= set(wanted)

    if work.clearance and not stands(work.clearance.batch):
        work.clearance = None
    needed = work.asked if work.testing is None else work.testing or work.asked[:1]
    if work.asked and not (stands(needed) and work.asked_of == draft.item.workspace.worker):
        draft.abandon("queue")
        _forget_question(draft)


def _forget_question(draft: DecisionBuilder) -> None:
    work = draft.item.merge
    work.asked, work.combined, work.testing = (), None, None


def _without_asking(draft: DecisionBuilder, linked: LinkedPull, change: Change) -> Clearance | None:
    """On a base that has not moved since the request, the claim's own test run was of the very tree that would land."""
    gate, pull = draft.item.gate, linked.pull
    if gate is None or not (base := gate.bases.get(pull.ref)) or pull.merge_queue:
        return None
    command = requirements.test_command(draft, heads.repo_name(draft, linked))
    passed = {run.command.line for run in draft.item.run.test_runs if run.commit == pull.head and not run.exit_code}
    untested = command and not (pull.head in gate.proven and command.line in passed)
    moved = draft.facts.queue_record(snapshot.queue_name(draft, linked)).merged_at >= gate.opened
    updated = gate.approved and pull.ref in gate.approved.shown_heads
    return None if untested or moved or updated or pull.ref in gate.moved else Clearance(base, (change,), proven=True)


def on_changed(draft: DecisionBuilder, changed: QueueChanged) -> None:
    """`converge` does the rest."""


def on_repos_read(draft: DecisionBuilder, read: ReposRead) -> None:
    linked = draft.item.next_pull
    if linked and not (repo := heads.target_of(draft, linked)).url:
        linked.repo = next((one for one in read.repos if one.name == repo.name), None)
        _forget_question(draft)


def on_combined(draft: DecisionBuilder, combined: Combined) -> None:
    work, linked = draft.item.merge, snapshot.awaits_merge(draft)
    if linked is None or combined.changes != work.asked or work.testing is not None:
        return draft.because("overtaken")
    _forget_question(draft)
    if combined.conflicts or linked.pull.mergeable == "conflicts":
        conflicts.on_found(draft, linked, combined.conflicts)
    elif not combined.trees[0]:
        setbacks.note(draft, linked, "passing", about_merging.HEAD_GONE)
    elif combined.restored:
        draft.log("gate.voided", node=draft.item.node, pull_request=linked.pull.ref, restores=combined.restored)
        linked.restores, linked.rewritten_base = combined.restored, combined.base
        transitions.close_gate(draft, for_people.GATE_REPLACED)
    else:
        _go_on(draft, linked, combined, tested_now=False)


def on_tested(draft: DecisionBuilder, tested: CombinedTested) -> None:
    work, run = draft.item.merge, tested.run
    record = snapshot.queue_record(draft, f"{tested.repo.name} {tested.repo.base}")
    if not tested.doubtful:
        _remember(record, _key(run.tree, run.command.line), run.tail if run.exit_code else None)
    pulls = [change.pull for change in tested.changes]
    draft.log("queue.tested", base=tested.repo.base, pull_requests=pulls, tree=run.tree, passed=not run.exit_code)
    combined, linked = work.combined, snapshot.awaits_merge(draft)
    if combined and linked and (tested.changes, run.commit) == (work.testing, combined.base):
        _forget_question(draft)
        if set(combined.changes) <= set(_batch(snapshot.queue(draft), draft.item.ref)):
            _go_on(draft, linked, combined, tested_now=True, excuse_base=tested.doubtful)
    elif not tested.changes and record.unproven:
        record.unproven = False
        if tested.doubtful:
            draft.announce(about_merging.base_in_doubt(tested.repo.base, run.command.line, run.tail))
        elif run.exit_code:
            draft.announce(about_merging.base_went_red(tested.repo.base, run.commit, run.command.line, run.tail))


def on_failed(draft: DecisionBuilder, changes: tuple[Change, ...], reason: str) -> None:
    work, linked = draft.item.merge, snapshot.awaits_merge(draft)
    if linked and work.asked and changes in (work.asked, work.testing):
        _forget_question(draft)
        if linked.pull.mergeable == "conflicts":
            conflicts.report(draft, linked)
        else:
            setbacks.note(draft, linked, "passing", reason)


def _go_on(
    draft: DecisionBuilder, linked: LinkedPull, combined: Combined, tested_now: bool, excuse_base: bool = False
) -> None:
    work, repo, queue = draft.item.merge, heads.target_of(draft, linked), snapshot.queue(draft)
    changes = tuple(change for change, tree in zip(combined.changes, combined.trees, strict=True) if tree)
    trees = [combined.base_tree, *filter(None, combined.trees)]
    command = requirements.test_command(draft, repo.name)
    if command is None or linked.pull.merge_queue or trees[1] == trees[0]:
        base = "" if linked.pull.merge_queue else combined.base
        work.clearance = Clearance(base, changes[:1], proven=True, in_base=trees[1] == trees[0])
        return
    record = snapshot.queue_record(draft, snapshot.queue_name(draft, linked))
    claimed = {tree for entry in queue if entry.command == command.line for tree in entry.passed}
    claimed |= {combined.base_tree} if excuse_base else set()

    def result(tree: str) -> bool | None:
        key = _key(tree, command.line)
        return True if tree in claimed or key in record.passed else False if key in record.failed else None

    match batches.next_step(trees, result):
        case batches.Pass(count):
            work.clearance = Clearance(combined.base, changes[:count], count == 1, tested_now)
        case batches.Test() if changes[0] in record.excused:
            work.clearance = Clearance(combined.base, changes[:1], proven=False)
        case batches.Test(count) if not tested_now and (pause := _gathering(draft, queue)) > 0:
            draft.set_deadline("gather", pause)
        case batches.Test(count):
            work.asked, work.combined, work.testing = combined.changes, combined, changes[:count]
            draft.do(TestCombined(draft.item.site, repo, changes[:count], combined.base, command))
        case batches.Fail(0):
            setbacks.note(
                draft, linked, "passing", about_merging.BASE_IS_RED.format(base=repo.base, command=command.line)
            )
        case batches.Fail():
            _send_back(draft, linked, command.line, record.failed[_key(trees[1], command.line)])


def _gathering(draft: DecisionBuilder, queue: Sequence[QueueEntry]) -> float:
    joined = [entry.since for entry in queue if entry.ready] or [0]
    return min(max(joined) + GATHER_QUIET, min(joined) + LONGEST_GATHER) - draft.now


def _send_back(draft: DecisionBuilder, linked: LinkedPull, command: str, tail: str) -> None:
    pull, base = linked.pull, heads.target_of(draft, linked).base
    draft.log("queue.failed", pull_request=pull.ref, commit=pull.head, detail=tail)
    if not linked.local_branch:
        return setbacks.note(draft, linked, "final", about_merging.BREAKS_BASE.format(command=command, base=base))
    linked.broke_base = pull.head
    failure = about_merging.fails_with_base(refs.pull_name(pull.ref), base, command, tail)
    in_brief = about_merging.fails_with_base(refs.pull_name(pull.ref), base, command, about_merging.last_lines(tail))
    draft.announce(f"{in_brief}\n\n{about_merging.BACK_TO_AGENT}")
    transitions.close_gate(draft, about_merging.SENT_BACK)
    preface = about_merging.for_culprit(failure, base, linked.local_branch)
    transitions.send_to(draft, gates.author_of(draft, draft.node), "voided", preface=preface)


def on_base_moved(draft: DecisionBuilder, linked: LinkedPull) -> None:
    """Where others move the base faster than it can be tested, the result is tested after the merge."""
    work, gate = draft.item.merge, draft.item.gate
    clearance, work.clearance = work.clearance, None
    if gate is None or gate.approved is None:
        return
    gate.moved = sorted({*gate.moved, linked.pull.ref})
    if clearance and clearance.tested_now:
        gate.approved.overtaken += 1
        if gate.approved.overtaken >= MOST_ROUNDS and work.entry:
            entries = (entry.change for entry in snapshot.queue(draft) if entry.change in clearance.batch)
            snapshot.queue_record(draft, work.entry.queue).excused = tuple(entries)


def note_request(draft: DecisionBuilder) -> tuple[str, ...]:
    """The other items of a batch that is about to begin. They are read afresh too, so that it is not left half done."""
    entry, clearance = draft.item.merge.entry, draft.item.merge.clearance
    if entry is None or clearance is None or clearance.proven:
        return ()
    record = snapshot.queue_record(draft, entry.queue)
    record.unproven = True
    others = [other.item for other in snapshot.queue(draft) if other.change in clearance.batch[1:]]
    return () if entry.change in record.under_way else tuple(others)


def note_merged(draft: DecisionBuilder, linked: LinkedPull) -> None:
    record, clearance = snapshot.queue_record(draft, snapshot.queue_name(draft, linked)), draft.item.merge.clearance
    record.merged_at = draft.now
    if entry := draft.item.merge.entry:  # One of these may be the next change's base.
        for tree in entry.passed:
            _remember(record, _key(tree, entry.command), None)
    if clearance and clearance.batch[0].pull == linked.pull.ref:
        record.under_way, record.unproven = clearance.batch[1:], not clearance.proven


def forget_failures(draft: DecisionBuilder, linked: LinkedPull) -> None:
    """A test may fail by chance, so a person can have it run again."""
    snapshot.queue_record(draft, snapshot.queue_name(draft, linked)).failed = {}


def _test_what_was_left(draft: DecisionBuilder, entry: QueueEntry) -> None:
    linked = draft.item.linked(entry.change.pull)
    if linked and snapshot.queue_record(draft, entry.queue).unproven:
        repo = heads.target_of(draft, linked)
        if command := requirements.test_command(draft, repo.name):
            _drop_what_is_outdated(draft, ())
            draft.do(TestCombined(draft.item.site, repo, (), "", command))


def _key(tree: str, command: str) -> str:
    return f"{tree} {hashlib.sha256(command.encode()).hexdigest()[:12]}"


def _remember(record: QueueRecord, key: str, failure: str | None) -> None:
    if failure is None:
        record.passed = [*(other for other in record.passed if other != key), key][-REMEMBERED_PASSES:]
    else:
        record.failed = dict([*record.failed.items(), (key, failure)][-REMEMBERED_FAILURES:])
