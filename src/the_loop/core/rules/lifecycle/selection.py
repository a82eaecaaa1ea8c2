"""Phase selection: ticks gather until an `execute` freezes them."""

from collections.abc import Sequence
from itertools import pairwise

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import refs
from the_loop.core.model.effects import ReadChecklist, ReadRepos
from the_loop.core.model.events import ChecklistRead, ReposRead, Ticked
from the_loop.core.model.item import Selecting
from the_loop.core.model.values import Origin, Revision
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.rules.workspace import checkouts, conventions
from the_loop.core.text import for_people
from the_loop.process import selection
from the_loop.process.clause import items_read
from the_loop.process.selection import Refusal


def on_ticked(draft: DecisionBuilder, ticked: Ticked) -> None:
    selecting, speaker = draft.item.run.selecting, people.identify(draft.settings, ticked.actor)
    if speaker.role != "authorised":
        return draft.refuse(ticked.origin, "not-authorised", for_people.NOT_AUTHORISED.format(member=speaker.name))
    if selecting is None or selecting.execute:
        return _too_late(draft, ticked.origin)
    selecting.ticks.update(ticked.ticks)
    draft.log("selection.ticked", by=speaker.name, ticks=ticked.ticks)
    transitions.show_checklist(draft, selecting)


def execute(draft: DecisionBuilder, order: UserCommand) -> None:
    selecting = draft.item.run.selecting
    if selecting is None or selecting.execute or order.said.gate not in (None, selecting.version):
        return _too_late(draft, order.origin)
    read = items_read(order.argument)
    draft.decision.notices.append(f"execute was handed {order.said.text!r} and read {list(read)!r}")
    selecting.execute, selecting.by, selecting.clause = order.origin, order.by, order.argument
    draft.because("executing")
    if not draft.can.checklists:
        _freeze(draft, selecting, {})
    else:
        draft.do(ReadChecklist(draft.item.ref, selecting.tag))


def _too_late(draft: DecisionBuilder, origin: Origin) -> None:
    pending = draft.item.run.selecting and draft.item.run.selecting.execute
    draft.refuse(origin, "not-selecting", for_people.EXECUTE_PENDING if pending else for_people.NOT_SELECTING)


def on_checklist_read(draft: DecisionBuilder, read: ChecklistRead) -> None:
    selecting = draft.item.run.selecting
    if selecting is None or selecting.execute is None:
        return draft.because("nothing-new")
    if clause := _unattributed_ticks(draft, selecting, read.revisions):
        text = for_people.TICKS_UNATTRIBUTED.format(service=refs.kind_of(draft.item.ref).title, clause=clause)
        draft.refuse(selecting.execute, "edited-by-outsider", text, by="")
        selecting.execute, selecting.told_to_type = None, True
        return None
    ticks = _authorised_ticks(draft, selecting, read.revisions)
    if ticks is not None:
        return _freeze(draft, selecting, ticks)
    unread = items_read(selecting.clause)
    draft.refuse(selecting.execute, "checklist-unreadable", for_people.CHECKLIST_UNREADABLE, read=unread)
    selecting.execute = None
    draft.chat(for_people.CHECKLIST_REPLACED, selecting.tag)
    transitions.offer_phases(draft)


def _unattributed_ticks(draft: DecisionBuilder, selecting: Selecting, revisions: Sequence[Revision]) -> str:
    """They are most likely the person's own, and a choice is final, so they are first offered as words to type."""
    if draft.can.edit_history or selecting.told_to_type or selecting.clause.strip() or len(revisions) < 2:
        return ""
    rows = selection.rows(draft.graph, selecting.options)
    ticks = None if revisions[-1].editor else selection.read_ticks(revisions[-1].text, rows)
    return selection.as_clause(rows, ticks) if ticks else ""


def _authorised_ticks(
    draft: DecisionBuilder, selecting: Selecting, revisions: Sequence[Revision]
) -> dict[str, bool] | None:
    """Only what an authorised editor changed counts, whatever else their revision happened to hold."""
    rows = selection.rows(draft.graph, selecting.options)
    readings = [(revision.editor, selection.read_ticks(revision.text, rows)) for revision in revisions]
    if not readings or readings[-1][1] is None:
        return None
    ticks: dict[str, bool] = {}
    ignored, service = False, refs.kind_of(draft.item.ref)
    for (_, before), (editor, after) in pairwise((who, read) for who, read in readings if read is not None):
        changed = dict(after.items() - before.items())
        if people.is_authorised(draft.settings, editor, draft.item.ref):
            ticks.update(changed)
        elif changed:
            draft.log("channel.dropped", reason="edited-by-outsider", channel=service.name, by=editor, ticks=changed)
            ignored = True
    if ignored and not selecting.told_to_type:
        draft.post(for_people.TICKS_IGNORED.format(service=service.title))
    return ticks


def _freeze(draft: DecisionBuilder, selecting: Selecting, ticks: dict[str, bool]) -> None:
    assert selecting.execute is not None
    frozen = selection.freeze(draft.graph, selecting.options, {**ticks, **selecting.ticks}, selecting.clause)
    if isinstance(frozen, Refusal):
        draft.refuse(selecting.execute, frozen.reason, frozen.message, read=frozen.read)
        selecting.execute = None
        return
    draft.item.run.selections = frozen
    have = {checkout.repo.name for checkout in draft.item.workspace.checkouts}
    if more := tuple(name for name in frozen.repos if name not in have):
        draft.do(ReadRepos(draft.item.ref, more))
    else:
        _go(draft, selecting)


def on_repos_read(draft: DecisionBuilder, read: ReposRead) -> None:
    item = draft.item
    if item.run.selecting and item.run.selecting.execute:
        checkouts.add(draft, tuple(conventions.checkout_of(draft, repo) for repo in read.repos))
        sessions.stop(draft, "checkouts-added")  # Its next start makes them, and shows them to it.
        _go(draft, item.run.selecting)


def _go(draft: DecisionBuilder, selecting: Selecting) -> None:
    assert selecting.execute is not None
    frozen = draft.item.run.selections
    text = for_people.frozen(selection.describe(draft.graph, frozen), selecting.by, selecting.execute)
    draft.log("selection.frozen", by=selecting.by, skipped=frozen.skipped, opted_in=frozen.opted_in)
    draft.log("comment.posted", by="the-loop", text=text)
    draft.accept(selecting.execute, "executed", text)
    selecting.execute = None
    draft.post(text)
    draft.chat(text, selecting.tag)
    transitions.send_to(draft, draft.after(draft.node), "passed", by=selecting.by)
