"""An approval counts only while it is people's last word. Whatever else they say holds the merge until the next."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model.effects import ReadAccess
from the_loop.core.model.events import AccessRead, CommentReceived
from the_loop.core.model.item import Gate
from the_loop.core.model.merge import Hold
from the_loop.core.model.values import Actor, Moment, Origin
from the_loop.core.rules.merge import verdict
from the_loop.core.rules.merge.verdict import Snapshot

CLOCK_DOUBT = 60  # Two services' clocks are trusted to put things in order only this far apart.


def covered(gate: Gate, approval: CommentReceived) -> list[str]:
    """A review covers its own pull request, and any other answer all that the request lists."""
    return [ref for ref in gate.commits if not approval.verdict or ref.lower() == approval.origin.place.lower()]


def _note(draft: DecisionBuilder, actor: Actor | None, origin: Origin, written: Moment) -> None:
    """Noted before any approval too, since one that was written earlier may still be on its way."""
    gate = draft.item.gate
    if gate is None or not gate.commits or (actor and actor.bot):
        return
    key = people.roster_entry(actor) if actor else "agent"
    hold = Hold(actor, origin, written, list(gate.commits))
    for approval in gate.ballots.values():
        if _is_old_news(gate, hold, approval):
            _lift(hold, covered(gate, approval))
    if earlier := gate.holds.get(key):
        pulls = sorted({*earlier.pulls, *hold.pulls})
        hold = max(hold, earlier, key=lambda one: one.written)
        hold.pulls = pulls
    if hold.pulls:
        gate.holds[key] = hold


def note_now(draft: DecisionBuilder, actor: Actor | None, url: str = "") -> None:
    """For what carries no time of its own, such as an edit of the ticket or the agent's question."""
    _note(draft, actor, Origin("operator", url=url), Moment(draft.now))


def note_words(draft: DecisionBuilder, said: CommentReceived) -> None:
    """Edited words are the editor's. Where a service does not say who that was, they count as the author's."""
    actor = said.editor if said.editor and said.editor.id else said.actor
    _note(draft, actor, said.origin, Moment(said.edited_at or draft.now) if said.editor else said.written)


def note_early_words(draft: DecisionBuilder, said: CommentReceived) -> None:
    """A review that is older than these, and is heard only once a request stands, is nobody's last word."""
    if not (said.actor.bot or said.verdict == "approved") and draft.item.open_pulls:
        draft.item.merge.words_heard_at = draft.now


def note_pause(draft: DecisionBuilder, said: CommentReceived) -> None:
    work = draft.item.merge
    if work.last_pause is None or work.last_pause.written < said.written:
        work.last_pause = Hold(said.actor, said.origin, said.written, [])


def precedes_pause(draft: DecisionBuilder, resume: CommentReceived) -> bool:
    gate, pause = draft.item.gate, draft.item.merge.last_pause
    return bool(gate and pause and draft.item.paused and _follows(gate, pause, resume))


def forget_review(draft: DecisionBuilder, review: CommentReceived) -> None:
    """A request for changes is taken back by its dismissal, or by its author's approval."""
    gate, key = draft.item.gate, people.roster_entry(review.actor)
    if gate and (hold := gate.holds.get(key)) and hold.origin.kind == "review" and not review.editor:
        approves = review.verdict == "approved" and hold.origin.place == review.origin.place
        if (approves and hold.written <= review.written) or hold.origin.url == review.origin.url:
            del gate.holds[key]


def lift(draft: DecisionBuilder, gate: Gate, approval: CommentReceived) -> None:
    for hold in gate.holds.values():
        if not _follows(gate, hold, approval):
            _lift(hold, covered(gate, approval))
    gate.holds = {key: hold for key, hold in gate.holds.items() if hold.pulls}
    if "agent" not in gate.holds:
        draft.item.run.question = ""


def _lift(hold: Hold, pulls: list[str]) -> None:
    hold.pulls = [ref for ref in hold.pulls if ref not in pulls]


def _follows(gate: Gate, hold: Hold, approval: CommentReceived) -> bool:
    """Whether what was heard before an approval was written after it."""
    if approval.origin.surface == "operator":
        return False
    if hold.origin.surface == approval.origin.surface:
        return _earlier(approval.written, hold.written)
    whole_second = approval.written.at % 1 == 0
    return _lead(gate, hold, approval) > whole_second


def _is_old_news(gate: Gate, hold: Hold, approval: CommentReceived) -> bool:
    """Whether what is heard after an approval was written before it. An inline comment is dated as a draft."""
    if hold.origin.kind == "inline" or hold.origin.surface == "operator":
        return False
    if hold.origin.surface == approval.origin.surface:
        return _earlier(hold.written, approval.written)
    return _lead(gate, hold, approval) < -CLOCK_DOUBT


def _earlier(one: Moment, other: Moment) -> bool:
    return one < other if one.order and other.order else one.at < other.at


def _lead(gate: Gate, hold: Hold, approval: CommentReceived) -> float:
    skew = gate.ahead.get(hold.origin.surface, 0) - gate.ahead.get(approval.origin.surface, 0)
    return hold.written.at - approval.written.at - skew


def read_access(draft: DecisionBuilder, snapshot: Snapshot) -> None:
    """Ask about each person whose word would hold the merge if they could write to the repository."""
    gate, pulls = snapshot.gate, snapshot.item.open_pulls
    spoken = [(hold.actor, hold.origin.place) for hold in gate.holds.values() if hold.actor and gate.approved]
    objected = [(objection.actor, one.pull.ref) for one in pulls for objection in one.pull.objections]
    for actor, place in (*spoken, *objected):
        if verdict.has_a_say(snapshot, actor) is None and people.roster_entry(actor) not in gate.writers:
            gate.writers[people.roster_entry(actor)] = None
            draft.do(ReadAccess(place or snapshot.item.ref, actor))


def on_access_read(draft: DecisionBuilder, read: AccessRead) -> None:
    if gate := draft.item.gate:
        gate.writers[people.roster_entry(read.actor)] = read.can_write
