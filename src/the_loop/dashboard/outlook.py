"""What an approval would lead to, as the merge's verdict stands now. Every request on the page opens with it."""

from dataclasses import dataclass, replace
from typing import Literal

from the_loop.core.builder import DecisionBuilder
from the_loop.core.decision import Facts
from the_loop.core.model import refs
from the_loop.core.model.item import Gate, Item
from the_loop.core.model.settings import GateRule
from the_loop.core.rules.merge import approval, heads, snapshot, verdict
from the_loop.core.rules.merge.verdict import Ask, Obstacle, Snapshot
from the_loop.core.rules.review import gates
from the_loop.dashboard.visit import Visit
from the_loop.process.graph import COMPLETE, Graph


@dataclass(frozen=True)
class Outlook:
    tone: Literal["good", "pending", "caution", "warning"]
    headline: str
    reasons: tuple[tuple[str, str], ...] = ()  # Each with the page that shows it.
    can_approve: bool = True
    can_waive: bool = False


def outlook(visit: Visit, item: Item, graph: Graph) -> Outlook | None:
    if (gate := item.gate) is None:
        return None
    facts = Facts(visit.now, visit.backend.settings(), item.ref, graph, queue=visit.backend.engine.store.queue)
    found = _of_merge(DecisionBuilder(facts, item), gate)  # The draft is only read.
    if found.tone == "good" and any(fact.tone == "warning" for fact in gate.facts):
        found = replace(found, tone="caution")
    if gates.may_approve(facts.settings.routing.gates.get(gate.node, GateRule()), "operator", "operator"):
        return found
    elsewhere = ("its approvers answer on the ticket or in Slack", item.ticket.url if item.ticket else "")
    headline = found.headline if found.tone == "warning" or gate.approved else "Ready for review"
    reasons = (*found.reasons, elsewhere) if found.can_approve else found.reasons
    return Outlook(found.tone, headline, reasons, can_approve=False)


def _of_merge(draft: DecisionBuilder, gate: Gate) -> Outlook:
    item = draft.item
    closed = tuple(
        (f"{refs.pull_name(one.pull.ref)} was closed, and will not be merged", one.pull.url)
        for one in item.pulls
        if one.pull.ref in gate.commits and one.pull.state == "closed"
    )
    if approval.abandoned(draft):
        headline = "Nothing is left to merge. Reopen the pull request, or request changes"
        return Outlook("warning", headline, closed, can_approve=False)
    if (now := snapshot.take(draft)) is None:
        return _without_merge(draft, gate)
    found = _obstacles(now)
    troubles = [one for one in found if not verdict.is_routine(one)]
    reasons = (*closed, *dict.fromkeys(map(_reason, troubles or found)))
    can_waive = any(one.waivers for one in troubles) or item.status.next_command.endswith(" anyway")
    if gate.approved:
        again = any(isinstance(one, Ask) and one.verb == "approve" for one in troubles)
        if item.status.waits_for == "person":
            return Outlook("warning", "Approved, but the merge is held", reasons or _standing(item), again, can_waive)
        return Outlook("pending", "Approved, and on its way to the merge", reasons or _standing(item), False, can_waive)
    if troubles or closed:
        return Outlook("warning", "Not ready to merge", reasons, can_waive=can_waive)
    if not now.settings.routing.merge_on_approval:
        return Outlook("good", "Ready for your review. You merge it yourself afterwards")
    bases = " and ".join(dict.fromkeys(f"`{heads.target_of(draft, one).base}`" for one in item.open_pulls))
    if any(one.pull.checks == "pending" for one in item.open_pulls):
        return Outlook("pending", f"Ready for your review. It merges into {bases} once you approve and checks pass")
    return Outlook("good", f"Ready for your review. Approving merges it into {bases}")


def _without_merge(draft: DecisionBuilder, gate: Gate) -> Outlook:
    following = draft.on_path(draft.item.run.return_to.get(gate.node, draft.node.next))
    then = "completes the ticket" if following.id == COMPLETE else f"moves it on to {following.id.replace('-', ' ')}"
    return Outlook("good", f"Ready for your review. Approving {then}")


def _obstacles(now: Snapshot) -> list[Obstacle]:
    """The verdict looks at one pull request at a time, and an approval covers them all."""
    later = (one for linked in now.item.open_pulls[1:] for one in verdict.checks(now, linked))
    waived = set(now.gate.waived)
    return [*verdict.obstacles(now), *(one for one in later if not (one.waivers and set(one.waivers) <= waived))]


def _reason(obstacle: Obstacle) -> tuple[str, str]:
    return obstacle.reason.removeprefix("approved; "), obstacle.url if isinstance(obstacle, Ask) else ""


def _standing(item: Item) -> tuple[tuple[str, str], ...]:
    return ((item.status.reason.removeprefix("approved; "), ""),)
