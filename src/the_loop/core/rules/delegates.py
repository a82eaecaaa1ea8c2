"""With `sessionPerPr: always`, each pull request is a short item of its own, and its parent waits for it."""

from msgspec.structs import replace

from the_loop.core import briefs
from the_loop.core.events import Delegated, DelegateDone, ParentEnded
from the_loop.core.item import LinkedPull
from the_loop.core.rules import ending, heads, start
from the_loop.core.turn import Turn
from the_loop.process.state import Selections


def hand_over(turn: Turn, linked: LinkedPull) -> bool:
    item, chosen = turn.item, turn.item.selections
    checkout = heads.checkout_of(turn, heads.repo_name(turn, linked))
    if chosen.session_per_pr != "always" or linked.delegated or not (item.ticket and checkout):
        return False
    linked.delegated = "working"
    pull = linked.pull
    ticket = replace(item.ticket, title=pull.title, body=briefs.ticket(item), url=pull.url, repo=checkout.repo)
    handed = Delegated(item.ref, replace(ticket, pull=pull), chosen.harness, chosen.model, chosen.effort)
    turn.decision.sent.append((pull.ref, handed))
    return True


def on_delegated(turn: Turn, delegated: Delegated) -> None:
    item = turn.item
    if item.started_by and not item.ended:
        return turn.decision.sent.append((delegated.parent, DelegateDone(item.ref, "")))
    start.reset(turn, "delegate", "", delegated.parent)
    item.parent = delegated.parent
    item.selections = Selections(harness=delegated.harness, model=delegated.model, effort=delegated.effort)
    start.take_up(turn, delegated.ticket)


def on_done(turn: Turn, done: DelegateDone) -> None:
    linked = turn.item.linked(done.ref)
    if linked is None or linked.delegated != "working":
        return turn.because("nothing-new")
    linked.delegated = "done"
    turn.log("pr.delegate_done", pull_request=done.ref)
    if done.head and done.head not in linked.former_heads:
        heads.move(turn, linked, done.head)


def on_parent_ended(turn: Turn, event: ParentEnded) -> None:
    if turn.item.parent:
        ending.end(turn, ending.Cause("parent-ended", "daemon", trusted=True))
