"""One hosted service as the daemon sees it: effects go out, and polls and webhooks come in."""

from collections.abc import Sequence

from the_loop.core.model import effects
from the_loop.core.model.events import AccessRead, Event, TicketGone
from the_loop.core.model.ports import Attempt
from the_loop.integrations.shared import backlog, discussion, merging, pulls, reviewing, tickets
from the_loop.integrations.shared.comments import Comments
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.deliveries import Deliveries
from the_loop.integrations.shared.poller import Poller
from the_loop.integrations.shared.service import Gone


class Tracker:
    def __init__(self, to: Connection, describe: tickets.Describe) -> None:
        self.to, self._describe = to, describe
        self.poller = Poller(to)
        self.receive = Deliveries(to, self.poller.nudge, self.poller.look_at).receive
        self._comments = Comments(to)

    async def perform(self, effect: effects.TrackerEffect, attempt: Attempt) -> Sequence[Event]:
        if self.to.holds(attempt.item):
            await self.poller.track(attempt.item)
        try:
            return await self._perform(effect, attempt)
        except Gone as gone:
            if gone.ref != attempt.item:
                raise
            return [TicketGone(gone.moved_to)]

    async def _perform(self, effect: effects.TrackerEffect, attempt: Attempt) -> Sequence[Event]:
        to, comments = self.to, self._comments
        match effect:
            case effects.PostComment():
                return await comments.post(effect, attempt)
            case effects.ShowStatus():
                return await comments.show_status(effect, attempt)
            case effects.React():
                return await comments.react(effect)
            case effects.ReadChecklist():
                return await comments.read_checklist(effect)
            case effects.ReadTicket():
                return await tickets.read(to, effect, self._describe)
            case effects.ReadOtherTicket():
                return await discussion.show(to, effect)
            case effects.OpenTicket():
                return await tickets.create(to, effect, attempt, await comments.marker(attempt.key))
            case effects.CloseTicket():
                return await tickets.close(to, effect.ref)
            case effects.ReadBlocker():
                return await backlog.read_blocker(to, effect)
            case effects.ConfirmState():
                return await tickets.confirm(to, effect.ref)
            case effects.OpenPull():
                return await pulls.open_pull(to, effect, await comments.marker(effect.ref, effect.branch.remote))
            case effects.Reword():
                return await pulls.reword(to, effect, await comments.marker(effect.ticket, effect.branch))
            case effects.PostReview():
                return await reviewing.post_review(to, comments, effect, attempt)
            case effects.MarkResolved():
                return await reviewing.resolve(to, effect)
            case effects.RequestRerun():
                return await reviewing.rerun(to, effect, attempt)
            case effects.OfferPull():
                return await pulls.offer(to, effect)
            case effects.SetClosing():
                return await pulls.set_closing(to, effect)
            case effects.ReadPull():
                return await pulls.read(to, effect)
            case effects.ReadReview():
                return await pulls.read_review(to, effect)
            case effects.ReadAccess(actor=actor):
                return [AccessRead(actor, await to.can_write(effect.ref, actor))]
            case effects.Merge():
                return await merging.merge(to, effect, attempt)
            case effects.SetGateStatus():
                await to.forge.set_status(effect)
                return []
            case effects.LeaveQueue():
                if to.can.merge_queue:
                    await to.forge.leave_queue(await to.forge.pull(effect.ref))
                return []
        raise TypeError(f"{to.title} cannot perform {type(effect).__name__}.")
