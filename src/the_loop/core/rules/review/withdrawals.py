"""`withdraw`: a second thought about an approval, with nothing for the agent to change."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import for_people


def withdraw(draft: DecisionBuilder, order: UserCommand) -> None:
    """Anyone who could hold the merge can call it off. Before the gate has passed, only one's own vote goes."""
    item, gate, origin = draft.item, draft.item.gate, order.origin
    if gate and order.said.gate not in (None, gate.version):
        return draft.refuse(origin, "stale-button", for_people.STALE_WITHDRAWAL)
    if gate is None or not (gate.approved or any(vote.by == order.by for vote in gate.votes)):
        return draft.refuse(origin, "no-approval", for_people.NOTHING_TO_WITHDRAW.format(standing=item.status.reason))
    draft.log("gate.withdrawn", node=gate.node, by=order.by, url=origin.url, detail=order.argument)
    under_way = item.merge.request and item.merge.request.kind != "update"
    text = f"{for_people.WITHDRAWN} {for_people.MERGE_UNDER_WAY}" if under_way else for_people.WITHDRAWN
    draft.decided(origin, "approval-withdrawn", order.by, text)
    if under_way:
        draft.say(origin, for_people.MERGE_UNDER_WAY)
    if gate.approved:  # A new request follows, which no earlier answer counts for.
        return transitions.close_gate(draft, for_people.GATE_OVERTAKEN)
    gate.votes = [vote for vote in gate.votes if vote.by != order.by]
    gate.ballots = {key: said for key, said in gate.ballots.items() if key.partition(" ")[0] != order.by}
