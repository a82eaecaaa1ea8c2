"""Merging once, and telling what stood in the way."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from the_loop.core.model.effects import Merge
from the_loop.core.model.events import Event, MergeAnswered
from the_loop.core.model.ports import Attempt, Refused, Retry
from the_loop.integrations.shared import edits, tickets
from the_loop.integrations.shared.closing import TicketLink
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.service import Forge

CLOSES_EARLY = (
    "The message of commit {commit} would close {ticket} before the later pull requests are merged. "
    "Say `the-loop changes reword {commit}`, or squash it yourself."
)
CLOSES_OTHERS = (
    "Its description would also close {tickets}, and was last edited by {editor}, who has no write access. "
    "Edit it yourself, to take that out or to vouch for it."
)

Seems = Literal["merged", "base-moved", "behind", "conflicts", "wait", "refused"]


async def merge(to: Connection, effect: Merge, attempt: Attempt) -> Sequence[Event]:
    answer = await explain(to.forge, effect, "") if attempt.repeated else None
    link = to.link(await to.verified(to.projects.of(effect.ref)), effect.ticket)
    if not answer or answer.outcome != "merged":
        answer = await _closes_others(to, effect, link) or await to.forge.merge(effect, link)
    if answer.outcome == "merged" and effect.closes and link.can_close:
        with suppress(Retry, Refused):  # The merge stands, and the poller finds the close too.
            if not (ticket := await to.service.topic(effect.ticket)).open:
                return [answer, await tickets.closure(to, ticket, "daemon")]
    return [answer]


async def _closes_others(to: Connection, effect: Merge, link: TicketLink) -> MergeAnswered | None:
    """A forge obeys the description as it stands at the merge, and its author can edit it after the approval."""
    found = await to.forge.pull(effect.ref)
    others = [target for target in to.forge.keywords.targets(found.text) if not link.names(target)]
    editor = await edits.editor(to, found) if others and found.open else None
    if not editor or editor.bot or await to.can_write(effect.ref, editor):
        return None
    named = ", ".join(f"{name}#{number}" for name, number in others[:10])
    return MergeAnswered(effect.ref, "refused", CLOSES_OTHERS.format(tickets=named, editor=editor.id))


async def explain(forge: Forge, effect: Merge, words: str, seems: Seems = "refused") -> MergeAnswered:
    """The pull request says more surely than the forge's answer, which `seems` to say so, what stands in the way."""
    pull = (await forge.pull(effect.ref)).as_pull
    if pull.head != effect.branch.head:
        return MergeAnswered(effect.ref, "head-moved", words)
    if seems == "merged" or pull.state == "merged":
        return MergeAnswered(effect.ref, "merged")
    if pull.state != "open":
        return MergeAnswered(effect.ref, "refused", words)
    if pull.mergeable == "conflicts" or (pull.mergeable == "behind" and seems in ("wait", "refused")):
        return MergeAnswered(effect.ref, pull.mergeable, words)
    return MergeAnswered(effect.ref, seems, words)


async def closing_commit(forge: Forge, pull: str, link: TicketLink) -> str:
    """A forge obeys a closing keyword in any commit message that reaches the branch."""
    commits = await forge.commits(pull) if link.can_close else ()
    return next((commit.sha for commit in commits if link.is_closed_by(commit.message)), "")


async def closes_early(forge: Forge, effect: Merge, link: TicketLink) -> MergeAnswered | None:
    """For a method that keeps the commits' own messages."""
    if effect.closes or not (commit := await closing_commit(forge, effect.ref, link)):
        return None
    return MergeAnswered(effect.ref, "refused", CLOSES_EARLY.format(commit=commit[:7], ticket=link.mention))
