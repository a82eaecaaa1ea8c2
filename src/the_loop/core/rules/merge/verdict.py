"""Whether approved work merges now: merge, wait for a named thing, or ask a named person.

Nothing else decides that. A merge needs evidence of each condition here, so what has not been read means wait.
"""

import math
from collections.abc import Iterator, Sequence

from msgspec import Struct

from the_loop.core.commands import people
from the_loop.core.model import refs
from the_loop.core.model.item import Gate, Item, LinkedPull, WaitsFor
from the_loop.core.model.merge import QueueEntry, Setback
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor, Objection, OpenCheck, Pull
from the_loop.core.text import about_merging as say

FIRST_CHECKS_WAIT = 20  # How long after a push checks may take to appear, where none is expected.
# After this long a person is asked about a check, and the merge still waits.
PATIENCE = {"missing": 15 * 60, "running": 60 * 60, "needs-person": 0}
QUIET_TRIES = 2  # A read that fails for a moment is not worth a comment.


class Snapshot(Struct, frozen=True):
    item: Item
    gate: Gate
    linked: LinkedPull  # The pull request whose turn it is.
    settings: Settings
    now: float
    queue: Sequence[QueueEntry] = ()
    has_checks: bool = True  # Whether its forge has such a thing.


class Merge(Struct, frozen=True):
    reason: str = say.MERGING


class Wait(Struct, frozen=True):
    reason: str
    waits_for: WaitsFor = "checks"
    routine: bool = False  # It is part of every merge, and no sign of trouble.
    waivers: tuple[str, ...] = ()  # What `approve anyway` records to lift it. Empty if nothing can.
    until: float = math.inf  # When it changes by itself.


class Ask(Struct, frozen=True):
    reason: str
    verb: str
    advice: str = ""  # Said once, with the reason. Empty where people have been told another way.
    waivers: tuple[str, ...] = ()
    topic: str = ""  # Those with one topic are said once between them.
    url: str = ""
    place: str = ""  # Where to say it, if not on the ticket.
    until: float = math.inf


Obstacle = Wait | Ask
Verdict = Merge | Wait | Ask


def verdict(snapshot: Snapshot) -> Verdict:
    found = obstacles(snapshot)
    return min(found, key=_urgency) if found else _turn(snapshot)


def obstacles(snapshot: Snapshot) -> list[Obstacle]:
    """All that stands in the way but the queue, less what has been waived."""
    found = [*_item(snapshot), *_objections(snapshot), *_holds(snapshot), *_pull(snapshot), *_setback(snapshot)]
    if _request(snapshot) == "enqueued":  # The forge's queue waits for checks itself.
        found = [one for one in found if not is_routine(one)]
    return [one for one in found if not (one.waivers and set(one.waivers) <= set(snapshot.gate.waived))]


def is_routine(obstacle: Obstacle) -> bool:
    return isinstance(obstacle, Wait) and obstacle.routine


def situation(pull: Pull) -> str:
    """A refused merge is tried again when this has changed."""
    return f"{pull.mergeable} {pull.checks} {pull.draft}"


def surface_waiver(gate: Gate, surface: str) -> str:
    return f"{' '.join(gate.commits.values())} unread {surface}"


def resolving_ahead(queue: Sequence[QueueEntry], item: Item, linked: LinkedPull) -> QueueEntry | None:
    """The item whose turn it is to resolve conflicts at one of the same paths."""
    if linked.conflict is None or linked.conflict.resolving:
        return None
    paths = set(linked.conflict.paths)
    others = ((entry, entry.conflict) for entry in queue if entry.item != item.ref and entry.conflict)
    return next((entry for entry, theirs in others if theirs.resolving and not paths.isdisjoint(theirs.paths)), None)


def _urgency(obstacle: Obstacle) -> int:
    return 0 if isinstance(obstacle, Ask) else 2 if obstacle.routine else 1


def _request(snapshot: Snapshot) -> str:
    request, pull = snapshot.item.merge.request, snapshot.linked.pull
    return request.kind if request and (request.pull, request.head) == (pull.ref, pull.head) else ""


def _item(snapshot: Snapshot) -> Iterator[Obstacle]:
    item = snapshot.item
    if item.paused:
        yield Ask(say.PAUSED, "resume")
    if item.ticket_state.is_closed:
        yield Wait(say.TICKET_CLOSED, "daemon")
    if snapshot.gate.approved and not snapshot.settings.routing.merge_on_approval:
        yield Ask(say.BY_HAND.format(pull=refs.pull_name(snapshot.linked.pull.ref)), "")


