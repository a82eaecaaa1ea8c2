"""What a person at the terminal answers when a local ticket needs them."""

import re
from collections.abc import Callable

from the_loop.cli.terminal.follow import INDENT, Need
from the_loop.cli.terminal.screen import Screen
from the_loop.core.model.item import Item

Ask = Callable[[str], str]
_LEAVE = ("l", "leave", "q", "quit")


def at_terminal(screen: Screen, item: Item, need: Need, stands: Callable[[], bool]) -> str | None:
    """Only an exact answer approves or allows. Anything unclear is asked again."""

    def ask(prompt: str) -> str:
        answer = screen.ask(f"{INDENT}{prompt}", stands)
        if answer.lower() in _LEAVE:
            raise EOFError
        return answer

    try:
        while not (words := _QUESTIONS[need.verb](ask, item)):
            pass
    except EOFError:
        return None
    return words


def _gate(ask: Ask, item: Item) -> str:
    merges = f" and merge into `{item.workspace.checkouts[0].repo.base}`" if item.gate and item.gate.commits else ""
    answer = ask(f"**Approve**{merges}? [a]pprove, [c]hanges, [l]eave:")
    if _word(answer) in ("a", "approve", "approved", "y", "yes", "lgtm"):
        return "the-loop approve anyway" if item.status.next_command.endswith(" anyway") else "the-loop approve"
    if _word(answer) in ("c", "changes", "n", "no"):
        note = ask("What should change?")
    else:
        note = found[1] if (found := re.fullmatch(r"(?is)(?:c|changes):?\s+(.+)", answer)) else ""
    return note and f"the-loop changes: {note}"


def _phases(ask: Ask, item: Item) -> str:
    answer = ask("**Begin?** Enter runs these. Or type `with 1` or `without 4, 5`, or [l]eave:")
    if _word(answer) in ("n", "no"):
        return ""
    clause = "" if _word(answer) in ("y", "yes") else re.sub(r"(?i)^(the-loop )?execute\b", "", answer)
    return f"the-loop execute {clause}".strip()


def _permission(ask: Ask, item: Item) -> str:
    always = " [r]epository, for always," if item.needed_host else ""
    answer = _word(ask(f"**Allow it?** [a]llow,{always} [d]eny, [l]eave:"))
    if always and answer in ("r", "repository", "always"):
        return "the-loop allow always"
    if answer in ("d", "deny", "n", "no"):
        return "the-loop deny"
    return "the-loop allow" if answer in ("a", "allow", "y", "yes") else ""


def _question(ask: Ask, item: Item) -> str:
    return ask("**Your answer**, or [l]eave:")


def _trouble(ask: Ask, item: Item) -> str:
    answer = _word(ask("**Go on?** [r]esume, [s]top, [l]eave:"))
    return "the-loop resume" if answer in ("r", "resume") else "the-loop stop" if answer in ("s", "stop") else ""


def _word(answer: str) -> str:
    return answer.lower().rstrip(".!")


_QUESTIONS = {"approve": _gate, "execute": _phases, "allow": _permission, "say": _question, "resume": _trouble}
