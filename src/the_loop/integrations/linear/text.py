"""Linear's Markdown, which has no HTML, and the Markdown of everything else."""

import re
from collections.abc import Callable

from the_loop.integrations.shared.literal import TAGGED_WORD
from the_loop.process.outline import TooIntricateError, parse_blocks

_CODE = r"(?P<code>(?<!`)(?P<ticks>`{1,20})(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`))"
_OUTGOING = re.compile(rf"{_CODE}|<!--.{{0,2000}}?-->|</?(?:details|summary|sub|sup)>")
# Its editor escapes these wherever they stand, which would spoil `repo=octo/my_app`.
_INCOMING = re.compile(rf"{_CODE}|\\\\|(?<=[^\W_])\\(?P<inner>[_-])(?=[^\W_])|(?P<tagged>{TAGGED_WORD})")


def for_linear(markdown: str) -> str:
    """Without the HTML that would show as text."""
    return _outside_code(markdown, _OUTGOING, lambda found: found["code"] or "") if "<" in markdown else markdown


def from_linear(markdown: str) -> str:
    def as_shown(found: re.Match[str]) -> str:
        return f"`{found[0]}`" if found["tagged"] else found["inner"] or found[0]

    return _outside_code(markdown, _INCOMING, as_shown) if "\\" in markdown or "<" in markdown else markdown


def _outside_code(markdown: str, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> str:
    markdown = markdown.replace("\r\n", "\n")
    try:
        blocks = [token.map for token in parse_blocks(markdown) if token.type in ("fence", "code_block")]
    except TooIntricateError:
        return markdown
    code = {line for block in blocks if block for line in range(*block)}
    lines = enumerate(markdown.split("\n"))
    return "\n".join(line if number in code else pattern.sub(replacement, line) for number, line in lines)