def has_a_say(snapshot: Snapshot, actor: Actor) -> bool | None:
    """None until it is known. Strangers and bots hold nothing."""
    role = people.identify(snapshot.settings, actor, snapshot.item.conversation.roster).role
    if role in ("authorised", "collaborator"):
        return True
    if actor.bot or actor.surface == "slack":
        return False
    return snapshot.gate.writers.get(people.roster_entry(actor))


def _name(snapshot: Snapshot, actor: Actor) -> str:
    return people.identify(snapshot.settings, actor).name


def _holds(snapshot: Snapshot) -> Iterator[Obstacle]:
    still_open = {linked.pull.ref for linked in snapshot.item.open_pulls}
    for hold in snapshot.gate.holds.values() if snapshot.gate.approved else ():
        if still_open.isdisjoint(hold.pulls):
            continue
        if hold.actor is None:
            yield Ask(say.AGENT_ASKS, "approve", say.APPROVE_AGAIN, topic="holds")
        elif counts := has_a_say(snapshot, hold.actor):
            reason = say.SAID_MORE.format(who=_name(snapshot, hold.actor))
            place = hold.origin.place if hold.origin.place in still_open else ""
            yield Ask(reason, "approve", say.APPROVE_AGAIN, topic="holds", url=hold.origin.url, place=place)
        elif counts is None:
            yield Wait(say.ACCESS_UNREAD.format(who=hold.actor.id), "daemon", routine=not _request(snapshot))


def _objections(snapshot: Snapshot) -> Iterator[Obstacle]:
    for pull in (linked.pull for linked in snapshot.item.open_pulls):
        for objection in pull.objections:
            who, counts = _name(snapshot, objection.actor), has_a_say(snapshot, objection.actor)
            waivers = (f"{pull.head} review {who} {objection.written:.0f}",)
            if counts is None:
                yield Wait(say.ACCESS_UNREAD.format(who=who), "daemon", waivers=waivers)
            elif counts and not _approved_since(snapshot, pull, who, objection):
                reason = say.OBJECTION.format(who=who, pull=refs.pull_name(pull.ref))
                yield Ask(reason, "approve anyway", say.WAIVE, waivers, topic="holds", url=objection.url)


def _approved_since(snapshot: Snapshot, pull: Pull, who: str, objection: Objection) -> bool:
    """A reviewer who asked for changes may approve by comment, which leaves the review standing on the forge."""
    theirs = {vote.url for vote in snapshot.gate.votes if vote.by.lower() == who.lower() and pull.ref in vote.commits}
    ballots = snapshot.gate.ballots.values()
    return any(said.origin.url in theirs and said.written.at >= objection.written for said in ballots)


def _pull(snapshot: Snapshot) -> Iterator[Obstacle]:
    approved, linked = snapshot.gate.approved, snapshot.linked
    pull, name = linked.pull, refs.pull_name(linked.pull.ref)
    if (approved and not approved.fresh) or pull.checks == "unread":
        yield Wait(say.PULL_UNREAD.format(pull=name), routine=True)
        return
    if pull.mergeable == "conflicts":
        ahead = resolving_ahead(snapshot.queue, snapshot.item, linked)
        if ahead:
            yield Wait(say.CONFLICT_WAITS.format(pull=name, other=refs.short(ahead.item)))
        elif linked.reported != f"conflicts {pull.head}":
            yield Wait(say.CONFLICTS.format(pull=name), "daemon")
        else:
            yield _for_agent_or_person(snapshot, Ask(say.CONFLICTS.format(pull=name), "changes"))
    yield from checks(snapshot, linked)


