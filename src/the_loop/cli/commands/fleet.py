"""Agents on many machines: `worker`, `workers` and `move`."""

import shlex
from typing import TYPE_CHECKING

import click

from the_loop import wire
from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.terminal.layout import ago, table
from the_loop.cli.terminal.output import conclude, echo, emit, warn
from the_loop.core.model.events import Answer
from the_loop.errors import LoopError, UsageError

if TYPE_CHECKING:
    from the_loop.store.reader import Card


@click.command()
@click.option("--coordinator", required=True, metavar="URL", help="Such as https://loop.example.com:4115.")
@click.option("--places", type=click.IntRange(1, 10_000), default=8, show_default=True, help="Agents at once.")
@click.option("--label", "labels", multiple=True, help="One that a repository can require. Repeat it for more.")
@click.option("--ssh", metavar="USER@HOST", help="How people reach this machine; its own user and name if unset.")
@pass_context
def worker(context: Context, coordinator: str, places: int, labels: tuple[str, ...], ssh: str | None) -> None:
    """Run agents on this machine for a coordinator, until stopped. They keep running, and a restart adopts them.

    THE_LOOP_WORKER_TOKEN holds the token from `the-loop workers add NAME`, which names the worker. This machine's
    config gives `fleet.temporal`, `agent` and `state`. Its system and its agent CLIs are labels by themselves.
    """
    import getpass
    import socket

    from the_loop.cli.setup import checks
    from the_loop.daemon.worker import run
    from the_loop.fleet.protocol import TOKEN_PREFIX

    token = context.environ.get("THE_LOOP_WORKER_TOKEN", "").strip()
    if not (token.startswith(TOKEN_PREFIX) and token.isascii() and token.isprintable()):
        raise UsageError("Set THE_LOOP_WORKER_TOKEN to what `the-loop workers add NAME` prints on the coordinator.")
    checks.require([*checks.tools(context.environ), checks.sandbox(context.settings, context.environ)])
    environ = {**context.environ, "THE_LOOP_CONFIG": str(context.config_path)}
    ssh = ssh or f"{getpass.getuser()}@{socket.gethostname()}"
    run(context.settings, coordinator, token, environ, places, labels, ssh)


@click.group()
def workers() -> None:
    """List, add, drain or remove the fleet's workers."""


@workers.command("list")
@format_option
@pass_context
def list_workers(context: Context, format: str) -> None:
    """Show each worker's state, agents and labels."""
    _need_a_fleet(context)
    from the_loop.fleet import roster

    found = roster.views(context.reader)
    if format == "json":
        return emit(found)
    rows = [
        (one.name, one.state, ago(one.since) if one.since else "", f"{one.agents}/{one.places}", str(one.items))
        for one in found
    ]
    if rows:
        headings = ("WORKER", "STATE", "SINCE", "AGENTS", "ITEMS", "LABELS")
        table(headings, [(*row, " ".join(one.labels)) for row, one in zip(rows, found, strict=True)])
    else:
        echo("No workers. `the-loop workers add NAME` makes a token for one.")
    if not context.daemon_pid():
        warn("The daemon is not running, so this is what it last knew.")


@workers.command()
@click.argument("name")
@pass_context
def add(context: Context, name: str) -> None:
    """Print a new worker's token. For a known name, this ends its old token."""
    echo(_ask(context, name, "token").text)


@workers.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Let it take items again.")
@pass_context
def drain(context: Context, name: str, undo: bool) -> None:
    """Give a worker no more items, and move those that it has."""
    conclude(_ask(context, name, "drain", {"undo": undo}))


@workers.command()
@click.argument("name")
@pass_context
def remove(context: Context, name: str) -> None:
    """Forget a drained worker, and end its token."""
    conclude(_ask(context, name, "removal"))


@click.command()
@click.argument("ref")
@pass_context
def move(context: Context, ref: str) -> None:
    """Send an item to another worker: as it stands, or from its last checkpoint if its worker is unreachable."""
    _need_a_fleet(context)
    conclude(context.client.move(ref))


def summary(context: Context) -> str:
    """One line for `status`."""
    from the_loop.fleet import roster

    each = [f"{one.name} {one.state} {one.agents}/{one.places}" for one in roster.views(context.reader)]
    return f"Workers: {', '.join(each) or 'none yet; `the-loop workers add NAME` makes a token for one'}."


def ssh_command(context: Context, card: "Card") -> str:
    """What joins the agent's terminal on its worker."""
    from the_loop.fleet import roster
    from the_loop.host.attach import attach_through
    from the_loop.host.layout import Layout

    if not (member := roster.members(context.reader).get(card.worker)):
        raise LoopError(f"Its worker {card.worker} has been removed.")
    there = attach_through(member.profile.tmux_socket, Layout(context.state.host).session_name(card.ref))
    # Each word is quoted, since zsh would expand the `=` that makes the session's name exact.
    words = ("'" + word.replace("'", "'\\''") + "'" if word.startswith("=") else shlex.quote(word) for word in there)
    return shlex.join(["ssh", "-t", "--", member.profile.ssh, " ".join(words)])


def _ask(context: Context, name: str, action: str, body: object = None) -> Answer:
    _need_a_fleet(context)
    from the_loop.fleet.protocol import worker_name

    return context.client.request("POST", f"{wire.PREFIX}/workers/{worker_name(name)}/{action}", body, Answer)


def _need_a_fleet(context: Context) -> None:
    if context.settings.fleet is None:
        raise UsageError(f"This is one machine, not a fleet. Add `fleet: {{}}` to {context.config_path}, and restart.")
