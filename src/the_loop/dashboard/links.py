"""Markdown's links, pictures and headings, as steps of its parser.

A link leads to the web, or to a document on the same page. Any other is its label, with its target beside it.
"""

import html
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from urllib.parse import quote, unquote

from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_BARE_URL = re.compile(r"(https?://(?:[^\s<>()]|\([^\s<>()]{0,200}\))*(?:[^\s<>().,;:!?'\"*\]]|\([^\s<>()]{0,200}\)))")
# As services write it when a picture is pasted. With any other attribute it stays text, so that nothing is hidden.
_ATTRIBUTE = re.compile(r"""\s+(?:(src|alt)=(?:"([^"]*)"|'([^']*)')|(?:width|height)=["']?\d{1,5}(?:%|px)?["']?)""")
_IMG = re.compile(rf"<img(?:{_ATTRIBUTE.pattern}){{1,4}}\s*/?>")
_OUTWARD: dict[str, str | int | float] = {"rel": "noreferrer", "target": "_blank"}


@dataclass(frozen=True)
class Shelf:
    """The documents of one page, by their paths in `folder`."""

    folder: str
    paths: Collection[str]

    def from_root(self, target: str, beside: str) -> str:
        return posixpath.normpath(posixpath.join("/", self.folder, posixpath.dirname(beside), target))

    def find(self, target: str, beside: str) -> str | None:
        whole = self.from_root(target, beside)
        fits = [path for path in self.paths if f"/{self.folder}/{path}".casefold() == whole.casefold()]
        return next((path for path in fits if whole.endswith(path)), fits[0] if fits else None)


def is_link(url: str) -> bool:
    """A relative link could lead to the dashboard's own pages, so it is not one."""
    return url.lower().startswith(("https://", "http://", "mailto:"))


def is_target(url: str) -> bool:
    return is_link(url) or not _SCHEME.match(url)


def anchor(path: str, heading: str = "") -> str:
    return f"document-{path}--{heading}" if heading else f"document-{path}"


def img_tag(state: StateInline, silent: bool) -> bool:
    tag = _IMG.match(state.src, state.pos, state.posMax)
    given = [(one[1], html.unescape(one[2] or one[3] or "")) for one in _ATTRIBUTE.finditer(tag[0] if tag else "")]
    names = sorted(name for name, _ in given if name)
    if not (tag and names in (["src"], ["alt", "src"]) and is_target(source := dict(given)["src"])):
        return False
    if not silent:
        token = state.push("image", "img", 0)
        token.attrs, token.content = {"src": state.md.normalizeLink(source)}, dict(given).get("alt", "")
    state.pos = tag.end()
    return True


def resolve(state: StateCore) -> None:
    shelf, path, slugs = state.env.get("shelf"), state.env.get("path", ""), Counter[str]()
    picture: Callable[[str], str] = state.env.get("picture") or (lambda source: "")

    def copy_of(source: str) -> str:
        if not shelf:
            return picture(source)
        return "" if is_link(source) else picture(shelf.from_root(unquote(source.partition("?")[0]), path).lstrip("/"))

    lines = state.src.split("\n")
    for index, token in enumerate(state.tokens):
        if token.type == "definition":  # It stays visible, or it could hide text from an approver.
            first, last = token.map or (0, 0)
            written = html.escape("\n".join(lines[first:last]))
            token.type, token.content = "html_block", f'<p class="muted">{written}</p>\n'
        elif token.type == "heading_open" and shelf:
            slug = _slug("".join(child.content for child in state.tokens[index + 1].children or ()))
            token.attrSet("id", anchor(path, f"{slug}-{slugs[slug]}" if slugs[slug] else slug or "-"))
            slugs[slug] += 1
        elif token.children:
            token.children = list(_resolved(token.children, shelf, path, copy_of))


def _resolved(tokens: list[Token], shelf: Shelf | None, path: str, copy_of: Callable[[str], str]) -> Iterator[Token]:
    link: Token | None = None  # The one that is open, if it leads somewhere.
    astray = ""
    for token in tokens:
        if token.type == "link_open":
            target = str(token.attrs["href"])
            if is_link(target):
                link, token.attrs = token, token.attrs | _OUTWARD
            elif place := shelf and _on_this_page(target, shelf, path):
                link, token.attrs = token, token.attrs | {"href": f"#{quote(place)}"}
            else:
                astray = f"{unquote(target)} {token.attrs.get('title', '')}".strip()
            if link:
                yield link
        elif token.type == "link_close":
            yield from [token] if link else _beside(astray)
            link = None
        elif token.type == "image":
            yield from _picture(token, copy_of(str(token.attrs["src"])), linked=link is not None)
        elif token.type == "text" and not link:
            for number, part in enumerate(_BARE_URL.split(token.content)):
                yield from _link(part, part) if number % 2 else [_text(part)]
        else:
            yield token


def _on_this_page(target: str, shelf: Shelf, path: str) -> str:
    name, _, heading = map(unquote, target.partition("#"))
    found = shelf.find(name.partition("?")[0], path) if name else path
    return anchor(found, _slug(heading)) if found else ""


def _picture(token: Token, copy: str, linked: bool) -> Iterator[Token]:
    """Only a copy is drawn, since a fetch would tell its server who reads the page. Its words are always shown."""
    if copy:
        yield Token("html_inline", "", 0, content=f'<img src="{html.escape(copy)}" alt="" loading="lazy">')
    source = str(token.attrs["src"])
    name = token.content.strip() or unquote(source.partition("?")[0].rpartition("/")[2])
    label = f"Picture: {name} {token.attrs.get('title', '')}".strip()
    if is_link(source) and not linked:
        yield from _link(source, label, "picture")
    else:
        yield from [_text(label), *_beside("" if is_link(source) or unquote(source) == name else unquote(source))]


def _link(url: str, label: str, kind: str = "") -> list[Token]:
    attributes = {"href": url, **_OUTWARD} | ({"class": kind} if kind else {})
    return [Token("link_open", "a", 1, attributes), _text(label), Token("link_close", "a", -1)]


def _beside(target: str) -> list[Token]:
    return [_text(" ("), Token("code_inline", "code", 0, content=target), _text(")")] if target else []


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)


def _slug(heading: str) -> str:
    """As GitHub makes them."""
    return re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")
