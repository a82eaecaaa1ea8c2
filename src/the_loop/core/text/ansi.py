"""Text that a program wrote for a terminal."""

import re

# Colours and other control sequences, links and titles, and shifts to the line-drawing characters.
_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B|[\x0e\x0f]")


def plain(text: str) -> str:
    return _CODES.sub("", text)


def with_colours_only(text: str) -> str:
    return _CODES.sub(lambda code: code[0] if code[0].endswith("m") else "", text)
