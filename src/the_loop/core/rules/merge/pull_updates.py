"""News of the item's pull requests: new commits, failed checks and conflicts."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import FetchRemote, ReadPull, SetClosing
from the_loop.core.model.events import ClosesEarly, PullSeen, PullTouched
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.values import FailedCheck
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import conflicts, heads, reruns
from the_loop.core.rules.review import gates
from the_loop.core.text import about_merging, about_reviews, for_agents, for_people

KEPT_LOGS, KEPT_LINES = 3, 8
MOST_FAILED_COMMITS = 3
LONGEST_LAG = 60  # For this long after a push, a former head is old news. After that, someone has gone back to it.


def on_touched(draft: DecisionBuilder, touched: PullTouched) -> None:
    for linked in draft.item.open_pulls:
        if draft.facts.subject in (linked.pull.ref, f"commit:{linked.pull.head}"):
            draft.do(ReadPull(linked.pull.ref))


def on_seen(draft: DecisionBuilder, seen: PullSeen) -> None:
    """A close has an event of its own, which says who closed it; this only follows an open pull request."""
    item, pull, linked = draft.item, seen.pull, draft.item.linked(seen.pull.ref)
    if linked is None or linked.pull.state != "open" or pull.state != "open" or not item.node:
        return draft.because("nothing-new")
    rewound = pull.head in linked.former_heads
    lagging = rewound and draft.now - linked.head_since < LONGEST_LAG
    if lagging or (item.approved and item.merge.request and item.merge.request.kind == "update"):
        return draft.because("overtaken")
    linked.doubted = rewound and not linked.doubted
    if linked.doubted:  # The read itself may be old, and believing it would cost the agent its newer commits.
        return draft.do(ReadPull(pull.ref))
    if pull.head != linked.pull.head and item.workspace.state == "ready":
        draft.do(FetchRemote(item.site))
    heads.move(draft, linked, pull.head)
    if rewound and linked.local_branch and linked.delegated != "working":
        _report_rewind(draft, linked)
    if linked.pull.checks == "unread" and linked is not item.open_pulls[-1]:
        draft.do(SetClosing(pull.ref, item.ref, closes=False))  # A new commit's message may close the ticket.
    retargeted = pull.base and linked.pull.base and pull.base != linked.pull.base
    if retargeted and item.gate and pull.ref in item.gate.commits:
        # Against another base, the same commit is another change.
        draft.log("gate.voided", node=item.gate.node, pull_request=pull.ref, commit=pull.head)
        transitions.close_gate(draft, for_people.GATE_REPLACED)
    linked.pull = replace(pull, failed=tuple(_with_short_log(check, at) for at, check in enumerate(pull.failed)))
    reported = [check for check in pull.unfinished if check.state != "missing"]
    linked.had_checks |= pull.checks in ("green", "failed") or bool(reported)
    if pull.checks == "green":
        linked.failed_commits = 0
    if draft.graph.pushes and linked.delegated != "working":
        reruns.on_seen(draft, linked)
        if pull.checks == "failed" and not reruns.is_old_failure(draft, linked):
            _report_failure(draft, linked, seen)
        conflicts.on_seen(draft, linked)
    if item.approved and linked is item.next_pull:
        item.approved.fresh = True


def _with_short_log(check: FailedCheck, position: int) -> FailedCheck:
    """The item is stored with every decision, so it keeps only as much as a person is shown."""
    lines = check.log_tail.strip().splitlines()[-KEPT_LINES:] if position < KEPT_LOGS else []
    return replace(check, log_tail="\n".join(line[:200] for line in lines))


def on_closes_early(draft: DecisionBuilder, early: ClosesEarly) -> None:
    """The daemon's own merge guards against this. A person's does not, so the warning goes beside their button."""
    linked = draft.item.linked(early.ref)
    if linked is None or linked not in draft.item.open_pulls[:-1] or linked.closing_commit == early.commit:
        return draft.because("nothing-new")
    linked.closing_commit, commit = early.commit, early.commit[:7]
    draft.announce(for_people.CLOSES_EARLY.format(commit=commit, pull=refs.short(early.ref)), place=early.ref)
    if linked.local_branch and linked.delegated != "working":
        draft.tell(
            for_agents.CLOSES_EARLY.format(commit=commit, pull=refs.short(early.ref), branch=linked.local_branch)
        )


def _report_rewind(draft: DecisionBuilder, linked: LinkedPull) -> None:
    """A gate that is judged afresh would push again what someone has just removed."""
    pull = linked.pull
    draft.tell(for_agents.REWOUND.format(pull=refs.short(pull.ref), commit=pull.head[:12], branch=linked.local_branch))
    if draft.kind == "gate":
        transitions.send_to(draft, gates.author_of(draft, draft.node), "voided")


def _report_failure(draft: DecisionBuilder, linked: LinkedPull, seen: PullSeen) -> None:
    pull = seen.pull
    if linked.reported == f"failed {pull.head}":
        return
    linked.reported, linked.failed_commits = f"failed {pull.head}", linked.failed_commits + 1
    names = [check.name for check in pull.failed]
    draft.log("pr.checks_failed", pull_request=pull.ref, commit=pull.head, checks=names)
    if not linked.local_branch:
        draft.announce(for_people.THEIR_CHECKS.format(pull=refs.short(pull.ref)))
        return
    if linked.failed_commits > MOST_FAILED_COMMITS:
        linked.failed_commits = 0
        cause = for_people.CHECKS_KEEP_FAILING.format(pull=refs.short(pull.ref), count=MOST_FAILED_COMMITS)
        transitions.escalate(draft, cause, about_merging.failed_checks(pull.failed))
    hint = about_reviews.RERUN_HINT if reruns.unspent(linked) else about_reviews.FAILED_AGAIN
    draft.tell(f"{for_agents.failed_checks(pull)} {hint}")
