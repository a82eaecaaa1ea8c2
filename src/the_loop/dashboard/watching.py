"""The tabs that show the agent itself: its terminal and its conversation."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from rich.ansi import AnsiDecoder
from rich.color import Color
from rich.style import Style
from rich.terminal_theme import TerminalTheme

from the_loop.api import watching
from the_loop.api.endpoint import Position, query_of
from the_loop.core.model.item import Item
from the_loop.dashboard.visit import Visit

_PAPER, _INK = (18, 20, 26), (217, 222, 232)
_DARK = "3b4252 f07178 8fd67a e6c06b 7aa2f7 c792ea 6fd3e0 d9dee8"
_BRIGHT = "7c8598 ff9aa0 b1f0a0 ffe08f a3bfff e0b8ff a0ecf5 ffffff"
_THEME = TerminalTheme(
    _PAPER, _INK, *([(r, g, b) for r, g, b in map(bytes.fromhex, shades.split())] for shades in (_DARK, _BRIGHT))
)
_SENDER = re.compile(r"^\[message \d+ from ([^\n]{1,100}?)(?: \(https?://\S+\))?\]$", re.MULTILINE)
_LOOKS = ("bold", "dim", "italic", "underline", "strike")


class Paging(Struct):
    before: Position = 0


class Stretch(NamedTuple):
    """Characters that look alike. The colours are empty where they are the terminal's own."""

    text: str
    looks: str = ""
    ink: str = ""
    paper: str = ""


async def screen(visit: Visit, item: Item) -> dict[str, object]:
    shown, earlier = await watching.terminal(visit.backend, item)
    return {"item": item, "lines": list(lines_of(shown)), "earlier": earlier}


async def conversation(visit: Visit, item: Item) -> dict[str, object]:
    before = query_of(visit.request, Paging).before
    dialogue = await watching.conversation(visit.backend, item, before)
    for entry in dialogue.entries:
        entry.text = _SENDER.sub(r"*From \1:*", entry.text) if entry.kind == "prompt" else entry.text
    return {"item": item, "dialogue": dialogue, "before": before}


def lines_of(screen: str) -> Iterator[list[Stretch]]:
    decoder = AnsiDecoder()
    for line in map(decoder.decode_line, screen.split("\n") if screen else ()):
        stretches, position = [], 0
        for start, end, style in line.spans:
            if isinstance(style, Style):
                stretches += [Stretch(line.plain[position:start]), _styled(line.plain[start:end], style)]
                position = end
        yield [one for one in (*stretches, Stretch(line.plain[position:].rstrip())) if one.text]


def _styled(text: str, style: Style) -> Stretch:
    ink, paper = _hex(style.color), _hex(style.bgcolor)
    if style.reverse:
        ink, paper = paper or _THEME.background_color.hex, ink or _THEME.foreground_color.hex
    return Stretch(text, " ".join(look for look in _LOOKS if getattr(style, look)), ink, paper)


def _hex(colour: Color | None) -> str:
    return colour.get_truecolor(_THEME).hex if colour and not colour.is_default else ""
