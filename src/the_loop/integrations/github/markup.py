"""The text that we post: its hidden marker, its size and its closing keywords."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache

from the_loop.core.model import refs
from the_loop.process.outline import TooIntricateError, parse_blocks

LIMIT = 65_536  # Characters in a comment or a body.
PART = 60_000

_OPENING = "<!-- the-loop:"
_MARKER = re.compile(rf"^{_OPENING}([0-9a-f]{{20}}) -->[ \t\r]*$", re.MULTILINE)
_FENCE = re.compile(r"^ {0,3}(`{3,200}|~{3,200})(?![`~])(.*)$", re.MULTILINE)
_REPO = r"[\w-]{1,100}/[\w.-]{1,100}"
_CLOSING = re.compile(
    r"\b(?P<emphasis>_{0,3})(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
    r"(?P<rest>[*_]{0,3}(?::[*_]{0,3}\s{0,20}|\s{1,20})[*_\[<]{0,3}"
    rf"(?:(?P<repo>{_REPO})?#|GH-|https?://[^/\s]{{1,250}}/(?P<linked>{_REPO})/issues/)(?P<number>[0-9]{{1,12}}))"
    r"(?=_{0,3}\b)",
    re.IGNORECASE | re.ASCII,
)
_DEFUSED = r"\g<emphasis>Refs\g<rest>"
# markdown-it's inline rules can take seconds, and anyone may open a pull request.
_CODE_OR_COMMENT = re.compile(r"(?<!`)(`{1,10})(?!`).*?(?<!`)\1(?!`)|<!--.*?(?:-->|$)", re.DOTALL)

Names = Callable[[str, int], bool]  # Whether a repository as written (empty for the same one) and number fit.


def digest(*parts: object) -> str:
    return hashlib.blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=10).hexdigest()


def marked(text: str, marker: str) -> str:
    """No text that we pass on can hold a marker of its own."""
    return f"{closed(text.replace(_OPENING, '<!-- the-loop :').rstrip())}\n\n{_OPENING}{marker} -->"


def marker_of(body: str) -> str:
    """The marker on the last line. One that a person quoted has `>` before it, and so is none."""
    found = _MARKER.fullmatch(body.rstrip().rpartition("\n")[2])
    return found[1] if found else ""


def is_ours(body: str, edited: bool) -> bool:
    """An edit may have put words after our marker."""
    return bool(_MARKER.search(body) if edited else marker_of(body))


def unmarked(body: str) -> str:
    return _MARKER.sub("", body).replace("\r\n", "\n").rstrip()


def closed(text: str) -> str:
    """The text with its last code fence closed, so that what follows is not swallowed."""
    fence = _open_fence(text)
    return f"{text}\n{fence[0]}" if fence else text


def split(text: str, size: int = PART) -> list[str]:
    """Parts that each fit a comment, cut between lines where possible. A code block goes on in the next part."""
    parts, start, reopening = [], 0, ""
    while len(text) - start > size:
        line_end = text.rfind("\n", start + size // 2, start + size)
        end = line_end if line_end > 0 else start + size
        part = reopening + text[start:end]
        fence = _open_fence(part)
        parts.append(closed(part))
        start, reopening = end + (line_end > 0), f"{fence[0]}{fence[1][:40]}\n" if fence else ""
    return [*parts, reopening + text[start:]]


def _open_fence(text: str) -> tuple[str, str] | None:
    opened = None
    for fence, info in _FENCE.findall(text):
        if not opened:
            opened = None if fence[0] == "`" and "`" in info else (fence, info.strip())
        elif fence.startswith(opened[0]) and not info.strip():
            opened = None
    return opened


@lru_cache(maxsize=32)  # A feed shows the same body again and again.
def closing_targets(body: str) -> list[tuple[str, int]]:
    """What a pull request's body closes. Code and HTML comments do not count."""
    if not _CLOSING.search(body):
        return []
    try:
        tokens = parse_blocks(body[:LIMIT])
    except TooIntricateError:
        return []
    prose = "\0".join(_CODE_OR_COMMENT.sub("\0", token.content) for token in tokens if token.type == "inline")
    return list(dict.fromkeys(map(_target, _CLOSING.finditer(prose))))


def defused(text: str, names: Names) -> str:
    """The text without a closing keyword for one ticket. Code counts here, as it does in a commit message."""
    return _CLOSING.sub(lambda found: found.expand(_DEFUSED) if names(*_target(found)) else found[0], text)


def inert(text: str) -> str:
    """The text without a closing keyword for any ticket."""
    return _CLOSING.sub(_DEFUSED, text)


def with_closing(body: str, ticket: str, names: Names, closes: bool) -> str:
    """The body, ending in a line that closes the ticket or only mentions it."""
    text = defused(body, names).rstrip()
    if text.rpartition("\n")[2] == f"Refs {ticket}":
        text = text.rpartition("\n")[0].rstrip()
    return f"{closed(text)}\n\n{'Closes' if closes else 'Refs'} {ticket}".lstrip()


def mention(ticket: str, repo: str, seen_from: str) -> str:
    return f"{'' if repo.lower() == seen_from.lower() else repo}#{refs.number_of(ticket)}"


def _target(found: re.Match[str]) -> tuple[str, int]:
    return found["repo"] or found["linked"] or "", int(found["number"])
