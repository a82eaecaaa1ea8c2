"""Agents' sessions and what they leave behind: `sessions`, `attach` and `gc`."""

import os
import sys

import click

from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.terminal.layout import ago, count, table
from the_loop.cli.terminal.output import conclude, echo, emit, warn
from the_loop.core.model.refs import short
from the_loop.errors import LoopError


@click.group()
def sessions() -> None:
    """List or close agents' sessions."""


@sessions.command("list")
@click.option("--limit", type=click.IntRange(1, 10**9), default=1000, show_default=True, help="How many to list.")
@format_option
@pass_context
def list_sessions(context: Context, limit: int, format: str) -> None:
    """List the open items' agents."""
    board = context.source.board("open", limit)
    if format == "json":
        emit(board.items)
    elif not board.items:
        echo("No sessions.")
    else:
        rows = [
            (short(card.ref), card.agent, card.harness, card.node, ago(card.since), count(card.tokens), card.worker)
            for card in board.items
        ]
        table(("ITEM", "AGENT", "HARNESS", "PHASE", "SINCE", "TOKENS", "WORKER"), rows)
        if board.total > len(rows):
            echo(f"… and {board.total - len(rows):,} more. Raise --limit to see them.")


@sessions.command()
@click.argument("ref")
@pass_context
def close(context: Context, ref: str) -> None:
    """End the item, as `stop` does. Its work is saved to a git ref first."""
    conclude(context.client.command(ref, "stop"))


@click.command()
@click.argument("ref")
@pass_context
def attach(context: Context, ref: str) -> None:
    """Join the agent's terminal. Ctrl-b d leaves it running."""
    import subprocess

    from the_loop.host.attach import attach_command
    from the_loop.host.layout import Layout

    card = context.views.card(ref)
    name = short(card.ref)
    if card.agent in ("off", "queued", "placed", "parked") and card.ended_at is None:
        raise LoopError(f"{name} has no running agent (it is {card.agent}). `the-loop status {name}` says why.")
    if card.worker:
        from the_loop.cli.commands.fleet import ssh_command

        warn(f"{name} runs on the worker {card.worker}. Join it there with:")
        return echo(ssh_command(context, card))
    if not sys.stdin.isatty():
        raise LoopError("`attach` needs a terminal. `the-loop ui` shows the agent's screen without one.")
    layout = Layout(context.state.host)
    probe = ["tmux", "-S", str(layout.tmux_socket), "-N", "has-session", "-t", f"={layout.session_name(card.ref)}"]
    if subprocess.run(probe, capture_output=True).returncode:
        raise LoopError(f"{name} has no terminal to join. `the-loop ui {name}` shows its last screen.")
    argv = attach_command(layout, card.ref)
    os.execvpe(argv[0], argv, {key: value for key, value in context.environ.items() if key != "TMUX"})


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option(
    "--older-than", type=click.FloatRange(0, 36_500), default=14, show_default=True, metavar="DAYS", help="The age."
)
@format_option
@pass_context
def gc(context: Context, dry_run: bool, older_than: float, format: str) -> None:
    """Reclaim the panes, checkouts, caches and log rows of items that ended long ago. Their work and record stay."""
    collected = context.client.gc(older_than, dry_run)
    if format == "json":
        emit(collected)
        return
    for ref in collected.items:
        echo(f"{'Would clean up' if dry_run else 'Cleaning up'} {short(ref)}, saving its work first.")
    echo(f"{'Would remove' if dry_run else 'Removed'} {collected.log_rows:,} log rows.")
    freed, used = _size(collected.freed_bytes), _size(sum(collected.used_bytes.values()))
    echo(f"{'Would free' if dry_run else 'Freeing'} {freed}. The state folder {'holds' if dry_run else 'held'} {used}:")
    for kind, size in sorted(collected.used_bytes.items(), key=lambda pair: -pair[1]):
        if size:
            echo(f"{_size(size):>12}  {kind}")
    echo("Saved work stays. `the-loop restore --list` shows its sizes, and `the-loop discard REF` deletes it.")


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
