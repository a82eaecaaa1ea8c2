"""Tables, and figures in few characters."""

import sys
import time
from collections.abc import Sequence

from the_loop.cli.terminal.output import echo, safe


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], urgent: int = 0) -> None:
    """On a terminal it is fitted to the width, and the first `urgent` rows stand out."""
    cells = [[cell if cell.isprintable() else " ".join(safe(cell).split()) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [headings, *cells]))
        return
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(heading, overflow="fold", no_wrap=index == 0) for index, heading in enumerate(headings))
    shown = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for index, row in enumerate(cells):
        shown.add_row(*map(Text, row), style="yellow" if index < urgent else None)
    Console().print(shown)


def ago(moment: float) -> str:
    seconds = max(0, time.time() - moment)
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds)}s"


def count(number: int) -> str:
    return f"{number / 1e6:.1f}M" if number >= 1e6 else f"{number // 1000}k" if number >= 10_000 else str(number)


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
