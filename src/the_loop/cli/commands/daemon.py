"""`the-loop daemon`."""

import shutil
import sys
import time

import click

from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.process import background, logfile
from the_loop.cli.terminal.output import echo


@click.group()
def daemon() -> None:
    """Run, start, restart or stop the daemon, or read its log."""


@daemon.command()
@click.option("--log", is_flag=True, help="Write to the log that `daemon logs` reads, not to standard error.")
@pass_context
def run(context: Context, log: bool) -> None:
    """Run the daemon in the foreground."""
    from the_loop.daemon.main import run as run_daemon

    if log:
        context.state.create()
        sys.stderr = logfile.Log(context.state.log)
    run_daemon(context.config_path, context.environ)


@daemon.command()
@pass_context
def start(context: Context) -> None:
    """Start the daemon in the background, and return once it is ready."""
    _start(context)


@daemon.command()
@pass_context
def restart(context: Context) -> None:
    """Stop the daemon if it runs, and start it with this shell's PATH and tokens. Agents keep running."""
    from the_loop.daemon.live_config import LiveConfig

    # A config that cannot run must not cost the daemon that is running.
    if LiveConfig(context.config_path, context.environ).settings().fleet:
        from the_loop.daemon.foreground import fleet_extra

        with fleet_extra():
            import temporalio  # noqa: F401
    background.stop(context.state)
    _start(context)


def _start(context: Context) -> None:
    state = context.state
    started = background.start(state, context.config_path, context.environ)
    where = f"(pid {state.daemon_pid()}) at {background.address(state)}"
    if started:
        echo(f"The daemon is running {where}.")
    else:
        echo(f"The daemon was running already {where}. `the-loop daemon restart` gives it this shell's tokens.")
    for tool in ("git", "tmux"):
        if started and not shutil.which(tool):
            echo(f"! {tool} is not installed, so no agent can start here. `the-loop doctor` says how to get it.")
    for component, problem in context.reader.problems().items():
        echo(f"! {component}: {problem}")


@daemon.command()
@pass_context
def stop(context: Context) -> None:
    """Stop the daemon. Agents keep running, and the next daemon adopts them."""
    stopped = background.stop(context.state)
    echo("The daemon has stopped. Any agents keep running." if stopped else "The daemon is not running.")


@daemon.command()
@format_option
@click.pass_context
def status(context: click.Context, format: str) -> None:
    """The same as `the-loop status`."""
    from the_loop.cli.commands.status import status as show

    context.invoke(show, format=format)


@daemon.command()
@click.option("-n", "--lines", type=click.IntRange(0), default=100, show_default=True, help="How many to print.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@pass_context
def logs(context: Context, lines: int, follow: bool) -> None:
    """Print the end of the background daemon's log. What happened to items is in `the-loop events`."""
    log = context.state.log
    earlier = logfile.read(logfile.older(log), (0, 0))[0]
    latest, place = logfile.read(log, (0, 0))
    if not (earlier or latest or follow):
        echo("The log is empty. A daemon started with `daemon run` writes to its own terminal instead.")
    news = (earlier + latest)[-lines:] if lines else []
    while news or follow:
        if news:
            echo("\n".join(news))
        if not follow:
            return
        time.sleep(0.2)
        news, place = logfile.read(log, place)


@daemon.command()
@pass_context
def install(context: Context) -> None:
    """Write a systemd user unit, or on macOS a launchd agent, with this shell's PATH and tokens."""
    from the_loop.cli.setup import units

    write = units.launchd if sys.platform == "darwin" else units.systemd
    context.state.create()
    variables = units.variables(context.settings, context.environ)
    written = write(background.command_line(context.config_path), variables, context.state, context.environ)
    echo(f"Wrote {written.unit}.")
    echo(f"Only you can read {written.secrets}, which holds {', '.join(variables)}.")
    echo("Run this again when one of them changes. To start the daemon now and from now on:\n")
    for line in [*(["the-loop daemon stop"] if context.daemon_pid() else []), *written.commands]:
        echo(f"    {line}")
