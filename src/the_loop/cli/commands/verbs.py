"""The one grammar, on the command line. The daemon reads these words as it reads a comment."""

import re
import threading
from contextlib import suppress

import click

from the_loop.cli.context import Context, TakesText, pass_context, text_of
from the_loop.cli.terminal.output import conclude, warn
from the_loop.client import Client
from the_loop.errors import LoopError, UsageError

_SLOW_SECONDS = 3


def _tell(context: Context, ref: str, verb: str, argument: str = "") -> None:
    """The keyword and the colon make it a command, whatever the argument's first words are."""
    _send(context, ref, f"the-loop {verb}: {argument}" if argument.strip() else f"the-loop {verb}")


def _send(context: Context, ref: str, text: str, commit: str = "") -> None:
    slow = threading.Timer(_SLOW_SECONDS, _explain_wait, (context.client, ref))
    slow.daemon = True
    slow.start()
    answer = context.client.command(ref, text, commit=commit)
    slow.cancel()
    conclude(answer)


def _explain_wait(client: Client, ref: str) -> None:
    """With a bad token or an outage, a start would otherwise hang without a word."""
    with suppress(LoopError):
        for error in client.item(ref).retries:
            warn(f"Retrying: {error} Ctrl-C stops the wait, and the daemon goes on trying.")


def _verb(name: str, help: str, argument: str = "") -> click.Command:
    """`argument` is its name in the usage line, in brackets if it may be left out."""

    @pass_context
    def run(context: Context, ref: str, words: tuple[str, ...] = ()) -> None:
        _tell(context, ref, name, text_of(words))

    words = [click.Argument(["words"], nargs=-1, required=argument[0] != "[", metavar=argument)] if argument else []
    return TakesText(name, callback=run, params=[click.Argument(["ref"]), *words], help=help)


def _for_one_or_all(name: str, help: str, argument: str, for_all: str) -> click.Command:
    @pass_context
    def run(context: Context, ref: str | None, words: tuple[str, ...], every: bool) -> None:
        if every == bool(ref):
            raise UsageError(f"Give either an item, as in `the-loop {name} local:1`, or `--all`.")
        if ref:
            return _tell(context, ref, name, text_of(words))
        conclude(context.client.pause_all(name == "pause"))

    params = [
        click.Argument(["ref"], required=False),
        click.Argument(["words"], nargs=-1, metavar=argument),
        click.Option(["--all", "every"], is_flag=True, help=for_all),
    ]
    return TakesText(name, callback=run, params=params, help=help)


do = _verb("do", "Start a ticket with no phases: the agent works, a person reviews, the daemon merges.", "[GOAL]")
start = _verb("start", "Start a ticket on the full process, beginning with a checklist of its phases.", "[GOAL]")
review = _verb("review", "Review the pull request REF and answer follow-ups, changing nothing.", "[FOCUS]")
contribute = _verb("contribute", "Work on the branch of the pull request REF, and never merge it.", "GOAL")
execute = _verb("execute", "Freeze the chosen phases and begin, as in `execute 7 without 14`.", "[without PHASES]")
changes = _verb("changes", "Send the work back, saying what to change. TEXT may be - for standard input.", "TEXT")
allow = _verb(
    "allow", "Let the agent use a tool, or reach a host: `always` for the whole repository.", "[NUMBER|HOST] [always]"
)
deny = _verb("deny", "Refuse a tool or a host, or take back a host that was allowed.", "[NUMBER|HOST] [REASON]")
pause = _for_one_or_all(
    "pause", "Hold the item. Messages wait until it is resumed.", "[REASON]", "Stop every agent, and hold all work."
)
resume = _for_one_or_all("resume", "Let a paused, escalated or blocked item go on.", "[NOTE]", "Undo `pause --all`.")
withdraw = _verb("withdraw", "Take an approval back before the merge. The request is then made again.")
stop = _verb("stop", "End the item. Its work is saved to a git ref first.")
cleanup = _verb("cleanup", "Remove the item's checkout and pane. Its work is saved to a git ref first.")
link_pr = _verb("link-pr", "Tie a pull request to the item.", "PR")
remove_channel = _verb("remove-channel", "Take the item's Slack room away.", "[CHANNEL]")
add_collaborator = _verb("add-collaborator", "Let someone talk to the agent, but not command or approve.", "PERSON")
remove_collaborator = _verb("remove-collaborator", "Take someone off the item's roster.", "PERSON")


@click.command(cls=TakesText)
@click.argument("ref")
@click.argument("note", nargs=-1, metavar="[anyway] [NOTE]")
@click.option("--anyway", is_flag=True, help="Also waive what holds this commit's merge, where that can be waived.")
@click.option("--commit", metavar="SHA", help="Approve only if this is the commit at the gate.")
@pass_context
def approve(context: Context, ref: str, note: tuple[str, ...], anyway: bool, commit: str | None) -> None:
    """Approve the documents or commits that the item's gate shows."""
    if commit is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", commit.strip()):
        raise UsageError("--commit needs at least the first 7 hexadecimal digits of the commit.")
    if note and note[0].lower() == "anyway":
        anyway, note = True, note[1:]
    text = re.sub(r"(?i)\Anote:", "", text_of(note)).strip()
    words = "the-loop approve" + " anyway" * anyway + (f" note: {text}" if text else "")
    _send(context, ref, words, (commit or "").strip())


@click.command("add-channel")
@click.argument("ref")
@click.argument("channel")
@click.option(
    "--listen",
    type=click.Choice(["mentions", "all"], case_sensitive=False),
    default="mentions",
    show_default=True,
    help="Which messages reach the agent.",
)
@pass_context
def add_channel(context: Context, ref: str, channel: str, listen: str) -> None:
    """Give the item a Slack room, by its id or #name."""
    _tell(context, ref, "add-channel", f"{channel} --listen {listen}")


@click.command(cls=TakesText)
@click.argument("ref")
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@pass_context
def say(context: Context, ref: str, text: tuple[str, ...]) -> None:
    """Send TEXT to the agent. It is never read as a command, and may be - for standard input."""
    conclude(context.client.command(ref, text_of(text) or " ", literal=True))
