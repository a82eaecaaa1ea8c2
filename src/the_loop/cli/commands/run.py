"""`the-loop run`: a local ticket, from one line."""

import re
import time
from functools import partial
from pathlib import Path

import click

from the_loop import wire
from the_loop.cli.context import Context, TakesText, pass_context, text_of
from the_loop.cli.process import background
from the_loop.cli.setup import checks, consent, discovery
from the_loop.cli.terminal import asking
from the_loop.cli.terminal.follow import Follower, Need, need_of
from the_loop.cli.terminal.layout import clipped
from the_loop.cli.terminal.screen import Screen
from the_loop.core.model import refs
from the_loop.core.model.item import Item
from the_loop.core.model.settings import Repository
from the_loop.errors import LoopError, UsageError
from the_loop.host import project

_TITLE_CHARACTERS = 80
_RELOAD_SECONDS = 3  # A running daemon has read a changed config by then.


@click.command(cls=TakesText)
@click.argument("task", nargs=-1, required=True, metavar="TASK")
@click.option("--full", is_flag=True, help="Use the full process: requirements, design and reviews, with their gates.")
@click.option(
    "--test-command",
    metavar="COMMAND",
    help="Must pass before you see the work; else the one that `init` would find. '' for none.",
)
@click.option("--after", multiple=True, metavar="REF", help="Start once this item has merged. May be repeated.")
@pass_context
def run(context: Context, task: tuple[str, ...], full: bool, test_command: str | None, after: tuple[str, ...]) -> None:
    """Take TASK to a merge into this repository's current branch. Needs no config and no account.

    TASK may be - for standard input. Ctrl-C leaves the item running, and `the-loop run local:N` comes back to it.
    Without a terminal, it stops where a person is needed and prints the command that goes on.
    """
    screen, text = Screen(), text_of(task).strip()
    if not text:
        raise UsageError('The task is empty. Say what to do, as in `the-loop run "Fix the typo in the README"`.')
    if context.qualified(text) or refs.bare_number(text):
        ref = _come_back(context, screen, text)
    else:
        ref = _open(context, screen, text, full, test_command, [context.views.card(one).ref for one in after])
    screen.say(f"\n**{ref}**  {context.views.card(ref).title}\n")
    person = partial(asking.at_terminal, screen) if screen.interactive else lambda *_: None
    try:
        item = Follower(context.state, ref, screen).follow(person)
    except KeyboardInterrupt:
        screen.say(f"\n{ref} keeps running. Come back with `the-loop run {ref}`, or end it with `the-loop stop {ref}`.")
        raise click.exceptions.Exit(1) from None
    if not _conclude(screen, item):
        raise click.exceptions.Exit(1)


def _come_back(context: Context, screen: Screen, name: str) -> str:
    """A ref is never taken for a task, which would set an agent to work on its few characters."""
    if refs.can(ref := context.views.resolve(name)).hosted:
        raise UsageError(f"`run` is for local tickets. Start this one with `the-loop do {refs.short(ref)}`.")
    item = context.views.stored(ref)
    if (item.ended is None or item.workspace.teardown) and not context.daemon_pid():
        _start_daemon(context, screen)
    return item.ref


def _commands(screen: Screen, configured: Repository, named: str | None) -> tuple[str, str]:
    """The ticket's own set-up and test commands. Where it has none, the config's apply."""
    if named or configured.test_command:
        return "", named or ""
    found = project.for_ticket(configured) if named is None else project.Commands()
    if not found.test:
        screen.say("The daemon will run no tests of its own. `--test-command` names them.", "dim")
        return "", ""
    after = f", after `{found.setup}`" if found.setup else ""
    screen.say(f"The daemon will test the work with `{found.test}`{after}. `--test-command` names another.", "dim")
    return found.setup, found.test


def _open(context: Context, screen: Screen, task: str, full: bool, test_command: str | None, after: list[str]) -> str:
    settings, environ = context.settings, context.environ
    checks.require(checks.tools(environ))
    repository, base = project.checkout(Path())
    checks.require(checks.agents(settings, environ))
    if consent.waived(screen, settings, environ, "Run agents without a sandbox, from now on?"):
        consent.record(context.config_path)
        screen.say(f"Recorded `agent.sandbox: none` in {context.config_path}.", "dim")
        if context.daemon_pid():
            time.sleep(_RELOAD_SECONDS)
    _start_daemon(context, screen)
    if discovery.has_changes():
        screen.say(f"The agent starts from the last commit on `{base}`, without your uncommitted changes.", "dim")
    setup, test = _commands(screen, settings.repository(str(repository)), test_command)
    title = clipped(" ".join(re.sub(r"[\x00-\x1f]", " ", task.splitlines()[0]).split()), _TITLE_CHARACTERS)
    body = "" if title == task else task
    answer = context.client.open_local(
        wire.LocalTicket(title, body, str(repository), base, "start" if full else "do", test, setup, tuple(after))
    )
    if not answer.ok:
        raise LoopError(answer.text)
    return answer.ref


def _start_daemon(context: Context, screen: Screen) -> None:
    if background.start(context.state, context.config_path, context.environ):
        screen.say("Started the daemon. It runs until `the-loop daemon stop`.", "dim")
    context.close()


def _conclude(screen: Screen, item: Item) -> bool:
    """Say how the item stands, and return whether that is well."""
    ref = item.ref
    if need := need_of(item):
        screen.say(f"{ref} waits: {item.status.reason}.")
        for command in [*_answers(item, need), f"the-loop run {ref}    # to come back to it in a terminal"]:
            screen.say(command, "cyan", "    ")
        return need.verb in ("approve", "execute", "allow", "say")
    assert item.ended is not None
    done = item.merged or item.ended.outcome == "completed"
    spent = f", using {item.run.spending.total.tokens:,} tokens" if item.run.spending.total.tokens else ""
    screen.say(f"\n**{ref} is done**{spent}." if done else f"\n**{ref} ended unfinished** ({item.ended.reason}).")
    return done


def _answers(item: Item, need: Need) -> list[str]:
    ref = item.ref
    if need.verb == "approve" and item.gate:
        pinned = "".join(f" --commit {commit[:12]}" for commit in list(item.gate.commits.values())[:1])
        return [f"the-loop approve {ref}{pinned}", f'the-loop changes {ref} "what to change"']
    if need.verb == "allow":
        return [f"the-loop {verb} {ref} {need.version}" for verb in ("allow", "deny")]
    return [item.status.next_command] if need.verb else []
