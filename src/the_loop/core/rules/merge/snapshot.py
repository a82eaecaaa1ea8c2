"""Gathers what the verdict is given."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.merge import QueueEntry, QueueRecord
from the_loop.core.rules.merge import heads
from the_loop.core.rules.merge.verdict import Snapshot
from the_loop.process.graph import COMPLETE


def at_last_gate(draft: DecisionBuilder) -> bool:
    return draft.kind == "gate" and draft.node.approves_commits and draft.after(draft.node).id == COMPLETE


def awaits_merge(draft: DecisionBuilder) -> LinkedPull | None:
    """The pull request that an approval at this node would merge first."""
    return draft.item.next_pull if not draft.item.ended and at_last_gate(draft) and draft.graph.merges else None


def take(draft: DecisionBuilder) -> Snapshot | None:
    """None unless a request to merge stands."""
    item = draft.item
    if not (item.gate and (linked := awaits_merge(draft))):
        return None
    return Snapshot(item, item.gate, linked, draft.settings, draft.now, queue(draft), draft.can.hosted)


def queue_name(draft: DecisionBuilder, linked: LinkedPull) -> str:
    repo = heads.target_of(draft, linked)
    return f"{repo.name} {repo.base}"


def queue(draft: DecisionBuilder) -> list[QueueEntry]:
    """The queue that the item is in, with its own entry as this decision has left it."""
    own = draft.item.merge.entry
    if own is None:
        return []
    others = (entry for entry in draft.facts.queue(own.queue) if entry.item != own.item)
    return sorted([*others, own], key=lambda entry: (entry.since, entry.item))


def queue_record(draft: DecisionBuilder, name: str) -> QueueRecord:
    """Changes to it are stored with the decision."""
    records = draft.decision.queue_records
    if name not in records:
        records[name] = draft.facts.queue_record(name)
    return records[name]
