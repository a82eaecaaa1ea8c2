"""What Gitea's pages hide and GitHub's would show. The rules remove all else that a reader cannot see."""

import html
import re

from the_loop.core.text.visible import plain, printable
from the_loop.integrations.shared import markup

_DROPPED = "iframe|title|frame|frameset|noembed|noframes|nostyle"  # With all that they hold.
_LEGIBLE = re.compile(r"""\s+style=["']color: ?(?:red|green|blue|orange|purple|gr[ae]y);?["']\s*""", re.IGNORECASE)
_HEADING_ATTRIBUTES = re.compile(r"\{\s*(?:[#.]|[\w:.-]+\s*=)[^\n{]*\}[ \t#]*$", re.MULTILINE)
_MAY_HIDE = re.compile(rf"<(?:{_DROPPED})|\sstyle\s*=|{_HEADING_ATTRIBUTES.pattern}", re.IGNORECASE | re.MULTILINE)


def as_shown(text: str) -> str:
    """Our marker stays, if the text ends in one."""
    if not _MAY_HIDE.search(text):
        return text
    from the_loop.core.text.hidden_markup import without_hidden_markup

    shown = without_hidden_markup(_without_attributes(printable(markup.unmarked(text))), plain, _hides)
    return markup.marked(shown, marker) if (marker := markup.marker_of(text)) else shown


def _hides(element: str, attributes: str) -> bool:
    """Gitea lets colours through, and a colour can be clear or the page's own."""
    coloured = "style" in attributes.lower() and "color" in html.unescape(attributes).lower()
    return bool(re.fullmatch(_DROPPED, element)) or (coloured and not _LEGIBLE.fullmatch(attributes))


def _without_attributes(text: str) -> str:
    """`# Title {note="words"}` shows only its title."""
    from the_loop.process.outline import TooIntricateError, parse_blocks

    try:
        headings = [token for token in parse_blocks(text) if token.type == "heading_open"]
    except TooIntricateError:
        return text  # None of it is then passed on.
    lines = text.split("\n")
    for number in (number for heading in headings for number in range(*heading.map or (0,))):
        lines[number] = _HEADING_ATTRIBUTES.sub("", lines[number]).rstrip()
    return "\n".join(lines)
