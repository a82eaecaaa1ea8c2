"""A spec folder that passes every node of the full process, and the state of an item that walked it."""

from msgspec.structs import replace

from the_loop.process import catalog, export
from the_loop.process.state import Approval, PullEntry, Selections, TestRun, Transition, WorkItemState

GRAPH = catalog.load("pdlc-work-item-loop")
DEFAULTS = Selections(skipped=("brainstorming",))
AT = "2026-10-02T22:30:00+00:00"

DOCUMENTS = {
    "brainstorm.md": """\
# Brainstorm

## Problem
An empty file crashes the import.

## Options
- Return early.
- Refuse the file.

## Open questions
None.
""",
    "requirements.md": """\
# Requirements

## Summary
The import should accept an empty file.

## Requirements
People export empty reports, and the import must cope.

### Acceptance criteria
- AC1: When the file is empty, the import reports 0 rows.
- AC2: When the file is missing, the import names it.

## Security considerations
The file is untrusted, and is only ever parsed.
""",
    "design.md": """\
# Design

## Architecture
`read_rows` returns early.

## Security design
No trust boundary moves.

## Testing strategy
Unit tests on real files.
""",
    "testing-plan.md": """\
# Testing plan

## Checks

| Criterion | Check | Result |
|---|---|---|
| AC1 | Import an empty file | |
| AC2 | Import a missing file | |

## Results
""",
    "tasks.md": "# Tasks\n\n- [x] Return early (AC1)\n- [x] Name the file (AC2)\n",
    "evidence/design-critic-review.md": "# Design critic review\n\nNo findings.\n",
    "evidence/verification.md": "# Verification\n\n```\n$ pytest\n2 passed\n```\n",
    "evidence/self-review.md": "# Self-review\n\nRead the diff twice and found nothing.\n",
    "evidence/critic-review.md": "# Critic review\n\nNo findings.\n",
    "evidence/security-review.md": "# Security review\n\nThe path is never passed to a shell.\n",
    "evidence/acceptance.md": "| Criterion | Proof |\n|---|---|\n| AC1 | `wc -l` gives 0 |\n| AC2 | It exits 2 |\n",
    "evidence/capability-docs.md": "# Documentation\n\nThe README now covers empty files.\n",
}


def state_at(node_id, selections=DEFAULTS, **changes):
    """An item that has passed everything before this node."""
    path = GRAPH.path(selections.skipped, selections.opted_in)
    walked = path[: path.index(GRAPH.node(node_id)) + 1]
    state = WorkItemState(
        version=1,
        work_item="issue-3",
        ref="github:octo/hello#3",
        graph=GRAPH,
        current_node=node_id,
        selections=selections,
        transitions=tuple(Transition(node.id, AT, "passed") for node in walked),
        approvals=tuple(Approval(node.id, "octocat", AT) for node in walked[:-1] if node.kind == "gate"),
        pull_requests=(PullEntry("github:octo/hello#4", "https://github.com/octo/hello/pull/4", "open", briefed=True),),
        test_runs=(TestRun("pytest", "a" * 40, True),),
    )
    return replace(state, **changes)


def write_item(root, state=None, documents=DOCUMENTS, item_id="issue-3"):
    folder = root / "docs/specs" / item_id
    (folder / "evidence").mkdir(parents=True, exist_ok=True)
    for name, text in {**documents, **(export.files(state) if state else {})}.items():
        (folder / name).write_text(text)
    return folder
