"""An item as the records that outlive it show it."""

from datetime import UTC, datetime

from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.process.graph import Graph
from the_loop.process.state import FORMAT_VERSION, PullEntry, PullRecord, Terminal, TestRun, WorkItemState


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def state_of(item: Item, graph: Graph) -> WorkItemState:
    return WorkItemState(
        version=FORMAT_VERSION,
        work_item=refs.item_id(item.ref),
        ref=item.ref,
        graph=graph,
        current_node=item.node,
        selections=item.run.selections,
        transitions=tuple(item.run.transitions),
        approvals=tuple(item.run.approvals),
        pull_requests=tuple(
            PullEntry(one.pull.ref, one.pull.url, one.pull.state, one.pull.title, one.linked_by, one.briefed)
            for one in item.pulls
        ),
        test_runs=tuple(TestRun(run.command.line, run.commit, run.exit_code == 0) for run in item.run.test_runs),
        parked=item.run.escalation.cause if item.run.escalation else item.paused or None,
    )


def pull_records(item: Item) -> tuple[PullRecord, ...]:
    return tuple(PullRecord(one.pull.ref, one.pull.url, one.pull.state) for one in item.pulls)


def terminal_of(item: Item, now: float) -> Terminal | None:
    """The evidence is listed later, when the checkout is retired."""
    if not item.node:
        return None
    return Terminal(
        work_item=refs.item_id(item.ref),
        loop=item.run.loop,
        node=item.node,
        phase=item.node,
        completed=bool(item.run.completed_at),
        completed_at=iso(item.run.completed_at) if item.run.completed_at else "",
        selections=item.run.selections,
        pull_requests=pull_records(item),
        spec_dir=item.site.spec_dir,
        evidence=(),
        recorded_at=iso(now),
    )
