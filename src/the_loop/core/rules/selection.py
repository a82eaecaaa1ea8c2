"""Phase selection: ticks gather until an `execute` freezes them."""

from collections.abc import Sequence
from itertools import pairwise

from the_loop.core import people, words
from the_loop.core.effects import ReadChecklist, ReadRepos
from the_loop.core.events import ChecklistRead, ReposRead, Ticked
from the_loop.core.item import Selecting
from the_loop.core.rules import walk
from the_loop.core.rules.order import Order
from the_loop.core.turn import Turn
from the_loop.core.values import Checkout, Origin, Revision
from the_loop.process import selection
from the_loop.process.clause import items_read
from the_loop.process.selection import Refusal


def on_ticked(turn: Turn, ticked: Ticked) -> None:
    selecting, speaker = turn.item.selecting, people.identify(turn.settings, ticked.actor)
    if speaker.role != "authorised":
        return turn.refuse(ticked.origin, "not-authorised", words.NOT_AUTHORISED.format(member=speaker.name))
    if selecting is None or selecting.execute:
        return _too_late(turn, ticked.origin)
    selecting.ticks.update(ticked.ticks)
    turn.log("selection.ticked", by=speaker.name, ticks=ticked.ticks)
    walk.show_checklist(turn, selecting)


def execute(turn: Turn, order: Order) -> None:
    selecting = turn.item.selecting
    if selecting is None or selecting.execute or order.said.gate not in (None, selecting.version):
        return _too_late(turn, order.origin)
    read = items_read(order.argument)
    turn.decision.notices.append(f"execute was handed {order.said.text!r} and read {list(read)!r}")
    selecting.execute, selecting.by, selecting.clause = order.origin, order.by, order.argument
    turn.because("executing")
    if turn.local:
        _freeze(turn, selecting, {})
    else:
        turn.do(ReadChecklist(turn.item.ref, selecting.tag))


def _too_late(turn: Turn, origin: Origin) -> None:
    pending = turn.item.selecting and turn.item.selecting.execute
    turn.refuse(origin, "not-selecting", words.EXECUTE_PENDING if pending else words.NOT_SELECTING)


def on_checklist_read(turn: Turn, read: ChecklistRead) -> None:
    selecting = turn.item.selecting
    if selecting is None or selecting.execute is None:
        return turn.because("nothing-new")
    ticks = _authorised_ticks(turn, selecting, read.revisions)
    if ticks is not None:
        return _freeze(turn, selecting, ticks)
    unread = items_read(selecting.clause)
    turn.refuse(selecting.execute, "checklist-unreadable", words.CHECKLIST_UNREADABLE, read=unread)
    selecting.execute = None
    turn.chat(words.CHECKLIST_REPLACED, selecting.tag)
    walk.offer_phases(turn)


def _authorised_ticks(turn: Turn, selecting: Selecting, revisions: Sequence[Revision]) -> dict[str, bool] | None:
    """Only what an authorised editor changed counts, whatever else their revision happened to hold."""
    rows = selection.rows(turn.graph, selecting.options)
    readings = [(revision.editor, selection.read_ticks(revision.text, rows)) for revision in revisions]
    if not readings or readings[-1][1] is None:
        return None
    ticks: dict[str, bool] = {}
    ignored = False
    for (_, before), (editor, after) in pairwise((who, read) for who, read in readings if read is not None):
        changed = dict(after.items() - before.items())
        if people.is_authorised(turn.settings, editor):
            ticks.update(changed)
        elif changed:
            turn.log("channel.dropped", reason="edited-by-outsider", channel="github", by=editor, ticks=changed)
            ignored = True
    if ignored:
        turn.post(words.TICKS_IGNORED)
    return ticks


def _freeze(turn: Turn, selecting: Selecting, ticks: dict[str, bool]) -> None:
    assert selecting.execute is not None
    frozen = selection.freeze(turn.graph, selecting.options, {**ticks, **selecting.ticks}, selecting.clause)
    if isinstance(frozen, Refusal):
        turn.refuse(selecting.execute, frozen.reason, frozen.message, read=frozen.read)
        selecting.execute = None
        return
    turn.item.selections = frozen
    have = {checkout.repo.name for checkout in turn.item.checkouts}
    if more := tuple(name for name in frozen.repos if name not in have):
        turn.do(ReadRepos(turn.item.ref, more))
    else:
        _go(turn, selecting)


def on_repos_read(turn: Turn, read: ReposRead) -> None:
    item = turn.item
    if item.selecting and item.selecting.execute:
        item.checkouts += tuple(Checkout(repo, walk.branch_in(item.ref, repo.name)) for repo in read.repos)
        if item.workspace == "ready":
            item.workspace = "kept"
        _go(turn, item.selecting)


def _go(turn: Turn, selecting: Selecting) -> None:
    assert selecting.execute is not None
    frozen = turn.item.selections
    text = words.frozen(selection.describe(turn.graph, frozen), selecting.by, selecting.execute)
    turn.log("selection.frozen", by=selecting.by, skipped=frozen.skipped, opted_in=frozen.opted_in)
    turn.log("comment.posted", by="the-loop", text=text)
    turn.accept(selecting.execute, "executed", text)
    selecting.execute = None
    turn.post(text)
    turn.chat(text, selecting.tag)
    walk.send_to(turn, turn.after(turn.node), "passed", by=selecting.by)
