"""What agents spend, and the ceilings that pause them."""

from the_loop.core import words
from the_loop.core.decision import day_of
from the_loop.core.rules import agent, walk
from the_loop.core.turn import Turn
from the_loop.core.values import Usage
from the_loop.process.graph import COMPLETE

MOST_BOT_TURNS = 5


def spend(turn: Turn, usage: Usage) -> None:
    if usage != Usage():
        by_node = turn.item.spending.by_node
        by_node[turn.item.node] = by_node.get(turn.item.node, Usage()) + usage
        turn.decision.spent.append(usage)


def converge(turn: Turn) -> None:
    """A ceiling stops work that is under way or about to be. It never holds up a merge or a summary."""
    item = turn.item
    if item.paused or item.ended or item.escalation or item.node in ("", COMPLETE):
        return
    spends = turn.session.state == "busy" or turn.session.has_mail or agent.owes_work(turn)
    if spends and (cause := _ceiling_reached(turn)):
        item.paused = cause
        turn.log("item.paused", cause=cause)
        walk.halt(turn, words.PAUSED_BECAUSE.format(cause=cause))
        agent.stop(turn, "budget")


def forgive(turn: Turn) -> None:
    """Resuming past a ceiling grants the same allowance again."""
    spending, budgets = turn.item.spending, turn.settings.budgets
    if spending.total.tokens - spending.forgiven >= budgets.tokens_per_item:
        spending.forgiven = spending.total.tokens
    if turn.facts.tokens_today >= budgets.tokens_per_day:
        spending.day_waived = day_of(turn.now)


def _ceiling_reached(turn: Turn) -> str:
    spending, budgets = turn.item.spending, turn.settings.budgets
    if 0 < budgets.tokens_per_item <= spending.total.tokens - spending.forgiven:
        return words.ITEM_CEILING.format(tokens=spending.total.tokens)
    if 0 < budgets.tokens_per_day <= turn.facts.tokens_today and spending.day_waived != day_of(turn.now):
        return words.DAY_CEILING.format(tokens=turn.facts.tokens_today)
    if 0 < budgets.turns_without_person <= spending.turns_alone:
        return words.TURNS_CEILING.format(turns=spending.turns_alone)
    if spending.bot_turns > MOST_BOT_TURNS:
        return words.BOT_CEILING.format(turns=MOST_BOT_TURNS)
    return ""
