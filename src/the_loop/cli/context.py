"""What commands share: where things are, and safe printing. Everything is loaded when it is first asked for."""

import os
import re
import sys
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

import click

from the_loop.errors import LoopError, UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from the_loop.client import Client
    from the_loop.core.events import Answer
    from the_loop.core.settings import Settings
    from the_loop.paths import StateDir
    from the_loop.store.reader import Reader
    from the_loop.store.views import Views

MAX_TEXT = 200_000
_TEXT = "\0"  # Marks an argument as text. No real argument can hold it.

# Controls but tab and newline, and the marks that reorder a line or break it.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


class Context:
    def __init__(self) -> None:
        self.environ = os.environ
        self.config_option: str | None = None

    @property
    def remote(self) -> bool:
        """Whether the daemon is reached with a token from the environment, as agents reach it."""
        return any(self.environ.get(f"THE_LOOP_{name}", "").strip() for name in ("URL_FILE", "URL", "TOKEN"))

    @property
    def work_item(self) -> str:
        return self.environ.get("THE_LOOP_WORK_ITEM", "").strip()

    @cached_property
    def config_path(self) -> "Path":
        from the_loop import config

        if self.remote:
            raise LoopError("Only people can do this, on the daemon's machine and without THE_LOOP_TOKEN set.")
        return config.locate(self.config_option, self.environ)

    @cached_property
    def settings(self) -> "Settings":
        from the_loop import config

        return config.load(self.config_path, self.environ)

    @cached_property
    def state(self) -> "StateDir":
        from the_loop.paths import StateDir

        return StateDir(self.settings.state.root)

    @cached_property
    def reader(self) -> "Reader":
        from the_loop.store.reader import Reader

        return Reader.open(self.state.database)

    @cached_property
    def views(self) -> "Views":
        from the_loop.store.views import Views

        return Views(self.reader, self.settings.github_repositories())

    @cached_property
    def client(self) -> "Client":
        from the_loop.client import Client

        return Client.discover(self.environ) if self.remote else Client.for_state(self.state)

    @property
    def source(self) -> "Views | Client":
        """Where reading commands read: the store itself, unless only the API is open to the caller."""
        return self.client if self.remote else self.views

    def close(self) -> None:
        """Let go of the store. The next read opens it anew."""
        vars(self).pop("views", None)
        if reader := vars(self).pop("reader", None):
            reader.db.close()

    def resolve(self, text: str) -> str:
        return self.views.resolve(text)

    def daemon_pid(self) -> int | None:
        return self.state.daemon_pid()


pass_context = click.make_pass_decorator(Context, ensure=True)


def formats(*names: str) -> "click.Choice[str]":
    return click.Choice(["text", *names], case_sensitive=False)


format_option = click.option("--format", type=formats("json"), default="text", help="How to print it.")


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


class TakesText(click.Command):
    """A command whose text may open with a hyphen, as a Markdown list does. No option's name holds a space."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [_TEXT + word if re.match(r"-[^=\s]*\s", word) else word for word in args])


def text_of(words: str | tuple[str, ...]) -> str:
    """The words as one text, or standard input for `-`."""
    text = words if isinstance(words, str) else " ".join(word.removeprefix(_TEXT) for word in words)
    if text == "-":
        text = sys.stdin.buffer.read(4 * MAX_TEXT + 4).decode("utf-8-sig", errors="replace")
    if len(text) > MAX_TEXT:
        raise UsageError(f"The text is over {MAX_TEXT:,} characters. Shorten it.")
    return text.replace("\r\n", "\n").strip("\n")


def _write(stream: TextIO, text: str) -> None:
    stream.write(text + "\n")
    stream.flush()
