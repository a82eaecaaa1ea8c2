"""An agent's request to use a tool goes to people, and their answer goes back through its hook."""

import math

from the_loop.core import briefs, words
from the_loop.core.effects import Button
from the_loop.core.events import PermissionAsked, Posted, Said
from the_loop.core.item import Prompt
from the_loop.core.quoting import fenced
from the_loop.core.rules.order import Order
from the_loop.core.turn import Turn

MOST_PROMPTS, LONGEST_DETAIL = 10, 10_000


def on_asked(turn: Turn, asked: PermissionAsked) -> None:
    item = turn.item
    for earlier in item.granted:
        if (earlier.tool, earlier.detail) == (asked.tool, asked.detail):
            item.granted.remove(earlier)
            return turn.answer(asked, "")
    # People could not be shown all that they would be allowing.
    if len(item.prompts) >= MOST_PROMPTS or len(asked.tool) + len(asked.detail) > LONGEST_DETAIL:
        return turn.answer(asked, briefs.PROMPT_LIMITS.format(most=MOST_PROMPTS, size=LONGEST_DETAIL), ok=False)
    number = item.next_version()
    prompt = item.prompts[number] = Prompt(asked.request, asked.tool, asked.detail, turn.now)
    turn.log("permission.asked", number=number, tool=asked.tool, detail=asked.detail)
    turn.announce(words.permission(prompt, number), f"prompt-{number}", _buttons(number))


def on_posted(turn: Turn, posted: Posted) -> None:
    for number, prompt in turn.item.prompts.items():
        if posted.tag == f"prompt-{number}":
            prompt.shown.setdefault(posted.surface, posted.written.at)


def ask_again_in_chat(turn: Turn) -> None:
    for number, prompt in turn.item.prompts.items():
        turn.chat(words.permission(prompt, number), f"prompt-{number}", _buttons(number), move=True)


def _buttons(number: int) -> tuple[Button, ...]:
    return Button("Allow", "allow", number), Button("Deny", "deny", number)


def answer(turn: Turn, order: Order) -> None:
    item, said = turn.item, order.said
    first, note = [*order.argument.split(maxsplit=1), "", ""][:2]
    if said.gate is not None or not (first.isascii() and first.isdigit() and len(first) < 9):
        first, note = "", order.argument
    visible = [n for n, prompt in item.prompts.items() if _could_answer(said, prompt)]
    number = said.gate or (int(first) if first else visible[0] if len(visible) == 1 else 0)
    if number not in visible:
        return turn.refuse(order.origin, "no-prompt", words.which_prompt(list(item.prompts)))
    prompt, allowed = item.prompts.pop(number), order.verb == "allow"
    outcome = words.PERMISSION_ANSWERED.format(verb="Allowed" if allowed else "Denied", tool=prompt.tool)
    told = f"{order.by}: {outcome} {note}".strip()
    turn.log("permission.answered", number=number, allowed=allowed, by=order.by)
    turn.decided(order.origin, "permission-answered", order.by, outcome)
    turn.chat(f"{words.permission(prompt)}\n\n{told}", f"prompt-{number}")
    if prompt.request and turn.session.live:
        turn.answer_request(prompt.request, allowed, told)
        turn.session.since = turn.now
    else:
        turn.answer_request(prompt.request, False, briefs.STOPPED_WAITING)
        item.granted += [prompt] * allowed
        turn.tell(briefs.LATE_PERMISSION.format(answer=told, detail=fenced(prompt.detail)))


def _could_answer(said: Said, prompt: Prompt) -> bool:
    """A store that was restored from a backup uses numbers again, so an older message may name this one."""
    surface = said.origin.surface
    return surface == "operator" or said.written.at >= prompt.shown.get(surface, math.floor(prompt.asked))


def withdraw(turn: Turn) -> None:
    """The agent's turn is over, so what it asked during that turn no longer needs an answer."""
    for number, prompt in list(turn.item.prompts.items()):
        del turn.item.prompts[number]
        turn.chat(f"{words.permission(prompt)}\n\n{words.NO_LONGER_ASKED}", f"prompt-{number}")
        turn.answer_request(prompt.request, False, words.NO_LONGER_ASKED)
