"""How long an item stays in each phase, and whom it waits for meanwhile."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.decision import PhaseVisit
from the_loop.core.model.item import Item, PhaseClock


def converge(draft: DecisionBuilder, before: Item) -> None:
    """The clock stands still while the item is ended, and a reopened item goes on with the same visit."""
    item, now = draft.item, draft.now
    moved = len(item.run.transitions) != len(before.run.transitions)
    if not (before.node and not before.ended):
        if item.node and not item.ended:
            item.run.clock = PhaseClock(now, now, counted=not moved)
        return
    left = moved or item.ended is not None
    if not left and item.status.waits_for == before.status.waits_for:
        return
    clock = item.run.clock = item.run.clock or PhaseClock(before.run.node_since, before.run.node_since)
    lap, clock.read = max(0, now - clock.read), now
    if before.status.waits_for in ("person", "nobody"):
        clock.for_people += lap
    elif before.status.waits_for in ("place", "checks"):
        clock.queued += lap
    if left:
        seconds = max(now - clock.started, clock.for_people + clock.queued)
        visit = PhaseVisit(before.node, seconds, clock.for_people, clock.queued, visits=int(not clock.counted))
        draft.decision.visits.append(visit)
        item.run.clock = PhaseClock(now, now)
