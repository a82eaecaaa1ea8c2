"""The text that we post: its hidden marker and its size."""

import hashlib
import re
from collections.abc import Collection

LABEL_PREFIX = "loop:"

_OPENING = "<!-- the-loop:"
_MARKER = re.compile(rf"^{_OPENING}([0-9a-f]{{20}}) -->[ \t\r]*$", re.MULTILINE)
_FENCE = re.compile(r"^ {0,3}(`{3,200}|~{3,200})(?![`~])(.*)$", re.MULTILINE)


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


def split(text: str, size: int) -> list[str]:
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


def relabel(present: Collection[str], label: str) -> tuple[list[str], list[str]]:
    """The labels to remove and to add. Unlike replacing the set, that cannot undo what a person labels meanwhile."""
    stale = [name for name in present if name.lower().startswith(LABEL_PREFIX) and name.lower() != label.lower()]
    return stale, [label] if label and label.lower() not in map(str.lower, present) else []
