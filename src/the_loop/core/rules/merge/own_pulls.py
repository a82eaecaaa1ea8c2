"""Which of the item's pull requests an agent means, and whether it may act on it."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.events import Verb
from the_loop.core.model.item import LinkedPull
from the_loop.core.text import about_reviews, for_agents


def named(draft: DecisionBuilder, typed: str) -> LinkedPull | None:
    pulls, ref, number = draft.item.pulls, refs.qualified(typed, (), draft.facts.sites()), refs.bare_number(typed)
    found = [
        linked
        for linked in (pulls if typed else draft.item.open_pulls)
        if not typed
        or linked.pull.ref.lower() in (typed.lower(), (ref or "").lower())
        or refs.number_of(linked.pull.ref) == number
    ]
    return found[0] if len(found) == 1 else None


def worked_on(draft: DecisionBuilder, verb: Verb, typed: str) -> LinkedPull | None:
    """None once the agent has been told why not."""
    item, linked = draft.item, named(draft, typed)
    if linked is None:
        refusal = for_agents.which_pull(item)
    elif linked.pull.state != "open" or not (linked.local_branch and draft.graph.pushes):
        refusal = about_reviews.NOT_OWN
    elif item.paused:
        refusal = for_agents.ESCALATED.format(cause=item.paused)
    else:
        return linked
    draft.answer(verb, refusal, ok=False)
    return None


def is_approved(draft: DecisionBuilder, linked: LinkedPull) -> bool:
    """By anyone, even if more approvals are needed."""
    gate = draft.item.gate
    return bool(gate and linked.pull.ref in gate.commits and (gate.approved or gate.votes or gate.early))
