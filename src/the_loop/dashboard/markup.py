"""Other people's text, made fit for a page: Markdown and links."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup

from the_loop.dashboard import links

# Longer text is shown whole, but plain, because parsing it would hold up the page.
LONGEST_COMMENT, LONGEST_DOCUMENT = 20_000, 300_000

# What could hide text from a reviewer, or reorder it. Joiners stay: scripts and emoji need them.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]|\r(?!\n|$)"
)
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def revealed(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"‹U+{ord(found[0]):04X}›", text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return links.is_target(url)


def _adapt(state: StateCore) -> None:
    for index, token in enumerate(state.tokens):
        if style := token.attrs.pop("style", None):  # A column's alignment; the CSP forbids inline styles.
            token.attrSet("class", str(style).removeprefix("text-align:"))
        if token.type in ("heading_open", "heading_close"):  # They rank below the page's own.
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
        if token.children and state.tokens[index - 2].type == "list_item_open":
            first = token.children[0]
            first.content = _BOXES.get(first.content[:4], first.content[:4]) + first.content[4:]


def _parser(breaks: bool) -> MarkdownIt:
    parser = _Parser("js-default", {"html": False, "breaks": breaks, "inline_definitions": True})
    parser.inline.ruler.before("html_inline", "img_tag", links.img_tag)
    parser.core.ruler.push("adapt", _adapt)
    parser.core.ruler.push("links", links.resolve)
    return parser


# As on every service, a comment keeps its lines and a file's are joined.
_COMMENTS, _DOCUMENTS = _parser(breaks=True), _parser(breaks=False)


def document(
    text: str,
    path: str = "",
    folder: str = "",
    others: Collection[str] = (),
    picture: Callable[[str], str] | None = None,
) -> Markup:
    """With its `path` in `folder`, its links lead to its own headings and to the `others` there."""
    if len(text) > LONGEST_DOCUMENT:
        return _plain(text)
    return _drawn(
        _DOCUMENTS, text, {"shelf": links.Shelf(folder, others), "path": path, "picture": picture} if path else {}
    )


@lru_cache(maxsize=512)
def _remembered(text: str) -> Markup:
    return _drawn(_COMMENTS, text, {})


def comment(text: str, picture: Callable[[str], str] | None = None) -> Markup:
    """`picture` gives the dashboard's own address for a picture's, if it has a copy."""
    if len(text) > LONGEST_COMMENT:
        return _plain(text)
    return _drawn(_COMMENTS, text, {"picture": picture}) if picture else _remembered(text)


def _drawn(parser: MarkdownIt, text: str, env: dict[str, object]) -> Markup:
    return Markup(revealed(parser.render(text.removeprefix("\ufeff"), env)))


def with_code(text: str) -> Markup:
    """One of our own sentences, whose commands are in backticks."""
    parts = revealed(text).split("`")
    if len(parts) % 2 == 0 and not text.endswith("…"):  # One that was cut short may end inside a command.
        parts[-2:] = ["`".join(parts[-2:])]
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def _plain(text: str) -> Markup:
    return Markup('<pre class="plain">{}</pre>').format(revealed(text))
