"""Conflicts are the agent's to resolve, and what it makes of them needs a new approval.

Changes that conflict at the same paths take turns. If all were resolved at once, the first to merge would undo the
rest, and people would be asked about each of them again and again.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import FetchRemote
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.merge import Conflict, QueueEntry
from the_loop.core.rules.merge import heads, snapshot, verdict
from the_loop.core.text import for_agents, for_people


def on_seen(draft: DecisionBuilder, linked: LinkedPull) -> None:
    """The queue finds out where a pull request at the last gate conflicts. Any other is reported at once."""
    if linked.pull.mergeable == "conflicts" and not (linked.local_branch and linked is snapshot.awaits_merge(draft)):
        report(draft, linked)


def needs_a_look(draft: DecisionBuilder, linked: LinkedPull, queue: Sequence[QueueEntry]) -> bool:
    unreported = linked.pull.mergeable == "conflicts" and linked.reported != f"conflicts {linked.pull.head}"
    return unreported and not verdict.resolving_ahead(queue, draft.item, linked)


def on_found(draft: DecisionBuilder, linked: LinkedPull, paths: tuple[str, ...]) -> None:
    if not paths and not draft.can.hosted:  # The base has changed again. A forge says that itself.
        linked.pull, linked.conflict = replace(linked.pull, mergeable="clean"), None
        return
    had_turn = linked.conflict is not None and linked.conflict.resolving
    linked.pull, linked.conflict = replace(linked.pull, mergeable="conflicts"), Conflict(paths, had_turn)
    queue = draft.facts.queue(snapshot.queue_name(draft, linked))
    if not (linked.local_branch and verdict.resolving_ahead(queue, draft.item, linked)):
        report(draft, linked)


def waits_for_turn(linked: LinkedPull) -> bool:
    return linked.pull.mergeable == "conflicts" and linked.conflict is not None and not linked.conflict.resolving


def report(draft: DecisionBuilder, linked: LinkedPull) -> None:
    pull = linked.pull
    if linked.conflict:
        linked.conflict = Conflict(linked.conflict.paths, resolving=True) if linked.local_branch else None
    if linked.reported == f"conflicts {pull.head}":
        return None
    linked.reported = f"conflicts {pull.head}"
    draft.log("pr.conflicts", pull_request=pull.ref, commit=pull.head)
    if not linked.local_branch:
        return draft.announce(for_people.THEIR_CONFLICTS.format(pull=refs.pull_name(pull.ref)))
    draft.do(FetchRemote(draft.item.site))
    base = heads.target_of(draft, linked).base
    draft.tell(for_agents.CONFLICTS.format(pull=refs.pull_name(pull.ref), base=base, branch=linked.local_branch))