def checks(snapshot: Snapshot, linked: LinkedPull) -> Iterator[Obstacle]:
    pull, name = linked.pull, refs.pull_name(linked.pull.ref)
    for failed in pull.failed:
        reason = say.CHECK_FAILED.format(check=say.check(failed.name), pull=name)
        ask = _ask_about_check(reason, _waivers(pull, f"failed {failed.name}", failed.required), failed.url, "changes")
        yield _for_agent_or_person(snapshot, ask)
    unfinished = pull.unfinished
    if pull.checks == "none" and snapshot.has_checks:
        if linked.had_checks:
            unfinished = (OpenCheck("", "missing"),)
        elif snapshot.now < (until := linked.head_since + FIRST_CHECKS_WAIT):
            yield Wait(say.CHECKS_MAY_COME, routine=True, until=until)
    elif pull.checks not in ("none", "green") and not (unfinished or pull.failed):
        yield Wait(say.CHECKS_HIDDEN.format(pull=name))
    for check in unfinished:
        waivers, patience = _waivers(pull, f"unfinished {check.name}", check.required), PATIENCE[check.state]
        if snapshot.now < (until := linked.head_since + patience):
            names = ", ".join(say.check_name(one.name) for one in unfinished[:3])
            yield Wait(say.CHECKS_RUN.format(names=names), routine=True, waivers=waivers, until=until)
        else:
            text = {"missing": say.CHECK_MISSING, "running": say.CHECK_STALLED}.get(check.state, say.CHECK_NEEDS_PERSON)
            reason = text.format(check=say.check(check.name), pull=name, minutes=patience // 60)
            yield _ask_about_check(reason, waivers, check.url, "")


def _waivers(pull: Pull, check: str, required: bool) -> tuple[str, ...]:
    return () if required else (f"{pull.head} check {check}",)


def _ask_about_check(reason: str, waivers: tuple[str, ...], url: str, verb: str) -> Ask:
    advice = f"{say.SETTLE} {say.WAIVE}" if waivers else say.SETTLE
    return Ask(reason, "approve anyway" if waivers else verb, advice, waivers, topic="checks", url=url)


def _for_agent_or_person(snapshot: Snapshot, ask: Ask) -> Obstacle:
    agent = snapshot.item.agent
    if snapshot.linked.local_branch and (agent.has_unread or agent.state in ("starting", "busy")):
        return Wait(say.AGENT_LOOKS.format(reason=ask.reason), waivers=ask.waivers)
    return ask


def _setback(snapshot: Snapshot) -> Iterator[Obstacle]:
    setback = snapshot.gate.approved and snapshot.gate.approved.setback
    if not setback:
        return
    stands = {"final": True, "refused": setback.situation == situation(snapshot.linked.pull)}
    if stands.get(setback.kind, snapshot.now < setback.retry_at):
        yield as_obstacle(snapshot, setback)


def as_obstacle(snapshot: Snapshot, setback: Setback) -> Obstacle:
    until = setback.retry_at or math.inf
    if setback.kind != "unread":
        reason = say.NOT_MERGED.format(pull=refs.pull_name(snapshot.linked.pull.ref), detail=setback.detail)
        if setback.kind == "passing":
            return Ask(reason, "", say.TRIED_AGAIN, until=until)
        return Ask(reason, "resume", say.RESUME)
    reason = say.UNREAD.format(detail=setback.detail)
    if setback.surface != "slack":
        # An outage of its ticket's service alone is no reason to keep others on this forge waiting behind it.
        alone = refs.service_of(snapshot.item.ref) == setback.surface != refs.service_of(snapshot.linked.pull.ref)
        return Wait(reason, routine=not alone, until=until)
    advice = f"{say.SETTLE} {say.WAIVE}" if setback.tries > QUIET_TRIES else ""
    return Ask(reason, "approve anyway", advice, (surface_waiver(snapshot.gate, "slack"),), "unread", until=until)


def _turn(snapshot: Snapshot) -> Verdict:
    """Nothing else is in the way, so the queue decides."""
    work, pull, request = snapshot.item.merge, snapshot.linked.pull, _request(snapshot)
    if request == "enqueued":
        return Wait(say.IN_FORGES_QUEUE, routine=True)
    if request == "update":
        return Wait(say.UPDATING.format(pull=refs.pull_name(pull.ref), base=pull.base), "daemon", routine=True)
    if work.clearance and work.clearance.batch[0].head == pull.head == snapshot.gate.commits.get(pull.ref):
        return Merge()
    if work.testing is not None:
        others = len(work.testing) - 1
        others_too = f" and {others} other approved change{'s' * (others > 1)}" if others > 0 else ""
        return Wait(say.TESTING.format(base=pull.base, others=others_too), "daemon", routine=True)
    first = next((entry.item for entry in snapshot.queue if entry.ready), snapshot.item.ref)
    if first == snapshot.item.ref:
        return Wait(say.MERGING, "daemon", routine=True)
    return Wait(say.IN_QUEUE.format(base=pull.base), "daemon", routine=True)
