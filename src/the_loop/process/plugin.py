"""The Claude Code plugin and the Agent Skill, for people who drive the process from their own editor."""

import json

from the_loop.process import catalog
from the_loop.process.artifacts import awaiting_results
from the_loop.process.assignment import (
    CONVENTIONS,
    PULL_STYLE,
    RECORD_RESULTS,
    SEVERAL_PULLS,
    SUMMARY,
    document_condition,
    template,
)
from the_loop.process.graph import Graph, Node
from the_loop.process.state import Selections

_SPEC_DIR = "docs/specs/ID"
_ABOUT = "Take a ticket from requirements to a reviewed pull request, one checked phase at a time."

_METHOD = f"""\
ID is `issue-N` for GitHub issue N. Its documents live in `{_SPEC_DIR}/`; create that folder if it is missing.

1. Run `the-loop check ID --recompute`. It reads the files and names the current phase and what that lacks.
2. Do that phase as described below, commit, and check again.
3. At an approval, stop. Show the user a short digest and go on only after they approve in so many words. Never \
approve for them. `check` lists these approvals as not recorded, because only the daemon records them.

{CONVENTIONS} {PULL_STYLE}

{SEVERAL_PULLS.format(how="")} Link each to the ticket, and list them all in your briefing.

If `THE_LOOP_WORK_ITEM` is set, the daemon is driving: follow its assignments instead, and claim each with \
`the-loop graph complete ID`."""

_FINISH = f"""\
First make sure that every pull request of the item is merged or closed. If one is still open, say so and stop. \
Then, in this order:

1. Post the completion summary on the ticket: {SUMMARY}.
2. If `THE_LOOP_WORK_ITEM` is set, claim it: `the-loop graph complete ID --node complete`.
3. Close the ticket if it is still open.

A ticket that a merge's `Closes #N` has already closed is expected. The daemon waits `finishGraceSeconds` for \
exactly the summary and the claim, so do those two first."""


def plugin_files() -> dict[str, str]:
    """Text by path inside the plugin's folder."""
    graph = catalog.load(catalog.WORK_ITEM_LOOP)
    phases = [node for node in graph.chain() if node in graph.phases()]
    building = phases[phases.index(graph.node("implementation")) :]
    finish = f"## finish-tasks\n\n{_FINISH}"
    everything = [_METHOD, *(_phase(graph, node) for node in phases), finish]
    manifest = {"name": "the-loop", "description": _ABOUT}
    return {
        ".claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
        "commands/work-on.md": _command(_ABOUT, "Work on this ticket", everything),
        "commands/execute-tasks.md": _command(
            "Implement a ticket's task list, then verify and review it.",
            "Execute the tasks of this ticket",
            [_METHOD, *(_phase(graph, node) for node in building)],
        ),
        "commands/finish-tasks.md": _command(
            "Post the completion summary and close the ticket.", "Finish this ticket", [_FINISH]
        ),
        "skills/the-loop/SKILL.md": _page(
            {
                "name": "the-loop",
                "description": f"{_ABOUT} Use when asked to work on or finish a ticket with the-loop.",
            },
            ["# the-loop", *everything],
        ),
    }


def _phase(graph: Graph, node: Node) -> str:
    optional = " (only if the user asks for it)" if node.unticked or node.opt_in else ""
    parts = [f"## {node.id}{optional}"]
    if node.kind == "gate":
        paths = [document.path for judged in node.approves for document in graph.node(judged).documents]
        parts.append(f"Ask the user to approve {' and '.join(paths) or 'the pull requests'}, and wait.")
    if node.critic:
        parts.append(f"Have a second agent, with a fresh context, do this: {node.critic.strip()}")
    parts.append(node.assignment.strip())
    plans = awaiting_results(graph, Selections()) if node.records_results else []
    parts += [RECORD_RESULTS.format(path=f"{_SPEC_DIR}/{plan.path}") for plan in plans]
    parts += [template(document, _SPEC_DIR) for document in node.documents if document.template]
    done = [document_condition(document, _SPEC_DIR) for document in node.documents]
    done += ["The repository's tests pass."] if node.tests else []
    done += ["Every change is on a pull request."] if node.pull_request else []
    done += ["Each pull request has the briefing as a comment."] if node.briefing else []
    parts.append(f"Done when: {' '.join(done)}" if done else "")
    return "\n\n".join(filter(None, parts))


def _command(description: str, task: str, parts: list[str]) -> str:
    header = {"description": description, "argument-hint": "<issue number or URL>"}
    return _page(header, [f"{task}: $ARGUMENTS", *parts])


def _page(header: dict[str, str], parts: list[str]) -> str:
    front = "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items())
    return f"---\n{front}---\n\n" + "\n\n".join(parts) + "\n"
