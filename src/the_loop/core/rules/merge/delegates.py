"""With `sessionPerPr: always`, each pull request is a short item of its own, and its parent waits for it."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import Delegated, DelegateDone, ParentEnded
from the_loop.core.model.item import LinkedPull
from the_loop.core.rules.lifecycle import ending, start
from the_loop.core.rules.merge import heads
from the_loop.core.text import for_agents
from the_loop.process.state import Selections


def hand_over(draft: DecisionBuilder, linked: LinkedPull) -> bool:
    item, chosen = draft.item, draft.item.run.selections
    checkout = heads.checkout_of(draft, heads.repo_name(draft, linked))
    if chosen.session_per_pr != "always" or linked.delegated or not (item.ticket and checkout):
        return False
    linked.delegated = "working"
    pull = linked.pull
    ticket = replace(item.ticket, title=pull.title, body=for_agents.ticket(item), url=pull.url, repo=checkout.repo)
    handed = Delegated(item.ref, replace(ticket, pull=pull), chosen.harness, chosen.model, chosen.effort)
    draft.decision.sent.append((pull.ref, handed))
    return True


def on_delegated(draft: DecisionBuilder, delegated: Delegated) -> None:
    item = draft.item
    if item.run.started_by and not item.ended:
        return draft.decision.sent.append((delegated.parent, DelegateDone(item.ref, "")))
    start.reset(draft, "delegate", "", delegated.parent)
    item.run.parent = delegated.parent
    item.run.selections = Selections(harness=delegated.harness, model=delegated.model, effort=delegated.effort)
    start.take_up(draft, delegated.ticket)


def on_done(draft: DecisionBuilder, done: DelegateDone) -> None:
    linked = draft.item.linked(done.ref)
    if linked is None or linked.delegated != "working":
        return draft.because("nothing-new")
    linked.delegated = "done"
    draft.log("pr.delegate_done", pull_request=done.ref)
    if done.head and done.head not in linked.former_heads:
        heads.move(draft, linked, done.head)


def on_parent_ended(draft: DecisionBuilder, event: ParentEnded) -> None:
    if draft.item.run.parent:
        ending.end(draft, ending.Cause("parent-ended", "daemon", trusted=True))
