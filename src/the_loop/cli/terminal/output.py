"""Printing text that cannot act on a terminal."""

import re
import sys
from typing import TYPE_CHECKING, TextIO

import click

if TYPE_CHECKING:
    from the_loop.core.model.events import Answer

# Controls but tab and newline, and the marks that reorder a line or break it.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def safe(text: str) -> str:
    """Text that cannot act on a terminal."""
    return text if text.replace("\n", "").isprintable() else re.sub(_UNSAFE, "", text)


def echo(text: str = "") -> None:
    _write(sys.stdout, safe(text))


def warn(text: str) -> None:
    _write(sys.stderr, safe(text))


def emit(*values: object) -> None:
    """Print each value as one line of JSON, escaping what could act on a terminal."""
    import msgspec

    text = "\n".join(msgspec.json.encode(value).decode() for value in values)
    if not text.replace("\n", "").isprintable():
        text = re.sub(_UNSAFE, lambda found: f"\\u{ord(found[0]):04x}", text)
    if text:
        sys.stdout.buffer.write(f"{text}\n".encode())  # JSON is UTF-8 whatever the locale.
        sys.stdout.buffer.flush()


def conclude(answer: "Answer") -> None:
    """Print the daemon's answer, and exit 1 if it is a refusal."""
    echo(answer.text)
    if not answer.ok:
        raise click.exceptions.Exit(1)


def _write(stream: TextIO, text: str) -> None:
    stream.write(text + "\n")
    stream.flush()
