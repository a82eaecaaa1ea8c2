"""Where GitLab reads a text otherwise than the other forges do."""

import re
from collections.abc import Callable, Iterator

from the_loop.integrations.shared import markup
from the_loop.integrations.shared.closing import Keywords, Target

_ACTION = r"/[a-z_]+(?:\s|$)"
_LIVE = re.compile(rf"^( {{0,3}})(?={_ACTION})", re.IGNORECASE)
_ESCAPED = re.compile(rf"^( {{0,3}})\\(?={_ACTION})", re.IGNORECASE)
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})(.*)")
_QUOTE = re.compile(r" {0,3}>{3,}\s*")

_WORDS = "clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?"
_PATH = r"[\w.-]{1,100}(?:/(?!-/)[\w.-]{1,100}){0,20}"
_ISSUE = rf"(?:(?:{_PATH})?#|https?://[^/\s]{{1,250}}/{_PATH}(?:/-)?/(?:issues|work_items)/)[0-9]{{1,12}}\b"
_NEXT = rf"(?: {{0,9}},? {{0,9}}(?:and {{1,9}})?)(?:issues? {{1,9}})?({_ISSUE})"
_LIST = rf"(?ai)\b({_WORDS}):? ((?:{_NEXT})+)"


def without_actions(text: str) -> str:
    """A line such as `/merge` would run as us. In code a backslash would show, so there the line is indented."""
    lines = _lines(text.replace("\r", ""))
    return "\n".join(
        re.sub(rf"(?i)^(?={_ACTION})", " ", line) if is_code else _LIVE.sub(r"\1\\", line) for line, is_code in lines
    )


def as_written(text: str) -> str:
    """Our own text as we meant it, or a person's with what stands between two `>>>` marked as the quotation it is."""
    if markup.marker_of(text):
        return "\n".join(line if is_code else _ESCAPED.sub(r"\1", line) for line, is_code in _lines(text))
    if ">>>" not in text:
        return text
    lines, quoting = [], False
    for line, is_code in _lines(text):
        is_edge = not is_code and bool(_QUOTE.fullmatch(line))
        quoting ^= is_edge
        lines.append("" if is_edge else f"> {line}" if quoting else line)
    return "\n".join(lines)


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is in a fenced block of code."""
    opened = ""
    for line in text.split("\n"):
        if fence := _FENCE.fullmatch(line):
            closes = opened and fence[1].startswith(opened) and not fence[2].strip()
            opened = "" if closes else opened or fence[1]
        yield line, bool(opened)


class ListingKeywords(Keywords):
    """One keyword closes a whole list, as in `Implements #4, #5 and issue #6`."""

    def __init__(self) -> None:
        super().__init__(_WORDS, _PATH)

    def _targets(self, body: str) -> list[Target]:
        return super()._targets(_one_by_one(body))

    def defused(self, text: str, names: Callable[[Target], bool]) -> str:
        spelled_out = _one_by_one(text)
        defused = super().defused(spelled_out, names)
        return text if defused == spelled_out else defused

    def inert(self, text: str) -> str:
        return self.defused(text, lambda target: True)


def _one_by_one(text: str) -> str:
    def spelled_out(found: re.Match[str]) -> str:
        issues = re.findall(f"(?ai){_NEXT}", found[2])
        return ", ".join(f"{found[1]} {issue.replace('/work_items/', '/issues/')}" for issue in issues)

    return re.sub(_LIST, spelled_out, text)
