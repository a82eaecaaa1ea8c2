"""The verdict, as `status`, the dashboard and the request show it."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.item import Gate, WaitsFor
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import approval, snapshot, verdict
from the_loop.core.rules.merge.verdict import Ask, Wait
from the_loop.core.text import about_merging, for_people


def wait(draft: DecisionBuilder) -> tuple[WaitsFor, str, str] | None:
    """Whom an approved item waits for, why, and the verb that moves it on."""
    if (now := snapshot.take(draft)) is None or now.gate.approved is None:
        return None
    found, setback = verdict.verdict(now), now.gate.approved.setback
    if setback and setback.retry_at and not verdict.obstacles(now):  # It stands until the next try has succeeded.
        found = verdict.as_obstacle(now, setback)
    if isinstance(found, Ask):
        return "person", found.reason, found.verb
    return found.waits_for if isinstance(found, Wait) else "daemon", found.reason, ""


def caveat(draft: DecisionBuilder, gate: Gate) -> str:
    """What a list of requests should say of one that would not merge."""
    pulls = [linked.pull for linked in draft.item.open_pulls if linked.pull.ref in gate.commits]
    if any(pull.checks == "failed" for pull in pulls):
        return ", but its checks failed"
    return ", but it has conflicts" * any(pull.mergeable == "conflicts" for pull in pulls)


def for_request(draft: DecisionBuilder) -> str:
    """Before an approval, only what would need a person."""
    if approval.abandoned(draft):
        return about_merging.in_request([about_merging.ABANDONED])
    if (now := snapshot.take(draft)) is None:
        return ""
    shown = [one for one in verdict.obstacles(now) if now.gate.approved or not verdict.is_routine(one)]
    if (waiting := wait(draft)) and not shown and waiting[0] == "person":
        return about_merging.in_request([waiting[1]])
    lines = [
        f"{one.reason}. {about_merging.WAIVE}" if one.waivers and not verdict.is_routine(one) else one.reason
        for one in shown
    ]
    return about_merging.in_request(list(dict.fromkeys(lines))[:10])


def update_request(draft: DecisionBuilder, gate: Gate) -> None:
    if (text := for_request(draft)) != gate.verdict or gate.outdated:
        if gate.approved and gate.outdated:
            transitions.show_approved(draft, gate)
        gate.verdict, gate.outdated = text, False
        draft.post(for_people.request_on_ticket(gate), gate.tag)
        if not gate.approved:  # Chat shows an approved one's verdict in its status message.
            draft.chat(gate.shown_text, gate.tag, transitions.gate_buttons(gate))
