"""Other people's text, made fit to stand inside ours."""

import re

from the_loop.core.text.visible import printable


def fenced(text: str) -> str:
    """A code block that nothing in the text can end."""
    text = printable(text).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}" if text.strip() else ""


def as_code(text: str, limit: int = 120) -> str:
    return f"`{one_line(text.replace('`', chr(39)), limit)}`"


def one_line(text: str, limit: int = 120) -> str:
    line = " ".join(printable(text[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
