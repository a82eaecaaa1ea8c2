"""People's text, reduced to what a reader can see. Plain text takes the quick path and imports no parser."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_SELECTOR = "[\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_SHAPING = re.compile(f"{_SELECTOR}?[\u200c\u200d]?")
_FLAGS = tuple("".join(chr(0xE0000 + ord(letter)) for letter in f"gb{nation}\x7f") for nation in ("eng", "sct", "wls"))
_CAN_HIDE = re.compile(r"[<|]|\][(:]|&#?\w+;|```|~~~")


def printable(text: str) -> str:
    """Without control characters other than newline and tab."""
    return _CONTROL.sub("", _unix(text))


def plain(text: str) -> str:
    """What a reader sees of text that is shown as it was typed, as GitHub shows a title."""
    return without_invisible(printable(text))


def visible(markdown: str) -> str:
    """The Markdown without what GitHub's page would not show. What remains is as it was typed."""
    text = _unix(markdown).lstrip("\ufeff")
    if _CAN_HIDE.search(text):
        from the_loop.core.text.hidden_markup import without_hidden_markup

        text = without_hidden_markup(text, plain)
    return without_invisible(_CONTROL.sub("", text))


def without_invisible(text: str) -> str:
    """Without zero-width, direction and tag characters, but for those that shape a script or an emoji."""
    return text if text.isascii() else INVISIBLE.sub(_shaping, text)


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _shaping(run: re.Match[str]) -> str:
    before, after = run.string[max(run.start() - 1, 0) : run.start()], run.string[run.end() : run.end() + 1]
    if before == "\U0001f3f4" and run[0] in _FLAGS:
        return run[0]
    if before.isascii():
        keycap = (run[0], after) == ("\ufe0f", "\u20e3")
        persian_suffix = run[0] == "\u200c" and "\u0600" <= after <= "\u06ff"
        return run[0] if keycap or persian_suffix else ""
    kept = _SHAPING.match(run[0])
    return kept[0] if kept else ""
