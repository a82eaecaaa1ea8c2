"""`the-loop status`."""

import re

import click

from the_loop import wire
from the_loop.cli.context import Context, format_option, pass_context
from the_loop.cli.terminal.layout import ago, clipped, count, table
from the_loop.cli.terminal.output import echo, emit
from the_loop.core.model.proof import Fact
from the_loop.core.model.refs import short
from the_loop.core.text.sizes import size
from the_loop.store.reader import Card


@click.command()
@click.argument("ref", default="")
@click.option("--ended", is_flag=True, help="List ended items instead, newest first.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, help="How many to list.")
@format_option
@pass_context
def status(context: Context, ref: str, ended: bool, limit: int, format: str) -> None:
    """Show each item, whom it waits for, since when and the next command; or all about one item."""
    if ref := ref or (context.work_item if context.remote else ""):
        detail = context.source.item(ref)
        if format == "json":
            emit(detail)
        else:
            echo(_detail(detail))
            if not context.remote and (item := context.views.stored(ref)).resume_prompt and not item.ended:
                echo(f"\n{item.resume_prompt.text}")
            if detail.card.ended_at is None and not context.remote and not context.daemon_pid():
                echo(f"\n{_STOPPED}")
        return
    board = context.source.board("ended" if ended else "open", limit)
    pid = None if context.remote else context.daemon_pid()
    running = context.remote or pid is not None
    if format == "json":
        daemon = {"running": running, "pid": pid}
        emit({"daemon": daemon, "items": board.items, "total": board.total, "problems": board.problems})
        return
    echo(f"The daemon is running{f' (pid {pid})' if pid else ''}." if running else _STOPPED)
    if not context.remote and context.lenient_settings.fleet:
        from the_loop.cli.commands.fleet import summary

        echo(summary(context))
    for component, problem in board.problems.items():
        echo(f"! {component}: {problem}")
    echo()
    if not board.items:
        echo("No item has ended yet." if ended else _EMPTY)
    elif ended:
        table(("ITEM", "TITLE", "OUTCOME", "ENDED", "TOKENS"), [_ended_row(card) for card in board.items])
    else:
        headings = ("ITEM", "TITLE", "PHASE", "WAITS FOR", "SINCE", "TOKENS", "NEXT")
        urgent = sum(card.waits_for == "person" for card in board.items)
        table(headings, [_open_row(card) for card in board.items], urgent)
    if board.total > len(board.items):
        echo(f"… and {board.total - len(board.items):,} more. Raise --limit to see them.")


_STOPPED = "The daemon is not running, so nothing moves. Start it with `the-loop daemon start`."
_EMPTY = 'No open items. Comment `the-loop do` on an issue, or try `the-loop run "task"` in a git repository.'


def _open_row(card: Card) -> tuple[str, ...]:
    waits = clipped(f"{card.waits_for}: {card.reason}", 70)
    title = clipped(card.title, 40)
    return short(card.ref), title, card.node, waits, ago(card.since), count(card.tokens), card.next_command


def _ended_row(card: Card) -> tuple[str, ...]:
    return short(card.ref), clipped(card.title, 60), card.outcome, f"{ago(card.ended_at or 0)} ago", count(card.tokens)


def _detail(detail: wire.ItemDetail) -> str:
    card, gate = detail.card, detail.gate
    is_open, unpushed = card.ended_at is None, [saved for saved in detail.saved if saved.unpushed]
    rows = {
        "Ticket": [card.url],
        "Phase": [card.node and f"{card.node} of {card.loop}"],
        "Ended": [] if is_open else [f"{card.outcome}, {ago(card.ended_at or 0)} ago"],
        "Waits for": [f"{card.waits_for}, for {ago(card.since)}: {card.reason}"] if is_open else [],
        "Next": [card.next_command],
        "Paused": [detail.paused],
        "Question": detail.question.splitlines(),
        "To approve": [*(f"{short(ref)} at {sha[:12]}" for ref, sha in gate.commits.items()), *gate.documents]
        if gate
        else [],
        "Seen": [line for fact in gate.facts for line in _fact(fact)] if gate else [],
        "Approved by": [", ".join(gate.approved_by)] if gate else [],
        "Agent": [", ".join(filter(None, (card.harness, card.agent, card.worker and f"on {card.worker}")))],
        "Unread": [f"{detail.unread} message(s)"] if detail.unread else [],
        "PRs": [f"{pull.url or pull.ref}  {pull.state}, checks {pull.checks}" for pull in detail.pulls],
        "Usage": [_spent(node, spent) for node, spent in detail.usage.items()],
        "Retrying": detail.retries,
        "Checkout": detail.checkouts,
        "Saved": [f"{saved.git_ref} at {saved.commit[:12]}, from {saved.repo}{_taking(saved)}" for saved in unpushed],
        "Restore": [f"the-loop restore {short(card.ref)}"] if unpushed else [],
        "Not saved": [detail.unsaved and f"{detail.unsaved} The checkout was kept."],
        "Summary": detail.summary.splitlines(),
    }
    lines = [f"{short(card.ref)}  {' '.join(card.title.split())}"]
    for name, values in rows.items():
        lines += [f"  {'' if index else name:<12}{value}" for index, value in enumerate(filter(None, values))]
    return "\n".join(lines)


def _fact(fact: Fact) -> list[str]:
    text = re.sub(r"(`[^`]*`)|\*\*|\[(.*?)\]\(\S+\)", lambda found: found[1] or found[2] or "", fact.text)
    return [text, *(f"  {line}" for line in fact.lines.splitlines())]


def _taking(saved: wire.SavedView) -> str:
    return f" ({size(saved.size)})" if saved.size else ""


def _spent(node: str, spent: wire.Spent) -> str:
    cost = f", ${spent.cost_usd:.2f}" if spent.cost_usd >= 0.005 else ""
    return f"{node}: {count(spent.tokens)} tokens, {count(spent.cached)} cached{cost}"
