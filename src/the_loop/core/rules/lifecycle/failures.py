"""When an effect cannot be carried out, whoever waits for it is told why."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import codec, refs
from the_loop.core.model import effects as f
from the_loop.core.model.events import AccessRead, BlockerSeen, EffectFailed, MergeAnswered, RuleFailed, Verb
from the_loop.core.model.item import Status
from the_loop.core.rules.agent import sessions, verbs
from the_loop.core.rules.background import files, other_tickets
from the_loop.core.rules.lifecycle import backlog, start, states, transitions
from the_loop.core.rules.merge import holds, merging, queue, reruns, wording
from the_loop.core.rules.review import claims, critics, proof
from the_loop.core.rules.workspace import checkouts, fleet, teardown
from the_loop.core.text import about_merging, about_reviews, for_people
from the_loop.process.clause import items_read


def on_effect_failed(draft: DecisionBuilder, failure: EffectFailed) -> None:
    item, effect, reason = draft.item, codec.decode_effect(failure.effect), failure.reason
    draft.log("effect.failed", effect=type(effect).__name__, reason=reason)
    draft.because("effect-failed")
    if isinstance(effect, f.Retire | f.StopAgent) and item.workspace.tearing:
        teardown.on_failed(draft, reason)
    elif isinstance(effect, f.Evict):
        fleet.on_eviction_failed(draft, effect.site.worker, reason)
    elif not _tell_who_asked(draft, effect, reason) and not item.ended:
        _while_open(draft, effect, reason)


def _tell_who_asked(draft: DecisionBuilder, effect: f.Effect, reason: str) -> bool:
    match effect:
        case f.Push():
            checkouts.end_push(draft, effect.verb.request)
            draft.answer(effect.verb, reason, ok=False)
        case f.OpenPull() | f.Reword() if effect.request:
            wording.on_refused(draft, effect.request, reason)
        case f.MarkResolved():
            draft.answer(Verb(effect.request), about_reviews.NOT_RESOLVED.format(reason=reason), ok=False)
        case f.RequestRerun():
            reruns.on_refused(draft, effect, reason)
        case f.PostReview():
            _on_post_refused(draft, f.PostComment(effect.ref, effect.text, of_agent=True), reason)
        case f.PostComment() if not _is_new_request(draft, effect):
            _on_post_refused(draft, effect, reason)
        case f.TestCombined() if not effect.changes and draft.item.merge.testing != ():
            draft.announce(about_merging.BASE_UNTESTED.format(base=effect.repo.base, reason=reason))
        case f.LeaveQueue() | f.OfferPull():
            draft.announce(reason)
        case f.FetchFiles():
            files.on_failed(draft, effect, reason)
        case f.ReadOtherTicket():
            other_tickets.on_failed(draft, effect, reason)
        case f.JoinRoom():
            draft.refuse(effect.said.origin, "room-unreachable", reason)
        case f.ReadPull() if effect.proposed_by:
            draft.refuse(effect.proposed_by.origin, "unlinkable-pull", reason)
        case _:
            return False
    return True


def _is_new_request(draft: DecisionBuilder, post: f.PostComment) -> bool:
    gate = draft.item.gate
    return gate is not None and post.tag == gate.tag and gate.shown.keys() <= {"slack"}


def _on_post_refused(draft: DecisionBuilder, post: f.PostComment, reason: str) -> None:
    """The words go on the ticket if they were for somewhere else. If that fails too, a person must step in."""
    item, place = draft.item, refs.short(post.ref)
    if post.of_agent and not item.ended:
        verbs.on_post_refused(draft, post, reason)
    if post.ref != item.ref or post.thread:
        draft.post(for_people.POSTED_INSTEAD.format(place=place, reason=reason, text=post.text))
    elif not (item.ended or item.closing or post.tag.startswith("gate-")):
        transitions.escalate(draft, for_people.CANNOT_POST, reason)


def _while_open(draft: DecisionBuilder, effect: f.Effect, reason: str) -> None:
    item = draft.item
    match effect:
        case f.ReadTicket() | f.ReadGraphs() if not item.node:
            start.give_up(draft, reason)
        case f.Prepare():
            checkouts.doubt(draft)
            transitions.escalate(draft, for_people.NO_CHECKOUT, reason)
        case f.StartAgent() if sessions.is_current(draft, effect.launch.generation):
            sessions.stop(draft, "failed-start")  # An earlier attempt may have started it.
            transitions.escalate(draft, for_people.CANNOT_LAUNCH, reason)
        case f.Deliver() if sessions.is_current(draft, effect.launch.generation):
            sessions.stop(draft, "unreachable")
        case f.StopAgent():
            sessions.gone(draft)
            transitions.escalate(draft, for_people.CANNOT_STOP, reason)
        case f.Inspect() | f.Publish() if item.run.pending_check and effect.round == item.run.pending_check.round:
            if isinstance(effect, f.Inspect) or not claims.judges_again(draft, item.run.pending_check):
                _cannot_judge(draft, reason)
        case f.OpenPull() if item.run.pending_check:
            _cannot_judge(draft, reason)
        case f.CompareTests():
            proof.on_failed(draft, effect, reason)
        case f.RunCritic():
            critics.on_failed(draft, reason)
        case f.UpdateBranch():
            merging.on_update_failed(draft, effect.ref, reason)
        case f.QueueEffect():
            queue.on_failed(draft, effect.changes, reason)
        case f.ReadBlocker():
            backlog.on_seen(draft, BlockerSeen(effect.ref, "unknown"))
        case f.ReadAccess():
            holds.on_access_read(draft, AccessRead(effect.actor, can_write=True))
        case f.ReadReview():
            draft.refuse(effect.said.origin, "unreadable-review", about_merging.REVIEW_UNREAD.format(reason=reason))
        case f.Merge():
            merging.on_merge_answered(draft, MergeAnswered(effect.ref, "refused", reason))
        case f.ReadChecklist() | f.ReadRepos() if item.run.selecting and item.run.selecting.execute:
            draft.refuse(
                item.run.selecting.execute, "checklist-unreadable", reason, read=items_read(item.run.selecting.clause)
            )
            item.run.selecting.execute = None
        case f.ReadRepos():
            queue.on_failed(draft, item.merge.asked, reason)
        case f.PostComment():
            transitions.escalate(draft, for_people.CANNOT_ASK, reason)
            transitions.close_gate(draft, for_people.GATE_REPLACED)
        case f.CloseTicket() if item.run.completed_at or not item.pulls:  # Else it is tried after the summary.
            transitions.escalate(draft, for_people.CANNOT_CLOSE, reason)


def _cannot_judge(draft: DecisionBuilder, reason: str) -> None:
    if not draft.session.live:  # Nothing has checked lately that its checkout is still there.
        checkouts.doubt(draft)
    transitions.escalate(draft, for_people.CANNOT_JUDGE, reason)


def on_rule_failed(draft: DecisionBuilder, failure: RuleFailed) -> None:
    """As little as possible happens here, since the other rules have just failed on this item."""
    item, cause = draft.item, for_people.RULE_FAILED.format(reason=failure.reason)
    draft.log("item.parked", reason=failure.reason)
    draft.because("failed")
    if item.paused != cause:
        draft.post(for_people.PAUSED_BECAUSE.format(cause=cause))
    states.pause_for_fault(item, cause)
    merging.call_off(draft)
    queue.leave(draft)
    item.status = Status("person", cause, for_people.command("resume", item), draft.now)
    if draft.session.state == "queued":
        sessions.become(draft, "off")
