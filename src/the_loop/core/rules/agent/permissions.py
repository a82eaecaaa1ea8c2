"""An agent's request to use a tool goes to people, and their answer goes back through its hook."""

import math

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import hosts
from the_loop.core.model.effects import Button
from the_loop.core.model.events import CommentReceived, PermissionAsked, Posted
from the_loop.core.model.item import Prompt
from the_loop.core.rules.agent import network
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import about_hosts, for_agents, for_people
from the_loop.core.text.quoting import fenced

MOST_PROMPTS, LONGEST_DETAIL = 10, 10_000


def on_asked(draft: DecisionBuilder, asked: PermissionAsked) -> None:
    item = draft.item
    for earlier in item.agent.granted:
        if (earlier.tool, earlier.detail) == (asked.tool, asked.detail):
            item.agent.granted.remove(earlier)
            return draft.answer(asked, "")
    # People could not be shown all that they would be allowing.
    if len(item.agent.prompts) >= MOST_PROMPTS or len(asked.tool) + len(asked.detail) > LONGEST_DETAIL:
        return draft.answer(asked, for_agents.PROMPT_LIMITS.format(most=MOST_PROMPTS, size=LONGEST_DETAIL), ok=False)
    number = item.next_version()
    prompt = item.agent.prompts[number] = Prompt(asked.request, asked.tool, asked.detail, draft.now)
    draft.log("permission.asked", number=number, tool=asked.tool, detail=asked.detail)
    draft.announce(for_people.permission(prompt, number), f"prompt-{number}", _buttons(number))


def on_posted(draft: DecisionBuilder, posted: Posted) -> None:
    for number, prompt in draft.item.requests.items():
        if posted.tag == f"prompt-{number}":
            prompt.shown.setdefault(posted.surface, posted.written.at)


def ask_again_in_chat(draft: DecisionBuilder) -> None:
    for number, prompt in draft.item.agent.prompts.items():
        draft.chat(for_people.permission(prompt, number), f"prompt-{number}", _buttons(number), move=True)
    network.ask_again_in_chat(draft)


def _buttons(number: int) -> tuple[Button, ...]:
    return Button("Allow", "allow", number), Button("Deny", "deny", number)


def answer(draft: DecisionBuilder, order: UserCommand) -> None:
    item, said = draft.item, order.said
    first, note = [*order.argument.split(maxsplit=1), "", ""][:2]
    host = hosts.parse(first) if said.gate is None and "." in first.rstrip(".") else None
    if not host and (said.gate is not None or not (first.isascii() and first.isdigit() and len(first) < 9)):
        first, note = "", order.argument
    if always := order.verb == "allow" and note.partition(" ")[0] == "always":
        note = note.partition(" ")[2]
    if host and (order.verb == "allow" or not item.agent.prompts):  # Otherwise it begins the reason for a denial.
        return network.answer(draft, order, host, note, always=always)
    first, note = ("", order.argument) if host else (first, note)
    visible = [n for n, prompt in item.requests.items() if _could_answer(said, prompt)]
    number = said.gate or (int(first) if first else visible[0] if len(visible) == 1 else 0)
    if number not in visible:
        return draft.refuse(order.origin, "no-prompt", for_people.which_prompt(list(item.requests)))
    if number not in item.agent.prompts and (host := hosts.parse(item.requests[number].detail)):
        return network.answer(draft, order, host, note, always=always)
    if always:
        return draft.refuse(order.origin, "bad-argument", about_hosts.NOT_ALWAYS.format(number=number))
    prompt, allowed = item.agent.prompts.pop(number), order.verb == "allow"
    outcome = for_people.PERMISSION_ANSWERED.format(verb="Allowed" if allowed else "Denied", tool=prompt.tool)
    told = f"{order.by}: {outcome} {note}".strip()
    draft.log("permission.answered", number=number, allowed=allowed, by=order.by)
    draft.decided(order.origin, "permission-answered", order.by, outcome)
    draft.chat(f"{for_people.permission(prompt)}\n\n{told}", f"prompt-{number}")
    if prompt.request and draft.session.live:
        draft.answer_request(prompt.request, allowed, told)
        draft.session.since = draft.now
    else:
        draft.answer_request(prompt.request, False, for_agents.STOPPED_WAITING)
        item.agent.granted += [prompt] * allowed
        draft.tell(for_agents.LATE_PERMISSION.format(answer=told, detail=fenced(prompt.detail)))


def _could_answer(said: CommentReceived, prompt: Prompt) -> bool:
    """A store that was restored from a backup uses numbers again, so an older message may name this one."""
    surface = said.origin.surface
    return surface == "operator" or said.written.at >= prompt.shown.get(surface, math.floor(prompt.asked))


def withdraw(draft: DecisionBuilder) -> None:
    """The agent's turn is over, so what it asked during that turn no longer needs an answer."""
    for number, prompt in list(draft.item.agent.prompts.items()):
        del draft.item.agent.prompts[number]
        draft.chat(f"{for_people.permission(prompt)}\n\n{for_people.NO_LONGER_ASKED}", f"prompt-{number}")
        draft.answer_request(prompt.request, False, for_people.NO_LONGER_ASKED)


def withdraw_all(draft: DecisionBuilder) -> None:
    """What was allowed in advance goes too."""
    withdraw(draft)
    draft.session.granted = []
    network.withdraw(draft)
