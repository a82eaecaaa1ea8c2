"""`the-loop demo`."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import click

from the_loop import config
from the_loop.cli.commands.ui import show, sign_in_url
from the_loop.cli.context import Context, pass_context
from the_loop.cli.process import background
from the_loop.cli.setup import checks, consent
from the_loop.cli.setup.demo_stage import Stage, staged
from the_loop.cli.terminal import asking
from the_loop.cli.terminal.follow import INDENT, Follower, Need, verb_of
from the_loop.cli.terminal.screen import TICK, Moot, Screen
from the_loop.core.model.item import Item
from the_loop.demo.project import TICKETS, Ticket
from the_loop.errors import LoopError, UsageError

_SCRIPTED = (sys.executable, "-P", "-m", "the_loop.demo.agent")
_EVERY_PHASE = "execute with brainstorming, design-critic-review"
_KEPT = ("PATH", "LANG", "LC_ALL", "TERM", "PYTHONPATH", "LD_LIBRARY_PATH")
# Seconds that the scripted agent lingers over each step, so that a person can follow it.
_PACE_IN_TERMINAL, _PACE_IN_DASHBOARD = 0.3, 3.0


@click.command()
@click.option("--full", is_flag=True, help="Walk the full process: requirements, design, reviews and their gates.")
@click.option("--ui", is_flag=True, help="Watch several tickets in the dashboard, and answer them there.")
@click.option("--agent", type=click.Choice(config.HARNESSES, case_sensitive=False), help="Use this real agent.")
@pass_context
def demo(context: Context, full: bool, ui: bool, agent: str | None) -> None:
    """Take a bug report to a proven fix and its merge, in a scratch repository that is removed afterwards.

    It asks at each gate on a terminal, and otherwise approves by itself. Your config and items are not touched.
    """
    if ui and agent:
        raise UsageError("--ui would run a real agent on several tickets at once. Choose --ui or --agent.")
    screen = Screen()
    checks.require(checks.tools(context.environ))
    with staged(context.environ) as stage:
        screen.say("\n**the-loop** takes a ticket to a merge. The daemon, tmux, git and tests are real.")
        if agent:
            _cast_real_agent(stage, screen, agent)
        else:
            _cast_script(stage, _PACE_IN_DASHBOARD if ui else _PACE_IN_TERMINAL * screen.interactive)
            screen.say("The agent is a script, and needs no account. `--agent claude` is the real one.", "dim")
        tickets = TICKETS if ui else TICKETS[:1]
        stage.write_project(tickets)
        background.start(stage.state, stage.config, stage.environ)
        if ui:
            with suppress(KeyboardInterrupt):  # That is how it is meant to end.
                _in_dashboard(stage, screen, full, context.environ)
        else:
            _in_terminal(stage, screen, tickets[0], full)
    screen.say("\nThe scratch repository and its daemon are gone. In one of your own, try:", "dim")
    screen.say('the-loop run "Fix the typo in the README"\n', "cyan", INDENT)


def _cast_script(stage: Stage, pace: float) -> None:
    (stage.root / "home").mkdir()
    stage.environ = {name: stage.environ[name] for name in _KEPT if name in stage.environ}
    stage.environ["HOME"] = str(stage.root / "home")
    critic = {"command": _SCRIPTED}
    stage.configure({"harness": "command", "command": [*_SCRIPTED, str(pace)], "sandbox": "none", "critic": critic})


def _cast_real_agent(stage: Stage, screen: Screen, harness: str) -> None:
    stage.configure({"harness": harness})
    settings = config.load(stage.config, stage.environ)
    checks.require(checks.agents(settings, stage.environ))
    if consent.waived(screen, settings, stage.environ, f"Run {harness} without a sandbox, for this demo?"):
        consent.record(stage.config)
    screen.say(f"The agent is your own {harness}, and uses your account.", "dim")


def _in_terminal(stage: Stage, screen: Screen, ticket: Ticket, full: bool) -> None:
    screen.say()
    _try(stage, screen, ticket)
    ref = stage.open(ticket, full)
    screen.say(f"\n**{ref}**  {ticket.title}\n")
    item = Follower(stage.state, ref, screen).follow(
        partial(asking.at_terminal, screen) if screen.interactive else partial(_by_itself, stage, screen)
    )
    if not item.merged and not screen.interactive:
        raise LoopError(f"The demo's ticket was not merged: {item.status.reason}.")
    if item.merged:
        screen.say()
        if not _try(stage, screen, ticket):
            raise LoopError("The fault is still there after the merge.")


def _try(stage: Stage, screen: Screen, ticket: Ticket) -> bool:
    """Call the function as the ticket does, in the project itself."""
    (arguments, wanted), name = ticket.examples[0], ticket.function
    done = stage.run("python3", "-c", f"import json, {name}; print(json.dumps({name}.{name}({arguments})))")
    found = (done.stdout or done.stderr).strip().rpartition("\n")[2]
    screen.say(f"{name}({arguments})", lead="  >>> ")
    screen.say(found if found == wanted else f"{found}, not {wanted}", "green" if found == wanted else "red", "  ")
    return found == wanted


def _by_itself(stage: Stage, screen: Screen, item: Item, need: Need, stands: Callable[[], bool]) -> str | None:
    """It waits for the proof, as a careful reviewer would. Asking whether the request stands also shows that."""
    while _awaits_proof(stage, item.ref):
        time.sleep(TICK)
    if not stands():
        raise Moot
    answers = {"approve": "approve", "execute": _EVERY_PHASE, "allow": "deny", "say": "Do as you think best."}
    if answer := answers.get(need.verb):
        screen.say(f"There is no terminal to ask on, so the demo answers `{answer}` by itself.", "dim", INDENT)
    return answer


def _awaits_proof(stage: Stage, ref: str) -> bool:
    gate = stage.client.item(ref).gate
    return gate is not None and any(proof.pending for proof in gate.proofs.values())


def _in_dashboard(stage: Stage, screen: Screen, full: bool, environ: Mapping[str, str]) -> None:
    """The demo approves one ticket, so that the archive has something in it, and begins the last one's phases."""
    screen.say()
    opened = [stage.open(ticket, full or ticket is TICKETS[-1]) for ticket in TICKETS]
    show(sign_in_url(stage.client), environ)
    screen.say(f"For another link: `the-loop ui --config {stage.config}`", "dim")
    approved, begun = opened[1], opened[-1]
    screen.say(f"\nThe demo approves {approved} by itself. The rest wait for you in the dashboard. Ctrl-C ends it.\n")
    while True:
        cards = stage.client.board().items
        for card in cards:
            verb = verb_of(card.next_command)
            answered = (card.ref, verb) in ((approved, "approve"), (approved, "execute"), (begun, "execute"))
            if answered and not _awaits_proof(stage, card.ref):
                stage.client.command(card.ref, verb)
        waiting = sum(card.waits_for == "person" for card in cards)
        screen.spin(f"{waiting} waiting for you · {len(cards) - waiting} moving · {len(opened) - len(cards)} ended")
        time.sleep(0.2)
