"""News of the item's pull requests: new commits, failed checks and conflicts."""

from msgspec.structs import replace

from the_loop.core import briefs, refs, words
from the_loop.core.effects import FetchRemote, ReadPull, SetClosing
from the_loop.core.events import ClosesEarly, PullSeen, PullTouched
from the_loop.core.item import LinkedPull
from the_loop.core.rules import gates, heads, landing, walk
from the_loop.core.turn import Turn

MOST_FAILED_COMMITS = 3
LONGEST_LAG = 60  # For this long after a push, a former head is old news. After that, someone has gone back to it.


def on_touched(turn: Turn, touched: PullTouched) -> None:
    for linked in turn.item.open_pulls:
        if turn.facts.subject in (linked.pull.ref, f"commit:{linked.pull.head}"):
            turn.do(ReadPull(linked.pull.ref))


def on_seen(turn: Turn, seen: PullSeen) -> None:
    """A close has an event of its own, which says who closed it; this only follows an open pull request."""
    item, pull, linked = turn.item, seen.pull, turn.item.linked(seen.pull.ref)
    if linked is None or linked.pull.state != "open" or pull.state != "open" or not item.node:
        return turn.because("nothing-new")
    rewound = pull.head in linked.former_heads
    lagging = rewound and turn.now - linked.head_since < LONGEST_LAG
    if lagging or (item.landing and item.landing.step == "updating"):
        return turn.because("overtaken")
    linked.doubted = rewound and not linked.doubted
    if linked.doubted:  # The read itself may be old, and believing it would cost the agent its newer commits.
        return turn.do(ReadPull(pull.ref))
    if pull.head != linked.pull.head and item.workspace == "ready":
        turn.do(FetchRemote(item.site))
    heads.move(turn, linked, pull.head)
    if rewound and linked.local_branch and linked.delegated != "working":
        _report_rewind(turn, linked)
    if linked.pull.checks == "unread" and linked is not item.open_pulls[-1]:
        turn.do(SetClosing(pull.ref, item.ref, closes=False))  # A new commit's message may close the ticket.
    retargeted = pull.base and linked.pull.base and pull.base != linked.pull.base
    if retargeted and item.gate and pull.ref in item.gate.commits:
        # Against another base, the same commit is another change.
        turn.log("gate.voided", node=item.gate.node, pull_request=pull.ref, commit=pull.head)
        walk.close_gate(turn, words.GATE_REPLACED)
    linked.pull = replace(pull, failed=tuple(replace(check, log_tail="") for check in pull.failed))
    linked.had_checks |= pull.checks in ("pending", "green", "failed")
    if pull.checks == "green":
        linked.failed_commits = 0
    if turn.graph.pushes and linked.delegated != "working":
        if pull.checks == "failed":
            _report_failure(turn, linked, seen)
        elif pull.mergeable == "conflicts":
            landing.report_conflict(turn, linked)
    if item.landing and item.landing.step == "enqueued" and (pull.checks == "failed" or pull.mergeable == "conflicts"):
        walk.hold_merge(turn)
    landing.consider(turn, linked)


def on_closes_early(turn: Turn, early: ClosesEarly) -> None:
    """The daemon's own merge guards against this. A person's does not, so the warning goes beside their button."""
    linked = turn.item.linked(early.ref)
    if linked is None or linked not in turn.item.open_pulls[:-1] or linked.closing_commit == early.commit:
        return turn.because("nothing-new")
    linked.closing_commit, commit = early.commit, early.commit[:7]
    turn.announce(words.CLOSES_EARLY.format(commit=commit, pull=refs.short(early.ref)), place=early.ref)
    if linked.local_branch and linked.delegated != "working":
        turn.tell(briefs.CLOSES_EARLY.format(commit=commit, pull=refs.short(early.ref), branch=linked.local_branch))


def _report_rewind(turn: Turn, linked: LinkedPull) -> None:
    """A gate that is judged afresh would push again what someone has just removed."""
    pull = linked.pull
    turn.tell(briefs.REWOUND.format(pull=refs.short(pull.ref), commit=pull.head[:12], branch=linked.local_branch))
    if turn.kind == "gate":
        walk.send_to(turn, gates.author_of(turn, turn.node), "voided")


def _report_failure(turn: Turn, linked: LinkedPull, seen: PullSeen) -> None:
    pull = seen.pull
    if linked.reported == f"failed {pull.head}":
        return
    linked.reported, linked.failed_commits = f"failed {pull.head}", linked.failed_commits + 1
    names = [check.name for check in pull.failed]
    turn.log("pr.checks_failed", pull_request=pull.ref, commit=pull.head, checks=names)
    if not linked.local_branch:
        turn.announce(words.THEIR_CHECKS.format(pull=refs.short(pull.ref)))
        return
    if linked.failed_commits > MOST_FAILED_COMMITS:
        linked.failed_commits = 0
        walk.escalate(turn, words.CHECKS_KEEP_FAILING.format(pull=refs.short(pull.ref), count=MOST_FAILED_COMMITS))
    turn.tell(briefs.failed_checks(pull))
