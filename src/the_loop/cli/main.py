"""The `the-loop` command. A command's module is imported only when it runs."""

import os
import sys
from importlib import import_module

import click

from the_loop import __version__
from the_loop.cli.context import Context
from the_loop.cli.terminal.output import warn
from the_loop.errors import LoopError

# By heading: each command's module, and its line in the help. Its attribute is its name, with underscores.
COMMANDS = {
    "Getting started": {
        "run": ("run", "Take a task to a merge in this git repository."),
        "demo": ("demo", "Watch a scratch ticket go all the way."),
        "init": ("init", "Write a config for GitHub."),
        "doctor": ("doctor", "Check the set-up, and give the fix for each failure."),
    },
    "Working on an item": {
        "do": ("verbs", "Start a ticket with no phases: work, review, merge."),
        "start": ("verbs", "Start a ticket on the full process."),
        "review": ("verbs", "Review a pull request, changing nothing."),
        "contribute": ("verbs", "Work on a pull request's branch."),
        "execute": ("verbs", "Freeze the chosen phases and begin."),
        "approve": ("verbs", "Approve what the item's gate shows."),
        "changes": ("verbs", "Send the work back."),
        "say": ("verbs", "Send a message to the agent."),
        "allow": ("verbs", "Let the agent use the tool that it asked for."),
        "deny": ("verbs", "Refuse the tool that the agent asked for."),
        "pause": ("verbs", "Hold the item and its messages."),
        "resume": ("verbs", "Let a paused or escalated item go on."),
        "withdraw": ("verbs", "Take an approval back before the merge."),
        "stop": ("verbs", "End the item, saving its work."),
        "cleanup": ("verbs", "Remove the item's checkout and pane, saving its work."),
        "link-pr": ("verbs", "Tie a pull request to the item."),
        "add-channel": ("verbs", "Give the item a Slack room."),
        "remove-channel": ("verbs", "Take the item's Slack room away."),
        "add-collaborator": ("verbs", "Let someone talk to the item's agent."),
        "remove-collaborator": ("verbs", "Take someone off the item's roster."),
    },
    "Watching": {
        "status": ("status", "Show who each item waits for, or all about one."),
        "diff": ("diff", "Print an item's changes."),
        "ui": ("ui", "Open the dashboard."),
        "attach": ("sessions", "Join the agent's terminal."),
        "events": ("events", "Print the event log."),
        "why": ("events", "Say what became of a comment, or why an item waits."),
        "check": ("check", "Judge an item's documents and approvals."),
        "graph": ("graph", "Show a graph or an item's place in it; claim or force a node."),
    },
    "For operators": {
        "daemon": ("daemon", "Run, start, restart or stop the daemon, or read its log."),
        "sessions": ("sessions", "List or close agents' sessions."),
        "config": ("config", "Inspect the config."),
        "slack": ("slack", "Set up Slack."),
        "install": ("install", "Install the agent plugin and skill."),
        "restore": ("restore", "Bring back an item's saved work."),
        "discard": ("discard", "Delete saved work, or give up an item that is set aside."),
        "backup": ("backup", "Copy the store while the daemon runs."),
        "gc": ("sessions", "Reclaim old panes, checkouts and log rows."),
        "completion": ("main", "Print the completion script for a shell."),
        "help": ("main", "Show this, or a command's help."),
    },
    "For a fleet": {
        "worker": ("fleet", "Run agents on this machine for a coordinator."),
        "workers": ("fleet", "List, add, drain or remove workers."),
        "move": ("fleet", "Send an item to another worker."),
    },
    "For agents": {
        "comment": ("agent", "Post on the ticket or a pull request."),
        "ask": ("agent", "Ask the people on the ticket a question."),
        "pr": ("agent", "Open, push or brief a pull request."),
        "ticket": ("agent", "Show or close the ticket."),
        "mcp": ("mcp", "Offer these as MCP tools, over stdio."),
    },
}
_MODULES = {
    name: f"the_loop.cli.{module}" if module == "main" else f"the_loop.cli.commands.{module}"
    for section in COMMANDS.values()
    for name, (module, _) in section.items()
}


def _take_config(context: click.Context, option: click.Parameter, path: str | None) -> None:
    if path:
        context.find_root().ensure_object(Context).config_option = path


_CONFIG = click.Option(
    ["--config"],
    type=click.Path(readable=False),
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_take_config,
    help="The config; else $THE_LOOP_CONFIG, else ~/.the-loop/config.yaml.",
)


def _with_config(command: click.Command) -> click.Command:
    if _CONFIG not in command.params:
        command.params.append(_CONFIG)
    for child in command.commands.values() if isinstance(command, click.Group) else ():
        _with_config(child)
    return command


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.lower()
        if name in _MODULES:
            return _with_config(getattr(import_module(_MODULES[name]), name.replace("-", "_")))
        if ctx.resilient_parsing:
            return None
        from difflib import get_close_matches

        hint = "".join(f" Did you mean `{close}`?" for close in get_close_matches(name[:40], _MODULES, n=1))
        raise click.UsageError(f"There is no command {cmd_name[:40]!r}.{hint}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, line) for name, (_, line) in section.items()])


@click.group("the-loop", cls=Commands, params=[_CONFIG], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="the-loop %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Takes a ticket to a merged pull request.

    A REF is owner/repo#N, local:N or the ticket's URL; N or issue-N where that is unambiguous.
    Exit codes: 0 done, 1 refused or unmet, 2 bad usage or config.
    """
    context.ensure_object(Context)


@click.command()
@click.argument("words", nargs=-1, metavar="[COMMAND]")
def help(words: tuple[str, ...]) -> None:
    """Show the list of commands, or one command's help."""
    cli.main([*words, "--help"], "the-loop")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(shell: str) -> None:
    """Print the completion script. In ~/.bashrc: eval "$(the-loop completion bash)"."""
    from click.shell_completion import shell_complete

    shell_complete(cli, {}, "the-loop", "_THE_LOOP_COMPLETE", f"{shell}_source")


def main() -> None:
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "r+")  # noqa: PTH123, SIM115 - None if the caller closed it.
        stream.reconfigure(errors="replace")
        setattr(sys, name, stream)
    try:
        cli.main(prog_name="the-loop", complete_var="_THE_LOOP_COMPLETE")
    except Exception as error:
        if os.environ.get("THE_LOOP_DEBUG"):
            raise
        warn(f"the-loop: {_explained(error)}")
        sys.exit(error.exit_code if isinstance(error, LoopError) else 2 if isinstance(error, UnicodeError) else 1)


def _explained(error: Exception) -> str:
    import sqlite3

    if isinstance(error, LoopError):
        return str(error)
    if isinstance(error, sqlite3.Error):
        return f"The store cannot be read (SQLite: {error}). Check the disk, or put a backup in its place."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    if isinstance(error, UnicodeError):
        return "Some of the text given is not UTF-8. Convert it and try again."
    return f"This is a bug ({type(error).__name__}: {error}). Run it with THE_LOOP_DEBUG=1 for a trace to report."
