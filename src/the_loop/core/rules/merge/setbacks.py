"""An attempt that did not merge, and when the next one is due."""

from typing import Literal

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.merge import Setback
from the_loop.core.rules.merge import verdict

RETRY_LOCAL, RETRY_REMOTE, LONGEST_RETRY_UNREAD = 3, 60, 30
BRIEF_TRIES = 5


def note(
    draft: DecisionBuilder,
    linked: LinkedPull,
    kind: Literal["passing", "unread", "refused", "final"],
    detail: str,
    surface: str = "",
    briefly: bool = False,
) -> None:
    approved, draft.item.merge.clearance = draft.item.approved, None
    if approved is None:
        return
    before = approved.setback
    tries = before.tries + 1 if before and before.kind == kind else 1
    wait = {
        "passing": RETRY_REMOTE if draft.can.hosted and not (briefly and tries <= BRIEF_TRIES) else RETRY_LOCAL,
        "unread": min(2 ** min(tries - 1, 9), LONGEST_RETRY_UNREAD),
    }
    retry_at = draft.now + wait[kind] if kind in wait else 0
    approved.setback = Setback(kind, detail, verdict.situation(linked.pull), surface, tries, retry_at)
    if before is None or before.detail != detail or not retry_at:
        draft.log("merge.wait" if retry_at else "merge.refused", pull_request=linked.pull.ref, detail=detail)
