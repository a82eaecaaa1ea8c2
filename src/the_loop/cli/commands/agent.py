"""What an agent can do, for its own item."""

import os

import click
from msgspec.structs import replace

from the_loop.cli.context import Context, TakesText, format_option, pass_context, text_of
from the_loop.cli.terminal.output import conclude, emit
from the_loop.client import Unanswered, new_key
from the_loop.core.model import events
from the_loop.core.model.background import FILES
from the_loop.errors import UsageError

LATE_VERDICT = (
    "The claim is stored and still being judged. The verdict will come as a message: "
    "end your turn, and change nothing until it does."
)


def send(context: Context, verb: events.Verb, ref: str = "") -> events.Answer:
    ref = ref or context.work_item
    if not ref and not context.remote:
        raise UsageError("This is for an item's agent, and THE_LOOP_WORK_ITEM is not set. People use `the-loop say`.")
    return context.client.verb(verb, ref)


def claim(context: Context, item: str, node: str, summary: str) -> events.Answer:
    """The daemon refuses an `item` that is not the caller's own."""
    try:
        return send(context, events.Claim(new_key(), node.strip().lower(), summary), item)
    except Unanswered:
        return events.Answer(False, LATE_VERDICT)


def shown(context: Context, ref: str) -> events.Answer:
    answer = send(context, events.ShowTicket(new_key()), ref)
    return replace(answer, text=answer.text.replace(FILES, os.environ.get(FILES[1:], FILES)))


def required(text: str) -> str:
    if not text.strip():
        raise UsageError("The text is empty. Say something.")
    return text


_text = click.argument("text", nargs=-1, required=True, metavar="TEXT")
_item = click.option("--item", default="", metavar="REF", help="For an operator: the item.")
_pull = click.option("--pr", "pull", default="", metavar="REF", help="Which pull request, if the item has several.")
_repo = click.option("--repo", default="", metavar="OWNER/REPO", help="Which checkout, if the item has several.")
_branch = click.option("--branch", default="", metavar="NAME", help="The local branch; else the current one.")


@click.command(cls=TakesText)
@_text
@click.option("--reply-to", default="", metavar="THREAD", help="Reply in this inline review thread.")
@click.option("--pr", "pull", default="", metavar="REF", help="Post on this pull request of the item.")
@_item
@pass_context
def comment(context: Context, text: tuple[str, ...], reply_to: str, pull: str, item: str) -> None:
    """Post TEXT on the ticket. It may be - for standard input."""
    conclude(send(context, events.Remark(new_key(), required(text_of(text)), reply_to.strip(), pull.strip()), item))


@click.command(cls=TakesText)
@_text
@pass_context
def ask(context: Context, text: tuple[str, ...]) -> None:
    """Ask a question. The answer comes as a message. TEXT may be - for standard input."""
    conclude(send(context, events.Question(new_key(), required(text_of(text)))))


@click.group()
def pr() -> None:
    """Work on the item's pull requests."""


@pr.command()
@click.option("--title", required=True, help="The pull request's title.")
@click.option("--body", required=True, help="Its description, or - for standard input.")
@_repo
@_branch
@pass_context
def create(context: Context, title: str, body: str, repo: str, branch: str) -> None:
    """Push the branch, open a pull request and link it to the item."""
    conclude(send(context, events.CreatePull(new_key(), required(title), text_of(body), repo, branch)))


@pr.command()
@_repo
@_branch
@pass_context
def push(context: Context, repo: str, branch: str) -> None:
    """Push the branch's new commits."""
    conclude(send(context, events.PushPull(new_key(), repo, branch)))


@pr.command(cls=TakesText)
@_text
@_pull
@pass_context
def brief(context: Context, text: tuple[str, ...], pull: str) -> None:
    """Post the reviewer's briefing. TEXT may be - for standard input."""
    conclude(send(context, events.Brief(new_key(), required(text_of(text)), pull.strip())))


@pr.command()
@click.option("--title", default=None, help="A new title.")
@click.option("--body", default=None, help="A new description, or - for standard input.")
@_pull
@pass_context
def edit(context: Context, title: str | None, body: str | None, pull: str) -> None:
    """Change the title or description, unless the pull request is approved."""
    conclude(send(context, events.EditPull(new_key(), title, body and text_of(body), pull.strip())))


@pr.command(cls=TakesText)
@click.argument("thread")
@click.argument("text", nargs=-1, metavar="[TEXT]")
@pass_context
def resolve(context: Context, thread: str, text: tuple[str, ...]) -> None:
    """Answer an inline thread with TEXT, and resolve it. TEXT may be left out once it is answered."""
    conclude(send(context, events.ResolveThread(new_key(), thread.strip(), text_of(text))))


@pr.command()
@_pull
@pass_context
def rerun(context: Context, pull: str) -> None:
    """Have the failed checks run again, once for each commit."""
    conclude(send(context, events.RerunChecks(new_key(), pull.strip())))


@click.group()
def ticket() -> None:
    """Show or close the item's ticket."""


@ticket.command()
@click.argument("ref", default="")
@format_option
@pass_context
def show(context: Context, ref: str, format: str) -> None:
    """Print the ticket as the agent was given it. An agent can name any ticket or pull request of its repositories."""
    answer = shown(context, ref)
    if format == "json" and answer.ok:
        emit(answer)
    else:
        conclude(answer)


@ticket.command()
@click.argument("ref", default="")
@pass_context
def close(context: Context, ref: str) -> None:
    """Close the ticket, once its work is complete."""
    conclude(send(context, events.CloseOwnTicket(new_key()), ref))
