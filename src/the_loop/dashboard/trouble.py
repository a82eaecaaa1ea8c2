"""Why an item stands still, with the output behind it and the one way on."""

from dataclasses import dataclass

from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.core.rules.lifecycle import start
from the_loop.core.text.quoting import fenced

_ASKED_ELSEWHERE = ("approve", "allow", "execute", "changes")


@dataclass(frozen=True)
class Trouble:
    title: str
    cause: str
    detail: str = ""  # Markdown.
    verb: str = ""
    label: str = ""
    command: str = ""  # To type, where no button does it.


def trouble(item: Item) -> Trouble | None:
    status, agent = item.status, item.agent
    verb = [*status.next_command.split(), "", ""][1]
    if verb == "cleanup":
        return Trouble("This needs a person", status.reason, verb=verb, label="Try to save and clean up")
    if verb == "move" and status.waits_for == "person":
        return Trouble("This needs a person", status.reason, command=status.next_command)
    if item.ended:
        return None
    if item.pause or item.run.escalation:
        by_choice = item.pause and item.pause.kind in ("person", "all") and not item.run.escalation
        cause = item.run.escalation.cause if item.run.escalation else item.paused
        detail = item.resume_prompt.detail if item.resume_prompt else ""
        return Trouble("Paused" if by_choice else "This needs a person", cause, detail, "resume", "Resume")
    if item.run.backlog and item.run.backlog.waits_for:
        return Trouble("It waits for other tickets", status.reason, verb="resume", label="Start anyway")
    if verb == "resume" and item.approved:
        return Trouble("The merge failed", status.reason, verb=verb, label="Resume")
    if verb == "resume":
        return Trouble("Waiting to try again", status.reason, fenced(agent.trouble_output), verb, "Resume")
    if status.waits_for != "person" or verb in _ASKED_ELSEWHERE or item.approved or item.run.question:
        return None
    if verb == "attach":
        output = fenced(agent.trouble_output) if agent.state == "blocked" else ""
        return Trouble("This needs a person", status.reason, output, "resume", "Restart the agent", status.next_command)
    return Trouble("This needs a person", status.reason)


def restart(item: Item, usual_loop: str) -> tuple[str, str] | None:
    """The verb and the goal that would take an unfinished item up again, on the same process."""
    if not item.ended or item.run.completed_at or item.run.verb not in start.VERBS:
        return None
    if (item.merged and not item.open_pulls) or (item.ticket_state.is_closed and refs.can(item.ref).hosted):
        return None
    is_usual = item.run.loop in ("", usual_loop) or item.run.verb in start.PULL_GRAPHS
    return item.run.verb, item.run.goal if is_usual else f"graph={item.run.loop} {item.run.goal}"
