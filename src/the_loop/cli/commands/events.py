"""`the-loop events` and `the-loop why`."""

import time

import click
import msgspec

from the_loop import wire
from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.terminal.output import echo, emit
from the_loop.core.model.refs import short

POLL_SECONDS = 0.1


@click.command()
@click.argument("ref", default="")
@click.option("--follow", "-f", is_flag=True, help="Keep printing events as they happen.")
@click.option("--limit", "-n", type=click.IntRange(1, 10**9), default=50, show_default=True, help="The newest so many.")
@click.option("--type", "kind", default="", metavar="EVENT", help="Only this kind, such as session.autoclosed.")
@format_option
@pass_context
def events(context: Context, ref: str, follow: bool, limit: int, kind: str, format: str) -> None:
    """Print the event log, oldest first, for every item or for REF."""
    kind = kind.strip().lower()
    after = _start(context, ref, kind, limit)
    while follow or limit > 0:
        page = context.source.events(ref, kind, wire.MAX_PAGE if follow else min(limit, wire.MAX_PAGE), after)
        if page:
            _print(page, format)
            after, limit = page[-1]["id"], limit - len(page)
        elif not follow:
            return
        elif context.remote:
            for event in context.client.stream(ref, kind, after):
                _print([event], format)
        else:
            time.sleep(POLL_SECONDS)
            if not after:
                context.close()  # A store that did not exist yet was read as an empty one.


def _start(context: Context, ref: str, kind: str, limit: int) -> int:
    """The id just before the newest `limit` rows, found a page at a time so that memory stays flat."""
    before = None
    while limit > 0 and (page := context.source.events(ref, kind, min(limit, wire.MAX_PAGE), before=before)):
        before, limit = page[0]["id"], limit - len(page)
    return before - 1 if before else 0


def _print(page: list[wire.LogEvent], format: str) -> None:
    if format == "json":
        emit(*page)
    else:
        echo("\n".join(map(_line, page)))


def _line(event: wire.LogEvent) -> str:
    fields = (
        f"{name}={_value(value)}"
        for name, value in event.items()
        if name not in ("id", "ts", "event", "work_item") and value not in ("", None)
    )
    return f"{event['ts'][:19]}Z  {short(event['work_item'])}  {event['event']}  {' '.join(fields)}".rstrip()


def _value(value: object) -> str:
    plain = isinstance(value, str) and value.isprintable() and " " not in value
    return str(value) if plain else msgspec.json.encode(value).decode()


@click.command()
@click.argument("subject", metavar="REF|URL")
@format_option
@pass_context
def why(context: Context, subject: str, format: str) -> None:
    """Say what became of a comment or Slack message, by its URL; or why an item waits, and its latest messages."""
    answer = context.source.why(subject)
    if format == "json":
        emit(answer)
        return
    echo(answer.summary)
    if [fate.text for fate in answer.fates] != [answer.summary]:
        for fate in answer.fates:
            echo(f"  {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(fate.at))}  {fate.text}")
