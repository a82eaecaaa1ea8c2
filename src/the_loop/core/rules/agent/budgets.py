"""What agents spend, and the ceilings that pause them."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.decision import day_of
from the_loop.core.model.values import Usage
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.lifecycle import states, transitions
from the_loop.core.text import for_people
from the_loop.process.graph import COMPLETE

MOST_BOT_TURNS = 5


def count(draft: DecisionBuilder, reading: Usage) -> None:
    """Spend what the host's running total has grown by."""
    spending = draft.item.run.spending
    spend(draft, reading.beyond(spending.agent), _node_of_turn(draft))
    spending.agent, spending.read_at = reading, draft.now


def _node_of_turn(draft: DecisionBuilder) -> str:
    """A turn is read once it has ended, by when its claim may have moved the item to a gate, or a new run begun."""
    item, run = draft.item, draft.item.run
    if not item.node:
        return next(reversed(run.spending.by_node), "")
    just_left = run.spending.read_at <= run.node_since and not transitions.has_work(draft.node)
    return run.transitions[-2].node if just_left and len(run.transitions) > 1 else item.node


def spend(draft: DecisionBuilder, usage: Usage, node: str = "") -> None:
    if usage != Usage():
        by_node, node = draft.item.run.spending.by_node, node or draft.item.node
        by_node[node] = by_node.get(node, Usage()) + usage
        draft.decision.spent.append(usage)


def converge(draft: DecisionBuilder) -> None:
    """A ceiling stops work that is under way or about to be. It never holds up a merge or a summary."""
    item = draft.item
    if item.paused or item.ended or item.run.escalation or item.node in ("", COMPLETE):
        return
    spends = draft.session.state == "busy" or draft.session.has_unread or sessions.owes_work(draft)
    if spends and (cause := _ceiling_reached(draft)):
        states.pause(item, "budget", cause)
        draft.log("item.paused", cause=cause)
        transitions.halt(draft, for_people.PAUSED_BECAUSE.format(cause=cause))
        sessions.stop(draft, "budget")


def forgive(draft: DecisionBuilder) -> None:
    """Resuming past a ceiling grants the same allowance again."""
    spending, budgets = draft.item.run.spending, draft.settings.budgets
    if spending.total.tokens - spending.forgiven >= budgets.tokens_per_item:
        spending.forgiven = spending.total.tokens
    if draft.facts.tokens_today >= budgets.tokens_per_day:
        spending.day_waived = day_of(draft.now)


def _ceiling_reached(draft: DecisionBuilder) -> str:
    spending, budgets = draft.item.run.spending, draft.settings.budgets
    if 0 < budgets.tokens_per_item <= spending.total.tokens - spending.forgiven:
        return for_people.ITEM_CEILING.format(tokens=spending.total.tokens)
    if 0 < budgets.tokens_per_day <= draft.facts.tokens_today and spending.day_waived != day_of(draft.now):
        return for_people.DAY_CEILING.format(tokens=draft.facts.tokens_today)
    if 0 < budgets.turns_without_person <= spending.turns_alone:
        return for_people.TURNS_CEILING.format(turns=spending.turns_alone)
    if spending.bot_turns > MOST_BOT_TURNS:
        return for_people.BOT_CEILING.format(turns=MOST_BOT_TURNS)
    return ""
