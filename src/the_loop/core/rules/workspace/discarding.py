"""Saved work is deleted only once no later run would start from it."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import Discarded
from the_loop.core.text import for_people

IN_USE = "It may still go on from that work. Say `{command}` first."


def on_discarded(draft: DecisionBuilder, asked: Discarded) -> None:
    item, workspace = draft.item, draft.item.workspace
    if not item.ended or workspace.teardown or workspace.state != "none":
        command = for_people.command("cleanup" if item.ended else "stop", item)
        return draft.answer_request(asked.request, False, IN_USE.format(command=command))
    workspace.saved = tuple(saved for saved in workspace.saved if saved.commit not in asked.commits)
    late = workspace.assignment.late
    kept = {name: tuple(saved for saved in late[name] if saved.commit not in asked.commits) for name in late}
    workspace.assignment.late = {name: saved for name, saved in kept.items() if saved}
    draft.log("workspace.discarded", commits=asked.commits)
    draft.answer_request(asked.request, True, "")
