"""What the last approval, and each later one, does to a merge."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import ReadPull
from the_loop.core.model.item import Gate
from the_loop.core.model.merge import Approved
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import snapshot, verdict
from the_loop.core.text import for_people


def begin(draft: DecisionBuilder, gate: Gate, by: str) -> None:
    gate.approved = Approved(by, draft.now)
    transitions.mark_commits(draft, gate.commits, passed=True)
    look_again(draft)
    if not draft.settings.routing.merge_on_approval:
        draft.announce(for_people.merge_yourself(draft.item))


def look_again(draft: DecisionBuilder) -> None:
    """Forget what went wrong, and judge nothing by old news."""
    approved, request = draft.item.approved, draft.item.merge.request
    if approved and not request:
        approved.setback, approved.announced, approved.fresh = None, [], not draft.can.hosted
        if draft.can.hosted:
            draft.do(*(ReadPull(linked.pull.ref) for linked in reversed(draft.item.open_pulls)))


def waive(draft: DecisionBuilder, gate: Gate, by: str) -> list[str]:
    """`approve anyway` lifts what the verdict names at that moment, and nothing that comes later."""
    if (now := snapshot.take(draft)) is None:
        return []
    setback = [verdict.as_obstacle(now, gate.approved.setback)] if gate.approved and gate.approved.setback else []
    checks = (found for linked in draft.item.open_pulls for found in verdict.checks(now, linked))
    found = [one for one in (*verdict.obstacles(now), *checks, *setback) if not set(one.waivers) <= set(gate.waived)]
    gate.waived = sorted({*gate.waived, *(waiver for one in found for waiver in one.waivers)})
    reasons = list(dict.fromkeys(one.reason.removeprefix("approved; ") for one in found))
    if reasons:
        draft.log("merge.waived", by=by, commits=gate.commits, waived=reasons)
    return reasons


def abandoned(draft: DecisionBuilder) -> bool:
    """Every pull request that people were asked about has been closed unmerged."""
    item = draft.item
    asked = [item.linked(ref) for ref in item.gate.commits] if item.gate else []
    return bool(asked) and all(linked and linked.pull.state == "closed" for linked in asked)
