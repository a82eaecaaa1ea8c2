"""The host that is the whole fleet: it sends each effect to its item's worker, or keeps it on this machine."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from the_loop import __version__
from the_loop.core.model import branches, codec, refs
from the_loop.core.model.effects import HostEffect, Prepare, Probe, Publish, Push, ReadGraphs, UpdateBranch, View
from the_loop.core.model.events import Assigned, Event, Input, Probed
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Attempt, Refused, Retry
from the_loop.core.model.settings import Fleet, Settings
from the_loop.core.model.values import Checkout, Origin
from the_loop.engine.engine import Engine
from the_loop.errors import LoopError
from the_loop.fleet import protocol
from the_loop.fleet.link import Link
from the_loop.fleet.protocol import Profile, Taking
from the_loop.fleet.roster import Member, Roster
from the_loop.fleet.slots import Slots
from the_loop.host.local import LocalHost
from the_loop.store.views import Views

_VIEW_SECONDS = 25
_TAKE_SECONDS = 20


class Coordinator:
    def __init__(
        self,
        fleet: Fleet,
        settings: Callable[[], Settings],
        engine: Engine,
        local: LocalHost,
        secret: str,
        environ: Mapping[str, str],
    ) -> None:
        self.fleet, self.engine, self.local, self._settings = fleet, engine, local, settings
        self.roster, self.views = Roster(engine, secret), Views(engine.store)
        self.link = Link(fleet.temporal, environ, self.roster.token_of)
        self.places = Slots(engine.store, self.roster, settings)
        self._offers: dict[str, asyncio.Task[None]] = {}  # By item.
        engine.allot = self.places.allot

    # The `Host` port.

    async def perform(self, effect: HostEffect, attempt: Attempt) -> Sequence[Event]:
        if isinstance(effect, Prepare) and not effect.site.worker and self._may_travel(effect):
            effect = replace(effect, site=replace(effect.site, worker=await self._find_worker(attempt)))
        worker = effect.site.worker
        # Graphs set the gates, and a merge of the base inherits an approval, so neither is left to a worker.
        if not worker or isinstance(effect, ReadGraphs | UpdateBranch):
            return await self.local.perform(effect, attempt)
        if isinstance(effect, View):
            member = self.roster.members.get(worker)
            if not (member and member.reachable):
                raise Refused(f"Its worker {worker} is unreachable, so this cannot be shown until that returns.")
            viewing = Attempt(f"view-{os.urandom(12).hex()}", attempt.item)
            return await self.link.perform(worker, effect, viewing, _VIEW_SECONDS)
        try:
            return await self.link.perform(worker, effect, attempt)
        except asyncio.CancelledError:
            self._call_off(attempt.key, attempt)
            raise

    async def survey(self, expected: Sequence[Probe]) -> Mapping[str, Probed]:
        """Workers are asked in rounds of their own, so that one that is away holds up no other."""
        return await self.local.survey([probe for probe in expected if not probe.site.worker])

    def _may_travel(self, effect: Prepare) -> bool:
        item, layout = effect.site.item, self.local.layout
        return refs.can(item).hosted and not layout.checkout(item, effect.site.checkouts[0].repo.name).exists()

    async def _find_worker(self, attempt: Attempt) -> str:
        key, item = f"{attempt.key}-offer", self._item(attempt.item)
        if not item.workspace.worker:
            labels = self.places.seeking[item.ref] = self.labels_for(item)
            self.engine.reshare()
            offer = asyncio.create_task(self.link.offer(key, item.ref, protocol.shared_queue(labels)))
            self._offers[item.ref] = offer
            try:
                await asyncio.wait([offer])
            except asyncio.CancelledError:
                offer.cancel()
                self._call_off(key, attempt)
                raise
            finally:
                del self.places.seeking[item.ref], self._offers[item.ref]
                self.engine.reshare()
            if not offer.cancelled():
                offer.result()
        if worker := self._item(attempt.item).workspace.worker:
            return worker
        raise Retry("No worker has taken it yet.")

    def _call_off(self, key: str, attempt: Attempt) -> None:
        """An effect that is still in the outbox was only interrupted, and the next daemon takes it up."""
        if not self.views.is_queued(attempt.item, attempt.key):
            self.link.cancel(key)

    def _item(self, ref: str) -> Item:
        if item := self.engine.store.item(ref):
            return item
        raise Refused(f"There is no work item {ref[:200]}.")

    # Labels.

    def labels_for(self, item: Item) -> frozenset[str]:
        settings = self._settings()
        needed = (
            label for one in item.workspace.checkouts for label in settings.repository(one.repo.name).worker_labels
        )
        return protocol.labels_of([item.run.selections.harness, *needed])

    def queues_for(self, member: Member) -> list[str]:
        """The shared queues that the worker may take from: those that the config foresees, and those in use."""
        possible = {*protocol.labels_foreseen(self._settings()).values(), *self.places.seeking.values()}
        return sorted(protocol.shared_queue(labels) for labels in possible if labels <= set(member.profile.labels))

    # What workers ask.

    async def join(self, member: Member, profile: Profile) -> None:
        if profile.version != __version__:
            raise LoopError(f"The coordinator runs {__version__}, and this worker {profile.version}. Install the same.")
        if member.profile.machine not in ("", profile.machine):
            raise LoopError(
                f"Another machine has joined as {member.name}. Give this one its own name, or, if it replaces that "
                f"one, a new token: `the-loop workers add {member.name}`."
            )
        await self.roster.update(member.name, profile=profile)
        self.engine.reshare()

    def wants(self, key: str, item: str) -> bool:
        return key in self.link.flying or self.views.is_queued(item, key)

    def held(self, member: Member, ref: str, or_left: bool = False) -> Item:
        """The item, if it is on this worker. A worker's token opens no other."""
        item = self.engine.store.item(ref)
        if item and (
            item.workspace.worker == member.name or (or_left and member.name in item.workspace.assignment.fenced)
        ):
            return item
        raise Refused(f"{refs.short(ref[:200])} is not on the worker {member.name}.")

    def may_push(self, member: Member, ref: str, checkout: Checkout, branch: str) -> bool:
        """Only a branch under the item's own name, and only while the rules are waiting for a push."""
        queued = self.engine.store.head_of(ref, Push.lane)
        effect = codec.decode_effect(queued.effect) if queued else None
        asked = isinstance(effect, Push | Publish) and effect.site.worker == member.name
        own = branches.is_own(checkout.branch, branch)
        return asked and own and branch != checkout.repo.base and not checkout.untrusted

    async def take(self, member: Member, ref: str, key: str) -> Taking:
        """Temporal chose the worker. The place is counted here, where parked items claim theirs too."""
        item, places = self._item(ref), self.places
        if item.workspace.worker or ref not in self._offers or not self.wants(key.removesuffix("-offer"), ref):
            return "moot"
        labels = self.labels_for(item)
        others = any(one.takes(labels) for one in self.roster.members.values() if one is not member)
        just_left = member.name in item.workspace.assignment.fenced or (
            member.name == item.workspace.assignment.last and others
        )
        if just_left or ref in places.promised or not (member.takes(labels) and places.has_room(member.name)):
            return "declined"
        request = f"fleet:{os.urandom(12).hex()}"
        places.promised[ref] = member.name
        try:
            assigned = Assigned(Origin("operator", id=request), member.name)
            answer = await self.engine.ask(Input(request, ref, assigned), _TAKE_SECONDS)
        finally:
            del places.promised[ref]
            self.engine.reshare()
        # If the worker dies before it tells Temporal, it comes back full, and so never polls for this offer again.
        if answer and answer.ok and ref in self._offers:
            self._offers[ref].cancel()
        return "declined" if answer is None else "taken" if answer.ok else "moot"
