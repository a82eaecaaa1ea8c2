"""Talking to a person in a terminal. All text passes through `safe`, and none is taken for markup of rich's."""

import itertools
import os
import re
import select
import sys
import termios
from collections.abc import Callable, Iterable, Sequence

from rich.console import Console
from rich.text import Text

from the_loop.cli.terminal.output import safe

TICK = 0.05
_WIDTH = 110
_MARKDOWN = re.compile(r"`(?P<cyan>[^`\n]+)`|(?<![\w*])\*\*(?P<bold>[^*`\n]+)\*\*(?![\w*])")


class Moot(Exception):
    """A question no longer needs an answer."""


class Screen:
    def __init__(self) -> None:
        self.interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._console = Console(highlight=False)
        self._frames = itertools.cycle("⠋⠋⠙⠙⠹⠹⠸⠸⠼⠼⠴⠴⠦⠦⠧⠧⠇⠇⠏⠏")
        self._spinning = self._asking = False

    def say(self, text: str = "", style: str = "", lead: str = "", lead_style: str = "dim", hang: str = "") -> None:
        """Prose, in which `code` and **bold** stand out. `lead` begins its first line, and `hang` the others."""
        fenced = False
        for line in safe(text).split("\n"):
            if line.startswith("```"):
                fenced = not fenced
                continue
            styled = Text(line, "dim") if fenced else self._prose(line, style)
            self._wrapped(styled, Text(lead, lead_style), Text(hang or " " * len(lead), lead_style))
            lead = hang or " " * len(lead)

    def quote(self, text: str, lead: str = "") -> None:
        self.say(text, lead=f"{lead}│ ", hang=f"{lead}│ ")

    def columns(self, rows: Sequence[tuple[str, str, str, str]]) -> None:
        """Each row is a mark, its colour, a name and a detail."""
        width = max(len(name) for _, _, name, _ in rows)
        for mark, colour, name, detail in rows:
            lead = Text.assemble((mark, colour), f" {safe(name):<{width}}  ")
            self._wrapped(self._prose(" ".join(safe(detail).split("\n")), ""), lead, Text(" " * len(lead)))

    def verbatim(self, text: str, lead: str = "") -> None:
        """What a person is to judge: nothing is left out, and what could hide or reorder text is spelt out."""
        lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
        self.styled((Text(line if line.isprintable() else "".join(map(_spelt, line))) for line in lines), lead)

    def styled(self, lines: Iterable[Text], lead: str = "") -> None:
        """Lines that hold nothing which could act on a terminal."""
        self._print(Text("\n").join(Text.assemble((lead, "dim"), line) for line in lines))

    def spin(self, text: str) -> None:
        """One line that the next output replaces."""
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            line = Text.assemble("  ", (next(self._frames), "cyan"), (f" {' '.join(safe(text).split())}", "dim"))
            line.truncate(self._console.width - 1, overflow="ellipsis")
            self._print(line, end="")
            self._spinning = True

    def ask(self, prompt: str, stands: Callable[[], bool] = lambda: True) -> str:
        """One line. What was typed before the question is dropped, so that it cannot answer what nobody has read."""
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        while True:
            if not self._asking:  # News has come between, or it has yet to be put.
                self._print(self._prose(f"{prompt} ", ""), end="")
                self._asking = True
            if select.select([sys.stdin], [], [], 4 * TICK)[0]:
                break
            if not stands():
                termios.tcflush(sys.stdin, termios.TCIFLUSH)
                raise Moot
        self._asking = False
        lines = [os.read(sys.stdin.fileno(), 65_536)]
        while lines[-1] and select.select([sys.stdin], [], [], TICK)[0]:  # The rest of a paste.
            lines.append(os.read(sys.stdin.fileno(), 65_536))
        if not lines[0]:
            self.say()
            raise EOFError
        return b"".join(lines).decode(errors="replace").strip()

    def confirm(self, question: str) -> bool:
        try:
            return self.ask(f"{question} [y/N]").lower() in ("y", "yes")
        except EOFError:
            return False

    def _prose(self, line: str, style: str) -> Text:
        if heading := re.fullmatch(r"#{1,6} +(.*)", line):
            return Text(heading[1], "bold")
        text, position = Text(style=style), 0
        for found in _MARKDOWN.finditer(line):
            kind = found.lastgroup or ""
            plain = kind == "cyan" and (self._console.no_color or not self._console.color_system)
            text.append(line[position : found.start()]).append(found[0 if plain else kind], kind)
            position = found.end()
        return text.append(line[position:])

    def _wrapped(self, text: Text, lead: Text, hang: Text) -> None:
        """A word that is too long, such as a path, is left whole so that it can be copied."""
        width = max(20, min(self._console.width, _WIDTH) - len(lead))
        breaks = [found.start() for found in re.finditer(rf"\S.{{0,{width - 1}}}(?=\s|$)|\S+", text.plain)]
        for line in text.divide(breaks[1:]) if self._console.is_terminal else [text]:
            whole = Text.assemble(lead, line)
            whole.rstrip()
            self._print(whole)
            lead = hang

    def _print(self, text: Text, end: str = "\n") -> None:
        if self._spinning:
            sys.stdout.write("\r\x1b[K")
            self._spinning = False
        if self._asking:
            sys.stdout.write("\n")
            self._asking = False
        self._console.print(text, end=end, soft_wrap=True)


def _spelt(character: str) -> str:
    return character if character.isprintable() or character == "\t" else f"<U+{ord(character):04X}>"
