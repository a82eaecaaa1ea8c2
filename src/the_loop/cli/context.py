"""What commands share: where things are, and how text arguments are read. Each part is loaded on first use."""

import os
import re
import sys
from functools import cached_property
from typing import TYPE_CHECKING

import click

from the_loop.cli.terminal.output import warn
from the_loop.errors import LoopError, UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from the_loop.client import Client
    from the_loop.core.model.settings import Settings
    from the_loop.paths import StateDir
    from the_loop.store.reader import Reader
    from the_loop.store.views import Views

MAX_TEXT = 200_000
_TEXT = "\0"  # Marks an argument as text. No real argument can hold it.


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
        from the_loop import last_good_config

        standing = last_good_config.standing(self.config_path, self.environ)
        if standing.doubt:
            warn(f"the-loop: {standing.doubt}")
        return standing.settings

    @cached_property
    def lenient_settings(self) -> "Settings":
        """A daemon outlives a bad edit of its config, so it must still be possible to reach it and to stop it."""
        from the_loop import config, last_good_config
        from the_loop.core.model.settings import Settings, State

        try:
            return self.settings
        except UsageError as error:
            last_good = last_good_config.recall(self.config_path, self.environ)
            if not (state := config.running_on(self.config_path, self.environ, last_good)):
                raise
            warn(f"the-loop: {error}")
            return Settings(state=State(root=str(state.root)))

    @cached_property
    def state(self) -> "StateDir":
        from the_loop.paths import StateDir

        return StateDir(self.lenient_settings.state.root)

    @cached_property
    def reader(self) -> "Reader":
        from the_loop import reserve
        from the_loop.store.reader import Reader

        if not self.daemon_pid():  # Even to be read, a closed store needs a little room.
            reserve.draw_on(self.state.root)
        return Reader.open(self.state.database)

    def qualified(self, text: str) -> str | None:
        """Only a URL needs the config, which says whose its host is."""
        from the_loop.core.model import refs

        return refs.qualified(text) or (refs.qualified(text, (), self.views.sites()) if "://" in text else None)

    @cached_property
    def views(self) -> "Views":
        from the_loop.store.views import Views

        return Views(self.reader, self.lenient_settings.projects(), self.lenient_settings.sites())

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

    def daemon_pid(self) -> int | None:
        return self.state.daemon_pid()


pass_context = click.make_pass_decorator(Context, ensure=True)


def formats(*names: str) -> "click.Choice[str]":
    return click.Choice(["text", *names], case_sensitive=False)


format_option = click.option("--format", type=formats("json"), default="text", help="How to print it.")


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
